//! Population annealing: chains are copied and dropped by their importance weights.

use rbm_core::{Backend, BackendExt, Dataset, Draw, Form, Rows};

use super::gibbs::Chains;
use crate::model::network::Network;
use crate::numbers::{log_sum_exp, shuffled};

impl<B: Backend> Chains<B> {
    /// Resamples the visible states within each `population` of so many chains.
    pub(crate) fn resample(&mut self, network: &Network<B>, log_weights: &[f32], population: usize, draw: Draw) {
        let of_population = |(log_weights, first): (&[f32], usize)| {
            systematic_parents(log_weights, draw.below(first)).into_iter().map(move |parent| first + parent)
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

/// Systematic resampling: evenly spaced points, so that equal weights keep every chain. The parents are in random order.
fn systematic_parents(log_weights: &[f32], draw: Draw) -> Vec<usize> {
    let count = log_weights.len();
    let total = log_sum_exp(log_weights.iter().copied().map(f64::from));
    let mut parents = Vec::with_capacity(count);
    let mut reach = f64::from(draw.row(0).uniform(0));
    for (chain, &log_weight) in log_weights.iter().enumerate() {
        reach += count as f64 * (f64::from(log_weight) - total).exp();
        parents.resize((reach as usize).min(count), chain);
    }
    parents.resize(count, count - 1);
    shuffled(&parents, draw.key.child(draw.first_row as u64))
}
