//! What one update hands to the next.

use rbm_core::{Backend, Form, Parameter, View};

use super::Trainer;
use super::centering::Centering;
use super::noise::Noise;
use super::samplers::Persistent;
use super::team::{Share, Team};
use crate::network::{FEATURES, Network};

/// Values that outlive an update.
pub(super) enum Slot<'a, B: Backend> {
    Matrix(&'a mut B::Matrix),
    Weights(&'a mut B::Weights),
    States(&'a mut B::States),
    /// A worker's share of some chains. Their values are those of all, so that any team can go on from them.
    Chains(&'a mut B::States, Share),
}

impl<B: Backend> Slot<'_, B> {
    fn plain(&self) -> &B::Matrix {
        match self {
            Self::Matrix(matrix) => matrix,
            Self::Weights(weights) => B::Weights::plain(weights),
            Self::States(states) | Self::Chains(states, _) => B::States::plain(states),
        }
    }

    /// Which of its rows this worker holds, and their width.
    fn layout(&self, backend: &B) -> (Share, usize) {
        let (rows, columns) = backend.shape(self.plain());
        (if let Self::Chains(_, share) = self { share.clone() } else { Share { own: 0..rows, all: rows } }, columns)
    }

    pub(super) fn len(&self, backend: &B) -> usize {
        let (share, columns) = self.layout(backend);
        share.all * columns
    }

    /// The whole team must ask at once.
    pub(super) fn get(&self, backend: &B, team: Team) -> Vec<f32> {
        let (own, (share, columns)) = (backend.download(self.plain()), self.layout(backend));
        if !matches!(self, Self::Chains(..)) {
            return own;
        }
        let mut all = vec![0.0; share.all * columns];
        all[share.own.start * columns..][..own.len()].copy_from_slice(&own);
        team.sum(&mut all);
        all
    }

    /// `None` if the number of values is wrong.
    pub(super) fn set(self, backend: &B, values: &[f32]) -> Option<()> {
        let (Share { own, all }, columns) = self.layout(backend);
        let own_values = (values.len() == all * columns).then(|| &values[own.start * columns..own.end * columns])?;
        let new = backend.upload(View::new(own_values, own.len(), columns));
        match self {
            Self::Matrix(matrix) => *matrix = new,
            Self::Weights(weights) => *weights = new.into(),
            Self::States(states) | Self::Chains(states, _) => *states = new.into(),
        }
        Some(())
    }
}

impl<B: Backend> Trainer<'_, B> {
    /// Makes room for the running means if any of the first so many updates joins them.
    pub(super) fn start_averaging_by(&mut self, updates: u64) {
        if updates > self.plan.average_from()
            && self.plan.settings().average > Some(0)
            && self.network.hidden_bias.mean.is_none()
        {
            add_memory(&mut self.network, &mut self.noise, [false, false, true]);
        }
    }

    /// All that one update hands to the next, besides its number.
    pub(super) fn memory(&mut self) -> Vec<Slot<'_, B>> {
        self.slots(0)
    }

    pub(super) fn memory_besides_the_model(&mut self) -> Vec<Slot<'_, B>> {
        self.slots(1)
    }

    /// Leaves out so many of the parts of each parameter, of which the value is the first.
    fn slots(&mut self, skipped: usize) -> Vec<Slot<'_, B>> {
        let mut slots = vec![Slot::Matrix(&mut self.squared_errors)];
        for part in &mut self.network.parts {
            slots.extend(part.weights.as_mut().into_iter().skip(skipped).map(Slot::Weights));
            slots.extend(part.bias.as_mut().into_iter().skip(skipped).map(Slot::Matrix));
        }
        slots.extend(self.network.hidden_bias.as_mut().into_iter().skip(skipped).map(Slot::Matrix));
        slots.extend(self.persistent.iter_mut().flat_map(Persistent::memory));
        slots.extend(self.centering.iter_mut().flat_map(Centering::memory).map(Slot::States));
        let noise = self.noise.iter_mut().flat_map(|noise| noise.logarithms.as_mut().into_iter().skip(skipped));
        slots.extend(noise.map(Slot::Matrix));
        slots
    }
}

/// Gives every parameter the chosen ones of: a velocity, a mean square, a running mean.
pub(super) fn add_memory<B: Backend>(network: &mut Network<B>, noise: &mut Option<Noise<B>>, chosen: [bool; 3]) {
    fn add<T>(parameter: &mut Parameter<T>, chosen: [bool; 3], zeros: impl Fn() -> T) {
        let slots = [&mut parameter.velocity, &mut parameter.square, &mut parameter.mean];
        slots.into_iter().zip(chosen).filter(|&(_, chosen)| chosen).for_each(|(slot, _)| *slot = Some(zeros()));
    }
    let (backend, hidden) = (&*network.backend, network.hidden.width());
    for part in &mut network.parts {
        add(&mut part.weights, chosen, || backend.zeros(part.layer.width(), hidden).into());
        add(&mut part.bias, chosen, || backend.zeros(1, part.layer.width()));
    }
    add(&mut network.hidden_bias, chosen, || backend.zeros(1, hidden));
    if let Some(noise) = noise {
        add(&mut noise.logarithms, chosen, || backend.zeros(1, network.parts[FEATURES].layer.width()));
    }
}
