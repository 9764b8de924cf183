//! The weight gradient, fused with the step that it drives: it never exists as a whole.

use std::cell::RefCell;
use std::ops::Range;

use rbm_core::kernels::{LANES, Step};
use rbm_core::{Cpu, Factor, Parameter, Rule, Write};

use crate::index::Index;
use crate::lists::{Lists, take_before};
use crate::matrix::{Line, Matrix};
use crate::panels::{PANEL, PANEL_LINES, Panel, grid, pack, panel_width, panels_of};
use crate::product::{Dense, Target, add_dense, add_sparse};
use crate::scatter::{is_scattered, scatter_factors};
use crate::states::Left;
use crate::{Simd, Weights};

/// Lines of a panel's gradient that are summed and then applied, while they are in the nearest cache.
const BLOCK_LINES: usize = 36 * PANEL_LINES;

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
    outcome: Outcome,
}

/// What becomes of the gradient.
#[derive(Clone, Copy)]
enum Outcome {
    Step(Step),
    /// It is added to the values, or replaces them.
    Put(Write),
}

pub(crate) fn update(cpu: &Cpu, weights: &mut Parameter<Weights>, factors: &[Factor<Simd>], rule: &Rule) {
    let (outcome, scale) = match rule.only_adds(weights) {
        true if factors.iter().all(is_scattered) => {
            return scatter_factors(cpu, &mut weights.value, factors, rule.rate);
        }
        true => (Outcome::Put(Write::Add), rule.rate),
        false => (Outcome::Step(cpu.kernels().step(rule)), 1.0),
    };
    let lines = weights.as_mut().map(|weights| weights.panels_mut().lines_mut());
    sum_factors(cpu, lines, factors, scale, outcome);
}

/// The gradient is summed over the workers in the layout of the panels.
pub(crate) fn update_together(
    cpu: &Cpu,
    weights: &mut Parameter<Weights>,
    factors: &[Factor<Simd>],
    rule: &Rule,
    scratch: &mut Option<Matrix>,
    sum: &dyn Fn(&mut [f32]),
) {
    let mut rest = weights.as_mut().map(|weights| weights.panels_mut().lines_mut());
    let gradient = scratch.get_or_insert_with(|| Matrix::zeros(rest.value.len(), LANES)).lines_mut().0;
    sum_factors(cpu, Parameter::new(gradient), factors, 1.0, Outcome::Put(Write::Replace));
    sum(bytemuck::cast_slice_mut(gradient));
    let (step, size) = (cpu.kernels().step(rule), gradient.len().div_ceil(cpu.tasks_for(4 * gradient.len())));
    let mut tasks: Vec<_> = gradient.chunks(size).map(|slopes| (take(&mut rest, slopes.len()), slopes)).collect();
    cpu.for_each(&mut tasks, |(parameter, slopes)| {
        step.apply(parameter.as_mut().map(|lines| bytemuck::cast_slice_mut(lines)), bytemuck::cast_slice(slopes))
    });
}

/// `rest` holds the lines of every panel.
fn sum_factors(cpu: &Cpu, mut rest: Parameter<&mut [Line]>, factors: &[Factor<Simd>], scale: f32, outcome: Outcome) {
    let (rows, columns) = (factors[0].left.columns, factors[0].right.columns);
    let (mut factors, width): (Vec<_>, _) = (factors.iter().collect(), columns.div_ceil(LANES));
    factors.sort_by_key(|factor| indexed(factor, width).is_none());
    let indexed = factors.iter().map_while(|factor| indexed(factor, width)).collect();
    let gradient = Gradient { factors, indexed, scale, outcome };

    let cost: usize = gradient.factors.iter().map(|factor| factor.left.cost()).sum();
    let touched = if let Outcome::Put(Write::Add) = outcome { 2 * cost.min(rows) } else { 4 * rows };
    let tasks = cpu.tasks_for(width * (cost + touched));
    let [row_ranges, column_ranges] = grid(rows, PANEL, columns, tasks);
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
            let step = match self.outcome {
                Outcome::Step(step) => step,
                Outcome::Put(write) => {
                    sum_rows(parameter.value, write, 0..rows);
                    continue;
                }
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
