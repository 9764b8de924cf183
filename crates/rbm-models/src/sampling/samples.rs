//! Independent samples, each from a chain of its own.

use std::ops::Range;

use rbm_core::{Backend, BackendExt, Draw, Form, Key, View, Write, stop};

use super::gibbs::{Chains, First, LabelUpdate, Sweep, Update};
use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::Role;
use crate::model::rbm::Clusters;

/// The chains that are resampled among each other.
const POPULATION: usize = 50;
/// The temperatures on the way to β = 1.
const STAGES: f32 = 100.0;
/// In a larger model the importance weights vary so much that resampling would leave few different chains.
const WEIGHTS_TO_RESAMPLE: usize = 30_000;

/// How to draw samples.
#[derive(Clone, Debug)]
pub struct Sampling<'a> {
    /// The numbers of the chains to run: each gives one sample.
    pub chains: Range<usize>,
    /// The Gibbs steps of each chain.
    pub steps: usize,
    /// Where the chains start; each keeps its cluster's label. Otherwise they are annealed
    /// from the base rates.
    pub starts: Option<&'a Clusters>,
    /// The class to hold the label at.
    pub class: Option<u32>,
    /// The states to hold the features at, with NaN for those that are free.
    pub given: Option<&'a [f32]>,
    /// Whether to give the features' means given the last hidden states, which look smoother than a draw.
    pub means: bool,
    /// The random numbers.
    pub key: Key,
}

impl Clusters {
    /// Those of one class, or all. `None` if there are none.
    pub fn of_class(&self, class: Option<u32>, visible: usize) -> Option<Self> {
        let clusters = self.means.chunks_exact(self.means.len().checked_div(self.sizes.len())?).zip(&self.sizes);
        let (means, sizes): (Vec<&[f32]>, Vec<f32>) =
            clusters.filter(|(mean, _)| class.is_none_or(|class| mean[visible + class as usize] == 1.0)).unzip();
        (!sizes.is_empty()).then(|| Self { means: means.concat(), sizes })
    }

    /// The mean of the cluster whose share of all the rows holds `uniform`.
    fn pick(&self, uniform: f32) -> &[f32] {
        let mut left = uniform * self.sizes.iter().sum::<f32>();
        let width = self.means.len() / self.sizes.len();
        let passed = self.sizes[..self.sizes.len() - 1].iter().take_while(|&size| {
            left -= size;
            left >= 0.0
        });
        &self.means[passed.count() * width..][..width]
    }
}

impl<B: Backend> Network<B> {
    /// The chains that run together. A range of samples costs least if it starts on a multiple of this.
    pub fn samples_per_block(&self) -> usize {
        self.chains_per_block().next_multiple_of(POPULATION)
    }

    /// Draws rows from the model: the features, then in a classifier the one-hot label.
    pub fn sample(&self, sampling: &Sampling) -> Result<Vec<f32>, Error> {
        let features = self.layer(Role::Features).width();
        let width = features + self.classes();
        // Blocks and populations have fixed places, so that a sample does not depend on where the range starts.
        let block = self.samples_per_block();
        let skipped = if sampling.chains.is_empty() { 0 } else { sampling.chains.start % block };
        let first = sampling.chains.start - skipped;
        let together = if self.resamples(sampling) { POPULATION } else { 1 };
        let count = (skipped + sampling.chains.len()).next_multiple_of(together);
        let mut rows = self.map_chains(count, block, width, |numbers, results| {
            let chains = self.run_chains(sampling, numbers.len(), sampling.key.rows_from(first + numbers.start))?;
            for ((_, states), first_column) in chains.visible.states().iter().zip([0, features]) {
                self.copy_out(states.plain(), results, width, first_column);
            }
            Ok(())
        })?;
        rows.drain(..skipped * width);
        rows.truncate(sampling.chains.len() * width);
        Ok(rows)
    }

    fn resamples(&self, sampling: &Sampling) -> bool {
        sampling.starts.is_none() && self.layer(Role::Features).width() * self.hidden() <= WEIGHTS_TO_RESAMPLE
    }

    fn run_chains(&self, sampling: &Sampling, count: usize, draw: Draw) -> Result<Chains<B>, Error> {
        let features = self.layer(Role::Features).width();
        let clamp = sampling.given.map(|given| self.backend.upload(View::new(&given.repeat(count), count, features)));
        let is_resampled = self.resamples(sampling);
        let mut chains = Chains::new(self, count);
        let mut log_weights = self.backend.zeros(count, 1);
        let mut sweep = Sweep { beta: 0.0, clamp: clamp.as_ref(), ..Sweep::starting_with(First::Hidden) };
        if let Some(class) = sampling.class {
            chains.visible.set_label(self, class);
            sweep.label = LabelUpdate::Clamped;
        }
        if let Some(clusters) = sampling.starts {
            self.start_from(clusters, &mut chains, draw.child(u64::MAX));
            sweep.label = LabelUpdate::Clamped;
        }
        for step in 0..=sampling.steps {
            let beta = sampling.beta(step);
            let draw = draw.child(step as u64);
            if is_resampled && step > 0 && beta != sweep.beta {
                // Chains stop moving between modes before β is 1, and would keep the shares that the modes had then.
                chains.visible.log_ratios(self, [sweep.beta, beta], &mut log_weights, Write::Replace);
                chains.resample(self, &self.backend.download(&log_weights), POPULATION, draw.child(u64::MAX));
            }
            sweep.beta = beta;
            if sampling.means && step == sampling.steps {
                sweep.features = Update::Mean;
            }
            chains.sweep(self, &sweep, draw)?;
            stop::advance(1.0 / (sampling.steps as f64 + 1.0));
        }
        Ok(chains)
    }

    /// Draws each chain's state around the mean of a cluster.
    fn start_from(&self, clusters: &Clusters, chains: &mut Chains<B>, draw: Draw) {
        let count = chains.visible.rows;
        let mut means: Vec<&[f32]> = (0..count).map(|chain| clusters.pick(draw.row(chain).uniform(0))).collect();
        for (role, layer) in self.architecture.visible.iter() {
            let mut inputs = Vec::with_capacity(count * layer.width());
            for mean in means.iter_mut().map(|mean| mean.split_off(..layer.width()).unwrap_or_default()) {
                for block in layer.blocks() {
                    // So many rows leave a mean of 0 or 1 as good as certain.
                    inputs
                        .extend(mean[block.columns.clone()].iter().map(|&mean| block.unit.input_for_mean(mean, 1e20)));
                }
            }
            let mut states = self.backend.upload(View::new(&inputs, count, layer.width()));
            self.backend.sample(&mut states, layer.into(), draw.child(0));
            *chains.visible.part_mut(role) = states.into();
        }
    }
}

impl Sampling<'_> {
    /// β rises in equal stages over the first three quarters of the steps.
    fn beta(&self, step: usize) -> f32 {
        let stage = (4.0 / 3.0 * STAGES * step as f32 / self.steps as f32).floor();
        if self.starts.is_some() || step == self.steps { 1.0 } else { (stage / STAGES).min(1.0) }
    }
}
