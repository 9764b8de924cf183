//! Plain steps whose gradient is so sparse that each of its terms is added to the weights by itself.

use std::cell::RefCell;
use std::ops::Range;

use fearless_simd::{Level, prelude::*};
use rbm_core::kernels::LANES;
use rbm_core::{Cpu, Factor, Form, Write, split_evenly};

use crate::deferred::KEPT_UPDATES;
use crate::index::Indexed;
use crate::lists::Lists;
use crate::matrix::{Line, Matrix};
use crate::panels::{PANEL, PANEL_LINES, by_width, panel_width, panels_of};
use crate::sparse::load_lines;
use crate::states::Left;
use crate::{Simd, Weights};

const VALUES_IN_NEAREST_CACHE: usize = 8192;

thread_local! {
    static LISTS: RefCell<Lists> = RefCell::default();
}

/// Whether each row of a factor may as well be added to the weights by itself: few of them meet in a column.
pub(crate) fn is_scattered(factor: &Factor<Simd>) -> bool {
    match factor.left.left() {
        Left::Listed(_) => true,
        Left::Indexed(Indexed { matrix, index, .. }) => matrix.rows <= 2 || index.nonzeros() <= matrix.columns,
        Left::Dense(_) => false,
    }
}

/// Whether it is one example, whose rows of the weights overflow the nearest cache and will mostly be read again soon.
fn is_worth_deferring(Factor { left, right, .. }: &Factor<Simd>) -> bool {
    matches!(left.left(), Left::Indexed(Indexed { matrix, index, .. }) if matrix.rows == 1
        && index.nonzeros() * KEPT_UPDATES >= matrix.columns
        && index.nonzeros() * right.columns >= VALUES_IN_NEAREST_CACHE)
}

/// Adds `rate` times the factors, with no lists by column.
pub(crate) fn scatter_factors(cpu: &Cpu, weights: &mut Weights, factors: &[Factor<Simd>], rate: f32) {
    let level = cpu.kernels().level();
    let (columns, cost) = (weights.columns, factors.iter().map(|factor| factor.left.cost()));
    let tasks = cpu.tasks_for(columns.div_ceil(LANES) * cost.sum::<usize>());
    if tasks == 1 && matches!(factors, [factor] if is_worth_deferring(factor)) {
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
    let (rows, ranges) = (panels.rows, split_evenly(columns, tasks, PANEL));
    let mut rest = panels.lines_mut();
    let mut take = |range: &Range<usize>| rest.split_off_mut(..range.len().div_ceil(LANES) * rows);
    let mut tasks: Vec<_> = ranges.iter().map(|range| (panels_of(range), take(range).expect("it fits"))).collect();
    cpu.for_each(&mut tasks, |(panels, lines)| {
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
        let mut scaled = load_lines::<S, WIDTH>(simd, &right.matrix.row(span.target)[panel * PANEL_LINES..]);
        for line in &mut scaled {
            *line *= right.scale;
        }
        for entry in span.start..span.end {
            for (weights, scaled) in weights[lists.indices[entry] as usize].iter_mut().zip(scaled) {
                scaled.mul_add(lists.value(entry), weights.load(simd)).store_array(&mut weights.0);
            }
        }
    }
}
