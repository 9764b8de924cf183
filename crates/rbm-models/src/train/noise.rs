//! Learns the noise scale s of each Gaussian column, which enters the model as x̃ = (x − mean) / s.
//!
//! With I = h Wᵀ + b, the gradient of log p(x) by log s is ⟨x̃ (x̃ − I)⟩ over the data, less the same
//! under the model, which is exactly 1. Contrastive divergence takes the latter from its chains, as it does
//! for the weights: their weights and those of the data then cancel the 1.

use std::collections::HashMap;

use rbm_core::{Backend, Dataset, Form, Method, Output, Parameter, Rule, Scaling, Unit};

use super::Job;
use super::gradient::Statistics;
use crate::Plan;
use crate::network::{FEATURES, Network};

/// Plain ascent moves log s at this share of the learning rate, since its gradient is large.
const RATE_SHARE: f32 = 0.1;

pub(super) struct Noise<B: Backend> {
    /// log s for each unit, as a share of its column's spread.
    pub logarithms: Parameter<Vec<f32>>,
    gaussian: Vec<usize>,
    floor: f32,
    /// The scales that the job's data came with.
    initial: Vec<f32>,
    original: Scaling,
    current: Scaling,
    /// Room for I, for each size of batch.
    inputs: HashMap<usize, B::States>,
}

fn scaling_of(data: &Dataset) -> Scaling {
    data.scaling.cloned().unwrap_or_else(|| Scaling { offsets: Vec::new(), factors: vec![1.0; data.columns] })
}

impl<B: Backend> Noise<B> {
    pub(super) fn new(job: &Job, plan: &Plan, initial: &[f32]) -> Self {
        let (value, zeros) = (initial.iter().map(|scale| scale.ln()).collect(), Some(vec![0.0; initial.len()]));
        Self {
            logarithms: Parameter { value, velocity: zeros.clone(), square: zeros, mean: None },
            gaussian: job
                .layer
                .blocks()
                .iter()
                .filter(|block| block.unit == Unit::Gaussian)
                .flat_map(|block| block.columns.clone())
                .collect(),
            floor: plan.settings().noise_floor.unwrap_or(1.0),
            initial: initial.to_vec(),
            original: scaling_of(&job.examples.features),
            current: scaling_of(&job.examples.features),
            inputs: HashMap::new(),
        }
    }

    /// The present scales, or with `averaged` those of the running mean.
    pub(super) fn scales(&self, averaged: bool) -> Vec<f32> {
        let logarithms = self.logarithms.mean.as_ref().filter(|_| averaged).unwrap_or(&self.logarithms.value);
        logarithms.iter().map(|logarithm| logarithm.exp()).collect()
    }

    /// The training data's scaling at the present scales.
    pub(super) fn scaling(&mut self) -> &Scaling {
        for &unit in &self.gaussian {
            self.current.factors[unit] =
                self.original.factors[unit] * self.initial[unit] / self.logarithms.value[unit].exp();
        }
        &self.current
    }

    /// The scaling of any of the job's data, at these scales.
    pub(super) fn rescaled(&self, data: &Dataset, scales: &[f32]) -> Scaling {
        let mut scaling = scaling_of(data);
        self.gaussian.iter().for_each(|&unit| scaling.factors[unit] *= self.initial[unit] / scales[unit]);
        scaling
    }

    /// Takes one step, given the positive phases of an update and any negative ones of contrastive divergence.
    pub(super) fn ascend<'a>(
        &mut self,
        network: &Network<B>,
        phases: impl Iterator<Item = Statistics<'a, B>>,
        rule: Rule,
    ) where
        B: 'a,
    {
        let (backend, mut gradient) = (&*network.backend, vec![0.0; self.initial.len()]);
        for Statistics { weight, visible, hidden } in phases {
            let (rows, columns) = backend.shape(visible[FEATURES].plain());
            let inputs = self.inputs.entry(rows).or_insert_with(|| backend.states(rows, columns));
            network.down(FEATURES, hidden, 1.0, Output::Inputs(inputs));
            backend.read(visible[FEATURES].plain(), |states| {
                backend.read(B::States::plain(inputs), |inputs| {
                    for (x, input) in states.rows().zip(inputs.rows()) {
                        self.gaussian
                            .iter()
                            .for_each(|&unit| gradient[unit] += weight * (x[unit] * (x[unit] - input[unit]) - 1.0));
                    }
                });
            });
        }
        let rate = if matches!(rule.method, Method::Adam { .. }) { rule.rate } else { RATE_SHARE * rule.rate };
        backend
            .cpu()
            .kernels()
            .step(&Rule { rate, ..rule })
            .apply(self.logarithms.as_mut().map(Vec::as_mut_slice), &gradient);
        for logarithms in [&mut self.logarithms.value].into_iter().chain(&mut self.logarithms.mean) {
            // An initial model may be below the floor, and its weights would not survive a jump.
            let floors = self.initial.iter().map(|&scale| scale.min(self.floor).ln());
            logarithms.iter_mut().zip(floors).for_each(|(logarithm, floor)| *logarithm = logarithm.max(floor).min(0.0));
        }
    }
}
