//! Distances between rows, in which an ordinal unit counts by its rank and not as unrelated states.

use std::borrow::Cow;

use rbm_core::kernels::Kernels;
use rbm_core::{Backend, Layer, Unit};

use super::k_means::{FEWEST_ROWS, k_means};
use super::points::{Points, squared_distance};
use crate::model::network::Network;
use crate::model::parameters::Role;
use crate::model::rbm::Clusters;

/// Ranks that are even over this range have a variance of 1.
const RANGE_OF_RANKS: f32 = 3.46;

impl<B: Backend> Network<B> {
    /// Points with the states of each ordinal unit replaced by one column: its mean rank.
    pub(crate) fn ranked<'a>(&self, points: &'a Points) -> Cow<'a, Points> {
        let units = || self.architecture.ordinal.iter().filter(|states| states.end <= points.width);
        if units().next().is_none() {
            return Cow::Borrowed(points);
        }
        let mut values = Vec::new();
        for row in points.rows() {
            let mut copied = 0;
            for states in units() {
                values.extend(&row[std::mem::replace(&mut copied, states.end)..states.start]);
                let rank: f32 =
                    row[states.clone()].iter().zip(0_u16..).map(|(state, bin)| state * f32::from(bin)).sum();
                values.push(RANGE_OF_RANKS * rank / (states.len() - 1) as f32);
            }
            values.extend(&row[copied..]);
        }
        Cow::Owned(Points { values, width: points.width - units().map(|states| states.len() - 1).sum::<usize>() })
    }

    /// The units of the features once they are [ranked](Self::ranked).
    pub(crate) fn ranked_layer(&self) -> Layer {
        let ranked = |block: &rbm_core::Block| match self.architecture.ordinal.contains(&block.columns) {
            true => (Unit::Gaussian, 1),
            false => (block.unit, block.columns.len()),
        };
        Vec::from_iter(self.layer(Role::Features).blocks().iter().map(ranked)).into()
    }

    /// For each of some `points`, the number of the nearest of some `centres`.
    pub(crate) fn nearest(&self, points: &Points, centres: &Points) -> Vec<usize> {
        self.ranked(points).nearest(&self.ranked(centres))
    }

    /// At most `most` clusters of some visible states, each beside one like it. Too few rows have none.
    pub(crate) fn clusters_of_points(&self, points: &Points, most: usize) -> Option<Clusters> {
        if points.len() < FEWEST_ROWS {
            return None;
        }
        let mut places = self.ranked(points);
        let has_bins = self.architecture.ordinal.last().is_some_and(|states| states.end == points.width);
        // Where there are clusters enough, a label that outweighs all the features keeps the classes apart.
        if (1..=most / 2).contains(&self.classes()) && !has_bins {
            let (emphasis, features) = (2.0 * places.spread().max(1.0), places.width - self.classes());
            places.to_mut().rows_mut().for_each(|row| Kernels::widest().scale(&mut row[features..], emphasis));
        }
        let (mut means, sizes) = k_means(self.cpu(), points, &places, most, FEWEST_ROWS);
        self.smooth(&mut means, &sizes, &points.mean());
        let order = neighbourly_order(&self.ranked(&means));
        Some(Clusters {
            means: Points::from_rows(order.iter().map(|&cluster| means.row(cluster)), means.width).values,
            sizes: order.iter().map(|&cluster| sizes[cluster]).collect(),
        })
    }

    /// Spreads each cluster's few rows over neighbouring bins, in proportion to the `overall` shares of those.
    fn smooth(&self, means: &mut Points, sizes: &[f32], overall: &[f32]) {
        for (mean, size) in means.rows_mut().zip(sizes) {
            for states in &self.architecture.ordinal {
                let reach = (0.25 * states.len() as f32 / size.sqrt()).round() as usize;
                let near =
                    |state: usize| state.saturating_sub(reach).max(states.start)..(state + reach + 1).min(states.end);
                let sum = |values: &[f32], state| values[near(state)].iter().sum::<f32>();
                let share = |state| overall[state] * sum(mean, state) / sum(overall, state).max(f32::MIN_POSITIVE);
                let shares = Vec::from_iter(states.clone().map(share));
                let total: f32 = shares.iter().sum();
                mean[states.clone()].iter_mut().zip(shares).for_each(|(mean, share)| *mean = share / total);
            }
        }
    }
}

/// An order in which each point is followed by the nearest that is left. Systematic sampling then gives any group of like
/// clusters its share to within one chain.
fn neighbourly_order(points: &Points) -> Vec<usize> {
    let mut order = Vec::from_iter(0..points.len());
    for placed in 1..order.len() {
        let last = points.row(order[placed - 1]);
        let distance = |&place: &usize| squared_distance(last, points.row(order[place])).to_bits();
        let nearest = (placed..order.len()).min_by_key(distance).expect("one is left");
        order.swap(placed, nearest);
    }
    order
}
