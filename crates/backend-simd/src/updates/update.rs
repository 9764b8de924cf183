//! The weight gradient, fused with the step that it drives: it never exists as a whole.

use std::cell::RefCell;

use rbm_core::kernels::LANES;
use rbm_core::{Cpu, Factor, Parameter, Rule, SumOverWorkers, Write};

use super::factors::Factors;
use super::gradient::{Outcome, update_panel};
use super::scatter::{are_scattered, scatter_factors};
use crate::forms::weights::Weights;
use crate::simd::Simd;
use crate::storage::line::{CYCLES_TO_MOVE_A_LINE, Line};
use crate::storage::lists::Lists;
use crate::storage::matrix::Matrix;
use crate::storage::panels::{PANEL, cut_panels, grid, panels_of};

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

#[derive(Default)]
struct Scratch {
    words: Vec<u64>,
    lists: Vec<Lists>,
    rights: Vec<Line>,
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

/// Takes a step with the gradient summed over all workers, which exchange it in the layout of the panels.
pub(crate) fn update_together(
    cpu: &Cpu,
    weights: &mut Parameter<Weights>,
    factors: &[Factor<Simd>],
    rule: &Rule,
    scratch: &mut Option<Matrix>,
    sum: SumOverWorkers,
) {
    let mut rest = weights.as_mut().map(|weights| weights.panels_mut().lines_mut());
    let gradient = scratch.get_or_insert_with(|| Matrix::zeros(rest.value.len(), LANES)).lines_mut().0;
    sum_factors(cpu, Parameter::new(gradient), factors, 1.0, Outcome::Put(Write::Replace));
    sum(bytemuck::cast_slice_mut(gradient));
    let step = cpu.kernels().step(rule);
    let size = gradient.len().div_ceil(cpu.tasks_for(4 * gradient.len()));
    let mut tasks: Vec<_> = gradient.chunks(size).map(|slopes| (take(&mut rest, slopes.len()), slopes)).collect();
    cpu.for_each(&mut tasks, |(parameter, slopes)| {
        step.apply(parameter.as_mut().map(|lines| bytemuck::cast_slice_mut(lines)), bytemuck::cast_slice(slopes))
    });
}

/// Sums the factors into a gradient, and applies `outcome` to it. `rest` holds the lines of every panel.
fn sum_factors(cpu: &Cpu, mut rest: Parameter<&mut [Line]>, factors: &[Factor<Simd>], scale: f32, outcome: Outcome) {
    let (rows, columns) = (factors[0].left.columns, factors[0].right.columns);
    let cost: usize = factors.iter().map(|factor| factor.left.cost()).sum();
    let touched = if let Outcome::Put(Write::Add) = outcome { 2 * cost.min(rows) } else { 4 * rows };
    // One panel can only be divided by rows, which the next pass would have to fetch from the other cores.
    let stays = columns <= PANEL && cost < CYCLES_TO_MOVE_A_LINE * rows;
    let count = if stays { 1 } else { cpu.tasks_for(columns.div_ceil(LANES) * (cost + touched)) };
    let ranges = grid(rows, PANEL, columns, count);
    let factors = Factors::new(factors);
    let level = cpu.kernels().level();
    let tiles = ranges[0].iter().flat_map(|rows| ranges[1].iter().map(move |columns| (rows, panels_of(columns))));
    let mut tasks: Vec<_> = tiles.zip(cut_panels(&ranges, columns, |count| take(&mut rest, count))).collect();
    cpu.for_each(&mut tasks, |((rows, panels), parts)| {
        SCRATCH.with_borrow_mut(|Scratch { words, lists, rights }| {
            let lefts = factors.lefts(level, rows, words, lists);
            for (panel, parameter) in panels.clone().zip(parts) {
                factors.pack_rights(level, panel, scale, rights);
                update_panel(level, parameter.as_mut().map(|lines| &mut **lines), &lefts, rights, outcome);
            }
        })
    });
}

fn take<'a>(rest: &mut Parameter<&'a mut [Line]>, count: usize) -> Parameter<&'a mut [Line]> {
    rest.as_mut().map(|lines| lines.split_off_mut(..count).expect("the parts of a parameter have one shape"))
}
