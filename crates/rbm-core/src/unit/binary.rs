use super::distribution::{Distribution, Parameters, Support};
use crate::real::Real;

/// The Bernoulli unit: 0 or 1, with no potential. Γ is softplus, and the mean the logistic function.
#[derive(Clone, Copy, Debug)]
pub struct Binary;

/// The logarithm of how often a value with this share of the rows was seen, as if it had been seen once more.
pub(super) fn log_count(share: f32, rows: f32) -> f32 {
    (share.clamp(0.0, 1.0) * rows + 1.0).ln()
}

impl Distribution for Binary {
    const SUPPORT: Support = Support::Bits;
    const PARAMETERS: usize = 0;

    #[inline(always)]
    fn potential<R: Real>(_: Parameters<R>, state: R) -> R {
        state.constant(0.0)
    }

    #[inline(always)]
    fn cumulant<R: Real>(_: Parameters<R>, input: R) -> R {
        input.max(input.constant(0.0)) + (-input.abs()).exp().plus(1.0).ln()
    }

    #[inline(always)]
    fn mean<R: Real>(_: Parameters<R>, input: R) -> R {
        (-input).exp().plus(1.0).recip()
    }

    #[inline(always)]
    fn variance<R: Real>(parameters: Parameters<R>, input: R) -> R {
        Self::mean(parameters, input) * Self::mean(parameters, -input)
    }

    #[inline(always)]
    fn cumulant_gradient<R: Real>(_: Parameters<R>, input: R) -> Parameters<R> {
        [input.constant(0.0); _]
    }

    #[inline(always)]
    fn draw<R: Real>(parameters: Parameters<R>, input: R, uniform: impl Fn(usize) -> R) -> R {
        R::select(uniform(0).less(Self::mean(parameters, input)), input.constant(1.0), input.constant(0.0))
    }

    fn rescaled(parameters: Parameters<f32>, _: f32) -> Parameters<f32> {
        parameters
    }

    fn input_for_mean(mean: f32, rows: f32) -> f32 {
        log_count(mean, rows) - log_count(1.0 - mean, rows)
    }
}
