//! The update rules, on slices.

use fearless_simd::{dispatch, prelude::*};

use super::lanes::Lanes;
use super::level::{Kernels, LANES};
use crate::{Ascent, Method, Parameter, Rule};

/// A [`Rule`] made ready to run on slices.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    kernels: Kernels,
    ascent: Ascent,
    penalised: bool,
}

impl Kernels {
    /// Readies `rule`.
    pub fn step(self, rule: &Rule) -> Step {
        Step { kernels: self, ascent: Ascent::new(rule), penalised: rule.has_penalties() }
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

    fn apply_to_lanes(&self, mut parameter: Parameter<&mut [Lane]>, gradient: &[Lane]) {
        dispatch!(self.kernels.0, simd => self.apply_from(simd, &mut parameter, 0, gradient));
    }

    /// Takes one step with the vectors from `first`, for a backend to fuse with the loop that sums their `gradient`.
    #[inline(always)]
    pub fn apply_from<S: Simd>(
        &self,
        simd: S,
        parameter: &mut Parameter<&mut [Lane]>,
        first: usize,
        gradient: &[Lane],
    ) {
        let ascent = &self.ascent;
        match (ascent.rule.method, self.penalised) {
            (Method::Plain, false) => ascend::<S, 0, false>(simd, ascent, parameter, first, gradient),
            (Method::Plain, true) => ascend::<S, 0, true>(simd, ascent, parameter, first, gradient),
            (Method::Momentum(_), false) => ascend::<S, 1, false>(simd, ascent, parameter, first, gradient),
            (Method::Momentum(_), true) => ascend::<S, 1, true>(simd, ascent, parameter, first, gradient),
            (Method::Adam { .. }, false) => ascend::<S, 2, false>(simd, ascent, parameter, first, gradient),
            (Method::Adam { .. }, true) => ascend::<S, 2, true>(simd, ascent, parameter, first, gradient),
        }
        if let Some(means) = &mut parameter.mean {
            for (mean, value) in means[first..][..gradient.len()].iter_mut().zip(&parameter.value[first..]) {
                let share = Lanes::splat(simd, ascent.rule.mean_share);
                Ascent::averaged(Lanes::of(simd, mean), Lanes::of(simd, value), share).0.store_array(mean);
            }
        }
    }
}

/// Steps a parameter that remembers so many moments of its gradient.
#[inline(always)]
fn ascend<S: Simd, const MOMENTS: usize, const PENALISED: bool>(
    simd: S,
    ascent: &Ascent,
    parameter: &mut Parameter<&mut [Lane]>,
    first: usize,
    gradient: &[Lane],
) {
    let coefficients = ascent.coefficients().map(
        #[inline(always)]
        |value| Lanes::splat(simd, value),
    );
    let range = |moment| if MOMENTS >= moment { first..first + gradient.len() } else { 0..0 };
    let values = &mut parameter.value[range(0)];
    let velocities = &mut parameter.velocity.as_deref_mut().unwrap_or_default()[range(1)];
    let squares = &mut parameter.square.as_deref_mut().unwrap_or_default()[range(2)];
    for (at, slope) in gradient.iter().enumerate() {
        let old = Parameter {
            value: Lanes::of(simd, &values[at]),
            velocity: if MOMENTS >= 1 { Some(Lanes::of(simd, &velocities[at])) } else { None },
            square: if MOMENTS >= 2 { Some(Lanes::of(simd, &squares[at])) } else { None },
            mean: None,
        };
        let new = Ascent::step_by(&coefficients, PENALISED, old, Lanes::of(simd, slope));
        new.value.0.store_array(&mut values[at]);
        if let Some(velocity) = new.velocity {
            velocity.0.store_array(&mut velocities[at]);
        }
        if let Some(square) = new.square {
            square.0.store_array(&mut squares[at]);
        }
    }
}
