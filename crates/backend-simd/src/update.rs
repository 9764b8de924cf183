//! The weight gradient, fused with the step that it drives: it never exists as a whole.

use std::cell::RefCell;
use std::ops::Range;

use fearless_simd::Level;
use rbm_core::kernels::{LANES, Step};
use rbm_core::{Cpu, Factor, Form, Parameter, Rule, Write, split_evenly};

use crate::deferred::KEPT_UPDATES;
use crate::index::Index;
use crate::lists::{Lists, take_before};
use crate::matrix::{Line, Matrix};
use crate::panels::{PANEL, PANEL_LINES, Panel, grid, pack, panel_width, panels_of};
use crate::product::{Dense, Right, Target, add_dense, add_sparse, scatter};
use crate::states::Left;
use crate::{Simd, Weights};

/// Lines of a panel's gradient that are summed and then applied, while they are in the nearest cache.
const BLOCK_LINES: usize = 36 * PANEL_LINES;

/// About what it costs to make the list of a column, and to start on it.
const CYCLES_PER_LIST: usize = 30;

const VALUES_IN_NEAREST_CACHE: usize = 8192;

thread_local! {
    static SCRATCH: RefCell<(Vec<Lists>, Vec<Line>)> = RefCell::default();
}

/// One thread's rows of some panels.
struct Task<'a> {
    rows: Range<usize>,
    panels: Vec<(usize, Parameter<&'a mut [Line]>)>,
}

/// The factors, indexed ones first: stacked, those make one product.
struct Gradient<'a> {
    factors: Vec<&'a Factor<'a, Simd>>,
    indexed: Vec<(&'a Matrix, &'a Index)>,
    scale: f32,
    /// Absent when the gradient is simply added to the weights.
    step: Option<Step>,
}

pub(crate) fn update(cpu: &Cpu, weights: &mut Parameter<Weights>, factors: &[Factor<Simd>], rule: &Rule) {
    let step = (!rule.only_adds(weights)).then(|| cpu.kernels().step(rule));
    if step.is_none() && factors.iter().all(is_scattered) {
        return scatter_factors(cpu, &mut weights.value, factors, rule.rate);
    }
    let mut factors: Vec<_> = factors.iter().collect();
    let width = weights.value.panels().columns.div_ceil(LANES);
    factors.sort_by_key(|factor| indexed(factor, width).is_none());
    let indexed = factors.iter().map_while(|factor| indexed(factor, width)).collect();
    let gradient = Gradient { factors, indexed, scale: if step.is_some() { 1.0 } else { rule.rate }, step };

    let panels = weights.as_mut().map(Weights::panels_mut);
    let (rows, columns) = (panels.value.rows, panels.value.columns);
    let cost: usize = gradient.factors.iter().map(|factor| factor.left.cost()).sum();
    let tasks =
        cpu.tasks_for(columns.div_ceil(LANES) * (cost + if step.is_some() { 4 * rows } else { 2 * cost.min(rows) }));
    let [row_ranges, column_ranges] = grid(rows, PANEL, columns, tasks);

    let mut rest = panels.map(|panels| panels.lines_mut());
    let mut tasks = Vec::with_capacity(tasks);
    for range in &column_ranges {
        let first = tasks.len();
        tasks.extend(
            row_ranges
                .iter()
                .map(|rows| Task { rows: rows.clone(), panels: Vec::with_capacity(panels_of(range).len()) }),
        );
        for panel in panels_of(range) {
            for task in &mut tasks[first..] {
                task.panels.push((panel, take(&mut rest, task.rows.len() * panel_width(columns, panel))));
            }
        }
    }
    cpu.for_each(&mut tasks, |task| {
        SCRATCH.with_borrow_mut(|(lists, packed)| {
            lists.resize_with(lists.len().max(1 + gradient.factors.len()), Lists::default);
            gradient.run(cpu, columns, task, lists, packed);
        })
    });
}

/// The factor's index, if listing its columns costs less than it saves on weights of `width` lines.
fn indexed<'a>(factor: &Factor<'a, Simd>, width: usize) -> Option<(&'a Matrix, &'a Index)> {
    let Left::Indexed(matrix, index) = factor.left.left() else { return None };
    let listing = CYCLES_PER_LIST * matrix.columns.min(index.nonzeros());
    (listing + index.nonzeros() * width < matrix.rows * matrix.columns * width / 2).then_some((matrix, index))
}

/// Whether each row of a factor may as well be added to the weights by itself: few of them meet in a column.
fn is_scattered(factor: &Factor<Simd>) -> bool {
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
fn scatter_factors(cpu: &Cpu, weights: &mut Weights, factors: &[Factor<Simd>], rate: f32) {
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
    SCRATCH.with_borrow_mut(|(lists, _)| {
        lists.resize_with(lists.len().max(1), Lists::default);
        for Factor { weight, left, right } in factors {
            match left.left() {
                Left::Indexed(matrix, index) => lists[0].by_row(level, matrix, index, 0..left.rows),
                Left::Listed(entries) => lists[0].by_listed_row(entries, 0..left.rows),
                Left::Dense(_) => unreachable!("dense factors are not scattered"),
            }
            job(&lists[0], Right { matrix: right.matrix(), panel: 0, scale: rate * weight });
        }
    });
}

fn take<'a>(rest: &mut Parameter<&'a mut [Line]>, count: usize) -> Parameter<&'a mut [Line]> {
    rest.as_mut().map(|lines| lines.split_off_mut(..count).expect("the parts of a parameter have one shape"))
}

impl Gradient<'_> {
    /// `lists` has one set for the indexed factors together, then one for each listed factor.
    fn run(&self, cpu: &Cpu, columns: usize, task: &mut Task, lists: &mut [Lists], packed: &mut Vec<Line>) {
        let (level, rows, others) = (cpu.kernels().level(), task.rows.len(), &self.factors[self.indexed.len()..]);
        if !self.indexed.is_empty() {
            lists[0].by_column(level, &self.indexed, task.rows.clone());
        }
        for (factor, lists) in others.iter().zip(&mut lists[1..]) {
            if let Left::Listed(entries) = factor.left.left() {
                lists.by_listed_column(entries, task.rows.clone());
            }
        }
        let indexed_rows: usize = self.indexed.iter().map(|(matrix, _)| matrix.rows).sum();
        let stacked_lines: usize = self.factors.iter().map(|factor| factor.left.rows * PANEL_LINES).sum();
        packed.resize(packed.len().max(BLOCK_LINES + stacked_lines), Line::ZERO);
        let (slopes, packed) = packed.split_at_mut(BLOCK_LINES);
        let mut spans = Vec::new();
        for (panel, parameter) in &mut task.panels {
            let width = panel_width(columns, *panel);
            let mut end = 0;
            for factor in &self.factors {
                end += pack(level, &mut packed[end..], factor.right.matrix(), *panel, self.scale * factor.weight);
            }
            spans.clear();
            spans.extend(lists.iter().map(|lists| &lists.spans[..]));
            let mut sum_rows = |lines: &mut [Line], mut write: Write, block: Range<usize>| {
                let starts_dense = self.indexed.is_empty() && !matches!(others[0].left.left(), Left::Listed(_));
                if write == Write::Replace && !starts_dense {
                    lines.fill(Line::ZERO);
                    write = Write::Add;
                }
                let (target, mut rest) = (&mut Target::Panel(lines, block.start), &packed[..]);
                let mut next =
                    |rows| Panel { lines: rest.split_off(..rows * width).expect("every factor is packed"), width };
                if !self.indexed.is_empty() {
                    add_sparse(level, target, &lists[0], take_before(&mut spans[0], block.end), next(indexed_rows));
                }
                for ((factor, lists), spans) in others.iter().zip(&lists[1..]).zip(&mut spans[1..]) {
                    let right = next(factor.left.rows);
                    match factor.left.left() {
                        Left::Dense(matrix) | Left::Indexed(matrix, _) => {
                            let left = Dense { transposed: true, write, ..Dense::rows(matrix, task.rows.start) };
                            add_dense(level, target, block.clone(), left, right);
                        }
                        Left::Listed(_) => add_sparse(level, target, lists, take_before(spans, block.end), right),
                    }
                    write = Write::Add;
                }
            };
            let Some(step) = &self.step else {
                sum_rows(parameter.value, Write::Add, 0..rows);
                continue;
            };
            for top in (0..rows).step_by(BLOCK_LINES / width) {
                let block = top..rows.min(top + BLOCK_LINES / width);
                let slopes = &mut slopes[..block.len() * width];
                sum_rows(slopes, Write::Replace, block);
                step.apply(take(parameter, slopes.len()).map(bytemuck::cast_slice_mut), bytemuck::cast_slice(slopes));
            }
        }
    }
}
