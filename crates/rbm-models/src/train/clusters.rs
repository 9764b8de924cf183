//! Where samples of a model that was trained by contrastive divergence start.
//!
//! Such a model has only ever seen states a few steps from the data, and a long chain drifts off to
//! regions that it knows nothing of. So its chains are short, and start from a coarse summary of the data.

use rbm_core::Write;
use rbm_core::kernels::Kernels;

use super::split::Subset;
use crate::Clusters;

const ROWS_PER_CLUSTER: usize = 32;
/// A smaller cluster is dropped, so that no single row can be read from the model.
const FEWEST_ROWS: usize = 10;
const MOST_ROWS: usize = 10_000;
/// The most values that are held, and rounds of k-means.
const MOST_VALUES: usize = 1 << 23;
const ROUNDS: usize = 3;

/// k-means within each class, on at most `budget` of the rows, which are in random order.
pub(super) fn summarise(subset: &Subset, classes: usize, budget: usize) -> Option<Clusters> {
    let (data, kernels) = (&subset.examples.features, Kernels::widest());
    let complete = subset.rows.iter().zip(subset.labels()).filter(|&(&row, _)| !data.is_incomplete(row));
    let mut rows: Vec<_> = complete.take(budget.min(MOST_ROWS).min(MOST_VALUES / data.columns)).collect();
    rows.sort_by_key(|&(_, label)| label);
    let mut clusters = Clusters::default();
    for class in rows.chunk_by(|a, b| a.1 == b.1) {
        let mut points = vec![0.0; class.len() * data.columns];
        points
            .chunks_exact_mut(data.columns)
            .zip(class)
            .for_each(|(states, &(&row, _))| data.expand(kernels, row, states));
        for (mean, size) in k_means(kernels, &points, data.columns).into_iter().filter(|&(_, size)| size >= FEWEST_ROWS)
        {
            clusters
                .means
                .extend(mean.into_iter().chain((0..classes as u32).map(|other| f32::from(Some(other) == class[0].1))));
            clusters.sizes.push(size as f32);
        }
    }
    (!clusters.sizes.is_empty()).then_some(clusters)
}

/// Each cluster's mean and size.
fn k_means(kernels: Kernels, points: &[f32], width: usize) -> Vec<(Vec<f32>, usize)> {
    let points = points.chunks_exact(width);
    let mut clusters: Vec<_> = points.clone().step_by(ROWS_PER_CLUSTER).map(|point| (point.to_vec(), 1)).collect();
    for _ in 0..ROUNDS {
        let halves: Vec<f32> = clusters.iter().map(|(mean, _)| 0.5 * kernels.dot(mean, mean)).collect();
        let mut sums = vec![(vec![0.0; width], 0); clusters.len()];
        for point in points.clone() {
            let closeness = clusters.iter().zip(&halves).map(|((mean, _), half)| kernels.dot(mean, point) - half);
            let (sum, size) =
                &mut sums[closeness.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(nearest, _)| nearest)];
            kernels.add_scaled(sum, Write::Add, 1.0, point);
            *size += 1;
        }
        sums.retain(|&(_, size)| size > 0);
        sums.iter_mut().for_each(|(sum, size)| kernels.scale(sum, 1.0 / *size as f32));
        clusters = sums;
    }
    clusters
}
