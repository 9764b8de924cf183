//! Bisecting k-means. Random first centres would miss a small cluster among hundreds of noisy columns.

use rbm_core::kernels::Kernels;
use rbm_core::{Cpu, Write};

use super::points::{Points, squared_distance};

/// No cluster is smaller, so that no single row can be read from a model that keeps their means.
pub(super) const FEWEST_ROWS: usize = 10;
/// The most clusters that annealing weighs.
pub(crate) const MOST_CLUSTERS: usize = 40;
/// The most that short chains start from. They move little, and so need starts that are nearly rows.
pub(crate) const MOST_FINE_CLUSTERS: usize = 250;
/// Any split gains a row's mean squared distance to the mean, and among many columns a chosen one gains nearly twice that.
/// Its halves would then be worse starts for annealing than the whole.
const GAIN_OF_NOISE: f32 = 2.0;
/// The steps of the power method towards a group's principal axis, and then of 2-means.
const AXIS_STEPS: usize = 5;
const SPLIT_STEPS: usize = 4;

/// Some rows, with the best way found to halve them.
struct Group {
    halves: [Vec<usize>; 2],
    /// How much halving would lower the sum of squared distances to the means.
    gain: f32,
    /// Whether that is more than the noise of its rows gives.
    is_real: bool,
}

fn mean_of(points: &Points, rows: &[usize]) -> Vec<f32> {
    let mut mean = vec![0.0; points.width];
    let share = 1.0 / rows.len().max(1) as f32;
    rows.iter().for_each(|&row| Kernels::widest().add_scaled(&mut mean, Write::Add, share, points.row(row)));
    mean
}

/// The direction in which some rows vary most, by so many `steps` of the power method.
pub(crate) fn principal_axis(points: &Points, rows: &[usize], steps: usize) -> Vec<f32> {
    let mean = &mean_of(points, rows);
    let kernels = Kernels::widest();
    let mut axis = vec![0.0; points.width];
    let mut coefficients: Vec<f32> = (0..rows.len()).map(|place| (place as f32).sin()).collect();
    for _ in 0..steps {
        kernels.add_scaled(&mut axis, Write::Replace, -coefficients.iter().sum::<f32>(), mean);
        for (&row, &coefficient) in rows.iter().zip(&coefficients) {
            kernels.add_scaled(&mut axis, Write::Add, coefficient, points.row(row));
        }
        let length = kernels.dot(&axis, &axis).sqrt().max(1e-20);
        kernels.scale(&mut axis, 1.0 / length);
        let middle = kernels.dot(&axis, mean);
        coefficients = rows.iter().map(|&row| kernels.dot(&axis, points.row(row)) - middle).collect();
    }
    axis
}

/// The first principal axes of points whose mean is zero, each with the place of every point along it.
pub(crate) fn principal_axes(mut points: Points, count: usize, steps: usize) -> Vec<(Vec<f32>, Vec<f32>)> {
    let kernels = Kernels::widest();
    let rows = Vec::from_iter(0..points.len());
    let count = count.min(points.width);
    let next = |_| {
        let axis = principal_axis(&points, &rows, steps);
        let places: Vec<f32> = points.rows().map(|row| kernels.dot(row, &axis)).collect();
        points.rows_mut().zip(&places).for_each(|(row, &place)| kernels.add_scaled(row, Write::Add, -place, &axis));
        (axis, places)
    };
    (0..count).map(next).collect()
}

impl Group {
    fn new(points: &Points, rows: Vec<usize>) -> Self {
        let kernels = Kernels::widest();
        let mut axis = principal_axis(points, &rows, AXIS_STEPS);
        let mean = mean_of(points, &rows);
        let mut middle = kernels.dot(&axis, &mean);
        let mut group = Self { halves: [Vec::new(), Vec::new()], gain: 0.0, is_real: false };
        for _ in 0..SPLIT_STEPS {
            group.halves = rows.iter().partition(|&&row| kernels.dot(&axis, points.row(row)) > middle).into();
            let [above, below] = group.halves.each_ref().map(|half| mean_of(points, half));
            axis = above.iter().zip(&below).map(|(above, below)| above - below).collect();
            middle = 0.5 * (kernels.dot(&axis, &above) + kernels.dot(&axis, &below));
            let sizes = group.halves.each_ref().map(|half| half.len() as f32);
            group.gain = sizes[0] * sizes[1] / rows.len() as f32 * squared_distance(&above, &below);
        }
        let squares: f32 = rows.iter().map(|&row| squared_distance(points.row(row), &mean)).sum();
        Self { is_real: group.gain * rows.len() as f32 > GAIN_OF_NOISE * squares, ..group }
    }
}

/// The cluster of each point, and their number.
fn bisect(cpu: &Cpu, points: &Points, most: usize, may_split: impl Fn(&Group) -> bool) -> (Vec<usize>, usize) {
    let mut groups = vec![Group::new(points, Vec::from_iter(0..points.len()))];
    while groups.len() < most
        && let Some((best, _)) =
            groups.iter().enumerate().filter(|(_, group)| may_split(group)).max_by(|a, b| a.1.gain.total_cmp(&b.1.gain))
    {
        let mut halves = groups.swap_remove(best).halves.map(|rows| (rows, None));
        cpu.for_each(&mut halves, |(rows, group)| *group = Some(Group::new(points, std::mem::take(rows))));
        groups.extend(halves.into_iter().filter_map(|(_, group)| group));
    }
    let mut clusters = vec![0; points.len()];
    for (cluster, group) in groups.iter().enumerate() {
        group.halves.iter().flatten().for_each(|&row| clusters[row] = cluster);
    }
    (clusters, groups.len())
}

/// The means and sizes of those groups that are large enough, or else of all the points.
fn large_clusters(points: &Points, groups: &[usize], count: usize, fewest: usize) -> (Points, Vec<f32>) {
    let (means, sizes) = points.group_means(groups, count);
    let (means, sizes): (Vec<_>, Vec<_>) = means.rows().zip(sizes).filter(|&(_, size)| size >= fewest as f32).unzip();
    match sizes.is_empty() {
        true => points.group_means(&vec![0; points.len()], 1),
        false => (Points::from_rows(means, points.width), sizes),
    }
}

/// The means and sizes of at most `most` clusters, each of at least `fewest` points, which lie at these `places`.
pub(crate) fn k_means(cpu: &Cpu, points: &Points, places: &Points, most: usize, fewest: usize) -> (Points, Vec<f32>) {
    let may_split = |group: &Group| if most > MOST_CLUSTERS { group.gain > 0.0 } else { group.is_real };
    let (groups, count) = bisect(cpu, places, most.min(points.len() / (2 * fewest)), may_split);
    let (centres, _) = large_clusters(places, &groups, count, fewest);
    large_clusters(points, &places.nearest(&centres), centres.len(), fewest)
}
