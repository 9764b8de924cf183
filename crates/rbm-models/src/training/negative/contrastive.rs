//! Contrastive divergence (Hinton 2002): chains that start again from each batch.

use rbm_core::{Backend, Key};

use super::phase::NegativePhase;
use super::shards::ShardedChains;
use crate::error::Error;
use crate::model::network::Network;
use crate::sampling::gibbs::{Chains, First, LabelUpdate, Sweep, Update};
use crate::settings::choices::Negative;
use crate::training::gradient::Statistics;
use crate::training::positive::{BatchKind, BatchShape};

pub(super) struct ContrastiveDivergence<B: Backend> {
    negative: Negative,
    steps: usize,
    /// For each kind of batch that there has been.
    chains: Vec<(BatchKind, ShardedChains<B>)>,
}

impl<B: Backend> ContrastiveDivergence<B> {
    pub(super) fn new(negative: Negative, steps: usize) -> Self {
        Self { negative, steps, chains: Vec::new() }
    }

    fn place_of(&self, batch: &BatchShape) -> Option<usize> {
        self.chains.iter().position(|&(kind, _)| kind == batch.kind)
    }

    fn chains_of(&self, batch: &BatchShape) -> &Chains<B> {
        &self.chains[self.place_of(batch).expect("the batch has started its chains")].1.chains
    }
}

fn sweep<'a, B: Backend>(visible: Update, hidden: Update) -> Sweep<'a, B> {
    Sweep {
        features: visible,
        label: LabelUpdate::GivenHidden(visible),
        hidden,
        ..Sweep::starting_with(First::Visible)
    }
}

impl<B: Backend> NegativePhase<B> for ContrastiveDivergence<B> {
    fn first_hidden_states(&mut self, network: &Network<B>, batch: &BatchShape) -> Option<&mut B::States> {
        let place = self.place_of(batch).unwrap_or_else(|| {
            let mut chains = Chains::new(network, batch.share.own.len());
            chains.masks = batch.masks(network);
            self.chains.push((batch.kind, ShardedChains::new(network, chains, self.steps)));
            self.chains.len() - 1
        });
        Some(&mut self.chains[place].1.chains.hidden)
    }

    fn run(&mut self, network: &Network<B>, batches: &[&BatchShape], _: u64, key: Key) -> Result<(), Error> {
        let [earlier, last] = match self.negative {
            Negative::Means => [Update::Mean; 2],
            Negative::Mixed => [Update::Sample, Update::SampleAndMean],
            // These means only give the epoch's reconstruction error.
            Negative::Samples => [Update::Sample, Update::SampleAndRoughMean],
        };
        let sweeps = [&sweep(earlier, Update::Sample), &sweep(last, Update::Mean)];
        batches.iter().try_for_each(|batch| {
            let place = self.place_of(batch).expect("the batch has started its chains");
            self.chains[place].1.chains.masks.draw(&network.backend, batch.draw_of_masks(key));
            self.chains[place].1.run(network, sweeps, batch.draw(key))
        })
    }

    fn statistics(&self, batches: &[&BatchShape]) -> Vec<Statistics<'_, B>> {
        let of_batch = |batch: &&BatchShape| {
            let chains = self.chains_of(batch);
            let visible =
                if self.negative == Negative::Mixed { chains.visible_means() } else { chains.visible.states() };
            Statistics { weight: -batch.row_weight(), visible, hidden: &chains.hidden, inputs: chains.visible.inputs() }
        };
        batches.iter().map(of_batch).collect()
    }

    fn reconstruction(&self, batch: &BatchShape) -> Option<&B::States> {
        let chains = &self.chains[self.place_of(batch)?].1.chains;
        Some(&if self.negative == Negative::Means { chains.visible.states() } else { chains.visible_means() }.features)
    }
}
