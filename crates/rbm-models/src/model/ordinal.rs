//! Ordinal units: categorical units whose states are ordered bins, and whose weights are smooth over them.
//!
//! Their weights are W = B A. The basis B is fixed, and the amplitudes A are learned. Everything but a training step
//! sees only W, and so treats them as any categorical unit.

use std::ops::Range;

/// The most ramps of a unit.
const RAMPS: usize = 10;
/// The normal score joins the ramps at this scale, so that a straight dependence costs less than a bent one.
const SCORE_SCALE: f64 = 2.0;
/// The logit over this is close to the normal score.
const LOGIT_PER_SCORE: f64 = 1.7;

/// The bins of an ordinal unit.
#[derive(Clone, Debug)]
pub struct Bins {
    /// Its first state, counted through the features and then the label.
    pub first: usize,
    /// The mean value in each, rising.
    pub means: Vec<f64>,
    /// The number of rows in each.
    pub rows: Vec<usize>,
}

impl Bins {
    pub(crate) fn states(&self) -> Range<usize> {
        self.first..self.first + self.means.len()
    }

    /// The columns of B, each with a mean of 0 over the rows: ramps that rise from 0 to 1 one after another, in proportion
    /// to the value, and the normal score.
    pub(crate) fn basis(&self) -> Vec<Vec<f32>> {
        let count = self.means.len();
        let total: usize = self.rows.iter().sum();
        let shares = Vec::from_iter(self.rows.iter().map(|&rows| rows as f64 / total as f64));
        let rank = |below: &mut f64, share: &f64| Some(std::mem::replace(below, *below + share) + 0.5 * share);
        let ranks = Vec::from_iter(shares.iter().scan(0.0, rank));
        // By rank alone, a point mass would take most of the ramps; by bin alone, a thin tail would.
        let place = |bin: usize| ranks[bin] - ranks[0] + bin as f64 / (count - 1) as f64;
        let knot = |ramp: usize| {
            let distance = |bin: &usize| (place(*bin) - place(count - 1) * ramp as f64 / RAMPS as f64).abs();
            (0..count).min_by(|a, b| distance(a).total_cmp(&distance(b))).expect("there are bins")
        };
        let mut knots = Vec::from_iter((0..=RAMPS).map(knot));
        knots.dedup();
        let ramp = |&[from, to]: &[usize; 2]| {
            let [low, high] = [self.means[from], self.means[to]];
            Vec::from_iter(self.means.iter().map(|mean| ((mean - low) / (high - low)).clamp(0.0, 1.0)))
        };
        let scores =
            Vec::from_iter(ranks.iter().map(|rank| SCORE_SCALE * (rank / (1.0 - rank)).ln() / LOGIT_PER_SCORE));
        let centred = |column: Vec<f64>| {
            let mean: f64 = column.iter().zip(&shares).map(|(value, share)| value * share).sum();
            column.into_iter().map(|value| (value - mean) as f32).collect()
        };
        knots.array_windows().map(ramp).chain([scores]).map(centred).collect()
    }
}
