//! The inner loops: a sparse or a dense left side times one panel, added to a target.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use rbm_core::Write;
use rbm_core::kernels::LANES;

use crate::lists::{Lists, Span};
use crate::matrix::{Line, Matrix};
use crate::panels::{PANEL_LINES, Panel, panel_width};
use crate::prefetch;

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

/// Calls `$function` with a panel's width as a constant, so that the sums can live in registers.
macro_rules! by_width {
    ($width:expr, $level:expr, $function:ident($($argument:expr),*)) => {
        match $width {
            1 => dispatch!($level, simd => $function::<_, 1>(simd, $($argument),*)),
            2 => dispatch!($level, simd => $function::<_, 2>(simd, $($argument),*)),
            3 => dispatch!($level, simd => $function::<_, 3>(simd, $($argument),*)),
            _ => dispatch!($level, simd => $function::<_, 4>(simd, $($argument),*)),
        }
    };
}
pub(crate) use by_width;

/// Adds to the target row of each span the rows of `panel` that it lists.
pub(crate) fn add_sparse(level: Level, target: &mut Target, lists: &Lists, spans: &[Span], panel: Panel) {
    prefetch::some(level);
    by_width!(panel.width, level, sparse(panel.lines.as_chunks().0, target, lists, spans));
}

/// The same for a panel that is still part of a plain matrix.
pub(crate) fn add_sparse_unpacked(level: Level, target: &mut Target, lists: &Lists, matrix: &Matrix, panel: usize) {
    by_width!(panel_width(matrix.columns, panel), level, unpacked(matrix, panel, target, lists));
}

#[inline(always)]
fn load_lines<S: Simd, const WIDTH: usize>(simd: S, lines: &[Line]) -> [f32x16<S>; WIDTH] {
    let mut vectors = [f32x16::splat(simd, 0.0); WIDTH];
    for (vector, line) in vectors.iter_mut().zip(&lines[..WIDTH]) {
        *vector = line.load(simd);
    }
    vectors
}

#[inline(always)]
fn unpacked<S: Simd, const WIDTH: usize>(simd: S, matrix: &Matrix, panel: usize, target: &mut Target, lists: &Lists) {
    add_row_sums::<S, WIDTH>(
        simd,
        target,
        lists,
        &lists.spans,
        #[inline(always)]
        |row| load_lines(simd, &matrix.row(row)[panel * PANEL_LINES..]),
    );
}

#[inline(always)]
fn sparse<S: Simd, const WIDTH: usize>(
    simd: S,
    panel: &[[Line; WIDTH]],
    target: &mut Target,
    lists: &Lists,
    spans: &[Span],
) {
    add_row_sums::<S, WIDTH>(
        simd,
        target,
        lists,
        spans,
        #[inline(always)]
        |row| load_lines(simd, &panel[row]),
    );
}

/// Adds to the target row of each span the rows that it lists, which `row` fetches.
#[inline(always)]
pub(crate) fn add_row_sums<S: Simd, const WIDTH: usize>(
    simd: S,
    target: &mut Target,
    lists: &Lists,
    spans: &[Span],
    mut row: impl FnMut(usize) -> [f32x16<S>; WIDTH],
) {
    for span in spans {
        let indices = &lists.indices[span.start..span.end];
        let sums = match lists.binary {
            true => sum_rows(
                simd,
                &mut row,
                indices,
                indices,
                #[inline(always)]
                |sum, row, _| sum + row,
            ),
            false => {
                let values = &lists.values[span.start..span.end];
                sum_rows(
                    simd,
                    &mut row,
                    indices,
                    values,
                    #[inline(always)]
                    |sum, row, value| row.mul_add(value, sum),
                )
            }
        };
        put(target.row::<WIDTH>(span.target), Write::Add, 1.0, &sums);
    }
}

#[inline(always)]
fn sum_rows<S: Simd, T: Copy, const WIDTH: usize>(
    simd: S,
    row: &mut impl FnMut(usize) -> [f32x16<S>; WIDTH],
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
            let (first, second) = (row(indices[0] as usize), row(indices[1] as usize));
            for line in 0..WIDTH {
                sums[line] = add(sums[line], first[line], values[0]);
                others[line] = add(others[line], second[line], values[1]);
            }
        }
        for line in 0..WIDTH {
            sums[line] += others[line];
        }
    }
    for (&index, &value) in indices.iter().zip(values) {
        for (sum, line) in sums.iter_mut().zip(row(index as usize)) {
            *sum = add(*sum, line, value);
        }
    }
    sums
}

#[inline(always)]
fn put<S: Simd, const COUNT: usize>(target: &mut [[f32; LANES]], write: Write, scale: f32, sums: &[f32x16<S>; COUNT]) {
    for (target, &sum) in target.iter_mut().zip(sums) {
        if write == Write::Add { sum.mul_add(scale, f32x16::load_array_ref(sum.token(), target)) } else { sum * scale }
            .store_array(target);
    }
}

/// One panel of each row of the right side of a gradient, and what it is multiplied by.
#[derive(Clone, Copy)]
pub(crate) struct Right<'a> {
    pub matrix: &'a Matrix,
    pub panel: usize,
    pub scale: f32,
}

/// Adds each span's row of `right`, times each of the span's values, to the rows of `weights` that it lists.
/// Those start `stride` lines apart.
pub(crate) fn scatter(level: Level, weights: &mut [Line], stride: usize, lists: &Lists, right: Right) {
    prefetch::some(level);
    by_width!(panel_width(right.matrix.columns, right.panel), level, scatter_rows(weights, stride, lists, right));
}

#[inline(always)]
fn scatter_rows<S: Simd, const WIDTH: usize>(
    simd: S,
    weights: &mut [Line],
    stride: usize,
    lists: &Lists,
    right: Right,
) {
    for span in &lists.spans {
        let mut scaled = [f32x16::splat(simd, 0.0); WIDTH];
        for (scaled, line) in
            scaled.iter_mut().zip(&right.matrix.row(span.target)[right.panel * PANEL_LINES..][..WIDTH])
        {
            *scaled = line.load(simd) * right.scale;
        }
        for entry in span.start..span.end {
            let value = if lists.binary { 1.0 } else { lists.values[entry] };
            for (weights, scaled) in weights[lists.indices[entry] as usize * stride..][..WIDTH].iter_mut().zip(scaled) {
                scaled.mul_add(value, weights.load(simd)).store_array(&mut weights.0);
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
    /// Its column that meets the panel's top row, unless it is transposed.
    pub skipped: usize,
    /// What becomes of the target's values.
    pub write: Write,
    pub scale: f32,
}

impl<'a> Dense<'a> {
    /// The rows from `first`, whose product is added.
    pub(crate) fn rows(matrix: &'a Matrix, first: usize) -> Self {
        Self { matrix, transposed: false, first, skipped: 0, write: Write::Add, scale: 1.0 }
    }
}

/// Adds `left` · `panel` to these rows of the target.
pub(crate) fn add_dense(level: Level, target: &mut Target, rows: Range<usize>, left: Dense, panel: Panel) {
    prefetch::some(level);
    by_width!(panel.width, level, dense(panel.lines.as_chunks().0, target, rows, left));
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
            put(target.row::<WIDTH>(top + row), left.write, left.scale, sums);
        }
    } else {
        for line in 0..WIDTH {
            for (row, sums) in tile::<S, WIDTH, HEIGHT, 1>(simd, panel, line, left, top).iter().enumerate() {
                put(&mut target.row::<WIDTH>(top + row)[line..], left.write, left.scale, sums);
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
        let panel = &panel[..panel.len().min(left.matrix.columns - left.skipped)];
        let rows: [&[f32]; HEIGHT] =
            std::array::from_fn(|row| &values[(top + row) * stride + left.skipped..][..panel.len()]);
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
