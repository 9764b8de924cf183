//! Measures a model in training.

use rbm_core::{Backend, Dataset};

use super::Trainer;
use super::noise::Noise;
use super::split::Subset;
use crate::Network;

/// The fewest training rows that are measured after an epoch, where there are that many.
pub(super) const MEASURED_ROWS: usize = 1000;

/// How a model does on some rows.
#[derive(Clone, Copy)]
pub(super) struct Fit {
    pub free_energy: f64,
    pub error: Option<f64>,
    /// −log p(y | x).
    loss: f64,
}

fn mean(values: impl ExactSizeIterator<Item = impl Into<f64>>) -> f64 {
    let count = values.len() as f64;
    values.map(Into::into).sum::<f64>() / count
}

/// A model to measure: the latest, or the running mean.
pub(super) struct Candidate<'a, B: Backend> {
    pub network: &'a Network<B>,
    /// With its scales.
    pub noise: Option<(&'a Noise<B>, Vec<f32>)>,
    pub averaged: bool,
}

impl<'a, B: Backend> Candidate<'a, B> {
    pub(super) fn new(network: &'a Network<B>, trainer: &'a Trainer<B>, averaged: bool) -> Self {
        Self {
            network,
            noise: trainer.noise.as_ref().map(|noise| (noise, noise.scales(&network.backend, averaged))),
            averaged,
        }
    }

    pub(super) fn scales(&self) -> Option<&[f32]> {
        self.noise.as_ref().map(|(_, scales)| &scales[..])
    }

    pub(super) fn with_states<R>(&self, subset: &Subset, job: impl FnOnce(&Dataset) -> R) -> R {
        let data = subset.examples.features;
        let scaling = self.noise.as_ref().map(|(noise, scales)| noise.rescaled(&data, scales));
        job(&Dataset { scaling: scaling.as_ref().or(data.scaling), ..data })
    }

    pub(super) fn fit(&self, subset: &Subset) -> Fit {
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

    pub(super) fn reconstruction_error(&self, subset: &Subset) -> f64 {
        mean(
            self.with_states(subset, |data| self.network.reconstruction_errors(data, &subset.rows, self.scales()))
                .into_iter(),
        )
    }

    /// What early stopping minimises: a classifier's error and then its loss; otherwise the negative
    /// pseudo-likelihood, or where there is none the error in filling hidden cells.
    pub(super) fn rank(&self, fit: Fit, subset: &Subset) -> (f64, f64) {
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
