//! The [`Backend`] trait, the operands that are made of its types, and the bodies of its fused steps.

use std::sync::LazyLock;

use crate::kernels::Conversion;
use crate::primitives::{self, Host};
use crate::{
    Blocking, ClassSums, Classes, ColumnTerm, Combine, Cpu, Dataset, DeviceError, Direction, Draw, Form, Operand,
    Output, Parameter, RowTerm, Rows, Rule, Units, View, ViewMut, Write, pages,
};

/// Adds to some values those of the other workers, who all call it in turn with as many.
pub type SumOverWorkers<'a> = &'a dyn Fn(&mut [f32]);

/// Storage and kernels for RBMs. Rows are examples, and every value is an `f32`.
///
/// Only the first four methods are required. Shapes that do not fit are a bug in the caller, and may panic.
pub trait Backend: Sized + Send + Sync {
    /// A dense matrix.
    type Matrix: Send + Sync;
    /// Weights of shape [visible, hidden].
    type Weights: Form<Self::Matrix>;
    /// The states or means of a layer, a row for each example.
    type States: Form<Self::Matrix>;

    // Required: storage, and the matrix product.

    /// A matrix of zeros. Either side may be 0.
    fn zeros(&self, rows: usize, columns: usize) -> Self::Matrix;

    /// Lends a matrix's values for reading. Calls nest.
    fn read<R>(&self, matrix: &Self::Matrix, reader: impl FnOnce(View) -> R) -> R;

    /// Lends a matrix's values for writing. Calls on different matrices nest.
    fn write<R>(&self, matrix: &mut Self::Matrix, writer: impl FnOnce(ViewMut) -> R) -> R;

    /// `destination` = or += `scale` · `left` · `right`.
    fn matmul(
        &self,
        destination: &mut Self::Matrix,
        write: Write,
        scale: f32,
        left: Operand<Self::Matrix>,
        right: Operand<Self::Matrix>,
    );

    // Primitives of a layer's units.

    /// The logistic function of every value: the means of binary units.
    fn sigmoid(&self, matrix: &mut Self::Matrix) {
        primitives::sigmoid(self, matrix);
    }

    /// Turns the inputs of some units into their means.
    fn activate(&self, matrix: &mut Self::Matrix, units: Units<Self::Matrix>) {
        match units.layer.is_binary() {
            true => self.sigmoid(matrix),
            false => primitives::convert(self, matrix, units, Conversion::Means),
        }
    }

    /// Turns the inputs of some units into a sample.
    fn sample(&self, matrix: &mut Self::Matrix, units: Units<Self::Matrix>, draw: Draw) {
        primitives::convert(self, matrix, units, Conversion::Samples(draw));
    }

    /// `scores` [rows, classes] = `bias` + Σⱼ Γⱼ(o_yj).
    fn class_scores(&self, scores: &mut Self::Matrix, classes: Classes<Self::Matrix>, bias: &Self::Matrix) {
        primitives::class_scores(self, scores, classes);
        self.combine(scores, Combine::Add(1.0), bias);
    }

    /// Writes the gradient of the sum of `coefficients` [rows, classes] times the class scores.
    fn class_gradient(
        &self,
        sums: ClassSums<Self::Matrix>,
        classes: Classes<Self::Matrix>,
        coefficients: &Self::Matrix,
    ) {
        primitives::class_gradient(self, sums, classes, coefficients);
    }

    // Primitives of arithmetic.

    /// `destination` (one row) = or += the sum over the rows of some weighted terms, of which there may be none.
    fn column_sums(&self, destination: &mut Self::Matrix, write: Write, terms: &[(f32, ColumnTerm<Self::Matrix>)]) {
        primitives::column_sums(self, destination, write, terms);
    }

    /// `destination` (one column) = or += the sum over the columns of some weighted terms, of which there may be none.
    fn row_sums(&self, destination: &mut Self::Matrix, write: Write, terms: &[(f32, RowTerm<Self::Matrix>)]) {
        primitives::row_sums(self, destination, write, terms);
    }

    /// Combines each value of `destination` with that of `source`. A source of one row goes to every row.
    fn combine(&self, destination: &mut Self::Matrix, operation: Combine, source: &Self::Matrix) {
        primitives::combine(self, destination, operation, source);
    }

    /// Exchanges each row of `a` with that of `b`, with probability min(1, e to the power of its row of
    /// `log_acceptance`). The same `draw` and probabilities choose the same rows.
    fn exchange(&self, a: &mut Self::Matrix, b: &mut Self::Matrix, log_acceptance: &Self::Matrix, draw: Draw) {
        primitives::exchange(self, a, b, log_acceptance, draw);
    }

    /// Takes one step up `gradient`.
    fn apply(&self, parameter: Parameter<&mut Self::Matrix>, gradient: &Self::Matrix, rule: &Rule) {
        primitives::apply(self, parameter, gradient, rule);
    }

    // Steps that a backend may fuse. Their provided bodies are in `steps`.

    /// Copies some rows of a data set into `batch`, with NaN for missing cells.
    fn gather(&self, batch: &mut Self::States, rows: Rows<Self::Matrix>) {
        steps::gather(self, batch, rows);
    }

    /// Passes states through weights, adds the bias, and activates or draws.
    fn propagate(&self, propagation: &Propagation<Self>, output: Output<Self::States>) {
        steps::propagate(self, propagation, output);
    }

    /// Takes one step up the sum of `factors`, of which there is at least one. `scratch` is the caller's to keep
    /// between calls. With several `workers`, their gradients are summed before the step, in any fixed order of values.
    fn update(
        &self,
        weights: &mut Parameter<Self::Weights>,
        factors: &[Factor<Self>],
        rule: &Rule,
        scratch: &mut Option<Self::Matrix>,
        workers: Option<SumOverWorkers>,
    ) {
        steps::update(self, weights, factors, rule, scratch, workers);
    }

    // Where the values are, and where the work runs.

    /// The numbers of rows and columns.
    fn shape(&self, matrix: &Self::Matrix) -> (usize, usize) {
        self.read(matrix, |view| view.shape())
    }

    /// A matrix with these values.
    fn upload(&self, values: View) -> Self::Matrix {
        let (rows, columns) = values.shape();
        let mut matrix = self.zeros(rows, columns);
        self.write(&mut matrix, |view| {
            view.rows_mut().zip(values.rows()).for_each(|(to, from)| to.copy_from_slice(from))
        });
        matrix
    }

    /// A copy of a data set's states, if the backend would rather [`gather`](Self::gather) from one of its own.
    fn hold(&self, _data: &Dataset) -> Option<Self::Matrix> {
        None
    }

    /// The threads and vector instructions of the provided methods, and of independent blocks. One thread by default.
    fn cpu(&self) -> &Cpu {
        static ONE_THREAD: LazyLock<Cpu> = LazyLock::new(|| Cpu::new(1));
        &ONE_THREAD
    }

    /// How many rows and chains it takes at once.
    fn blocking(&self) -> Blocking {
        Blocking::default()
    }

    /// Fails from the time that the device has failed. It does not wait for the device.
    ///
    /// No other method reports a failure: after one, they do nothing, and matrices read as zeros. So a job asks for the
    /// status once it has read its results.
    fn status(&self) -> Result<(), DeviceError> {
        Ok(())
    }
}

/// What follows from the methods of any [`Backend`].
pub trait BackendExt: Backend {
    /// States that are all zero.
    fn states(&self, rows: usize, columns: usize) -> Self::States {
        Self::States::zeros(rows, columns, || self.zeros(rows, columns))
    }

    /// A matrix of one row.
    fn upload_row(&self, values: &[f32]) -> Self::Matrix {
        self.upload(View::new(values, 1, values.len()))
    }

    /// A matrix's values, row after row.
    fn download(&self, matrix: &Self::Matrix) -> Vec<f32> {
        self.read(matrix, |view| {
            let mut values = pages::with_room(view.shape().0 * view.shape().1);
            view.rows().for_each(|row| values.extend_from_slice(row));
            values
        })
    }
}

impl<B: Backend> BackendExt for B {}

impl<B: Backend> Host for B {
    type Stored = B::Matrix;

    fn lend<R>(&self, matrix: &B::Matrix, reader: impl FnOnce(View) -> R) -> R {
        self.read(matrix, reader)
    }

    fn lend_mut<R>(&self, matrix: &mut B::Matrix, writer: impl FnOnce(ViewMut) -> R) -> R {
        self.write(matrix, writer)
    }

    fn threads(&self) -> &Cpu {
        self.cpu()
    }
}

/// States that feed a layer, and the weights that they pass through.
pub struct Source<'a, B: Backend> {
    /// One row for each example or chain.
    pub states: &'a B::States,
    /// [visible, hidden].
    pub weights: &'a B::Weights,
    /// Which way they pass.
    pub direction: Direction,
}

/// The most that a weight may move in a pass that [may round](Propagation::may_round) it.
pub const MOST_ROUNDING: f32 = 1.0 / 1024.0;

/// A layer's input: β · (Σ sources + bias) + (1 − β) · base.
pub struct Propagation<'a, B: Backend> {
    /// What feeds the layer. There may be none, when `bias` is an input computed earlier.
    pub sources: &'a [Source<'a, B>],
    /// One row, or a row for each example.
    pub bias: &'a B::Matrix,
    /// The units that receive the input.
    pub units: Units<'a, B::Matrix>,
    /// The inverse temperature β.
    pub beta: f32,
    /// One row: the bias at β = 0. Zero if absent.
    pub base: Option<&'a B::Matrix>,
    /// Values that replace the means and samples, with NaN where a unit is free.
    pub clamp: Option<&'a B::Matrix>,
    /// Whether the backend may round each weight by up to [`MOST_ROUNDING`], since the result only feeds a draw.
    pub may_round: bool,
}

impl<'a, B: Backend> Propagation<'a, B> {
    /// At β = 1, with every unit free.
    pub fn new(sources: &'a [Source<'a, B>], bias: &'a B::Matrix, units: impl Into<Units<'a, B::Matrix>>) -> Self {
        Self { sources, bias, units: units.into(), beta: 1.0, base: None, clamp: None, may_round: false }
    }
}

/// One term of a weight gradient: `weight` · leftᵀ · right.
pub struct Factor<'a, B: Backend> {
    /// The term's weight, with any averaging over rows.
    pub weight: f32,
    /// [rows, visible].
    pub left: &'a B::States,
    /// [rows, hidden].
    pub right: &'a B::States,
}

/// The provided steps of a [`Backend`], built from its primitives: for overrides to fall back on and be tested against.
pub mod steps {
    use super::*;

    /// See [`Backend::gather`].
    pub fn gather<B: Backend>(backend: &B, batch: &mut B::States, rows: Rows<B::Matrix>) {
        primitives::gather(backend, batch.plain_mut(), rows);
    }

    /// See [`Backend::propagate`].
    pub fn propagate<B: Backend>(backend: &B, propagation: &Propagation<B>, output: Output<B::States>) {
        let convert = |inputs: &mut B::Matrix, draw: Option<Draw>| {
            match draw {
                Some(draw) => backend.sample(inputs, propagation.units, draw),
                None => backend.activate(inputs, propagation.units),
            }
            if let Some(clamp) = propagation.clamp {
                backend.combine(inputs, Combine::Clamp, clamp);
            }
        };
        match output {
            Output::Inputs(inputs) => _ = write_inputs(backend, propagation, inputs),
            Output::Means(means) => convert(write_inputs(backend, propagation, means), None),
            Output::Samples(samples, draw) => convert(write_inputs(backend, propagation, samples), Some(draw)),
            Output::Both { means, samples, draw } => {
                let inputs = write_inputs(backend, propagation, means);
                backend.combine(samples.plain_mut(), Combine::Replace(1.0), inputs);
                convert(inputs, None);
                convert(samples.plain_mut(), Some(draw));
            }
        }
    }

    fn write_inputs<'a, B: Backend>(
        backend: &B,
        propagation: &Propagation<B>,
        states: &'a mut B::States,
    ) -> &'a mut B::Matrix {
        let inputs = states.plain_mut();
        let beta = propagation.beta;
        backend.combine(inputs, Combine::Replace(beta), propagation.bias);
        if let Some(base) = propagation.base {
            backend.combine(inputs, Combine::Add(1.0 - beta), base);
        }
        for source in propagation.sources {
            let weights = Operand { matrix: source.weights.plain(), transposed: source.direction == Direction::Down };
            backend.matmul(inputs, Write::Add, beta, Operand::plain(source.states.plain()), weights);
        }
        inputs
    }

    /// See [`Backend::update`]: sums the gradient, then calls [`Backend::apply`].
    pub fn update<B: Backend>(
        backend: &B,
        weights: &mut Parameter<B::Weights>,
        factors: &[Factor<B>],
        rule: &Rule,
        scratch: &mut Option<B::Matrix>,
        workers: Option<SumOverWorkers>,
    ) {
        if workers.is_none() && rule.only_adds(weights) {
            return accumulate(backend, weights.value.plain_mut(), Write::Add, rule.rate, factors);
        }
        let weights: Parameter<&mut B::Matrix> = weights.as_mut().map(Form::plain_mut);
        let (rows, columns) = backend.shape(weights.value);
        let gradient = scratch.get_or_insert_with(|| backend.zeros(rows, columns));
        accumulate(backend, gradient, Write::Replace, 1.0, factors);
        if let Some(sum) = workers {
            backend.write(gradient, |view| sum(view.into_padded()));
        }
        backend.apply(weights, gradient, rule);
    }

    /// `gradient` = or += `scale` · the sum of `factors`.
    fn accumulate<B: Backend>(backend: &B, gradient: &mut B::Matrix, write: Write, scale: f32, factors: &[Factor<B>]) {
        for (index, factor) in factors.iter().enumerate() {
            let left = Operand::transposed(factor.left.plain());
            let right = Operand::plain(factor.right.plain());
            backend.matmul(gradient, if index == 0 { write } else { Write::Add }, scale * factor.weight, left, right);
        }
    }
}
