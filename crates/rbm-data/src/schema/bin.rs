//! Divides a column's values into bins, and keeps the distribution within each.

use serde::{Deserialize, Serialize};

/// A column with up to so many different values has a bin for each, however rare.
const FEW_VALUES: usize = 12;
/// Other bins hold about this many rows at least, where there are rows enough.
const FEWEST_ROWS: usize = 8;
/// The most quantiles of a bin, and of the first and the last, which hold the tails.
const QUANTILES: [usize; 2] = [9, 33];

/// A range of a column's values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bin {
    /// The number of training rows in it.
    pub rows: usize,
    /// Their mean, in which the two outermost count as their neighbours do.
    pub mean: f64,
    /// Evenly spaced ones, from the least value to the greatest; or the only value.
    pub(super) quantiles: Vec<f64>,
}

/// The number of rows that fill one of about `most` bins, given that a value with more has a bin to itself.
fn rows_per_bin(sorted: &[f64], most: usize) -> f64 {
    let mut counts: Vec<usize> = sorted.chunk_by(|a, b| a == b).map(<[f64]>::len).collect();
    if counts.len() <= FEW_VALUES {
        return 1.0;
    }
    counts.sort_unstable();
    let mut rows = sorted.len();
    let mut bins = most;
    while let Some(count) = counts.pop_if(|&mut count| bins > 1 && count * bins >= rows) {
        rows -= count;
        bins -= 1;
    }
    (rows as f64 / bins as f64).max(FEWEST_ROWS.min(sorted.len() / FEWEST_ROWS) as f64)
}

impl Bin {
    /// About `most` bins of some sorted values.
    pub(super) fn divide(sorted: &[f64], most: usize) -> Vec<Self> {
        let size = rows_per_bin(sorted, most);
        let mut ends = vec![0];
        let mut seen = 0;
        for count in sorted.chunk_by(|a, b| a == b).map(<[f64]>::len) {
            let open = seen - ends[ends.len() - 1];
            if open > 0 && (count as f64 >= size || open as f64 + 0.5 * count as f64 > size) {
                ends.push(seen);
            }
            seen += count;
        }
        ends.push(seen);
        let bin = |&[start, end]: &[usize; 2]| {
            Self::of(&sorted[start..end], QUANTILES[usize::from(start == 0 || end == sorted.len())])
        };
        ends.array_windows().map(bin).collect()
    }

    fn of(sorted: &[f64], most_quantiles: usize) -> Self {
        let rows = sorted.len();
        let count = if sorted[0] == sorted[rows - 1] { 1 } else { most_quantiles.min(rows) };
        let quantile = |place: usize| sorted[(place * (rows - 1) + (count - 1) / 2) / (count - 1).max(1)];
        let outer = usize::from(rows >= 3);
        let [least, most] = [sorted[outer], sorted[rows - 1 - outer]];
        let excess: f64 = sorted.iter().map(|value| (value.clamp(least, most) - least) / rows as f64).sum();
        Self { rows, mean: least + excess, quantiles: (0..count).map(quantile).collect() }
    }

    /// Its least value.
    pub fn low(&self) -> f64 {
        self.quantiles[0]
    }

    /// Its greatest value.
    pub fn high(&self) -> f64 {
        self.quantiles[self.quantiles.len() - 1]
    }

    /// The value that this `share` of its rows are below.
    pub(super) fn quantile(&self, share: f64) -> f64 {
        let place = share.clamp(0.0, 1.0) * (self.quantiles.len() - 1) as f64;
        let lower = self.quantiles[place as usize];
        self.quantiles.get(place as usize + 1).map_or(lower, |upper| lower + place.fract() * (upper - lower))
    }

    /// The share of its rows that are below a value, or if `inclusive` not above it.
    pub(super) fn share_below(&self, value: f64, inclusive: bool) -> f64 {
        match self.quantiles.partition_point(|&quantile| quantile < value || inclusive && quantile == value) {
            0 => 0.0,
            count if count == self.quantiles.len() => 1.0,
            count => {
                let [lower, upper] = [self.quantiles[count - 1], self.quantiles[count]];
                ((count - 1) as f64 + (value - lower) / (upper - lower)) / (self.quantiles.len() - 1) as f64
            }
        }
    }

    /// The part between two shares of its rows, with no value outside `low` and `high`.
    pub(super) fn part(&self, [from, to]: [f64; 2], [low, high]: [f64; 2]) -> Self {
        let [_, count] = QUANTILES;
        let share = |place: usize| from + (to - from) * place as f64 / (count - 1) as f64;
        let quantiles = (0..count).map(|place| self.quantile(share(place)).clamp(low, high)).collect();
        Self { quantiles, mean: self.mean.clamp(low, high), ..*self }
    }
}
