use super::distribution::{Distribution, Parameters, Support};
use super::gaussian::Gaussian;
use super::truncated_normal::TruncatedNormal;
use crate::real::Real;

/// The rectified linear unit: U(h) = ½ γ h² on h ≥ 0, a normal distribution that is cut at zero.
///
/// Its parameter is log γ.
#[derive(Clone, Copy, Debug)]
pub struct Relu;

/// 1 / √γ, and the distribution of h √γ.
#[inline(always)]
pub(super) fn standardized<R: Real>(log_gamma: R, input: R) -> (R, TruncatedNormal<R>) {
    let scale = log_gamma.times(-0.5).exp();
    (scale, TruncatedNormal::new(input * scale))
}

impl Distribution for Relu {
    const SUPPORT: Support = Support::Unbounded;
    const PARAMETERS: usize = 1;

    #[inline(always)]
    fn potential<R: Real>(parameters: Parameters<R>, state: R) -> R {
        Gaussian::potential(parameters, state)
    }

    #[inline(always)]
    fn cumulant<R: Real>([log_gamma, ..]: Parameters<R>, input: R) -> R {
        let (scale, standard) = standardized(log_gamma, input);
        standard.exponent + (scale * standard.mass).ln()
    }

    #[inline(always)]
    fn mean<R: Real>([log_gamma, ..]: Parameters<R>, input: R) -> R {
        let (scale, standard) = standardized(log_gamma, input);
        scale * standard.mean
    }

    #[inline(always)]
    fn variance<R: Real>([log_gamma, ..]: Parameters<R>, input: R) -> R {
        let (scale, standard) = standardized(log_gamma, input);
        scale * scale * standard.variance()
    }

    #[inline(always)]
    fn cumulant_gradient<R: Real>([log_gamma, ..]: Parameters<R>, input: R) -> Parameters<R> {
        let zero = input.constant(0.0);
        [standardized(log_gamma, input).1.mean_square().times(-0.5), zero, zero]
    }

    #[inline(always)]
    fn draw<R: Real>([log_gamma, ..]: Parameters<R>, input: R, uniform: impl Fn(usize) -> R) -> R {
        let (scale, standard) = standardized(log_gamma, input);
        scale * standard.draw(uniform(0))
    }

    fn rescaled(parameters: Parameters<f32>, log_s: f32) -> Parameters<f32> {
        Gaussian::rescaled(parameters, log_s)
    }

    /// The mean is about I far above zero, and −1 / I far below it.
    fn input_for_mean(mean: f32, rows: f32) -> f32 {
        let mean = mean.max(1.0 / (rows + 1.0));
        mean - 1.0 / mean
    }
}
