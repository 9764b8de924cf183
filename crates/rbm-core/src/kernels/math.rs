//! Elementary functions of vectors, to f32 accuracy, and loops over slices of any length.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::{f32x16, i32x16, prelude::*, u32x16};

use super::level::LANES;

pub(super) type Vector<S> = f32x16<S>;

/// Exponents are held within this. e⁻⁶⁰ is nothing beside 1, yet stays a normal number when it is
/// multiplied by a learning rate; subnormal ones are slow.
const EXPONENT_LIMIT: f32 = 60.0;
const MANTISSA_BITS: u32 = 23;
/// Adding this to a small number leaves the nearest integer in the low bits of the mantissa.
pub const ROUNDER: f32 = 1.5 * (1 << MANTISSA_BITS) as f32;

#[inline(always)]
pub(super) fn splat<S: Simd>(simd: S, value: f32) -> Vector<S> {
    Vector::splat(simd, value)
}

/// The first vector of `values`, filled up with `filler` if there are too few.
#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, values: &[f32], filler: f32) -> Vector<S> {
    match values.first_chunk() {
        Some(chunk) => Vector::load_array_ref(simd, chunk),
        None => Vector::load_array(simd, padded(values, filler)),
    }
}

// These copies are calls, around which vectors leave their registers. Being cold keeps that out of the loops.
#[cold]
#[inline(never)]
fn padded(values: &[f32], filler: f32) -> [f32; LANES] {
    let mut padded = [filler; LANES];
    padded[..values.len()].copy_from_slice(values);
    padded
}

#[cold]
#[inline(never)]
fn copy_first(lanes: &[f32; LANES], values: &mut [f32]) {
    values.copy_from_slice(&lanes[..values.len()]);
}

/// Writes as much of `vector` as fits at the start of `values`.
#[inline(always)]
pub(super) fn store<S: Simd>(vector: Vector<S>, values: &mut [f32]) {
    match values.first_chunk_mut() {
        Some(chunk) => vector.store_array(chunk),
        None => copy_first(&vector.to_array(), values),
    }
}

/// The first vector of each source from `offset`. Unless `WHOLE`, a source may have too few values.
#[inline(always)]
fn load_each<S: Simd, const N: usize, const WHOLE: bool>(
    simd: S,
    sources: &[&[f32]; N],
    offset: usize,
) -> [Vector<S>; N] {
    let mut vectors = [splat(simd, 0.0); N];
    for (vector, source) in vectors.iter_mut().zip(sources) {
        // The copy behind a partial load would make a loop keep its vectors on the stack.
        *vector =
            if WHOLE { Vector::from_slice(simd, &source[offset..offset + LANES]) } else { load(simd, source, 0.0) };
    }
    vectors
}

/// Replaces each vector of `values` by a function of its offset, itself and the same columns of `sources`.
///
/// The last vector overlaps its neighbour rather than being partial, so `function` must treat lanes
/// alike and have no side effect.
#[inline(always)]
pub(super) fn map_with<S: Simd, const N: usize>(
    simd: S,
    values: &mut [f32],
    sources: [&[f32]; N],
    function: impl Fn(usize, Vector<S>, [Vector<S>; N]) -> Vector<S>,
) {
    let Some(last_offset) = values.len().checked_sub(LANES) else {
        return store(function(0, load(simd, values, 0.0), load_each::<S, N, false>(simd, &sources, 0)), values);
    };
    let old = Vector::from_slice(simd, &values[last_offset..]);
    let last = function(last_offset, old, load_each::<S, N, true>(simd, &sources, last_offset));
    let leading = last_offset.div_ceil(LANES);
    for (index, chunk) in values.as_chunks_mut::<LANES>().0[..leading].iter_mut().enumerate() {
        let others = load_each::<S, N, true>(simd, &sources, index * LANES);
        function(index * LANES, Vector::load_array_ref(simd, chunk), others).store_array(chunk);
    }
    last.store_slice(&mut values[last_offset..]);
}

/// [`map_with`], without sources.
#[inline(always)]
pub(super) fn map<S: Simd>(simd: S, values: &mut [f32], function: impl Fn(usize, Vector<S>) -> Vector<S>) {
    map_with(
        simd,
        values,
        [],
        #[inline(always)]
        |at, value, []| function(at, value),
    );
}

#[inline(always)]
pub(super) fn polynomial<S: Simd, const N: usize>(x: Vector<S>, highest_first: [f32; N]) -> Vector<S> {
    let mut sum = splat(x.token(), highest_first[0]);
    for &coefficient in &highest_first[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

#[inline(always)]
pub(super) fn exp<S: Simd>(x: Vector<S>) -> Vector<S> {
    exp_within_limits(x.max(-EXPONENT_LIMIT).min(EXPONENT_LIMIT))
}

/// e^−|x|.
#[inline(always)]
pub(super) fn exp_of_minus_abs<S: Simd>(x: Vector<S>) -> Vector<S> {
    exp_within_limits(Vector::from_bits(x.to_bits() | (-0.0_f32).to_bits()).max(-EXPONENT_LIMIT))
}

#[inline(always)]
pub(super) fn exp_within_limits<S: Simd>(x: Vector<S>) -> Vector<S> {
    // The minimax polynomial on ±ln 2 / 2, with a relative error under 10⁻⁷.
    const SERIES: [f32; 6] = [0.008_290_229, 0.041_898_392, 0.166_676_4, 0.499_991_45, 0.999_999_7, 1.0];
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let power = polynomial((rounded - ROUNDER).mul_add(-LN_2, x), SERIES);
    Vector::from_bits(power.to_bits() + (rounded.to_bits() << MANTISSA_BITS))
}

/// A positive normal number as a mantissa in [√½, √2) and a power of two.
#[inline(always)]
pub(super) fn split_exponent<S: Simd>(x: Vector<S>) -> (Vector<S>, i32x16<S>) {
    let bits: i32x16<S> = x.bitcast();
    let exponent = (bits - FRAC_1_SQRT_2.to_bits() as i32) >> MANTISSA_BITS;
    ((bits - (exponent << MANTISSA_BITS)).bitcast(), exponent)
}

/// ln(mantissa · 2^exponent), for the results of [`split_exponent`].
#[inline(always)]
pub(super) fn ln_of_parts<S: Simd>(mantissa: Vector<S>, exponent: i32x16<S>) -> Vector<S> {
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let twice_atanh = s * polynomial(s * s, [2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]);
    exponent.to_float::<Vector<S>>().mul_add(LN_2, twice_atanh)
}

#[inline(always)]
pub(super) fn ln<S: Simd>(x: Vector<S>) -> Vector<S> {
    let (mantissa, exponent) = split_exponent(x);
    ln_of_parts(mantissa, exponent)
}

/// The logistic function.
#[inline(always)]
pub fn sigmoid<S: Simd>(x: Vector<S>) -> Vector<S> {
    splat(x.token(), 1.0) / (exp(-x) + 1.0)
}

/// Σ softplus(z), where `z` is made of the same columns of `sources`.
///
/// softplus(z) = max(z, 0) + ln(1 + e^−|z|), and the logarithms are taken once, of a product.
#[inline(always)]
pub(super) fn softplus_sum<S: Simd, const N: usize>(
    simd: S,
    sources: [&[f32]; N],
    z: impl Fn([Vector<S>; N]) -> Vector<S>,
) -> f32 {
    // Each term is at most 2.
    const TERMS_PER_PRODUCT: usize = 64;
    let length = sources[0].len();
    let lanes = lane_numbers(simd);
    let whole = length / LANES;
    let rest = (length % LANES) as u32;
    let mut sum = splat(simd, 0.0);
    let mut product = splat(simd, 1.0);
    if rest > 0 {
        let (last, counted) = match length.checked_sub(LANES) {
            Some(offset) => (load_each::<S, N, true>(simd, &sources, offset), lanes.simd_ge(LANES as u32 - rest)),
            None => (load_each::<S, N, false>(simd, &sources, 0), lanes.simd_lt(rest)),
        };
        let z = counted.select(z(last), splat(simd, -EXPONENT_LIMIT));
        (sum, product) = (z.max(0.0), exp_of_minus_abs(z) + 1.0);
    }
    for index in 0..whole {
        let z = z(load_each::<S, N, true>(simd, &sources, index * LANES));
        sum += z.max(0.0);
        product = product.mul_add(exp_of_minus_abs(z), product);
        if (index + 1) % TERMS_PER_PRODUCT == 0 {
            (sum, product) = (sum + ln(product), splat(simd, 1.0));
        }
    }
    (sum + ln(product)).reduce_sum()
}

#[inline(always)]
pub(super) fn lane_numbers<S: Simd>(simd: S) -> u32x16<S> {
    u32x16::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15])
}

/// `vector` in the lanes before `count`, and `filler` in the others.
#[inline(always)]
pub(super) fn first_lanes<S: Simd>(vector: Vector<S>, count: usize, filler: f32) -> Vector<S> {
    lane_numbers(vector.token()).simd_lt(count as u32).select(vector, splat(vector.token(), filler))
}
