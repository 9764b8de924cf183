//! Persistent contrastive divergence (Tieleman 2008): chains that go on from update to update.

use rbm_core::{Backend, Key};

use super::phase::{FirstStates, NegativePhase, PERSISTENT_STREAM, draw_of_chains, persistent_statistics};
use super::shards::ShardedChains;
use crate::error::Error;
use crate::model::network::Network;
use crate::sampling::gibbs::{First, Sweep, Update};
use crate::training::gradient::Statistics;
use crate::training::positive::BatchShape;
use crate::training::team::Share;

pub(super) struct PersistentChains<B: Backend> {
    share: Share,
    sharded: ShardedChains<B>,
}

impl<B: Backend> PersistentChains<B> {
    pub(super) fn new(network: &Network<B>, share: Share, steps: usize, first: &FirstStates) -> Result<Self, Error> {
        Ok(Self { sharded: ShardedChains::new(network, first.chains(network, &share, 0, 1.0)?, steps), share })
    }
}

impl<B: Backend> NegativePhase<B> for PersistentChains<B> {
    fn run(&mut self, network: &Network<B>, _: &[&BatchShape], _: u64, key: Key) -> Result<(), Error> {
        let earlier = Sweep::starting_with(First::Visible);
        let last = Sweep { hidden: Update::SampleAndMean, ..earlier };
        self.sharded.run(network, [&earlier, &last], draw_of_chains(&self.share, 0, key.child(PERSISTENT_STREAM)))
    }

    fn statistics(&self, batches: &[&BatchShape]) -> Vec<Statistics<'_, B>> {
        vec![persistent_statistics(&self.sharded.chains, &self.share, batches)]
    }

    fn memory(&mut self) -> Vec<(&mut B::States, Share)> {
        vec![(&mut self.sharded.chains.hidden, self.share.clone())]
    }
}
