//! The places that annealing starts from, and the share of the probability that each is expected to have.

use std::ops::Range;

use rbm_core::kernels::Kernels;
use rbm_core::{Backend, BackendExt, Combine, Key, Layer, View, Write};

use super::independents::Independents;
use super::k_means::MOST_CLUSTERS;
use super::points::Points;
use crate::error::Error;
use crate::model::network::Network;
use crate::model::rbm::Clusters;
use crate::sampling::gibbs::Chains;

/// The most fixed points that join a model's clusters. Without clusters they take those places too.
const MOST_FIXED_POINTS: usize = 8;
/// A fixed point is smoothed as a cluster of so many rows is.
const ROWS_OF_FIXED_POINT: f32 = 100.0;

/// The visible units that are held fixed.
#[derive(Clone, Debug, Default)]
pub struct Condition {
    /// The class to hold the label at.
    pub class: Option<u32>,
    /// The states to hold the features at, with NaN for those that are free.
    pub given: Option<Vec<f32>>,
    /// What [`Rbm::narrowed`](crate::Rbm::narrowed) was given, if the model is its result. Otherwise empty.
    pub shares: Vec<f32>,
}

impl Condition {
    /// Sets the label of some chains, and returns the clamp of their features.
    pub(crate) fn hold<B: Backend>(&self, network: &Network<B>, chains: &mut Chains<B>) -> Option<B::Matrix> {
        let count = chains.visible.rows;
        self.class.inspect(|&class| chains.visible.set_label(network, class));
        self.given.as_ref().map(|given| network.backend.upload(View::new(&given.repeat(count), count, given.len())))
    }

    /// A visible state, with NaN for the units that are free.
    pub(crate) fn cells<B: Backend>(&self, network: &Network<B>) -> Vec<f32> {
        let mut cells = self.given.clone().unwrap_or_default();
        cells.resize(network.visible_width() - network.classes(), f32::NAN);
        let label = |other| self.class.map_or(f32::NAN, |class| f32::from(class == other));
        cells.extend((0..network.classes() as u32).map(label));
        cells
    }
}

impl Points {
    /// The inputs that give the units of a layer these means.
    pub(crate) fn inputs_for_means(&self, layer: &Layer) -> Vec<f32> {
        let units = || layer.blocks().iter().flat_map(|block| block.columns.clone().map(|_| block.unit));
        // So many rows leave the means all but unsmoothed.
        self.rows().flat_map(|means| units().zip(means).map(|(unit, &mean)| unit.input_for_mean(mean, 1e6))).collect()
    }
}

/// The components of a mixture of independent units.
#[derive(Clone, Debug)]
pub(crate) struct Starts {
    /// The visible means of each.
    pub centres: Points,
    /// The logarithms of their shares, which sum to 1.
    pub log_shares: Vec<f64>,
    /// Whether the hidden units start at their inputs for those means, which holds a run in its mode, or at none.
    pub holds_hidden: bool,
}

impl Starts {
    /// One component with the mean of these, and hidden units that start free. Its chains roam while they are hot.
    pub(crate) fn merged(&self) -> Self {
        let mut mean = vec![0.0; self.centres.width];
        for (centre, log_share) in self.centres.rows().zip(&self.log_shares) {
            Kernels::widest().add_scaled(&mut mean, Write::Add, log_share.exp() as f32, centre);
        }
        Self { centres: Points { values: mean, width: self.centres.width }, log_shares: vec![0.0], holds_hidden: false }
    }
}

impl<B: Backend> Network<B> {
    /// The means of the visible units at their base rates.
    fn base_means(&self) -> Vec<f32> {
        let of_part = |(role, layer): (_, &Layer)| {
            let mut means = self.backend.zeros(1, layer.width());
            self.backend.combine(&mut means, Combine::Replace(1.0), self.base_bias(role));
            self.backend.activate(&mut means, layer.into());
            self.backend.download(&means)
        };
        self.architecture.visible.iter().flat_map(of_part).collect()
    }

    /// Starts at some `clusters`, or else at the base rates, and with a `search` also at the model's own peaks.
    pub(crate) fn starts(
        &self,
        clusters: Option<&Clusters>,
        condition: &Condition,
        search: Option<Key>,
    ) -> Result<Starts, Error> {
        let most = MOST_FIXED_POINTS + if clusters.is_some() { 0 } else { MOST_CLUSTERS };
        let peaks = search.map(|key| self.fixed_points(condition, most, key)).transpose()?;
        let mixture = self.independents(clusters, peaks, &condition.shares);
        let cells = condition.cells(self);
        let log_shares = mixture.posterior(&cells);
        let mut centres = mixture.centres;
        centres.rows_mut().for_each(|centre| Kernels::widest().clamp(centre, &cells));
        Ok(Starts { centres, log_shares, holds_hidden: true })
    }

    /// The mixture of some `clusters`, or else of the base rates alone, and of any `peaks`, with these `shares` of their bins.
    pub(crate) fn independents(
        &self,
        clusters: Option<&Clusters>,
        peaks: Option<Points>,
        shares: &[f32],
    ) -> Independents {
        let base = self.base_means();
        let Clusters { means, mut sizes } =
            clusters.cloned().unwrap_or(Clusters { means: base.clone(), sizes: vec![1.0] });
        let mut centres = Points { values: means, width: base.len() };
        let mut rows = sizes.clone();
        centres.values.extend(peaks.into_iter().flat_map(|peaks| peaks.values));
        sizes.resize(centres.len(), 1.0);
        rows.resize(centres.len(), ROWS_OF_FIXED_POINT);
        let mut log_shares = Vec::with_capacity(sizes.len());
        for ((centre, rows), size) in centres.rows_mut().zip(rows).zip(sizes) {
            // One more row, of base rates, keeps every state possible.
            centre.iter_mut().zip(&base).for_each(|(mean, base)| *mean += (base - *mean) / (rows + 1.0));
            log_shares.push(f64::from(size).max(f64::MIN_POSITIVE).ln() + self.narrow(centre, shares));
        }
        Independents::new(self, centres, log_shares)
    }

    /// Leaves these `shares` of the bins of some means, and gives the log-probability of what is left.
    fn narrow(&self, means: &mut [f32], shares: &[f32]) -> f64 {
        let narrow = |states: &Range<usize>| {
            let means = &mut means[states.clone()];
            means.iter_mut().zip(&shares[states.clone()]).for_each(|(mean, share)| *mean = mean.max(1e-12) * share);
            let left: f32 = means.iter().sum();
            Kernels::widest().scale(means, 1.0 / left);
            f64::from(left).ln()
        };
        self.architecture.ordinal.iter().filter(|_| !shares.is_empty()).map(narrow).sum()
    }
}
