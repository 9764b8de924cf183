//! Samples: each comes from an annealing run, which starts from a mixture that covers the model's modes.

use std::ops::Range;

use rbm_core::{Backend, Dataset, Key, pages, stop};

use super::blocks::Blocks;
use super::mixture::Mixture;
use super::thinning::Thinning;
use super::weighing::Annealing;
use crate::error::Error;
use crate::inference::passes::Yield;
use crate::model::network::Network;
use crate::model::rbm::Clusters;
use crate::modes::starts::{Condition, Starts};

/// The chains that are resampled among each other.
pub(super) const POPULATION: usize = 50;
/// The runs of a trial, which weighs the modes and shows whether so many steps are enough.
pub(super) const TRIAL_RUNS: usize = 100;
/// The steps of the first trial. Each further one has twice as many.
const FEWEST_STEPS: usize = 250;
/// Steps are enough if they bring the variance of the runs' log-weights below this.
const SETTLED_VARIANCE: f64 = 0.5;
/// The steps stop doubling before a sample takes so many multiplications, but never below the least limit.
const MOST_WORK: usize = 400_000_000;
const STEP_LIMITS: [usize; 2] = [1000, 8000];
/// Short chains take so many times the steps that they took in training.
const SHORT_CHAIN_FACTOR: usize = 4;

/// What to draw samples of.
#[derive(Clone, Debug)]
pub struct SampleRequest {
    /// The units to hold fixed.
    pub condition: Condition,
    /// The Gibbs steps of each chain, if they are not to be found by trial.
    pub steps: Option<usize>,
    /// The steps of contrastive divergence, if the model was trained by it. Such a model has learned where short
    /// chains go, and nothing of the weights of its modes. So its chains are short, and its clusters keep their shares.
    pub contrastive_steps: Option<usize>,
    /// Whether to give the features' means given the last hidden states, which look smoother than a draw.
    pub means: bool,
    /// The random numbers.
    pub key: Key,
}

/// How the samples of a request are drawn.
#[derive(Debug)]
pub struct Sampling {
    pub(super) starts: Starts,
    pub(super) condition: Condition,
    pub(super) steps: usize,
    /// Present if a chain may give several samples.
    pub(super) thinning: Option<Thinning>,
    pub(super) is_weighted: bool,
    means: bool,
    pub(super) key: Key,
}

/// Of so many steps, those that anneal. The rest part the copies that resampling makes.
pub(super) fn annealed_steps(steps: usize) -> usize {
    steps - steps / 4
}

impl<B: Backend> Network<B> {
    /// The chains that run together. A range of samples costs least if it starts on a multiple of this.
    pub fn samples_per_block(&self) -> usize {
        self.chains_per_block().next_multiple_of(POPULATION)
    }

    /// Finds the modes, their shares, and the number of steps.
    pub fn plan_samples(&self, request: SampleRequest) -> Result<Sampling, Error> {
        if let Some(top) = self.stack.above.last() {
            return top.plan_samples(request);
        }
        let clusters = self.clusters.as_ref();
        let SampleRequest { condition, steps: given_steps, means, key, .. } = request;
        // Short chains stay where they start, so they cannot serve a class that has no cluster.
        let width = self.visible_width();
        let holds_class = |clusters: &&Clusters| {
            let column = condition.class.map(|class| width - self.classes() + class as usize);
            column.is_none_or(|column| clusters.means.chunks_exact(width).any(|means| means[column] > 0.5))
        };
        let short_steps =
            clusters.filter(holds_class).and(request.contrastive_steps).map(|steps| SHORT_CHAIN_FACTOR * steps);
        let is_weighted = short_steps.is_none();
        let mut starts = stop::part(0.0, || self.starts(clusters, &condition, is_weighted.then(|| key.child(1))))?;
        let mut steps = given_steps.or(short_steps).unwrap_or(FEWEST_STEPS);
        let most_steps = (MOST_WORK / (width * self.hidden())).clamp(STEP_LIMITS[0], STEP_LIMITS[1]);
        for trial in (0..).take_while(|_| is_weighted) {
            let annealing = Annealing { runs: TRIAL_RUNS, steps: annealed_steps(steps), key: key.child(2 + trial) };
            let weighing = stop::part(0.0, || self.weigh(&starts, &condition, &annealing))?;
            weighing.correct(&mut starts);
            let is_last =
                given_steps.is_some() || weighing.log_weight_variance() < SETTLED_VARIANCE || 2 * steps > most_steps;
            // A trial whose weight fell on a few runs has only shown where the next one should start.
            if is_last && (trial > 0 || weighing.effective_runs() > TRIAL_RUNS as f64 / 4.0) {
                break;
            }
            steps *= if is_last { 1 } else { 2 };
        }
        // A step that gives means has exact weights, so a chain that is run again without them could go another way.
        let may_thin = is_weighted && given_steps.is_none() && !means;
        let thinning = Thinning::new(self.samples_per_block(), width).filter(|_| may_thin);
        Ok(Sampling { starts, condition, steps, thinning, is_weighted, means, key: key.child(0) })
    }

    /// The samples with these `numbers`: the features, then in a classifier the one-hot label.
    pub fn sample(&self, sampling: &Sampling, numbers: Range<usize>) -> Result<Vec<f32>, Error> {
        match self.stack.above.last() {
            Some(top) => self.sample_stack(top, sampling, numbers),
            None => self.sample_rbm(sampling, sampling.means, numbers),
        }
    }

    pub(super) fn sample_rbm(
        &self,
        sampling: &Sampling,
        means: bool,
        numbers: Range<usize>,
    ) -> Result<Vec<f32>, Error> {
        let mixture = Mixture::new(self, &sampling.starts);
        let mut source = Blocks { network: self, sampling, mixture: &mixture, thinning: None };
        if let Some(thinning) = sampling.thinning.as_ref().filter(|thinning| numbers.end > thinning.chains) {
            source.thinning = stop::part(0.0, || source.gap(thinning))?.map(|gap| (thinning, gap));
        }
        let size = self.samples_per_block();
        let width = self.visible_width();
        let mut rows = pages::defaults(numbers.len() * width);
        let mut rest = &mut rows[..];
        let mut blocks = Vec::new();
        // Blocks and populations have fixed places, so that a sample does not depend on where the range starts.
        for first in (numbers.start / size * size..numbers.end).step_by(size) {
            let wanted = first.max(numbers.start)..numbers.end.min(first + size);
            let own = rest.split_off_mut(..wanted.len() * width).expect("the range has so many samples");
            blocks.push((first, wanted, own, Ok(())));
        }
        // A block goes on from one in the round before, so the rounds take turns.
        let blocks_per_round = source.thinning.map_or(usize::MAX, |(thinning, _)| thinning.chains / size);
        for blocks in blocks.chunks_mut(blocks_per_round) {
            self.cpu().for_each(blocks, |(first, wanted, rows, outcome)| {
                let count = (wanted.end - *first).next_multiple_of(POPULATION);
                let share = wanted.len() as f64 / numbers.len().max(1) as f64;
                *outcome = stop::part(share, || source.block(*first, count, means))
                    .map(|block| rows.copy_from_slice(&block.values[(wanted.start - *first) * width..][..rows.len()]));
            });
            blocks.iter_mut().try_for_each(|(.., outcome)| std::mem::replace(outcome, Ok(())))?;
        }
        self.backend.status()?;
        Ok(rows)
    }

    /// Samples of the `top` RBM, with one pass down from each.
    fn sample_stack(&self, top: &Self, sampling: &Sampling, numbers: Range<usize>) -> Result<Vec<f32>, Error> {
        let draw = sampling.key.child(u64::MAX).rows_from(numbers.start);
        let all = Vec::from_iter(0..numbers.len());
        let states = top.sample_rbm(sampling, false, numbers)?;
        let codes = top.visible_width() - top.classes();
        let rows = states.chunks(top.visible_width()).map(|row| row.split_at(codes));
        let starts = Vec::from_iter(rows.clone().flat_map(|(codes, _)| codes).copied());
        let wanted = Yield::Draws { draw, ends_with_means: sampling.means };
        let passes = self.passes_down(self.stack.above.len());
        let features = stop::part(0.0, || self.run_passes(&passes, &Dataset::floats(&starts, codes), &all, wanted))?;
        let joined = features.chunks(self.visible_width()).zip(rows);
        Ok(joined.flat_map(|(features, (_, label))| features.iter().chain(label)).copied().collect())
    }
}
