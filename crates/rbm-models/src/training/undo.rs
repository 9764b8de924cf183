//! Lets a request to stop drop a long update. A short one is finished instead, and so needs no copy of its chains.

use rbm_core::{Backend, Combine, Form};

use super::negative::phase::NegativePhase;
use super::team::Share;
use crate::model::network::Network;
use crate::settings::plan::Plan;

/// An update is long from so many multiplications in its chains: about a tenth of a second.
const LONG_UPDATE: f64 = 2e9;
/// The smallest sweep takes as long as about so many multiplications.
const SWEEP_OVERHEAD: f64 = 1e5;

/// A sampler's memory, as it was before the update in hand.
pub(super) struct Undo<B: Backend>(Vec<B::Matrix>);

impl<B: Backend> Undo<B> {
    /// `None` unless the plan's updates are long.
    pub(super) fn new(network: &Network<B>, plan: &Plan, sampler: &mut dyn NegativePhase<B>) -> Option<Self> {
        let negative = plan.negative?;
        let visible: usize = network.architecture.visible.iter().map(|(_, layer)| layer.width()).sum();
        let sweep = negative.chains(plan.batch_size) as f64 * (visible * network.hidden()) as f64 + SWEEP_OVERHEAD;
        let room = |(_, share): (_, Share)| network.backend.zeros(share.own.len(), network.hidden());
        (negative.steps as f64 * sweep >= LONG_UPDATE).then(|| Self(sampler.memory().into_iter().map(room).collect()))
    }

    pub(super) fn remember(&mut self, backend: &B, sampler: &mut dyn NegativePhase<B>) {
        for ((states, _), copy) in sampler.memory().into_iter().zip(&mut self.0) {
            backend.combine(copy, Combine::Replace(1.0), B::States::plain(states));
        }
    }

    pub(super) fn restore(&self, backend: &B, sampler: &mut dyn NegativePhase<B>) {
        for ((states, _), copy) in sampler.memory().into_iter().zip(&self.0) {
            backend.combine(states.plain_mut(), Combine::Replace(1.0), copy);
        }
    }
}
