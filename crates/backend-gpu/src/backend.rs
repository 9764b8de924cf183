//! The [`Backend`] of a GPU.

use std::sync::Arc;

use rbm_core::{
    Backend, BackendExt, Blocking, ClassSums, Classes, ColumnTerm, Combine, Cpu, Dataset, DeviceError, Direction, Draw,
    Factor, Layer, Operand, Output, Parameter, Propagation, RowTerm, Rows, Rule, Source, SumOverWorkers, Unit, Units,
    View, ViewMut, Write, steps,
};

use crate::device::{Counts, Description, Device, Matrix};
use crate::kernels::{Conversion, Kernels, Offsets, Term};

/// The GPU backend. Clones share the device.
#[derive(Clone, Debug)]
pub struct Gpu {
    kernels: Arc<Kernels>,
    cpu: Arc<Cpu>,
}

impl Gpu {
    /// Opens the fastest type of device there is, or the one with the environment variable `RBM_GPU` in its name.
    /// The threads of `cpu` prepare its data.
    pub fn open(cpu: Cpu) -> Result<Self, DeviceError> {
        Ok(Self { kernels: Arc::new(Kernels::new(Device::open()?)), cpu: Arc::new(cpu) })
    }

    /// What its device is.
    pub fn description(&self) -> &Description {
        &self.kernels.device.description
    }

    /// What its device has been asked to do so far.
    pub fn counts(&self) -> Counts {
        self.kernels.device.counts()
    }

    /// Gives up the device and its memory at once, for every clone. Jobs on it fail as they do when it is lost.
    pub fn disconnect(&self) {
        self.kernels.device.disconnect();
    }

    fn copy_in(&self, matrix: &mut Matrix, values: View) {
        self.kernels.device.fill(matrix, |rows, piece| {
            piece.rows_mut().zip(rows).for_each(|(to, row)| to.copy_from_slice(values.row(row)));
        });
    }
}

impl Backend for Gpu {
    type Matrix = Matrix;
    type Weights = Matrix;
    type States = Matrix;

    fn zeros(&self, rows: usize, columns: usize) -> Matrix {
        self.kernels.device.zeros(rows, columns)
    }

    fn read<R>(&self, matrix: &Matrix, reader: impl FnOnce(View) -> R) -> R {
        self.kernels.device.read(matrix, reader)
    }

    fn write<R>(&self, matrix: &mut Matrix, writer: impl FnOnce(ViewMut) -> R) -> R {
        let (rows, columns) = matrix.shape();
        let mut values = self.download(matrix);
        let result = writer(ViewMut::new(&mut values, rows, columns));
        self.copy_in(matrix, View::new(&values, rows, columns));
        result
    }

    fn matmul(
        &self,
        destination: &mut Matrix,
        write: Write,
        scale: f32,
        left: Operand<Matrix>,
        right: Operand<Matrix>,
    ) {
        self.kernels.matmul(destination, write, &[Term { weight: scale, left, right }]);
    }

    fn sigmoid(&self, matrix: &mut Matrix) {
        let layer = Layer::new(Unit::Binary, matrix.columns);
        self.activate(matrix, (&layer).into());
    }

    fn activate(&self, matrix: &mut Matrix, units: Units<Matrix>) {
        self.kernels.convert_in_place(&mut Conversion { units, clamp: None, means: Some(matrix), samples: None });
    }

    fn sample(&self, matrix: &mut Matrix, units: Units<Matrix>, draw: Draw) {
        self.kernels.convert_in_place(&mut Conversion {
            units,
            clamp: None,
            means: None,
            samples: Some((matrix, draw)),
        });
    }

    fn class_scores(&self, scores: &mut Matrix, classes: Classes<Matrix>, bias: &Matrix) {
        self.kernels.class_scores(scores, classes, bias);
    }

    fn class_gradient(&self, sums: ClassSums<Matrix>, classes: Classes<Matrix>, coefficients: &Matrix) {
        self.kernels.class_gradient(sums, classes, coefficients);
    }

    fn column_sums(&self, destination: &mut Matrix, write: Write, terms: &[(f32, ColumnTerm<Matrix>)]) {
        self.kernels.column_sums(destination, write, terms);
    }

    fn row_sums(&self, destination: &mut Matrix, write: Write, terms: &[(f32, RowTerm<Matrix>)]) {
        self.kernels.row_sums(destination, write, terms);
    }

    fn combine(&self, destination: &mut Matrix, operation: Combine, source: &Matrix) {
        self.kernels.combine(destination, operation, source);
    }

    fn exchange(&self, a: &mut Matrix, b: &mut Matrix, log_acceptance: &Matrix, draw: Draw) {
        self.kernels.exchange(a, b, log_acceptance, draw);
    }

    fn apply(&self, parameter: Parameter<&mut Matrix>, gradient: &Matrix, rule: &Rule) {
        self.kernels.apply(parameter, gradient, rule);
    }

    fn gather(&self, batch: &mut Matrix, Rows { data, numbers, held, .. }: Rows<Matrix>) {
        self.kernels.gather(&self.cpu, batch, data, numbers, held);
    }

    fn propagate(&self, propagation: &Propagation<Self>, output: Output<Matrix>) {
        let Propagation { sources, bias, units, beta, base, clamp, .. } = *propagation;
        if sources.len() > Kernels::MOST_SOURCES {
            return steps::propagate(self, propagation, output);
        }
        let term = |&Source { states, weights, direction }| Term {
            weight: 1.0,
            left: Operand::plain(states),
            right: Operand { matrix: weights, transposed: direction == Direction::Down },
        };
        let terms: Vec<_> = sources.iter().map(term).collect();
        self.kernels.propagate(&terms, Offsets { bias, beta, base }, units, clamp, output);
    }

    fn update(
        &self,
        weights: &mut Parameter<Matrix>,
        factors: &[Factor<Self>],
        rule: &Rule,
        scratch: &mut Option<Matrix>,
        workers: Option<SumOverWorkers>,
    ) {
        if workers.is_some() || factors.len() > Kernels::MOST_FACTORS {
            return steps::update(self, weights, factors, rule, scratch, workers);
        }
        let term = |&Factor { weight, left, right }| Term {
            weight,
            left: Operand::transposed(left),
            right: Operand::plain(right),
        };
        self.kernels.update(weights.as_mut(), &factors.iter().map(term).collect::<Vec<_>>(), rule);
    }

    fn shape(&self, matrix: &Matrix) -> (usize, usize) {
        matrix.shape()
    }

    fn upload(&self, values: View) -> Matrix {
        let (rows, columns) = values.shape();
        let mut matrix = self.zeros(rows, columns);
        self.copy_in(&mut matrix, values);
        matrix
    }

    fn hold(&self, data: &Dataset) -> Option<Matrix> {
        self.kernels.hold(&self.cpu, data)
    }

    fn cpu(&self) -> &Cpu {
        &self.cpu
    }

    fn blocking(&self) -> Blocking {
        // A software device gains nothing from a large block, and would spend long on its spare chains.
        let Blocking { rows, chains, .. } = Blocking::default();
        let (rows, chains) = if self.description().is_software { (rows, chains) } else { (2048, 2000) };
        Blocking { rows, chains, values: 1 << 23, training_chains: None }
    }

    fn status(&self) -> Result<(), DeviceError> {
        self.kernels.device.status()
    }
}
