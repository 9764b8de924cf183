//! The figures of a run, epoch by epoch.

use serde::{Deserialize, Serialize};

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
    /// In fine-tuning it is their loss: −log p(y | x), or an autoencoder's squared error.
    pub free_energy: f64,
    /// How much higher it is on the validation rows. A growing gap is the sign of overfitting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub free_energy_gap: Option<f64>,
    /// The share of the validation rows that are classified wrongly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validation_error: Option<f64>,
    /// The validation error of the running mean of the parameters, while there is one.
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
    /// The likelihood of rows that were not trained on: under the model, or if it took every row, under its trial.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_out_fit: Option<Fit>,
    /// The likelihood of the training rows, if there were no validation rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub training_fit: Option<Fit>,
    /// How the labels of rows that were not trained on are predicted: by the model, or if it took every row, by its trial.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_out_prediction: Option<Prediction>,
    /// If it was trained on an alignment: the effective number of sequences.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effective_sequences: Option<f64>,
    /// The same: the variance of each hidden unit given a sequence, as a mean over those of training.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden_variances: Vec<f32>,
}

/// How well some labels are predicted, beside a trivial model that knows only the training labels' shares or mean.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prediction {
    /// The number of rows.
    pub rows: usize,
    /// The share that is classified wrongly; in a regressor, the root mean square error.
    pub error: f64,
    /// That of the trivial model.
    pub trivial_error: f64,
    /// The mean of −log p(y | x), where y is a class or a bin.
    pub log_loss: f64,
    /// That of the trivial model.
    pub trivial_log_loss: f64,
    /// In a regressor: for evenly spaced shares from 0 to 1, the quantile of p(y | x) that this share of the labels are below.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calibration: Vec<f64>,
}

impl Prediction {
    /// The quantile of p(y | x) that this `share` of labels can be expected below.
    pub fn calibrated(&self, share: f64) -> f64 {
        let place = share * self.calibration.len().saturating_sub(1) as f64;
        match self.calibration.get(place as usize..) {
            Some([lower, upper, ..]) => lower + place.fract() * (upper - lower),
            _ => share,
        }
    }
}

/// The mean log-likelihood of some rows in nats, by brief annealing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fit {
    /// The number of rows.
    pub rows: usize,
    /// Under the model.
    pub log_likelihood: f64,
    /// Under independent columns with the training rows' means.
    pub independent: f64,
    /// Whether the model is behind those by more than chance.
    pub is_worse: bool,
}

impl History {
    /// What the user must be told if the model is worse than independent columns.
    pub fn warning(&self) -> Option<String> {
        let mut fits = [("training", self.training_fit), ("held-out", self.held_out_fit)].into_iter();
        let (rows, fit) = fits.find_map(|(rows, fit)| Some((rows, fit.filter(|fit| fit.is_worse)?)))?;
        Some(format!(
            "the model is worse than independent columns: its {rows} rows have a log-likelihood of {:.1} against {:.1}",
            fit.log_likelihood, fit.independent
        ))
    }

    /// The validation error of the model that was kept.
    pub fn validation_error(&self) -> Option<f64> {
        let epoch = self.epochs.get(self.kept_epoch.checked_sub(1)?)?;
        if self.averaged { epoch.averaged_validation_error } else { epoch.validation_error }
    }
}
