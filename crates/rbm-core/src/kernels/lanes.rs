//! A vector register as a [`Real`], so that unit types and update rules run in vectors.

use std::ops::{Add, Div, Mul, Neg, Sub};

use fearless_simd::{mask32x16, prelude::*};

use super::level::LANES;
use super::math::{self, Vector};
use crate::unit::Parameters;
use crate::{Real, Units};

#[derive(Clone, Copy)]
pub(super) struct Lanes<S: Simd>(pub Vector<S>);

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    pub(super) fn splat(simd: S, value: f32) -> Self {
        Self(math::splat(simd, value))
    }

    #[inline(always)]
    pub(super) fn of(simd: S, values: &[f32; LANES]) -> Self {
        Self(Vector::load_array_ref(simd, values))
    }

    /// The first vector of `values`, filled up with zeros.
    #[inline(always)]
    pub(super) fn load(simd: S, values: &[f32]) -> Self {
        Self(math::load(simd, values, 0.0))
    }

    /// The parameters of a vector of units, from the one in `column`.
    #[inline(always)]
    pub(super) fn parameters_from(simd: S, units: Units<[f32]>, column: usize) -> Parameters<Self> {
        let mut parameters = [Self::splat(simd, 0.0); _];
        for (parameter, row) in parameters.iter_mut().zip(rows_of(units)) {
            *parameter = Self::load(simd, &row[column..]);
        }
        parameters
    }

    /// The parameters of the unit in `column`, in every lane.
    #[inline(always)]
    pub(super) fn parameters_of(simd: S, units: Units<[f32]>, column: usize) -> Parameters<Self> {
        let mut parameters = [Self::splat(simd, 0.0); _];
        for (parameter, row) in parameters.iter_mut().zip(rows_of(units)) {
            *parameter = Self::splat(simd, row[column]);
        }
        parameters
    }
}

/// A row for each parameter of the potentials.
#[inline(always)]
fn rows_of(units: Units<'_, [f32]>) -> impl Iterator<Item = &[f32]> {
    units.potential.unwrap_or_default().chunks(units.layer.width())
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<S: Simd> $operator for Lanes<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self($operator::$method(self.0, other.0))
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl<S: Simd> Neg for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl<S: Simd> Real for Lanes<S> {
    type Mask = mask32x16<S>;

    #[inline(always)]
    fn constant(self, value: f32) -> Self {
        Self::splat(self.0.token(), value)
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0.mul_add(factor.0, term.0))
    }

    #[inline(always)]
    fn exp(self) -> Self {
        Self(math::exp(self.0))
    }

    #[inline(always)]
    fn ln(self) -> Self {
        Self(math::ln(self.0))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0.sqrt())
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(self.0.abs())
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }

    #[inline(always)]
    fn less(self, other: Self) -> mask32x16<S> {
        self.0.simd_lt(other.0)
    }

    #[inline(always)]
    fn select(mask: mask32x16<S>, chosen: Self, otherwise: Self) -> Self {
        Self(mask.select(chosen.0, otherwise.0))
    }

    #[inline(always)]
    fn flushed(self) -> Self {
        // This rounds small values to multiples of about 10⁻³⁰, and leaves others as they are.
        Self((self.0 + 1e-23) - 1e-23)
    }

    #[inline(always)]
    fn sign(self) -> Self {
        Self(self.0.simd_eq(0.0).select(self.0, self.constant(1.0).0.copysign(self.0)))
    }
}
