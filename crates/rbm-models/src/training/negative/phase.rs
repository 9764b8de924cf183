//! What the trainer asks of a sampler.

use rbm_core::{Backend, Dataset, Draw, Key};

use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::Visible;
use crate::numbers::shuffled;
use crate::sampling::gibbs::{Chains, First, Sweep};
use crate::training::gradient::Statistics;
use crate::training::positive::BatchShape;
use crate::training::team::Share;

/// Where the negative states of the generative gradient come from.
pub(in crate::training) trait NegativePhase<B: Backend>: Send + Sync {
    /// Runs the chains of one update, which has these batches with a generative term.
    fn run(&mut self, network: &Network<B>, batches: &[&BatchShape], update: u64, key: Key) -> Result<(), Error>;

    /// What the chains add to the gradient. Its weights cancel those of the batches.
    fn statistics(&self, batches: &[&BatchShape]) -> Vec<Statistics<'_, B>>;

    /// If chains start from this batch: where its positive phase is to leave a draw of its hidden units.
    fn first_hidden_states(&mut self, _network: &Network<B>, _batch: &BatchShape) -> Option<&mut B::States> {
        None
    }

    /// If chains started from this batch: the mean of their last features.
    fn reconstruction(&self, _batch: &BatchShape) -> Option<&B::States> {
        None
    }

    /// The hidden states that one update hands to the next, each with this worker's share of its chains.
    fn memory(&mut self) -> Vec<(&mut B::States, Share)> {
        Vec::new()
    }

    /// Whether some chains start again after so many updates.
    fn restarts_after(&self, _updates: u64) -> bool {
        false
    }

    /// Starts some chains again.
    fn restart(&mut self, _network: &Network<B>, _first: &FirstStates) -> Result<(), Error> {
        Ok(())
    }
}

/// The training rows, at a random choice of which persistent chains start.
pub(in crate::training) struct FirstStates<'a> {
    pub data: Visible<Dataset<'a>>,
    pub rows: &'a [usize],
    pub key: Key,
}

impl FirstStates<'_> {
    /// A worker's chains at one inverse temperature, which has this `place` among several.
    pub(super) fn chains<B: Backend>(
        &self,
        network: &Network<B>,
        share: &Share,
        place: usize,
        beta: f32,
    ) -> Result<Chains<B>, Error> {
        let rows: Vec<usize> =
            shuffled(self.rows, self.key).into_iter().cycle().skip(share.own.start).take(share.own.len()).collect();
        self.chains_at(network, &rows, share, place, beta)
    }

    /// A row for each of a worker's chains, drawn with replacement.
    pub(super) fn random_rows(&self, share: &Share) -> Vec<usize> {
        let row = |chain| self.rows[(self.key.child(2).child(chain as u64).bits() % self.rows.len() as u64) as usize];
        share.own.clone().map(row).collect()
    }

    /// [`Self::chains`], from the given rows.
    pub(super) fn chains_at<B: Backend>(
        &self,
        network: &Network<B>,
        rows: &[usize],
        share: &Share,
        place: usize,
        beta: f32,
    ) -> Result<Chains<B>, Error> {
        let mut chains = Chains::new(network, rows.len());
        chains.load_with_labels(network, &self.data, rows, draw_of_chains(share, 0, self.key.child(0)))?;
        let sweep = Sweep { beta, ..Sweep::starting_with(First::Hidden) };
        chains.update_hidden(network, &sweep, draw_of_chains(share, place, self.key));
        Ok(chains)
    }
}

/// The stream of persistent chains within an update. Those before it are the batches'.
pub(super) const PERSISTENT_STREAM: u64 = 2;

/// The random numbers of a worker's chains at one temperature, which are the same however they are shared.
pub(super) fn draw_of_chains(share: &Share, place: usize, key: Key) -> Draw {
    key.rows_from(place * share.all + share.own.start)
}

/// The statistics of persistent chains whose last sweep kept the hidden means.
pub(super) fn persistent_statistics<'a, B: Backend>(
    chains: &'a Chains<B>,
    share: &Share,
    batches: &[&BatchShape],
) -> Statistics<'a, B> {
    Statistics {
        weight: -batches.iter().map(|batch| batch.generative_weight).sum::<f32>() / share.all as f32,
        visible: chains.visible.states(),
        hidden: chains.hidden_means(),
        inputs: chains.visible.inputs(),
    }
}
