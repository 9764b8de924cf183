//! A dense left side times one panel, in tiles of registers.

use std::ops::Range;

use fearless_simd::{Level, f32x16, prelude::*};
use rbm_core::Write;
use rbm_core::kernels::LANES;

use crate::storage::index::Index;
use crate::storage::line::{Line, is_widest};
use crate::storage::matrix::Matrix;
use crate::storage::panels::{PANEL, Panel, by_width};
use crate::storage::prefetch::{self, Ahead};

/// So many rows fill the registers: 24 of AVX-512's 32 for a whole panel, 12 of AVX2's 16 for one line.
pub(crate) const MOST_ROWS: usize = 6;

/// Rows that a product is added to.
pub(crate) enum Target<'a, 'b> {
    /// Part of each row of a matrix, from this value of the segment on.
    Segments(&'a mut [&'b mut [f32]], usize),
    /// Part of a panel, whose top row has this number.
    Panel(&'a mut [Line], usize),
}

impl Target<'_, '_> {
    #[inline(always)]
    fn put<S: Simd, const WIDTH: usize, const HEIGHT: usize, const LINES: usize>(
        &mut self,
        put: Put,
        top: usize,
        first_line: usize,
        sums: [[f32x16<S>; LINES]; HEIGHT],
    ) {
        match self {
            Self::Segments(segments, offset) => {
                for (segment, sums) in segments[top..top + HEIGHT].iter_mut().zip(sums) {
                    put_row(&mut segment[*offset..].as_chunks_mut().0[first_line..][..LINES], put, sums);
                }
            }
            Self::Panel(lines, first) => {
                let rows = &mut lines.as_chunks_mut::<WIDTH>().0[top - *first..][..HEIGHT];
                for (row, sums) in rows.iter_mut().zip(sums) {
                    put_row(bytemuck::cast_slice_mut(&mut row[first_line..][..LINES]), put, sums);
                }
            }
        }
    }
}

#[inline(always)]
fn put_row<S: Simd, const LINES: usize>(target: &mut [[f32; LANES]], (write, scale): Put, sums: [f32x16<S>; LINES]) {
    for (target, sum) in target.iter_mut().zip(sums) {
        if write == Write::Add { sum.mul_add(scale, f32x16::load_array_ref(sum.token(), target)) } else { sum * scale }
            .store_array(target);
    }
}

/// The dense left side of a product.
#[derive(Clone, Copy)]
pub(crate) struct Dense<'a> {
    pub matrix: &'a Matrix,
    pub layout: Layout<'a>,
    /// The row of the left side that goes to row 0 of the target.
    pub first: usize,
}

/// How a left side is read, and what is known of its zeros.
#[derive(Clone, Copy)]
pub(crate) enum Layout<'a> {
    /// Untransposed, from the first column of `word` on. With an index, columns that are zero in a whole tile are
    /// skipped.
    Rows { word: usize, index: Option<&'a Index> },
    /// Transposed. Unless `used` is empty, it has a bit for each column that is not all zero, and one spare word.
    Columns { used: &'a [u64] },
}

impl<'a> Dense<'a> {
    /// The rows from `first` of a matrix or of its transpose.
    pub(crate) fn new(matrix: &'a Matrix, transposed: bool, first: usize) -> Self {
        let layout = if transposed { Layout::Columns { used: &[] } } else { Layout::Rows { word: 0, index: None } };
        Self { matrix, layout, first }
    }
}

/// What becomes of the target's values, and what the product is multiplied by.
pub(crate) type Put = (Write, f32);

/// Puts `left` · `panel` into these rows of the target.
pub(crate) fn add_dense(level: Level, target: &mut Target, put: Put, rows: Range<usize>, left: Dense, panel: Panel) {
    prefetch::along(|ahead| {
        by_width!(panel.width, level, add_products(target, put, rows, &[(left, panel.lines.as_chunks().0)], ahead))
    });
}

/// Puts the sum of several products, each of a left side and a panel, into these rows of the target.
#[inline(always)]
pub(crate) fn add_products<S: Simd, const WIDTH: usize>(
    simd: S,
    target: &mut Target,
    put: Put,
    mut rows: Range<usize>,
    products: &[(Dense, &[[Line; WIDTH]])],
    ahead: &mut Ahead,
) {
    while !rows.is_empty() {
        ahead.load(simd, 4);
        rows.start += match rows.len() {
            1 => band::<S, WIDTH, 1>(simd, target, put, rows.start, products),
            2 | 3 => band::<S, WIDTH, 2>(simd, target, put, rows.start, products),
            4 | 5 | 8 => band::<S, WIDTH, 4>(simd, target, put, rows.start, products),
            _ => band::<S, WIDTH, MOST_ROWS>(simd, target, put, rows.start, products),
        };
    }
}

/// Puts `HEIGHT` rows of the sum, and returns that number.
#[inline(always)]
fn band<S: Simd, const WIDTH: usize, const HEIGHT: usize>(
    simd: S,
    target: &mut Target,
    put: Put,
    top: usize,
    products: &[(Dense, &[[Line; WIDTH]])],
) -> usize {
    if is_widest(simd) {
        target.put::<S, WIDTH, HEIGHT, WIDTH>(put, top, 0, tile(simd, products, 0, top));
    } else {
        for line in 0..WIDTH {
            target.put::<S, WIDTH, HEIGHT, 1>(put, top, line, tile(simd, products, line, top));
        }
    }
    HEIGHT
}

/// `HEIGHT` rows and `LINES` lines of the sum.
#[inline(always)]
fn tile<S: Simd, const WIDTH: usize, const HEIGHT: usize, const LINES: usize>(
    simd: S,
    products: &[(Dense, &[[Line; WIDTH]])],
    first_line: usize,
    top: usize,
) -> [[f32x16<S>; LINES]; HEIGHT] {
    let mut sums = [[f32x16::splat(simd, 0.0); LINES]; HEIGHT];
    for &(Dense { matrix, layout, first }, panel) in products {
        let (values, stride) = matrix.strided();
        let top = first + top;
        match layout {
            Layout::Columns { used } => {
                if let Some(&[low, high, ..]) = used.get(top / PANEL..)
                    && (u128::from(high) << PANEL | u128::from(low)) >> (top % PANEL) & ((1 << HEIGHT) - 1) == 0
                {
                    continue;
                }
                let mut rest = values;
                for right in &panel[..matrix.rows] {
                    let (row, later) = rest.split_at(stride);
                    let column = &row[top..top + HEIGHT];
                    add_outer_product(
                        simd,
                        &mut sums,
                        #[inline(always)]
                        |row| column[row],
                        &right[first_line..],
                    );
                    rest = later;
                }
            }
            Layout::Rows { word, index } => {
                let panel = &panel[..panel.len().min(matrix.columns - word * PANEL)];
                // With the array built here, the compiler sees that the rows have one length, and drops the bounds
                // checks below.
                let mut rows = [values; HEIGHT];
                for (row, number) in rows.iter_mut().zip(top..) {
                    *row = &values[number * stride + word * PANEL..][..panel.len()];
                }
                let Some(index) = index else {
                    for (inner, right) in panel.iter().enumerate() {
                        add_outer_product(
                            simd,
                            &mut sums,
                            #[inline(always)]
                            |row| rows[row][inner],
                            &right[first_line..],
                        );
                    }
                    continue;
                };
                for place in 0..panel.len().div_ceil(PANEL) {
                    let mut bits = index.union(word + place, top..top + HEIGHT);
                    while bits != 0 {
                        let inner = place * PANEL + bits.trailing_zeros() as usize;
                        let right = &panel[inner][first_line..];
                        add_outer_product(
                            simd,
                            &mut sums,
                            #[inline(always)]
                            |row| rows[row][inner],
                            right,
                        );
                        bits &= bits - 1;
                    }
                }
            }
        }
    }
    sums
}

#[inline(always)]
fn add_outer_product<S: Simd, const HEIGHT: usize, const LINES: usize>(
    simd: S,
    sums: &mut [[f32x16<S>; LINES]; HEIGHT],
    left: impl Fn(usize) -> f32,
    right: &[Line],
) {
    for (row, sums) in sums.iter_mut().enumerate() {
        let left = f32x16::splat(simd, left(row));
        for (line, sum) in sums.iter_mut().enumerate() {
            *sum = right[line].load(simd).mul_add(left, *sum);
        }
    }
}
