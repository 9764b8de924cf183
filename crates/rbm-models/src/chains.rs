use rbm_core::{Backend, Draw, Form, Operand, Output, Write, stop};

use crate::network::{LABEL, Network};

/// The stream of the hidden layer's draws within a Gibbs step. Each visible part has its own place.
pub(crate) const HIDDEN: u64 = 2;

/// Gibbs chains, one to a row.
pub(crate) struct Chains<B: Backend> {
    pub visible: Vec<B::States>,
    pub hidden: B::States,
}

impl<B: Backend> Chains<B> {
    pub(crate) fn new(network: &Network<B>, count: usize) -> Self {
        Self { visible: network.visible_states(count), hidden: network.hidden_states(count) }
    }

    /// Draws every visible part given the hidden states.
    pub(crate) fn draw_visible(&mut self, network: &Network<B>, beta: f32, draw: Draw) {
        for part in 0..self.visible.len() {
            self.draw_part(network, part, beta, draw);
        }
    }

    pub(crate) fn draw_part(&mut self, network: &Network<B>, part: usize, beta: f32, draw: Draw) {
        stop::check();
        network.down(part, &self.hidden, beta, Output::Samples(&mut self.visible[part], draw.child(part as u64)));
    }

    /// Draws the hidden states given the visible ones.
    pub(crate) fn draw_hidden(&mut self, network: &Network<B>, beta: f32, draw: Draw) {
        network.up(&self.visible, beta, Output::Samples(&mut self.hidden, draw.child(HIDDEN)));
    }

    /// Draws y from p(y | x), in a classifier. The hidden states are lost.
    pub(crate) fn infer_label(&mut self, network: &Network<B>, draw: Draw) {
        draw_label(network, &mut self.visible, &mut self.hidden, draw);
    }
}

/// Draws y from p(y | x), in a classifier, and leaves x W + c in `inputs`.
pub(crate) fn draw_label<B: Backend>(
    network: &Network<B>,
    visible: &mut [B::States],
    inputs: &mut B::States,
    draw: Draw,
) {
    if let (features, [label]) = visible.split_at_mut(LABEL) {
        network.up(features, 1.0, Output::Inputs(inputs));
        network.posterior(inputs, B::States::plain_mut(label));
        network.backend.sample(B::States::plain_mut(label), &network.parts[LABEL].layer, draw.child(LABEL as u64));
    }
}

/// Chains that move between inverse temperatures, along
/// p*_β(v) = exp((1 − β) b_A·v + β b·v − own energy) · Πⱼ (1 + exp(β (v W + c)ⱼ)).
pub(crate) struct Tempered<B: Backend> {
    pub chains: Chains<B>,
    /// v W + c, of the visible states as they are.
    pub inputs: B::States,
    /// What [`Self::weigh`] found.
    pub change: B::Matrix,
}

impl<B: Backend> Tempered<B> {
    pub(crate) fn new(network: &Network<B>, count: usize) -> Self {
        Self {
            chains: Chains::new(network, count),
            inputs: network.hidden_states(count),
            change: network.backend.zeros(count, 1),
        }
    }

    pub(crate) fn draw_visible(&mut self, network: &Network<B>, beta: f32, draw: Draw) {
        self.chains.draw_visible(network, beta, draw);
        self.sum_inputs(network);
    }

    pub(crate) fn sum_inputs(&mut self, network: &Network<B>) {
        network.up(&self.chains.visible, 1.0, Output::Inputs(&mut self.inputs));
    }

    pub(crate) fn draw_hidden(&mut self, network: &Network<B>, beta: f32, draw: Draw) {
        network.up_from(&self.inputs, None, beta, Output::Samples(&mut self.chains.hidden, draw.child(HIDDEN)));
    }

    /// log p*_to(v) − log p*_from(v), for each chain.
    pub(crate) fn log_ratios(&mut self, network: &Network<B>, from: f32, to: f32) -> Vec<f32> {
        self.weigh(network, from, to);
        network.backend.download(&self.change)
    }

    /// The same, left on the backend.
    pub(crate) fn weigh(&mut self, network: &Network<B>, from: f32, to: f32) {
        let (backend, change) = (&*network.backend, &mut self.change);
        for (index, (part, states)) in network.parts.iter().zip(&self.chains.visible).enumerate() {
            let write = Write::term(index);
            backend.matmul(
                change,
                write,
                to - from,
                Operand::plain(states.plain()),
                Operand::transposed(&part.bias.value),
            );
            backend.matmul(
                change,
                Write::Add,
                from - to,
                Operand::plain(states.plain()),
                Operand::transposed(part.base()),
            );
        }
        backend.add_log_normalisers(change, 1.0, self.inputs.plain(), &network.hidden, to);
        backend.add_log_normalisers(change, -1.0, self.inputs.plain(), &network.hidden, from);
    }
}
