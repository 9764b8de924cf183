//! What is known of a row with missing cells.

use rbm_core::unit::Support;
use rbm_core::{Backend, Form, Layer};

use crate::model::network::Network;
use crate::sampling::gibbs::Chains;

/// What a row is completed for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// All that a [`Completion`] holds. Equal rows get equal answers.
    Answer,
    /// The same, but a model without labels may leave out the scores.
    Guess,
    /// As for a guess, but each row has random numbers of its own.
    Draw,
}

/// What is known of one row, on average over its completions.
#[derive(Clone, Debug, Default)]
pub struct Completion {
    /// The features' means.
    pub means: Vec<f32>,
    /// One draw of the features.
    pub draw: Vec<f32>,
    /// The one-hot label that goes with that draw, in a classifier.
    pub drawn_label: Vec<f32>,
    /// The hidden units' means.
    pub hidden: Vec<f32>,
    /// The mean of p(y | x). A model without labels counts as having one class.
    pub probabilities: Vec<f32>,
    /// The mean of F(x), which is comparable with that of a complete row.
    pub free_energy: f32,
}

impl Completion {
    /// Takes the first of some chains as its draw.
    pub(super) fn with_draw<B: Backend>(self, network: &Network<B>, chains: &Chains<B>) -> Self {
        let first = chains
            .visible
            .states()
            .map(|_, states| network.backend.read(states.plain(), |states| states.row(0).to_vec()));
        Self { draw: first.features, drawn_label: first.label.unwrap_or_default(), ..self }
    }
}

/// Takes back to 1 the means of binary and categorical units that a sum has rounded above it.
pub(super) fn cap_probabilities(rows: &mut [f32], layer: &Layer) {
    for row in rows.chunks_exact_mut(layer.width()) {
        for block in layer.blocks().iter().filter(|block| block.unit.support() != Support::Unbounded) {
            row[block.columns.clone()].iter_mut().for_each(|mean| *mean = mean.clamp(0.0, 1.0));
        }
    }
}
