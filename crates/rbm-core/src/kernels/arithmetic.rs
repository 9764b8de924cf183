//! Sums, products and copies.

use fearless_simd::{dispatch, prelude::*};

use super::math::{Vector, exp, map, map_with, splat};
use super::{Kernels, LANES};
use crate::{Scaling, View, Write};

impl Kernels {
    /// `destination` = or += `scale` · `source`.
    pub fn add_scaled(self, destination: &mut [f32], write: Write, scale: f32, source: &[f32]) {
        assert_eq!(destination.len(), source.len(), "add_scaled: the rows differ in length");
        dispatch!(self.0, simd => match write {
            Write::Replace => map_with(simd, destination, [source], #[inline(always)] |_, _, [new]| new * scale),
            Write::Add => map_with(simd, destination, [source], #[inline(always)] |_, old, [new]| new.mul_add(scale, old)),
        });
    }

    /// Multiplies every value.
    pub fn scale(self, values: &mut [f32], factor: f32) {
        dispatch!(self.0, simd => map(simd, values, #[inline(always)] |_, old| old * factor));
    }

    pub(crate) fn exp_of_negative(self, values: &mut [f32]) {
        dispatch!(self.0, simd => map(simd, values, #[inline(always)] |_, value| exp(-value)));
    }

    /// Copies the values of `clamp` that are not NaN.
    pub fn clamp(self, destination: &mut [f32], clamp: &[f32]) {
        dispatch!(self.0, simd => map_with(simd, destination, [clamp], #[inline(always)] |_, free, [fixed]| {
            fixed.is_nan().select(free, fixed)
        }));
    }

    /// Σ aᵢ bᵢ.
    pub fn dot(self, a: &[f32], b: &[f32]) -> f32 {
        assert_eq!(a.len(), b.len(), "dot: the rows differ in length");
        dispatch!(self.0, simd => {
            let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
            // Two sums, so that each addition need not wait for the last.
            let (mut sum, mut other) = (splat(simd, 0.0), splat(simd, 0.0));
            for (a, b) in a.iter().zip(b) {
                (sum, other) = (other, Vector::load_array_ref(simd, a).mul_add(Vector::load_array_ref(simd, b), sum));
            }
            let sum = sum + other;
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

    /// Scales the values of the columns from `first`.
    pub(crate) fn rescale(self, values: &mut [f32], scaling: &Scaling, first: usize) {
        let factors = &scaling.factors[first..];
        dispatch!(self.0, simd => match scaling.offsets.is_empty() {
            true => map_with(simd, values, [factors], #[inline(always)] |_, value, [factor]| value * factor),
            false => map_with(simd, values, [factors, &scaling.offsets[first..]], #[inline(always)] |_, value, [factor, offset]| {
                (value - offset) * factor
            }),
        });
    }

    /// `sums` = or += `scale` · the column sums of `source`, from column `first`.
    pub(crate) fn column_sums(self, sums: &mut [f32], write: Write, scale: f32, source: View, first: usize) {
        if write == Write::Replace {
            sums.fill(0.0);
        }
        // Several rows a pass: few stores, yet each row is still read from left to right.
        let (rows, row) = (source.shape().0, |row| &source.row(row)[first..]);
        dispatch!(self.0, simd => {
            for top in (0..rows - rows % 4).step_by(4) {
                let four = [row(top), row(top + 1), row(top + 2), row(top + 3)];
                map_with(simd, sums, four, #[inline(always)] |_, old, [a, b, c, d]| ((a + b) + (c + d)).mul_add(scale, old));
            }
        });
        (rows - rows % 4..rows).for_each(|top| self.add_scaled(sums, Write::Add, scale, &row(top)[..sums.len()]));
    }

    /// `sums` += `scale` · the column sums of `a` times `b`, from column `first`.
    pub(crate) fn add_products(self, sums: &mut [f32], scale: f32, a: View, b: View, first: usize) {
        dispatch!(self.0, simd => for (a, b) in a.rows().zip(b.rows()) {
            map_with(simd, sums, [&a[first..], &b[first..]], #[inline(always)] |_, old, [a, b]| (a * b).mul_add(scale, old));
        });
    }

    /// `sums` += the column sums of (`a` − `b`)², from column `first`.
    pub(crate) fn add_squared_differences(self, sums: &mut [f32], a: View, b: View, first: usize) {
        dispatch!(self.0, simd => for (a, b) in a.rows().zip(b.rows()) {
            map_with(simd, sums, [&a[first..], &b[first..]], #[inline(always)] |_, old, [a, b]| (a - b).mul_add(a - b, old));
        });
    }
}
