//! The categorical unit: one-hot over a block of columns, with mean softmax(I) and Γ = logsumexp(I).

use fearless_simd::{prelude::*, u32x16};

use super::columns::Column;
use super::level::LANES;
use super::math::{Vector, exp, exp_of_minus_abs, first_lanes, lane_numbers, load, splat, store};

/// The largest of the first `length` inputs, and their Σ exp(`beta` · (input − largest)).
#[inline(always)]
pub(super) fn shifted_exp_sum<S: Simd>(simd: S, inputs: &[f32], length: usize, beta: f32) -> (f32, f32) {
    if length <= LANES {
        let inputs = load(simd, inputs, 0.0);
        let largest = first_lanes(inputs, length, f32::MIN).reduce_max();
        return (largest, first_lanes(exp((inputs - largest) * beta), length, 0.0).reduce_sum());
    }
    let mut largest = splat(simd, f32::MIN);
    for at in (0..length).step_by(LANES) {
        largest = largest.max(first_lanes(load(simd, &inputs[at..], 0.0), length - at, f32::MIN));
    }
    let largest = largest.reduce_max();
    let mut sum = splat(simd, 0.0);
    for at in (0..length).step_by(LANES) {
        sum += first_lanes(exp((load(simd, &inputs[at..], 0.0) - largest) * beta), length - at, 0.0);
    }
    (largest, sum.reduce_sum())
}

/// The softmax of the first `length` values of one row, which fit a vector.
#[inline(always)]
pub(super) fn short_softmax<S: Simd>(simd: S, row: &mut [f32], length: usize) {
    let all = load(simd, row, 0.0);
    let inputs = first_lanes(all, length, f32::MIN);
    let odds = first_lanes(exp(inputs - inputs.reduce_max()), length, 0.0);
    store(lane_numbers(simd).simd_lt(length as u32).select(odds / odds.reduce_sum(), all), row);
}

/// Turns the inputs of one unit, in a vector of rows, into its means.
#[inline(always)]
pub(super) fn means<S: Simd>(simd: S, columns: &mut [Column]) {
    let largest = largest(simd, columns);
    let mut sum = splat(simd, 0.0);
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

/// Turns the inputs of one unit, in a vector of rows, into the variance of each column.
#[inline(always)]
pub(super) fn variances<S: Simd>(simd: S, columns: &mut [Column]) {
    means(simd, columns);
    for column in columns {
        let mean = column.load(simd);
        (mean - mean * mean).store_array(&mut column.0);
    }
}

/// For one unit in a vector of rows, the category whose share of the probabilities holds the `uniform` number. The
/// inputs are lost.
#[inline(always)]
pub(super) fn choose<S: Simd>(simd: S, columns: &mut [Column], uniform: Vector<S>) -> u32x16<S> {
    let largest = largest(simd, columns);
    let mut total = splat(simd, 0.0);
    for column in &mut *columns {
        total += exp_of_minus_abs(column.load(simd) - largest);
        total.store_array(&mut column.0);
    }
    let threshold = uniform * total;
    let mut category = u32x16::splat(simd, 0);
    for column in &columns[..columns.len() - 1] {
        category += column.load(simd).simd_le(threshold).select(u32x16::splat(simd, 1), u32x16::splat(simd, 0));
    }
    category
}

/// Turns the inputs of one unit, in a vector of rows, into the one-hot states of what [`choose`] gives.
#[inline(always)]
pub(super) fn draw<S: Simd>(simd: S, columns: &mut [Column], uniform: Vector<S>) {
    let category = choose(simd, columns, uniform);
    for (column, number) in columns.iter_mut().zip(0_u32..) {
        category.simd_eq(number).select(splat(simd, 1.0), splat(simd, 0.0)).store_array(&mut column.0);
    }
}

#[inline(always)]
fn largest<S: Simd>(simd: S, columns: &[Column]) -> Vector<S> {
    let mut largest = splat(simd, f32::MIN);
    for column in columns {
        largest = largest.max(column.load(simd));
    }
    largest
}
