//! The update rules, written once.

use fearless_simd::{dispatch, prelude::*};

use super::math::{Vector, load, splat, store};
use super::{Kernels, LANES};
use crate::{Method, Parameter, Rule};

/// A [`Rule`] made ready to run on slices.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    kernels: Kernels,
    rule: Rule,
    /// What undoes the pull of Adam's two means towards their zero start.
    corrections: [f32; 2],
}

impl Kernels {
    /// Readies `rule`.
    pub fn step(self, rule: &Rule) -> Step {
        let correction = |beta: f32| match rule.method {
            Method::Adam { update } => (1.0 - f64::from(beta).powf(update as f64)).recip() as f32,
            _ => 1.0,
        };
        Step { kernels: self, rule: *rule, corrections: [Method::ADAM_BETA_1, Method::ADAM_BETA_2].map(correction) }
    }
}

impl Step {
    /// Takes one step up `gradient`.
    ///
    /// # Panics
    /// If the parameter lacks a part that the method needs, or lengths differ.
    pub fn apply(&self, parameter: Parameter<&mut [f32]>, gradient: &[f32]) {
        let Parameter { value, velocity, square, mean } = parameter;
        let (rate, [first_correction, second_correction]) = (self.rule.rate, self.corrections);
        dispatch!(self.kernels.0, simd => match self.rule.method {
            Method::Plain => self.ascend(simd, value, gradient, #[inline(always)] |_, slope| slope * rate),
            Method::Momentum(momentum) => {
                let velocity = velocity.expect("momentum needs a velocity");
                self.ascend(simd, value, gradient, #[inline(always)] |at, slope| decay(&mut velocity[at..], momentum, slope * rate));
            }
            Method::Adam { .. } => {
                let (velocity, square) = velocity.zip(square).expect("Adam needs two running means");
                self.ascend(simd, value, gradient, #[inline(always)] |at, slope| {
                    let first = decay(&mut velocity[at..], Method::ADAM_BETA_1, slope * (1.0 - Method::ADAM_BETA_1));
                    let second = decay(&mut square[at..], Method::ADAM_BETA_2, slope * slope * (1.0 - Method::ADAM_BETA_2));
                    first * (rate * first_correction) / ((second * second_correction).sqrt() + Method::ADAM_EPSILON)
                });
            }
        });
        if let Some(mean) = mean {
            dispatch!(self.kernels.0, _simd => for (mean, value) in mean.iter_mut().zip(&*value) {
                *mean += (value - *mean) * self.rule.mean_share;
            });
        }
    }

    /// Adds to each vector of `values` what `step_for` makes of its offset and penalised gradient.
    #[inline(always)]
    fn ascend<S: Simd>(
        &self,
        simd: S,
        values: &mut [f32],
        gradient: &[f32],
        mut step_for: impl FnMut(usize, Vector<S>) -> Vector<S>,
    ) {
        let Rule { l1, l2, shift, .. } = self.rule;
        assert_eq!(values.len(), gradient.len(), "apply: the gradient differs in length");
        for at in (0..values.len()).step_by(LANES) {
            let value = load(simd, &values[at..], 0.0);
            let mut slope = value.mul_add(-l2, load(simd, &gradient[at..], 0.0));
            if l1 != 0.0 {
                slope -= value.simd_eq(0.0).select(value, splat(simd, l1).copysign(value));
            }
            store(flush(value + step_for(at, slope) - shift), &mut values[at..]);
        }
    }
}

/// memory ← keep · memory + news.
#[inline(always)]
fn decay<S: Simd>(memory: &mut [f32], keep: f32, news: Vector<S>) -> Vector<S> {
    let updated = flush(load(news.token(), memory, 0.0).mul_add(keep, news));
    store(updated, memory);
    updated
}

/// What decays with no gradient would end among the subnormal numbers, which are slow.
#[inline(always)]
fn flush<S: Simd>(values: Vector<S>) -> Vector<S> {
    values.abs().simd_lt(1e-30).select(splat(values.token(), 0.0), values)
}
