//! Work on sixteen rows at once, with a column in each vector.

use std::cell::Cell;
use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::level::{Kernels, LANES};
use super::math::{Vector, load, splat, store};

/// The values of some rows in one column.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Column(pub [f32; LANES]);

impl Column {
    #[inline(always)]
    pub(super) fn load<S: Simd>(&self, simd: S) -> Vector<S> {
        Vector::load_array_ref(simd, &self.0)
    }
}

thread_local! {
    static COLUMNS: Cell<Vec<Column>> = Cell::default();
}

impl Kernels {
    /// Lets `job` rewrite some `places` of up to a vector of rows.
    #[inline]
    pub(super) fn by_columns(self, rows: &mut [&mut [f32]], places: Range<usize>, job: impl FnOnce(&mut [Column])) {
        let mut columns = COLUMNS.take();
        columns.resize(places.len().next_multiple_of(LANES), Column::default());
        self.read_columns(rows, places.start, columns.as_chunks_mut().0);
        job(&mut columns[..places.len()]);
        self.write_columns(columns.as_chunks().0, rows, places.start);
        COLUMNS.set(columns);
    }

    fn read_columns(self, rows: &[&mut [f32]], start: usize, squares: &mut [[Column; LANES]]) {
        let length = rows[0].len();
        dispatch!(self.0, simd => for (at, columns) in (start..).step_by(LANES).zip(squares) {
            let mut square = [splat(simd, 0.0); LANES];
            // Only with a fixed number of whole rows does the square stay in registers.
            let whole = rows.first_chunk::<LANES>().filter(|_| at + LANES <= length);
            let square = if let Some(rows) = whole {
                for row in 0..LANES {
                    square[row] = Vector::from_slice(simd, &rows[row][at..at + LANES]);
                }
                square
            } else {
                let mut padded = [Column::default(); LANES];
                for (padded, row) in padded.iter_mut().zip(rows) {
                    load(simd, &row[at..], 0.0).store_array(&mut padded.0);
                }
                load_square(simd, &padded)
            };
            for (vector, column) in transposed(square).iter().zip(columns) {
                vector.store_array(&mut column.0);
            }
        });
    }

    fn write_columns(self, squares: &[[Column; LANES]], rows: &mut [&mut [f32]], start: usize) {
        dispatch!(self.0, simd => for (at, columns) in (start..).step_by(LANES).zip(squares) {
            let square = transposed(load_square(simd, columns));
            match rows.first_chunk_mut::<LANES>().filter(|rows| at + LANES <= rows[0].len()) {
                Some(rows) => {
                    for row in 0..LANES {
                        square[row].store_slice(&mut rows[row][at..at + LANES]);
                    }
                }
                None => {
                    for (vector, row) in { square }.iter().zip(&mut *rows) {
                        store(*vector, &mut row[at..]);
                    }
                }
            }
        });
    }
}

#[inline(always)]
fn load_square<S: Simd>(simd: S, columns: &[Column; LANES]) -> [Vector<S>; LANES] {
    let mut square = [splat(simd, 0.0); LANES];
    for (vector, column) in square.iter_mut().zip(columns) {
        *vector = column.load(simd);
    }
    square
}

/// Exchanges the rows and columns of a square of values.
#[inline(always)]
pub fn transposed<S: Simd>(square: [Vector<S>; LANES]) -> [Vector<S>; LANES] {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = square[0].token().level().as_avx512() {
        return exchange::<S, 1>(
            avx512,
            exchange::<S, 2>(avx512, exchange::<S, 8>(avx512, exchange::<S, 4>(avx512, square))),
        );
    }
    // Each perfect shuffle moves one bit of a value's row number into its column number.
    shuffle(shuffle(shuffle(shuffle(square))))
}

#[inline(always)]
fn shuffle<S: Simd>(square: [Vector<S>; LANES]) -> [Vector<S>; LANES] {
    let mut shuffled = square;
    for row in 0..LANES / 2 {
        (shuffled[2 * row], shuffled[2 * row + 1]) = square[row].interleave(square[row + LANES / 2]);
    }
    shuffled
}

/// One round of a transposition, between the rows whose numbers differ in `BIT`. It moves whole quarters of a
/// register, or values within them, which takes half the time of a free shuffle.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn exchange<S: Simd, const BIT: usize>(
    avx512: fearless_simd::Avx512,
    mut square: [Vector<S>; LANES],
) -> [Vector<S>; LANES] {
    use std::arch::x86_64::{__m512, _mm512_shuffle_f32x4, _mm512_unpackhi_ps, _mm512_unpacklo_ps};
    fearless_simd::kernel!(
        #[inline(always)]
        fn mix(_avx512: Avx512, a: __m512, b: __m512, by_quarters: bool) -> [__m512; 2] {
            match by_quarters {
                true => [_mm512_shuffle_f32x4::<0x88>(a, b), _mm512_shuffle_f32x4::<0xdd>(a, b)],
                false => [_mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b)],
            }
        }
    );
    for pair in 0..LANES / 2 {
        let top = pair / BIT * 2 * BIT + pair % BIT;
        let simd = square[0].token();
        let a = Vector::load_array(avx512, square[top].to_array());
        let b = Vector::load_array(avx512, square[top + BIT].to_array());
        let [low, high] = mix(avx512, a.into(), b.into(), BIT >= 4);
        square[top] = Vector::load_array(simd, Vector::simd_from(avx512, low).to_array());
        square[top + BIT] = Vector::load_array(simd, Vector::simd_from(avx512, high).to_array());
    }
    square
}
