//! The weight gradient, fused with the step that it drives: it never exists as a whole.

use std::cell::RefCell;
use std::ops::Range;

use rbm_core::kernels::LANES;
use rbm_core::{Cpu, Factor, Parameter, Rule, Write};

use crate::columns::Strips;
use crate::dense::{Dense, Layout};
use crate::gradient::{Lefts, Outcome, update_panel};
use crate::index::{Index, Indexed};
use crate::line::{CYCLES_TO_MOVE_A_LINE, Line};
use crate::lists::Lists;
use crate::matrix::Matrix;
use crate::panels::{PANEL, PANEL_LINES, grid, pack, panel_width, panels_of};
use crate::scatter::{are_scattered, scatter_factors};
use crate::states::Left;
use crate::{Simd, Weights};

/// About what it costs to start on a word of an index, since the end of its loop cannot be predicted.
const CYCLES_PER_WORD: usize = 12;

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

#[derive(Default)]
struct Scratch {
    words: Vec<u64>,
    lists: Vec<Lists>,
    rights: Vec<Line>,
}

/// One thread's rows of some panels.
struct Task<'a> {
    rows: Range<usize>,
    panels: Vec<(usize, Parameter<&'a mut [Line]>)>,
}

pub(crate) fn update(cpu: &Cpu, weights: &mut Parameter<Weights>, factors: &[Factor<Simd>], rule: &Rule) {
    let (outcome, scale) = match rule.only_adds(weights) {
        true if are_scattered(factors) => {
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
    let (mut factors, width): (Vec<_>, _) =
        (factors.iter().map(|factor| (cheapest_left(factor), factor)).collect(), columns.div_ceil(LANES));
    factors.sort_by_key(|(left, _)| match left {
        Left::Indexed(left) => usize::from(left.index.binary()),
        Left::Dense(_) => 2,
        Left::Listed(_) => 3,
    });
    let (mut stack, mut dense, mut listed) = (Vec::new(), Vec::new(), Vec::new());
    for &(left, factor) in &factors {
        match left {
            Left::Indexed(left) => stack.push(left),
            Left::Dense(matrix) => {
                dense.push((matrix, factor.left.index().map(Index::used_columns).unwrap_or_default()))
            }
            Left::Listed(entries) => listed.push((entries, factor.left.rows)),
        }
    }
    let (level, strips) = (cpu.kernels().level(), Strips::new(stack.into_iter()));
    // Where each right side is packed.
    let (mut tops, mut stacked_rows): (Vec<_>, _) =
        (strips.factors.iter().map(|&(_, top)| top).collect(), strips.count * PANEL);
    for (_, factor) in &factors[tops.len()..] {
        tops.push(stacked_rows);
        stacked_rows += factor.left.rows;
    }

    let cost: usize = factors.iter().map(|(_, factor)| factor.left.cost()).sum();
    let touched = if let Outcome::Put(Write::Add) = outcome { 2 * cost.min(rows) } else { 4 * rows };
    // One panel can only be divided by rows, which the next pass would have to fetch from the other cores.
    let stays = columns <= PANEL && cost < CYCLES_TO_MOVE_A_LINE * rows;
    let tasks = if stays { 1 } else { cpu.tasks_for(width * (cost + touched)) };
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
    cpu.for_each(&mut tasks, |Task { rows, panels }| {
        SCRATCH.with_borrow_mut(|Scratch { words, lists, rights }| {
            strips.index_columns(level, rows, words);
            lists.resize_with(lists.len().max(listed.len()), Lists::default);
            let listed = lists.iter_mut().zip(&listed).map(|(lists, &(entries, count))| {
                lists.by_listed_column(entries, rows.clone());
                (&*lists, count)
            });
            let dense = dense.iter().map(|(matrix, used)| Dense {
                matrix,
                layout: Layout::Columns { used },
                first: rows.start,
            });
            let lefts =
                Lefts { rows: rows.clone(), strips: &strips, words, dense: dense.collect(), listed: listed.collect() };
            rights.resize(rights.len().max(stacked_rows * PANEL_LINES), Line::ZERO);
            for (panel, parameter) in panels {
                let width = panel_width(columns, *panel);
                for ((_, factor), top) in factors.iter().zip(&tops) {
                    pack(level, &mut rights[top * width..], factor.right.matrix(), *panel, scale * factor.weight);
                }
                update_panel(level, parameter.as_mut().map(|lines| &mut **lines), &lefts, rights, outcome);
            }
        })
    });
}

/// Indexed states count as dense where that costs less, for a right side of this width.
fn cheapest_left<'a>(factor: &Factor<'a, Simd>) -> Left<'a> {
    let left @ Left::Indexed(Indexed { matrix, index, .. }) = factor.left.left() else { return factor.left.left() };
    let (panels, lines) = (factor.right.columns.div_ceil(PANEL), factor.right.columns.div_ceil(LANES));
    let words = index.nonzeros().min(matrix.columns * matrix.rows.div_ceil(PANEL));
    let terms = index.nonzeros() * lines.max(3 * panels) * if index.binary() { 4 } else { 5 } / 4;
    let pays = CYCLES_PER_WORD * words * panels + terms < matrix.rows * matrix.columns * lines * 11 / 20;
    if pays { left } else { Left::Dense(matrix) }
}

fn take<'a>(rest: &mut Parameter<&'a mut [Line]>, count: usize) -> Parameter<&'a mut [Line]> {
    rest.as_mut().map(|lines| lines.split_off_mut(..count).expect("the parts of a parameter have one shape"))
}
