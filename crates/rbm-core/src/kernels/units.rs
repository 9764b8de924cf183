//! What a unit type is: its mean, its sample, its log-normaliser and its own energy.

use fearless_simd::{dispatch, prelude::*};

use super::math::{exp, lane_numbers, load, map, normal, sigmoid, softplus_sum, splat, uniform};
use super::{Kernels, LANES};
use crate::{Block, Layer, RowKey, Unit};

impl Kernels {
    /// The logistic function of every value.
    pub fn sigmoid(self, values: &mut [f32]) {
        dispatch!(self.0, simd => map(simd, values, #[inline(always)] |_, input| sigmoid(input)));
    }

    /// Turns the inputs of the columns of `layer` from `first` into means.
    pub fn activate(self, values: &mut [f32], layer: &Layer, first: usize) {
        for Block { unit, columns } in layer.within(first..first + values.len()) {
            let values = &mut values[columns];
            match unit {
                Unit::Binary => self.sigmoid(values),
                Unit::Gaussian => {}
                Unit::Categorical => dispatch!(self.0, simd => softmax(simd, values)),
            }
        }
    }

    /// Turns the means of the columns of `layer` from `first` into a sample.
    pub fn sample(self, values: &mut [f32], layer: &Layer, first: usize, key: RowKey) {
        for Block { unit, columns } in layer.within(first..first + values.len()) {
            let first = first + columns.start;
            let values = &mut values[columns];
            match unit {
                Unit::Binary => dispatch!(self.0, simd => map(simd, values, #[inline(always)] |at, mean| {
                    uniform(simd, key, first + at).simd_lt(mean).select(splat(simd, 1.0), splat(simd, 0.0))
                })),
                Unit::Gaussian => dispatch!(self.0, simd => {
                    map(simd, values, #[inline(always)] |at, mean| mean + normal(simd, key, first + at));
                }),
                Unit::Categorical => draw_category(values, key.uniform(first)),
            }
        }
    }

    /// The logarithm of the sum, over the states of `layer`, of exp(`beta` · inputs · state − own energy).
    pub fn log_normaliser(self, inputs: &[f32], layer: &Layer, beta: f32) -> f32 {
        let of_block = |block: &Block| {
            let inputs = &inputs[block.columns.clone()];
            match block.unit {
                Unit::Binary => dispatch!(self.0, simd => {
                    softplus_sum(simd, inputs.len(), #[inline(always)] |at| load(simd, &inputs[at..], 0.0) * beta)
                }),
                Unit::Gaussian => {
                    0.5 * (beta * beta * self.dot(inputs, inputs) + inputs.len() as f32 * std::f32::consts::TAU.ln())
                }
                Unit::Categorical => dispatch!(self.0, simd => {
                    let (largest, sum) = shifted_exp_sum(simd, inputs, beta);
                    beta * largest + sum.ln()
                }),
            }
        };
        layer.blocks().iter().map(of_block).sum()
    }

    /// The energy that the units of `layer` have of their own.
    pub fn own_energy(self, states: &[f32], layer: &Layer) -> f32 {
        let gaussians = layer.blocks().iter().filter(|block| block.unit == Unit::Gaussian);
        gaussians.map(|block| &states[block.columns.clone()]).map(|states| 0.5 * self.dot(states, states)).sum()
    }
}

/// The largest input, and Σ exp(`beta` · (input − largest)).
#[inline(always)]
fn shifted_exp_sum<S: Simd>(simd: S, inputs: &[f32], beta: f32) -> (f32, f32) {
    let mut largest = splat(simd, f32::MIN);
    for chunk in inputs.chunks(LANES) {
        largest = largest.max(load(simd, chunk, f32::MIN));
    }
    let largest = largest.reduce_max();
    let mut sum = splat(simd, 0.0);
    for chunk in inputs.chunks(LANES) {
        let terms = exp((load(simd, chunk, largest) - largest) * beta);
        sum += lane_numbers(simd).simd_lt(chunk.len() as u32).select(terms, splat(simd, 0.0));
    }
    (largest, sum.reduce_sum())
}

#[inline(always)]
fn softmax<S: Simd>(simd: S, values: &mut [f32]) {
    let (largest, sum) = shifted_exp_sum(simd, values, 1.0);
    map(
        simd,
        values,
        #[inline(always)]
        |_, input| exp(input - largest) / sum,
    );
}

/// Replaces probabilities by the one-hot category whose share of their total holds `uniform`.
fn draw_category(probabilities: &mut [f32], uniform: f32) {
    let target = uniform * probabilities.iter().sum::<f32>();
    let (mut below, mut category) = (0.0, 0);
    for probability in &probabilities[..probabilities.len() - 1] {
        below += probability;
        category += usize::from(below <= target);
    }
    probabilities.fill(0.0);
    probabilities[category] = 1.0;
}
