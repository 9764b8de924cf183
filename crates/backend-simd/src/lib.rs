//! The tuned CPU backend.
//!
//! Unit states are mostly zero, so a product is a sum of the chosen weight rows. The weights lie in
//! panels of 64 columns, whose sums stay in registers; dense states take a register-tiled product
//! over the same panels. Threads divide the panels, so each keeps its weights in its own cache.
//!
//! Each folder builds on those before it:
//!
//! - `storage`: matrices, panels, and the indexes and lists of what is not zero.
//! - `products`: the kernels for states as bits, as lists and as dense values, and for weights in 16 bits.
//! - `forms`: [`States`] and [`Weights`], which keep whatever has been derived from their values.
//! - `passes`: a propagation, from `propagate` through `term` to a product, and then to `finish`.
//! - `updates`: an update, from `update` to `gradient`, or for few rows to `scatter`.
//!
//! Every sum is added up in an order that the number of threads does not change.

mod forms;
mod passes;
mod products;
mod simd;
mod storage;
mod updates;

use rbm_core::{
    Backend, Blocking, Combine, Cpu, Factor, Operand, Output, Parameter, Propagation, Rows, Rule, SumOverWorkers, View,
    ViewMut, Write, steps,
};

pub use forms::states::States;
pub use forms::weights::Weights;
use passes::{propagate, term};
use products::matmul;
pub use simd::Simd;
pub use storage::matrix::Matrix;
use storage::panels::PANEL;
use updates::update;

impl Backend for Simd {
    type Matrix = Matrix;
    type Weights = Weights;
    type States = States;

    fn zeros(&self, rows: usize, columns: usize) -> Matrix {
        Matrix::zeros(rows, columns)
    }

    fn read<R>(&self, matrix: &Matrix, reader: impl FnOnce(View) -> R) -> R {
        reader(matrix.view())
    }

    fn write<R>(&self, matrix: &mut Matrix, writer: impl FnOnce(ViewMut) -> R) -> R {
        writer(matrix.view_mut())
    }

    fn matmul(
        &self,
        destination: &mut Matrix,
        write: Write,
        scale: f32,
        left: Operand<Matrix>,
        right: Operand<Matrix>,
    ) {
        matmul::matmul(&self.cpu, destination, write, scale, left, right);
    }

    fn cpu(&self) -> &Cpu {
        &self.cpu
    }

    fn blocking(&self) -> Blocking {
        Blocking { training_chains: Some(term::ROW_BLOCK), ..Blocking::default() }
    }

    fn upload(&self, values: View) -> Matrix {
        Matrix::copy_of(values)
    }

    // With their padding, narrow rows are whole vectors.
    fn combine(&self, destination: &mut Matrix, operation: Combine, source: &Matrix) {
        let cycles = 2 * destination.rows * destination.width();
        self.cpu.for_each_band(destination.padded_view_mut(), cycles, |top, band| {
            self.cpu.kernels().combine(band, operation, source.padded_view(), top)
        });
    }

    fn gather(&self, batch: &mut States, rows: Rows<Matrix>) {
        batch.gather(&self.cpu, rows.data, rows.numbers, rows.next);
    }

    fn propagate(&self, propagation: &Propagation<Self>, output: Output<States>) {
        let is_tiny =
            !propagation.sources.is_empty() && propagation.sources.iter().all(|source| source.weights.is_tiny());
        // A label's weights are tiny even in a large model, whose next pass needs the index of a sample.
        let needs_index = matches!(output, Output::Samples(..) | Output::Both { .. }) && propagation.bias.rows > 1;
        match is_tiny && !(needs_index && propagation.units.layer.width() >= PANEL) {
            true => steps::propagate(self, propagation, output),
            false => propagate::propagate(&self.cpu, propagation, output),
        }
    }

    fn update(
        &self,
        weights: &mut Parameter<Weights>,
        factors: &[Factor<Self>],
        rule: &Rule,
        scratch: &mut Option<Matrix>,
        workers: Option<SumOverWorkers>,
    ) {
        match workers {
            // A shift would move the zeros that pad the panels.
            _ if rule.shift != 0.0 || weights.value.is_tiny() => {
                steps::update(self, weights, factors, rule, scratch, workers)
            }
            Some(sum) => update::update_together(&self.cpu, weights, factors, rule, scratch, sum),
            None => update::update(&self.cpu, weights, factors, rule),
        }
    }
}
