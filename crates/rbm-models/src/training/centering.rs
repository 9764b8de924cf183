//! The centred gradient (Melchior, Fischer and Wiskott 2016), in the plain parametrisation.
//!
//! With offsets μ and λ, the running means of the data's x and ĥ, the centred model has the gradient
//! ∇W − μᵀ ∇c − ∇bᵀ λ for its weights: two more rank-one factors, so sparse states stay sparse.
//! When its weights then move by ΔW, the plain biases move by a further −ΔW λ and −μ ΔW. Taking ΔW as it
//! really was keeps this right under any optimiser.

use rbm_core::{
    Backend, BackendExt, ColumnTerm, Combine, Direction, Factor, Form, Layer, Output, Propagation, Source, Unit, Write,
};

use super::gradient::Statistics;
use super::team::{Requests, Team};
use crate::model::base_rates::BaseRates;
use crate::model::network::Network;
use crate::model::parameters::{Name, Role, Visible};

/// The share of each batch in the running means.
const SLIDE: f32 = 0.01;

/// When a product with the weights is taken.
#[derive(Clone, Copy)]
enum Moment {
    BeforeStep,
    AfterStep,
}

/// What centring keeps for the hidden layer, or for a part of the visible one.
struct Offset<B: Backend> {
    /// μ or λ.
    mean: B::States,
    /// Room for the next mean.
    next: B::States,
    /// W λ or μ W, at each [`Moment`].
    products: [B::States; 2],
    zeros: B::Matrix,
    layer: Layer,
}

pub(super) struct Centering<B: Backend> {
    visible: Visible<Offset<B>>,
    hidden: Offset<B>,
}

impl<B: Backend> Offset<B> {
    fn new(backend: &B, mean: B::Matrix) -> Self {
        let width = backend.shape(&mean).1;
        Self {
            mean: mean.into(),
            next: backend.states(1, width),
            products: [(); 2].map(|()| backend.states(1, width)),
            zeros: backend.zeros(1, width),
            layer: Layer::new(Unit::Gaussian, width),
        }
    }

    /// Takes in one worker's share of a batch of `rows`. Only the first worker keeps the old mean, for their sum.
    fn observe(&mut self, backend: &B, data: &B::States, rows: usize, team: Team) {
        let kept = if team.is_first() { 1.0 - SLIDE } else { 0.0 };
        let terms =
            [(kept, ColumnTerm::Values(self.mean.plain())), (SLIDE / rows as f32, ColumnTerm::Values(data.plain()))];
        backend.column_sums(self.next.plain_mut(), Write::Replace, &terms);
        std::mem::swap(&mut self.mean, &mut self.next);
    }

    fn project(&mut self, backend: &B, sources: &[Source<B>], moment: Moment) {
        let output = Output::Inputs(&mut self.products[moment as usize]);
        backend.propagate(&Propagation::new(sources, &self.zeros, &self.layer), output);
    }

    fn compensate(&self, backend: &B, bias: &mut B::Matrix) {
        let [before, after] = self.products.each_ref().map(|product| ColumnTerm::Values(product.plain()));
        backend.column_sums(bias, Write::Add, &[(1.0, before), (-1.0, after)]);
    }
}

impl<B: Backend> Centering<B> {
    pub(super) fn new(network: &Network<B>, rates: &Visible<BaseRates>) -> Self {
        let backend = &*network.backend;
        let mut hidden_means = backend.zeros(1, network.hidden());
        backend.combine(&mut hidden_means, Combine::Replace(1.0), network.hidden_bias());
        backend.activate(&mut hidden_means, network.hidden_units());
        let visible = rates.map(|_, rates| Offset::new(backend, backend.upload_row(&rates.means)));
        Self { visible, hidden: Offset::new(backend, hidden_means) }
    }

    /// The offsets, which one update hands to the next, each with the bias that it goes with.
    pub(super) fn offsets(&mut self) -> impl Iterator<Item = (Name, &mut B::States)> {
        let visible = self.visible.iter_mut().map(|(role, offset)| (Name::Bias(role), &mut offset.mean));
        visible.chain([(Name::HiddenBias, &mut self.hidden.mean)])
    }

    /// λ.
    pub(super) fn hidden_offset(&mut self) -> &mut B::States {
        &mut self.hidden.mean
    }

    /// Moves the offsets towards the means of a batch, and readies for a step of the weights.
    pub(super) fn before_step(&mut self, network: &Network<B>, data: &Statistics<B>, rows: usize, team: Team) {
        let backend = &*network.backend;
        for (role, offset) in self.visible.iter_mut() {
            offset.observe(backend, &data.visible[role], rows, team);
        }
        self.hidden.observe(backend, data.hidden, rows, team);
        team.sum_matrices(backend, self.offsets().map(|(_, offset)| offset.plain_mut()), Requests::default());
        self.project(network, Moment::BeforeStep);
    }

    /// What centring adds to the gradient of a part's weights, given ∇b and ∇c.
    pub(super) fn factors<'a>(
        &'a self,
        role: Role,
        visible: &'a B::States,
        hidden: &'a B::States,
    ) -> [Factor<'a, B>; 2] {
        [(&self.visible[role].mean, hidden), (visible, &self.hidden.mean)].map(|(left, right)| Factor {
            weight: -1.0,
            left,
            right,
        })
    }

    /// Takes ΔW λ from b, and μ ΔW from c.
    pub(super) fn after_step(&mut self, network: &mut Network<B>) {
        self.project(network, Moment::AfterStep);
        let visible = self.visible.iter().map(|(role, offset)| (Name::Bias(role), offset));
        for (name, offset) in visible.chain([(Name::HiddenBias, &self.hidden)]) {
            offset.compensate(&network.backend, &mut network.parameters[name].vector_mut().value);
        }
    }

    fn project(&mut self, network: &Network<B>, moment: Moment) {
        for (role, offset) in self.visible.iter_mut() {
            offset.project(&network.backend, &[network.source(role, &self.hidden.mean, Direction::Down)], moment);
        }
        let Visible { features, label } = self.visible.map(|_, offset| &offset.mean);
        network.with_sources(Some(features), label, |sources| self.hidden.project(&network.backend, sources, moment));
    }
}
