//! Runs all but the last sweep of long chains in shards, so that threads need not meet between the sweeps.

use std::ops::Range;

use rbm_core::{Backend, BackendExt, Dataset, Draw, Form, Rows, split_evenly};

use crate::error::Error;
use crate::model::network::Network;
use crate::sampling::gibbs::{Chains, Sweep};

/// With fewer steps or chains, cutting the states up and joining them costs more than it saves.
const FEWEST_STEPS: usize = 5;
const FEWEST_CHAINS: usize = 40;

/// Chains that take several sweeps in an update, from their hidden states.
pub(super) struct ShardedChains<B: Backend> {
    pub chains: Chains<B>,
    steps: usize,
    /// Empty if the backend would gain nothing. They do not depend on the number of threads.
    shards: Vec<(Range<usize>, Chains<B>)>,
}

impl<B: Backend> ShardedChains<B> {
    pub(super) fn new(network: &Network<B>, chains: Chains<B>, steps: usize) -> Self {
        let count = chains.visible.rows;
        let has_masks = chains.masks.features.is_some() || chains.masks.hidden.is_some();
        let is_worth_it = steps >= FEWEST_STEPS && count >= 2 * FEWEST_CHAINS && !has_masks;
        let size = network.backend.blocking().training_chains.filter(|_| is_worth_it);
        let ranges = size.map_or(Vec::new(), |size| split_evenly(count, count.div_ceil(size).next_multiple_of(2), 1));
        let shards = ranges.into_iter().map(|rows| (rows.clone(), Chains::new(network, rows.len()))).collect();
        Self { chains, steps, shards }
    }

    /// Takes every step: the `last` one as given, and the others as `earlier`.
    pub(super) fn run(
        &mut self,
        network: &Network<B>,
        [earlier, last]: [&Sweep<B>; 2],
        draw: Draw,
    ) -> Result<(), Error> {
        let steps = self.steps as u64;
        let run_earlier = |chains: &mut Chains<B>, draw: Draw| {
            (1..steps).try_for_each(|step| chains.sweep(network, earlier, draw.child(step)))
        };
        if self.shards.is_empty() {
            run_earlier(&mut self.chains, draw)?;
        } else {
            self.in_shards(network, |chains, first| run_earlier(chains, draw.below(first)))?;
        }
        self.chains.sweep(network, last, draw.child(steps))
    }

    /// Lets `job` move on the hidden states of each shard, given the number of its first chain.
    fn in_shards(
        &mut self,
        network: &Network<B>,
        job: impl Fn(&mut Chains<B>, usize) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        let backend = &*network.backend;
        let width = network.hidden();
        let load = |states: &mut B::States, values: &[f32]| {
            backend.gather(states, Rows::new(&Dataset::floats(values, width), &Vec::from_iter(0..values.len() / width)))
        };
        let mut values = backend.download(self.chains.hidden.plain());
        let mut rest = &mut values[..];
        let mut own =
            |rows: &Range<usize>| rest.split_off_mut(..rows.len() * width).expect("the shards cover the rows");
        let mut tasks: Vec<_> =
            self.shards.iter_mut().map(|(rows, chains)| (own(rows), rows.start, chains, Ok(()))).collect();
        network.cpu().for_each(&mut tasks, |(values, first, chains, outcome)| {
            load(&mut chains.hidden, values);
            *outcome = job(chains, *first);
            network.copy_out(chains.hidden.plain(), values, width, 0);
        });
        tasks.into_iter().try_for_each(|(.., outcome)| outcome)?;
        load(&mut self.chains.hidden, &values);
        Ok(())
    }
}
