//! Sums, products and copies.

use fearless_simd::{dispatch, prelude::*};

use super::math::{Vector, load, map, splat};
use super::{Kernels, LANES};
use crate::{Scaling, View, Write};

impl Kernels {
    /// `destination` = or += `scale` · `source`.
    pub fn add_scaled(self, destination: &mut [f32], write: Write, scale: f32, source: &[f32]) {
        assert_eq!(destination.len(), source.len(), "add_scaled: the rows differ in length");
        dispatch!(self.0, simd => match write {
            Write::Replace => for (to, from) in destination.iter_mut().zip(source) {
                *to = scale * from;
            },
            Write::Add => map(simd, destination, #[inline(always)] |at, old| load(simd, &source[at..], 0.0).mul_add(scale, old)),
        });
    }

    /// Multiplies every value.
    pub fn scale(self, values: &mut [f32], factor: f32) {
        dispatch!(self.0, simd => map(simd, values, #[inline(always)] |_, old| old * factor));
    }

    /// Copies the values of `clamp` that are not NaN.
    pub fn clamp(self, destination: &mut [f32], clamp: &[f32]) {
        dispatch!(self.0, simd => map(simd, destination, #[inline(always)] |at, free| {
            let fixed = load(simd, &clamp[at..], 0.0);
            fixed.is_nan().select(free, fixed)
        }));
    }

    /// Σ aᵢ bᵢ.
    pub fn dot(self, a: &[f32], b: &[f32]) -> f32 {
        assert_eq!(a.len(), b.len(), "dot: the rows differ in length");
        dispatch!(self.0, simd => {
            let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
            let mut sum = splat(simd, 0.0);
            for (a, b) in a.iter().zip(b) {
                sum = Vector::load_array_ref(simd, a).mul_add(Vector::load_array_ref(simd, b), sum);
            }
            sum.reduce_sum() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
        })
    }

    /// The largest value, if all are numbers and none is negative; and whether all are whole.
    pub fn survey(self, values: &[f32]) -> (Option<f32>, bool) {
        dispatch!(self.0, _simd => {
            let (mut largest, mut fractions) = (0, 0);
            for value in values {
                // Read as integers, positive floats keep their order, and all others come above them.
                largest = (value + 0.0).to_bits().max(largest);
                fractions |= (value - value.trunc()).to_bits();
            }
            ((largest <= f32::MAX.to_bits()).then_some(f32::from_bits(largest)), fractions << 1 == 0)
        })
    }

    pub(crate) fn widen(self, floats: &mut [f32], bytes: &[u8]) {
        dispatch!(self.0, _simd => for (float, &byte) in floats.iter_mut().zip(bytes) {
            *float = f32::from(byte);
        });
    }

    pub(crate) fn rescale(self, values: &mut [f32], scaling: &Scaling) {
        dispatch!(self.0, simd => map(simd, values, #[inline(always)] |at, value| {
            let shifted = if scaling.offsets.is_empty() { value } else { value - load(simd, &scaling.offsets[at..], 0.0) };
            shifted * load(simd, &scaling.factors[at..], 0.0)
        }));
    }

    /// `sums` = or += `scale` · the column sums of `source`, from column `first`.
    pub(crate) fn column_sums(self, sums: &mut [f32], write: Write, scale: f32, source: View, first: usize) {
        if write == Write::Replace {
            sums.fill(0.0);
        }
        dispatch!(self.0, simd => add_down_columns(simd, sums, scale, [source], first, #[inline(always)] |[value]| value));
    }

    /// `sums` += the column sums of (`a` − `b`)², from column `first`.
    pub(crate) fn add_squared_differences(self, sums: &mut [f32], a: View, b: View, first: usize) {
        dispatch!(self.0, simd => add_down_columns(simd, sums, 1.0, [a, b], first, #[inline(always)] |[a, b]| (a - b) * (a - b)));
    }
}

/// `sums` += `scale` · Σ over rows of a `term` of the sources' values, from column `first`.
#[inline(always)]
fn add_down_columns<S: Simd, const N: usize>(
    simd: S,
    sums: &mut [f32],
    scale: f32,
    sources: [View; N],
    first: usize,
    term: impl Fn([Vector<S>; N]) -> Vector<S>,
) {
    // Several rows a pass: few stores, yet each row is still read from left to right.
    let (rows, mut top) = (sources[0].shape().0, 0);
    while top < rows {
        top += match rows - top {
            1 => add_rows::<S, N, 1>(simd, sums, scale, sources, [top, first], &term),
            2 | 3 => add_rows::<S, N, 2>(simd, sums, scale, sources, [top, first], &term),
            _ => add_rows::<S, N, 4>(simd, sums, scale, sources, [top, first], &term),
        };
    }
}

/// Adds `ROWS` rows, and returns that number.
#[inline(always)]
fn add_rows<S: Simd, const N: usize, const ROWS: usize>(
    simd: S,
    sums: &mut [f32],
    scale: f32,
    sources: [View; N],
    [top, first]: [usize; 2],
    term: &impl Fn([Vector<S>; N]) -> Vector<S>,
) -> usize {
    let mut rows = [[&[][..]; N]; ROWS];
    for (row, slices) in rows.iter_mut().enumerate() {
        for (slice, source) in slices.iter_mut().zip(&sources) {
            *slice = &source.row(top + row)[first..][..sums.len()];
        }
    }
    map(
        simd,
        sums,
        #[inline(always)]
        |at, old| {
            let mut sum = splat(simd, 0.0);
            for slices in &rows {
                let mut values = [sum; N];
                for (value, slice) in values.iter_mut().zip(slices) {
                    *value = load(simd, &slice[at..], 0.0);
                }
                sum += term(values);
            }
            sum.mul_add(scale, old)
        },
    );
    ROWS
}
