//! Class scores and their gradient, with no rows × classes × hidden temporary.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::binary_classes::ClassOdds;
use super::lanes::Lanes;
use super::level::{Kernels, LANES};
use super::math::{first_lanes, splat, store};
use crate::unit::{Distribution, MAX_PARAMETERS};
use crate::{Real, Unit, Units, View, ViewMut, by_unit};

/// The class kernels, for one batch and a range of its hidden units.
pub(crate) struct ClassKernel<'a> {
    kernels: Kernels,
    inputs: View<'a>,
    weights: View<'a>,
    units: Units<'a, [f32]>,
    columns: Range<usize>,
    /// The faster form, for binary units.
    odds: Option<ClassOdds<'a>>,
}

impl<'a> ClassKernel<'a> {
    pub(crate) fn new(
        kernels: Kernels,
        inputs: View<'a>,
        weights: View<'a>,
        units: Units<'a, [f32]>,
        columns: Range<usize>,
    ) -> Self {
        let odds = units.layer.is_binary().then(|| ClassOdds::new(kernels, weights, columns.clone(), inputs.shape().0));
        Self { kernels, inputs, weights, units, columns, odds }
    }

    fn unit(&self) -> Unit {
        self.units.layer.blocks()[0].unit
    }

    /// Writes Σⱼ Γⱼ(inputⱼ + U_yj) for the rows of the batch from `first`.
    pub(crate) fn scores(&self, scores: ViewMut, first: usize) {
        match &self.odds {
            Some(odds) => odds.scores(scores, self.inputs, first),
            None => by_unit!(
                self.unit(),
                D => dispatch!(self.kernels.0, simd => self.scores_of::<_, D>(simd, scores, first)),
                Categorical => unreachable!("hidden units are not categorical")
            ),
        }
    }

    #[inline(always)]
    fn scores_of<S: Simd, D: Distribution>(&self, simd: S, scores: ViewMut, first: usize) {
        let mut sums = vec![splat(simd, 0.0); self.weights.shape().0];
        for (scores, row) in scores.rows_mut().zip(first..) {
            for at in self.columns.clone().step_by(LANES) {
                let parameters = Lanes::parameters_from(simd, self.units, at);
                let input = Lanes::load(simd, self.inputs.onward(row, at));
                for (class, sum) in sums.iter_mut().enumerate() {
                    let cumulant = D::cumulant(parameters, input + Lanes::load(simd, self.weights.onward(class, at)));
                    *sum += first_lanes(cumulant.0, self.columns.end - at, 0.0);
                }
            }
            for (score, sum) in scores.iter_mut().zip(&mut sums) {
                *score = std::mem::replace(sum, splat(simd, 0.0)).reduce_sum();
            }
        }
    }

    /// Writes this range's segments of [`ClassSums`](crate::ClassSums). There may be none of the potential's.
    pub(crate) fn gradient(
        &self,
        by_row: &mut [&mut [f32]],
        by_class: &mut [&mut [f32]],
        potential: &mut [&mut [f32]],
        coefficients: View,
    ) {
        match &self.odds {
            Some(odds) => odds.gradient(by_row, by_class, self.inputs, coefficients),
            None => by_unit!(
                self.unit(),
                D => dispatch!(self.kernels.0, simd => {
                    self.gradient_of::<_, D>(simd, by_row, by_class, potential, coefficients)
                }),
                Categorical => unreachable!("hidden units are not categorical")
            ),
        }
    }

    #[inline(always)]
    fn gradient_of<S: Simd, D: Distribution>(
        &self,
        simd: S,
        by_row: &mut [&mut [f32]],
        by_class: &mut [&mut [f32]],
        potential: &mut [&mut [f32]],
        coefficients: View,
    ) {
        let zero = Lanes::splat(simd, 0.0);
        // For each class: its weights, and its sum so far.
        let mut classes = vec![(zero, zero); by_class.len()];
        for at in (0..self.columns.len()).step_by(LANES) {
            let column = self.columns.start + at;
            let parameters = Lanes::parameters_from(simd, self.units, column);
            for (class, pair) in classes.iter_mut().enumerate() {
                *pair = (Lanes::load(simd, self.weights.onward(class, column)), zero);
            }
            let mut totals = [zero; MAX_PARAMETERS];
            for (row, by_row) in by_row.iter_mut().enumerate() {
                let input = Lanes::load(simd, self.inputs.onward(row, column));
                let mut row_sum = zero;
                for ((weights, class_sum), &coefficient) in classes.iter_mut().zip(coefficients.row(row)) {
                    let term = D::mean(parameters, input + *weights).times(coefficient);
                    row_sum = row_sum + term;
                    *class_sum = *class_sum + term;
                    let gradient = D::cumulant_gradient(parameters, input + *weights);
                    for parameter in 0..D::PARAMETERS {
                        totals[parameter] = totals[parameter].plus_times(coefficient, gradient[parameter]);
                    }
                }
                store(row_sum.0, &mut by_row[at..]);
            }
            for (by_class, (_, sum)) in by_class.iter_mut().zip(&classes) {
                store(sum.0, &mut by_class[at..]);
            }
            for (potential, total) in potential.iter_mut().zip(totals) {
                store(total.0, &mut potential[at..]);
            }
        }
    }
}
