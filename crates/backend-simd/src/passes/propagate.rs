//! Divides a propagation among threads, each of which sums and finishes one panel after another.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use fearless_simd::Level;
use rbm_core::kernels::LANES;
use rbm_core::{Cpu, Form, Output, Propagation, Tile, Unit, ViewMut, Write, split_evenly};

use super::finish::{Finish, Summed};
use super::inputs::Inputs;
use super::term::{ROW_BLOCK, Term};
use crate::forms::recall::{Pass, Recalled};
use crate::forms::states::{Knowledge, States};
use crate::simd::Simd;
use crate::storage::line::{Line, PANEL_LINES};
use crate::storage::lists::Lists;
use crate::storage::matrix::Matrix;
use crate::storage::panels::{GROUP, Group, blocks, cut_panels, grid, groups, panel_width, panels_of};

thread_local! {
    /// Room for the sums of one half of the hidden units, on their way between threads.
    static SENT: Cell<Vec<Line>> = Cell::default();
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

#[derive(Default)]
struct Scratch {
    /// The lists of each term's states.
    lists: Vec<Lists>,
    transposed: Group<Vec<Line>>,
    sums: Vec<Line>,
}

/// One thread's share of the output.
struct Task<'a, 'b> {
    tile: Tile<'a>,
    /// Where the sample goes, if `tile` gets the means.
    copy: Option<Tile<'a>>,
    terms: &'b [Term<'b>],
    /// For each of its panels: the kept sums, or those of the half that another thread took. Otherwise empty.
    held: Vec<&'b mut [Line]>,
}

pub(crate) fn propagate(cpu: &Cpu, propagation: &Propagation<Simd>, output: Output<States>) {
    let (states, means, draw, activate) = match output {
        Output::Inputs(states) => (states, None, None, false),
        Output::Means(states) => (states, None, None, true),
        Output::Samples(samples, draw) => (samples, None, Some(draw), true),
        Output::Both { means, samples, draw } => (samples, Some(means), Some(draw), true),
    };
    let mut recall = std::mem::take(&mut states.recall);
    let sources = propagation.sources.iter().map(|source| Recalled {
        version: source.weights.version(),
        direction: source.direction,
        may_round: propagation.may_round,
        sample: source.states.binary_sample(),
    });
    recall.pass(sources, states.rows, states.rows * states.columns.div_ceil(LANES), |pass, kept| {
        let (view, index) = if draw.is_some() || activate && propagation.clamp.is_some() {
            let (view, index) = states.rewrite(if draw.is_some() { Knowledge::Drawn } else { Knowledge::Index });
            (view, Some(index))
        } else {
            (padded(states), None)
        };
        let (view, copy) = match means {
            Some(means) => (padded(means), Some(view)),
            None => (view, None),
        };
        divide(cpu, &Finish { propagation, kernels: cpu.kernels(), activate, draw, index }, pass, kept, view, copy);
    });
    states.recall = recall;
}

fn padded(states: &mut States) -> ViewMut<'_> {
    Form::<Matrix>::plain_mut(states).padded_view_mut()
}

fn divide(cpu: &Cpu, finish: &Finish, pass: Pass, kept: &mut [Line], mut view: ViewMut, mut copy: Option<ViewMut>) {
    let mut inputs = Inputs::new(finish.propagation, pass);
    let (rows, columns) = view.shape();
    SCRATCH.with_borrow_mut(|scratch| {
        scratch.lists.resize_with(scratch.lists.len().max(1), Lists::default);
        inputs
            .terms
            .iter_mut()
            .for_each(|term| term.pass_through_deferred(cpu.kernels().level(), &mut scratch.lists[0]));
    });
    let cycles = inputs.cost() + rows * if finish.activate { 16 } else { 2 };
    let count = cpu.tasks_for(columns / LANES * cycles);
    let ranges = grid(rows, 1, columns, count);
    // Weights that another core has read are slow to write again, so each core takes the hidden units that it
    // updates, and only their sums travel.
    let crossed = inputs.has_halves && inputs.terms[0].is_fresh() && ranges[0].len() * ranges[1].len() > 1;
    let mut sent = SENT.take();
    let mut held = if crossed {
        sent.resize(sent.len().max(rows * columns / LANES), Line::ZERO);
        &mut sent[..rows * columns / LANES]
    } else {
        kept
    };
    let mut tasks = tasks(view.reborrow(), copy.as_mut(), &ranges, &inputs.terms);
    if !held.is_empty() {
        let parts = cut_panels(&ranges, columns, |count| held.split_off_mut(..count).expect("the ranges fit"));
        tasks.iter_mut().zip(parts).for_each(|(task, parts)| task.held = parts);
    }
    if crossed {
        send_halves(cpu, &mut tasks, columns);
    }
    // A softmax needs its whole block, so it waits for every column, and is then divided by rows.
    let waits = ranges[1].len() > 1 && finish.activate && finish.propagation.units.layer.has(Unit::Categorical);
    cpu.for_each(&mut tasks, |task| {
        SCRATCH.with_borrow_mut(|scratch| task.run(finish, pass, inputs.has_halves, columns, scratch));
        if !waits {
            finish.rows(&mut task.tile, task.copy.as_mut());
        }
    });
    drop(tasks);
    SENT.set(sent);
    if waits {
        let ranges = [split_evenly(rows, count, 1), split_evenly(columns, 1, 1)];
        let mut tasks = self::tasks(view, copy.as_mut(), &ranges, &[]);
        cpu.for_each(&mut tasks, |task| finish.rows(&mut task.tile, task.copy.as_mut()));
    }
}

fn tasks<'a, 'b>(
    view: ViewMut<'a>,
    copy: Option<&'a mut ViewMut>,
    [rows, columns]: &[Vec<Range<usize>>; 2],
    terms: &'b [Term<'b>],
) -> Vec<Task<'a, 'b>> {
    let mut copies = copy.into_iter().flat_map(|copy| copy.reborrow().tiles(rows, columns));
    let task = |tile| Task { tile, copy: copies.next(), terms, held: Vec::new() };
    view.tiles(rows, columns).into_iter().map(task).collect()
}

/// Leaves each task with one half of the hidden units, and has a task of the other half sum the rest for it. The first
/// tasks keep the first half.
fn send_halves(cpu: &Cpu, tasks: &mut [Task], columns: usize) {
    let middle = tasks.len().div_ceil(2);
    let level = cpu.kernels().level();
    let mut senders = Vec::with_capacity(tasks.len());
    for (place, task) in tasks.iter_mut().enumerate() {
        let own = usize::from(place >= middle);
        let terms = task.terms;
        task.terms = &terms[own..=own];
        senders.push((&terms[1 - own], task.tile.rows.clone(), panels_of(&task.tile.columns), &mut task.held));
    }
    senders.rotate_left(middle);
    cpu.for_each(&mut senders, |(term, rows, panels, held)| {
        SCRATCH.with_borrow_mut(|scratch| {
            scratch.list(level, std::slice::from_ref(term), rows);
            let mut held = held.iter_mut().map(|sums| &mut **sums);
            for group in groups(panels.clone(), columns) {
                let mut own = held.by_ref().take(group.len());
                let sums = (&mut std::array::from_fn(|_| own.next().unwrap_or_default()), Write::Replace);
                term.add(level, (rows.clone(), group.start), &scratch.lists[0], &mut scratch.transposed, sums);
            }
        })
    });
}

impl Scratch {
    fn list(&mut self, level: Level, terms: &[Term], rows: &Range<usize>) {
        self.lists.resize_with(self.lists.len().max(terms.len()), Lists::default);
        terms.iter().zip(&mut self.lists).for_each(|(term, lists)| term.list(level, rows.clone(), lists));
    }
}

impl Task<'_, '_> {
    fn run(&mut self, finish: &Finish, pass: Pass, has_halves: bool, columns: usize, scratch: &mut Scratch) {
        let level = finish.kernels.level();
        let panels = panels_of(&self.tile.columns);
        let mut nonzeros = 0;
        // Room for a group, for each of two halves.
        scratch.sums.resize(2 * GROUP * ROW_BLOCK * PANEL_LINES, Line::ZERO);
        for rows in blocks(self.tile.rows.clone(), ROW_BLOCK) {
            scratch.list(level, self.terms, &rows);
            let top = rows.start - self.tile.rows.start;
            let mut held = self.held.iter_mut();
            for group in groups(panels.clone(), columns) {
                let width = |place| if place < group.len() { panel_width(columns, group.start + place) } else { 0 };
                let (widths, mut room): (Group<_>, _) = (std::array::from_fn(width), &mut scratch.sums[..]);
                let mut fresh = || widths.map(|width| room.split_off_mut(..rows.len() * width).expect("a block fits"));
                let mut own = held.by_ref().take(group.len());
                let held = widths
                    .map(|width| own.next().map_or(&mut [][..], |all| &mut all[top * width..][..rows.len() * width]));
                let (mut sums, mut others) = match pass {
                    Pass::Forgotten if held[0].is_empty() => (fresh(), has_halves.then(fresh)),
                    Pass::Forgotten => (fresh(), Some(held)),
                    _ => (held, None),
                };
                for (place, (term, lists)) in self.terms.iter().zip(&scratch.lists).enumerate() {
                    let target = others.as_mut().filter(|_| place == 1).unwrap_or(&mut sums);
                    let starts = (place == 0 || has_halves) && !matches!(pass, Pass::Changes(_));
                    let write = if starts { Write::Replace } else { Write::Add };
                    term.add(level, (rows.clone(), group.start), lists, &mut scratch.transposed, (target, write));
                }
                if self.terms.is_empty() {
                    sums.iter_mut().for_each(|sums| sums.fill(Line::ZERO));
                }
                for (place, number) in group.enumerate() {
                    let other = others.as_ref().map(|others| &*others[place]);
                    let summed = Summed { rows: rows.clone(), number, sums: sums[place], other };
                    nonzeros += finish.panel(&summed, &mut self.tile, self.copy.as_mut());
                }
            }
        }
        finish.index.inspect(|index| index.count(nonzeros, true));
    }
}
