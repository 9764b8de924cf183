//! What a unit type is: its mean, its sample, its log-normaliser and its own energy.

use std::f32::consts::TAU;
use std::ops::Range;

use fearless_simd::{dispatch, prelude::*, u32x16};

use super::columns::Column;
use super::math::{Vector, exp, lane_numbers, load, map, sigmoid, softplus_sum, splat, store};
use super::random::{Cells, keys_of_rows};
use super::{Kernels, LANES};
use crate::{Block, Draw, Layer, RowKey, Unit};

/// What is to become of the values of some units.
#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    /// Whether they are inputs, to be turned into means.
    pub activate: bool,
    /// The random numbers that then turn means into a sample.
    pub draw: Option<Draw>,
}

/// Whether a block is best taken a row at a time.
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

    /// Rewrites some `columns` of `layer`, in up to [`LANES`] rows that start at the first of them.
    /// A row may go on past the last, which is faster, and is left as it is there.
    pub fn convert(
        self,
        rows: &mut [&mut [f32]],
        layer: &Layer,
        columns: Range<usize>,
        Conversion { activate, draw }: Conversion,
    ) {
        assert!(rows.len() <= LANES, "more rows than a vector has lanes");
        let blocks = || layer.within(columns.clone());
        let activate = activate && blocks().any(|block| block.unit != Unit::Gaussian);
        if !activate && draw.is_none() {
            return;
        }
        // A label's posterior often has a single row.
        if let ([Block { unit: Unit::Categorical, .. }], ..=LANES, None) = (layer.blocks(), columns.len(), draw) {
            return dispatch!(self.0, simd => for row in rows {
                short_softmax(simd, row, columns.len());
            });
        }
        let (conversion, mut done) = (Conversion { activate, draw }, 0);
        for block in blocks().filter(is_wide) {
            self.convert_narrow(rows, layer, columns.start, done..block.columns.start, conversion);
            self.convert_wide(rows, &block, columns.start, conversion);
            done = block.columns.end;
        }
        self.convert_narrow(rows, layer, columns.start, done..columns.len(), conversion);
    }

    /// Converts one block, in rows that start at the column `first` of their layer.
    fn convert_wide(self, rows: &mut [&mut [f32]], block: &Block, first: usize, conversion: Conversion) {
        for (index, row) in rows.iter_mut().map(|row| &mut row[block.columns.clone()]).enumerate() {
            if conversion.activate && block.unit == Unit::Binary {
                self.sigmoid(row);
            }
            if let Some(draw) = conversion.draw {
                self.sample_row(row, block.unit, first + block.columns.start, draw.row(index));
            }
        }
    }

    /// Converts the blocks in some `places` of up to a vector of rows, which start at the column `first` of `layer`.
    fn convert_narrow(
        self,
        rows: &mut [&mut [f32]],
        layer: &Layer,
        first: usize,
        places: Range<usize>,
        Conversion { activate, draw }: Conversion,
    ) {
        if places.is_empty() {
            return;
        }
        let columns = first + places.start..first + places.end;
        self.by_columns(rows, places, |values| {
            dispatch!(self.0, simd => {
                let keys = draw.map(#[inline(always)] |draw| keys_of_rows(simd, draw));
                for Block { unit, columns: own } in layer.within(columns.clone()) {
                    let (first, values) = (columns.start + own.start, &mut values[own]);
                    if activate {
                        activate_columns(simd, unit, values);
                    }
                    if let Some(keys) = keys {
                        sample_columns(simd, unit, first, values, keys);
                    }
                }
            })
        });
    }

    fn sample_row(self, means: &mut [f32], unit: Unit, first: usize, key: RowKey) {
        dispatch!(self.0, simd => match unit {
            Unit::Binary => map(simd, means, #[inline(always)] |at, mean| draw_bit(mean, Cells::of_row(simd, key, first + at))),
            _ => map(simd, means, #[inline(always)] |at, mean| mean + Cells::of_row(simd, key, first + at).normal()),
        });
    }

    /// The logarithm of the sum, over the states of `layer`, of exp(`beta` · `row` · state − own energy).
    pub(crate) fn log_normaliser(self, row: &[f32], layer: &Layer, beta: f32) -> f32 {
        // Each is a term, plus the logarithm of a factor. A few factors share one logarithm.
        let of_block = |block: &Block| {
            let inputs = &row[block.columns.clone()];
            match block.unit {
                Unit::Binary => (
                    dispatch!(self.0, simd => softplus_sum(simd, [inputs], #[inline(always)] |[input]| input * beta)),
                    1.0,
                ),
                Unit::Gaussian => {
                    (0.5 * (beta * beta * self.dot(inputs, inputs) + inputs.len() as f32 * TAU.ln()), 1.0)
                }
                Unit::Categorical => dispatch!(self.0, simd => {
                    let (largest, sum) = shifted_exp_sum(simd, &row[block.columns.start..], inputs.len(), beta);
                    (beta * largest, f64::from(sum))
                }),
            }
        };
        let of_blocks = |blocks: &[Block]| {
            let (sum, product) = blocks.iter().map(of_block).fold((0.0, 1.0), |a, b| (a.0 + b.0, a.1 * b.1));
            if product == 1.0 { sum } else { sum + product.ln() as f32 }
        };
        layer.blocks().chunks(16).map(of_blocks).sum()
    }

    /// The energy that the units of `layer` have of their own.
    pub(crate) fn own_energy(self, states: &[f32], layer: &Layer) -> f32 {
        let gaussians = layer.blocks().iter().filter(|block| block.unit == Unit::Gaussian);
        gaussians.map(|block| &states[block.columns.clone()]).map(|states| 0.5 * self.dot(states, states)).sum()
    }
}

/// `vector` in the lanes before `count`, and `filler` in the others.
#[inline(always)]
fn first_lanes<S: Simd>(vector: Vector<S>, count: usize, filler: f32) -> Vector<S> {
    lane_numbers(vector.token()).simd_lt(count as u32).select(vector, splat(vector.token(), filler))
}

/// The largest of the first `length` inputs, and their Σ exp(`beta` · (input − largest)).
#[inline(always)]
fn shifted_exp_sum<S: Simd>(simd: S, inputs: &[f32], length: usize, beta: f32) -> (f32, f32) {
    if length <= LANES {
        let inputs = load(simd, inputs, 0.0);
        let largest = first_lanes(inputs, length, f32::MIN).reduce_max();
        return (largest, first_lanes(exp((inputs - largest) * beta), length, 0.0).reduce_sum());
    }
    let (mut largest, mut sum) = (splat(simd, f32::MIN), splat(simd, 0.0));
    for at in (0..length).step_by(LANES) {
        largest = largest.max(first_lanes(load(simd, &inputs[at..], 0.0), length - at, f32::MIN));
    }
    let largest = largest.reduce_max();
    for at in (0..length).step_by(LANES) {
        sum += first_lanes(exp((load(simd, &inputs[at..], 0.0) - largest) * beta), length - at, 0.0);
    }
    (largest, sum.reduce_sum())
}

#[inline(always)]
fn short_softmax<S: Simd>(simd: S, row: &mut [f32], length: usize) {
    let all = load(simd, row, 0.0);
    let inputs = first_lanes(all, length, f32::MIN);
    let odds = first_lanes(exp(inputs - inputs.reduce_max()), length, 0.0);
    store(lane_numbers(simd).simd_lt(length as u32).select(odds / odds.reduce_sum(), all), row);
}

#[inline(always)]
fn activate_columns<S: Simd>(simd: S, unit: Unit, columns: &mut [Column]) {
    match unit {
        Unit::Gaussian => {}
        Unit::Binary => {
            for column in columns {
                sigmoid(column.load(simd)).store_array(&mut column.0);
            }
        }
        Unit::Categorical => {
            let (mut largest, mut sum) = (splat(simd, f32::MIN), splat(simd, 0.0));
            for column in &*columns {
                largest = largest.max(column.load(simd));
            }
            for column in &mut *columns {
                let odds = exp(column.load(simd) - largest);
                odds.store_array(&mut column.0);
                sum += odds;
            }
            let share = splat(simd, 1.0) / sum;
            for column in columns {
                (column.load(simd) * share).store_array(&mut column.0);
            }
        }
    }
}

#[inline(always)]
fn draw_bit<S: Simd>(mean: Vector<S>, cells: Cells<S>) -> Vector<S> {
    cells.uniform().simd_lt(mean).select(splat(mean.token(), 1.0), splat(mean.token(), 0.0))
}

#[inline(always)]
fn sample_columns<S: Simd>(simd: S, unit: Unit, first: usize, columns: &mut [Column], keys: [u32x16<S>; 2]) {
    if unit != Unit::Categorical {
        for (column, number) in columns.iter_mut().zip(first..) {
            let (mean, cells) = (column.load(simd), Cells::of_column(keys, number));
            if unit == Unit::Binary { draw_bit(mean, cells) } else { mean + cells.normal() }.store_array(&mut column.0);
        }
        return;
    }
    // The category whose share of the probabilities holds the uniform number. The total may round to just under 1,
    // so the last takes whatever is left.
    let (last, others) = columns.split_last_mut().expect("a block has columns");
    let (uniform, mut total, mut undecided) =
        (Cells::of_column(keys, first).uniform(), splat(simd, 0.0), splat(simd, 1.0));
    for column in others {
        total += column.load(simd);
        let left = total.simd_le(uniform).select(undecided, splat(simd, 0.0));
        (undecided - left).store_array(&mut column.0);
        undecided = left;
    }
    undecided.store_array(&mut last.0);
}
