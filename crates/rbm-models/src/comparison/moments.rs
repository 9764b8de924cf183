//! The means of columns, and the correlations of pairs of them.

use rbm_core::Layer;
use rbm_core::kernels::Kernels;
use rbm_core::unit::Support;
use serde::Serialize;

use crate::modes::points::Points;
use crate::numbers::mean;

/// Pairs are formed among at most so many columns: those that vary most.
const PAIRED_COLUMNS: usize = 300;
/// The gap between means that is no fault, in standard deviations, beyond twice what chance gives.
const MEAN_ALLOWANCE: f64 = 0.05;
/// The gap between correlations that is no fault, beyond chance: this much, and this share of their size.
const CORRELATION_ALLOWANCE: [f64; 2] = [0.01, 0.25];

/// How well some figures of the samples agree with those of the data.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Agreement {
    /// The root mean square of the gaps.
    pub gap: f64,
    /// What that would be by chance alone.
    pub by_chance: f64,
    /// The root mean square of the data's figures.
    #[serde(skip)]
    size: f64,
    /// Pearson's correlation of the two sets of figures, if both vary.
    pub pearson: Option<f64>,
}

fn root_mean_square(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    if values.len() == 0 { 0.0 } else { mean(values.map(|value| value * value)).sqrt() }
}

fn pearson(a: &[f64], b: &[f64]) -> Option<f64> {
    let [a, b] = [a, b].map(|values| {
        let middle = mean(values.iter().copied());
        Vec::from_iter(values.iter().map(|value| value - middle))
    });
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    Some(dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt()).filter(|correlation| correlation.is_finite())
}

/// The mean and the variance of each column.
fn moments(points: &Points) -> [Vec<f64>; 2] {
    let means: Vec<f64> = points.mean().into_iter().map(f64::from).collect();
    let mut variances = vec![0.0; points.width];
    for row in points.rows() {
        for ((variance, &value), mean) in variances.iter_mut().zip(row).zip(&means) {
            *variance += (f64::from(value) - mean).powi(2) / points.len() as f64;
        }
    }
    [means, variances]
}

/// The correlation of each of some pairs of places in `columns`. A constant column has none with any other.
fn correlations(points: &Points, columns: &[usize], pairs: &[[usize; 2]]) -> Vec<f64> {
    let [means, variances] = moments(points);
    let standardised = |&column: &usize| {
        let scale = (variances[column] * points.len() as f64).sqrt().max(1e-3);
        Vec::from_iter(points.rows().map(|row| ((f64::from(row[column]) - means[column]) / scale) as f32))
    };
    let columns: Vec<_> = columns.iter().map(standardised).collect();
    pairs.iter().map(|&[a, b]| Kernels::widest().dot(&columns[a], &columns[b]).into()).collect()
}

impl Agreement {
    pub(super) fn of_means(data: &Points, samples: &Points) -> Self {
        let [[of_data, data_variances], [of_samples, sample_variances]] = [data, samples].map(moments);
        let spread = |column: usize| (0.5 * (data_variances[column] + sample_variances[column])).sqrt().max(1e-3);
        Self {
            gap: root_mean_square(
                (0..data.width).map(|column| (of_data[column] - of_samples[column]) / spread(column)),
            ),
            by_chance: (1.0 / data.len() as f64 + 1.0 / samples.len() as f64).sqrt(),
            size: 1.0,
            // Standardised columns all have a mean of about 0.
            pearson: pearson(&of_data, &of_samples)
                .filter(|_| of_data.iter().any(|mean| (mean - of_data[0]).abs() > 0.1)),
        }
    }

    pub(super) fn of_correlations(data: &Points, samples: &Points, layer: &Layer) -> Self {
        let [_, variances] = moments(data);
        let mut columns = Vec::from_iter(0..data.width);
        columns.sort_by(|&a, &b| variances[b].total_cmp(&variances[a]));
        columns.truncate(PAIRED_COLUMNS);
        // The categories of one unit exclude each other in any model.
        let unit_of = |&column: &usize| {
            let block = &layer.blocks()[layer.blocks().partition_point(|block| block.columns.end <= column)];
            if block.unit.support() == Support::OneHot { block.columns.start } else { column }
        };
        let units: Vec<usize> = columns.iter().map(unit_of).collect();
        let pairs = (0..columns.len()).flat_map(|b| (0..b).map(move |a| [a, b]));
        let pairs: Vec<_> = pairs.filter(|&[a, b]| units[a] != units[b]).collect();
        let [first, second] = data.halves();
        let [of_data, of_samples, of_first, of_second] =
            [data, samples, &first, &second].map(|points| correlations(points, &columns, &pairs));
        let gap = |a: &[f64], b: &[f64]| root_mean_square(a.iter().zip(b).map(|(a, b)| a - b));
        // The gap between the halves has four times the variance of a correlation of all the data.
        let of_data_alone = 0.5 * gap(&of_first, &of_second);
        let floor = (1.0 / data.len() as f64).sqrt() * f64::from(pairs.len() < 10 && !pairs.is_empty());
        Self {
            gap: gap(&of_data, &of_samples),
            by_chance: of_data_alone.max(floor) * (1.0 + data.len() as f64 / samples.len() as f64).sqrt(),
            size: root_mean_square(of_data.iter().copied()),
            pearson: pearson(&of_data, &of_samples),
        }
    }

    pub(super) fn fault_of_means(&self) -> Option<String> {
        (self.gap > MEAN_ALLOWANCE + 2.0 * self.by_chance)
            .then(|| format!("their columns' means are off by {:.2} standard deviations", self.gap))
    }

    pub(super) fn fault_of_correlations(&self) -> Option<String> {
        let [fixed, share] = CORRELATION_ALLOWANCE;
        (self.gap > fixed + share * self.size + self.by_chance).then(|| {
            format!("their correlations are off by {:.2}, where the data's are about {:.2}", self.gap, self.size)
        })
    }
}
