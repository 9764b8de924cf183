//! Principal components.

use rbm_core::Write;
use rbm_core::kernels::Kernels;
use serde::Serialize;

use crate::modes::k_means::principal_axes;
use crate::modes::points::Points;

const COMPONENTS: usize = 4;
/// The most rows, and samples, that are placed.
const PLACED_ROWS: usize = 2000;
const POWER_STEPS: usize = 30;

/// Data and samples on the first principal components of the data.
#[derive(Clone, Debug, Serialize)]
pub struct Embedding {
    /// The share of the data's variance along each component.
    pub variance_shares: [f64; COMPONENTS],
    /// The coordinates of at most 2,000 rows of the data.
    pub data: Vec<[f32; COMPONENTS]>,
    /// Those of as many samples, or fewer.
    pub samples: Vec<[f32; COMPONENTS]>,
}

impl Embedding {
    pub(super) fn new(data: &Points, samples: &Points) -> Self {
        let kernels = Kernels::widest();
        let count = data.len().min(PLACED_ROWS);
        let mut rests = [data, samples].map(|points| Points::from_rows(points.rows().take(count), points.width));
        let mean = rests[0].mean();
        rests.iter_mut().flat_map(Points::rows_mut).for_each(|row| kernels.add_scaled(row, Write::Add, -1.0, &mean));
        let total: f64 = rests[0].rows().map(|row| f64::from(kernels.dot(row, row))).sum();
        let axes = principal_axes(rests[0].clone(), COMPONENTS, POWER_STEPS);
        let place =
            |row| std::array::from_fn(|component| axes.get(component).map_or(0.0, |(axis, _)| kernels.dot(row, axis)));
        let [data, samples]: [Vec<[f32; COMPONENTS]>; 2] =
            rests.each_ref().map(|rest| rest.rows().map(place).collect());
        let along = |component: usize| data.iter().map(|place| f64::from(place[component]).powi(2)).sum::<f64>();
        Self {
            variance_shares: std::array::from_fn(|component| along(component) / total.max(f64::MIN_POSITIVE)),
            data,
            samples,
        }
    }
}
