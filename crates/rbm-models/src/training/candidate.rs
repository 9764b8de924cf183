//! Measures a model in training.

use rbm_core::{Backend, Dataset};

use super::sigma::SigmaLearning;
use super::split::Subset;
use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::Role;
use crate::numbers::mean;

/// The fewest training rows that are measured after an epoch, where there are that many.
pub(super) const MEASURED_ROWS: usize = 1000;

/// The fewest rows that are filled to judge a model, unless fewer have so many units.
const FILLED_ROWS: usize = 4000;
const FILLED_UNITS: usize = 1_000_000;

/// How a model does on some rows.
#[derive(Clone, Copy)]
pub(super) struct Figures {
    pub free_energy: f64,
    pub error: Option<f64>,
    /// −log p(y | x).
    pub loss: f64,
}

/// A model to measure: the latest, or the running mean.
pub(super) struct Candidate<'a, B: Backend> {
    pub network: &'a Network<B>,
    /// Where σ is learned.
    pub sigma: Option<&'a SigmaLearning<B>>,
}

impl<B: Backend> Candidate<'_, B> {
    /// Runs `job` on the subset's data, in units of this model's σ.
    pub(super) fn with_states<R>(&self, subset: &Subset, job: impl FnOnce(&Dataset) -> R) -> R {
        let data = subset.examples.features;
        let scaling = self.sigma.and_then(|learning| Some(learning.rescaled(&data, &self.network.sigma()?)));
        job(&Dataset { scaling: scaling.as_ref().or(data.scaling), ..data })
    }

    pub(super) fn fit(&self, subset: &Subset) -> Result<Figures, Error> {
        let scores = self.with_states(subset, |data| self.network.quick_scores(data, &subset.rows))?;
        let free_energy = mean(scores.joint_free_energies(subset.labels()));
        let wrong = scores
            .predictions()
            .into_iter()
            .zip(subset.labels())
            .filter(|&(predicted, label)| Some(predicted) != label);
        let has_classes = self.network.predicted_classes() > 0 && subset.examples.targets.is_empty();
        let error = has_classes.then(|| wrong.count() as f64 / subset.rows.len() as f64);
        Ok(Figures { free_energy, error, loss: free_energy - mean(scores.free_energies()) })
    }

    pub(super) fn reconstruction_error(&self, subset: &Subset) -> Result<f64, Error> {
        self.with_states(subset, |data| self.network.reconstruction_errors(data, &subset.rows)).map(mean)
    }

    /// What early stopping minimises: with a label, any error and then the loss; otherwise the mean of [`Self::losses`].
    pub(super) fn rank(&self, fit: Figures, subset: &Subset) -> Result<(f64, f64), Error> {
        let first = match self.network.predicted_classes() {
            0 if self.network.stack.is_fine_tuned() => fit.free_energy,
            0 => mean(self.losses(subset)?),
            _ => fit.error.unwrap_or(0.0),
        };
        Ok((first, fit.loss))
    }

    /// For each row, its negative pseudo-likelihood, or where there is none its error in filling hidden cells.
    pub(super) fn losses(&self, subset: &Subset) -> Result<Vec<f64>, Error> {
        self.with_states(subset, |data| match self.network.pseudo_log_likelihoods(data, &subset.rows)? {
            Some(likelihoods) => Ok(likelihoods.into_iter().map(|likelihood| -likelihood).collect()),
            None => {
                // Few rows come several times, with other units hidden each time.
                let count = subset.rows.len();
                let wanted = FILLED_ROWS.min(FILLED_UNITS.div_ceil(self.network.layer(Role::Features).units()));
                let errors = self.network.filling_errors(data, &subset.rows.repeat(wanted.div_ceil(count)))?;
                Ok((0..count).map(|row| mean(errors[row..].iter().step_by(count).copied())).collect())
            }
        })
    }
}
