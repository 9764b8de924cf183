//! The gradient of fine-tuning (Hinton and Salakhutdinov 2006): that of the log-probability of a stack's target.
//!
//! The target is the label, or in an autoencoder the features. Whatever their units, the gradient by the last inputs is the
//! target less its mean.

use rbm_core::{Backend, BackendExt, Combine, Direction, Draw, Form, Layer, Output, Propagation, Unit};

use super::gradient::Gradient;
use crate::model::network::Network;
use crate::model::parameters::{Name, Role};
use crate::sampling::dropout::{Dropout, Mask};

/// What a pass starts from.
struct Start<B: Backend> {
    /// The features or the means of the pass before, after any dropout.
    states: B::States,
    mask: Option<Mask<B>>,
    /// Whether they are logistic units, and not linear ones.
    is_logistic: bool,
    /// Linear units of the same width, with no bias, to receive the backward pass.
    linear: Layer,
    zeros: B::Matrix,
}

/// The workspace for batches of one size. It has an entry for each pass.
pub(super) struct Backpropagation<B: Backend> {
    starts: Vec<Start<B>>,
    /// The gradient of the loss by the inputs that a pass gives.
    errors: Vec<B::States>,
    directions: Vec<Direction>,
    /// The one-hot labels, in a classifier.
    pub labels: Option<B::States>,
}

impl<B: Backend> Backpropagation<B> {
    pub(super) fn new(network: &Network<B>, rows: usize, dropout: Dropout) -> Self {
        let backend = &*network.backend;
        let passes = network.passes();
        let start = |width: usize, is_logistic, dropped| Start {
            states: backend.states(rows, width),
            mask: Mask::new(backend, dropped, rows, width),
            is_logistic,
            linear: Layer::new(Unit::Gaussian, width),
            zeros: backend.zeros(1, width),
        };
        let onward = passes[..passes.len() - 1].iter().map(|pass| {
            let is_logistic = pass.direction == Direction::Down || pass.network.architecture.hidden.is_binary();
            start(pass.width(), is_logistic, if is_logistic { dropout.hidden } else { 0.0 })
        });
        Self {
            starts: [start(network.visible_width(), false, dropout.input)].into_iter().chain(onward).collect(),
            errors: passes.iter().map(|pass| backend.states(rows, pass.width())).collect(),
            directions: passes.iter().map(|pass| pass.direction).collect(),
            labels: network.stack.output.as_ref().map(|output| backend.states(rows, output.visible_width())),
        }
    }

    /// The states that a pass starts from, in a batch of these `features`.
    fn states<'a>(starts: &'a [Start<B>], place: usize, features: &'a B::States) -> &'a B::States {
        if place == 0 && starts[0].mask.is_none() { features } else { &starts[place].states }
    }

    /// Passes the `features` forward, and the errors back.
    pub(super) fn run(&mut self, network: &Network<B>, features: &B::States, draw: Draw) {
        let backend = &*network.backend;
        let passes = network.passes();
        let last = passes.len() - 1;
        if self.starts[0].mask.is_some() {
            backend.combine(self.starts[0].states.plain_mut(), Combine::Replace(1.0), features.plain());
        }
        for (place, pass) in passes.iter().enumerate() {
            let (done, rest) = self.starts.split_at_mut(place + 1);
            if let Start { states, mask: Some(mask), .. } = &mut done[place] {
                mask.draw(backend, draw.child(place as u64));
                mask.apply(backend, states);
            }
            let means = rest.first_mut().map_or(&mut self.errors[last], |next| &mut next.states);
            pass.run(Self::states(done, place, features), Output::Means(means));
        }
        let target = self.labels.as_ref().unwrap_or(features);
        backend.combine(self.errors[last].plain_mut(), Combine::Add(-1.0), target.plain());
        for (place, pass) in passes.iter().enumerate().skip(1).rev() {
            let [earlier, own] = self.errors.get_disjoint_mut([place - 1, place]).expect("each pass has its errors");
            let Start { states, mask, is_logistic, linear, zeros } = &self.starts[place];
            let back = if pass.direction == Direction::Up { Direction::Down } else { Direction::Up };
            let sources = [pass.network.source(Role::Features, own, back)];
            backend.propagate(&Propagation::new(&sources, zeros, linear), Output::Inputs(&mut *earlier));
            if *is_logistic {
                let kept = mask.as_ref().map_or(1.0, |mask| mask.kept);
                backend.combine(earlier.plain_mut(), Combine::TimesSlope(kept), states.plain());
            }
        }
    }

    /// Adds `weight` times the sum over the rows to the gradient of the RBM of the pass at this `place`.
    pub(super) fn add_to<'a: 'n, 'n>(
        &'a self,
        gradient: &mut Gradient<'a, 'n, B>,
        place: usize,
        features: &'a B::States,
        weight: f32,
    ) {
        let states = Self::states(&self.starts, place, features);
        let errors = &self.errors[place];
        let (visible, hidden, bias) = match self.directions[place] {
            Direction::Up => (states, errors, Name::HiddenBias),
            Direction::Down => (errors, states, Name::Bias(Role::Features)),
        };
        gradient.add_product(Role::Features, -weight, visible, hidden);
        gradient.add_rows(bias, -weight, errors.plain());
    }
}
