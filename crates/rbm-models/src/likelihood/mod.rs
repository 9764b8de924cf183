//! log p(x) = −F(x) − log Z, and what stands in for it.

mod annealing;
mod exact;
mod pseudo;

use rbm_core::{Backend, Cpu, Dataset, Layer};
use serde::Serialize;

pub use annealing::Annealing;

use crate::train::BaseRates;
use crate::{Network, Rbm};

/// A figure from random runs, with an interval of three standard errors around it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// The estimate.
    pub value: f64,
    /// Half the width of the interval.
    pub margin: f64,
}

impl Estimate {
    fn mean(values: &[f64]) -> Self {
        let count = values.len() as f64;
        let value = values.iter().sum::<f64>() / count;
        let variance = values.iter().map(|other| (other - value).powi(2)).sum::<f64>() / (count - 1.0).max(1.0);
        Self { value, margin: 3.0 * (variance / count).sqrt() }
    }

    /// The logarithm of the mean of some weights, given their logarithms.
    fn log_mean(logarithms: &[f64]) -> Self {
        let largest = logarithms.iter().copied().fold(f64::MIN, f64::max);
        let mean = Self::mean(&logarithms.iter().map(|logarithm| (logarithm - largest).exp()).collect::<Vec<_>>());
        Self { value: largest + mean.value.ln(), margin: mean.margin / mean.value }
    }
}

impl Rbm {
    /// The same model with annealing starting from the base rates of these rows.
    pub fn with_base_rates(mut self, data: &Dataset, rows: &[usize]) -> Self {
        self.features.base_bias = Some(BaseRates::new(&Cpu::new(1), data, rows).biases(&self.features.layer));
        self
    }
}

impl<B: Backend> Network<B> {
    /// log Σ exp(bias · state − own energy): the log Z of independent units.
    fn independent_log_z(&self, bias: &B::Matrix, layer: &Layer) -> f64 {
        let mut total = self.backend.zeros(1, 1);
        self.backend.add_log_normalisers(&mut total, 1.0, bias, layer, 1.0);
        f64::from(self.backend.download(&total)[0])
    }
}
