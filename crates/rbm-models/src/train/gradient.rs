use rbm_core::{Backend, Factor, Form, Parameter, Rule, Write};

use crate::Settings;
use crate::network::Network;

/// `weight` · the sum over rows of vᵀh, of v and of h: one phase of a generative gradient.
pub(super) struct Statistics<'a, B: Backend> {
    pub weight: f32,
    pub visible: &'a [B::States],
    pub hidden: &'a B::States,
}

/// Weighted matrices whose column sums make up the gradient of a bias.
pub(super) type Sums<'a, B> = Vec<(f32, &'a <B as Backend>::Matrix)>;

/// A gradient, as the list of its terms. The backend sums them while it takes the step.
pub(super) struct Gradient<'a, B: Backend> {
    /// For each part.
    pub weights: Vec<Vec<Factor<'a, B>>>,
    /// For each part.
    pub biases: Vec<Sums<'a, B>>,
    pub hidden_bias: Sums<'a, B>,
}

/// The room that applying a gradient needs.
pub(super) struct Scratch<B: Backend> {
    parts: Vec<(Option<B::Matrix>, B::Matrix)>,
    hidden_bias: B::Matrix,
}

impl<B: Backend> Scratch<B> {
    pub(super) fn new(network: &Network<B>) -> Self {
        let row = |width| network.backend.zeros(1, width);
        Self {
            parts: network.parts.iter().map(|part| (None, row(part.layer.width()))).collect(),
            hidden_bias: row(network.hidden.width()),
        }
    }
}

pub(super) fn add_up<'a, B: Backend>(
    backend: &B,
    total: &mut B::Matrix,
    terms: impl IntoIterator<Item = (f32, &'a B::Matrix)>,
) where
    B::Matrix: 'a,
{
    for (index, (weight, matrix)) in terms.into_iter().enumerate() {
        backend.column_sums(total, Write::term(index), weight, matrix);
    }
}

impl<'a, B: Backend> Gradient<'a, B> {
    pub(super) fn new(parts: usize) -> Self {
        Self {
            weights: (0..parts).map(|_| Vec::new()).collect(),
            biases: vec![Vec::new(); parts],
            hidden_bias: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, &Statistics { weight, visible, hidden }: &Statistics<'a, B>) {
        for (part, states) in visible.iter().enumerate() {
            self.weights[part].push(Factor { weight, left: states, right: hidden });
            self.biases[part].push((weight, states.plain()));
        }
        self.hidden_bias.push((weight, hidden.plain()));
    }

    /// Takes one step. The penalties fall on the weights, and the sparsity shift on the hidden biases.
    pub(super) fn ascend(&self, network: &mut Network<B>, rule: Rule, settings: &Settings, scratch: &mut Scratch<B>) {
        let backend = &*network.backend;
        let step_bias = |bias: &mut Parameter<B::Matrix>, terms: &Sums<B>, total: &mut B::Matrix, rule: Rule| {
            add_up(backend, total, terms.iter().copied());
            backend.apply(bias.as_mut(), total, &rule);
        };
        let penalised = Rule { l1: settings.l1.unwrap_or(0.0), l2: settings.weight_decay.unwrap_or(0.0), ..rule };
        for (index, (part, (room, total))) in network.parts.iter_mut().zip(&mut scratch.parts).enumerate() {
            backend.update(&mut part.weights, &self.weights[index], &penalised, room);
            step_bias(&mut part.bias, &self.biases[index], total, rule);
        }
        let shifted = Rule { shift: settings.sparsity.unwrap_or(0.0), ..rule };
        step_bias(&mut network.hidden_bias, &self.hidden_bias, &mut scratch.hidden_bias, shifted);
    }
}
