use std::sync::LazyLock;

use crate::kernels::{Conversion, Kernels};
use crate::{
    Classes, Cpu, Dataset, Draw, Factor, Layer, Operand, Output, Parameter, Propagation, Rule, View, ViewMut, Write,
    pages, primitives, steps,
};

/// A backend's own form of a matrix `M`, such as weights in panels or states with an index.
///
/// Every matrix is a form of itself, so a simple backend needs no other.
pub trait Form<M>: From<M> + Send + Sync {
    /// The values as a plain matrix.
    fn plain(&self) -> &M;

    /// The same, for writing. Whatever was derived from the values is out of date afterwards.
    fn plain_mut(&mut self) -> &mut M;
}

impl<M: Send + Sync> Form<M> for M {
    fn plain(&self) -> &M {
        self
    }

    fn plain_mut(&mut self) -> &mut M {
        self
    }
}

/// Storage and kernels for RBMs. Rows are examples, and every value is an `f32`.
///
/// Only the first four methods are required. Shapes that do not fit are a bug in the caller, and
/// may panic.
pub trait Backend: Sized + Send + Sync {
    /// A dense matrix.
    type Matrix: Send + Sync;
    /// Weights of shape [visible, hidden].
    type Weights: Form<Self::Matrix>;
    /// The states or means of a layer, a row for each example.
    type States: Form<Self::Matrix>;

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

    /// The threads and vector instructions of the provided methods. One thread by default.
    fn cpu(&self) -> &Cpu {
        static ONE_THREAD: LazyLock<Cpu> = LazyLock::new(|| Cpu::new(1));
        &ONE_THREAD
    }

    /// Runs `job` on each of some independent ranges of rows, in parallel if the backend likes.
    fn shards<T: Send>(&self, shards: &mut [T], job: impl Fn(&mut T) + Sync) {
        self.cpu().for_each(shards, job);
    }

    /// The most rows in a shard, if long chains gain from running in shards rather than a step at a time.
    fn chains_per_shard(&self) -> Option<usize> {
        None
    }

    /// The numbers of rows and columns.
    fn shape(&self, matrix: &Self::Matrix) -> (usize, usize) {
        self.read(matrix, |view| view.shape())
    }

    /// States that are all zero.
    fn states(&self, rows: usize, columns: usize) -> Self::States {
        self.zeros(rows, columns).into()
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

    /// A matrix's values, row after row.
    fn download(&self, matrix: &Self::Matrix) -> Vec<f32> {
        self.read(matrix, |view| {
            let mut values = pages::with_room(view.shape().0 * view.shape().1);
            view.rows().for_each(|row| values.extend_from_slice(row));
            values
        })
    }

    /// `destination` = or += `scale` · `source`. A source of one row goes to every row.
    fn add_scaled(&self, destination: &mut Self::Matrix, write: Write, scale: f32, source: &Self::Matrix) {
        primitives::add_scaled(self, destination, write, scale, source);
    }

    /// Multiplies every value.
    fn scale(&self, matrix: &mut Self::Matrix, factor: f32) {
        primitives::map_rows(self, matrix, 1, |kernels, _, row| kernels.scale(row, factor));
    }

    /// Copies the values of `clamp` that are not NaN.
    fn clamp(&self, destination: &mut Self::Matrix, clamp: &Self::Matrix) {
        self.read(clamp, |clamp| {
            primitives::map_rows(self, destination, 2, |kernels, index, row| kernels.clamp(row, clamp.row(index)))
        });
    }

    /// Divides each column by e to the power of its value in `logarithms` (one row).
    fn shrink_columns(&self, matrix: &mut Self::Matrix, logarithms: &Self::Matrix) {
        primitives::shrink_columns(self, matrix, logarithms);
    }

    /// Brings each value of `matrix` within its value in `floors` and 0.
    fn bound(&self, matrix: &mut Self::Matrix, floors: &Self::Matrix) {
        self.read(floors, |floors| {
            primitives::map_rows(self, matrix, 2, |_, index, row| {
                row.iter_mut().zip(floors.row(index)).for_each(|(value, &floor)| *value = value.max(floor).min(0.0))
            })
        });
    }

    /// Exchanges each row of `a` with that of `b`, with probability min(1, e to the power of its row of `log_odds`).
    /// The same `draw` and odds choose the same rows.
    fn exchange(&self, a: &mut Self::Matrix, b: &mut Self::Matrix, log_odds: &Self::Matrix, draw: Draw) {
        primitives::exchange(self, a, b, log_odds, draw);
    }

    /// The logistic function of every value.
    fn sigmoid(&self, matrix: &mut Self::Matrix) {
        primitives::map_rows(self, matrix, 8, |kernels, _, row| kernels.sigmoid(row));
    }

    /// Turns the inputs of a layer into its means.
    fn activate(&self, matrix: &mut Self::Matrix, layer: &Layer) {
        primitives::convert(self, matrix, layer, Conversion { activate: true, draw: None });
    }

    /// Turns the means of a layer into a sample.
    fn sample(&self, matrix: &mut Self::Matrix, layer: &Layer, draw: Draw) {
        primitives::convert(self, matrix, layer, Conversion { activate: false, draw: Some(draw) });
    }

    /// `destination` (one row) = or += `scale` · the sum of the rows of `source`.
    fn column_sums(&self, destination: &mut Self::Matrix, write: Write, scale: f32, source: &Self::Matrix) {
        primitives::column_sums(self, destination, write, scale, source);
    }

    /// `destination` (one row) += the sum of the rows of (`a` − `b`)².
    fn add_squared_differences(&self, destination: &mut Self::Matrix, a: &Self::Matrix, b: &Self::Matrix) {
        primitives::add_column_totals(self, destination, a, b, Kernels::add_squared_differences);
    }

    /// `destination` (one row) += `scale` · the sum of the rows of `a` times `b`, value by value.
    fn add_products(&self, destination: &mut Self::Matrix, scale: f32, a: &Self::Matrix, b: &Self::Matrix) {
        primitives::add_column_totals(self, destination, a, b, |kernels, sums, a, b, first| {
            kernels.add_products(sums, scale, a, b, first)
        });
    }

    /// `destination` (one column) += `scale` · the layer's log-normaliser at `beta` · `inputs`.
    fn add_log_normalisers(
        &self,
        destination: &mut Self::Matrix,
        scale: f32,
        inputs: &Self::Matrix,
        layer: &Layer,
        beta: f32,
    ) {
        primitives::add_row_totals(self, destination, inputs, 8, |kernels, row| {
            scale * kernels.log_normaliser(row, layer, beta)
        });
    }

    /// `destination` (one column) += the units' own energy: x²/2 for each Gaussian.
    fn add_own_energies(&self, destination: &mut Self::Matrix, states: &Self::Matrix, layer: &Layer) {
        primitives::add_row_totals(self, destination, states, 1, |kernels, row| kernels.own_energy(row, layer));
    }

    /// Takes one step up `gradient`.
    fn apply(&self, parameter: Parameter<&mut Self::Matrix>, gradient: &Self::Matrix, rule: &Rule) {
        primitives::apply(self, parameter, gradient, rule);
    }

    /// `scores` [rows, classes] = `bias` + Σⱼ softplus(o_yj).
    fn class_scores(&self, scores: &mut Self::Matrix, classes: Classes<Self::Matrix>, bias: &Self::Matrix) {
        primitives::class_scores(self, scores, classes, bias);
    }

    /// Sums `coefficients` [rows, classes] · σ(o_y): over the classes into `by_row`
    /// [rows, hidden], and over the rows into `by_class` [classes, hidden].
    fn class_gradient(
        &self,
        by_row: &mut Self::Matrix,
        by_class: &mut Self::Matrix,
        classes: Classes<Self::Matrix>,
        coefficients: &Self::Matrix,
    ) {
        primitives::class_gradient(self, by_row, by_class, classes, coefficients);
    }

    /// Copies the given rows of a data set into `batch`, with NaN for missing cells.
    fn gather(&self, batch: &mut Self::States, data: &Dataset, rows: &[usize]) {
        steps::gather(self, batch, data, rows);
    }

    /// All of a data set's states, if the backend would rather [`select`](Self::select) from its own copy than gather.
    fn hold(&self, _data: &Dataset) -> Option<Self::Matrix> {
        None
    }

    /// Copies the given rows of `held` into `batch`.
    fn select(&self, batch: &mut Self::States, held: &Self::Matrix, rows: &[usize]) {
        self.read(held, |held| {
            primitives::map_rows(self, batch.plain_mut(), 2, |_, index, row| row.copy_from_slice(held.row(rows[index])))
        });
    }

    /// [`gather`](Self::gather), with a hint of the rows that come next.
    fn gather_ahead(&self, batch: &mut Self::States, data: &Dataset, rows: &[usize], _next: &[usize]) {
        self.gather(batch, data, rows);
    }

    /// Passes states through weights, adds the bias, activates and draws.
    fn propagate(&self, propagation: &Propagation<Self>, output: Output<Self::States>) {
        steps::propagate(self, propagation, output);
    }

    /// Takes one step up the sum of `factors`. `scratch` is the caller's to keep between calls.
    fn update(
        &self,
        weights: &mut Parameter<Self::Weights>,
        factors: &[Factor<Self>],
        rule: &Rule,
        scratch: &mut Option<Self::Matrix>,
    ) {
        steps::update(self, weights, factors, rule, scratch);
    }

    /// The same, for one of several workers with backends of one type. Before the step, `sum` adds the others'
    /// gradients to this one, whose values may be in any fixed order.
    fn update_together(
        &self,
        weights: &mut Parameter<Self::Weights>,
        factors: &[Factor<Self>],
        rule: &Rule,
        scratch: &mut Option<Self::Matrix>,
        sum: &dyn Fn(&mut [f32]),
    ) {
        steps::update_together(self, weights, factors, rule, scratch, sum);
    }
}
