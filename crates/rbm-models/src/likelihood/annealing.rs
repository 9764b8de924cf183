//! log Z by annealing between a mixture that covers the model's modes and the model.

use rbm_core::{Backend, Dataset, Key, stop};

use super::estimate::Estimate;
use crate::error::Error;
use crate::model::base_rates::spread;
use crate::model::network::Network;
use crate::model::parameters::Visible;
use crate::model::rbm::Clusters;
use crate::modes::k_means::MOST_CLUSTERS;
use crate::modes::points::Points;
use crate::modes::starts::{Condition, Starts};
use crate::numbers::log_sum_exp;
use crate::sampling::gibbs::Chains;
use crate::sampling::mixture::{Mixture, Runs};
use crate::sampling::weighing::Annealing;

/// Reverse runs from each row. Their mean weight is far less biased than a single one.
const RUNS_PER_ROW: usize = 4;
/// An estimate that is in doubt is made again with twice the steps, up to so many times in all. Every second attempt
/// takes the hot path, which finds modes that no component is near, but cannot weigh far ones.
const ATTEMPTS: u32 = 5;
/// Retries are rare, so each of their two directions has only this share of the progress.
const SHARE_OF_RETRY: f64 = 0.0125;
/// A trial with this share of the steps finds the modes that deserve the runs.
const TRIAL_SHARE: usize = 8;
/// With fewer runs of equal weight, a standard error says little.
const FEWEST_EFFECTIVE_RUNS: f64 = 15.0;
/// The two directions cannot vouch for each other if their margins sum to more.
const WIDEST_MARGINS: f64 = 1.0;
/// The difference that single precision alone may cause.
const ROUNDING: f64 = 0.01;

/// log Z, from both directions.
#[derive(Clone, Copy, Debug)]
pub struct AnnealedLogZ {
    /// By annealed importance sampling (Salakhutdinov and Murray 2008). It tends to be too low.
    pub forward: Estimate,
    /// By its reverse from rows of data (Burda, Grosse and Salakhutdinov 2015). It tends to be too high.
    pub reverse: Estimate,
    /// Whether the margins cannot be trusted.
    pub in_doubt: bool,
}

impl<B: Backend> Network<B> {
    /// log Z by one forward annealing from the base rates. Unlike [`Self::annealed_log_z`], nothing checks it.
    pub fn forward_log_z(&self, annealing: &Annealing) -> Result<f64, Error> {
        let free = Condition::default();
        Ok(self.weigh(&self.starts(None, &free, None)?.merged(), &free, annealing)?.log_z())
    }

    /// Anneals from the model's clusters, or from those of the given rows if it has none or very many, and back from those rows.
    pub fn annealed_log_z(&self, data: &Dataset, rows: &[usize], annealing: &Annealing) -> Result<AnnealedLogZ, Error> {
        let Annealing { runs, steps, key } = *annealing;
        let clusters = self.clusters.as_ref().filter(|clusters| clusters.sizes.len() <= MOST_CLUSTERS);
        let free = Condition::default();
        let mut starts = stop::part(0.0, || {
            let found = clusters.is_none().then(|| self.clusters_of(data, rows, key.child(0))).transpose()?.flatten();
            self.starts(clusters.or(found.as_ref()), &free, Some(key.child(1)))
        })?;
        let hot = starts.merged();
        let trial = Annealing { runs, steps: steps.div_ceil(TRIAL_SHARE), key: key.child(2) };
        stop::part(0.05, || self.weigh(&starts, &free, &trial))?.correct(&mut starts);
        let mut paths = [starts, hot];
        let mut least_log_z = f64::NEG_INFINITY;
        let mut attempt = 0;
        loop {
            let starts = &mut paths[attempt as usize % 2];
            let share = if attempt == 0 { 0.475 - SHARE_OF_RETRY * f64::from(ATTEMPTS - 1) } else { SHARE_OF_RETRY };
            let keys = key.child(3 + u64::from(attempt));
            let annealing = Annealing { runs, steps: steps.saturating_mul(1 << attempt), key: keys.child(0) };
            let weighing = stop::part(share, || self.weigh(starts, &free, &annealing))?;
            weighing.correct(starts);
            let forward = Estimate { value: weighing.log_z(), margin: 3.0 * weighing.standard_error() };
            let annealing = Annealing { key: keys.child(1), ..annealing };
            let reverse = stop::part(share, || self.reverse_ais(starts, data, rows, &annealing))?;
            let margins = forward.margin + reverse.margin;
            least_log_z = least_log_z.max(forward.value - forward.margin);
            let is_settled = weighing.effective_runs() >= FEWEST_EFFECTIVE_RUNS
                && margins <= WIDEST_MARGINS
                && (forward.value - reverse.value).abs() <= margins + ROUNDING
                && forward.value + forward.margin + ROUNDING >= least_log_z;
            attempt += 1;
            if is_settled || attempt == ATTEMPTS {
                stop::advance(2.0 * SHARE_OF_RETRY * f64::from(ATTEMPTS - attempt));
                return Ok(AnnealedLogZ { forward, reverse, in_doubt: !is_settled });
            }
        }
    }

    fn clusters_of(&self, data: &Dataset, rows: &[usize], key: Key) -> Result<Option<Clusters>, Error> {
        let rows = spread(rows, Points::most_rows(self.visible_width()), 1);
        Ok(self.clusters_of_points(&self.points(&Visible { features: *data, label: None }, &rows, key)?, MOST_CLUSTERS))
    }

    /// Reverse AIS, from an even spread of the given rows.
    fn reverse_ais(
        &self,
        starts: &Starts,
        data: &Dataset,
        rows: &[usize],
        annealing: &Annealing,
    ) -> Result<Estimate, Error> {
        let mixture = Mixture::new(self, starts);
        let count = (2 * annealing.runs).div_ceil(RUNS_PER_ROW).max(2);
        let rows: Vec<usize> =
            (0..count * RUNS_PER_ROW).map(|run| rows[run / RUNS_PER_ROW * rows.len() / count]).collect();
        let log_weights = self.map_chains(rows.len(), self.chains_per_block(), 1, |runs, log_weights| {
            let draw = annealing.key.rows_from(runs.start);
            let mut chains = Chains::new(self, runs.len());
            chains.load_with_labels(
                self,
                &Visible { features: *data, label: None },
                &rows[runs],
                draw.child(u64::MAX),
            )?;
            log_weights.copy_from_slice(&Runs::new(self, &mixture, chains).reverse(annealing.steps, draw)?);
            Ok(())
        })?;
        let of_row =
            |runs: &[f64]| (RUNS_PER_ROW as f64).ln() - log_sum_exp(runs.iter().copied()) - mixture.log_components();
        Ok(Estimate::mean(&Vec::from_iter(log_weights.chunks(RUNS_PER_ROW).map(of_row))))
    }
}
