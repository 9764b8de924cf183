//! A mixture of independent units, as a judge of which component some cells belong to.

use rbm_core::Backend;
use rbm_core::kernels::Kernels;
use rbm_core::unit::Support;

use super::points::Points;
use crate::model::network::Network;
use crate::numbers::normalise_logs;

/// Under each component, the log-probability of a cell is its value times a slope, plus an offset. A term that all
/// components share is left out.
pub(crate) struct Independents {
    /// The visible means of each component.
    pub centres: Points,
    log_shares: Vec<f64>,
    slopes: Points,
    offsets: Points,
}

impl Independents {
    pub(super) fn new<B: Backend>(network: &Network<B>, centres: Points, log_shares: Vec<f64>) -> Self {
        let blocks = network.architecture.visible.iter().flat_map(|(_, layer)| layer.blocks());
        let supports = Vec::from_iter(blocks.flat_map(|block| block.columns.clone().map(|_| block.unit.support())));
        let ln = |probability: f32| probability.max(1e-6).ln();
        let line = |(&mean, support): (&f32, &Support)| match support {
            Support::Bits => (ln(mean) - ln(1.0 - mean), ln(1.0 - mean)),
            Support::OneHot => (ln(mean), 0.0),
            Support::Unbounded => (mean, -0.5 * mean * mean),
        };
        let (slopes, offsets) = centres.values.iter().zip(supports.iter().cycle()).map(line).unzip();
        let [slopes, offsets] = [slopes, offsets].map(|values| Points { values, width: centres.width });
        Self { centres, log_shares, slopes, offsets }
    }

    /// The logarithms of the components' shares, given those visible `cells` that are not NaN.
    pub(crate) fn posterior(&self, cells: &[f32]) -> Vec<f64> {
        let (values, are_given): (Vec<_>, Vec<_>) =
            cells.iter().map(|&cell| if cell.is_nan() { (0.0, 0.0) } else { (cell, 1.0) }).unzip();
        let dot = |a, b| f64::from(Kernels::widest().dot(a, b));
        let joint = |((slopes, offsets), log_share)| log_share + dot(slopes, &values) + dot(offsets, &are_given);
        let mut log_shares =
            Vec::from_iter(self.slopes.rows().zip(self.offsets.rows()).zip(&self.log_shares).map(joint));
        normalise_logs(&mut log_shares);
        log_shares
    }
}
