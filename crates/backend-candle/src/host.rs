//! candle's products on the CPU, with the shared kernels for the rest.

use std::cell::RefCell;

use candle_core::{CpuStorage, DType, Device, InplaceOp1, Layout, Storage, Tensor};
use rbm_core::{Backend, Combine, Cpu, Factor, Operand, Parameter, Rule, SumOverWorkers, View, ViewMut, Write};

/// The candle backend.
///
/// Set the environment variable `RAYON_NUM_THREADS`: without it, candle asks the system for its number of
/// cores in every product, which costs more than a small product does.
#[derive(Debug)]
pub struct Candle {
    cpu: Cpu,
}

impl Candle {
    /// A backend on these threads.
    pub fn new(cpu: Cpu) -> Self {
        Self { cpu: cpu.with_pool() }
    }

    fn product(&self, left: Operand<Matrix>, right: Operand<Matrix>) -> Matrix {
        let (left, right) = (oriented(&left), oriented(&right));
        match left.elem_count().min(right.elem_count()) {
            0 => self.zeros(left.dims()[0], right.dims()[1]),
            _ => Matrix(self.cpu.enter(|| left.matmul(&right)).expect("the shapes fit")),
        }
    }
}

/// A contiguous tensor that shares its storage with no other, so that it may be written in place.
#[derive(Debug)]
pub struct Matrix(Tensor);

/// candle lends its storage for writing only to an operation.
struct Lend<F>(RefCell<F>);

impl<F: FnMut(&mut [f32])> InplaceOp1 for Lend<F> {
    fn name(&self) -> &'static str {
        "lend"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, _: &Layout) -> candle_core::Result<()> {
        let CpuStorage::F32(values) = storage else { unreachable!("every matrix holds f32") };
        self.0.borrow_mut()(values);
        Ok(())
    }
}

fn oriented(operand: &Operand<Matrix>) -> Tensor {
    if operand.transposed { operand.matrix.0.t().expect("two dimensions") } else { operand.matrix.0.clone() }
}

impl Backend for Candle {
    type Matrix = Matrix;
    type Weights = Matrix;
    type States = Matrix;

    fn zeros(&self, rows: usize, columns: usize) -> Matrix {
        Matrix(Tensor::zeros((rows, columns), DType::F32, &Device::Cpu).expect("the CPU device has f32"))
    }

    fn read<R>(&self, matrix: &Matrix, reader: impl FnOnce(View) -> R) -> R {
        let (rows, columns) = self.shape(matrix);
        let Storage::Cpu(CpuStorage::F32(values)) = &*matrix.0.storage_and_layout().0 else {
            unreachable!("every matrix holds f32 on the CPU")
        };
        reader(View::new(values, rows, columns))
    }

    fn write<R>(&self, matrix: &mut Matrix, writer: impl FnOnce(ViewMut) -> R) -> R {
        let (rows, columns) = self.shape(matrix);
        // candle takes the zero stride of an empty tensor for a broadcast, and will not lend it.
        if columns == 0 {
            return writer(ViewMut::new(&mut [], rows, columns));
        }
        let (mut writer, mut result) = (Some(writer), None);
        let lend =
            |values: &mut [f32]| result = writer.take().map(|writer| writer(ViewMut::new(values, rows, columns)));
        matrix.0.inplace_op1(&Lend(RefCell::new(lend))).expect("lending cannot fail");
        result.expect("the operation ran")
    }

    fn matmul(
        &self,
        destination: &mut Matrix,
        write: Write,
        scale: f32,
        left: Operand<Matrix>,
        right: Operand<Matrix>,
    ) {
        let operation = match write {
            Write::Replace => Combine::Replace(scale),
            Write::Add => Combine::Add(scale),
        };
        self.combine(destination, operation, &self.product(left, right));
    }

    /// One product of the stacked factors, since candle allocates the result of each.
    fn update(
        &self,
        weights: &mut Parameter<Matrix>,
        factors: &[Factor<Self>],
        rule: &Rule,
        _: &mut Option<Matrix>,
        workers: Option<SumOverWorkers>,
    ) {
        let scaled =
            |factor: &Factor<Self>| factor.right.0.affine(factor.weight.into(), 0.0).expect("the tensor holds f32");
        let (lefts, rights): (Vec<_>, Vec<_>) = factors.iter().map(|factor| (&factor.left.0, scaled(factor))).unzip();
        let [left, right] =
            [Tensor::cat(&lefts, 0), Tensor::cat(&rights, 0)].map(|stack| Matrix(stack.expect("the shapes fit")));
        let mut gradient = self.product(Operand::transposed(&left), Operand::plain(&right));
        if let Some(sum) = workers {
            self.write(&mut gradient, |view| sum(view.into_contiguous().expect("a tensor has no padding")));
        }
        self.apply(weights.as_mut(), &gradient, rule);
    }

    fn cpu(&self) -> &Cpu {
        &self.cpu
    }

    fn shape(&self, matrix: &Matrix) -> (usize, usize) {
        matrix.0.dims2().expect("two dimensions")
    }
}
