//! One side of a rectified unit: a normal distribution that is cut to t > 0.
//!
//! All of it follows from the mean excess m(a) = E[x − a | x > a] of a standard normal x. Unlike the distribution
//! function, that neither underflows nor cancels far in the tail.

use crate::random::UNIT_STEP;
use crate::real::Real;

/// √2π.
const ROOT_TAU: f32 = 2.506_628_3;

/// The numerator and denominator of m(a) for a ≥ 0: a minimax fit, with a relative error of 4 · 10⁻⁷.
const MEAN_EXCESS: ([f32; 5], [f32; 6]) = (
    [0.004_522_729, 0.045_047_678, 0.219_859_53, 0.595_761_2, 0.797_884_64],
    [0.004_522_728_7, 0.045_047_88, 0.228_888_39, 0.686_379_13, 1.202_109_5, 1.0],
);
/// Beyond this, the fit's fifth power would near the largest number. The mean excess is then nothing.
const LARGEST_CUT: f32 = 1e6;

/// The numerator and denominator of x / (1 − 2p), where p is the normal probability above x, as functions of
/// w = −log 4p(1 − p): a minimax fit up to w = 53, with a relative error of 10⁻⁶.
const QUANTILE: ([f32; 7], [f32; 6]) = (
    [9.900_255e-8, 4.488_829_3e-5, 0.001_463_870_6, 0.015_134_957, 0.105_862_1, 0.495_305_42, 1.253_315],
    [2.317_154_2e-6, 2.370_771_3e-4, 0.003_492_112_7, 0.036_455_29, 0.133_412_08, 1.0],
);
/// From a cut this many deviations above the centre, draws leave the range of [`QUANTILE`].
const FAR_TAIL: f32 = 8.0;

/// The density ∝ exp(z t − t²/2) on t > 0, whose integral is `mass` · exp(`exponent`).
#[derive(Clone, Copy)]
pub(super) struct TruncatedNormal<R> {
    /// z, the centre before the cut.
    centre: R,
    pub exponent: R,
    pub mass: R,
    pub mean: R,
    /// The probability of a standard normal number above |z|.
    tail: R,
}

impl<R: Real> TruncatedNormal<R> {
    #[inline(always)]
    pub(super) fn new(centre: R) -> Self {
        let zero = centre.constant(0.0);
        let cut = centre.abs().min(centre.constant(LARGEST_CUT));
        let mean_excess = cut.polynomial(MEAN_EXCESS.0) / cut.polynomial(MEAN_EXCESS.1);
        let mills_ratio = (cut + mean_excess).recip();
        let half_square = (centre * centre).times(0.5);
        let density = (-half_square).exp();
        let tail_mass = density * mills_ratio;
        let bulk_mass = centre.constant(ROOT_TAU) - tail_mass;
        let is_bulk = zero.less(centre);
        Self {
            centre,
            exponent: R::select(is_bulk, half_square, zero),
            mass: R::select(is_bulk, bulk_mass, mills_ratio),
            mean: R::select(is_bulk, centre + density / bulk_mass, mean_excess),
            tail: tail_mass.times(1.0 / ROOT_TAU),
        }
    }

    /// `chosen` where the mask is set, and `otherwise` elsewhere.
    #[inline(always)]
    pub(super) fn select(mask: R::Mask, chosen: Self, otherwise: Self) -> Self {
        Self {
            centre: R::select(mask, chosen.centre, otherwise.centre),
            exponent: R::select(mask, chosen.exponent, otherwise.exponent),
            mass: R::select(mask, chosen.mass, otherwise.mass),
            mean: R::select(mask, chosen.mean, otherwise.mean),
            tail: R::select(mask, chosen.tail, otherwise.tail),
        }
    }

    #[inline(always)]
    pub(super) fn mean_square(self) -> R {
        self.centre.mul_add(self.mean, self.centre.constant(1.0))
    }

    #[inline(always)]
    pub(super) fn variance(self) -> R {
        let variance = (self.centre - self.mean).mul_add(self.mean, self.centre.constant(1.0));
        // Far in the tail that difference cancels, and the distribution is exponential to within 2 / z².
        R::select(self.centre.less(self.centre.constant(-40.0)), self.mean * self.mean, variance)
    }

    /// The quantile of a uniform number.
    #[inline(always)]
    pub(super) fn draw(self, uniform: R) -> R {
        let Self { centre, mean, tail, .. } = self;
        let zero = centre.constant(0.0);
        let one = centre.constant(1.0);
        // Each of these is exact where it is small, and neither is zero.
        let below = uniform.plus(UNIT_STEP / 2.0);
        let above = (one - uniform).plus(-UNIT_STEP / 2.0);

        let is_bulk = zero.less(centre);
        let upper = above * R::select(is_bulk, one - tail, tail);
        let lower = above.mul_add(R::select(is_bulk, tail, one - tail), below);
        let is_far = centre.less(centre.constant(-FAR_TAIL));
        let w = -R::select(is_far, above, (upper * lower).times(4.0)).ln();

        // Far out, w is an exponential number. The cumulative hazard that equals it is λ t + λ m t²/2, where λ is
        // the hazard at the cut and m the mean excess.
        let hazard = mean - centre;
        let root = (hazard * mean.mul_add(w + w, hazard)).abs().sqrt();
        let numerator = R::select(is_far, w + w, (lower - upper) * w.polynomial(QUANTILE.0));
        let denominator = R::select(is_far, hazard + root, w.polynomial(QUANTILE.1));
        (numerator / denominator + R::select(is_far, zero, centre)).max(zero)
    }
}
