//! Learns the noise σ of each Gaussian column, which enters the model as x̃ = (x − mean) / (spread · σ).
//!
//! With I = h Wᵀ + b, the gradient of log p(x) by log σ is ⟨x̃ (x̃ − I)⟩ over the data, less the same mean
//! under the model, which is exactly 1. Contrastive divergence takes the latter from its chains, as it does
//! for the weights: their weights and those of the data then cancel the 1.

use std::collections::HashMap;

use rbm_core::{Backend, BackendExt, ColumnTerm, Combine, Dataset, Form, Output, Scaling, Unit, Write};

use super::gradient::Statistics;
use crate::model::network::Network;
use crate::model::parameters::{Name, Role};

/// The sum over some rows of `weight` · (x̃ (x̃ − b) − 1) − `hidden_weight` · x̃ (h Wᵀ).
pub(super) struct SigmaTerm<'a, B: Backend> {
    pub weight: f32,
    pub features: &'a B::States,
    /// It differs from `weight` in the gradient of log p(y | x), where h is a difference of hidden means.
    pub hidden_weight: f32,
    pub hidden: &'a B::States,
}

impl<'a, B: Backend> SigmaTerm<'a, B> {
    pub(super) fn of_phase(&Statistics { weight, visible, hidden, .. }: &Statistics<'a, B>) -> Self {
        Self { weight, features: &visible.features, hidden_weight: weight, hidden }
    }
}

/// The scaling of some data, times a further `factor` for each column.
pub(super) fn multiplied(data: &Dataset, factor: impl Fn(usize) -> f32) -> Scaling {
    let unscaled = || Scaling { offsets: Vec::new(), factors: vec![1.0; data.columns] };
    let mut scaling = data.scaling.cloned().unwrap_or_else(unscaled);
    (0..data.columns).for_each(|unit| scaling.factors[unit] *= factor(unit));
    scaling
}

pub(super) struct SigmaLearning<B: Backend> {
    /// The least log σ of each column. It is 0 for those that are not Gaussian, which holds them there.
    floors: B::Matrix,
    zeros: B::Matrix,
    ones: B::Matrix,
    /// The σ that the job's data is divided by.
    initial: Vec<f32>,
    /// Room for I, for each size of batch.
    inputs: HashMap<usize, B::States>,
}

impl<B: Backend> SigmaLearning<B> {
    pub(super) fn new(network: &Network<B>, floor: f32) -> Self {
        let backend = &*network.backend;
        let initial = network.sigma().expect("a model that learns σ has one");
        let mut floors = vec![0.0; initial.len()];
        for block in network.layer(Role::Features).blocks().iter().filter(|block| block.unit == Unit::Gaussian) {
            // An initial model may be below the floor, and its weights would not survive a jump.
            block.columns.clone().for_each(|unit| floors[unit] = initial[unit].min(floor).ln());
        }
        Self {
            floors: backend.upload_row(&floors),
            zeros: backend.zeros(1, initial.len()),
            ones: backend.upload_row(&vec![1.0; initial.len()]),
            initial,
            inputs: HashMap::new(),
        }
    }

    /// The scaling that turns any of the job's data into states under another `sigma`.
    pub(super) fn rescaled(&self, data: &Dataset, sigma: &[f32]) -> Scaling {
        multiplied(data, |unit| self.initial[unit] / sigma[unit])
    }

    /// Adds a term to the `gradient` of log σ.
    pub(super) fn add(&mut self, network: &Network<B>, term: SigmaTerm<B>, gradient: &mut B::Matrix) {
        let backend = &*network.backend;
        let SigmaTerm { weight, features, hidden_weight, hidden } = term;
        let states: &B::Matrix = features.plain();
        let (rows, columns) = backend.shape(states);
        let inputs = self.inputs.entry(rows).or_insert_with(|| backend.states(rows, columns));
        network.down(Role::Features, hidden, 1.0, Output::Inputs(inputs));
        // This leaves (hidden_weight · h Wᵀ + weight · (b − x̃)) / hidden_weight.
        let differences: &mut B::Matrix = inputs.plain_mut();
        backend.combine(differences, Combine::Add(-weight / hidden_weight), states);
        if weight != hidden_weight {
            backend.combine(differences, Combine::Add(weight / hidden_weight - 1.0), network.bias(Role::Features));
        }
        let terms = [
            (-weight * rows as f32, ColumnTerm::Values(&self.ones)),
            (-hidden_weight, ColumnTerm::Products(states, differences)),
        ];
        backend.column_sums(gradient, Write::Add, &terms);
    }

    /// Brings σ, and any running mean of it, between its floor and 1.
    pub(super) fn bound(&self, network: &mut Network<B>) {
        let parameter = network.parameters[Name::LogSigma].vector_mut();
        for log_sigma in [&mut parameter.value].into_iter().chain(&mut parameter.mean) {
            network.backend.combine(log_sigma, Combine::Maximum, &self.floors);
            network.backend.combine(log_sigma, Combine::Minimum, &self.zeros);
        }
    }
}
