//! The changes of the weights that lower a mode without data.
//!
//! Such a mode mixes the hidden patterns of several clusters, so biases cannot lower it without raising another
//! mixture. The product of a visible and a hidden direction can single it out.

use rbm_core::Write;
use rbm_core::kernels::Kernels;

use crate::modes::points::{Points, squared_distance};

/// A term of the energy that is 0 at one state and 1 at another: the product of how far each layer has moved from the
/// first towards the second.
pub(super) struct Coupling {
    /// For the visible and then the hidden layer: the direction, and the first state's place along it.
    factors: [(Vec<f32>, f32); 2],
}

impl Coupling {
    /// Between two states, each of `visible` units and then the hidden ones.
    pub(super) fn between(from: &[f32], to: &[f32], visible: usize) -> Self {
        let factors = [0..visible, visible..from.len()].map(|layer| {
            let (from, to) = (&from[layer.clone()], &to[layer]);
            let square = squared_distance(from, to).max(0.1);
            let direction: Vec<f32> = from.iter().zip(to).map(|(from, to)| (to - from) / square).collect();
            let place = Kernels::widest().dot(&direction, from);
            (direction, place)
        });
        Self { factors }
    }

    fn at(&self, state: &[f32]) -> f32 {
        let layers = <[_; 2]>::from(state.split_at(self.factors[0].0.len()));
        let moved =
            |(states, (direction, place)): (_, &(Vec<f32>, f32))| Kernels::widest().dot(direction, states) - place;
        layers.into_iter().zip(&self.factors).map(moved).product()
    }

    /// Adds it with this `strength` to the `biases` of both layers and to the `weights`.
    pub(super) fn add_to(&self, strength: f32, biases: &mut [f32], weights: &mut [f32]) {
        let kernels = Kernels::widest();
        let [(visible, visible_place), (hidden, hidden_place)] = &self.factors;
        let (visible_biases, hidden_biases) = biases.split_at_mut(visible.len());
        kernels.add_scaled(visible_biases, Write::Add, -strength * hidden_place, visible);
        kernels.add_scaled(hidden_biases, Write::Add, -strength * visible_place, hidden);
        for (row, along) in weights.chunks_exact_mut(hidden.len()).zip(visible) {
            kernels.add_scaled(row, Write::Add, strength * along, hidden);
        }
    }
}

/// Each state, followed by the value of each coupling at it.
pub(super) fn with_couplings(states: &Points, couplings: &[Coupling]) -> Points {
    let mut values = Vec::with_capacity(states.len() * (states.width + couplings.len()));
    for state in states.rows() {
        values.extend(state);
        values.extend(couplings.iter().map(|coupling| coupling.at(state)));
    }
    Points { values, width: states.width + couplings.len() }
}
