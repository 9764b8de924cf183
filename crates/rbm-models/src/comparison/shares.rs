//! The shares of the data's clusters.

use serde::Serialize;

use crate::modes::k_means::k_means;
use crate::modes::points::Points;

const CLUSTERS: usize = 8;
const FEWEST_ROWS: usize = 2;
/// The total variation that is no fault, beyond what chance may give.
const ALLOWANCE: f64 = 0.04;

/// How the data and the samples divide among the data's k-means clusters, the largest first.
#[derive(Clone, Debug, Serialize)]
pub struct ClusterShares {
    /// The share of the data in each.
    pub data: Vec<f64>,
    /// The share of the samples in each.
    pub samples: Vec<f64>,
    /// Half the sum of the differences: the share of the samples that would have to move.
    pub total_variation: f64,
    /// What that would be by chance alone.
    pub by_chance: f64,
}

impl ClusterShares {
    pub(super) fn new(data: &Points, samples: &Points) -> Self {
        // Rows lie nearer to centres that they helped to place, so the other half is counted.
        let [placing, counted] = data.halves();
        let (centres, _) = k_means(&rbm_core::Cpu::new(1), &placing, &placing, CLUSTERS, FEWEST_ROWS);
        let [of_data, of_samples] = [&counted, samples].map(|points| {
            let mut shares = vec![0.0; centres.len()];
            points.nearest(&centres).into_iter().for_each(|cluster| shares[cluster] += 1.0 / points.len() as f64);
            shares
        });
        let mut pairs: Vec<(f64, f64)> = of_data.into_iter().zip(of_samples).collect();
        pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
        let variance = 1.0 / counted.len() as f64 + 1.0 / samples.len() as f64;
        let mean_gap = |share: f64| (std::f64::consts::FRAC_2_PI * variance * (share * (1.0 - share)).max(0.0)).sqrt();
        let total_variation = 0.5 * pairs.iter().map(|(data, samples)| (data - samples).abs()).sum::<f64>();
        let by_chance = 0.5 * pairs.iter().map(|&(share, _)| mean_gap(share)).sum::<f64>();
        let (data, samples) = pairs.into_iter().unzip();
        Self { data, samples, total_variation, by_chance }
    }

    pub(super) fn fault(&self) -> Option<String> {
        // This adds two standard deviations, which are a smaller share of a sum over more clusters.
        let most_by_chance = self.by_chance * (1.0 + 1.5 / (self.data.len() as f64).sqrt());
        (self.total_variation > ALLOWANCE + most_by_chance)
            .then(|| format!("{:.0}% of them are in the wrong cluster", 100.0 * self.total_variation))
    }
}
