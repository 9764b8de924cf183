//! Persistent chains that now and then start again from a training row.
//!
//! Chains do not cross between far clusters, so plain persistent ones drift out of some and never return. These stay
//! spread over the clusters as the data is. They teach each cluster's shape, and the tilt then sets its weight.

use rbm_core::{Backend, BackendExt, Combine, Form, Key};

use super::persistent::PersistentChains;
use super::phase::{FirstStates, NegativePhase, draw_of_chains};
use crate::error::Error;
use crate::model::network::Network;
use crate::training::gradient::Statistics;
use crate::training::positive::BatchShape;
use crate::training::team::Share;

/// The fewest Gibbs steps from one round of restarts to the next, which keeps their cost small.
const STEPS_BETWEEN: usize = 40;

pub(super) struct RestartedChains<B: Backend> {
    persistent: PersistentChains<B>,
    share: Share,
    /// The updates from one round of restarts to the next.
    interval: u64,
    /// For each chain, the logarithm of its chance to restart in a round.
    log_chances: B::Matrix,
}

impl<B: Backend> RestartedChains<B> {
    /// Chains that take so many `steps` in an update, and on average `lifetime` steps between restarts.
    pub(super) fn new(
        network: &Network<B>,
        share: Share,
        [steps, lifetime]: [usize; 2],
        first: &FirstStates,
    ) -> Result<Self, Error> {
        let backend = &*network.backend;
        let interval = STEPS_BETWEEN.min(lifetime).div_ceil(steps);
        let mut log_chances = backend.zeros(share.own.len(), 1);
        let log_chance = backend.upload_row(&[((interval * steps) as f32 / lifetime as f32).ln()]);
        backend.combine(&mut log_chances, Combine::Replace(1.0), &log_chance);
        let persistent = PersistentChains::new(network, share.clone(), steps, first)?;
        Ok(Self { persistent, share, interval: interval as u64, log_chances })
    }
}

impl<B: Backend> NegativePhase<B> for RestartedChains<B> {
    fn run(&mut self, network: &Network<B>, batches: &[&BatchShape], update: u64, key: Key) -> Result<(), Error> {
        self.persistent.run(network, batches, update, key)
    }

    fn statistics(&self, batches: &[&BatchShape]) -> Vec<Statistics<'_, B>> {
        self.persistent.statistics(batches)
    }

    fn memory(&mut self) -> Vec<(&mut B::States, Share)> {
        self.persistent.memory()
    }

    fn restarts_after(&self, updates: u64) -> bool {
        updates.is_multiple_of(self.interval)
    }

    fn restart(&mut self, network: &Network<B>, first: &FirstStates) -> Result<(), Error> {
        let draw = draw_of_chains(&self.share, 0, first.key.child(1));
        let rows = first.random_rows(&self.share);
        let mut fresh = first.chains_at(network, &rows, &self.share, 0, 1.0)?;
        for (states, _) in self.persistent.memory() {
            network.backend.exchange(states.plain_mut(), fresh.hidden.plain_mut(), &self.log_chances, draw);
        }
        Ok(())
    }
}
