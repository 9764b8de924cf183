//! A block of samples: chains that are annealed and resampled, or that go on from an earlier block.

use rbm_core::{Backend, Draw, Form, stop};

use super::gibbs::Update;
use super::mixture::{Mixture, Runs};
use super::population::parents;
use super::samples::{POPULATION, Sampling, TRIAL_RUNS, annealed_steps};
use super::thinning::Thinning;
use crate::error::Error;
use crate::model::network::Network;
use crate::modes::points::Points;

/// All that the blocks of some samples follow from.
pub(super) struct Blocks<'a, B: Backend> {
    pub network: &'a Network<B>,
    pub sampling: &'a Sampling,
    pub mixture: &'a Mixture<B>,
    /// If chains give several samples: the thinning, and the steps between two samples of a chain.
    pub thinning: Option<(&'a Thinning, usize)>,
}

impl<'a, B: Backend> Blocks<'a, B> {
    /// The steps between two samples of a chain, as the first samples show them to be needed.
    pub(super) fn gap(&self, thinning: &Thinning) -> Result<Option<usize>, Error> {
        let Sampling { condition, steps, key, .. } = self.sampling;
        thinning.gap(|| {
            let ends = self.network.sample_rbm(self.sampling, false, 0..TRIAL_RUNS)?;
            let ends = Points { values: ends, width: self.network.visible_width() };
            self.network.thinning_gap(&ends, condition, *steps, key.child(u64::MAX - 1))
        })
    }

    /// So many samples from the number `first`, with or without the features' `means` in place of their draw.
    pub(super) fn block(&self, first: usize, count: usize, means: bool) -> Result<Points, Error> {
        let Self { network, sampling, mixture, .. } = *self;
        let draw = sampling.key.rows_from(first);
        let earlier = self.thinning.and_then(|(thinning, gap)| Some((thinning, thinning.before(first)?, gap)));
        let (mut runs, first_step, share) = match earlier {
            Some((thinning, before, gap)) => {
                let again = || stop::part(0.0, || self.block(before, count, false));
                let states = thinning.take(before, count).map_or_else(again, Ok)?;
                let mut runs = Runs::new(network, mixture, network.chains_at(&states));
                runs.hold(&sampling.condition);
                (runs, sampling.steps + 1 - gap, 1.0 / gap as f64)
            }
            None => {
                let annealed = annealed_steps(sampling.steps);
                let share = 1.0 / (sampling.steps + 1) as f64;
                (stop::part(annealed as f64 * share, || self.anneal(count, draw))?, annealed, share)
            }
        };
        for step in first_step..=sampling.steps {
            let features = if means && step == sampling.steps { Update::SampleAndMean } else { Update::Sample };
            runs.sweep_of_model(|sweep| sweep.features = features, draw.child(3).child(step as u64))?;
            stop::advance(share);
        }
        let width = network.visible_width();
        let mut block = Points { values: vec![0.0; count * width], width };
        network.copy_visible(runs.chains.visible.states(), &mut block.values, width, 0);
        sampling.thinning.iter().for_each(|thinning| thinning.keep(first, &block));
        if means {
            network.copy_out(runs.chains.visible_means().features.plain(), &mut block.values, width, 0);
        }
        Ok(block)
    }

    /// Anneals so many chains, and resamples them.
    fn anneal(&self, count: usize, draw: Draw) -> Result<Runs<'a, B>, Error> {
        let Sampling { starts, condition, steps, is_weighted, .. } = self.sampling;
        let of_population = |first| parents(&starts.log_shares, POPULATION, draw.child(0).below(first));
        let components: Vec<usize> = (0..count).step_by(POPULATION).flat_map(of_population).collect();
        let mut runs = Runs::from_components(self.network, self.mixture, &components, condition, draw.child(1));
        // Training by p(y | x) does not keep p(y), so the labels keep the shares that they start with.
        if !is_weighted && condition.given.is_none() && condition.shares.is_empty() {
            runs.hold_labels();
        }
        let log_weights = runs.forward(annealed_steps(*steps), draw.child(1))?;
        if *is_weighted {
            runs.chains.resample(self.network, &log_weights, POPULATION, draw.child(2));
        }
        Ok(runs)
    }
}
