//! A layer's input: its bias plus the product of each source.

use std::cell::RefCell;
use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use rbm_core::kernels::{Kernels, LANES};
use rbm_core::{Direction, Propagation, Source, Tile, Write, split_evenly};

use crate::Simd;
use crate::lists::{BAND_WORDS, Lists};
use crate::matrix::Line;
use crate::panels::{PANEL, PANEL_LINES, Panel, Panels, blocks, panels_of};
use crate::product::{Dense, Target, add_dense, add_sparse, add_sparse_unpacked};
use crate::states::Left;
use crate::transpose::transpose_band;

/// Rows whose lists are made at once; they stay in cache while the panels go by.
pub(crate) const ROW_BLOCK: usize = 128;
/// Panels of visible units whose sums stay in cache while the hidden units go by.
const PANEL_BLOCK: usize = 16;
/// Columns of dense states that stay in cache while the panels go by.
const DENSE_DEPTH: usize = 512;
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
    /// Weights that change before the next pass: each band is used while it is still in cache.
    TransposeAndDiscard,
    TransposeAndKeep,
}

/// Which terms of the input to sum.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Terms {
    All,
    /// The bias, and the first half of the hidden units.
    First,
    /// The other hidden units.
    Second,
}

pub(crate) struct Inputs<'a> {
    propagation: &'a Propagation<'a, Simd>,
    kernels: Kernels,
    routes: Vec<Route>,
    /// The first panel of the second half of the hidden units, if the halves are summed apart.
    middle: Option<usize>,
}

impl<'a> Inputs<'a> {
    pub(crate) fn new(kernels: Kernels, propagation: &'a Propagation<'a, Simd>, rows: usize) -> Self {
        let route = |source: &Source<Simd>| match source.direction {
            Direction::Up => Route::Up,
            Direction::Down if rows <= DOT_PRODUCT_ROWS => Route::DotProducts,
            Direction::Down if source.weights.lone_pass_down() && rows <= ROW_BLOCK => Route::TransposeAndDiscard,
            Direction::Down => Route::TransposeAndKeep,
        };
        // This depends on the shapes alone, since it settles the order of the additions.
        let middle = match propagation.sources {
            [Source { direction: Direction::Down, states, .. }]
                if (DOT_PRODUCT_ROWS + 1..=ROW_BLOCK.min(states.columns / 2)).contains(&rows)
                    && propagation.layer.width() > PANEL =>
            {
                split_evenly(states.columns.next_multiple_of(LANES), 2, PANEL).get(1).map(|half| half.start / PANEL)
            }
            _ => None,
        };
        Self { propagation, kernels, routes: propagation.sources.iter().map(route).collect(), middle }
    }

    /// Whether the input is the sum of [`Terms::First`] and [`Terms::Second`].
    pub(crate) fn has_halves(&self) -> bool {
        self.middle.is_some()
    }

    /// Whether the weights have just been written, and so lie in the caches of the threads that did it.
    pub(crate) fn are_fresh(&self) -> bool {
        self.routes.contains(&Route::TransposeAndDiscard)
    }

    /// About how many cycles each vector of the layer takes.
    pub(crate) fn cost(&self) -> usize {
        let cost = |(source, route): (&Source<Simd>, &Route)| match route {
            Route::Up | Route::TransposeAndKeep => source.states.cost(),
            Route::DotProducts | Route::TransposeAndDiscard => source.states.cost() + 2 * source.states.columns,
        };
        self.propagation.sources.iter().zip(&self.routes).map(cost).sum()
    }

    pub(crate) fn write(&self, tile: &mut Tile, terms: Terms) {
        let bias = self.propagation.bias;
        for (row, segment) in tile.rows.clone().zip(&mut tile.segments) {
            let bias: &[f32] = bytemuck::cast_slice(bias.row(if bias.rows == 1 { 0 } else { row }));
            let share = if terms == Terms::Second { 0.0 } else { 1.0 };
            self.kernels.add_scaled(segment, Write::Replace, share, &bias[tile.columns.clone()]);
        }
        for (first, segments) in tile.rows.clone().step_by(ROW_BLOCK).zip(tile.segments.chunks_mut(ROW_BLOCK)) {
            let mut block = Block {
                level: self.kernels.level(),
                rows: first..first + segments.len(),
                columns: &tile.columns,
                segments,
            };
            for (source, &route) in self.propagation.sources.iter().zip(&self.routes) {
                let (middle, end) = (self.middle.unwrap_or(0), source.states.columns.div_ceil(PANEL));
                let hidden = if terms == Terms::First { 0..middle } else { middle..end };
                SCRATCH.with_borrow_mut(|(lists, buffer)| match route {
                    Route::Up => block.add_upward(source, lists),
                    Route::DotProducts => block.add_dot_products(source),
                    Route::TransposeAndDiscard => block.add_downward(source, hidden, lists, Some(buffer)),
                    Route::TransposeAndKeep => block.add_downward(source, hidden, lists, None),
                });
            }
        }
    }
}

/// Some rows of a tile.
struct Block<'a, 'b> {
    level: Level,
    rows: Range<usize>,
    columns: &'a Range<usize>,
    segments: &'a mut [&'b mut [f32]],
}

impl Block<'_, '_> {
    /// Adds the product with one panel, of `dense` states if they are given and otherwise of `lists`.
    fn add(&mut self, number: usize, panel: Panel, dense: Option<Dense>, lists: &Lists) {
        let target = &mut Target::Segments(self.segments, number * PANEL - self.columns.start);
        match dense {
            Some(left) => add_dense(self.level, target, 0..self.rows.len(), left, panel),
            None => add_sparse(self.level, target, lists, &lists.spans, panel),
        }
    }

    fn add_upward(&mut self, Source { states, weights, .. }: &Source<Simd>, lists: &mut Lists) {
        match states.left_by_rows() {
            Left::Listed(entries) => lists.by_listed_row(entries, self.rows.clone()),
            Left::Indexed(matrix, index) => lists.by_row(self.level, matrix, index, self.rows.clone()),
            Left::Dense(matrix) => {
                for inner in blocks(0..matrix.columns, DENSE_DEPTH) {
                    let left = Some(Dense { skipped: inner.start, ..Dense::rows(matrix, self.rows.start) });
                    for number in panels_of(self.columns) {
                        self.add(number, weights.panels().panel(number).rows(inner.clone()), left, lists);
                    }
                }
                return;
            }
        }
        if states.rows == 1
            && self.columns.len() >= weights.columns
            && let Some((deferred, _)) = &mut *weights.deferred()
        {
            return deferred.pass_up(self.level, lists, self.segments[0]);
        }
        // One example reads too few of the weights to repay packing them.
        if let Some(matrix) = weights.only_plain().filter(|_| states.rows == 1) {
            return panels_of(self.columns).for_each(|number| {
                let target = &mut Target::Segments(self.segments, number * PANEL - self.columns.start);
                add_sparse_unpacked(self.level, target, lists, matrix, number);
            });
        }
        panels_of(self.columns).for_each(|number| self.add(number, weights.panels().panel(number), None, lists));
    }

    /// Adds the terms of some panels of `hidden` units. With a buffer, no transposed weights are kept.
    fn add_downward(
        &mut self,
        Source { states, weights, .. }: &Source<Simd>,
        hidden: Range<usize>,
        lists: &mut Lists,
        mut buffer: Option<&mut Vec<Line>>,
    ) {
        let deep = states.rows > ROW_BLOCK && matches!(states.left_by_rows(), Left::Dense(_));
        for visible in blocks(panels_of(self.columns), PANEL_BLOCK) {
            for band in blocks(hidden.clone(), if deep { DENSE_DEPTH / PANEL } else { BAND_WORDS }) {
                let (first, skipped) = (self.rows.start, band.start * PANEL);
                let mut dense = None;
                match states.left_by_rows() {
                    Left::Indexed(matrix, index) => {
                        lists.by_row_within(self.level, (matrix, index), self.rows.clone(), band.clone(), BAND_WORDS)
                    }
                    _ => dense = Some(Dense { skipped, ..Dense::rows(states.matrix(), first) }),
                }
                for number in visible.clone() {
                    let panel = match &mut buffer {
                        Some(buffer) => transpose_band(self.level, weights.panels(), number, band.clone(), buffer),
                        None => weights.transposed_panel(self.level, number).rows(skipped..band.end * PANEL),
                    };
                    self.add(number, panel, dense, lists);
                }
            }
        }
    }

    fn add_dot_products(&mut self, Source { states, weights, .. }: &Source<Simd>) {
        for (row, segment) in self.rows.clone().zip(&mut *self.segments) {
            add_dot_products(self.level, segment, self.columns, states.matrix().row(row), weights.panels());
        }
    }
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
