//! Parallel tempering (Desjardins and others 2010): persistent chains at several temperatures, with swaps between
//! neighbours.

use rbm_core::{Backend, Combine, Draw, Key, Write};

use super::phase::{FirstStates, NegativePhase, PERSISTENT_STREAM, draw_of_chains, persistent_statistics};
use crate::error::Error;
use crate::model::network::Network;
use crate::sampling::gibbs::{Chains, FREE_STREAM, First, Sweep, Update};
use crate::training::gradient::Statistics;
use crate::training::positive::BatchShape;
use crate::training::team::Share;

pub(super) struct ParallelTempering<B: Backend> {
    share: Share,
    steps: usize,
    /// From β = 1 down.
    replicas: Vec<Replica<B>>,
}

/// The chains at one temperature.
struct Replica<B: Backend> {
    place: usize,
    chains: Chains<B>,
    /// How much the log-probability of each chain would gain at its partner's temperature.
    log_ratios: B::Matrix,
}

/// Evenly spaced, from 1 to 0.
fn beta(place: usize, temperatures: usize) -> f32 {
    1.0 - place as f32 / (temperatures - 1) as f32
}

impl<B: Backend> ParallelTempering<B> {
    pub(super) fn new(
        network: &Network<B>,
        share: Share,
        temperatures: usize,
        steps: usize,
        first: &FirstStates,
    ) -> Result<Self, Error> {
        let replica = |place| {
            let chains = first.chains(network, &share, place, beta(place, temperatures))?;
            Ok(Replica { place, chains, log_ratios: network.backend.zeros(share.own.len(), 1) })
        };
        Ok(Self { replicas: (0..temperatures).map(replica).collect::<Result<_, Error>>()?, share, steps })
    }

    /// One sweep at every temperature. Between its halves, the pairs from the replica `parity` on are offered swaps.
    fn sweep(&mut self, network: &Network<B>, parity: usize, coldest_hidden: Update, key: Key) {
        let temperatures = self.replicas.len();
        let draw = |place, key| draw_of_chains(&self.share, place, key);
        let sweep = |place| Sweep {
            beta: beta(place, temperatures),
            hidden: if place == 0 { coldest_hidden } else { Update::Sample },
            ..Sweep::starting_with(First::Visible)
        };
        network.cpu().for_each(&mut self.replicas, |&mut Replica { place, ref mut chains, ref mut log_ratios }| {
            chains.update_visible(network, &sweep(place), draw(place, key));
            let partner = if place % 2 == parity { (place + 1).min(temperatures - 1) } else { place.saturating_sub(1) };
            let betas = [place, partner].map(|place| beta(place, temperatures));
            chains.visible.log_ratios(network, betas, log_ratios, Write::Replace);
        });
        for [colder, hotter] in self.replicas[parity..].as_chunks_mut().0 {
            let draw = draw(colder.place, key.child(FREE_STREAM));
            swap(&*network.backend, colder, hotter, draw);
        }
        network.cpu().for_each(&mut self.replicas, |Replica { place, chains, .. }| {
            chains.update_hidden(network, &sweep(*place), draw(*place, key));
        });
    }
}

/// Exchanges each pair of chains with probability min(1, exp(F_i(v_i) + F_j(v_j) − F_i(v_j) − F_j(v_i))).
fn swap<B: Backend>(backend: &B, colder: &mut Replica<B>, hotter: &mut Replica<B>, draw: Draw) {
    let log_acceptance = &mut colder.log_ratios;
    backend.combine(log_acceptance, Combine::Add(1.0), &hotter.log_ratios);
    colder.chains.visible.exchange(backend, &mut hotter.chains.visible, log_acceptance, draw);
}

impl<B: Backend> NegativePhase<B> for ParallelTempering<B> {
    fn run(&mut self, network: &Network<B>, _: &[&BatchShape], update: u64, key: Key) -> Result<(), Error> {
        for step in 1..=self.steps {
            network.check()?;
            // The even pairs and the odd ones take turns.
            let parity = (update as usize % 2 * self.steps + step) % 2;
            let coldest_hidden = if step == self.steps { Update::SampleAndMean } else { Update::Sample };
            self.sweep(network, parity, coldest_hidden, key.child(PERSISTENT_STREAM).child(step as u64));
        }
        Ok(())
    }

    fn statistics(&self, batches: &[&BatchShape]) -> Vec<Statistics<'_, B>> {
        vec![persistent_statistics(&self.replicas[0].chains, &self.share, batches)]
    }

    fn memory(&mut self) -> Vec<(&mut B::States, Share)> {
        self.replicas.iter_mut().map(|replica| (&mut replica.chains.hidden, self.share.clone())).collect()
    }
}
