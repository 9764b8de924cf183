//! The centred gradient (Melchior, Fischer and Wiskott 2016), in the plain parametrisation.
//!
//! With offsets μ and λ, the running means of the data's x and ĥ, the centred model has the gradient
//! ∇W − μᵀ ∇c − ∇bᵀ λ for its weights: two more rank-one factors, so sparse states stay sparse.
//! When its weights then move by ΔW, the plain biases move by a further −ΔW λ and −μ ΔW. Taking ΔW as it
//! really was keeps this right under any optimiser.

use rbm_core::{Backend, Direction, Factor, Form, Layer, Output, Propagation, Source, Unit, Write};

use super::gradient::Statistics;
use super::start::BaseRates;
use super::team::Team;
use crate::network::{Network, upload_row};

/// The share of each batch in the running means.
const SLIDE: f32 = 0.01;

struct Side<B: Backend> {
    /// μ or λ.
    offset: B::States,
    /// W λ or μ W, before and after a step.
    products: [B::States; 2],
    zeros: B::Matrix,
    layer: Layer,
}

pub(super) struct Centering<B: Backend> {
    visible: Vec<Side<B>>,
    hidden: Side<B>,
}

impl<B: Backend> Side<B> {
    fn new(backend: &B, means: &[f32]) -> Self {
        let (offset, width) = (upload_row(backend, means).into(), means.len());
        Self {
            offset,
            products: [(); 2].map(|()| backend.states(1, width)),
            zeros: backend.zeros(1, width),
            layer: Layer::new(Unit::Gaussian, width),
        }
    }

    /// Takes in one worker's share of a batch of `rows`. Only the first worker keeps the old offset, for their sum.
    fn observe(&mut self, backend: &B, data: &B::Matrix, rows: usize, team: Team) {
        let offset: &mut B::Matrix = self.offset.plain_mut();
        backend.scale(offset, if team.is_first() { 1.0 - SLIDE } else { 0.0 });
        backend.column_sums(offset, Write::Add, SLIDE / rows as f32, data);
    }

    fn project(&mut self, backend: &B, sources: &[Source<B>], moment: usize) {
        backend.propagate(
            &Propagation::new(sources, &self.zeros, &self.layer),
            Output::Inputs(&mut self.products[moment]),
        );
    }

    fn compensate(&mut self, backend: &B, bias: &mut B::Matrix) {
        let [before, after] = &mut self.products;
        backend.add_scaled(before.plain_mut(), Write::Add, -1.0, B::States::plain(after));
        backend.add_scaled(bias, Write::Add, 1.0, B::States::plain(before));
    }
}

impl<B: Backend> Centering<B> {
    pub(super) fn new(network: &Network<B>, rates: &[BaseRates]) -> Self {
        let backend = &*network.backend;
        let visible = rates.iter().map(|rates| Side::new(backend, &rates.means)).collect();
        let hidden_means: Vec<f32> =
            backend.download(&network.hidden_bias.value).iter().map(|bias| 1.0 / (1.0 + (-bias).exp())).collect();
        Self { visible, hidden: Side::new(backend, &hidden_means) }
    }

    /// All that one update hands to the next.
    pub(super) fn memory(&mut self) -> impl Iterator<Item = &mut B::States> {
        self.visible.iter_mut().chain([&mut self.hidden]).map(|side| &mut side.offset)
    }

    /// Moves the offsets towards the means of a batch, and readies for a step of the weights.
    pub(super) fn before_step(&mut self, network: &Network<B>, data: &Statistics<B>, rows: usize, team: Team) {
        let (backend, sides) = (&*network.backend, self.visible.iter_mut().zip(data.visible));
        for (side, states) in sides.chain([(&mut self.hidden, data.hidden)]) {
            side.observe(backend, states.plain(), rows, team);
        }
        team.sum_matrices(backend, self.memory().map(B::States::plain_mut), false);
        self.project(network, 0);
    }

    /// What centring adds to the gradient of a part's weights, given ∇b and ∇c.
    pub(super) fn factors<'a>(
        &'a self,
        part: usize,
        visible: &'a B::States,
        hidden: &'a B::States,
    ) -> [Factor<'a, B>; 2] {
        [(&self.visible[part].offset, hidden), (visible, &self.hidden.offset)].map(|(left, right)| Factor {
            weight: -1.0,
            left,
            right,
        })
    }

    /// Takes ΔW λ from b, and μ ΔW from c.
    pub(super) fn after_step(&mut self, network: &mut Network<B>) {
        self.project(network, 1);
        self.visible
            .iter_mut()
            .zip(&mut network.parts)
            .for_each(|(side, part)| side.compensate(&network.backend, &mut part.bias.value));
        self.hidden.compensate(&network.backend, &mut network.hidden_bias.value);
    }

    fn project(&mut self, network: &Network<B>, moment: usize) {
        for (side, part) in self.visible.iter_mut().zip(&network.parts) {
            side.project(&network.backend, &[part.source(&self.hidden.offset, Direction::Down)], moment);
        }
        let sources: Vec<_> = self
            .visible
            .iter()
            .zip(&network.parts)
            .map(|(side, part)| part.source(&side.offset, Direction::Up))
            .collect();
        self.hidden.project(&network.backend, &sources, moment);
    }
}
