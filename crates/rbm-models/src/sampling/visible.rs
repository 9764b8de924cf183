//! States of the visible layer, and the hidden inputs that follow from them.

use rbm_core::{Backend, Dataset, Draw, Form, Output, RowTerm, Rows, Write};

use crate::model::network::Network;
use crate::model::parameters::{Role, Visible};

/// Visible states, a row for each example or chain. Their hidden inputs are summed at most once, and kept until
/// the states are written. So the states must be written after the parameters change.
pub(crate) struct VisibleStates<B: Backend> {
    pub rows: usize,
    states: Visible<B::States>,
    /// x W + c, in a classifier.
    feature_inputs: Inputs<B>,
    /// x W + c + U_y.
    inputs: Inputs<B>,
}

struct Inputs<B: Backend> {
    room: Option<B::States>,
    is_current: bool,
}

impl<B: Backend> Inputs<B> {
    const NONE: Self = Self { room: None, is_current: false };

    fn current(&self) -> Option<&B::States> {
        self.room.as_ref().filter(|_| self.is_current)
    }
}

impl<B: Backend> VisibleStates<B> {
    pub(crate) fn new(network: &Network<B>, rows: usize) -> Self {
        Self { rows, states: network.visible_states(rows), feature_inputs: Inputs::NONE, inputs: Inputs::NONE }
    }

    pub(crate) fn states(&self) -> &Visible<B::States> {
        &self.states
    }

    /// The states of one part, for writing.
    pub(crate) fn part_mut(&mut self, role: Role) -> &mut B::States {
        self.inputs.is_current = false;
        self.feature_inputs.is_current &= role == Role::Label;
        &mut self.states[role]
    }

    /// Sets every row's label to one class.
    pub(crate) fn set_label(&mut self, network: &Network<B>, class: u32) {
        let one_hot: Vec<f32> = (0..network.classes() as u32).map(|other| f32::from(other == class)).collect();
        let rows = vec![0; self.rows];
        network.backend.gather(self.part_mut(Role::Label), Rows::new(&Dataset::floats(&one_hot, one_hot.len()), &rows));
    }

    /// p(h | x, y) at the inverse temperature `beta`, from whatever has been summed.
    pub(crate) fn pass_up(&self, network: &Network<B>, beta: f32, output: Output<B::States>) {
        let label = self.states.label.as_ref();
        match (self.inputs.current(), self.feature_inputs.current()) {
            (Some(inputs), _) => network.up(None, None, inputs.plain(), beta, output),
            (None, Some(feature_inputs)) => network.up(None, label, feature_inputs.plain(), beta, output),
            (None, None) => network.up(Some(&self.states.features), label, network.hidden_bias(), beta, output),
        }
    }

    /// [`Self::pass_up`], which keeps the inputs if the gradient of the hidden units' potential needs them.
    pub(crate) fn pass_up_for_gradient(&mut self, network: &Network<B>, beta: f32, output: Output<B::States>) {
        if network.hidden_units().potential.is_some() {
            self.sum_inputs(network);
        }
        self.pass_up(network, beta, output);
    }

    /// x W + c + U_y.
    pub(crate) fn sum_inputs(&mut self, network: &Network<B>) -> &B::States {
        if !self.inputs.is_current {
            let mut room = self.inputs.room.take().unwrap_or_else(|| network.hidden_states(self.rows));
            self.pass_up(network, 1.0, Output::Inputs(&mut room));
            self.inputs = Inputs { room: Some(room), is_current: true };
        }
        self.inputs().expect("they were just summed")
    }

    /// x W + c + U_y, if that has been summed for these states.
    pub(crate) fn inputs(&self) -> Option<&B::States> {
        self.inputs.current()
    }

    /// x W + c.
    pub(crate) fn sum_feature_inputs(&mut self, network: &Network<B>) -> &B::States {
        if self.states.label.is_none() {
            return self.sum_inputs(network);
        }
        let room = self.feature_inputs.room.get_or_insert_with(|| network.hidden_states(self.rows));
        if !std::mem::replace(&mut self.feature_inputs.is_current, true) {
            network.up(Some(&self.states.features), None, network.hidden_bias(), 1.0, Output::Inputs(room));
        }
        room
    }

    /// Draws y from p(y | x), in a classifier.
    pub(crate) fn draw_label(&mut self, network: &Network<B>, draw: Draw) {
        if self.states.label.is_none() {
            return;
        }
        self.sum_feature_inputs(network);
        self.inputs.is_current = false;
        let label: &mut B::Matrix = self.states[Role::Label].plain_mut();
        network.class_scores(self.feature_inputs.current().expect("they were just summed"), label);
        network.backend.sample(label, network.layer(Role::Label).into(), draw.child(Role::Label as u64));
    }

    /// `log_ratios` (one column) = or += log p*_to(v) − log p*_from(v), on the path from the base rates to the model:
    /// log p*_β(v) = (1 − β) b_A·v + β b·v − U(v) + Σⱼ Γⱼ(β (v W + c)ⱼ).
    pub(crate) fn log_ratios(
        &mut self,
        network: &Network<B>,
        [from, to]: [f32; 2],
        log_ratios: &mut B::Matrix,
        write: Write,
    ) {
        self.sum_inputs(network);
        let inputs = self.inputs().expect("they were just summed").plain();
        let mut terms = Vec::with_capacity(6);
        for (role, states) in self.states.iter() {
            terms.push((to - from, RowTerm::Products(states.plain(), network.bias(role))));
            terms.push((from - to, RowTerm::Products(states.plain(), network.base_bias(role))));
        }
        let cumulants = |beta| RowTerm::Cumulants { inputs, units: network.hidden_units(), beta };
        terms.extend([(1.0, cumulants(to)), (-1.0, cumulants(from))]);
        network.backend.row_sums(log_ratios, write, &terms);
    }

    /// Exchanges each row with that of `other`, as [`Backend::exchange`] does. Both have summed their inputs.
    pub(crate) fn exchange(&mut self, backend: &B, other: &mut Self, log_acceptance: &B::Matrix, draw: Draw) {
        for (a, b) in self.exchangeable().zip(other.exchangeable()) {
            backend.exchange(a, b, log_acceptance, draw);
        }
    }

    fn exchangeable(&mut self) -> impl Iterator<Item = &mut B::Matrix> {
        self.feature_inputs.is_current = false;
        self.states.iter_mut().map(|(_, states)| states).chain(&mut self.inputs.room).map(B::States::plain_mut)
    }
}
