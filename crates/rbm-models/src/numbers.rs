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

pub(crate) fn generator(key: Key) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(key.bits())
}

pub(crate) fn shuffled(rows: &[usize], key: Key) -> Vec<usize> {
    let mut rows = rows.to_vec();
    rows.shuffle(&mut generator(key));
    rows
}
