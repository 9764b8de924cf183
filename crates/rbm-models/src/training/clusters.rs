//! Where samples of a model that was trained by contrastive divergence start.
//!
//! Such a model has only ever seen states a few steps from the data, and a long chain drifts off to
//! regions that it knows nothing of. So its chains are short, and start from a coarse summary of the data.

use rbm_core::{Backend, BackendExt, Dataset, Operand, View, Write};

use super::split::Subset;
use crate::model::base_rates::BaseRates;
use crate::model::rbm::Clusters;

const ROWS_PER_CLUSTER: usize = 32;
/// A smaller cluster is dropped, so that no single row can be read from the model.
const FEWEST_ROWS: usize = 10;
const MOST_ROWS: usize = 10_000;
/// The most values that are held, and rounds of k-means.
const MOST_VALUES: usize = 1 << 23;
const ROUNDS: usize = 3;

/// k-means within each class, on at most `budget` of the rows, which are in random order.
pub(super) fn summarise<B: Backend>(
    backend: &B,
    data: &Dataset,
    subset: &Subset,
    classes: usize,
    budget: usize,
) -> Option<Clusters> {
    let kernels = backend.cpu().kernels();
    let count = budget.min(MOST_ROWS).min(MOST_VALUES / data.columns).min(subset.rows.len());
    if count < FEWEST_ROWS {
        return None;
    }
    let mut rows: Vec<_> = subset.rows[..count].iter().copied().zip(subset.labels()).collect();
    rows.sort_by_key(|&(_, label)| label);
    let overall = BaseRates::new(backend.cpu(), data, &subset.rows[..count]).means;
    let mut clusters = Clusters::default();
    for class in rows.chunk_by(|a, b| a.1 == b.1) {
        let mut points = vec![0.0; class.len() * data.columns];
        for (states, &(row, _)) in points.chunks_exact_mut(data.columns).zip(class) {
            data.expand(kernels, row, states);
            if data.is_incomplete(row) {
                states
                    .iter_mut()
                    .zip(&overall)
                    .filter(|(state, _)| state.is_nan())
                    .for_each(|(state, mean)| *state = *mean);
            }
        }
        let mut found = k_means(backend, &points, data.columns);
        found.retain(|&(_, size)| size >= FEWEST_ROWS);
        found.extend(found.is_empty().then(|| (overall.clone(), 1)));
        // A class keeps its share, whatever was dropped.
        let growth = class.len() as f32 / found.iter().map(|&(_, size)| size as f32).sum::<f32>();
        for (mean, size) in found {
            clusters
                .means
                .extend(mean.into_iter().chain((0..classes as u32).map(|other| f32::from(Some(other) == class[0].1))));
            clusters.sizes.push(growth * size as f32);
        }
    }
    Some(clusters)
}

/// Each cluster's mean and size.
fn k_means<B: Backend>(backend: &B, points: &[f32], width: usize) -> Vec<(Vec<f32>, usize)> {
    let kernels = backend.cpu().kernels();
    let count = points.len() / width;
    let matrix = backend.upload(View::new(points, count, width));
    let points = points.chunks_exact(width);
    let mut clusters: Vec<_> = points.clone().step_by(ROWS_PER_CLUSTER).map(|point| (point.to_vec(), 1)).collect();
    for _ in 0..ROUNDS {
        let means: Vec<f32> = clusters.iter().flat_map(|(mean, _)| mean).copied().collect();
        let means = backend.upload(View::new(&means, clusters.len(), width));
        let mut products = backend.zeros(count, clusters.len());
        backend.matmul(&mut products, Write::Replace, 1.0, Operand::plain(&matrix), Operand::transposed(&means));
        let halves: Vec<f32> = clusters.iter().map(|(mean, _)| 0.5 * kernels.dot(mean, mean)).collect();
        let mut sums = vec![(vec![0.0; width], 0); clusters.len()];
        for (point, products) in points.clone().zip(backend.download(&products).chunks_exact(clusters.len())) {
            let closeness = products.iter().zip(&halves).map(|(product, half)| product - half);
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
