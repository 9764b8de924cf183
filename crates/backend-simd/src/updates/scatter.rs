//! Plain steps whose gradient is so sparse that each of its terms is added to the weights by itself.

use std::cell::RefCell;
use std::ops::Range;

use fearless_simd::{Level, f32x16, prelude::*};
use rbm_core::kernels::LANES;
use rbm_core::{Cpu, Factor, Form, Write, split_evenly};

use crate::forms::deferred::KEPT_UPDATES;
use crate::forms::states::Left;
use crate::forms::weights::Weights;
use crate::simd::Simd;
use crate::storage::index::Indexed;
use crate::storage::line::{Line, PANEL_LINES, load_lines};
use crate::storage::lists::Lists;
use crate::storage::matrix::Matrix;
use crate::storage::panels::{PANEL, by_width, panel_width, panels_of};
use crate::storage::prefetch::{self, Ahead};

const VALUES_IN_NEAREST_CACHE: usize = 8192;
/// With more terms than this for a row of the weights, it pays to sum them first.
const TERMS_PER_SCATTERED_ROW: usize = 5;

thread_local! {
    static LISTS: RefCell<Lists> = RefCell::default();
}

/// Whether each row of the factors may as well be added to the weights by itself: few of them meet in a column.
pub(crate) fn are_scattered(factors: &[Factor<Simd>]) -> bool {
    let terms = |factor: &Factor<Simd>| match factor.left.left() {
        // These are thin however many rows they have.
        Left::Listed(_) => Some(0),
        Left::Indexed(Indexed { index, .. }) => Some(index.nonzeros()),
        Left::Dense(_) => None,
    };
    let most = TERMS_PER_SCATTERED_ROW * factors[0].left.columns;
    factors.iter().map(terms).sum::<Option<usize>>().is_some_and(|terms| terms <= most)
}

/// Whether a factor is one example whose weight rows overflow the nearest cache and will mostly be read again soon.
fn is_worth_deferring(Factor { left, right, .. }: &Factor<Simd>) -> bool {
    matches!(left.left(), Left::Indexed(Indexed { matrix, index, .. }) if matrix.rows == 1
        && index.nonzeros() * KEPT_UPDATES >= matrix.columns
        && index.nonzeros() * right.columns >= VALUES_IN_NEAREST_CACHE)
}

/// Adds `rate` times the factors, one term after another.
pub(crate) fn scatter_factors(cpu: &Cpu, weights: &mut Weights, factors: &[Factor<Simd>], rate: f32) {
    let level = cpu.kernels().level();
    let columns = weights.columns;
    let cost = factors.iter().map(|factor| factor.left.cost());
    let tasks = cpu.tasks_for(columns.div_ceil(LANES) * cost.sum::<usize>());
    // Changing the form of the weights takes as long as many steps, so their size decides this, and not the example.
    let is_small = cpu.tasks_for(factors[0].left.columns * columns.div_ceil(LANES) / 4) == 1;
    if is_small && matches!(factors, [factor] if is_worth_deferring(factor)) {
        let deferred = weights.deferred_mut(cpu.kernels());
        return for_each_listed(level, factors, rate, |lists, right| deferred.add(lists, right.matrix, right.scale));
    }
    // Label weights are only ever read as a plain matrix, unless a label is passed through them.
    if tasks == 1 && weights.only_plain().is_some() {
        let mut rows = Form::<Matrix>::plain_mut(weights).padded_view_mut();
        return for_each_listed(level, factors, rate, |lists, Right { matrix, scale }| {
            for span in &lists.spans {
                let right = bytemuck::cast_slice(matrix.row(span.target));
                for entry in span.start..span.end {
                    let row = rows.row_mut(lists.indices[entry] as usize);
                    cpu.kernels().add_scaled(row, Write::Add, scale * lists.value(entry), right);
                }
            }
        });
    }
    let panels = weights.panels_mut();
    let rows = panels.rows;
    let ranges = split_evenly(columns, tasks, PANEL);
    let mut rest = panels.lines_mut();
    let mut take = |range: &Range<usize>| rest.split_off_mut(..range.len().div_ceil(LANES) * rows);
    let mut tasks: Vec<_> = ranges.iter().map(|range| (panels_of(range), take(range).expect("it fits"))).collect();
    let by_bits =
        factors.iter().all(|factor| matches!(factor.left.left(), Left::Indexed(left) if !left.index.is_thin()));
    cpu.for_each(&mut tasks, |(panels, lines)| {
        if by_bits {
            for (panel, lines) in panels.clone().zip(lines.chunks_mut(PANEL_LINES * rows)).rev() {
                prefetch::along(|ahead| {
                    by_width!(panel_width(columns, panel), level, scatter_by_bits(lines, factors, rate, panel, ahead))
                });
            }
            return;
        }
        for_each_listed(level, factors, rate, |lists, right| {
            // The upward pass came through these same rows, and its last panel is the likeliest to be in cache.
            for panel in panels.clone().rev() {
                let lines = &mut lines[(panel - panels.start) * PANEL_LINES * rows..];
                by_width!(panel_width(columns, panel), level, scatter(lines, lists, right, panel));
            }
        });
    });
}

/// Gives `job` each factor's left side as lists by row, and its right side.
fn for_each_listed(level: Level, factors: &[Factor<Simd>], rate: f32, mut job: impl FnMut(&Lists, Right)) {
    LISTS.with_borrow_mut(|lists| {
        for Factor { weight, left, right } in factors {
            match left.left() {
                Left::Indexed(indexed) => lists.by_row(level, indexed, 0..left.rows),
                Left::Listed(entries) => lists.by_listed_row(entries, 0..left.rows),
                Left::Dense(_) => unreachable!("dense factors are not scattered"),
            }
            job(lists, Right { matrix: right.matrix(), scale: rate * weight });
        }
    });
}

/// The right side of a gradient, and what it is multiplied by.
#[derive(Clone, Copy)]
struct Right<'a> {
    matrix: &'a Matrix,
    scale: f32,
}

/// Adds a panel of each span's row of `right`, times each of the span's values, to the rows of `weights` that it lists.
#[inline(always)]
fn scatter<S: fearless_simd::Simd, const WIDTH: usize>(
    simd: S,
    weights: &mut [Line],
    lists: &Lists,
    right: Right,
    panel: usize,
) {
    let weights = weights.as_chunks_mut::<WIDTH>().0;
    for span in &lists.spans {
        let row = load_lines(simd, &right.matrix.row(span.target)[panel * PANEL_LINES..]);
        for entry in span.start..span.end {
            add_scaled(&mut weights[lists.indices[entry] as usize], right.scale * lists.value(entry), row);
        }
    }
}

/// Adds `rate` times the factors to a panel of the weights, keeping the rows of one index word in the nearest cache.
#[inline(always)]
fn scatter_by_bits<S: fearless_simd::Simd, const WIDTH: usize>(
    simd: S,
    weights: &mut [Line],
    factors: &[Factor<Simd>],
    rate: f32,
    panel: usize,
    ahead: &mut Ahead,
) {
    for (word, weights) in weights.as_chunks_mut::<WIDTH>().0.chunks_mut(PANEL).enumerate() {
        for Factor { weight, left, right } in factors {
            let right = right.matrix();
            let scale = rate * weight;
            let index = left.index().expect("it is indexed");
            let (values, stride) = left.matrix().strided();
            let binary = index.binary();
            for (row, mut bits) in index.words(word, 0..left.rows).enumerate() {
                ahead.load(simd, 1);
                let values = &values[row * stride + word * PANEL..];
                let right = load_lines(simd, &right.row(row)[panel * PANEL_LINES..]);
                while bits != 0 {
                    let bit = bits.trailing_zeros() as usize;
                    add_scaled(&mut weights[bit], if binary { scale } else { scale * values[bit] }, right);
                    bits &= bits - 1;
                }
            }
        }
    }
}

#[inline(always)]
fn add_scaled<S: fearless_simd::Simd, const WIDTH: usize>(
    row: &mut [Line; WIDTH],
    factor: f32,
    vectors: [f32x16<S>; WIDTH],
) {
    for (line, vector) in row.iter_mut().zip(vectors) {
        vector.mul_add(factor, line.load(vector.token())).store_array(&mut line.0);
    }
}
