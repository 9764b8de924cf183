//! Notices parameters that run away.

use rbm_core::{Backend, Form};

use super::Trainer;
use crate::{Error, Network};

/// No working model's weights or biases grow by these factors, and a diverging one's may never overflow.
const RUNAWAY_GROWTH: [f32; 2] = [1e3, 1e6];

/// The largest weight and the largest visible bias, where NaN counts as larger than any number.
pub(super) fn magnitudes<B: Backend>(network: &Network<B>) -> [f32; 2] {
    let bits = |row: &[f32]| row.iter().fold(0, |largest, value| value.abs().to_bits().max(largest));
    let largest = |matrix: &B::Matrix| network.backend.read(matrix, |view| view.rows().map(bits).max());
    let weights = network.parts.iter().filter_map(|part| largest(part.weights.value.plain())).max();
    let biases = network.parts.iter().filter_map(|part| largest(&part.bias.value)).max();
    [weights, biases].map(|bits| f32::from_bits(bits.unwrap_or(0)))
}

pub(super) fn diverged<B: Backend>(trainer: &Trainer<B>, epoch: usize) -> Error {
    Error::Diverged { epoch, rate: trainer.plan.settings().learning_rate.unwrap_or(0.0) }
}

/// Fails if the parameters have run away from their initial [`magnitudes`].
pub(super) fn check_growth<B: Backend>(trainer: &Trainer<B>, initial: [f32; 2], epoch: usize) -> Result<(), Error> {
    let mut growth = magnitudes(&trainer.network).into_iter().zip(initial).zip(RUNAWAY_GROWTH);
    let steady = growth.all(|((now, initial), limit)| now < initial.max(1.0) * limit);
    if steady { Ok(()) } else { Err(diverged(trainer, epoch)) }
}
