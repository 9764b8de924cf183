//! The update rules, written once.

use fearless_simd::{dispatch, prelude::*};

use super::math::{Vector, splat};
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

type Lane = [f32; LANES];

impl Step {
    /// Takes one step up `gradient`.
    ///
    /// # Panics
    /// If the parameter lacks a part that the method needs, or lengths differ.
    pub fn apply(&self, mut parameter: Parameter<&mut [f32]>, gradient: &[f32]) {
        assert_eq!(parameter.value.len(), gradient.len(), "apply: the gradient differs in length");
        let (lanes, tail) = gradient.as_chunks();
        self.apply_to_lanes(parameter.as_mut().map(|values| values.as_chunks_mut().0), lanes);
        if !tail.is_empty() {
            let pad = |values: &[f32]| std::array::from_fn(|lane| values.get(lane).copied().unwrap_or(0.0));
            let mut tails = parameter.map(|values| &mut values[lanes.len() * LANES..]).map(|tail| (pad(tail), tail));
            self.apply_to_lanes(tails.as_mut().map(|(padded, _)| std::slice::from_mut(padded)), &[pad(tail)]);
            tails.map(|(padded, tail)| tail.copy_from_slice(&padded[..tail.len()]));
        }
    }

    fn apply_to_lanes(&self, parameter: Parameter<&mut [Lane]>, gradient: &[Lane]) {
        let Parameter { value, velocity, square, mean } = parameter;
        let (rule, [first_correction, second_correction]) = (self.rule, self.corrections);
        let (rate, length) = (rule.rate, gradient.len());
        dispatch!(self.kernels.0, simd => match rule.method {
            Method::Plain => ascend(simd, rule, value, gradient, #[inline(always)] |_, slope| slope * rate),
            Method::Momentum(momentum) => {
                let velocity = &mut velocity.expect("momentum needs a velocity")[..length];
                ascend(simd, rule, value, gradient, #[inline(always)] |at, slope| {
                    decay(&mut velocity[at], momentum, slope * rate)
                });
            }
            Method::Adam { .. } => {
                let (velocity, square) = velocity.zip(square).expect("Adam needs two running means");
                let (velocity, square) = (&mut velocity[..length], &mut square[..length]);
                ascend(simd, rule, value, gradient, #[inline(always)] |at, slope| {
                    let (beta_1, beta_2) = (Method::ADAM_BETA_1, Method::ADAM_BETA_2);
                    let first = decay(&mut velocity[at], beta_1, slope * (1.0 - beta_1));
                    let second = decay(&mut square[at], beta_2, slope * slope * (1.0 - beta_2));
                    first * (rate * first_correction) / ((second * second_correction).sqrt() + Method::ADAM_EPSILON)
                });
            }
        });
        if let Some(mean) = mean {
            dispatch!(self.kernels.0, _simd => {
                for (mean, value) in mean.as_flattened_mut().iter_mut().zip(value.as_flattened()) {
                    *mean += (value - *mean) * rule.mean_share;
                }
            });
        }
    }
}

/// Adds to each vector of `values` what `step_for` makes of its place and its penalised gradient.
#[inline(always)]
fn ascend<S: Simd>(
    simd: S,
    Rule { l1, l2, shift, .. }: Rule,
    values: &mut [Lane],
    gradient: &[Lane],
    mut step_for: impl FnMut(usize, Vector<S>) -> Vector<S>,
) {
    let lanes = values.iter_mut().zip(gradient).enumerate();
    if [l1, l2, shift] == [0.0; 3] {
        for (at, (lane, slope)) in lanes {
            (Vector::load_array_ref(simd, lane) + step_for(at, Vector::load_array_ref(simd, slope))).store_array(lane);
        }
        return;
    }
    for (at, (lane, slope)) in lanes {
        let value = Vector::load_array_ref(simd, lane);
        let pull = value.simd_eq(0.0).select(value, splat(simd, l1).copysign(value));
        let slope = value.mul_add(-l2, Vector::load_array_ref(simd, slope)) - pull;
        flush(value + step_for(at, slope) - shift).store_array(lane);
    }
}

/// memory ← keep · memory + news.
#[inline(always)]
fn decay<S: Simd>(memory: &mut Lane, keep: f32, news: Vector<S>) -> Vector<S> {
    let updated = flush(Vector::load_array_ref(news.token(), memory).mul_add(keep, news));
    updated.store_array(memory);
    updated
}

/// What decays with no gradient would end among the subnormal numbers, which are slow.
#[inline(always)]
fn flush<S: Simd>(values: Vector<S>) -> Vector<S> {
    values.abs().simd_lt(1e-30).select(splat(values.token(), 0.0), values)
}
