//! The weight gradient, fused with the step that it drives: it never exists as a whole.

use std::cell::RefCell;
use std::ops::Range;

use rbm_core::kernels::{LANES, Step};
use rbm_core::{Cpu, Factor, Parameter, Rule};

use crate::index::Index;
use crate::lists::Lists;
use crate::matrix::{Line, Matrix};
use crate::panels::{PANEL, PANEL_LINES, Panel, grid, pack, panel_width, panels_of};
use crate::product::{Dense, Target, add_dense, add_sparse, scatter};
use crate::states::Left;
use crate::{Simd, Weights};

/// Rows of a panel's gradient that are summed and then applied, while they are in the nearest cache.
const ROW_BLOCK: usize = 32;

/// About what it costs to make the list of a column, and to start on it.
const CYCLES_PER_LIST: usize = 30;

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
    let scattered = step.is_none() && factors.iter().all(is_scattered);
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
    let [row_ranges, column_ranges] =
        grid(rows, PANEL, columns, if scattered { tasks.min(columns.div_ceil(PANEL)).max(1) } else { tasks });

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
            match scattered {
                true => scatter_factors(cpu, task, &gradient.factors, rule.rate, &mut lists[0], packed),
                false => gradient.run(cpu, columns, task, lists, packed),
            }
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

/// Adds `rate` times the factors to whole panels, with no lists by column.
fn scatter_factors(
    cpu: &Cpu,
    task: &mut Task,
    factors: &[&Factor<Simd>],
    rate: f32,
    lists: &mut Lists,
    packed: &mut Vec<Line>,
) {
    let level = cpu.kernels().level();
    for Factor { weight, left, right } in factors {
        match left.left() {
            Left::Indexed(matrix, index) => lists.by_row(level, matrix, index, 0..left.rows),
            Left::Listed(entries) => lists.by_listed_row(entries, 0..left.rows),
            Left::Dense(_) => unreachable!("dense factors are not scattered"),
        }
        // The upward pass came through these same rows, and its last panel is the likeliest to be in cache.
        for (panel, parameter) in task.panels.iter_mut().rev() {
            packed.clear();
            pack(level, packed, right.matrix(), *panel, rate * weight);
            scatter(level, parameter.value, lists, Panel { lines: packed, width: panel_width(right.columns, *panel) });
        }
    }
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
        for (panel, parameter) in &mut task.panels {
            let width = panel_width(columns, *panel);
            packed.clear();
            for factor in &self.factors {
                pack(level, packed, factor.right.matrix(), *panel, self.scale * factor.weight);
            }
            let add_rows = |lines: &mut [Line], block: Range<usize>| {
                let (target, mut rest) = (&mut Target::Panel(lines, block.start), &packed[..]);
                let mut next =
                    |rows| Panel { lines: rest.split_off(..rows * width).expect("every factor is packed"), width };
                if !self.indexed.is_empty() {
                    add_sparse(level, target, &lists[0], lists[0].spans_in(&block), next(indexed_rows));
                }
                for (factor, lists) in others.iter().zip(&lists[1..]) {
                    let right = next(factor.left.rows);
                    match factor.left.left() {
                        Left::Dense(matrix) | Left::Indexed(matrix, _) => {
                            add_dense(
                                level,
                                target,
                                block.clone(),
                                Dense { matrix, transposed: true, first: task.rows.start },
                                right,
                            );
                        }
                        Left::Listed(_) => add_sparse(level, target, lists, lists.spans_in(&block), right),
                    }
                }
            };
            let Some(step) = &self.step else {
                add_rows(parameter.value, 0..rows);
                continue;
            };
            for top in (0..rows).step_by(ROW_BLOCK) {
                let block = top..rows.min(top + ROW_BLOCK);
                let slopes = &mut [Line::ZERO; ROW_BLOCK * PANEL_LINES][..block.len() * width];
                add_rows(slopes, block);
                step.apply(take(parameter, slopes.len()).map(bytemuck::cast_slice_mut), bytemuck::cast_slice(slopes));
            }
        }
    }
}
