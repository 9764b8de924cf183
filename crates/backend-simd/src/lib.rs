//! The tuned CPU backend.
//!
//! Unit states are mostly zero, so a product is a sum of the chosen weight rows. The weights lie in
//! panels of 64 columns, whose sums stay in registers; dense states take a register-tiled product
//! over the same panels. Threads divide the panels, so each keeps its weights in its own cache.
//!
//! Every sum is added up in an order that the number of threads does not change.

mod index;
mod lists;
mod matmul;
mod matrix;
mod panels;
mod product;
mod propagate;
mod states;
mod transpose;
mod update;
mod weights;

use rbm_core::{Backend, Cpu, Dataset, Factor, Operand, Output, Parameter, Propagation, Rule, View, ViewMut, Write};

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

    fn states(&self, rows: usize, columns: usize) -> States {
        States::zeros(rows, columns)
    }

    fn gather(&self, batch: &mut States, data: &Dataset, rows: &[usize]) {
        batch.gather(&self.cpu, data, rows);
    }

    fn propagate(&self, propagation: &Propagation<Self>, output: Output<States>) {
        propagate::propagate(&self.cpu, propagation, output);
    }

    fn update(
        &self,
        weights: &mut Parameter<Weights>,
        factors: &[Factor<Self>],
        rule: &Rule,
        scratch: &mut Option<Matrix>,
    ) {
        // A shift would move the zeros that pad the panels.
        if rule.shift == 0.0 {
            update::update(&self.cpu, weights, factors, rule);
        } else {
            rbm_core::steps::update(self, weights, factors, rule, scratch);
        }
    }
}
