//! What a unit type is: its mean, its sample, its log-normaliser and its own energy.

use std::cell::RefCell;
use std::f32::consts::TAU;

use fearless_simd::{dispatch, prelude::*};

use super::math::{Vector, draw_binary, exp, lane_numbers, load, map, normal, sigmoid, softplus_sum, splat, store};
use super::{Kernels, LANES};
use crate::{Block, Layer, RowKey, Unit};

impl Kernels {
    /// The logistic function of every value.
    pub fn sigmoid(self, values: &mut [f32]) {
        dispatch!(self.0, simd => map(simd, values, #[inline(always)] |_, input| sigmoid(input)));
    }

    /// Turns the inputs of the columns of `layer` from `first` into means.
    pub fn activate(self, values: &mut [f32], layer: &Layer, first: usize) {
        // A label's posterior, which needs no copy.
        if let ([Block { unit: Unit::Categorical, columns }], 0) = (layer.blocks(), first)
            && columns.len() <= LANES
        {
            return dispatch!(self.0, simd => store(short_softmax(load(simd, values, 0.0), columns.len()), values));
        }
        let elementwise = |unit, values: &mut [f32], _| {
            if unit == Unit::Binary {
                self.sigmoid(values);
            }
        };
        by_block(values, layer, first, elementwise, |inputs, length, means, _| {
            dispatch!(self.0, simd => softmax(simd, inputs, length, means));
        });
    }

    /// Turns the means of the columns of `layer` from `first` into a sample.
    pub fn sample(self, values: &mut [f32], layer: &Layer, first: usize, key: RowKey) {
        let elementwise = |unit, values: &mut [f32], first: usize| match unit {
            Unit::Binary => dispatch!(self.0, simd => map(simd, values, #[inline(always)] |at, mean| {
                draw_binary(mean, key, first + at).select(splat(simd, 1.0), splat(simd, 0.0))
            })),
            _ => dispatch!(self.0, simd => {
                map(simd, values, #[inline(always)] |at, mean| mean + normal(simd, key, first + at));
            }),
        };
        by_block(values, layer, first, elementwise, |means, length, states, first| {
            dispatch!(self.0, simd => draw_category(simd, means, length, states, key.uniform(first)));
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
            sum + product.ln() as f32
        };
        layer.blocks().chunks(16).map(of_blocks).sum()
    }

    /// The energy that the units of `layer` have of their own.
    pub(crate) fn own_energy(self, states: &[f32], layer: &Layer) -> f32 {
        let gaussians = layer.blocks().iter().filter(|block| block.unit == Unit::Gaussian);
        gaussians.map(|block| &states[block.columns.clone()]).map(|states| 0.5 * self.dot(states, states)).sum()
    }
}

thread_local! {
    static ORIGINAL: RefCell<Vec<f32>> = const { RefCell::new(Vec::new()) };
}

/// Rewrites each block of a row, left to right. Both functions are told the block's first column.
///
/// A categorical block is seldom a whole number of vectors, and partial ones are slow. So it reads from a
/// padded copy of the row, and may write past its end, over blocks that are yet to be written.
#[inline]
fn by_block(
    values: &mut [f32],
    layer: &Layer,
    first: usize,
    elementwise: impl Fn(Unit, &mut [f32], usize),
    categorical: impl Fn(&[f32], usize, &mut [f32], usize),
) {
    let blocks = layer.within(first..first + values.len());
    if !layer.has(Unit::Categorical) {
        return blocks.for_each(|Block { unit, columns }| {
            elementwise(unit, &mut values[columns.clone()], first + columns.start)
        });
    }
    ORIGINAL.with_borrow_mut(|original| {
        original.clear();
        original.extend_from_slice(values);
        original.extend([0.0; LANES]);
        for Block { unit, columns } in blocks {
            if unit == Unit::Categorical {
                categorical(
                    &original[columns.start..],
                    columns.len(),
                    &mut values[columns.start..],
                    first + columns.start,
                );
            } else {
                values[columns.clone()].copy_from_slice(&original[columns.clone()]);
                elementwise(unit, &mut values[columns.clone()], first + columns.start);
            }
        }
    });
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
fn short_softmax<S: Simd>(inputs: Vector<S>, length: usize) -> Vector<S> {
    let inputs = first_lanes(inputs, length, f32::MIN);
    let odds = first_lanes(exp(inputs - inputs.reduce_max()), length, 0.0);
    odds / odds.reduce_sum()
}

#[inline(always)]
fn softmax<S: Simd>(simd: S, inputs: &[f32], length: usize, means: &mut [f32]) {
    if length <= LANES {
        return store(short_softmax(load(simd, inputs, 0.0), length), means);
    }
    let (largest, sum) = shifted_exp_sum(simd, inputs, length, 1.0);
    for at in (0..length).step_by(LANES) {
        store(exp(load(simd, &inputs[at..], 0.0) - largest) / sum, &mut means[at..]);
    }
}

/// Writes the one-hot category whose share of the probabilities holds `uniform`.
#[inline(always)]
fn draw_category<S: Simd>(simd: S, probabilities: &[f32], length: usize, states: &mut [f32], uniform: f32) {
    let (mut before, mut category) = (0.0, 0);
    for at in (0..length).step_by(LANES) {
        let mut sums = first_lanes(load(simd, &probabilities[at..], 0.0), length - at, 0.0);
        sums += sums.shift_elements_right::<1>(0.0);
        sums += sums.shift_elements_right::<2>(0.0);
        sums += sums.shift_elements_right::<4>(0.0);
        sums += sums.shift_elements_right::<8>(0.0);
        category += (sums + before).simd_le(uniform).to_bitmask().count_ones();
        before += sums[LANES - 1];
    }
    // The total may round to just under 1.
    let category = category.min(length as u32 - 1);
    for at in (0..length).step_by(LANES) {
        store(
            (lane_numbers(simd) + at as u32).simd_eq(category).select(splat(simd, 1.0), splat(simd, 0.0)),
            &mut states[at..],
        );
    }
}
