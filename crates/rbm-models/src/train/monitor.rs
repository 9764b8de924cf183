//! What is measured after each epoch, and which model is kept.

use std::sync::Arc;
use std::time::Instant;

use rbm_core::{Backend, Dataset, Form};
use serde::{Deserialize, Serialize};

use super::noise::Noise;
use super::split::{Subset, shuffled};
use super::trainer::Stream;
use super::{Trained, Trainer, clusters};
use crate::{Error, Network, Rbm, Sampler};

/// The fewest training rows that are measured after an epoch, where there are that many.
const MEASURED_ROWS: usize = 1000;
/// Keeps clustering to a small part of the time of a short run.
const ROWS_SEEN_PER_CLUSTERED_ROW: usize = 100;
/// No working model's weights or biases grow by these factors, and a diverging one's may never overflow.
const RUNAWAY_GROWTH: [f32; 2] = [1e3, 1e6];

/// The figures of one epoch. Those that do not apply are `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// Its number, from 1.
    pub epoch: usize,
    /// How long it took. A model file leaves it out, so that a seed repeats the file byte for byte.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    /// The squared error of a row's reconstruction, summed over columns and averaged over rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reconstruction_error: Option<f64>,
    /// The mean free energy of a fixed sample of the training rows: F(x, y) where there are labels.
    pub free_energy: f64,
    /// How much higher it is on the validation rows. A growing gap is the sign of overfitting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub free_energy_gap: Option<f64>,
    /// The share of the validation rows that are classified wrongly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validation_error: Option<f64>,
    /// The same for the running mean of the parameters, while there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub averaged_validation_error: Option<f64>,
}

/// The learning curves of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// Every epoch that ran.
    pub epochs: Vec<Epoch>,
    /// The epoch that the model is from.
    pub kept_epoch: usize,
    /// Whether the model is the running mean at that epoch.
    pub averaged: bool,
}

impl History {
    /// The validation error of the model that was kept.
    pub fn validation_error(&self) -> Option<f64> {
        let epoch = self.epochs.get(self.kept_epoch.checked_sub(1)?)?;
        if self.averaged { epoch.averaged_validation_error } else { epoch.validation_error }
    }
}

/// How a model does on some rows.
#[derive(Clone, Copy)]
struct Fit {
    free_energy: f64,
    error: Option<f64>,
    /// −log p(y | x).
    loss: f64,
}

fn mean(values: impl ExactSizeIterator<Item = impl Into<f64>>) -> f64 {
    let count = values.len() as f64;
    values.map(Into::into).sum::<f64>() / count
}

/// A model to measure: the latest, or the running mean.
struct Candidate<'a, B: Backend> {
    network: &'a Network<B>,
    /// With its scales.
    noise: Option<(&'a Noise<B>, Vec<f32>)>,
    averaged: bool,
}

impl<'a, B: Backend> Candidate<'a, B> {
    fn new(network: &'a Network<B>, trainer: &'a Trainer<B>, averaged: bool) -> Self {
        Self {
            network,
            noise: trainer.noise.as_ref().map(|noise| (noise, noise.scales(&network.backend, averaged))),
            averaged,
        }
    }

    fn scales(&self) -> Option<&[f32]> {
        self.noise.as_ref().map(|(_, scales)| &scales[..])
    }

    fn with_states<R>(&self, subset: &Subset, job: impl FnOnce(&Dataset) -> R) -> R {
        let data = subset.examples.features;
        let scaling = self.noise.as_ref().map(|(noise, scales)| noise.rescaled(&data, scales));
        job(&Dataset { scaling: scaling.as_ref().or(data.scaling), ..data })
    }

    fn fit(&self, subset: &Subset) -> Fit {
        let scores = self.with_states(subset, |data| self.network.quick_scores(data, &subset.rows));
        let free_energy = mean(scores.joint_free_energies(subset.labels()).into_iter());
        let wrong = scores
            .predictions()
            .into_iter()
            .zip(subset.labels())
            .filter(|&(predicted, label)| Some(predicted) != label);
        let error = (self.network.classes() > 0).then(|| wrong.count() as f64 / subset.rows.len() as f64);
        Fit { free_energy, error, loss: free_energy - mean(scores.free_energies().into_iter()) }
    }

    fn reconstruction_error(&self, subset: &Subset) -> f64 {
        mean(
            self.with_states(subset, |data| self.network.reconstruction_errors(data, &subset.rows, self.scales()))
                .into_iter(),
        )
    }

    /// What early stopping minimises: a classifier's error and then its loss; otherwise the negative
    /// pseudo-likelihood, or where there is none the error in filling hidden cells.
    fn rank(&self, fit: Fit, subset: &Subset) -> (f64, f64) {
        let unlabelled =
            || match self.with_states(subset, |data| self.network.pseudo_log_likelihoods(data, &subset.rows)) {
                Some(likelihoods) => -mean(likelihoods.into_iter()),
                None => {
                    // Few rows come several times, with other units hidden each time.
                    let rows = subset.rows.repeat(MEASURED_ROWS.div_ceil(subset.rows.len()));
                    mean(
                        self.with_states(subset, |data| self.network.filling_errors(data, &rows, self.scales()))
                            .into_iter(),
                    )
                }
            };
        (fit.error.unwrap_or_else(unlabelled), fit.loss)
    }
}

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

/// The largest weight and the largest visible bias, where NaN counts as larger than any number.
pub(super) fn magnitudes<B: Backend>(network: &Network<B>) -> [f32; 2] {
    let bits = |row: &[f32]| row.iter().fold(0, |largest, value| value.abs().to_bits().max(largest));
    let largest = |matrix: &B::Matrix| network.backend.read(matrix, |view| view.rows().map(bits).max());
    let weights = network.parts.iter().filter_map(|part| largest(part.weights.value.plain())).max();
    let biases = network.parts.iter().filter_map(|part| largest(&part.bias.value)).max();
    [weights, biases].map(|bits| f32::from_bits(bits.unwrap_or(0)))
}

fn diverged<B: Backend>(trainer: &Trainer<B>, epoch: usize) -> Error {
    Error::Diverged { epoch, rate: trainer.plan.settings().learning_rate.unwrap_or(0.0) }
}

/// Fails if the parameters have run away from their initial [`magnitudes`].
pub(super) fn check_growth<B: Backend>(trainer: &Trainer<B>, initial: [f32; 2], epoch: usize) -> Result<(), Error> {
    let mut growth = magnitudes(&trainer.network).into_iter().zip(initial).zip(RUNAWAY_GROWTH);
    let steady = growth.all(|((now, initial), limit)| now < initial.max(1.0) * limit);
    if steady { Ok(()) } else { Err(diverged(trainer, epoch)) }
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
