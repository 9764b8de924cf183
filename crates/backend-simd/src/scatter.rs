//! Plain steps whose gradient is so sparse that each of its terms is added to the weights by itself.

use std::cell::RefCell;
use std::ops::Range;

use fearless_simd::Level;
use rbm_core::kernels::LANES;
use rbm_core::{Cpu, Factor, Form, split_evenly};

use crate::deferred::KEPT_UPDATES;
use crate::lists::Lists;
use crate::matrix::Matrix;
use crate::panels::{PANEL, PANEL_LINES, panel_width, panels_of};
use crate::product::{Right, scatter};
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
        Left::Indexed(matrix, index) => matrix.rows <= 2 || index.nonzeros() <= matrix.columns,
        Left::Dense(_) => false,
    }
}

/// Whether it is one example, whose rows of the weights overflow the nearest cache and will mostly be read again soon.
fn is_worth_deferring(Factor { left, right, .. }: &Factor<Simd>) -> bool {
    matches!(left.left(), Left::Indexed(matrix, index) if matrix.rows == 1
        && index.nonzeros() * KEPT_UPDATES >= matrix.columns
        && index.nonzeros() * right.columns >= VALUES_IN_NEAREST_CACHE)
}

/// Adds `rate` times the factors, with no lists by column.
pub(crate) fn scatter_factors(cpu: &Cpu, weights: &mut Weights, factors: &[Factor<Simd>], rate: f32) {
    let level = cpu.kernels().level();
    let (columns, cost) = (weights.columns, factors.iter().map(|factor| factor.left.cost()));
    let tasks = cpu.tasks_for(columns.div_ceil(LANES) * cost.sum::<usize>());
    if tasks == 1 && matches!(factors, [factor] if is_worth_deferring(factor)) {
        let deferred = weights.deferred_mut(level);
        return for_each_listed(level, factors, rate, |lists, right| {
            deferred.add(level, lists, right.matrix, right.scale)
        });
    }
    // Label weights are only ever read as a plain matrix, unless a label is passed through them.
    if tasks == 1 && weights.only_plain().is_some() {
        let matrix: &mut Matrix = weights.plain_mut();
        let (panels, (lines, stride)) = (0..matrix.columns.div_ceil(PANEL), matrix.lines_mut());
        return for_each_listed(level, factors, rate, |lists, right| {
            for panel in panels.clone().filter(|_| !lists.spans.is_empty()) {
                scatter(level, &mut lines[panel * PANEL_LINES..], stride, lists, Right { panel, ..right });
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
                scatter(level, lines, panel_width(columns, panel), lists, Right { panel, ..right });
            }
        });
    });
}

/// Gives `job` each factor's left side as lists by row, and its right side.
fn for_each_listed(level: Level, factors: &[Factor<Simd>], rate: f32, mut job: impl FnMut(&Lists, Right)) {
    LISTS.with_borrow_mut(|lists| {
        for Factor { weight, left, right } in factors {
            match left.left() {
                Left::Indexed(matrix, index) => lists.by_row(level, matrix, index, 0..left.rows),
                Left::Listed(entries) => lists.by_listed_row(entries, 0..left.rows),
                Left::Dense(_) => unreachable!("dense factors are not scattered"),
            }
            job(lists, Right { matrix: right.matrix(), panel: 0, scale: rate * weight });
        }
    });
}
