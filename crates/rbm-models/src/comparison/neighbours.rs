//! Distances to the nearest row, which show copying and a lack of variety.

use rbm_core::Cpu;
use serde::Serialize;

use crate::error::Error;
use crate::modes::points::{Points, squared_distance};

/// The most rows whose neighbours are sought.
const QUERIES: usize = 500;
/// So many stay in cache while the rows go by.
const QUERIES_AT_ONCE: usize = 10;
/// The shares of the data's own distance below and above which a median is a fault.
const NEAR: f64 = 0.8;
const FAR: f64 = 1.5;
/// The share of copies that is no fault, beyond twice the data's own share of duplicates.
const COPY_ALLOWANCE: f64 = 0.05;

/// Median Euclidean distances to the nearest of some other rows. A good model has all three alike.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Neighbours {
    /// From a row of the data to another.
    pub data_to_data: f64,
    /// From a sample to a row of the data.
    pub samples_to_data: f64,
    /// The distance from a sample to another, over that within as many rows of the data, unless that is 0.
    pub variety: Option<f64>,
    /// The share of the samples that equal a row of the data.
    pub copies: f64,
    /// The share of the data's rows that equal another.
    pub duplicates: f64,
    /// The least and the most that the ratio of the two distances may be, but for chance; and the most that the variety may.
    #[serde(skip)]
    bounds: [f64; 3],
}

/// Lowers each distance to that from its query to the nearest of some `rows`. With `skips_own`, a query leaves out the row
/// with its own number.
fn approach(cpu: &Cpu, distances: &mut [f64], queries: &Points, rows: &[&[f32]], skips_own: bool) {
    let kernels = cpu.kernels();
    let halves: Vec<f32> = rows.iter().map(|row| 0.5 * kernels.dot(row, row)).collect();
    let mut groups = Vec::from_iter((0..).step_by(QUERIES_AT_ONCE).zip(distances.chunks_mut(QUERIES_AT_ONCE)));
    cpu.for_each(&mut groups, |(first, distances)| {
        let mut nearest = vec![(f32::NEG_INFINITY, None); distances.len()];
        for (other, (&row, half)) in rows.iter().zip(&halves).enumerate() {
            for (nearest, number) in nearest.iter_mut().zip(*first..) {
                let closeness = kernels.dot(queries.row(number), row) - half;
                if closeness >= nearest.0 && !(skips_own && other == number) {
                    *nearest = (closeness, Some(row));
                }
            }
        }
        for ((distance, (_, row)), number) in distances.iter_mut().zip(nearest).zip(*first..) {
            let square = row.map_or(f32::INFINITY, |row| squared_distance(queries.row(number), row));
            *distance = distance.min(f64::from(square).sqrt());
        }
    });
}

/// The distances from the first `queries` to the nearest of the first `count` of `rows`, leaving out the one with the same
/// number.
fn distances(cpu: &Cpu, queries: &Points, rows: &Points, count: usize) -> Vec<f64> {
    let mut distances = vec![f64::INFINITY; queries.len().min(QUERIES)];
    approach(cpu, &mut distances, queries, &Vec::from_iter(rows.rows().take(count)), true);
    distances
}

fn median(sorted: &[f64]) -> f64 {
    sorted[sorted.len() / 2]
}

/// The values that a median lies between, but for a chance of about 1%.
fn median_bounds(sorted: &[f64]) -> [f64; 2] {
    let (middle, reach) = (sorted.len() / 2, (1.25 * (sorted.len() as f64).sqrt()) as usize);
    [middle.saturating_sub(reach), (middle + reach).min(sorted.len() - 1)].map(|place| sorted[place])
}

impl Neighbours {
    /// The `others` are the rest of the data, in pieces, since a sample may be a copy of any row.
    pub(super) fn new(
        cpu: &Cpu,
        data: &Points,
        others: impl Iterator<Item = Result<Points, Error>>,
        samples: &Points,
    ) -> Result<Self, Error> {
        let [mut of_data, mut of_samples] = [data, samples].map(|queries| distances(cpu, queries, data, data.len()));
        for piece in others {
            let piece = piece?;
            let rows = Vec::from_iter(piece.rows());
            approach(cpu, &mut of_data, data, &rows, false);
            approach(cpu, &mut of_samples, samples, &rows, false);
        }
        let count = data.len().min(samples.len());
        let [mut within_data, mut within_samples] = [data, samples].map(|rows| distances(cpu, rows, rows, count));
        for distances in [&mut of_data, &mut of_samples, &mut within_data, &mut within_samples] {
            distances.sort_by(f64::total_cmp);
        }
        let [[data_low, data_high], [samples_low, samples_high], [within_data_low, _], [_, within_samples_high]] =
            [&of_data, &of_samples, &within_data, &within_samples].map(|sorted| median_bounds(sorted));
        let [within_data, within_samples] = [median(&within_data), median(&within_samples)];
        let zeros = |sorted: &[f64]| sorted.partition_point(|&distance| distance == 0.0) as f64 / sorted.len() as f64;
        Ok(Self {
            data_to_data: median(&of_data),
            samples_to_data: median(&of_samples),
            variety: (within_data > 0.0).then(|| within_samples / within_data),
            copies: zeros(&of_samples),
            duplicates: zeros(&of_data),
            bounds: [samples_low / data_high, samples_high / data_low, within_samples_high / within_data_low],
        })
    }

    pub(super) fn faults(&self) -> impl Iterator<Item = String> {
        let ratio = (self.data_to_data > 0.0).then(|| self.samples_to_data / self.data_to_data);
        let [least_ratio, most_ratio, most_variety] = self.bounds;
        let nearness = match ratio {
            _ if self.copies > COPY_ALLOWANCE + 2.0 * self.duplicates => {
                Some(format!("{:.0}% of them are copies of its rows", 100.0 * self.copies))
            }
            Some(ratio) if most_ratio < NEAR => {
                Some(format!("they are near copies, at {ratio:.2} of the distance between its rows"))
            }
            Some(ratio) if least_ratio > FAR => {
                Some(format!("they lie {ratio:.1} times as far from its rows as those do from each other"))
            }
            _ => None,
        };
        let variety = self.variety.filter(|_| most_variety < NEAR);
        nearness.into_iter().chain(variety.map(|variety| format!("they are only {variety:.2} times as varied")))
    }
}
