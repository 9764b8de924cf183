use rbm_core::{Backend, Factor, Form, Rule, Write};

use super::centering::Centering;
use super::team::Team;
use crate::Settings;
use crate::network::Network;

/// `weight` · the sum over rows of vᵀh, of v and of h: one phase of a generative gradient.
pub(super) struct Statistics<'a, B: Backend> {
    pub weight: f32,
    pub visible: &'a [B::States],
    pub hidden: &'a B::States,
}

/// Weighted matrices whose column sums make up the gradient of a bias.
type Sums<'a, B> = Vec<(f32, &'a <B as Backend>::Matrix)>;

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
    /// For each part.
    weights: Vec<Option<B::Matrix>>,
    /// For each part.
    biases: Vec<B::States>,
    hidden_bias: B::States,
}

impl<B: Backend> Scratch<B> {
    pub(super) fn new(network: &Network<B>) -> Self {
        Self {
            weights: network.parts.iter().map(|_| None).collect(),
            biases: network.visible_states(1),
            hidden_bias: network.hidden_states(1),
        }
    }

    /// The gradients that [`Gradient::sum_biases`] left.
    pub(super) fn biases(&mut self) -> impl Iterator<Item = &mut B::Matrix> {
        self.biases.iter_mut().chain([&mut self.hidden_bias]).map(B::States::plain_mut)
    }
}

fn add_up<B: Backend>(backend: &B, total: &mut B::States, terms: &Sums<B>) {
    // Discriminative training gives b no gradient.
    if terms.is_empty() {
        backend.scale(total.plain_mut(), 0.0);
    }
    for (index, &(weight, matrix)) in terms.iter().enumerate() {
        backend.column_sums(total.plain_mut(), Write::term(index), weight, matrix);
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

    pub(super) fn sum_biases(&self, backend: &B, scratch: &mut Scratch<B>) {
        scratch.biases.iter_mut().zip(&self.biases).for_each(|(total, terms)| add_up(backend, total, terms));
        add_up(backend, &mut scratch.hidden_bias, &self.hidden_bias);
    }

    /// Takes one step, once the biases' gradients are summed over the team. The penalties fall on the weights, and
    /// the sparsity shift on the hidden biases.
    pub(super) fn ascend(
        self,
        network: &mut Network<B>,
        rule: Rule,
        settings: &Settings,
        centering: Option<&mut Centering<B>>,
        scratch: &mut Scratch<B>,
        team: Team,
    ) {
        let penalised = Rule { l1: settings.l1.unwrap_or(0.0), l2: settings.weight_decay.unwrap_or(0.0), ..rule };
        for (index, (part, mut factors)) in network.parts.iter_mut().zip(self.weights).enumerate() {
            if let Some(centering) = centering.as_deref().filter(|_| team.is_first()) {
                factors.extend(centering.factors(index, &scratch.biases[index], &scratch.hidden_bias));
            }
            let (backend, weights, room) = (&network.backend, &mut part.weights, &mut scratch.weights[index]);
            match team.0 {
                None => backend.update(weights, &factors, &penalised, room),
                Some(workers) => {
                    backend.update_together(weights, &factors, &penalised, room, &|values| workers.sum(values))
                }
            }
        }
        if let Some(centering) = centering {
            centering.after_step(network);
        }
        for (part, total) in network.parts.iter_mut().zip(&scratch.biases) {
            network.backend.apply(part.bias.as_mut(), total.plain(), &rule);
        }
        let shifted = Rule { shift: settings.sparsity.unwrap_or(0.0), ..rule };
        network.backend.apply(network.hidden_bias.as_mut(), scratch.hidden_bias.plain(), &shifted);
    }
}
