//! The tuned CPU backend.
//!
//! Unit states are mostly zero, so a product is a sum of the chosen weight rows. The weights lie in
//! panels of 64 columns, whose sums stay in registers; dense states take a register-tiled product
//! over the same panels. Threads divide the panels, so each keeps its weights in its own cache.
//!
//! A pass goes from `propagate` through `term` to a kernel (`bits`, `sparse` or `dense`), and ends in `finish`. An
//! update goes from `update` to `gradient`, or for few rows to `scatter`.
//!
//! Every sum is added up in an order that the number of threads does not change.

mod bits;
mod columns;
mod deferred;
mod dense;
mod factors;
mod finish;
mod gradient;
mod index;
mod inputs;
mod line;
mod lists;
mod matmul;
mod matrix;
mod panels;
mod prefetch;
mod propagate;
mod recall;
mod scatter;
mod sparse;
mod states;
mod term;
mod transpose;
mod update;
mod weights;

use rbm_core::{
    Backend, Cpu, Dataset, Factor, Operand, Output, Parameter, Propagation, Rule, View, ViewMut, Write, steps,
};

pub use matrix::Matrix;
pub use states::States;
pub use weights::Weights;

/// The tuned CPU backend.
#[derive(Debug)]
pub struct Simd {
    cpu: Cpu,
}

impl Simd {
    /// A backend on these threads and vector instructions.
    pub fn new(cpu: Cpu) -> Self {
        Self { cpu: cpu.with_repeatable_results() }
    }
}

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
        matmul::matmul(self, destination, write, scale, left, right);
    }

    fn cpu(&self) -> &Cpu {
        &self.cpu
    }

    fn chains_per_shard(&self) -> Option<usize> {
        Some(term::ROW_BLOCK)
    }

    fn states(&self, rows: usize, columns: usize) -> States {
        States::zeros(rows, columns)
    }

    fn upload(&self, values: View) -> Matrix {
        Matrix::copy_of(values)
    }

    // With their padding, narrow rows are whole vectors.
    fn scale(&self, matrix: &mut Matrix, factor: f32) {
        self.cpu.for_each_row(matrix.padded_view_mut(), 1, |_, row| self.cpu.kernels().scale(row, factor));
    }

    fn add_scaled(&self, destination: &mut Matrix, write: Write, scale: f32, source: &Matrix) {
        let cycles = 2 * destination.rows * destination.width();
        self.cpu.for_each_band(destination.padded_view_mut(), cycles, |top, band| {
            self.cpu.kernels().add_scaled_rows(band, write, scale, source.padded_view(), top)
        });
    }

    fn clamp(&self, destination: &mut Matrix, clamp: &Matrix) {
        self.cpu.for_each_row(destination.padded_view_mut(), 2, |index, row| {
            self.cpu.kernels().clamp(row, bytemuck::cast_slice(clamp.row(index)));
        });
    }

    fn gather(&self, batch: &mut States, data: &Dataset, rows: &[usize]) {
        batch.gather(&self.cpu, data, rows, &[]);
    }

    fn gather_ahead(&self, batch: &mut States, data: &Dataset, rows: &[usize], next: &[usize]) {
        batch.gather(&self.cpu, data, rows, next);
    }

    fn propagate(&self, propagation: &Propagation<Self>, output: Output<States>) {
        match !propagation.sources.is_empty() && propagation.sources.iter().all(|source| source.weights.is_tiny()) {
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
    ) {
        match updates_in_panels(&weights.value, rule) {
            true => update::update(&self.cpu, weights, factors, rule),
            false => steps::update(self, weights, factors, rule, scratch),
        }
    }

    fn update_together(
        &self,
        weights: &mut Parameter<Weights>,
        factors: &[Factor<Self>],
        rule: &Rule,
        scratch: &mut Option<Matrix>,
        sum: &dyn Fn(&mut [f32]),
    ) {
        match updates_in_panels(&weights.value, rule) {
            true => update::update_together(&self.cpu, weights, factors, rule, scratch, sum),
            false => steps::update_together(self, weights, factors, rule, scratch, sum),
        }
    }
}

/// A shift would move the zeros that pad the panels.
fn updates_in_panels(weights: &Weights, rule: &Rule) -> bool {
    rule.shift == 0.0 && !weights.is_tiny()
}
