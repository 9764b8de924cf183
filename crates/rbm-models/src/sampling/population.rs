//! Resampling: chains are copied and dropped by their importance weights.

use rbm_core::{Backend, BackendExt, Dataset, Draw, Form, Rows};

use super::gibbs::Chains;
use crate::model::network::Network;
use crate::numbers::{effective_count, shuffled, systematic_counts};

/// The least share of a population that its weights leave effective, so that its rows stay varied.
const LEAST_EFFECTIVE_SHARE: f64 = 0.5;

impl<B: Backend> Chains<B> {
    /// Resamples the visible states within each `population` of so many chains.
    pub(crate) fn resample(&mut self, network: &Network<B>, log_weights: &[f64], population: usize, draw: Draw) {
        let of_population = |(log_weights, first): (&[f64], usize)| {
            parents(&flattened(log_weights), population, draw.below(first))
                .into_iter()
                .map(move |parent| first + parent)
        };
        let parents: Vec<usize> =
            log_weights.chunks(population).zip((0..).step_by(population)).flat_map(of_population).collect();
        for (role, layer) in network.architecture.visible.iter() {
            let states = self.visible.part_mut(role);
            let values = network.backend.download(B::States::plain(states));
            network.backend.gather(states, Rows::new(&Dataset::floats(&values, layer.width()), &parents));
        }
    }
}

/// The weights, raised to about the largest power up to 1 that leaves enough of them effective.
fn flattened(log_weights: &[f64]) -> Vec<f64> {
    let powers = std::iter::successors(Some(1.0), |power| Some(0.8 * power)).take(100);
    let mut flatter = powers.map(|power| Vec::from_iter(log_weights.iter().map(|log_weight| power * log_weight)));
    let enough = LEAST_EFFECTIVE_SHARE * log_weights.len() as f64;
    flatter.find(|log_weights| effective_count(log_weights) >= enough).unwrap_or(vec![0.0; log_weights.len()])
}

/// So many places among some weights, each as often as its weight says, in random order.
pub(crate) fn parents(log_weights: &[f64], count: usize, draw: Draw) -> Vec<usize> {
    let counts = systematic_counts(log_weights, count, draw.row(0).uniform(0).into());
    let parents: Vec<usize> = counts.into_iter().enumerate().flat_map(|(place, count)| vec![place; count]).collect();
    shuffled(&parents, draw.key.child(draw.first_row as u64))
}
