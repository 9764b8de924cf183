//! A sparse left side times one panel: sums of the rows that its lists name.

use fearless_simd::{Level, f32x16, prelude::*};
use rbm_core::Write;

use crate::storage::line::{Line, PANEL_LINES, is_widest, load_lines, put};
use crate::storage::lists::{Lists, Span};
use crate::storage::matrix::Matrix;
use crate::storage::panels::{Panel, by_width, panel_width};
use crate::storage::prefetch::{self, Ahead};

/// Adds to each span's row of `sums` the rows of `panel` that it lists.
pub(crate) fn add_sparse(level: Level, sums: &mut [Line], lists: &Lists, panel: Panel) {
    prefetch::along(|ahead| by_width!(panel.width, level, packed(panel.lines.as_chunks().0, sums, lists, ahead)));
}

/// Adds to `sums` the rows that the lists name, from a panel that is still part of a plain matrix.
pub(crate) fn add_sparse_unpacked(level: Level, sums: &mut [Line], lists: &Lists, matrix: &Matrix, panel: usize) {
    by_width!(panel_width(matrix.columns, panel), level, unpacked(matrix, panel, sums, lists));
}

#[inline(always)]
fn unpacked<S: Simd, const WIDTH: usize>(simd: S, matrix: &Matrix, panel: usize, sums: &mut [Line], lists: &Lists) {
    for span in &lists.spans {
        add_row_sum::<S, WIDTH>(
            simd,
            &mut sums[..WIDTH],
            lists,
            span,
            #[inline(always)]
            |row| load_lines(simd, &matrix.row(row)[panel * PANEL_LINES..]),
        );
    }
}

#[inline(always)]
fn packed<S: Simd, const WIDTH: usize>(
    simd: S,
    panel: &[[Line; WIDTH]],
    sums: &mut [Line],
    lists: &Lists,
    ahead: &mut Ahead,
) {
    let sums = sums.as_chunks_mut::<WIDTH>().0;
    for span in &lists.spans {
        ahead.load(simd, 1);
        add_row_sum::<S, WIDTH>(
            simd,
            &mut sums[span.target],
            lists,
            span,
            #[inline(always)]
            |row| load_lines(simd, &panel[row]),
        );
    }
}

/// Adds to `target` the rows that a span lists, which `row` fetches.
#[inline(always)]
pub(crate) fn add_row_sum<S: Simd, const WIDTH: usize>(
    simd: S,
    target: &mut [Line],
    lists: &Lists,
    span: &Span,
    mut row: impl FnMut(usize) -> [f32x16<S>; WIDTH],
) {
    let indices = &lists.indices[span.start..span.end];
    let sums = if lists.binary {
        sum_rows(
            simd,
            &mut row,
            indices,
            indices,
            #[inline(always)]
            |sum, row, _| sum + row,
        )
    } else {
        let values = &lists.values[span.start..span.end];
        sum_rows(
            simd,
            &mut row,
            indices,
            values,
            #[inline(always)]
            |sum, row, value| row.mul_add(value, sum),
        )
    };
    put(target, Write::Add, sums);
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
