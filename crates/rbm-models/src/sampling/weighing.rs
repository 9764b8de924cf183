//! Weighs a model's modes, by annealing runs from each component of a mixture.

use rbm_core::{Backend, Key};

use super::mixture::{Mixture, Runs};
use crate::error::Error;
use crate::model::network::Network;
use crate::modes::points::Points;
use crate::modes::starts::{Condition, Starts};
use crate::numbers::{effective_count, log_sum_exp, mean, mean_and_error, normalise_logs, systematic_counts};

/// The runs that a component gets however small its share: enough to show a variance.
const LEAST_RUNS: usize = 2;

/// How long to anneal.
#[derive(Clone, Copy, Debug)]
pub struct Annealing {
    /// The number of runs that the components divide by their shares. Each gets two more.
    pub runs: usize,
    /// The number of Gibbs steps on the way.
    pub steps: usize,
    /// The random numbers.
    pub key: Key,
}

/// Runs that have reached the model, in the order of the components that they started from.
pub(crate) struct Weighing {
    /// The runs of each component.
    counts: Vec<usize>,
    /// Their exponentials sum to an unbiased estimate of Z.
    pub log_weights: Vec<f64>,
}

impl<B: Backend> Network<B> {
    /// Anneals from `starts`.
    pub(crate) fn weigh(
        &self,
        starts: &Starts,
        condition: &Condition,
        annealing: &Annealing,
    ) -> Result<Weighing, Error> {
        self.weigh_and_keep(starts, condition, annealing, 0).map(|(weighing, _)| weighing)
    }

    /// [`Self::weigh`], with the visible state that each run ends in.
    pub(crate) fn weigh_with_ends(
        &self,
        starts: &Starts,
        condition: &Condition,
        annealing: &Annealing,
    ) -> Result<(Weighing, Points), Error> {
        let width = self.visible_width();
        let (weighing, ends) = self.weigh_and_keep(starts, condition, annealing, width)?;
        Ok((weighing, Points::from_rows(ends.chunks_exact(1 + width).map(|row| &row[1..]), width)))
    }

    /// Also gives a row for each run: its own log-weight, and then `kept` visible states, which are all or none.
    fn weigh_and_keep(
        &self,
        starts: &Starts,
        condition: &Condition,
        annealing: &Annealing,
        kept: usize,
    ) -> Result<(Weighing, Vec<f32>), Error> {
        let mixture = Mixture::new(self, starts);
        let counts = systematic_counts(&starts.log_shares, annealing.runs, 0.5);
        let counts: Vec<usize> = counts.into_iter().map(|count| count + LEAST_RUNS).collect();
        let components: Vec<usize> = counts.iter().enumerate().flat_map(|(place, &count)| vec![place; count]).collect();
        let ends =
            self.map_chains(components.len(), self.chains_per_block(), 1 + kept, |numbers, ends: &mut [f32]| {
                let draw = annealing.key.rows_from(numbers.start);
                let mut runs = Runs::from_components(self, &mixture, &components[numbers], condition, draw);
                let log_weights = runs.forward(annealing.steps, draw)?;
                ends.iter_mut()
                    .step_by(1 + kept)
                    .zip(log_weights)
                    .for_each(|(end, log_weight)| *end = log_weight as f32);
                if kept > 0 {
                    self.copy_visible(runs.chains.visible.states(), ends, 1 + kept, 1);
                }
                Ok(())
            })?;
        let log_share = |component: usize| starts.log_shares[component] - (counts[component] as f64).ln();
        let own = ends.iter().step_by(1 + kept).map(|&log_weight| f64::from(log_weight) - mixture.log_components());
        let log_weights = own.zip(components).map(|(own, component)| own + log_share(component)).collect();
        Ok((Weighing { log_weights, counts }, ends))
    }
}

impl Weighing {
    /// The log-weights of each component's runs.
    fn by_component(&self) -> impl Iterator<Item = &[f64]> + Clone {
        self.counts.iter().scan(&self.log_weights[..], |rest, &count| rest.split_off(..count))
    }

    pub(crate) fn log_z(&self) -> f64 {
        log_sum_exp(self.log_weights.iter().copied())
    }

    /// The standard error of log Z.
    pub(crate) fn standard_error(&self) -> f64 {
        self.variance_of_mean(|_| 1.0).sqrt()
    }

    /// The variance of Σ weight · `value` / Z over the runs. Each component has a fixed number of them, so only the
    /// differences within a component count.
    pub(crate) fn variance_of_mean(&self, value: impl Fn(usize) -> f64) -> f64 {
        let log_z = self.log_z();
        let mut terms =
            self.log_weights.iter().enumerate().map(|(run, log_weight)| (log_weight - log_z).exp() * value(run));
        let variance = |&count: &usize| {
            let (_, error) = mean_and_error(&Vec::from_iter(terms.by_ref().take(count)));
            (error * count as f64).powi(2)
        };
        self.counts.iter().map(variance).sum()
    }

    /// The number of runs of equal weight that these are worth.
    pub(crate) fn effective_runs(&self) -> f64 {
        effective_count(&self.log_weights)
    }

    /// The variance of the log-weights within a component, as a mean by the components' weights.
    pub(crate) fn log_weight_variance(&self) -> f64 {
        let log_z = self.log_z();
        let term = |runs: &[f64]| {
            let middle = mean(runs.iter().copied());
            let variance = runs.iter().map(|run| (run - middle).powi(2)).sum::<f64>() / (runs.len() - 1) as f64;
            (log_sum_exp(runs.iter().copied()) - log_z).exp() * variance
        };
        self.by_component().map(term).sum()
    }

    /// Moves each share to the one that was found, as far as the difference is beyond chance.
    pub(crate) fn correct(&self, starts: &mut Starts) {
        let found = self.by_component().map(|runs| log_sum_exp(runs.iter().copied()));
        let log_z = self.log_z();
        let variance = self.log_weight_variance();
        for ((log_share, found), &count) in starts.log_shares.iter_mut().zip(found).zip(&self.counts) {
            let difference = found - log_z - *log_share;
            // The mean of a few weights is also too low, by up to half the variance of their logarithms.
            let chance = 2.0 * (variance / count as f64).sqrt() + 0.5 * variance;
            *log_share += difference * (1.0 - (chance / difference).powi(2)).max(0.0);
        }
        normalise_logs(&mut starts.log_shares);
    }
}
