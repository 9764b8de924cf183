//! Samples: each comes from an annealing run, which starts from a mixture that covers the model's modes.

use std::ops::Range;

use rbm_core::{Backend, Dataset, Draw, Form, Key, pages, stop};

use super::gibbs::Update;
use super::mixture::{Mixture, Runs};
use super::population::parents;
use super::thinning::{most_rounds, rounds_with};
use super::weighing::Annealing;
use crate::error::Error;
use crate::inference::passes::Yield;
use crate::model::network::Network;
use crate::model::rbm::Clusters;
use crate::modes::starts::{Condition, Starts};

/// The chains that are resampled among each other.
const POPULATION: usize = 50;
/// The runs of a trial, which weighs the modes and shows whether so many steps are enough.
const TRIAL_RUNS: usize = 100;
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
#[derive(Clone, Debug)]
pub struct Sampling {
    starts: Starts,
    condition: Condition,
    steps: usize,
    /// The steps between the samples of one chain, if it gives several.
    gap: Option<usize>,
    is_weighted: bool,
    means: bool,
    key: Key,
}

/// Of so many steps, those that anneal. The rest part the copies that resampling makes.
fn annealed_steps(steps: usize) -> usize {
    steps - steps / 4
}

impl<B: Backend> Network<B> {
    /// A range of samples costs least if it starts on a multiple of this.
    pub fn samples_per_block(&self) -> usize {
        self.sampling_chains() * most_rounds(self.sampling_chains() * self.top().visible_width())
    }

    /// The chains that run together.
    fn sampling_chains(&self) -> usize {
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
        let mut gap = None;
        for trial in (0..).take_while(|_| is_weighted) {
            let annealing = Annealing { runs: TRIAL_RUNS, steps: annealed_steps(steps), key: key.child(2 + trial) };
            let (weighing, ends) = stop::part(0.0, || self.weigh_with_ends(&starts, &condition, &annealing))?;
            weighing.correct(&mut starts);
            let is_last =
                given_steps.is_some() || weighing.log_weight_variance() < SETTLED_VARIANCE || 2 * steps > most_steps;
            // A trial whose weight fell on a few runs has only shown where the next one should start.
            if is_last && (trial > 0 || weighing.effective_runs() > TRIAL_RUNS as f64 / 4.0) {
                if given_steps.is_none() {
                    gap = stop::part(0.0, || self.thinning_gap(&ends, &condition, steps, key.child(u64::MAX)))?;
                }
                break;
            }
            steps *= if is_last { 1 } else { 2 };
        }
        Ok(Sampling { starts, condition, steps, gap, is_weighted, means, key: key.child(0) })
    }

    /// The samples with these `numbers`: the features, then in a classifier the one-hot label.
    pub fn sample(&self, sampling: &Sampling, numbers: Range<usize>) -> Result<Vec<f32>, Error> {
        if let Some(top) = self.stack.above.last() {
            return self.sample_stack(top, sampling, numbers);
        }
        let width = self.visible_width();
        let chains = self.sampling_chains();
        let most = sampling.gap.map_or(1, |_| most_rounds(chains * width));
        let mixture = Mixture::new(self, &sampling.starts);
        let mut rows = pages::defaults(numbers.len() * width);
        let mut rest = &mut rows[..];
        let mut blocks = Vec::new();
        // Blocks and populations have fixed places, so that a sample does not depend on where the range starts.
        while !rest.is_empty() {
            let start = numbers.end - rest.len() / width;
            let rounds = rounds_with(start / chains, most);
            let wanted = start..numbers.end.min(rounds.end * chains);
            let own = rest.split_off_mut(..wanted.len() * width).expect("the range has so many samples");
            blocks.push((rounds.start * chains, wanted, own, Ok(())));
        }
        self.cpu().for_each(&mut blocks, |(first, wanted, rows, outcome)| {
            let share = wanted.len() as f64 / numbers.len() as f64;
            *outcome = stop::part(share, || self.sample_block(sampling, &mixture, *first, wanted.clone(), rows));
        });
        blocks.into_iter().try_for_each(|(.., outcome)| outcome)?;
        self.backend.status()?;
        Ok(rows)
    }

    /// Writes the `wanted` samples of the chains whose `first` sample has this number.
    fn sample_block(
        &self,
        sampling: &Sampling,
        mixture: &Mixture<B>,
        first: usize,
        wanted: Range<usize>,
        rows: &mut [f32],
    ) -> Result<(), Error> {
        let width = self.visible_width();
        let chains = self.sampling_chains().min((wanted.end - first).next_multiple_of(POPULATION));
        let draw = sampling.key.rows_from(first);
        let annealed = annealed_steps(sampling.steps);
        let gap = sampling.gap.unwrap_or(0);
        let all_steps = (sampling.steps + 1 + (wanted.end - first - 1) / chains * gap) as f64;
        let mut runs = stop::part(annealed as f64 / all_steps, || self.anneal_chains(sampling, mixture, chains, draw))?;
        let mut round = vec![0.0; chains * width];
        let mut next_step = annealed;
        for (number, top) in (first..wanted.end).step_by(chains).enumerate() {
            let last_step = sampling.steps + number * gap;
            for step in next_step..=last_step {
                let features = if sampling.means && step == last_step { Update::SampleAndMean } else { Update::Sample };
                runs.sweep_of_model(|sweep| sweep.features = features, draw.child(3).child(step as u64))?;
                stop::advance(1.0 / all_steps);
            }
            next_step = last_step + 1;
            self.copy_visible(runs.chains.visible.states(), &mut round, width, 0);
            if sampling.means {
                self.copy_out(runs.chains.visible_means().features.plain(), &mut round, width, 0);
            }
            for (number, row) in (top..).zip(round.chunks(width)).filter(|(number, _)| wanted.contains(number)) {
                rows[(number - wanted.start) * width..][..width].copy_from_slice(row);
            }
        }
        Ok(())
    }

    /// Samples of the `top` RBM, with one pass down from each.
    fn sample_stack(&self, top: &Self, sampling: &Sampling, numbers: Range<usize>) -> Result<Vec<f32>, Error> {
        let draw = sampling.key.child(u64::MAX).rows_from(numbers.start);
        let all = Vec::from_iter(0..numbers.len());
        let states = top.sample(&Sampling { means: false, ..sampling.clone() }, numbers)?;
        let codes = top.visible_width() - top.classes();
        let rows = states.chunks(top.visible_width()).map(|row| row.split_at(codes));
        let starts = Vec::from_iter(rows.clone().flat_map(|(codes, _)| codes).copied());
        let wanted = Yield::Draws { draw, ends_with_means: sampling.means };
        let passes = self.passes_down(self.stack.above.len());
        let features = stop::part(0.0, || self.run_passes(&passes, &Dataset::floats(&starts, codes), &all, wanted))?;
        let joined = features.chunks(self.visible_width()).zip(rows);
        Ok(joined.flat_map(|(features, (_, label))| features.iter().chain(label)).copied().collect())
    }

    /// Anneals so many chains, and resamples them.
    fn anneal_chains<'a>(
        &'a self,
        sampling: &Sampling,
        mixture: &'a Mixture<B>,
        count: usize,
        draw: Draw,
    ) -> Result<Runs<'a, B>, Error> {
        let Sampling { starts, condition, steps, .. } = sampling;
        let of_population = |first| parents(&starts.log_shares, POPULATION, draw.child(0).below(first));
        let components: Vec<usize> = (0..count).step_by(POPULATION).flat_map(of_population).collect();
        let mut runs = Runs::from_components(self, mixture, &components, condition, draw.child(1));
        // Training by p(y | x) does not keep p(y), so the labels keep the shares that they start with.
        if !sampling.is_weighted && condition.given.is_none() && condition.shares.is_empty() {
            runs.hold_labels();
        }
        let log_weights = runs.forward(annealed_steps(*steps), draw.child(1))?;
        if sampling.is_weighted {
            runs.chains.resample(self, &log_weights, POPULATION, draw.child(2));
        }
        Ok(runs)
    }
}
