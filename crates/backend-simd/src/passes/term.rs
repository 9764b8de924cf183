//! The product of one source with a group of panels, by whichever kernel suits it.

use std::cell::RefCell;
use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use rbm_core::{Direction, Propagation, Source, Write};

use crate::forms::recall::Pass;
use crate::forms::states::Left;
use crate::products::bits::{Bits, add_by_bits};
use crate::products::dense::{Dense, Layout, Target, add_dense};
use crate::products::rounded::add_rounded;
use crate::products::sparse::{add_sparse, add_sparse_unpacked};
use crate::simd::Simd;
use crate::storage::index::Indexed;
use crate::storage::line::{CYCLES_TO_MOVE_A_LINE, Line, PANEL_LINES};
use crate::storage::lists::Lists;
use crate::storage::panels::{Group, PANEL, Panel, Panels, blocks};
use crate::storage::rounded::Rounded;
use crate::storage::transpose::transpose_band;

/// Rows whose sums stay in cache while the weights go by.
pub(crate) const ROW_BLOCK: usize = 128;
/// Words of dense states whose rows of a panel stay in cache while the states' rows go by.
const DENSE_BAND_WORDS: usize = 8;
/// Up to this many rows, dot products cost less than transposing the weights.
pub(crate) const DOT_PRODUCT_ROWS: usize = 2;
/// Fewer rows do not repay rounding the weights.
const ROWS_TO_ROUND_FOR: usize = 16;
/// Sums over fewer units have little to gain, and so keep their exact weights.
const UNITS_TO_ROUND_FOR: usize = 32;

thread_local! {
    /// Room for weights that are rounded for one pass.
    static ROUNDED: RefCell<Box<Rounded>> = RefCell::new(Box::new(Rounded::EMPTY));
}

/// How a source reaches the panels that it needs.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    Up,
    DotProducts,
    /// Transpose one band at a time and use it while it is in cache, since the weights change before the next pass.
    TransposeAndDiscard,
    TransposeAndKeep,
}

/// The product of some columns of a source.
#[derive(Clone)]
pub(crate) struct Term<'a> {
    source: &'a Source<'a, Simd>,
    left: Left<'a>,
    route: Route,
    /// The columns, in words of the index.
    pub words: Range<usize>,
    /// How many words of the index are summed at once.
    band: usize,
    /// Whether the states are turned into lists first.
    listed: bool,
    /// Whether they meet the weights in 16 bits.
    is_rounded: bool,
    /// The product with every panel, if [`Self::pass_through_deferred`] has made it.
    product: Option<Vec<f32>>,
}

impl<'a> Term<'a> {
    /// The term of the source at index `place` among those of a `propagation`.
    pub(crate) fn new(
        source: &'a Source<'a, Simd>,
        pass: Pass<'a>,
        place: usize,
        propagation: &Propagation<Simd>,
    ) -> Self {
        let columns = propagation.units.layer.width();
        let rows = source.states.rows;
        let words = source.states.columns.div_ceil(PANEL);
        let is_lone = source.direction == Direction::Down && source.weights.note_pass_down();
        let route = match (source.direction, pass) {
            (Direction::Up, _) => Route::Up,
            (_, Pass::Forgotten) if rows <= DOT_PRODUCT_ROWS => Route::DotProducts,
            (_, Pass::Forgotten) if is_lone && rows <= ROW_BLOCK => Route::TransposeAndDiscard,
            _ => Route::TransposeAndKeep,
        };
        let may_round = propagation.may_round
            && rows >= ROWS_TO_ROUND_FOR
            && source.states.columns >= UNITS_TO_ROUND_FOR
            && columns > PANEL;
        let left = match (pass, source.states.left_for(columns)) {
            (Pass::Changes(earlier), _) => source.states.changes(&earlier[place]),
            (_, Left::Listed(_)) if route != Route::Up => Left::Dense(source.states.matrix()),
            (_, left) => left,
        };
        // Which way the weights are transposed depends on earlier passes, so both must add in the same order.
        let in_short_bands = route != Route::Up && matches!(pass, Pass::Forgotten) && rows <= ROW_BLOCK;
        let listed = match left {
            Left::Listed(_) => true,
            Left::Indexed(Indexed { index, earlier: None, .. }) if route == Route::Up => rows == 1 || index.is_thin(),
            _ => false,
        };
        let band = match left {
            Left::Dense(_) if in_short_bands => 2,
            Left::Dense(_) => DENSE_BAND_WORDS,
            _ if in_short_bands => 1,
            _ => words.max(1),
        };
        let is_rounded = may_round && !listed && matches!(left, Left::Indexed(left) if left.index.binary());
        Self { source, left, route, words: 0..words, band, listed, is_rounded, product: None }
    }

    /// Whether the weights have just been written, and so lie in the caches of the threads that did it.
    pub(crate) fn is_fresh(&self) -> bool {
        self.route == Route::TransposeAndDiscard
    }

    /// About how many cycles all of the source takes for each vector of the layer.
    pub(crate) fn cost(&self) -> usize {
        let states = self.source.states;
        match self.route {
            _ if self.product.is_some() => 0,
            Route::Up | Route::TransposeAndKeep => states.cost(),
            Route::DotProducts | Route::TransposeAndDiscard => states.cost() + 2 * states.columns,
        }
    }

    /// The extra cycles for each vector if threads divide the layer, since other cores must then fetch the weights.
    pub(crate) fn cost_of_sharing(&self) -> usize {
        if self.is_fresh() { self.source.states.columns * CYCLES_TO_MOVE_A_LINE / 2 } else { 0 }
    }

    /// Makes the whole product now if the weights have updates pending, since one thread alone must apply them.
    pub(crate) fn pass_through_deferred(&mut self, level: Level, lists: &mut Lists) {
        if self.listed
            && self.source.states.rows == 1
            && let Some(deferred) = &mut *self.source.weights.deferred()
        {
            self.list(level, 0..1, lists);
            self.product = Some(deferred.pass_up(lists));
        }
    }

    /// Makes any lists that [`Self::add`] needs for these rows.
    pub(crate) fn list(&self, level: Level, rows: Range<usize>, lists: &mut Lists) {
        match self.left {
            _ if self.product.is_some() => {}
            Left::Listed(entries) => lists.by_listed_row(entries, rows),
            Left::Indexed(indexed) if self.listed => lists.by_row(level, indexed, rows),
            _ => {}
        }
    }

    /// Puts these rows of the products with a group of panels, from the `first`, into their sums.
    pub(crate) fn add(
        &self,
        level: Level,
        (rows, first): (Range<usize>, usize),
        lists: &Lists,
        transposed: &mut Group<Vec<Line>>,
        (sums, mut write): (&mut Group<&mut [Line]>, Write),
    ) {
        let Source { states, weights, .. } = self.source;
        let count = sums.iter().filter(|sums| !sums.is_empty()).count();
        if write == Write::Replace && (self.listed || self.route == Route::DotProducts || self.words.is_empty()) {
            sums.iter_mut().for_each(|sums| sums.fill(Line::ZERO));
        }
        if self.listed {
            return self.add_listed(level, lists, first, &mut sums[..count]);
        }
        if let (true, Left::Indexed(left)) = (self.is_rounded, self.left) {
            for (first, sums) in (first..).step_by(2).zip(sums[..count].chunks_mut(2)) {
                let bits = Bits { left, rows: rows.clone(), words: self.words.clone(), write };
                self.add_rounded(level, bits, first, &mut transposed[0], sums);
            }
            return;
        }
        if self.route == Route::DotProducts {
            for (number, sums) in (first..).zip(&mut sums[..count]) {
                let width = sums.len() / rows.len();
                for (row, sums) in rows.clone().zip(sums.chunks_mut(width)) {
                    add_dot_products(level, sums, number, states.matrix().row(row), weights.panels());
                }
            }
            return;
        }
        for words in blocks(self.words.clone(), self.band) {
            let inner = words.start * PANEL..words.end * PANEL;
            let mut panels = [Panel::EMPTY; _];
            for ((number, panel), buffer) in (first..).zip(&mut panels[..count]).zip(&mut *transposed) {
                *panel = match self.route {
                    Route::TransposeAndDiscard => {
                        transpose_band(level, weights.panels(), number, words.clone(), buffer)
                    }
                    Route::TransposeAndKeep => weights.transposed_panel(level, number).rows(inner.clone()),
                    _ => weights.panels().panel(number).rows(inner.clone()),
                };
                if let Left::Dense(matrix) = self.left {
                    let layout = Layout::Rows { word: words.start, index: states.index() };
                    let left = Dense { matrix, layout, first: rows.start };
                    let target = &mut Target::Panel(sums[number - first], 0);
                    add_dense(level, target, (write, 1.0), 0..rows.len(), left, *panel);
                }
            }
            if let Left::Indexed(left) = self.left {
                add_by_bits(level, sums, &Bits { left, rows: rows.clone(), words, write }, &panels);
            }
            write = Write::Add;
        }
    }

    /// Puts the products with one or two panels, from the `first`, into their sums.
    fn add_rounded(
        &self,
        level: Level,
        mut bits: Bits,
        first: usize,
        buffer: &mut Vec<Line>,
        sums: &mut [&mut [Line]],
    ) {
        let &Source { weights, direction, .. } = self.source;
        let kept = (!self.is_fresh()).then(|| weights.rounded(level, direction, first, buffer));
        ROUNDED.with_borrow_mut(|room| {
            for word in self.words.clone() {
                if kept.is_none() {
                    weights.round(level, direction, [first, word], buffer, room);
                }
                let rounded = kept.map_or(&**room, |kept| &kept[word]);
                bits.words = word..word + 1;
                add_rounded(level, sums, &bits, rounded);
                bits.write = Write::Add;
                for (place, sums) in sums.iter_mut().enumerate().filter(|&(place, _)| rounded.quanta[place].is_none()) {
                    let exact = weights.word_of_panel(level, direction, [first + place, word], buffer);
                    add_by_bits(level, &mut [sums, &mut [], &mut []], &bits, &[exact, Panel::EMPTY, Panel::EMPTY]);
                }
            }
        });
    }

    fn add_listed(&self, level: Level, lists: &Lists, first: usize, sums: &mut [&mut [Line]]) {
        let Source { states, weights, .. } = self.source;
        for (number, sums) in (first..).zip(sums) {
            // One example reads too few of the weights to repay packing them.
            match (&self.product, weights.only_plain().filter(|_| states.rows == 1)) {
                (Some(product), _) => {
                    let sums: &mut [f32] = bytemuck::cast_slice_mut(sums);
                    sums.iter_mut().zip(&product[number * PANEL..]).for_each(|(sum, value)| *sum += value);
                }
                (None, Some(matrix)) => add_sparse_unpacked(level, sums, lists, matrix, number),
                (None, None) => add_sparse(level, sums, lists, weights.panels().panel(number)),
            }
        }
    }
}

/// Adds to `sums` the products of `hidden` with a panel's worth of rows of the weights.
fn add_dot_products(level: Level, sums: &mut [Line], number: usize, hidden: &[Line], weights: &Panels) {
    dispatch!(level, simd => {
        let mut partial = [f32x16::splat(simd, 0.0); PANEL];
        for (panel, hidden) in weights.iter().zip(hidden.chunks(PANEL_LINES)) {
            let rows = panel.lines[number * PANEL * panel.width..].chunks_exact(panel.width);
            for (partial, row) in partial.iter_mut().zip(rows) {
                for (weights, hidden) in row.iter().zip(hidden) {
                    *partial = weights.load(simd).mul_add(hidden.load(simd), *partial);
                }
            }
        }
        for (sum, partial) in bytemuck::cast_slice_mut::<_, f32>(sums).iter_mut().zip(partial) {
            *sum += partial.reduce_sum();
        }
    });
}
