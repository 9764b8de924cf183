//! Every primitive in tensor operations, so that the values stay on their device.

mod random;
mod units;
mod values;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use candle_core::{DType, Device, Result, Tensor};
use rbm_core::kernels::Kernels;
use rbm_core::{Ascent, Backend, Classes, Dataset, Draw, Layer, Operand, Parameter, Rule, View, ViewMut, Write};

use random::Tables;
use values::Whole;

/// The largest data set that is kept on the device: 4 GB. A larger one is sent a batch at a time.
const MOST_HELD_VALUES: usize = 1 << 30;
/// The most values of a [rows, classes, hidden] temporary, unless one class has more.
const MOST_CLASS_VALUES: usize = 1 << 26;

/// The backend of tensor operations.
///
/// Its random numbers differ from those of the other backends. It panics if the device fails, as when it
/// runs out of memory.
#[derive(Debug)]
pub struct Tensors {
    device: Device,
    tables: Tables,
    downloads: AtomicUsize,
    uploads: AtomicUsize,
}

/// How many matrices have been copied so far. Row numbers and shapes, which go with operations, do not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfers {
    /// From the device.
    pub downloads: usize,
    /// To it.
    pub uploads: usize,
}

fn done<T>(result: Result<T>) -> T {
    result.unwrap_or_else(|cause| panic!("the device failed: {cause}"))
}

/// Replaces a matrix by a function of itself. Devices refuse to work on empty ones.
fn change(matrix: &mut Tensor, function: impl FnOnce(&Tensor) -> Result<Tensor>) {
    if matrix.elem_count() > 0 {
        *matrix = done(function(matrix).and_then(|result| result.contiguous()));
    }
}

/// `destination` = or += `scale` · a term that is computed from `operand`, and is zero if that is empty.
fn put(destination: &mut Tensor, write: Write, scale: f32, operand: &Tensor, term: impl FnOnce() -> Result<Tensor>) {
    change(destination, |old| {
        if operand.elem_count() == 0 {
            return if write == Write::Add { Ok(old.clone()) } else { old.zeros_like() };
        }
        let term = if scale == 1.0 { term()? } else { (term()? * f64::from(scale))? };
        if write == Write::Add { old.broadcast_add(&term) } else { term.broadcast_as(old.shape()) }
    });
}

/// The hidden inputs [rows, classes, hidden] under a few classes at a time, each after the first of those classes.
fn by_classes(classes: Classes<Tensor>) -> impl Iterator<Item = Result<(usize, Tensor)>> {
    let (count, most) = (classes.weights.dims()[0], (MOST_CLASS_VALUES / classes.inputs.elem_count()).max(1));
    (0..count).step_by(most).map(move |first| {
        let weights = classes.weights.narrow(0, first, most.min(count - first))?;
        Ok((first, classes.inputs.unsqueeze(1)?.broadcast_add(&weights)?))
    })
}

impl Tensors {
    /// On candle's CPU device, which is slow, but runs the very code that a GPU does.
    pub fn on_cpu() -> Self {
        done(Self::new(Device::Cpu))
    }

    /// On the first GPU that `CUDA_VISIBLE_DEVICES` shows.
    #[cfg(feature = "cuda")]
    pub fn on_gpu() -> Result<Self> {
        Self::new(Device::new_cuda(0)?)
    }

    fn new(device: Device) -> Result<Self> {
        Ok(Self { tables: Tables::new(&device)?, device, downloads: 0.into(), uploads: 0.into() })
    }

    /// The copies so far.
    pub fn transfers(&self) -> Transfers {
        Transfers { downloads: self.downloads.load(Relaxed), uploads: self.uploads.load(Relaxed) }
    }

    fn send(&self, values: Vec<f32>, (rows, columns): (usize, usize)) -> Tensor {
        self.uploads.fetch_add(1, Relaxed);
        if values.is_empty() {
            self.zeros(rows, columns)
        } else {
            done(Tensor::from_vec(values, (rows, columns), &self.device))
        }
    }

    fn send_rows(&self, data: &Dataset, rows: impl ExactSizeIterator<Item = usize>) -> Tensor {
        let (count, mut values) = (rows.len(), vec![0.0; rows.len() * data.columns]);
        for (states, row) in values.chunks_exact_mut(data.columns.max(1)).zip(rows) {
            data.expand(Kernels::widest(), row, states);
        }
        self.send(values, (count, data.columns))
    }
}

impl Backend for Tensors {
    type Matrix = Tensor;
    type Weights = Tensor;
    type States = Tensor;

    fn zeros(&self, rows: usize, columns: usize) -> Tensor {
        // Nothing ever reads an empty matrix, so it needs no room on the device.
        done(Tensor::zeros((rows, columns), DType::F32, if rows * columns == 0 { &Device::Cpu } else { &self.device }))
    }

    fn shape(&self, matrix: &Tensor) -> (usize, usize) {
        done(matrix.dims2())
    }

    fn download(&self, matrix: &Tensor) -> Vec<f32> {
        self.downloads.fetch_add(1, Relaxed);
        if matrix.elem_count() == 0 { Vec::new() } else { done(done(matrix.flatten_all()).to_vec1()) }
    }

    fn upload(&self, values: View) -> Tensor {
        self.send(values.rows().flatten().copied().collect(), values.shape())
    }

    fn read<R>(&self, matrix: &Tensor, reader: impl FnOnce(View) -> R) -> R {
        let (rows, columns) = self.shape(matrix);
        reader(View::new(&self.download(matrix), rows, columns))
    }

    fn write<R>(&self, matrix: &mut Tensor, writer: impl FnOnce(ViewMut) -> R) -> R {
        let (mut values, (rows, columns)) = (self.download(matrix), self.shape(matrix));
        let result = writer(ViewMut::new(&mut values, rows, columns));
        *matrix = self.send(values, (rows, columns));
        result
    }

    fn matmul(
        &self,
        destination: &mut Tensor,
        write: Write,
        scale: f32,
        left: Operand<Tensor>,
        right: Operand<Tensor>,
    ) {
        let oriented = |side: &Operand<Tensor>| if side.transposed { side.matrix.t() } else { Ok(side.matrix.clone()) };
        put(destination, write, scale, left.matrix, || oriented(&left)?.matmul(&oriented(&right)?));
    }

    fn add_scaled(&self, destination: &mut Tensor, write: Write, scale: f32, source: &Tensor) {
        put(destination, write, scale, source, || Ok(source.clone()));
    }

    fn scale(&self, matrix: &mut Tensor, factor: f32) {
        change(matrix, |old| old * f64::from(factor));
    }

    fn clamp(&self, destination: &mut Tensor, clamp: &Tensor) {
        change(destination, |free| clamp.eq(clamp)?.where_cond(clamp, free));
    }

    fn shrink_columns(&self, matrix: &mut Tensor, logarithms: &Tensor) {
        change(matrix, |old| old.broadcast_div(&logarithms.exp()?));
    }

    fn bound(&self, matrix: &mut Tensor, floors: &Tensor) {
        change(matrix, |old| old.maximum(floors)?.minimum(&old.zeros_like()?));
    }

    fn exchange(&self, a: &mut Tensor, b: &mut Tensor, log_odds: &Tensor, draw: Draw) {
        change(a, |a| {
            let chosen = self.tables.uniform(draw, log_odds.dims2()?)?.lt(&log_odds.exp()?)?.broadcast_as(a.shape())?;
            let new_a = chosen.where_cond(b, a);
            *b = chosen.where_cond(a, b)?;
            new_a
        });
    }

    fn sigmoid(&self, matrix: &mut Tensor) {
        change(matrix, units::sigmoid);
    }

    fn activate(&self, matrix: &mut Tensor, layer: &Layer) {
        change(matrix, |inputs| units::means(inputs, layer));
    }

    fn sample(&self, matrix: &mut Tensor, layer: &Layer, draw: Draw) {
        change(matrix, |means| units::sample(means, layer, &self.tables, draw));
    }

    fn column_sums(&self, destination: &mut Tensor, write: Write, scale: f32, source: &Tensor) {
        put(destination, write, scale, source, || source.sum_keepdim(0));
    }

    fn add_squared_differences(&self, destination: &mut Tensor, a: &Tensor, b: &Tensor) {
        put(destination, Write::Add, 1.0, a, || (a - b)?.sqr()?.sum_keepdim(0));
    }

    fn add_products(&self, destination: &mut Tensor, scale: f32, a: &Tensor, b: &Tensor) {
        put(destination, Write::Add, scale, a, || (a * b)?.sum_keepdim(0));
    }

    fn add_log_normalisers(&self, destination: &mut Tensor, scale: f32, inputs: &Tensor, layer: &Layer, beta: f32) {
        put(destination, Write::Add, scale, inputs, || units::log_normalisers(&(inputs * f64::from(beta))?, layer));
    }

    fn add_own_energies(&self, destination: &mut Tensor, states: &Tensor, layer: &Layer) {
        put(destination, Write::Add, 1.0, states, || units::own_energies(states, layer));
    }

    fn apply(&self, mut parameter: Parameter<&mut Tensor>, gradient: &Tensor, rule: &Rule) {
        if gradient.elem_count() > 0 {
            let new =
                Ascent::new(rule).step(parameter.as_mut().map(|part| Whole(part.clone())), Whole(gradient.clone()));
            parameter.into_iter().zip(new).for_each(|(part, new)| *part = new.0);
        }
    }

    fn class_scores(&self, scores: &mut Tensor, classes: Classes<Tensor>, bias: &Tensor) {
        put(scores, Write::Replace, 1.0, classes.inputs, || {
            let sums = by_classes(classes).map(|inputs| units::softplus(&inputs?.1)?.sum(2));
            Tensor::cat(&sums.collect::<Result<Vec<_>>>()?, 1)
        });
        self.add_scaled(scores, Write::Add, 1.0, bias);
    }

    fn class_gradient(
        &self,
        by_row: &mut Tensor,
        by_class: &mut Tensor,
        classes: Classes<Tensor>,
        coefficients: &Tensor,
    ) {
        put(by_class, Write::Replace, 1.0, classes.inputs, || {
            let mut sums = Vec::new();
            for inputs in by_classes(classes) {
                let (first, inputs) = inputs?;
                let coefficients = coefficients.narrow(1, first, inputs.dim(1)?)?.unsqueeze(2)?;
                let terms = units::sigmoid(&inputs)?.broadcast_mul(&coefficients)?;
                put(by_row, Write::term(first), 1.0, &terms, || terms.sum(1));
                sums.push(terms.sum(0)?);
            }
            Tensor::cat(&sums, 0)
        });
    }

    fn gather(&self, batch: &mut Tensor, data: &Dataset, rows: &[usize]) {
        *batch = self.send_rows(data, rows.iter().copied());
    }

    fn hold(&self, data: &Dataset) -> Option<Tensor> {
        (data.rows.saturating_mul(data.columns) <= MOST_HELD_VALUES).then(|| self.send_rows(data, 0..data.rows))
    }

    fn select(&self, batch: &mut Tensor, held: &Tensor, rows: &[usize]) {
        change(batch, |_| held.index_select(&Tensor::from_iter(rows.iter().map(|&row| row as u32), &self.device)?, 0));
    }
}
