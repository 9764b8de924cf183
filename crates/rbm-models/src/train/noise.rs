//! Learns the noise scale s of each Gaussian column, which enters the model as x̃ = (x − mean) / s.
//!
//! With I = h Wᵀ + b, the gradient of log p(x) by log s is ⟨x̃ (x̃ − I)⟩ over the data, less the same
//! under the model, which is exactly 1. Contrastive divergence takes the latter from its chains, as it does
//! for the weights: their weights and those of the data then cancel the 1.

use std::collections::HashMap;

use rbm_core::{Backend, Dataset, Form, Method, Output, Parameter, Rule, Scaling, Unit, Write};

use super::Job;
use super::gradient::Statistics;
use crate::network::{FEATURES, Network, upload_row};

/// Plain ascent moves log s at this share of the learning rate, since its gradient is large.
const RATE_SHARE: f32 = 0.1;

pub(super) struct Noise<B: Backend> {
    /// log s for each unit, as a share of its column's spread.
    pub logarithms: Parameter<B::Matrix>,
    pub gradient: B::Matrix,
    /// The least of each. It is 0 for the units that are not Gaussian, which holds them there.
    floors: B::Matrix,
    ones: B::Matrix,
    /// The scales that the job's data came with.
    initial: Vec<f32>,
    /// Room for I, for each size of batch.
    inputs: HashMap<usize, B::States>,
}

impl<B: Backend> Noise<B> {
    pub(super) fn new(backend: &B, job: &Job, floor: f32, initial: &[f32]) -> Self {
        let mut floors = vec![0.0; initial.len()];
        for block in job.layer.blocks().iter().filter(|block| block.unit == Unit::Gaussian) {
            // An initial model may be below the floor, and its weights would not survive a jump.
            block.columns.clone().for_each(|unit| floors[unit] = initial[unit].min(floor).ln());
        }
        let logarithms: Vec<f32> = initial.iter().map(|scale| scale.ln()).collect();
        Self {
            logarithms: Parameter::new(upload_row(backend, &logarithms)),
            gradient: backend.zeros(1, initial.len()),
            floors: upload_row(backend, &floors),
            ones: upload_row(backend, &vec![1.0; initial.len()]),
            initial: initial.to_vec(),
            inputs: HashMap::new(),
        }
    }

    /// The present scales, or with `averaged` those of the running mean.
    pub(super) fn scales(&self, backend: &B, averaged: bool) -> Vec<f32> {
        let logarithms = self.logarithms.mean.as_ref().filter(|_| averaged).unwrap_or(&self.logarithms.value);
        backend.download(logarithms).into_iter().map(f32::exp).collect()
    }

    /// The scaling of any of the job's data, at these scales.
    pub(super) fn rescaled(&self, data: &Dataset, scales: &[f32]) -> Scaling {
        let unscaled = || Scaling { offsets: Vec::new(), factors: vec![1.0; data.columns] };
        let mut scaling = data.scaling.cloned().unwrap_or_else(unscaled);
        (0..data.columns).for_each(|unit| scaling.factors[unit] *= self.initial[unit] / scales[unit]);
        scaling
    }

    /// Sums the gradient, given the positive phases of an update and any negative ones of contrastive divergence.
    pub(super) fn observe<'a>(&mut self, network: &Network<B>, phases: impl Iterator<Item = Statistics<'a, B>>)
    where
        B: 'a,
    {
        let backend = &*network.backend;
        for (index, Statistics { weight, visible, hidden }) in phases.enumerate() {
            let states: &B::Matrix = visible[FEATURES].plain();
            let (rows, columns) = backend.shape(states);
            let inputs = self.inputs.entry(rows).or_insert_with(|| backend.states(rows, columns));
            network.down(FEATURES, hidden, 1.0, Output::Inputs(inputs));
            backend.add_scaled(B::States::plain_mut(inputs), Write::Add, -1.0, states);
            backend.add_scaled(&mut self.gradient, Write::term(index), -weight * rows as f32, &self.ones);
            backend.add_products(&mut self.gradient, -weight, states, B::States::plain(inputs));
        }
    }

    pub(super) fn ascend(&mut self, backend: &B, rule: Rule) {
        let rate = if matches!(rule.method, Method::Adam { .. }) { rule.rate } else { RATE_SHARE * rule.rate };
        backend.apply(self.logarithms.as_mut(), &self.gradient, &Rule { rate, ..rule });
        for logarithms in [&mut self.logarithms.value].into_iter().chain(&mut self.logarithms.mean) {
            backend.bound(logarithms, &self.floors);
        }
    }
}
