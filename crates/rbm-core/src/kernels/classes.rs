//! Class scores and their gradient, with no rows × classes × hidden temporary.
//!
//! With p = e^−max(a, 0) and q = e^min(a, 0), and E = e^U computed once for the batch,
//! softplus(a + U) = max(a, 0) + ln(p + q E) and σ(a + U) = q E / (p + q E).
//! So a row costs one exponential for each hidden unit, however many classes there are.

use std::ops::Range;

use fearless_simd::{dispatch, i32x16, prelude::*};

use super::math::{
    Vector, exp, exp_of_minus_abs, ln_of_parts, load, map_with, sigmoid, softplus_sum, splat, split_exponent, store,
};
use super::{Kernels, LANES};
use crate::{View, ViewMut, Write};

/// Terms p + q E multiplied before the product is renormalised.
const GROUP: usize = 4;
/// Up to this |U|, a group's product fits an f32. Larger weights take the direct formulas.
const FACTORED_LIMIT: f32 = 20.0;

type Lane = [f32; LANES];

/// e^U for a range of hidden units.
pub(crate) struct ClassOdds<'a> {
    kernels: Kernels,
    weights: View<'a>,
    columns: Range<usize>,
    /// Vectors in a class's row of `odds`: a whole number of groups.
    width: usize,
    odds: Vec<Lane>,
    /// For each vector of columns, whether it takes the direct formulas.
    direct: Vec<bool>,
}

/// p and q.
#[inline(always)]
fn factors<S: Simd>(input: Vector<S>) -> (Vector<S>, Vector<S>) {
    let (one, small, positive) = (splat(input.token(), 1.0), exp_of_minus_abs(input), input.simd_gt(0.0));
    (positive.select(small, one), positive.select(one, small))
}

impl<'a> ClassOdds<'a> {
    /// `rows` is the number in the batch. A single one would not repay the table.
    pub(crate) fn new(kernels: Kernels, weights: View<'a>, columns: Range<usize>, rows: usize) -> Self {
        let vectors = columns.len().div_ceil(LANES);
        if rows == 1 {
            return Self { kernels, weights, columns, width: 0, odds: Vec::new(), direct: vec![true; vectors.max(1)] };
        }
        let width = vectors.next_multiple_of(GROUP).max(GROUP);
        let (mut odds, mut extreme) = (vec![[0.0; LANES]; weights.shape().0 * width], vec![false; vectors]);
        dispatch!(kernels.0, simd => for (row, odds) in weights.rows().zip(odds.chunks_exact_mut(width)) {
            for ((chunk, odds), extreme) in row[columns.clone()].chunks(LANES).zip(odds).zip(&mut extreme) {
                let weights = load(simd, chunk, 0.0);
                *extreme |= weights.abs().simd_gt(FACTORED_LIMIT).any_true();
                exp(weights).store_array(odds);
            }
        });
        Self { kernels, weights, columns, width, odds, direct: extreme }
    }

    /// Writes Σⱼ softplus(inputⱼ + U_yj) for the rows of `inputs` from `first`.
    pub(crate) fn scores(&self, scores: ViewMut, inputs: View, first: usize) {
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
                let mut linear = splat(simd, 0.0);
                for (chunk, pair) in inputs.chunks(LANES).zip(&mut row_factors) {
                    let input = load(simd, chunk, f32::MIN);
                    linear += input.max(0.0);
                    *pair = factors(input);
                }
                for (score, odds) in scores.iter_mut().zip(self.odds.chunks_exact(self.width)) {
                    *score = (linear + log_product(simd, &row_factors, odds)).reduce_sum();
                }
            }
        });
    }

    /// Sums coefficient · σ(input + U_y) over classes into `by_row`, and over rows into `by_class`.
    pub(crate) fn gradient(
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
            for (vector, &direct) in self.direct.iter().enumerate().take(self.columns.len().div_ceil(LANES)) {
                let (at, column) = (vector * LANES, self.columns.start + vector * LANES);
                for (class, pair) in classes.iter_mut().enumerate() {
                    let source = if direct { &self.weights.row(class)[column..] } else { &self.odds[class * self.width + vector][..] };
                    *pair = (load(simd, source, 0.0), zero);
                }
                for (row, by_row) in by_row.iter_mut().enumerate() {
                    let input = load(simd, &inputs.row(row)[column..], 0.0);
                    let (p, q) = factors(input);
                    let mut row_sum = zero;
                    for ((of_class, class_sum), &coefficient) in classes.iter_mut().zip(coefficients.row(row)) {
                        let on = if direct { sigmoid(input + *of_class) } else { q * *of_class / q.mul_add(*of_class, p) };
                        row_sum = on.mul_add(coefficient, row_sum);
                        *class_sum = on.mul_add(coefficient, *class_sum);
                    }
                    store(row_sum, &mut by_row[at..]);
                }
                for (by_class, (_, class_sum)) in by_class.iter_mut().zip(&classes) {
                    store(*class_sum, &mut by_class[at..]);
                }
            }
        });
    }

    fn gradient_of_one_row(
        &self,
        by_row: &mut [f32],
        by_class: &mut [&mut [f32]],
        inputs: &[f32],
        coefficients: &[f32],
    ) {
        for (class, (by_class, &coefficient)) in by_class.iter_mut().zip(coefficients).enumerate() {
            let sources = [&inputs[self.columns.clone()], &self.weights.row(class)[self.columns.clone()]];
            dispatch!(self.kernels.0, simd => {
                map_with(simd, by_class, sources, #[inline(always)] |_, _, [input, weight]| sigmoid(input + weight) * coefficient);
            });
            self.kernels.add_scaled(by_row, Write::term(class), 1.0, by_class);
        }
    }
}

/// Σ ln(p + q E), lane by lane.
#[inline(always)]
fn log_product<S: Simd>(simd: S, factors: &[(Vector<S>, Vector<S>)], odds: &[Lane]) -> Vector<S> {
    let (mut mantissa, mut exponent) = (splat(simd, 1.0), i32x16::splat(simd, 0));
    for (factors, odds) in factors.as_chunks::<GROUP>().0.iter().zip(odds.as_chunks::<GROUP>().0) {
        let mut product = splat(simd, 1.0);
        for ((p, q), odds) in factors.iter().zip(odds) {
            product *= q.mul_add(Vector::load_array_ref(simd, odds), *p);
        }
        let (rest, twos) = split_exponent(mantissa * product);
        (mantissa, exponent) = (rest, exponent + twos);
    }
    ln_of_parts(mantissa, exponent)
}
