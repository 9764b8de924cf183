//! Runs all but the last step of long chains in shards, so that threads need not meet between the steps.

use std::ops::Range;

use rbm_core::{Backend, Dataset, Draw, Form, split_evenly};

use crate::chains::Chains;
use crate::network::Network;

/// With fewer steps or chains, cutting the states up and joining them costs more than it saves.
const FEWEST_STEPS: usize = 5;
const FEWEST_CHAINS: usize = 40;

pub(super) struct Walk<B: Backend> {
    shards: Vec<(Range<usize>, Chains<B>)>,
    steps: usize,
}

impl<B: Backend> Walk<B> {
    /// For so many chains of so many `steps`. The shards do not depend on the number of threads.
    pub(super) fn new(network: &Network<B>, count: usize, steps: usize) -> Self {
        let size = network.backend.chains_per_shard().filter(|_| steps >= FEWEST_STEPS && count >= 2 * FEWEST_CHAINS);
        let ranges = size.map_or(Vec::new(), |size| split_evenly(count, count.div_ceil(size).next_multiple_of(2), 1));
        let shards = ranges.into_iter().map(|rows| (rows.clone(), Chains::new(network, rows.len()))).collect();
        Self { shards, steps: size.map_or(0, |_| steps - 1) }
    }

    /// Moves the `hidden` states on, and returns by how many steps: none if there are no shards.
    pub(super) fn run(&mut self, network: &Network<B>, hidden: &mut B::States, draw: Draw) -> usize {
        if self.steps == 0 {
            return 0;
        }
        let (backend, width, steps) = (&*network.backend, network.hidden.width(), self.steps);
        let mut values = backend.download(B::States::plain(hidden));
        let mut rest = &mut values[..];
        let mut own =
            |rows: &Range<usize>| rest.split_off_mut(..rows.len() * width).expect("the shards cover the rows");
        let mut tasks: Vec<_> = self.shards.iter_mut().map(|(rows, chains)| (own(rows), rows.start, chains)).collect();
        let load = |states: &mut B::States, values: &[f32]| {
            backend.gather(states, &Dataset::floats(values, width), &Vec::from_iter(0..values.len() / width))
        };
        backend.shards(&mut tasks, |(values, first, chains)| {
            load(&mut chains.hidden, values);
            for step in 1..=steps {
                let draw = draw.key.child(step as u64).rows_from(draw.first_row + *first);
                chains.draw_visible(network, 1.0, draw);
                chains.draw_hidden(network, 1.0, draw);
            }
            network.copy_out(chains.hidden.plain(), values, width, 0);
        });
        load(hidden, &values);
        steps
    }
}
