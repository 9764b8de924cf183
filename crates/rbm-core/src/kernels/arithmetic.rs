//! Sums, products and copies.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::level::{Kernels, LANES};
use super::math::{Vector, exp, load, map, map_with, splat, store};
use crate::{Combine, View, ViewMut, Write};

impl Kernels {
    /// `destination` = or += `scale` · `source`.
    pub fn add_scaled(self, destination: &mut [f32], write: Write, scale: f32, source: &[f32]) {
        dispatch!(self.0, simd => add_scaled(simd, destination, write, scale, source));
    }

    /// Combines each row of a band with that of `source`, from its row `top`. A source of one row goes to every row.
    pub fn combine(self, band: ViewMut, operation: Combine, source: View, top: usize) {
        let rows = band.rows_mut().zip((top..).map(|row| source.broadcast_row(row)));
        dispatch!(self.0, simd => match operation {
            Combine::Replace(scale) => for (destination, source) in rows {
                add_scaled(simd, destination, Write::Replace, scale, source);
            },
            Combine::Add(scale) => for (destination, source) in rows {
                add_scaled(simd, destination, Write::Add, scale, source);
            },
            Combine::Clamp => rows.for_each(|(destination, source)| self.clamp(destination, source)),
            Combine::Maximum => for (destination, source) in rows {
                map_with(simd, destination, [source], #[inline(always)] |_, old, [bound]| old.max(bound));
            },
            Combine::Minimum => for (destination, source) in rows {
                map_with(simd, destination, [source], #[inline(always)] |_, old, [bound]| old.min(bound));
            },
            Combine::TimesSign => for (destination, source) in rows {
                map_with(simd, destination, [source], #[inline(always)] |_, old, [size]| {
                    let zero = splat(simd, 0.0);
                    old.simd_gt(zero).select(size, old.simd_lt(zero).select(-size, zero))
                });
            },
            Combine::Times(scale) => for (destination, source) in rows {
                map_with(simd, destination, [source], #[inline(always)] |_, old, [factor]| old * factor * scale);
            },
            Combine::TimesSlope(kept) => for (destination, source) in rows {
                map_with(simd, destination, [source], #[inline(always)] |_, old, [state]| {
                    old * state * (splat(simd, 1.0) - state * kept)
                });
            },
            Combine::DivideByExp => {
                let mut factors = source.row(0).to_vec();
                map(simd, &mut factors, #[inline(always)] |_, logarithm| exp(-logarithm));
                rows.for_each(|(destination, _)| self.rescale(destination, &[], &factors));
            }
        });
    }

    /// Multiplies every value.
    pub fn scale(self, values: &mut [f32], factor: f32) {
        dispatch!(self.0, simd => map(simd, values, #[inline(always)] |_, old| old * factor));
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
            let (a, a_rest) = a.as_chunks::<LANES>();
            let (b, b_rest) = b.as_chunks::<LANES>();
            // Two sums, so that each addition need not wait for the last.
            let mut sum = splat(simd, 0.0);
            let mut other = splat(simd, 0.0);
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
            let mut largest = 0;
            let mut fractions = 0;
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

    /// Replaces each value by (value − offset) · factor. There may be no offsets.
    pub(crate) fn rescale(self, values: &mut [f32], offsets: &[f32], factors: &[f32]) {
        dispatch!(self.0, simd => match offsets.is_empty() {
            true => map_with(simd, values, [factors], #[inline(always)] |_, value, [factor]| value * factor),
            false => map_with(simd, values, [factors, offsets], #[inline(always)] |_, value, [factor, offset]| {
                (value - offset) * factor
            }),
        });
    }

    /// `sums` += `scale` · the column sums of `source`, from column `first`.
    pub(crate) fn add_values(self, sums: &mut [f32], scale: f32, source: View, first: usize) {
        dispatch!(self.0, simd => add_totals(simd, sums, scale, [source], first, #[inline(always)] |total, [a]| total + a));
    }

    /// `sums` += `scale` · the column sums of `a` times `b`, from column `first`.
    pub(crate) fn add_products(self, sums: &mut [f32], scale: f32, a: View, b: View, first: usize) {
        dispatch!(self.0, simd => add_totals(simd, sums, scale, [a, b], first, #[inline(always)] |total, [a, b]| a.mul_add(b, total)));
    }

    /// `sums` += `scale` · the column sums of (`a` − `b`)², from column `first`.
    pub(crate) fn add_squared_differences(self, sums: &mut [f32], scale: f32, a: View, b: View, first: usize) {
        dispatch!(self.0, simd => {
            add_totals(simd, sums, scale, [a, b], first, #[inline(always)] |total, [a, b]| (a - b).mul_add(a - b, total))
        });
    }
}

#[inline(always)]
fn add_scaled<S: Simd>(simd: S, destination: &mut [f32], write: Write, scale: f32, source: &[f32]) {
    assert_eq!(destination.len(), source.len(), "add_scaled: the rows differ in length");
    match write {
        Write::Replace => map_with(
            simd,
            destination,
            [source],
            #[inline(always)]
            move |_, _, [new]| new * scale,
        ),
        Write::Add => map_with(
            simd,
            destination,
            [source],
            #[inline(always)]
            move |_, old, [new]| new.mul_add(scale, old),
        ),
    }
}

/// Adds to `sums` `scale` times what `add` makes of each column of `sources`, from column `first`.
///
/// It runs down a few columns at a time: their totals stay in registers, and the processor does not load ahead into
/// columns that another thread writes.
#[inline(always)]
fn add_totals<S: Simd, const N: usize>(
    simd: S,
    sums: &mut [f32],
    scale: f32,
    sources: [View; N],
    first: usize,
    add: impl Fn(Vector<S>, [Vector<S>; N]) -> Vector<S>,
) {
    const ROWS_AT_ONCE: usize = 128;
    let height = sources[0].shape().0;
    for rows in (0..height).step_by(ROWS_AT_ONCE).map(|top| top..height.min(top + ROWS_AT_ONCE)) {
        let mut at = 0;
        while at + 4 * LANES <= sums.len() {
            for total in totals::<S, N, 4>(simd, &sources, rows.clone(), first + at, &add) {
                store(total.mul_add(scale, load(simd, &sums[at..], 0.0)), &mut sums[at..]);
                at += LANES;
            }
        }
        for at in (at..sums.len()).step_by(LANES) {
            let [total] = totals(simd, &sources, rows.clone(), first + at, &add);
            store(total.mul_add(scale, load(simd, &sums[at..], 0.0)), &mut sums[at..]);
        }
    }
}

/// Lanes past the end of a row hold whatever follows it.
#[inline(always)]
fn totals<S: Simd, const N: usize, const VECTORS: usize>(
    simd: S,
    sources: &[View; N],
    rows: Range<usize>,
    column: usize,
    add: &impl Fn(Vector<S>, [Vector<S>; N]) -> Vector<S>,
) -> [Vector<S>; VECTORS] {
    let mut totals = [splat(simd, 0.0); VECTORS];
    for row in rows {
        let mut vectors = [[splat(simd, 0.0); N]; VECTORS];
        for (place, source) in sources.iter().enumerate() {
            let values = source.onward(row, column);
            if VECTORS == 1 {
                vectors[0][place] = load(simd, values, 0.0);
                continue;
            }
            for (vectors, values) in vectors.iter_mut().zip(values[..VECTORS * LANES].as_chunks().0) {
                vectors[place] = Vector::load_array_ref(simd, values);
            }
        }
        for (total, vectors) in totals.iter_mut().zip(vectors) {
            *total = add(*total, vectors);
        }
    }
    totals
}
