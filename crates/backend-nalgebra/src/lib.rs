//! A backend that keeps its matrices in nalgebra and multiplies them there.

use nalgebra::{DMatrix, DMatrixView, DMatrixViewMut, Dyn};
use rbm_core::kernels::LANES;
use rbm_core::{Backend, Cpu, Operand, View, ViewMut, Write, split_evenly};

/// The nalgebra backend.
///
/// nalgebra stores columns, so each matrix is held as its transpose: an example is a column.
#[derive(Debug)]
pub struct Nalgebra {
    cpu: Cpu,
}

impl Nalgebra {
    /// A backend on these threads.
    pub fn new(cpu: Cpu) -> Self {
        Self { cpu }
    }
}

/// Up to this side, nalgebra's `gemm` is a loop of `axpy`s, which is slow across a stride.
const SMALL_SIDE: usize = 5;

/// The operand's transpose. `gemm` on swapped strides is far faster than `gemm_tr` on large matrices.
fn transpose_of<'a>(operand: &Operand<'a, DMatrix<f32>>) -> DMatrixView<'a, f32, Dyn, Dyn> {
    let values = operand.matrix.as_slice();
    let (rows, columns) = operand.matrix.shape();
    match operand.transposed {
        true => DMatrixView::from_slice_with_strides(values, columns, rows, rows, 1),
        false => DMatrixView::from_slice_with_strides(values, rows, columns, 1, rows),
    }
}

impl Backend for Nalgebra {
    type Matrix = DMatrix<f32>;
    type Weights = DMatrix<f32>;
    type States = DMatrix<f32>;

    fn zeros(&self, rows: usize, columns: usize) -> DMatrix<f32> {
        DMatrix::zeros(columns, rows)
    }

    fn read<R>(&self, matrix: &DMatrix<f32>, reader: impl FnOnce(View) -> R) -> R {
        reader(View::new(matrix.as_slice(), matrix.ncols(), matrix.nrows()))
    }

    fn write<R>(&self, matrix: &mut DMatrix<f32>, writer: impl FnOnce(ViewMut) -> R) -> R {
        let (columns, rows) = matrix.shape();
        writer(ViewMut::new(matrix.as_mut_slice(), rows, columns))
    }

    fn matmul(
        &self,
        destination: &mut DMatrix<f32>,
        write: Write,
        scale: f32,
        left: Operand<DMatrix<f32>>,
        right: Operand<DMatrix<f32>>,
    ) {
        if write == Write::Replace {
            self.write(destination, |view| self.cpu.for_each_row(view, 2, |_, row| row.fill(0.0)));
        }
        if left.matrix.is_empty() || right.matrix.is_empty() {
            return;
        }
        // (L R)ᵀ = Rᵀ Lᵀ, and each thread takes some of its columns.
        let right_t = transpose_of(&right);
        let left_t = transpose_of(&left);
        let (columns, rows) = destination.shape();
        let inner = left_t.nrows();
        let small = rows.min(columns).min(inner) <= SMALL_SIDE;
        let cycles = Cpu::cycles_of_product(rows, inner, columns);
        self.write(destination, |view| {
            // With few examples, every thread would pack all of the weights. So it takes some of those instead.
            if let tasks @ 2.. = self.cpu.tasks_for(cycles)
                && !small
                && 2 * rows < columns
            {
                let mut strips = view.tiles(&split_evenly(rows, 1, 1), &split_evenly(columns, tasks, LANES));
                return self.cpu.for_each(&mut strips, |strip| {
                    let product = right_t.rows_range(strip.columns.clone()) * left_t;
                    for (sums, product) in strip.segments.iter_mut().zip(product.as_slice().chunks(product.nrows())) {
                        self.cpu.kernels().add_scaled(sums, Write::Add, scale, product);
                    }
                });
            }
            self.cpu.for_each_band(view, cycles, |first, band| {
                let count = band.shape().0;
                let mut product =
                    DMatrixViewMut::from_slice(band.into_contiguous().expect("no padding"), columns, count);
                let left_t = left_t.columns(first, count);
                match (small || count <= SMALL_SIDE, right.transposed) {
                    (false, _) => product.gemm(scale, &right_t, &left_t, 1.0),
                    (true, false) if inner <= SMALL_SIDE => {
                        product.gemm(scale, right.matrix, &left_t.clone_owned(), 1.0)
                    }
                    // Summed apart, or many small terms would each be rounded away against the old values.
                    (true, false) => product += right.matrix * (left_t * scale),
                    (true, true) => product.gemm_tr(scale, right.matrix, &left_t.clone_owned(), 1.0),
                }
            });
        });
    }

    fn cpu(&self) -> &Cpu {
        &self.cpu
    }
}
