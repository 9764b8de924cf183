//! Persistent chains can overlook a narrow mode around a few training rows. Nothing then opposes the rise of those
//! rows, until they hold nearly all of the model's probability. So now and then a chain is sent there.

use rbm_core::{Backend, Dataset, Key, Unit};

use super::Trainer;
use crate::network::FEATURES;

/// The rows that one look goes through, in batches.
const BATCHES: usize = 20;
/// The updates from one look to the next. More frequent moves crowd the chains into the sharpest mode, and the
/// model then gives it too little.
const INTERVAL: u64 = 100;

impl<B: Backend> Trainer<'_, B> {
    /// Moves a chain to the most probable of some training rows, if that outweighs all the chains together.
    pub(super) fn visit_overlooked_row(&mut self) {
        let (network, data, order) = (&self.network, &self.split.training.examples.features, &self.order.rows);
        let Some((persistent, chains)) = self.persistent.as_mut().zip(self.plan.settings().chains) else { return };
        // A density is no probability, and the noise keeps its modes wide.
        if !self.updates.is_multiple_of(INTERVAL) || network.parts[FEATURES].layer.has(Unit::Gaussian) {
            return;
        }
        let (look, count) = ((self.updates / INTERVAL) as usize, BATCHES * self.plan.batch_size);
        let rows = order.iter().cycle().skip(look * count % order.len()).take(count.min(order.len()));
        let rows: Vec<usize> = rows.copied().filter(|&row| !data.is_incomplete(row)).collect();
        let energies = network.quick_scores(data, &rows).free_energies();
        let Some((lowest, row)) = energies.into_iter().zip(rows).min_by(|a, b| a.0.total_cmp(&b.0)) else { return };

        let states = persistent.features(network);
        let states = Dataset::floats(&states, data.columns);
        let energies = network.quick_scores(&states, &Vec::from_iter(0..states.rows)).free_energies();
        let mut relative_weight = [energies.into_iter().map(|energy| (lowest - energy).exp() as f32).sum()];
        self.team.sum(&mut relative_weight);
        // A chain that is already there weighs 1, but for rounding.
        if relative_weight[0] < 0.99 {
            persistent.place(network, look % chains, &network.transform(data, &[row], 0, Key::new(0)));
        }
    }
}
