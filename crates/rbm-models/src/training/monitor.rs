//! What is measured after each epoch, and which model is kept.

use std::sync::Arc;
use std::time::Instant;

use rbm_core::{Backend, stop};
use serde::{Deserialize, Serialize};

use super::candidate::{Candidate, MEASURED_ROWS};
use super::divergence::{Baseline, Magnitudes};
use super::history::{Epoch, History};
use super::job::{Stream, Trained};
use super::split::Subset;
use super::trainer::Trainer;
use super::trial::Standing;
use crate::error::Error;
use crate::model::network::Network;
use crate::model::rbm::Rbm;

pub(super) struct Monitor<'a> {
    measured: Subset<'a>,
    validation: Subset<'a>,
    initial_magnitudes: Magnitudes,
    baseline: Baseline<'a>,
    patience: Option<usize>,
    pub(super) history: History,
    /// With early stopping: the best model so far.
    pub(super) best: Option<(Rbm, Merit)>,
    /// In a trial: how that model does.
    pub(super) standing: Option<Standing>,
}

/// What goes with the best model.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Merit {
    rank: (f64, f64),
}

fn candidate<'a, B: Backend>(network: &'a Network<B>, trainer: &'a Trainer<B>) -> Candidate<'a, B> {
    Candidate { network, sigma: trainer.sigma.as_ref() }
}

/// The training rows, in an order of their own.
fn shuffled_rows<'a, B: Backend>(trainer: &Trainer<'a, B>) -> Subset<'a> {
    let training = &trainer.split.training;
    Subset { examples: training.examples, rows: training.drawn(Stream::Monitor.of(trainer.key)) }
}

impl<'a> Monitor<'a> {
    pub(super) fn new<B: Backend>(trainer: &Trainer<'a, B>) -> Result<Self, Error> {
        let mut measured = shuffled_rows(trainer);
        // A gap in free energy is small beside its spread, and so takes more rows than a loss does.
        let compared = if trainer.plan.is_fine_tuning { 0 } else { trainer.split.validation.rows.len() };
        measured.rows.truncate(compared.max(MEASURED_ROWS));
        let mut validation = trainer.split.validation.clone();
        // Only the blocks of rows that have a missing cell cost Gibbs steps.
        if trainer.plan.groups_incomplete_rows() {
            for Subset { examples, rows } in [&mut measured, &mut validation] {
                rows.sort_by_key(|&row| examples.features.is_incomplete(row));
            }
        }
        Ok(Self {
            initial_magnitudes: Magnitudes::of(&trainer.network),
            baseline: stop::shield(|| Baseline::new(&candidate(&trainer.network, trainer), &trainer.plan, &measured))?,
            measured,
            validation,
            patience: trainer.plan.patience,
            history: History::default(),
            best: None,
            standing: trainer.plan.ladder().map(Standing::new),
        })
    }

    /// Measures the epoch that has just ended. If that fails, it leaves all as it was.
    pub(super) fn end_epoch<B: Backend>(
        &mut self,
        trainer: &mut Trainer<B>,
        started: Instant,
    ) -> Result<&Epoch, Error> {
        if self.standing.is_some() {
            return self.end_trial_epoch(trainer);
        }
        let network = &trainer.network;
        let validation = &self.validation;
        let mut report = self.measure_training(trainer)?;
        let mut kept = (self.patience.is_none()).then(|| trainer.is_averaging());
        let mut new_best = None;
        if !validation.rows.is_empty() {
            let averaged =
                trainer.is_averaging().then(|| Network::new(Arc::clone(&network.backend), &network.download(true)));
            for (network, is_averaged) in
                [(network, false)].into_iter().chain(averaged.as_ref().map(|network| (network, true)))
            {
                let candidate = candidate(network, trainer);
                let fit = candidate.fit(validation)?;
                if is_averaged {
                    report.averaged_validation_error = fit.error;
                } else {
                    report.free_energy_gap = Some(fit.free_energy - report.free_energy);
                    report.validation_error = fit.error;
                }
                if let Some(rank) = self.patience.map(|_| candidate.rank(fit, validation)).transpose()?
                    && new_best.as_ref().or(self.best.as_ref()).is_none_or(|(_, best)| rank < best.rank)
                {
                    new_best = Some((network.download(false), Merit { rank }));
                    kept = Some(is_averaged);
                }
            }
        }
        network.backend.status()?;
        trainer.clear_errors();
        self.best = new_best.or(self.best.take());
        if let Some(averaged) = kept {
            self.history.kept_epoch = report.epoch;
            self.history.averaged = averaged;
        }
        report.seconds = Some(started.elapsed().as_secs_f64());
        Ok(self.history.epochs.push_mut(report))
    }

    fn end_trial_epoch<B: Backend>(&mut self, trainer: &Trainer<B>) -> Result<&Epoch, Error> {
        let epoch = self.history.epochs.len() + 1;
        let cycle = trainer.plan.epochs_per_cycle();
        let is_judged =
            |standing: &&mut Standing| epoch.is_multiple_of(cycle) && standing.ladder.may_choose(epoch / cycle - 1);
        if let Some(standing) = self.standing.as_mut().filter(is_judged) {
            self.initial_magnitudes.check_growth(&trainer.network, &trainer.plan, epoch)?;
            let model = candidate(&trainer.network, trainer);
            let losses = match trainer.network.predicted_classes() {
                0 => model.losses(&trainer.split.validation)?,
                _ => model.log_losses(&trainer.split)?,
            };
            if standing.challenge(losses) {
                self.best = Some((trainer.network.download(false), Merit::default()));
                self.history.kept_epoch = epoch;
            }
        }
        Ok(self.history.epochs.push_mut(Epoch { epoch, ..Epoch::default() }))
    }

    /// The figures of the training rows, unless they show that training has diverged.
    fn measure_training<B: Backend>(&self, trainer: &Trainer<B>) -> Result<Epoch, Error> {
        let latest = candidate(&trainer.network, trainer);
        let measure_error = || trainer.plan.negative.map(|_| latest.reconstruction_error(&self.measured));
        let report = Epoch {
            epoch: self.history.epochs.len() + 1,
            reconstruction_error: trainer.reconstruction_error().map(Ok).or_else(measure_error).transpose()?,
            free_energy: latest.fit(&self.measured)?.free_energy,
            ..Epoch::default()
        };
        self.initial_magnitudes.check_growth(&trainer.network, &trainer.plan, report.epoch)?;
        match (report.free_energy + report.reconstruction_error.unwrap_or(0.0)).is_finite() {
            true => Ok(report),
            false => Err(Error::Diverged { epoch: report.epoch, rate: trainer.plan.rate }),
        }
    }

    pub(super) fn has_lost_patience(&self) -> bool {
        self.patience.is_some_and(|patience| self.history.epochs.len() >= self.history.kept_epoch + patience)
    }

    /// The model to keep, unless it is worse than the first.
    pub(super) fn finish<B: Backend>(&self, trainer: &Trainer<B>) -> Result<Trained, Error> {
        let backend = &trainer.network.backend;
        let kept = self.best.as_ref().map(|(rbm, _)| rbm.clone());
        let rbm = kept.unwrap_or_else(|| trainer.network.download(self.history.averaged));
        let is_latest = self.best.is_none() && !self.history.averaged;
        let other = (!is_latest).then(|| Network::new(Arc::clone(backend), &rbm));
        let kept = candidate(other.as_ref().unwrap_or(&trainer.network), trainer);
        stop::shield(|| self.baseline.check(&kept, &trainer.plan))?;
        let mut history = self.history.clone();
        history.held_out_prediction = stop::shield(|| kept.prediction(&trainer.split))?.or(history.held_out_prediction);
        let rbm = trainer.finish(rbm, &mut history)?;
        backend.status()?;
        Ok(Trained { rbm, settings: trainer.plan.settings().clone(), history })
    }
}
