use serde::Serialize;

use crate::numbers::mean_and_error;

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
        let (value, error) = mean_and_error(values);
        Self { value, margin: 3.0 * error }
    }
}
