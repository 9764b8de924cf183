use std::ops::Range;

use rbm_core::{Backend, Dataset, Draw, Form, Key, Output, View, stop};

use crate::Clusters;
use crate::chains::Tempered;
use crate::network::{FEATURES, LABEL, Network};
use crate::scores::log_sum_exp;
use crate::train::shuffled;

/// Chains that one thread takes through all their steps.
pub const CHAINS_PER_SHARD: usize = 50;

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
        let (mut left, width) = (uniform * self.sizes.iter().sum::<f32>(), self.means.len() / self.sizes.len());
        let passed = self.sizes[..self.sizes.len() - 1].iter().take_while(|&size| {
            left -= size;
            left >= 0.0
        });
        &self.means[passed.count() * width..][..width]
    }
}

impl<B: Backend> Network<B> {
    /// Draws each chain's state around the mean of a cluster.
    fn start_from(&self, clusters: &Clusters, visible: &mut [B::States], count: usize, draw: Draw) {
        let mut means: Vec<&[f32]> = (0..count).map(|chain| clusters.pick(draw.row(chain).uniform(0))).collect();
        for (part, states) in self.parts.iter().zip(visible) {
            let width = part.layer.width();
            let own: Vec<f32> =
                means.iter_mut().flat_map(|mean| mean.split_off(..width).unwrap_or_default()).copied().collect();
            *states = self.backend.upload(View::new(&own, count, width)).into();
            self.backend.sample(B::States::plain_mut(states), &part.layer, draw.child(0));
        }
    }

    /// Draws rows from the model: the features, then in a classifier the one-hot label.
    pub fn sample(&self, sampling: &Sampling) -> Vec<f32> {
        let features = self.parts[FEATURES].layer.width();
        let (width, count) = (features + self.classes(), sampling.chains.len());
        let weighed = sampling.starts.is_none() && features * self.hidden.width() <= WEIGHTS_TO_RESAMPLE;
        let clamp =
            |rows| sampling.given.map(|given| self.backend.upload(View::new(&given.repeat(rows), rows, features)));
        let (workspace, run) = (
            |rows| (Tempered::new(self, rows), clamp(rows)),
            if weighed { count.next_multiple_of(CHAINS_PER_SHARD) } else { count },
        );
        let mut rows = self.map_chains(run, CHAINS_PER_SHARD, width, workspace, |(state, clamp), block, results| {
            sampling.class.inspect(|&class| self.set_label(&mut state.chains.visible[LABEL], class));
            let (draw, mut last_beta) = (sampling.key.rows_from(sampling.chains.start + block.start), 0.0);
            if let Some(clusters) = sampling.starts {
                self.start_from(clusters, &mut state.chains.visible, block.len(), draw.child(u64::MAX));
            }
            for step in 0..=sampling.steps {
                let (beta, draw) = (sampling.beta(step), draw.child(step as u64));
                if weighed && step > 0 && beta != last_beta {
                    self.resample(state, last_beta, beta, draw.child(u64::MAX));
                }
                last_beta = beta;
                stop::check();
                let chains = &mut state.chains;
                chains.draw_hidden(self, beta, draw);
                let output = match &mut chains.visible[FEATURES] {
                    means if sampling.means && step == sampling.steps => Output::Means(means),
                    samples => Output::Samples(samples, draw.child(FEATURES as u64)),
                };
                self.down_clamped(FEATURES, &chains.hidden, beta, clamp.as_ref(), output);
                if self.classes() > 0 && sampling.class.is_none() && sampling.starts.is_none() {
                    chains.draw_part(self, LABEL, beta, draw);
                }
            }
            for (states, first_column) in state.chains.visible.iter().zip([0, features]) {
                self.copy_out(states.plain(), results, width, first_column);
            }
        });
        rows.truncate(count * width);
        rows
    }

    /// Copies and drops chains by their importance weights for a change of temperature (population annealing).
    ///
    /// Chains stop moving between modes before β is 1, and would keep the shares that the modes had then.
    fn resample(&self, state: &mut Tempered<B>, from: f32, to: f32, draw: Draw) {
        state.sum_inputs(self);
        let log_weights = state.log_ratios(self, from, to);
        let (count, total) = (log_weights.len(), log_sum_exp(log_weights.iter().copied().map(f64::from)));
        // Systematic resampling: evenly spaced points, so that equal weights change nothing.
        let (mut parents, mut reach) = (Vec::new(), f64::from(draw.row(0).uniform(0)));
        for (chain, &log_weight) in log_weights.iter().enumerate() {
            reach += count as f64 * (f64::from(log_weight) - total).exp();
            parents.resize((reach as usize).min(count), chain);
        }
        parents.resize(count, count - 1);
        let parents = shuffled(&parents, draw.key.child(draw.first_row as u64));
        for states in &mut state.chains.visible {
            let values = self.backend.download(B::States::plain(states));
            self.backend.gather(states, &Dataset::floats(&values, values.len() / count), &parents);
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
