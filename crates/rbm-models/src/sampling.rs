use std::ops::Range;

use rbm_core::{Backend, Form, Key, Output, View};

use crate::chains::Chains;
use crate::network::{FEATURES, LABEL, Network};

/// Chains that one thread takes through all their steps.
pub const CHAINS_PER_SHARD: usize = 50;

/// How to draw samples.
#[derive(Clone, Debug)]
pub struct Sampling<'a> {
    /// The numbers of the chains to run: each gives one sample.
    pub chains: Range<usize>,
    /// The Gibbs steps of each chain. The first half anneal it from the base rates.
    pub steps: usize,
    /// The class to hold the label at.
    pub class: Option<u32>,
    /// The states to hold the features at, with NaN for those that are free.
    pub given: Option<&'a [f32]>,
    /// Whether to give the features' means given the last hidden states, which look smoother than a draw.
    pub means: bool,
    /// The random numbers.
    pub key: Key,
}

impl<B: Backend> Network<B> {
    /// Draws rows from the model: the features, then in a classifier the one-hot label.
    pub fn sample(&self, sampling: &Sampling) -> Vec<f32> {
        let features = self.parts[FEATURES].layer.width();
        let width = features + self.classes();
        let clamp =
            |rows| sampling.given.map(|given| self.backend.upload(View::new(&given.repeat(rows), rows, features)));
        let workspace = |rows| (Chains::new(self, rows), clamp(rows));
        self.map_blocks(sampling.chains.len(), CHAINS_PER_SHARD, width, workspace, |(chains, clamp), block, results| {
            sampling.class.inspect(|&class| self.set_label(&mut chains.visible[LABEL], class));
            for step in 0..=sampling.steps {
                let beta = (2.0 * step as f32 / sampling.steps.max(1) as f32).min(1.0);
                let draw = sampling.key.child(step as u64).rows_from(sampling.chains.start + block.start);
                chains.draw_hidden(self, beta, draw);
                let output = match &mut chains.visible[FEATURES] {
                    means if sampling.means && step == sampling.steps => Output::Means(means),
                    samples => Output::Samples(samples, draw.child(FEATURES as u64)),
                };
                self.down_clamped(FEATURES, &chains.hidden, beta, clamp.as_ref(), output);
                if self.classes() > 0 && sampling.class.is_none() {
                    chains.draw_part(self, LABEL, beta, draw);
                }
            }
            for (states, first_column) in chains.visible.iter().zip([0, features]) {
                self.copy_out(states.plain(), results, width, first_column);
            }
        })
    }
}
