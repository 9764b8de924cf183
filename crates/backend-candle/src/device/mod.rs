//! Every primitive in tensor operations, so that the values stay on their device.

mod random;
mod real;
mod units;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use candle_core::{DType, Device, Result, Tensor};
use rbm_core::kernels::Kernels;
use rbm_core::{
    Ascent, Backend, Blocking, ClassSums, Classes, ColumnTerm, Combine, Dataset, DeviceError, Draw, Layer, Operand,
    Parameter, RowTerm, Rows, Rule, Unit, Units, View, ViewMut, Write,
};

use random::Tables;
use real::Arena;

/// The largest data set that is kept on the device: 4 GB. A larger one is sent a batch at a time.
const MOST_HELD_VALUES: usize = 1 << 30;
/// The most values of a [rows, classes, hidden] temporary, unless one class has more. A formula keeps up to 200.
const MOST_CLASS_VALUES: usize = 1 << 22;

/// The backend of tensor operations. Its random numbers differ from those of the other backends.
#[derive(Debug)]
pub struct Tensors {
    device: Device,
    tables: Tables,
    failure: OnceLock<DeviceError>,
    downloads: AtomicUsize,
    uploads: AtomicUsize,
}

/// A matrix of [`Tensors`].
#[derive(Debug)]
pub struct DeviceMatrix {
    shape: (usize, usize),
    /// Absent if the matrix is empty, which devices refuse to work on, or if the device has failed.
    tensor: Option<Tensor>,
}

impl DeviceMatrix {
    fn is_empty(&self) -> bool {
        self.shape.0 * self.shape.1 == 0
    }

    fn tensor(&self) -> Result<&Tensor> {
        self.tensor.as_ref().ok_or_else(|| candle_core::Error::msg("a matrix has no values"))
    }
}

/// How many matrices have been copied so far. Row numbers, shapes and constants, which go with operations, do not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfers {
    /// From the device.
    pub downloads: usize,
    /// To it.
    pub uploads: usize,
}

fn on_device<'a>(units: Units<'a, DeviceMatrix>) -> Units<'a, Tensor> {
    Units { layer: units.layer, potential: units.potential.and_then(|potential| potential.tensor.as_ref()) }
}

fn scaled(tensor: Tensor, scale: f32) -> Result<Tensor> {
    if scale == 1.0 { Ok(tensor) } else { tensor * f64::from(scale) }
}

/// The hidden inputs [rows × classes, hidden] under a few classes at a time, each after the range of those classes.
fn by_classes(classes: &Classes<DeviceMatrix>) -> impl Iterator<Item = Result<(usize, usize, Tensor)>> {
    let (rows, hidden) = classes.inputs.shape;
    let count = classes.weights.shape.0;
    let most = (MOST_CLASS_VALUES / (rows * hidden)).max(1);
    (0..count).step_by(most).map(move |first| {
        let length = most.min(count - first);
        let weights = classes.weights.tensor()?.narrow(0, first, length)?;
        Ok((first, length, classes.inputs.tensor()?.unsqueeze(1)?.broadcast_add(&weights)?.flatten_to(1)?))
    })
}

impl Tensors {
    /// On candle's CPU device, which is slow, but runs the very code that a GPU does.
    pub fn on_cpu() -> Self {
        Self::new(Device::Cpu).expect("the CPU device has f32")
    }

    /// On the first GPU that `CUDA_VISIBLE_DEVICES` shows.
    #[cfg(feature = "cuda")]
    pub fn on_gpu() -> Result<Self> {
        // By default each thread has a stream of its own, and nothing orders them.
        let device = Device::new_cuda_with_stream(0)?;
        let capability = device.as_cuda_device()?.cuda_stream().context().compute_capability();
        if capability.map_err(candle_core::Error::wrap)?.0 == 7 {
            candle_core::bail!("candle's products on Volta and Turing may round to 16 bits: use the backend `gpu`");
        }
        Self::new(device)
    }

    fn new(device: Device) -> Result<Self> {
        let tables = Tables::new(&device)?;
        Ok(Self { tables, device, failure: OnceLock::new(), downloads: 0.into(), uploads: 0.into() })
    }

    /// The copies so far.
    pub fn transfers(&self) -> Transfers {
        Transfers { downloads: self.downloads.load(Relaxed), uploads: self.uploads.load(Relaxed) }
    }

    /// Runs `job` unless the device has failed, and keeps its failure for [`Backend::status`].
    fn attempt<T>(&self, job: impl FnOnce() -> Result<T>) -> Option<T> {
        self.status().ok()?;
        job()
            .inspect_err(|cause| {
                let cause = cause.to_string();
                _ = self
                    .failure
                    .set(DeviceError(format!("the GPU failed: {}", cause.lines().next().unwrap_or_default())));
            })
            .ok()
    }

    fn matrix(&self, shape: (usize, usize), values: impl FnOnce() -> Result<Tensor>) -> DeviceMatrix {
        DeviceMatrix { shape, tensor: if shape.0 * shape.1 == 0 { None } else { self.attempt(values) } }
    }

    /// Replaces a matrix by a function of itself.
    fn change(&self, matrix: &mut DeviceMatrix, function: impl FnOnce(&Tensor) -> Result<Tensor>) {
        *matrix = self.matrix(matrix.shape, || function(matrix.tensor()?)?.broadcast_as(matrix.shape)?.contiguous());
    }

    /// `destination` = or += the sum of `terms`.
    fn sum_into(&self, destination: &mut DeviceMatrix, write: Write, terms: impl IntoIterator<Item = Result<Tensor>>) {
        self.change(destination, |old| {
            let kept = (write == Write::Add).then(|| Ok(old.clone()));
            kept.into_iter()
                .chain(terms)
                .reduce(|sum, term| sum?.broadcast_add(&term?))
                .unwrap_or_else(|| old.zeros_like())
        });
    }

    fn send(&self, values: Vec<f32>, shape: (usize, usize)) -> DeviceMatrix {
        self.uploads.fetch_add(1, Relaxed);
        self.matrix(shape, || Tensor::from_vec(values, shape, &self.device))
    }

    fn receive(&self, matrix: &DeviceMatrix) -> Vec<f32> {
        self.downloads.fetch_add(1, Relaxed);
        let values = matrix.tensor.as_ref().and_then(|tensor| self.attempt(|| tensor.flatten_all()?.to_vec1()));
        values.unwrap_or_else(|| vec![0.0; matrix.shape.0 * matrix.shape.1])
    }

    fn send_rows(&self, data: &Dataset, rows: impl ExactSizeIterator<Item = usize>) -> DeviceMatrix {
        let count = rows.len();
        let mut values = vec![0.0; count * data.columns];
        for (states, row) in values.chunks_exact_mut(data.columns.max(1)).zip(rows) {
            data.expand(Kernels::widest(), row, states);
        }
        self.send(values, (count, data.columns))
    }
}

impl Backend for Tensors {
    type Matrix = DeviceMatrix;
    type Weights = DeviceMatrix;
    type States = DeviceMatrix;

    fn zeros(&self, rows: usize, columns: usize) -> DeviceMatrix {
        self.matrix((rows, columns), || Tensor::zeros((rows, columns), DType::F32, &self.device))
    }

    fn read<R>(&self, matrix: &DeviceMatrix, reader: impl FnOnce(View) -> R) -> R {
        reader(View::new(&self.receive(matrix), matrix.shape.0, matrix.shape.1))
    }

    fn write<R>(&self, matrix: &mut DeviceMatrix, writer: impl FnOnce(ViewMut) -> R) -> R {
        let mut values = self.receive(matrix);
        let result = writer(ViewMut::new(&mut values, matrix.shape.0, matrix.shape.1));
        *matrix = self.send(values, matrix.shape);
        result
    }

    fn matmul(
        &self,
        destination: &mut DeviceMatrix,
        write: Write,
        scale: f32,
        left: Operand<DeviceMatrix>,
        right: Operand<DeviceMatrix>,
    ) {
        let oriented = |side: &Operand<DeviceMatrix>| {
            if side.transposed { side.matrix.tensor()?.t() } else { side.matrix.tensor().cloned() }
        };
        let product = || scaled(oriented(&left)?.matmul(&oriented(&right)?)?, scale);
        self.sum_into(
            destination,
            write,
            (!left.matrix.is_empty()).then_some(product).into_iter().map(|product| product()),
        );
    }

    fn sigmoid(&self, matrix: &mut DeviceMatrix) {
        let layer = Layer::new(Unit::Binary, matrix.shape.1);
        self.activate(matrix, (&layer).into());
    }

    fn activate(&self, matrix: &mut DeviceMatrix, units: Units<DeviceMatrix>) {
        self.change(matrix, |inputs| units::means(inputs, on_device(units)));
    }

    fn sample(&self, matrix: &mut DeviceMatrix, units: Units<DeviceMatrix>, draw: Draw) {
        self.change(matrix, |inputs| units::sample(inputs, on_device(units), &self.tables, draw));
    }

    fn class_scores(&self, scores: &mut DeviceMatrix, classes: Classes<DeviceMatrix>, bias: &DeviceMatrix) {
        self.change(scores, |_| {
            if classes.inputs.is_empty() {
                return bias.tensor().cloned();
            }
            let sums = by_classes(&classes).map(|some| {
                let (_, length, inputs) = some?;
                units::cumulants(&inputs, on_device(classes.units))?.sum(1)?.reshape(((), length))
            });
            Tensor::cat(&sums.collect::<Result<Vec<_>>>()?, 1)?.broadcast_add(bias.tensor()?)
        });
    }

    fn class_gradient(
        &self,
        sums: ClassSums<DeviceMatrix>,
        classes: Classes<DeviceMatrix>,
        coefficients: &DeviceMatrix,
    ) {
        let ClassSums { by_row, by_class, mut potential } = sums;
        let units = on_device(classes.units);
        if let Some(potential) = &mut potential {
            self.sum_into(potential, Write::Replace, []);
        }
        self.change(by_class, |old| {
            if classes.inputs.is_empty() {
                return old.zeros_like();
            }
            let mut sums = Vec::new();
            for some in by_classes(&classes) {
                let (first, length, inputs) = some?;
                let coefficients = coefficients.tensor()?.narrow(1, first, length)?.reshape(((), 1))?;
                let terms = units::means(&inputs, units)?.broadcast_mul(&coefficients)?;
                let terms = terms.reshape(((), length, by_row.shape.1))?;
                self.sum_into(by_row, Write::term(first), [terms.sum(1)]);
                sums.push(terms.sum(0)?);
                if let Some(potential) = &mut potential {
                    let sum = || coefficients.t()?.matmul(&units::cumulant_gradients(&inputs, units)?);
                    self.sum_into(potential, Write::Add, std::iter::once_with(sum));
                }
            }
            Tensor::cat(&sums, 0)
        });
    }

    fn column_sums(&self, destination: &mut DeviceMatrix, write: Write, terms: &[(f32, ColumnTerm<DeviceMatrix>)]) {
        use ColumnTerm::{CumulantGradients, Products, SquaredDifferences, Values};
        let sums = terms.iter().filter_map(|(scale, term)| {
            let (Values(a) | Products(a, _) | SquaredDifferences(a, _) | CumulantGradients(a, _)) = term;
            let a = a.tensor.as_ref()?;
            let values = match *term {
                Values(_) => Ok(a.clone()),
                Products(_, b) => b.tensor().and_then(|b| a * b),
                SquaredDifferences(_, b) => b.tensor().and_then(|b| (a - b)?.sqr()),
                CumulantGradients(_, units) => units::cumulant_gradients(a, on_device(units)),
            };
            Some(values.and_then(|values| scaled(values.sum_keepdim(0)?, *scale)))
        });
        self.sum_into(destination, write, sums);
    }

    fn row_sums(&self, destination: &mut DeviceMatrix, write: Write, terms: &[(f32, RowTerm<DeviceMatrix>)]) {
        use RowTerm::{Cumulants, Potentials, Products};
        let sums = terms.iter().filter_map(|(scale, term)| {
            let (Products(a, _) | Cumulants { inputs: a, .. } | Potentials(a, _)) = term;
            let a = a.tensor.as_ref()?;
            let values = match *term {
                Products(_, row) => row.tensor().and_then(|row| a.broadcast_mul(row)),
                Cumulants { units, beta, .. } => {
                    scaled(a.clone(), beta).and_then(|inputs| units::cumulants(&inputs, on_device(units)))
                }
                Potentials(_, units) => units::potentials(a, on_device(units)),
            };
            Some(values.and_then(|values| scaled(values.sum_keepdim(1)?, *scale)))
        });
        self.sum_into(destination, write, sums);
    }

    fn combine(&self, destination: &mut DeviceMatrix, operation: Combine, source: &DeviceMatrix) {
        self.change(destination, |old| {
            let source = source.tensor()?;
            match operation {
                Combine::Replace(scale) => scaled(source.clone(), scale),
                Combine::Add(scale) => old.broadcast_add(&scaled(source.clone(), scale)?),
                Combine::Clamp => {
                    let source = source.broadcast_as(old.shape())?;
                    source.eq(&source)?.where_cond(&source, old)
                }
                Combine::Maximum => old.broadcast_maximum(source),
                Combine::Minimum => old.broadcast_minimum(source),
                Combine::TimesSign => old.sign()?.broadcast_mul(source),
                Combine::Times(scale) => old.broadcast_mul(&scaled(source.clone(), scale)?),
                Combine::TimesSlope(kept) => old.broadcast_mul(&(source * source.affine(-f64::from(kept), 1.0)?)?),
                Combine::DivideByExp => old.broadcast_div(&source.exp()?),
            }
        });
    }

    fn exchange(&self, a: &mut DeviceMatrix, b: &mut DeviceMatrix, log_acceptance: &DeviceMatrix, draw: Draw) {
        self.change(a, |a| {
            let uniform = self.tables.uniform(draw, log_acceptance.shape)?;
            let chosen = uniform.lt(&log_acceptance.tensor()?.exp()?)?.broadcast_as(a.shape())?;
            let new_a = chosen.where_cond(b.tensor()?, a);
            self.change(b, |b| chosen.where_cond(a, b));
            new_a
        });
    }

    fn apply(&self, mut parameter: Parameter<&mut DeviceMatrix>, gradient: &DeviceMatrix, rule: &Rule) {
        let Some(gradient) = &gradient.tensor else { return };
        let arena = Arena::like(gradient);
        let old = parameter.as_mut().map(|part| arena.keep(part.tensor().cloned()));
        let new = Ascent::new(rule).step(old, arena.keep(Ok(gradient.clone())));
        parameter.into_iter().zip(new).for_each(|(part, new)| self.change(part, |_| new.tensor()));
    }

    fn gather(&self, batch: &mut DeviceMatrix, Rows { data, numbers, held, .. }: Rows<DeviceMatrix>) {
        match held {
            Some(held) => self.change(batch, |_| {
                let numbers = Tensor::from_iter(numbers.iter().map(|&row| row as u32), &self.device)?;
                held.tensor()?.index_select(&numbers, 0)
            }),
            None => *batch = self.send_rows(data, numbers.iter().copied()),
        }
    }

    fn shape(&self, matrix: &DeviceMatrix) -> (usize, usize) {
        matrix.shape
    }

    fn upload(&self, values: View) -> DeviceMatrix {
        self.send(values.rows().flatten().copied().collect(), values.shape())
    }

    fn hold(&self, data: &Dataset) -> Option<DeviceMatrix> {
        (data.rows.saturating_mul(data.columns) <= MOST_HELD_VALUES).then(|| self.send_rows(data, 0..data.rows))
    }

    /// Blocks that are worth a launch.
    fn blocking(&self) -> Blocking {
        Blocking { rows: 2048, chains: 2000, values: 1 << 24, training_chains: None }
    }

    fn status(&self) -> std::result::Result<(), DeviceError> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }
}
