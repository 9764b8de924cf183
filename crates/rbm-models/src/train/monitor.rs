//! What is measured after each epoch, and which model is kept.

use std::sync::Arc;
use std::time::Instant;

use rbm_core::Backend;
use serde::{Deserialize, Serialize};

use super::candidate::{Candidate, Fit, MEASURED_ROWS};
use super::divergence::{check_growth, diverged, magnitudes};
use super::split::{Subset, shuffled};
use super::trainer::Stream;
use super::{Epoch, History, Trained, Trainer, clusters};
use crate::{Error, Network, Rbm, Sampler};

/// Keeps clustering to a small part of the time of a short run.
const ROWS_SEEN_PER_CLUSTERED_ROW: usize = 100;

pub(super) struct Monitor<'a> {
    measured: Subset<'a>,
    initial_magnitudes: [f32; 2],
    patience: Option<usize>,
    pub(super) history: History,
    /// With early stopping: the best model so far.
    pub(super) best: Option<(Rbm, Merit)>,
}

/// What goes with the best model.
#[derive(Serialize, Deserialize)]
pub(super) struct Merit {
    rank: (f64, f64),
    noise: Option<Vec<f32>>,
}

impl<'a> Monitor<'a> {
    pub(super) fn new<B: Backend>(trainer: &Trainer<'a, B>) -> Self {
        let (training, validation) = (&trainer.split.training, &trainer.split.validation);
        let mut rows = shuffled(&training.rows, Stream::Monitor.of(trainer.key));
        rows.truncate(validation.rows.len().max(MEASURED_ROWS));
        Self {
            measured: Subset { examples: training.examples, rows },
            initial_magnitudes: magnitudes(&trainer.network),
            patience: trainer.plan.settings().patience,
            history: History::default(),
            best: None,
        }
    }

    pub(super) fn end_epoch<B: Backend>(
        &mut self,
        trainer: &mut Trainer<B>,
        started: Instant,
    ) -> Result<&Epoch, Error> {
        let running_error = trainer.take_reconstruction_error();
        let (network, settings, validation) = (&trainer.network, trainer.plan.settings(), &trainer.split.validation);
        let latest = Candidate::new(network, trainer, false);
        let mut report = Epoch {
            epoch: self.history.epochs.len() + 1,
            reconstruction_error: running_error
                .or_else(|| settings.is_generative().then(|| latest.reconstruction_error(&self.measured))),
            free_energy: latest.fit(&self.measured).free_energy,
            ..Epoch::default()
        };
        check_growth(trainer, self.initial_magnitudes, report.epoch)?;
        if !(report.free_energy + report.reconstruction_error.unwrap_or(0.0)).is_finite() {
            return Err(diverged(trainer, report.epoch));
        }
        let averaging = network.hidden_bias.mean.is_some();
        if self.patience.is_none() {
            (self.history.kept_epoch, self.history.averaged) = (report.epoch, averaging);
        }
        if !validation.rows.is_empty() {
            let fit = self.validate(&latest, validation);
            (report.free_energy_gap, report.validation_error) = (Some(fit.free_energy - report.free_energy), fit.error);
            if averaging {
                let averaged = Network::new(Arc::clone(&network.backend), &network.download(true));
                report.averaged_validation_error =
                    self.validate(&Candidate::new(&averaged, trainer, true), validation).error;
            }
        }
        report.seconds = Some(started.elapsed().as_secs_f64());
        Ok(self.history.epochs.push_mut(report))
    }

    /// Measures a candidate, and with early stopping keeps it if it is the best so far.
    fn validate<B: Backend>(&mut self, candidate: &Candidate<B>, validation: &Subset) -> Fit {
        let fit = candidate.fit(validation);
        if self.patience.is_some() {
            let rank = candidate.rank(fit, validation);
            if self.best.as_ref().is_none_or(|(_, best)| rank < best.rank) {
                self.best =
                    Some((candidate.network.download(false), Merit { rank, noise: candidate.scales().map(Vec::from) }));
                (self.history.kept_epoch, self.history.averaged) = (self.history.epochs.len() + 1, candidate.averaged);
            }
        }
        fit
    }

    pub(super) fn has_lost_patience(&self) -> bool {
        self.patience.is_some_and(|patience| self.history.epochs.len() >= self.history.kept_epoch + patience)
    }

    pub(super) fn finish<B: Backend>(self, trainer: &Trainer<B>) -> Trained {
        let averaged = self.history.averaged;
        let last = || {
            (
                trainer.network.download(averaged),
                trainer.noise.as_ref().map(|noise| noise.scales(&trainer.network.backend, averaged)),
            )
        };
        let (mut rbm, scales) = self.best.map_or_else(last, |(rbm, merit)| (rbm, merit.noise));
        if trainer.plan.settings().sampler == Some(Sampler::Cd) {
            let Subset { examples, rows } = &trainer.split.training;
            let subset = Subset { examples: *examples, rows: shuffled(rows, Stream::Monitor.of(trainer.key)) };
            let budget = (rows.len() * self.history.epochs.len() / ROWS_SEEN_PER_CLUSTERED_ROW).max(MEASURED_ROWS);
            let kept =
                Candidate { network: &trainer.network, noise: trainer.noise.as_ref().zip(scales.clone()), averaged };
            rbm.clusters = kept.with_states(&subset, |data| {
                clusters::summarise(&*trainer.network.backend, data, &subset, rbm.classes(), budget)
            });
        }
        Trained { rbm, noise: scales, settings: trainer.plan.settings().clone(), history: self.history }
    }
}
