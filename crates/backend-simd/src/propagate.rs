use std::cell::RefCell;
use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use rbm_core::kernels::{Kernels, LANES};
use rbm_core::{Cpu, Direction, Draw, Form, Output, Propagation, Source, Tile, Unit, ViewMut, Write, split_evenly};

use crate::index::Index;
use crate::lists::Lists;
use crate::matrix::{Line, Matrix};
use crate::panels::{PANEL, PANEL_LINES, Panels, grid, panels_of};
use crate::product::{Dense, Target, add_dense, add_sparse};
use crate::states::Left;
use crate::transpose::transpose_panel;
use crate::{Simd, States};

/// Rows whose lists are made at once; they stay in cache while the panels go by.
const ROW_BLOCK: usize = 128;
/// Up to this many rows, dot products cost less than transposing the weights.
const DOT_PRODUCT_ROWS: usize = 2;

thread_local! {
    static SCRATCH: RefCell<(Lists, Vec<Line>)> = RefCell::default();
}

/// How a source reaches the panels that it needs.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    Up,
    DotProducts,
    /// Weights that change before the next pass: each panel is used while it is still in cache.
    TransposeAndDiscard,
    TransposeAndKeep,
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
    let route = |source: &Source<Simd>| match source.direction {
        Direction::Up => Route::Up,
        Direction::Down if rows <= DOT_PRODUCT_ROWS => Route::DotProducts,
        Direction::Down if source.weights.first_pass_down() && rows <= ROW_BLOCK => Route::TransposeAndDiscard,
        Direction::Down => Route::TransposeAndKeep,
    };
    let routes: Vec<Route> = propagation.sources.iter().map(route).collect();
    let cost = |(source, route): (&Source<Simd>, &Route)| match route {
        Route::Up | Route::TransposeAndKeep => source.states.cost(),
        Route::DotProducts | Route::TransposeAndDiscard => source.states.cost() + 2 * source.states.columns,
    };
    let finishing = rows * if activate { 16 } else { 2 };
    let tasks =
        cpu.tasks_for(columns / LANES * (propagation.sources.iter().zip(&routes).map(cost).sum::<usize>() + finishing));
    let [mut row_ranges, mut column_ranges] = grid(rows, 1, columns, tasks);
    let add_inputs = |tile: &mut Tile| add_inputs(cpu.kernels(), propagation, &routes, tile);

    // A softmax needs its whole block, so it waits for every column, and is then divided by rows.
    let fused = column_ranges.len() <= 1 || !activate || !propagation.layer.has(Unit::Categorical);
    if !fused {
        cpu.for_each(&mut view.reborrow().tiles(&row_ranges, &column_ranges), add_inputs);
        [row_ranges, column_ranges] = [split_evenly(rows, tasks, 1), split_evenly(columns, 1, 1)];
    }
    let mut copies = copy.into_iter().flat_map(|view| view.tiles(&row_ranges, &column_ranges));
    let mut tiles: Vec<_> =
        view.tiles(&row_ranges, &column_ranges).into_iter().map(|tile| (tile, copies.next())).collect();
    cpu.for_each(&mut tiles, |(tile, copy)| {
        if fused {
            add_inputs(tile);
        }
        finish.run(tile, copy.as_mut());
    });
}

/// Writes the bias plus every source's product.
fn add_inputs(kernels: Kernels, propagation: &Propagation<Simd>, routes: &[Route], tile: &mut Tile) {
    let (level, bias) = (kernels.level(), propagation.bias);
    for (row, segment) in tile.rows.clone().zip(&mut tile.segments) {
        let bias: &[f32] = bytemuck::cast_slice(bias.row(if bias.rows == 1 { 0 } else { row }));
        segment.copy_from_slice(&bias[tile.columns.clone()]);
    }
    SCRATCH.with_borrow_mut(|(lists, transposed)| {
        for (first, segments) in tile.rows.clone().step_by(ROW_BLOCK).zip(tile.segments.chunks_mut(ROW_BLOCK)) {
            for (Source { states, weights, .. }, &route) in propagation.sources.iter().zip(routes) {
                if route == Route::DotProducts {
                    for (row, segment) in (first..).zip(&mut *segments) {
                        add_dot_products(level, segment, &tile.columns, states.matrix().row(row), weights.panels());
                    }
                    continue;
                }
                let (left, count) = (states.left(), segments.len());
                match left {
                    Left::Listed(entries) => lists.by_listed_row(entries, first..first + count),
                    Left::Indexed(matrix, index) => lists.by_row(level, matrix, index, first..first + count),
                    Left::Dense(_) => {}
                }
                for number in panels_of(&tile.columns) {
                    let panel = match route {
                        Route::TransposeAndDiscard => transpose_panel(level, weights.panels(), number, transposed),
                        Route::TransposeAndKeep => weights.transposed_panel(level, number),
                        _ => weights.panels().panel(number),
                    };
                    let target = &mut Target::Segments(segments, number * PANEL - tile.columns.start);
                    match left {
                        Left::Dense(matrix) => {
                            add_dense(level, target, 0..count, Dense { matrix, transposed: false, first }, panel)
                        }
                        _ => add_sparse(level, target, lists, &lists.spans, panel),
                    }
                }
            }
        }
    });
}

/// Adds to `sums` the products of `hidden` with these rows of the weights.
fn add_dot_products(level: Level, sums: &mut [f32], rows: &Range<usize>, hidden: &[Line], weights: &Panels) {
    dispatch!(level, simd => for (top, sums) in rows.clone().step_by(PANEL).zip(sums.chunks_mut(PANEL)) {
        let mut partial = [f32x16::splat(simd, 0.0); PANEL];
        for (panel, hidden) in weights.iter().zip(hidden.chunks(PANEL_LINES)) {
            for (partial, row) in partial.iter_mut().zip(panel.lines[top * panel.width..].chunks_exact(panel.width)) {
                for (weights, hidden) in row.iter().zip(hidden) {
                    *partial = weights.load(simd).mul_add(hidden.load(simd), *partial);
                }
            }
        }
        for (sum, partial) in sums.iter_mut().zip(partial) {
            *sum += partial.reduce_sum();
        }
    });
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
