//! Divides a propagation among threads, and turns its inputs into means and samples.

use std::cell::Cell;

use rbm_core::kernels::{Kernels, LANES};
use rbm_core::{Cpu, Draw, Form, Output, Propagation, Tile, Unit, ViewMut, Write, split_evenly};

use crate::index::Index;
use crate::inputs::{Inputs, Terms};
use crate::matrix::{Line, Matrix};
use crate::panels::grid;
use crate::{Simd, States};

thread_local! {
    /// Room for one half of the terms of an input.
    static SPARE: Cell<Vec<Line>> = Cell::default();
}

/// What becomes of the inputs once they are summed.
#[derive(Clone, Copy)]
struct Finish<'a> {
    propagation: &'a Propagation<'a, Simd>,
    kernels: Kernels,
    activate: bool,
    sample: Option<(Draw, &'a Index)>,
}

pub(crate) fn propagate(cpu: &Cpu, propagation: &Propagation<Simd>, output: Output<States>) {
    fn dense(states: &mut States) -> ViewMut<'_> {
        Form::<Matrix>::plain_mut(states).padded_view_mut()
    }
    let activate = !matches!(output, Output::Inputs(_));
    let (mut view, copy, sample) = match output {
        Output::Inputs(states) | Output::Means(states) => (dense(states), None, None),
        Output::Samples(samples, draw) => {
            let (view, index) = samples.rewrite();
            (view, None, Some((draw, index)))
        }
        Output::Both { means, samples, draw } => {
            let (view, index) = samples.rewrite();
            (dense(means), Some(view), Some((draw, index)))
        }
    };
    let finish = Finish { propagation, kernels: cpu.kernels(), activate, sample };
    let (rows, columns) = view.shape();
    let inputs = Inputs::new(cpu.kernels(), propagation, rows);
    let tasks = cpu.tasks_for(columns / LANES * (inputs.cost() + rows * if activate { 16 } else { 2 }));
    let [mut row_ranges, mut column_ranges] = grid(rows, 1, columns, tasks);

    let mut spare = SPARE.take();
    let mut spares = Vec::new();
    if inputs.has_halves() {
        let stride = (columns / LANES) | 1;
        spare.resize(spare.len().max(rows * stride), Line::ZERO);
        let values = bytemuck::cast_slice_mut(&mut spare[..rows * stride]);
        spares = ViewMut::padded(values, rows, columns, stride * LANES).tiles(&row_ranges, &column_ranges);
    }
    // Weights that another core has read are slow to write again, so each core takes the hidden units that it
    // updates, and only their sums travel.
    let crossed = inputs.has_halves() && inputs.are_fresh() && tasks > 1;
    if crossed {
        sum_halves(cpu, &inputs, view.reborrow().tiles(&row_ranges, &column_ranges), &mut spares);
    }
    let sum = |tile: &mut Tile, spare: &mut Option<Tile>| {
        let Some(spare) = spare else { return inputs.write(tile, Terms::All) };
        if !crossed {
            inputs.write(tile, Terms::First);
            inputs.write(spare, Terms::Second);
        }
        for (sums, others) in tile.segments.iter_mut().zip(&spare.segments) {
            cpu.kernels().add_scaled(sums, Write::Add, 1.0, others);
        }
    };
    let mut spares = spares.into_iter();

    // A softmax needs its whole block, so it waits for every column, and is then divided by rows.
    let fused = column_ranges.len() <= 1 || !activate || !propagation.layer.has(Unit::Categorical);
    if !fused {
        let tiles = view.reborrow().tiles(&row_ranges, &column_ranges).into_iter();
        cpu.for_each(&mut Vec::from_iter(tiles.map(|tile| (tile, spares.next()))), |(tile, spare)| sum(tile, spare));
        [row_ranges, column_ranges] = [split_evenly(rows, tasks, 1), split_evenly(columns, 1, 1)];
    }
    let mut copies = copy.into_iter().flat_map(|view| view.tiles(&row_ranges, &column_ranges));
    let tiles = view.tiles(&row_ranges, &column_ranges).into_iter();
    cpu.for_each(&mut Vec::from_iter(tiles.map(|tile| (tile, spares.next(), copies.next()))), |(tile, spare, copy)| {
        if fused {
            sum(tile, spare);
        }
        finish.run(tile, copy.as_mut());
    });
    SPARE.set(spare);
}

/// Writes one half of the terms to each tile and the other to its spare. The first tasks all take the first half.
fn sum_halves(cpu: &Cpu, inputs: &Inputs, mut tiles: Vec<Tile>, spares: &mut [Tile]) {
    let (count, middle) = (tiles.len(), tiles.len().div_ceil(2));
    spares.rotate_left(middle);
    let mut tasks: Vec<_> = tiles.iter_mut().zip(&mut *spares).enumerate().collect();
    cpu.for_each(&mut tasks, |(place, (tile, spare))| {
        let half =
            |place: usize| if place < middle { [Terms::First, Terms::Second] } else { [Terms::Second, Terms::First] };
        inputs.write(spare, half((*place + middle) % count)[1]);
        inputs.write(tile, half(*place)[0]);
    });
    spares.rotate_right(middle);
}

impl Finish<'_> {
    /// Tempers, activates, draws and clamps. With `copy`, the tile keeps the means and that takes the sample.
    fn run(self, tile: &mut Tile, mut copy: Option<&mut Tile>) {
        let (&Propagation { layer, beta, base, clamp, .. }, kernels) = (self.propagation, self.kernels);
        let columns = tile.columns.start..tile.columns.end.min(layer.width());
        for (at, row) in tile.rows.clone().enumerate() {
            let hold = |values: &mut [f32]| {
                if let Some(clamp) = clamp {
                    kernels.clamp(values, &clamp.view().row(row)[columns.clone()]);
                }
            };
            let mut values = &mut tile.segments[at][..columns.len()];
            if beta != 1.0 {
                kernels.scale(values, beta);
            }
            if let Some(base) = base {
                kernels.add_scaled(values, Write::Add, 1.0 - beta, &base.view().row(0)[columns.clone()]);
            }
            if !self.activate {
                continue;
            }
            kernels.activate(values, layer, columns.start);
            if let Some(copy) = &mut copy {
                let sample = &mut copy.segments[at][..columns.len()];
                sample.copy_from_slice(values);
                hold(values);
                values = sample;
            }
            if let Some((draw, _)) = self.sample {
                kernels.sample(values, layer, columns.start, draw.row(row));
            }
            hold(values);
        }
        if let Some((_, index)) = self.sample {
            index.record(kernels.level(), copy.as_deref().unwrap_or(tile));
        }
    }
}
