use serde::Serialize;

/// A figure from random runs, with an interval of three standard errors around it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// The estimate.
    pub value: f64,
    /// Half the width of the interval.
    pub margin: f64,
}

impl Estimate {
    pub(super) fn mean(values: &[f64]) -> Self {
        let count = values.len() as f64;
        let value = values.iter().sum::<f64>() / count;
        let variance = values.iter().map(|other| (other - value).powi(2)).sum::<f64>() / (count - 1.0).max(1.0);
        Self { value, margin: 3.0 * (variance / count).sqrt() }
    }

    /// The logarithm of the mean of some weights, given their logarithms.
    pub(super) fn log_mean(logarithms: &[f64]) -> Self {
        let largest = logarithms.iter().copied().fold(f64::MIN, f64::max);
        let mean = Self::mean(&logarithms.iter().map(|logarithm| (logarithm - largest).exp()).collect::<Vec<_>>());
        Self { value: largest + mean.value.ln(), margin: mean.margin / mean.value }
    }
}
