//! Work on sixteen rows at once, with a column in each vector.

use std::cell::Cell;
use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::level::{Kernels, LANES};
use super::math::{Vector, load, store};
use super::transpose::transpose;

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
    /// Gives `job` some `places` of up to a vector of rows, and then the rows again.
    #[inline]
    pub(super) fn with_columns(
        self,
        rows: &mut [&mut [f32]],
        places: Range<usize>,
        job: impl FnOnce(&mut [Column], &mut [&mut [f32]]),
    ) {
        let mut columns = COLUMNS.take();
        let length = places.len().next_multiple_of(LANES);
        columns.resize(columns.len().max(length), Column::default());
        self.read_columns(rows, places.start, columns[..length].as_chunks_mut().0);
        job(&mut columns[..length], rows);
        COLUMNS.set(columns);
    }

    /// Lets `job` rewrite some `places` of up to a vector of rows.
    #[inline]
    pub(super) fn by_columns(self, rows: &mut [&mut [f32]], places: Range<usize>, job: impl FnOnce(&mut [Column])) {
        self.with_columns(rows, places.clone(), |columns, rows| {
            job(&mut columns[..places.len()]);
            self.write_columns(columns.as_chunks().0, rows, places.start);
        });
    }

    fn read_columns(self, rows: &[&mut [f32]], start: usize, squares: &mut [[Column; LANES]]) {
        let mut padded = [Column::default(); LANES];
        dispatch!(self.0, simd => for (at, columns) in (start..).step_by(LANES).zip(squares) {
            // Lanes without a row repeat the first.
            let mut square = [&[0.0; LANES]; LANES];
            if at + LANES <= rows[0].len() {
                for (number, values) in square.iter_mut().enumerate() {
                    *values = rows.get(number).unwrap_or(&rows[0])[at..].first_chunk().expect("the rows are alike");
                }
            } else {
                for (padded, row) in padded.iter_mut().zip(rows) {
                    load(simd, &row[at..], 0.0).store_array(&mut padded.0);
                }
                square = padded.each_ref().map(|row| &row.0);
            }
            transpose(simd, #[inline(always)] |row| square[row], #[inline(always)] |column, top, values| {
                columns[column].0[top..][..values.len()].copy_from_slice(values)
            });
        });
    }

    fn write_columns(self, squares: &[[Column; LANES]], rows: &mut [&mut [f32]], start: usize) {
        let mut square = [Column::default(); LANES];
        dispatch!(self.0, simd => for (at, columns) in (start..).step_by(LANES).zip(squares) {
            transpose(simd, #[inline(always)] |column| &columns[column].0, #[inline(always)] |row, left, values| {
                square[row].0[left..][..values.len()].copy_from_slice(values)
            });
            for (values, row) in square.iter().zip(&mut *rows) {
                store(values.load(simd), &mut row[at..]);
            }
        });
    }
}
