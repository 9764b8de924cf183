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
}

impl History {
    /// The validation error of the model that was kept.
    pub fn validation_error(&self) -> Option<f64> {
        let epoch = self.epochs.get(self.kept_epoch.checked_sub(1)?)?;
        if self.averaged { epoch.averaged_validation_error } else { epoch.validation_error }
    }
}
