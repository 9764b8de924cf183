use std::f32::consts::PI;

use super::distribution::{Distribution, Parameters, Support};
use crate::random::UNIT_STEP;
use crate::real::Real;

/// ½ log 2π.
const LOG_ROOT_TAU: f32 = 0.918_938_5;

/// The Gaussian unit: U(h) = ½ γ h², so that h is normal with mean I / γ and variance 1 / γ.
///
/// Its parameter is log γ.
#[derive(Clone, Copy, Debug)]
pub struct Gaussian;

impl Distribution for Gaussian {
    const SUPPORT: Support = Support::Unbounded;
    const PARAMETERS: usize = 1;

    #[inline(always)]
    fn potential<R: Real>([log_gamma, ..]: Parameters<R>, state: R) -> R {
        log_gamma.exp().times(0.5) * state * state
    }

    #[inline(always)]
    fn cumulant<R: Real>(parameters @ [log_gamma, ..]: Parameters<R>, input: R) -> R {
        (input * Self::mean(parameters, input) - log_gamma).times(0.5).plus(LOG_ROOT_TAU)
    }

    #[inline(always)]
    fn mean<R: Real>(parameters: Parameters<R>, input: R) -> R {
        input * Self::variance(parameters, input)
    }

    #[inline(always)]
    fn variance<R: Real>([log_gamma, ..]: Parameters<R>, _: R) -> R {
        (-log_gamma).exp()
    }

    #[inline(always)]
    fn cumulant_gradient<R: Real>(parameters: Parameters<R>, input: R) -> Parameters<R> {
        let zero = input.constant(0.0);
        [(input * Self::mean(parameters, input)).plus(1.0).times(-0.5), zero, zero]
    }

    /// By the Box–Muller transform.
    #[inline(always)]
    fn draw<R: Real>(parameters @ [log_gamma, ..]: Parameters<R>, input: R, uniform: impl Fn(usize) -> R) -> R {
        const SINE_OVER_ANGLE: [f32; 6] =
            [-1.0 / 39_916_800.0, 1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0];
        // The logarithm of 1 may round to just above 0.
        let radius = uniform(0).plus(UNIT_STEP).ln().times(-2.0).abs().sqrt();
        // Half a turn of the sine has the distribution of a whole one, and suits its series.
        let angle = uniform(1).plus(-0.5).times(PI);
        let normal = radius * angle * (angle * angle).polynomial(SINE_OVER_ANGLE);
        normal.mul_add(log_gamma.times(-0.5).exp(), Self::mean(parameters, input))
    }

    fn rescaled([log_gamma, ..]: Parameters<f32>, log_s: f32) -> Parameters<f32> {
        [log_gamma + 2.0 * log_s, 0.0, 0.0]
    }

    fn input_for_mean(mean: f32, _: f32) -> f32 {
        mean
    }
}
