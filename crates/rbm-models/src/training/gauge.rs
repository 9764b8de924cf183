//! Holds the variance of each unbounded hidden unit near 1 over the data, and the sums of categorical weights at zero.
//!
//! Dividing such a unit by s, and multiplying its weights by s, leaves p(x) as it is. Unless that freedom is fixed,
//! training can escape any penalty on the weights, and the effect of a step depends on how far it has drifted.

use rbm_core::unit::Distribution;
use rbm_core::{Backend, BackendExt, Combine, Dataset, Form, Key, by_unit};

use crate::error::Error;
use crate::model::conventions::{change_potential, make_zero_sum};
use crate::model::network::{Network, Stored};
use crate::model::parameters::{Name, Role};

/// The rows on which the variances are measured.
pub(super) const MEASURED_ROWS: usize = 256;
/// The rows that training goes through from one measurement to the next, which keeps its cost to a few percent.
const ROWS_BETWEEN: usize = 10 * MEASURED_ROWS;
/// The fewest updates from one measurement to the next, since each also passes over the weights.
const UPDATES_BETWEEN: usize = 20;

/// Whether the scales are fixed after so many updates.
pub(super) fn is_due(updates: u64, batch_size: usize) -> bool {
    updates.is_multiple_of(ROWS_BETWEEN.div_ceil(batch_size).max(UPDATES_BETWEEN) as u64)
}

/// log s of each hidden unit: the logarithm of its standard deviation over these rows.
pub(super) fn log_scales<B: Backend>(
    network: &Network<B>,
    data: &Dataset,
    rows: &[usize],
    key: Key,
) -> Result<Vec<f32>, Error> {
    let [means, variances] = network.hidden_moments(data, rows, key)?;
    let layer = &network.architecture.hidden;
    // The variance over the data is the variance of the means plus the mean of the variances.
    let mut sums = vec![0.0; layer.width()];
    let mut squares = vec![0.0; layer.width()];
    for (means, variances) in means.chunks(layer.width()).zip(variances.chunks(layer.width())) {
        for (((sum, square), &mean), &variance) in sums.iter_mut().zip(&mut squares).zip(means).zip(variances) {
            *sum += f64::from(mean);
            *square += f64::from(mean).powi(2) + f64::from(variance);
        }
    }
    let count = rows.len() as f64;
    let log_scale = |(sum, square): (f64, f64)| 0.5 * (square / count - (sum / count).powi(2)).ln() as f32;
    Ok(sums.into_iter().zip(squares).map(log_scale).map(|log| if log.is_finite() { log } else { 0.0 }).collect())
}

/// Divides each hidden unit by its s: in the parameters and their running means, in some matrices of `states`, and in the
/// `amplitudes` of ordinal units.
pub(super) fn rescale<'a, B: Backend + 'a>(
    network: &mut Network<B>,
    log_scales: &[f32],
    states: impl Iterator<Item = &'a mut B::States>,
    amplitudes: impl Iterator<Item = &'a mut Stored<B>>,
) {
    let backend = &*network.backend;
    let divisors = backend.upload_row(log_scales);
    states.for_each(|states| backend.combine(states.plain_mut(), Combine::DivideByExp, &divisors));

    let inverses = backend.upload_row(&Vec::from_iter(log_scales.iter().map(|log_scale| -log_scale)));
    amplitudes.for_each(|own| backend.combine(own.parts_mut().value.matrix_mut(), Combine::DivideByExp, &inverses));
    let unit = network.architecture.hidden.blocks()[0].unit;
    let rescale_potential = |values: &mut [f32]| {
        let change = |column: usize, old| by_unit!(unit, D => D::rescaled(old, log_scales[column]), Categorical => old);
        change_potential(values, log_scales.len(), change);
    };
    for (name, parameter) in network.parameters.iter_mut() {
        let parts = parameter.parts_mut();
        for part in [parts.value].into_iter().chain(parts.mean) {
            match name {
                Name::Weights(_) | Name::HiddenBias => {
                    backend.combine(part.matrix_mut(), Combine::DivideByExp, &inverses)
                }
                Name::HiddenPotential => {
                    backend.write(part.matrix_mut(), |mut view| rescale_potential(view.row_mut(0)))
                }
                Name::Bias(_) | Name::LogSigma => {}
            }
        }
    }
}

/// Puts the features' weights into the zero-sum gauge, which a penalty on their magnitudes would otherwise leave.
pub(super) fn keep_zero_sums<B: Backend>(network: &mut Network<B>) {
    let backend = &*network.backend;
    let layer = &network.architecture.visible.features;
    let mut change = vec![0.0; network.hidden()];
    let weights = network.parameters[Name::Weights(Role::Features)].parts_mut().value.matrix_mut();
    backend.write(weights, |view| make_zero_sum(layer, view.rows_mut(), &mut change));
    let bias = network.parameters[Name::HiddenBias].parts_mut().value.matrix_mut();
    backend.combine(bias, Combine::Add(1.0), &backend.upload_row(&change));
}
