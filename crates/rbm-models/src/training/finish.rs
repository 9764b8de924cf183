//! When training tilts its model, and what a finished model gets: its last tilt, its clusters and its likelihood.

use std::sync::Arc;

use rbm_core::{Backend, stop};

use super::candidate::{Candidate, MEASURED_ROWS};
use super::history::{Fit, History};
use super::job::Stream;
use super::split::Subset;
use super::tilt::{Effort, Tilt};
use super::trainer::Trainer;
use crate::error::Error;
use crate::model::network::Network;
use crate::model::rbm::{Clusters, Rbm};
use crate::modes::k_means::{MOST_CLUSTERS, MOST_FINE_CLUSTERS};
use crate::modes::points::Points;

/// Keeps clustering to a small part of the time of a short run.
const ROWS_SEEN_PER_CLUSTERED_ROW: u64 = 100;
const MOST_CLUSTERED_ROWS: usize = 6000;
/// A run is tilted on its way after every so many updates and so many steps of its chains, but at most so many times.
const UPDATES_PER_TILT: u64 = 250;
const STEPS_PER_TILT: u64 = 150_000;
const MOST_TILTS: u64 = 8;
/// A survey of the last tilt may take this share of training's Gibbs steps for each weight, within these limits. A large
/// model trains with fewer steps, but needs as many runs to weigh its clusters.
const SURVEY_SHARE_PER_WEIGHT: f64 = 5e-7;
const SURVEY_SHARES: [f64; 2] = [0.06, 0.2];
/// The likelihood at the end costs about a tenth of so many Gibbs steps, and with so few weights a moment.
const STEPS_TO_AFFORD_FIT: u64 = 500_000;
const WEIGHTS_OF_QUICK_FIT: usize = 100_000;
const ROUNDS_OF_TRIAL: u64 = 5;
const ON_THE_WAY: Effort = Effort { runs: 50, steps: 100, most_work: 0, rounds: 2, is_last: false };
const AT_THE_END: Effort = Effort { runs: 100, steps: 200, most_work: 0, rounds: 24, is_last: true };

impl<B: Backend> Trainer<'_, B> {
    /// Some training rows as states of a model, and their clusters.
    fn summary(&self, network: &Network<B>) -> Result<Option<(Points, Clusters)>, Error> {
        let key = Stream::Clusters.of(self.key);
        let mut rows = self.split.training.drawn(key.child(0));
        let budget = self.plan.updates().saturating_mul(self.plan.batch_size as u64) / ROWS_SEEN_PER_CLUSTERED_ROW;
        // A tilt takes the clusters' shares from these rows, so it needs all that it can get.
        let wanted = if self.plan.is_tilted() {
            usize::MAX
        } else {
            (budget as usize).clamp(MEASURED_ROWS, MOST_CLUSTERED_ROWS)
        };
        rows.truncate(wanted.min(Points::most_rows(network.visible_width())));
        let is_contrastive = self.plan.negative.is_some_and(|negative| negative.starts_from_data());
        let most = if is_contrastive { MOST_FINE_CLUSTERS } else { MOST_CLUSTERS };
        let points = stop::shield(|| self.with_data(network, |data| network.points(data, &rows, key.child(1))))?;
        Ok(network.clusters_of_points(&points, most).map(|clusters| (points, clusters)))
    }

    /// The first worker's tilt, so that all keep the same model.
    fn tilt(
        &self,
        network: &Network<B>,
        (points, clusters): &(Points, Clusters),
        effort: Effort,
        number: u64,
    ) -> Result<Tilt, Error> {
        let key = Stream::Tilt.of(self.key).child(number);
        let mut tilt = self.together(match self.team.is_first() {
            true => stop::part(0.0, || Tilt::find(network, points, clusters, effort, key)),
            false => Ok(Tilt::none(network)),
        })?;
        self.team.sum(&mut tilt.0);
        Ok(tilt)
    }

    /// One worker's outcome, unless another has failed.
    fn together<T>(&self, outcome: Result<T, Error>) -> Result<T, Error> {
        if self.team.any(outcome.is_err()) { outcome.and(Err(Error::Interrupted)) } else { outcome }
    }

    /// The steps that all the chains of the run take together.
    fn gibbs_steps(&self) -> u64 {
        let per_update = self.plan.negative.map_or(0, |negative| negative.chains(0).saturating_mul(negative.steps));
        self.plan.updates().saturating_mul(per_update as u64)
    }

    fn weight_count(&self) -> usize {
        self.network.visible_width() * self.network.hidden()
    }

    /// The most runs times steps in a survey of the last tilt.
    fn most_survey_work(&self) -> usize {
        let share = (SURVEY_SHARE_PER_WEIGHT * self.weight_count() as f64).clamp(SURVEY_SHARES[0], SURVEY_SHARES[1]);
        (share * self.gibbs_steps() as f64) as usize
    }

    /// Whether measuring the likelihood adds little to the run. A tilted run has spent far more on its surveys.
    fn can_afford_fit(&self) -> bool {
        self.plan.is_tilted()
            || self.gibbs_steps() >= STEPS_TO_AFFORD_FIT
            || self.weight_count() <= WEIGHTS_OF_QUICK_FIT
    }

    /// The tilt that is due at the end of an epoch, if any.
    pub(super) fn tilt_after(&self, epoch: usize) -> Result<Option<Tilt>, Error> {
        let count = (self.plan.updates() / UPDATES_PER_TILT).min(self.gibbs_steps() / STEPS_PER_TILT).min(MOST_TILTS);
        let tilts_by = |epoch: usize| count * epoch as u64 / self.plan.epochs as u64;
        if !self.plan.is_tilted_on_the_way() || epoch == self.plan.epochs || tilts_by(epoch) == tilts_by(epoch - 1) {
            return Ok(None);
        }
        let summary = self.summary(&self.network)?;
        summary.map(|summary| self.tilt(&self.network, &summary, ON_THE_WAY, epoch as u64)).transpose()
    }

    /// Completes the model that is kept, and its `history`, if the objective has a generative term.
    pub(super) fn finish(&self, rbm: Rbm, history: &mut History) -> Result<Rbm, Error> {
        let Some(negative) = self.plan.negative else { return Ok(rbm) };
        let mut network = Network::new(Arc::clone(&self.network.backend), &rbm);
        let summary = self.summary(&network)?;
        if let Some(summary) = summary.as_ref().filter(|_| self.plan.is_tilted()) {
            // A trial's model only gives a figure, which the last few percent of the shares do not change.
            let effort = match self.plan.ladder() {
                Some(_) => Effort { rounds: ROUNDS_OF_TRIAL, ..AT_THE_END },
                None => Effort { most_work: self.most_survey_work(), ..AT_THE_END },
            };
            self.tilt(&network, summary, effort, 0)?.apply(&mut network);
        }
        let clusters = summary.map(|(_, clusters)| clusters);
        // Contrastive divergence and a classifier's objective do not aim at the likelihood.
        if !negative.starts_from_data() && !self.plan.is_discriminative && self.can_afford_fit() {
            let key = Stream::Fit.of(self.key);
            let model = Candidate { network: &network, sigma: self.sigma.as_ref() };
            let measure = |subset: &Subset| {
                let rows = subset.drawn(key);
                let fit =
                    || model.with_states(subset, |data| Fit::measure(&network, clusters.as_ref(), data, &rows, key));
                self.together(stop::part(0.0, fit))
            };
            match self.split.validation.rows.is_empty() {
                true => history.training_fit = measure(&self.split.training)?,
                false => history.held_out_fit = measure(&self.split.validation)?,
            }
        }
        let rbm = Rbm { clusters, ..network.download(false) };
        network.backend.status()?;
        Ok(rbm)
    }
}
