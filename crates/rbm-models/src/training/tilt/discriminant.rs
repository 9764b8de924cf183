//! The linear function of the states that differs between basins as asked, and varies least within them.
//!
//! It is a sum of Fisher's discriminants, and is found as the δ that minimises
//! Σ precision · (shift − δ·m − level)² + ridge · (δᵀ Σ δ − 2 δ·g), where Σ is the covariance within the
//! basins, and g the gradient of the log-likelihood there.

use rbm_core::Write;
use rbm_core::kernels::Kernels;

use crate::modes::points::Points;

/// Shifts that are within their errors are only partly followed, unless the basins are far apart.
const RIDGE: f64 = 10.0;
/// Σ leans so far towards its diagonal, as there may be fewer rows than columns.
const DIAGONAL_SHARE: f64 = 0.2;
/// Added to each variance. The bias of a unit that never changes within a basin is the cheapest to move, but not free.
const LEAST_VARIANCE: f64 = 0.001;
/// Most categories are rare in any basin, so that their biases would seem cheap to move, and would take most of each tilt.
const LEAST_VARIANCE_OF_CATEGORY: f64 = 0.02;
/// The most steps of conjugate gradients.
const MOST_STEPS: usize = 150;

/// How much a basin's log-weight should rise.
#[derive(Clone, Copy)]
pub(super) struct Shift {
    pub basin: usize,
    pub nats: f64,
    /// One over the variance of that figure.
    pub precision: f64,
}

/// The means of some basins, and the covariance within them.
pub(super) struct Spread {
    means: Points,
    /// Each row less the mean of its basin.
    deviations: Points,
    variances: Vec<f64>,
    floors: Vec<f64>,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add_scaled(sum: &mut [f64], scale: f64, values: &[f64]) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += scale * value);
}

impl Spread {
    /// From rows, each of which is in one of `count` `basins`. Some columns are the states of `categories`.
    pub(super) fn new(
        mut rows: Points,
        basins: &[usize],
        count: usize,
        categories: impl Iterator<Item = usize>,
    ) -> Self {
        let (means, _) = rows.group_means(basins, count);
        let mut variances = vec![0.0; rows.width];
        for (row, &basin) in rows.rows_mut().zip(basins) {
            Kernels::widest().add_scaled(row, Write::Add, -1.0, means.row(basin));
            variances
                .iter_mut()
                .zip(&*row)
                .for_each(|(sum, &value)| *sum += f64::from(value * value) / basins.len() as f64);
        }
        let mut floors = vec![LEAST_VARIANCE; rows.width];
        categories.for_each(|column| floors[column] = LEAST_VARIANCE_OF_CATEGORY);
        Self { means, deviations: rows, variances, floors }
    }

    pub(super) fn deviations(&self) -> &Points {
        &self.deviations
    }

    /// Σ times a vector.
    fn covariance_times(&self, vector: &[f64]) -> Vec<f64> {
        let kernels = Kernels::widest();
        let narrow: Vec<f32> = vector.iter().map(|&value| value as f32).collect();
        let mut product = vec![0.0; vector.len()];
        self.deviations
            .rows()
            .for_each(|row| kernels.add_scaled(&mut product, Write::Add, kernels.dot(row, &narrow), row));
        let share = (1.0 - DIAGONAL_SHARE) / self.deviations.len() as f64;
        let terms = product.into_iter().zip(self.variances.iter().zip(&self.floors)).zip(vector);
        terms
            .map(|((sum, (variance, floor)), value)| {
                share * f64::from(sum) + (DIAGONAL_SHARE * variance + floor) * value
            })
            .collect()
    }

    /// δ for some `shifts`, and for those `ceilings` that it would otherwise pass.
    pub(super) fn gentlest_change(&self, shifts: &[Shift], ceilings: &[Shift], gradient: &[f32]) -> Vec<f32> {
        let change = self.solve(shifts, gradient);
        let excess =
            |shift: &Shift| f64::from(Kernels::widest().dot(&change, self.means.row(shift.basin))) - shift.nats;
        let level = shifts.iter().map(|shift| shift.precision * excess(shift)).sum::<f64>()
            / shifts.iter().map(|shift| shift.precision).sum::<f64>();
        let (passed, others): (Vec<Shift>, Vec<Shift>) = ceilings.iter().partition(|&shift| excess(shift) > level);
        if passed.is_empty() { change } else { self.gentlest_change(&[shifts, &passed].concat(), &others, gradient) }
    }

    /// δ, by conjugate gradients.
    fn solve(&self, shifts: &[Shift], gradient: &[f32]) -> Vec<f32> {
        let width = self.means.width;
        let total: f64 = shifts.iter().map(|shift| shift.precision).sum();
        let mut means: Vec<Vec<f64>> =
            shifts.iter().map(|shift| self.means.row(shift.basin).iter().map(|&mean| mean.into()).collect()).collect();
        let mut middle = vec![0.0; width];
        means.iter().zip(shifts).for_each(|(mean, shift)| add_scaled(&mut middle, shift.precision / total, mean));
        means.iter_mut().for_each(|mean| add_scaled(mean, -1.0, &middle));
        let times = |vector: &[f64]| {
            let mut product = vec![0.0; width];
            add_scaled(&mut product, RIDGE, &self.covariance_times(vector));
            means
                .iter()
                .zip(shifts)
                .for_each(|(mean, shift)| add_scaled(&mut product, shift.precision * dot(mean, vector), mean));
            product
        };
        let precondition = |vector: &[f64]| {
            Vec::from_iter(
                vector
                    .iter()
                    .zip(&self.variances)
                    .zip(&self.floors)
                    .map(|((value, variance), floor)| value / (variance + floor)),
            )
        };

        let mut change = vec![0.0; width];
        let mut residual: Vec<f64> =
            gradient.iter().map(|&slope| RIDGE * (1.0 - DIAGONAL_SHARE) * f64::from(slope)).collect();
        means
            .iter()
            .zip(shifts)
            .for_each(|(mean, shift)| add_scaled(&mut residual, shift.precision * shift.nats, mean));
        let mut direction = precondition(&residual);
        let mut size = dot(&residual, &direction);
        let small_enough = 1e-9 * size;
        for _ in 0..MOST_STEPS {
            if size <= small_enough {
                break;
            }
            let product = times(&direction);
            let length = size / dot(&direction, &product);
            add_scaled(&mut change, length, &direction);
            add_scaled(&mut residual, -length, &product);
            let mut next = precondition(&residual);
            let last_size = std::mem::replace(&mut size, dot(&residual, &next));
            add_scaled(&mut next, size / last_size, &direction);
            direction = next;
        }
        change.into_iter().map(|value| value as f32).collect()
    }
}
