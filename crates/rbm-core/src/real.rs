use std::ops::{Add, Div, Mul, Neg, Sub};

/// The elementwise arithmetic that unit types and update rules are written in, once for every backend.
///
/// A value stands for many numbers: the lanes of a vector register, the entries of a tensor, or an expression in a
/// GPU kernel. Both sides of a [`select`](Self::select) are computed, and the one that is dropped may be NaN.
pub trait Real:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Neg<Output = Self>
{
    /// The result of a comparison.
    type Mask: Copy;

    /// `value`, in the same form as `self`.
    fn constant(self, value: f32) -> Self;
    /// `self` · `factor` + `term`.
    fn mul_add(self, factor: Self, term: Self) -> Self;
    /// eˣ. The exponent may be held within ±60.
    fn exp(self) -> Self;
    /// The natural logarithm of a positive number.
    fn ln(self) -> Self;
    /// The square root.
    fn sqrt(self) -> Self;
    /// The absolute value.
    fn abs(self) -> Self;
    /// The larger of two numbers.
    fn max(self, other: Self) -> Self;
    /// The smaller of two numbers.
    fn min(self, other: Self) -> Self;
    /// Where `self` < `other`.
    fn less(self, other: Self) -> Self::Mask;
    /// `chosen` where the mask is set, and `otherwise` elsewhere.
    fn select(mask: Self::Mask, chosen: Self, otherwise: Self) -> Self;

    /// `self`, except that tiny values may become 0 on hardware where subnormal numbers are slow.
    #[inline(always)]
    fn flushed(self) -> Self {
        self
    }

    /// −1, 0 or 1.
    #[inline(always)]
    fn sign(self) -> Self {
        let zero = self.constant(0.0);
        Self::select(self.less(zero), self.constant(-1.0), Self::select(zero.less(self), self.constant(1.0), zero))
    }

    /// `self` + `term`.
    #[inline(always)]
    fn plus(self, term: f32) -> Self {
        self + self.constant(term)
    }

    /// `self` · `factor`.
    #[inline(always)]
    fn times(self, factor: f32) -> Self {
        self * self.constant(factor)
    }

    /// `self` + `factor` · `other`.
    #[inline(always)]
    fn plus_times(self, factor: f32, other: Self) -> Self {
        other.mul_add(self.constant(factor), self)
    }

    /// 1 / `self`.
    #[inline(always)]
    fn recip(self) -> Self {
        self.constant(1.0) / self
    }

    /// The polynomial with these coefficients, at `self`.
    #[inline(always)]
    fn polynomial<const N: usize>(self, highest_first: [f32; N]) -> Self {
        let mut sum = self.constant(highest_first[0]);
        for &coefficient in &highest_first[1..] {
            sum = sum.mul_add(self, self.constant(coefficient));
        }
        sum
    }
}

impl Real for f64 {
    type Mask = bool;

    fn constant(self, value: f32) -> Self {
        value.into()
    }

    fn mul_add(self, factor: Self, term: Self) -> Self {
        self * factor + term
    }

    fn exp(self) -> Self {
        self.exp()
    }

    fn ln(self) -> Self {
        self.ln()
    }

    fn sqrt(self) -> Self {
        self.sqrt()
    }

    fn abs(self) -> Self {
        self.abs()
    }

    fn max(self, other: Self) -> Self {
        self.max(other)
    }

    fn min(self, other: Self) -> Self {
        self.min(other)
    }

    fn less(self, other: Self) -> bool {
        self < other
    }

    fn select(mask: bool, chosen: Self, otherwise: Self) -> Self {
        if mask { chosen } else { otherwise }
    }
}
