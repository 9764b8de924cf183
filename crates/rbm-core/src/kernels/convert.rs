//! Turns the inputs of a layer's units into their means, variances or samples.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*, u32x16};

use super::categorical;
use super::columns::Column;
use super::lanes::Lanes;
use super::level::{Kernels, LANES};
use super::math::{map, sigmoid, store};
use super::random::{Cells, keys_of_rows};
use crate::unit::{Distribution, Parameters};
use crate::{Block, Draw, Layer, RowKey, Unit, Units, by_unit};

/// About so many columns of a vector of rows fit the nearest cache.
const COLUMNS_IN_CACHE: usize = 192;

/// What is to become of the inputs of some units.
#[derive(Clone, Copy, Debug)]
pub enum Conversion {
    /// The means of the units, given their inputs.
    Means,
    /// The variances of the units, given their inputs.
    Variances,
    /// A sample, from these random numbers.
    Samples(Draw),
}

impl Conversion {
    /// This conversion, for the rows from `top` down.
    pub fn below(self, top: usize) -> Self {
        match self {
            Self::Samples(draw) => Self::Samples(draw.below(top)),
            Self::Means | Self::Variances => self,
        }
    }
}

/// Whether a block is best taken along its rows.
///
/// In most tables the blocks are too narrow to fill a vector, and a softmax would wait on sums across its lanes.
/// So those take a vector of rows at a time.
fn is_wide(block: &Block) -> bool {
    block.unit != Unit::Categorical && block.columns.len() >= LANES
}

impl Kernels {
    /// The logistic function of every value.
    pub fn sigmoid(self, values: &mut [f32]) {
        dispatch!(self.0, simd => map(simd, values, #[inline(always)] |_, input| sigmoid(input)));
    }

    /// Rewrites some `columns` of a layer, in up to [`LANES`] rows that start at the first of those columns.
    /// A row may go on past the last, which is faster, and is left as it is there.
    pub fn convert(self, rows: &mut [&mut [f32]], units: Units<[f32]>, columns: Range<usize>, conversion: Conversion) {
        assert!(rows.len() <= LANES, "more rows than a vector has lanes");
        let blocks = || units.layer.within(columns.clone());
        let are_means = matches!(conversion, Conversion::Means);
        // The mean of a standard Gaussian unit is its input.
        let stays = |block: &Block| are_means && block.unit == Unit::Gaussian && units.potential.is_none();
        if blocks().all(|block| stays(&block)) {
            return;
        }
        // A label's posterior often has a single row.
        if are_means
            && columns.len() <= LANES
            && let [Block { unit: Unit::Categorical, .. }] = units.layer.blocks()
        {
            return dispatch!(self.0, simd => for row in rows {
                categorical::short_softmax(simd, row, columns.len());
            });
        }
        let mut done = 0;
        for block in blocks() {
            if is_wide(&block) {
                self.convert_narrow(rows, units, columns.start, done..block.columns.start, conversion);
                if !stays(&block) {
                    self.convert_wide(rows, units, columns.start, &block, conversion);
                }
                done = block.columns.end;
            } else if block.columns.end - done >= COLUMNS_IN_CACHE {
                self.convert_narrow(rows, units, columns.start, done..block.columns.end, conversion);
                done = block.columns.end;
            }
        }
        self.convert_narrow(rows, units, columns.start, done..columns.len(), conversion);
    }

    /// Converts one block, in rows that start at the column `first` of their layer.
    fn convert_wide(
        self,
        rows: &mut [&mut [f32]],
        units: Units<[f32]>,
        first: usize,
        block: &Block,
        conversion: Conversion,
    ) {
        let places = block.columns.clone();
        if let (Unit::Binary, Conversion::Means) = (block.unit, conversion) {
            return rows.iter_mut().for_each(|row| self.sigmoid(&mut row[places.clone()]));
        }
        by_unit!(
            block.unit,
            D => dispatch!(self.0, simd => convert_rows::<_, D>(simd, rows, units, first, places, conversion)),
            Categorical => unreachable!("a categorical block is never wide")
        );
    }

    /// Converts the blocks in some `places` of up to a vector of rows, which start at the column `first` of their layer.
    fn convert_narrow(
        self,
        rows: &mut [&mut [f32]],
        units: Units<[f32]>,
        first: usize,
        places: Range<usize>,
        conversion: Conversion,
    ) {
        if places.is_empty() {
            return;
        }
        let columns = first + places.start..first + places.end;
        if let Conversion::Samples(draw) = conversion
            && units.layer.within(columns.clone()).all(|block| block.unit == Unit::Categorical)
        {
            return self.draw_categories(rows, units.layer, columns, places, draw);
        }
        self.by_columns(rows, places, |values| {
            dispatch!(self.0, simd => {
                let keys = match conversion {
                    Conversion::Samples(draw) => keys_of_rows(simd, draw),
                    Conversion::Means | Conversion::Variances => [u32x16::splat(simd, 0); 2],
                };
                for block in units.layer.within(columns.clone()) {
                    let first = columns.start + block.columns.start;
                    let values = &mut values[block.columns];
                    by_unit!(
                        block.unit,
                        D => convert_columns::<_, D>(simd, values, units, first, keys, conversion),
                        Categorical => match conversion {
                            Conversion::Means => categorical::means(simd, values),
                            Conversion::Variances => categorical::variances(simd, values),
                            Conversion::Samples(_) => {
                                categorical::draw(simd, values, Cells::of_column(keys, first).uniform())
                            }
                        }
                    );
                }
            })
        });
    }

    /// Draws the categorical units in some `columns` of a layer, which are in these `places` of the rows. Setting a few
    /// ones costs less than turning every column back.
    fn draw_categories(
        self,
        rows: &mut [&mut [f32]],
        layer: &Layer,
        columns: Range<usize>,
        places: Range<usize>,
        draw: Draw,
    ) {
        self.with_columns(rows, places.clone(), |values, rows| {
            rows.iter_mut().for_each(|row| row[places.clone()].fill(0.0));
            dispatch!(self.0, simd => {
                let keys = keys_of_rows(simd, draw);
                for Block { columns: own, .. } in layer.within(columns.clone()) {
                    let uniform = Cells::of_column(keys, columns.start + own.start).uniform();
                    let categories = categorical::choose(simd, &mut values[own.clone()], uniform);
                    for (row, category) in rows.iter_mut().zip(categories.to_array()) {
                        row[places.start + own.start + category as usize] = 1.0;
                    }
                }
            })
        });
    }
}

/// Converts some `places` of rows that start at the column `first` of their layer.
#[inline(always)]
fn convert_rows<S: Simd, D: Distribution>(
    simd: S,
    rows: &mut [&mut [f32]],
    units: Units<[f32]>,
    first: usize,
    places: Range<usize>,
    conversion: Conversion,
) {
    let mut keys = [RowKey { low: 0, high: 0 }; LANES];
    if let Conversion::Samples(draw) = conversion {
        keys[..rows.len()].iter_mut().enumerate().for_each(|(row, key)| *key = draw.row(row));
    }
    // Going down the rows, the loops keep what follows from a vector of parameters.
    for at in places.clone().step_by(LANES) {
        let parameters = Lanes::parameters_from(simd, units, first + at);
        let segments = rows.iter_mut().map(|row| &mut row[at..places.end]);
        match conversion {
            Conversion::Means => {
                for values in segments {
                    store(D::mean(parameters, Lanes::load(simd, values)).0, values);
                }
            }
            Conversion::Variances => {
                for values in segments {
                    store(D::variance(parameters, Lanes::load(simd, values)).0, values);
                }
            }
            Conversion::Samples(_) => {
                for (values, &key) in segments.zip(&keys) {
                    let cells = Cells::of_row(simd, key, first + at);
                    store(draw::<S, D>(parameters, Lanes::load(simd, values), cells).0, values);
                }
            }
        }
    }
}

/// Converts the units from the column `first` of their layer, in the rows that have these `keys`.
#[inline(always)]
fn convert_columns<S: Simd, D: Distribution>(
    simd: S,
    columns: &mut [Column],
    units: Units<[f32]>,
    first: usize,
    keys: [u32x16<S>; 2],
    conversion: Conversion,
) {
    for (column, number) in columns.iter_mut().zip(first..) {
        let parameters = Lanes::parameters_of(simd, units, number);
        let input = Lanes(column.load(simd));
        let result = match conversion {
            Conversion::Means => D::mean(parameters, input),
            Conversion::Variances => D::variance(parameters, input),
            Conversion::Samples(_) => draw::<S, D>(parameters, input, Cells::of_column(keys, number)),
        };
        result.0.store_array(&mut column.0);
    }
}

#[inline(always)]
fn draw<S: Simd, D: Distribution>(parameters: Parameters<Lanes<S>>, input: Lanes<S>, cells: Cells<S>) -> Lanes<S> {
    D::draw(
        parameters,
        input,
        #[inline(always)]
        |stream| cells.stream(stream),
    )
}
