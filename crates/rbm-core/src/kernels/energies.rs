//! Sums of the units' cumulant generating functions, of their derivatives, and of their potentials.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::categorical;
use super::lanes::Lanes;
use super::level::{Kernels, LANES};
use super::math::{first_lanes, softplus_sum, splat, store};
use crate::unit::{Distribution, MAX_PARAMETERS, Parameters};
use crate::{Block, Real, Tile, Unit, Units, View, by_unit};

impl Kernels {
    /// Σ Γ(`beta` · input) over the units of one row.
    pub(crate) fn cumulant(self, inputs: &[f32], units: Units<[f32]>, beta: f32) -> f32 {
        // Each is a term, plus the logarithm of a factor. A few factors share one logarithm.
        let of_block = |block: &Block| {
            let columns = block.columns.clone();
            if block.unit == Unit::Binary {
                let inputs = [&inputs[columns]];
                let sum =
                    dispatch!(self.0, simd => softplus_sum(simd, inputs, #[inline(always)] |[input]| input * beta));
                return (sum, 1.0);
            }
            by_unit!(
                block.unit,
                D => dispatch!(self.0, simd => {
                    let sum = sum_along(simd, inputs, units, columns, #[inline(always)] |parameters, input| {
                        D::cumulant(parameters, input.times(beta))
                    });
                    (sum, 1.0)
                }),
                Categorical => dispatch!(self.0, simd => {
                    let (largest, sum) = categorical::shifted_exp_sum(simd, &inputs[columns.start..], columns.len(), beta);
                    (beta * largest, f64::from(sum))
                })
            )
        };
        let of_blocks = |blocks: &[Block]| {
            let (sum, product) = blocks.iter().map(of_block).fold((0.0, 1.0), |a, b| (a.0 + b.0, a.1 * b.1));
            if product == 1.0 { sum } else { sum + product.ln() as f32 }
        };
        units.layer.blocks().chunks(16).map(of_blocks).sum()
    }

    /// Σ U(state) over the units of one row.
    pub(crate) fn potential(self, states: &[f32], units: Units<[f32]>) -> f32 {
        let of_block = |block: &Block| {
            by_unit!(
                block.unit,
                D => dispatch!(self.0, simd => {
                    sum_along(simd, states, units, block.columns.clone(), #[inline(always)] |parameters, state| {
                        D::potential(parameters, state)
                    })
                }),
                Categorical => 0.0
            )
        };
        units.layer.blocks().iter().filter(|block| block.unit != Unit::Binary).map(of_block).sum()
    }

    /// Adds to a strip of `sums`, which has a row for each parameter, `scale` · the column sums of Γ's derivatives.
    pub(crate) fn add_cumulant_gradients(self, sums: &mut Tile, scale: f32, inputs: View, units: Units<[f32]>) {
        for block in units.layer.within(sums.columns.clone()) {
            by_unit!(
                block.unit,
                D => dispatch!(self.0, simd => add_gradients::<_, D>(simd, sums, block.columns, scale, inputs, units)),
                Categorical => {}
            );
        }
    }
}

/// The sum of a function of each unit's parameters and value, over some `columns` of one row.
#[inline(always)]
fn sum_along<S: Simd>(
    simd: S,
    row: &[f32],
    units: Units<[f32]>,
    columns: Range<usize>,
    function: impl Fn(Parameters<Lanes<S>>, Lanes<S>) -> Lanes<S>,
) -> f32 {
    let mut sum = splat(simd, 0.0);
    for at in columns.clone().step_by(LANES) {
        let terms = function(Lanes::parameters_from(simd, units, at), Lanes::load(simd, &row[at..]));
        sum += first_lanes(terms.0, columns.end - at, 0.0);
    }
    sum.reduce_sum()
}

#[inline(always)]
fn add_gradients<S: Simd, D: Distribution>(
    simd: S,
    sums: &mut Tile,
    places: Range<usize>,
    scale: f32,
    inputs: View,
    units: Units<[f32]>,
) {
    for at in places.clone().step_by(LANES) {
        let column = sums.columns.start + at;
        let parameters = Lanes::parameters_from(simd, units, column);
        let mut totals = [Lanes::splat(simd, 0.0); MAX_PARAMETERS];
        for row in 0..inputs.shape().0 {
            let gradient = D::cumulant_gradient(parameters, Lanes::load(simd, inputs.onward(row, column)));
            for parameter in 0..D::PARAMETERS {
                totals[parameter] = totals[parameter] + gradient[parameter];
            }
        }
        for (sums, total) in sums.segments.iter_mut().zip(totals) {
            let sums = &mut sums[at..places.end];
            store(Lanes::load(simd, sums).plus_times(scale, total).0, sums);
        }
    }
}
