use super::distribution::{Distribution, Parameters, Support};
use super::relu::standardized;
use super::truncated_normal::TruncatedNormal;
use crate::random::UNIT_STEP;
use crate::real::Real;

/// The double rectified linear unit of Tubiana, Cocco and Monasson (2019):
/// U(h) = ½ γ₊ h₊² + ½ γ₋ h₋² − δ |h|, with h₊ = max(h, 0) and h₋ = min(h, 0).
///
/// With the bias c, its two sides have the biases c± = c ± δ. So δ > 0 gives it two modes, and δ < 0 makes it sparse.
/// Its parameters are log γ₊, log γ₋ and δ.
#[derive(Clone, Copy, Debug)]
pub struct DRelu;

/// One side of the unit: a rectified unit for |h|.
#[derive(Clone, Copy)]
struct Side<R> {
    /// 1 / √γ.
    scale: R,
    /// The distribution of |h| √γ.
    standard: TruncatedNormal<R>,
    /// The probability of this side.
    share: R,
}

impl<R: Real> Side<R> {
    /// The mean of |h| on this side.
    #[inline(always)]
    fn mean(self) -> R {
        self.scale * self.standard.mean
    }
}

/// The positive side, the negative side, and Γ.
#[inline(always)]
fn sides<R: Real>([log_gamma_plus, log_gamma_minus, delta]: Parameters<R>, input: R) -> (Side<R>, Side<R>, R) {
    let (plus_scale, plus) = standardized(log_gamma_plus, delta + input);
    let (minus_scale, minus) = standardized(log_gamma_minus, delta - input);
    // The larger exponent is kept out of both masses.
    let one = input.constant(1.0);
    let lesser = (-(plus.exponent - minus.exponent).abs()).exp();
    let plus_leads = minus.exponent.less(plus.exponent);
    let plus_mass = plus_scale * plus.mass * R::select(plus_leads, one, lesser);
    let minus_mass = minus_scale * minus.mass * R::select(plus_leads, lesser, one);
    let total = plus_mass + minus_mass;
    let inverse = total.recip();
    (
        Side { scale: plus_scale, standard: plus, share: plus_mass * inverse },
        Side { scale: minus_scale, standard: minus, share: minus_mass * inverse },
        plus.exponent.max(minus.exponent) + total.ln(),
    )
}

impl Distribution for DRelu {
    const SUPPORT: Support = Support::Unbounded;
    const PARAMETERS: usize = 3;

    #[inline(always)]
    fn potential<R: Real>([log_gamma_plus, log_gamma_minus, delta]: Parameters<R>, state: R) -> R {
        let gamma = R::select(state.less(state.constant(0.0)), log_gamma_minus.exp(), log_gamma_plus.exp());
        gamma.times(0.5) * state * state - delta * state.abs()
    }

    #[inline(always)]
    fn cumulant<R: Real>(parameters: Parameters<R>, input: R) -> R {
        sides(parameters, input).2
    }

    #[inline(always)]
    fn mean<R: Real>(parameters: Parameters<R>, input: R) -> R {
        let (plus, minus, _) = sides(parameters, input);
        plus.share * plus.mean() - minus.share * minus.mean()
    }

    #[inline(always)]
    fn variance<R: Real>(parameters: Parameters<R>, input: R) -> R {
        let (plus, minus, _) = sides(parameters, input);
        let distance = plus.mean() + minus.mean();
        plus.share * plus.scale * plus.scale * plus.standard.variance()
            + minus.share * minus.scale * minus.scale * minus.standard.variance()
            + plus.share * minus.share * distance * distance
    }

    #[inline(always)]
    fn cumulant_gradient<R: Real>(parameters: Parameters<R>, input: R) -> Parameters<R> {
        let (plus, minus, _) = sides(parameters, input);
        [
            (plus.share * plus.standard.mean_square()).times(-0.5),
            (minus.share * minus.standard.mean_square()).times(-0.5),
            plus.share * plus.mean() + minus.share * minus.mean(),
        ]
    }

    #[inline(always)]
    fn draw<R: Real>(parameters: Parameters<R>, input: R, uniform: impl Fn(usize) -> R) -> R {
        let (plus, minus, _) = sides(parameters, input);
        // Odds that are never 0 or infinite keep a side with no share from being chosen by rounding.
        let chance = uniform(1);
        let below = chance.plus(UNIT_STEP / 2.0);
        let above = (chance.constant(1.0) - chance).plus(-UNIT_STEP / 2.0);
        let is_plus = (below * minus.share).less(above * plus.share);
        let standard = TruncatedNormal::select(is_plus, plus.standard, minus.standard);
        R::select(is_plus, plus.scale, -minus.scale) * standard.draw(uniform(0))
    }

    fn rescaled([log_gamma_plus, log_gamma_minus, delta]: Parameters<f32>, log_s: f32) -> Parameters<f32> {
        [log_gamma_plus + 2.0 * log_s, log_gamma_minus + 2.0 * log_s, delta * log_s.exp()]
    }

    fn times([log_gamma_plus, log_gamma_minus, delta]: Parameters<f32>, beta: f32) -> Parameters<f32> {
        [log_gamma_plus + beta.ln(), log_gamma_minus + beta.ln(), delta * beta]
    }

    /// The standard unit is Gaussian.
    fn input_for_mean(mean: f32, _: f32) -> f32 {
        mean
    }
}
