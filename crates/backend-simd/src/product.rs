//! The inner loops: a sparse or a dense left side times one panel, added to a target.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use rbm_core::kernels::LANES;

use crate::lists::{Lists, Span};
use crate::matrix::{Line, Matrix};
use crate::panels::Panel;

/// Whether a whole [`Line`] fits one register.
#[inline(always)]
pub(crate) fn is_widest<S: Simd>(_: S) -> bool {
    S::f32s::LEN == LANES
}

/// Rows that a product is added to.
pub(crate) enum Target<'a, 'b> {
    /// Part of each row of a matrix, from this value of the segment on.
    Segments(&'a mut [&'b mut [f32]], usize),
    /// Part of a panel, whose top row has this number.
    Panel(&'a mut [Line], usize),
}

impl Target<'_, '_> {
    #[inline(always)]
    fn row<const WIDTH: usize>(&mut self, row: usize) -> &mut [[f32; LANES]; WIDTH] {
        let values = match self {
            Self::Segments(segments, offset) => &mut segments[row][*offset..],
            Self::Panel(lines, top) => bytemuck::cast_slice_mut(&mut lines[(row - *top) * WIDTH..]),
        };
        values.as_chunks_mut().0.first_chunk_mut().expect("the target is as wide as the panel")
    }
}

/// Calls `$function` with the panel's rows as arrays, so that the sums can live in registers.
macro_rules! by_width {
    ($panel:expr, $level:expr, $function:ident($($argument:expr),*)) => {
        match $panel.width {
            1 => dispatch!($level, simd => $function::<_, 1>(simd, $panel.lines.as_chunks().0, $($argument),*)),
            2 => dispatch!($level, simd => $function::<_, 2>(simd, $panel.lines.as_chunks().0, $($argument),*)),
            3 => dispatch!($level, simd => $function::<_, 3>(simd, $panel.lines.as_chunks().0, $($argument),*)),
            _ => dispatch!($level, simd => $function::<_, 4>(simd, $panel.lines.as_chunks().0, $($argument),*)),
        }
    };
}

/// Adds to the target row of each span the rows of `panel` that it lists.
pub(crate) fn add_sparse(level: Level, target: &mut Target, lists: &Lists, spans: &[Span], panel: Panel) {
    by_width!(panel, level, sparse(target, lists, spans));
}

#[inline(always)]
fn sparse<S: Simd, const WIDTH: usize>(
    simd: S,
    panel: &[[Line; WIDTH]],
    target: &mut Target,
    lists: &Lists,
    spans: &[Span],
) {
    for span in spans {
        let indices = &lists.indices[span.start..span.end];
        let sums = match lists.binary {
            true => sum_rows(
                simd,
                panel,
                indices,
                indices,
                #[inline(always)]
                |sum, row, _| sum + row,
            ),
            false => {
                let values = &lists.values[span.start..span.end];
                sum_rows(
                    simd,
                    panel,
                    indices,
                    values,
                    #[inline(always)]
                    |sum, row, value| row.mul_add(value, sum),
                )
            }
        };
        add_to(target.row::<WIDTH>(span.target), &sums);
    }
}

#[inline(always)]
fn sum_rows<S: Simd, T: Copy, const WIDTH: usize>(
    simd: S,
    panel: &[[Line; WIDTH]],
    mut indices: &[u32],
    mut values: &[T],
    add: impl Fn(f32x16<S>, f32x16<S>, T) -> f32x16<S>,
) -> [f32x16<S>; WIDTH] {
    let mut sums = [f32x16::splat(simd, 0.0); WIDTH];
    if is_widest(simd) {
        // A second set of sums keeps the adders busy while the first waits for its results.
        let mut others = sums;
        let (index_pairs, value_pairs);
        ((index_pairs, indices), (value_pairs, values)) = (indices.as_chunks::<2>(), values.as_chunks::<2>());
        for (indices, values) in index_pairs.iter().zip(value_pairs) {
            let (first, second) = (&panel[indices[0] as usize], &panel[indices[1] as usize]);
            for line in 0..WIDTH {
                sums[line] = add(sums[line], first[line].load(simd), values[0]);
                others[line] = add(others[line], second[line].load(simd), values[1]);
            }
        }
        for line in 0..WIDTH {
            sums[line] += others[line];
        }
    }
    for (&index, &value) in indices.iter().zip(values) {
        for (sum, line) in sums.iter_mut().zip(&panel[index as usize]) {
            *sum = add(*sum, line.load(simd), value);
        }
    }
    sums
}

#[inline(always)]
fn add_to<S: Simd, const COUNT: usize>(target: &mut [[f32; LANES]], sums: &[f32x16<S>; COUNT]) {
    for (target, sum) in target.iter_mut().zip(sums) {
        (f32x16::load_array_ref(sum.token(), target) + *sum).store_array(target);
    }
}

/// Adds each span's row of `panel`, times each of the span's values, to the rows of `weights` that it lists.
pub(crate) fn scatter(level: Level, weights: &mut [Line], lists: &Lists, panel: Panel) {
    by_width!(panel, level, scatter_rows(weights, lists));
}

#[inline(always)]
fn scatter_rows<S: Simd, const WIDTH: usize>(simd: S, panel: &[[Line; WIDTH]], weights: &mut [Line], lists: &Lists) {
    let weights = weights.as_chunks_mut::<WIDTH>().0;
    for span in &lists.spans {
        let right = panel[span.target];
        for entry in span.start..span.end {
            let value = if lists.binary { 1.0 } else { lists.values[entry] };
            for (weights, right) in weights[lists.indices[entry] as usize].iter_mut().zip(&right) {
                right.load(simd).mul_add(value, weights.load(simd)).store_array(&mut weights.0);
            }
        }
    }
}

/// The dense left side of a product.
#[derive(Clone, Copy)]
pub(crate) struct Dense<'a> {
    pub matrix: &'a Matrix,
    pub transposed: bool,
    /// Its row that goes to row 0 of the target.
    pub first: usize,
}

/// Adds `left` · `panel` to these rows of the target.
pub(crate) fn add_dense(level: Level, target: &mut Target, rows: Range<usize>, left: Dense, panel: Panel) {
    by_width!(panel, level, dense(target, rows, left));
}

#[inline(always)]
fn dense<S: Simd, const WIDTH: usize>(
    simd: S,
    panel: &[[Line; WIDTH]],
    target: &mut Target,
    mut rows: Range<usize>,
    left: Dense,
) {
    // Six rows fill the registers: 24 of AVX-512's 32 for a whole panel, 12 of AVX2's 16 for one line.
    while !rows.is_empty() {
        rows.start += match rows.len() {
            1 => band::<S, WIDTH, 1>(simd, panel, target, rows.start, left),
            2 | 3 => band::<S, WIDTH, 2>(simd, panel, target, rows.start, left),
            4 | 5 | 8 => band::<S, WIDTH, 4>(simd, panel, target, rows.start, left),
            _ => band::<S, WIDTH, 6>(simd, panel, target, rows.start, left),
        };
    }
}

/// Adds `HEIGHT` rows of the product, and returns that number.
#[inline(always)]
fn band<S: Simd, const WIDTH: usize, const HEIGHT: usize>(
    simd: S,
    panel: &[[Line; WIDTH]],
    target: &mut Target,
    top: usize,
    left: Dense,
) -> usize {
    if is_widest(simd) {
        for (row, sums) in tile::<S, WIDTH, HEIGHT, WIDTH>(simd, panel, 0, left, top).iter().enumerate() {
            add_to(target.row::<WIDTH>(top + row), sums);
        }
    } else {
        for line in 0..WIDTH {
            for (row, sums) in tile::<S, WIDTH, HEIGHT, 1>(simd, panel, line, left, top).iter().enumerate() {
                add_to(&mut target.row::<WIDTH>(top + row)[line..], sums);
            }
        }
    }
    HEIGHT
}

/// `HEIGHT` rows and `LINES` lines of the product.
#[inline(always)]
fn tile<S: Simd, const WIDTH: usize, const HEIGHT: usize, const LINES: usize>(
    simd: S,
    panel: &[[Line; WIDTH]],
    first_line: usize,
    left: Dense,
    top: usize,
) -> [[f32x16<S>; LINES]; HEIGHT] {
    let mut sums = [[f32x16::splat(simd, 0.0); LINES]; HEIGHT];
    let ((values, stride), top) = (left.matrix.strided(), left.first + top);
    if left.transposed {
        for (right, row) in panel.iter().zip(values.chunks_exact(stride)) {
            let column = &row[top..top + HEIGHT];
            add_outer_product(
                simd,
                &mut sums,
                #[inline(always)]
                |row| column[row],
                &right[first_line..],
            );
        }
    } else {
        let panel = &panel[..left.matrix.columns];
        let rows: [&[f32]; HEIGHT] = std::array::from_fn(|row| &values[(top + row) * stride..][..panel.len()]);
        for (inner, right) in panel.iter().enumerate() {
            add_outer_product(
                simd,
                &mut sums,
                #[inline(always)]
                |row| rows[row][inner],
                &right[first_line..],
            );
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
