//! A backend that keeps its matrices in ndarray and multiplies them with OpenBLAS.

// Linked for its symbols alone.
use blas_src as _;
use ndarray::linalg::{general_mat_mul, general_mat_vec_mul};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};
use openblas_src as _;
use rbm_core::{Backend, Cpu, Operand, View, ViewMut, Write};

#[expect(unsafe_code, reason = "no crate wraps this OpenBLAS call, which is sound for any argument")]
unsafe extern "C" {
    safe fn openblas_set_num_threads(count: std::ffi::c_int);
}

/// The ndarray and OpenBLAS backend.
#[derive(Debug)]
pub struct NdarrayBlas {
    cpu: Cpu,
}

impl NdarrayBlas {
    /// A backend on these threads.
    ///
    /// It holds OpenBLAS to one thread for the whole process and divides each product itself, because
    /// two pools would spin against each other.
    pub fn new(cpu: Cpu) -> Self {
        openblas_set_num_threads(1);
        Self { cpu }
    }
}

fn oriented<'a>(operand: &Operand<'a, Array2<f32>>) -> ArrayView2<'a, f32> {
    if operand.transposed { operand.matrix.t() } else { operand.matrix.view() }
}

/// BLAS's matrix product packs both sides first, which a vector does not repay.
fn add_product(scale: f32, left: ArrayView2<f32>, right: ArrayView2<f32>, product: &mut ArrayViewMut2<f32>) {
    match product.dim() {
        (1, _) => general_mat_vec_mul(scale, &right.t(), &left.row(0), 1.0, &mut product.row_mut(0)),
        (_, 1) => general_mat_vec_mul(scale, &left, &right.column(0), 1.0, &mut product.column_mut(0)),
        _ => general_mat_mul(scale, &left, &right, 1.0, product),
    }
}

impl Backend for NdarrayBlas {
    type Matrix = Array2<f32>;
    type Weights = Array2<f32>;
    type States = Array2<f32>;

    fn zeros(&self, rows: usize, columns: usize) -> Array2<f32> {
        Array2::zeros((rows, columns))
    }

    fn read<R>(&self, matrix: &Array2<f32>, reader: impl FnOnce(View) -> R) -> R {
        reader(View::new(matrix.as_slice().expect("standard layout"), matrix.nrows(), matrix.ncols()))
    }

    fn write<R>(&self, matrix: &mut Array2<f32>, writer: impl FnOnce(ViewMut) -> R) -> R {
        let (rows, columns) = matrix.dim();
        writer(ViewMut::new(matrix.as_slice_mut().expect("standard layout"), rows, columns))
    }

    fn matmul(
        &self,
        destination: &mut Array2<f32>,
        write: Write,
        scale: f32,
        left: Operand<Array2<f32>>,
        right: Operand<Array2<f32>>,
    ) {
        let (left, right) = (oriented(&left), oriented(&right));
        // Some OpenBLAS releases multiply the old values by zero, which keeps a NaN.
        if write == Write::Replace {
            destination.fill(0.0);
        }
        if left.is_empty() || right.is_empty() {
            return;
        }
        // Dividing the longer side leaves the smaller operand to be packed by every thread.
        let (rows, columns) = destination.dim();
        let size = rows.max(columns).div_ceil(self.cpu.tasks_for(Cpu::cycles_of_product(rows, left.ncols(), columns)));
        let mut tasks: Vec<_> = if rows >= columns {
            let pieces = destination.axis_chunks_iter_mut(Axis(0), size).zip(left.axis_chunks_iter(Axis(0), size));
            pieces.map(|(product, left)| (product, left, right.view())).collect()
        } else {
            let pieces = destination.axis_chunks_iter_mut(Axis(1), size).zip(right.axis_chunks_iter(Axis(1), size));
            pieces.map(|(product, right)| (product, left.view(), right)).collect()
        };
        self.cpu.for_each(&mut tasks, |(product, left, right)| add_product(scale, *left, *right, product));
    }

    fn cpu(&self) -> &Cpu {
        &self.cpu
    }
}
