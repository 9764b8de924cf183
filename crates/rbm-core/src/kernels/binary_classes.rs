//! Class scores and their gradient for binary hidden units, with no rows × classes × hidden temporary.
//!
//! With p = e^−max(a, 0) and q = e^min(a, 0), and E = e^U computed once for the batch,
//! softplus(a + U) = max(a, 0) + ln(p + q E) and σ(a + U) = E / (e^−a + E).
//! So a row costs one exponential for each hidden unit, however many classes there are.

use std::ops::Range;

use fearless_simd::{dispatch, i32x16, prelude::*};

use super::level::{Kernels, LANES};
use super::math::{
    Vector, exp, exp_of_minus_abs, exp_within_limits, ln_of_parts, load, map_with, sigmoid, softplus_sum, splat,
    split_exponent, store,
};
use crate::{View, ViewMut};

/// Terms p + q E multiplied before the product is renormalised.
const GROUP: usize = 4;
/// Up to this |U|, a group's product fits an f32. Larger weights take the direct formulas.
const FACTORED_LIMIT: f32 = 20.0;
/// Beyond this |a|, σ(a + U) is within 10⁻⁸ of 0 or 1. Within it, the product of two denominators fits an f32.
const INPUT_LIMIT: f32 = 2.0 * FACTORED_LIMIT;

type Lane = [f32; LANES];

/// e^U for a range of hidden units.
pub(super) struct ClassOdds<'a> {
    kernels: Kernels,
    weights: View<'a>,
    columns: Range<usize>,
    /// Vectors in a class's row of `odds`: a whole number of groups.
    width: usize,
    odds: Vec<Lane>,
    /// For each vector of columns, whether it needs the direct formulas. A score sums over all, so one is enough.
    direct: Vec<bool>,
}

/// p and q.
#[inline(always)]
fn factors<S: Simd>(input: Vector<S>) -> (Vector<S>, Vector<S>) {
    let one = splat(input.token(), 1.0);
    let small = exp_of_minus_abs(input);
    let positive = input.simd_gt(0.0);
    (positive.select(small, one), positive.select(one, small))
}

impl<'a> ClassOdds<'a> {
    /// `rows` is the number in the batch. A single one would not repay the table.
    pub(super) fn new(kernels: Kernels, weights: View<'a>, columns: Range<usize>, rows: usize) -> Self {
        let vectors = columns.len().div_ceil(LANES);
        if rows == 1 {
            return Self { kernels, weights, columns, width: 0, odds: Vec::new(), direct: vec![true; vectors.max(1)] };
        }
        let width = vectors.next_multiple_of(GROUP).max(GROUP);
        let mut odds = vec![[0.0; LANES]; weights.shape().0 * width];
        let mut direct = vec![false; vectors];
        dispatch!(kernels.0, simd => for (row, odds) in weights.rows().zip(odds.chunks_exact_mut(width)) {
            for ((chunk, odds), direct) in row[columns.clone()].chunks(LANES).zip(odds).zip(&mut direct) {
                let weights = load(simd, chunk, 0.0);
                *direct |= weights.abs().simd_gt(FACTORED_LIMIT).any_true();
                exp(weights).store_array(odds);
            }
        });
        Self { kernels, weights, columns, width, odds, direct }
    }

    /// Writes Σⱼ softplus(inputⱼ + U_yj) for the rows of `inputs` from `first`.
    pub(super) fn scores(&self, scores: ViewMut, inputs: View, first: usize) {
        let rows = scores.rows_mut().zip((first..).map(|row| inputs.row(row)));
        if self.direct.contains(&true) {
            return dispatch!(self.kernels.0, simd => for (scores, inputs) in rows {
                for (score, weights) in scores.iter_mut().zip(self.weights.rows()) {
                    *score = softplus_sum(simd, [inputs, weights], #[inline(always)] |[input, weight]| input + weight);
                }
            });
        }
        dispatch!(self.kernels.0, simd => {
            let mut row_factors = vec![(splat(simd, 1.0), splat(simd, 0.0)); self.width];
            for (scores, inputs) in rows {
                let (whole, rest) = inputs.as_chunks::<LANES>();
                let mut linear = splat(simd, 0.0);
                if !rest.is_empty() {
                    let input = load(simd, rest, f32::MIN);
                    (linear, row_factors[whole.len()]) = (input.max(0.0), factors(input));
                }
                for (chunk, pair) in whole.iter().zip(&mut row_factors) {
                    let input = Vector::load_array_ref(simd, chunk);
                    (linear, *pair) = (linear + input.max(0.0), factors(input));
                }
                // Two classes share the loads of p and q.
                for (scores, odds) in scores.chunks_mut(2).zip(self.odds.chunks(2 * self.width)) {
                    let logarithms = log_products(simd, &row_factors, [&odds[..self.width], &odds[odds.len() - self.width..]]);
                    for (score, logarithm) in scores.iter_mut().zip(logarithms) {
                        *score = (linear + logarithm).reduce_sum();
                    }
                }
            }
        });
    }

    /// Sums coefficient · σ(input + U_y) over classes into `by_row`, and over rows into `by_class`.
    pub(super) fn gradient(
        &self,
        by_row: &mut [&mut [f32]],
        by_class: &mut [&mut [f32]],
        inputs: View,
        coefficients: View,
    ) {
        if let [by_row] = by_row {
            return self.gradient_of_one_row(by_row, by_class, inputs.row(0), coefficients.row(0));
        }
        dispatch!(self.kernels.0, simd => {
            let zero = splat(simd, 0.0);
            // For each class: its odds (or weights, if direct) and its sum so far.
            let mut classes = vec![(zero, zero); by_class.len()];
            let mut column_of_inputs = vec![zero; by_row.len()];
            for (vector, &direct) in self.direct.iter().enumerate().take(self.columns.len().div_ceil(LANES)) {
                let at = vector * LANES;
                let column = self.columns.start + vector * LANES;
                for (class, pair) in classes.iter_mut().enumerate() {
                    let source = if direct { &self.weights.row(class)[column..] } else { &self.odds[class * self.width + vector][..] };
                    *pair = (load(simd, source, 0.0), zero);
                }
                // In a loop of their own, the exponentials overlap.
                for (row, input) in column_of_inputs.iter_mut().enumerate() {
                    let value = load(simd, inputs.onward(row, column), 0.0);
                    *input = if direct { value } else { exp_within_limits((-value).max(-INPUT_LIMIT).min(INPUT_LIMIT)) };
                }
                for ((by_row, &input), coefficients) in by_row.iter_mut().zip(&column_of_inputs).zip(coefficients.rows()) {
                    let sum = if direct { add_direct(input, &mut classes, coefficients) } else { add_factored(input, &mut classes, coefficients) };
                    store(sum, &mut by_row[at..]);
                }
                for (by_class, &(odds, sum)) in by_class.iter_mut().zip(&classes) {
                    store(if direct { sum } else { sum * odds }, &mut by_class[at..]);
                }
            }
        });
    }

    /// A single row has no sums over rows to keep.
    fn gradient_of_one_row(
        &self,
        by_row: &mut [f32],
        by_class: &mut [&mut [f32]],
        inputs: &[f32],
        coefficients: &[f32],
    ) {
        let inputs = &inputs[self.columns.clone()];
        by_row.fill(0.0);
        dispatch!(self.kernels.0, simd => for ((terms, weights), &coefficient) in by_class.iter_mut().zip(self.weights.rows()).zip(coefficients) {
            map_with(simd, terms, [inputs, &weights[self.columns.clone()]], #[inline(always)] |_, _, [input, weight]| {
                splat(simd, coefficient) / (exp(-(input + weight)) + 1.0)
            });
            map_with(simd, by_row, [terms], #[inline(always)] |_, sum, [term]| sum + term);
        });
    }
}

/// Adds coefficient · σ(input + U) to the sum beside each U, and returns their total.
#[inline(always)]
fn add_direct<S: Simd>(input: Vector<S>, classes: &mut [(Vector<S>, Vector<S>)], coefficients: &[f32]) -> Vector<S> {
    let mut total = splat(input.token(), 0.0);
    for ((weights, sum), &coefficient) in classes.iter_mut().zip(coefficients) {
        let term = sigmoid(input + *weights) * coefficient;
        (*sum, total) = (*sum + term, total + term);
    }
    total
}

/// Adds coefficient / (e^−input + E) to the sum beside each E, and returns the total of those terms times E.
/// Two classes share a division.
#[inline(always)]
fn add_factored<S: Simd>(
    against: Vector<S>,
    classes: &mut [(Vector<S>, Vector<S>)],
    coefficients: &[f32],
) -> Vector<S> {
    let (zero, one) = (splat(against.token(), 0.0), splat(against.token(), 1.0));
    let (pairs, odd) = classes.as_chunks_mut::<2>();
    let mut totals = [zero; 2];
    for (pair, coefficients) in pairs.iter_mut().zip(coefficients.as_chunks::<2>().0) {
        let denominators = [against + pair[0].0, against + pair[1].0];
        let inverse = one / (denominators[0] * denominators[1]);
        for (place, (odds, sum)) in pair.iter_mut().enumerate() {
            let term = inverse * (denominators[1 - place] * coefficients[place]);
            (*sum, totals[place]) = (*sum + term, term.mul_add(*odds, totals[place]));
        }
    }
    if let ([(odds, sum)], Some(&coefficient)) = (odd, coefficients.last()) {
        let term = one * coefficient / (against + *odds);
        (*sum, totals[0]) = (*sum + term, term.mul_add(*odds, totals[0]));
    }
    totals[0] + totals[1]
}

/// Σ ln(p + q E) for two classes, lane by lane.
#[inline(always)]
fn log_products<S: Simd>(simd: S, factors: &[(Vector<S>, Vector<S>)], odds: [&[Lane]; 2]) -> [Vector<S>; 2] {
    let mut parts = [(splat(simd, 1.0), i32x16::splat(simd, 0)); 2];
    let groups = odds[0].as_chunks::<GROUP>().0.iter().zip(odds[1].as_chunks::<GROUP>().0);
    for (factors, (first, second)) in factors.as_chunks::<GROUP>().0.iter().zip(groups) {
        for ((mantissa, exponent), odds) in parts.iter_mut().zip([first, second]) {
            let mut product = splat(simd, 1.0);
            for ((p, q), odds) in factors.iter().zip(odds) {
                product *= q.mul_add(Vector::load_array_ref(simd, odds), *p);
            }
            let (rest, twos) = split_exponent(*mantissa * product);
            (*mantissa, *exponent) = (rest, *exponent + twos);
        }
    }
    [ln_of_parts(parts[0].0, parts[0].1), ln_of_parts(parts[1].0, parts[1].1)]
}
