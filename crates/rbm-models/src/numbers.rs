//! Small calculations on the host.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rbm_core::Key;

pub(crate) fn log_sum_exp(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = values.clone().fold(f64::NEG_INFINITY, f64::max);
    largest + values.map(|value| (value - largest).exp()).sum::<f64>().ln()
}

pub(crate) fn mean(values: impl IntoIterator<Item = impl Into<f64>, IntoIter: ExactSizeIterator>) -> f64 {
    let values = values.into_iter();
    let count = values.len() as f64;
    values.map(Into::into).sum::<f64>() / count
}

/// The mean of some values, and its standard error.
pub(crate) fn mean_and_error(values: &[f64]) -> (f64, f64) {
    let middle = mean(values.iter().copied());
    let count = values.len() as f64;
    let variance = values.iter().map(|value| (value - middle).powi(2)).sum::<f64>() / (count - 1.0).max(1.0);
    (middle, (variance / count).sqrt())
}

/// To two significant digits, so that a stored recipe reads well.
pub(crate) fn tidy(value: f32) -> f32 {
    format!("{value:.1e}").parse().unwrap_or(value)
}

pub(crate) fn generator(key: Key) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(key.bits())
}

pub(crate) fn shuffled(rows: &[usize], key: Key) -> Vec<usize> {
    let mut rows = rows.to_vec();
    rows.shuffle(&mut generator(key));
    rows
}

/// Shifts some logarithms so that their exponentials sum to 1.
pub(crate) fn normalise_logs(logarithms: &mut [f64]) {
    let total = log_sum_exp(logarithms.iter().copied());
    logarithms.iter_mut().for_each(|logarithm| *logarithm -= total);
}

/// Kish's effective sample size: the number of equal weights that these are worth.
pub(crate) fn effective_count(log_weights: &[f64]) -> f64 {
    let log_sum = |power: f64| log_sum_exp(log_weights.iter().map(|log_weight| power * log_weight));
    (2.0 * log_sum(1.0) - log_sum(2.0)).exp()
}

/// Divides a `total` by some weights: each gets those of the evenly spaced points, from `offset` on, that fall in it.
pub(crate) fn systematic_counts(log_weights: &[f64], total: usize, offset: f64) -> Vec<usize> {
    let log_sum = log_sum_exp(log_weights.iter().copied());
    let mut reach = offset;
    let mut given = 0;
    let count = |(place, log_weight): (usize, &f64)| {
        reach += total as f64 * (log_weight - log_sum).exp();
        let so_far = if place + 1 == log_weights.len() { total } else { (reach as usize).clamp(given, total) };
        so_far - std::mem::replace(&mut given, so_far)
    };
    log_weights.iter().enumerate().map(count).collect()
}
