use std::sync::Arc;

use rbm_core::{
    Backend, Classes, Cpu, Dataset, Direction, Form, Layer, Output, Parameter, Propagation, Source, Unit, View,
};

use crate::{Part, Rbm};

/// The place of the features among a network's parts, and among visible states.
pub(crate) const FEATURES: usize = 0;
/// The place of the label, if there is one.
pub(crate) const LABEL: usize = 1;

/// A [`Part`] on a backend.
pub(crate) struct Wing<B: Backend> {
    pub layer: Layer,
    pub weights: Parameter<B::Weights>,
    pub bias: Parameter<B::Matrix>,
    pub base_bias: Option<B::Matrix>,
}

/// An [`Rbm`] on a backend, with its conditional distributions.
pub struct Network<B: Backend> {
    pub(crate) backend: Arc<B>,
    pub(crate) parts: Vec<Wing<B>>,
    pub(crate) hidden: Layer,
    pub(crate) hidden_bias: Parameter<B::Matrix>,
}

pub(crate) fn upload_row<B: Backend>(backend: &B, values: &[f32]) -> B::Matrix {
    backend.upload(View::new(values, 1, values.len()))
}

impl<B: Backend> Wing<B> {
    /// The bias at β = 0.
    pub(crate) fn base(&self) -> &B::Matrix {
        self.base_bias.as_ref().unwrap_or(&self.bias.value)
    }

    pub(crate) fn source<'a>(&'a self, states: &'a B::States, direction: Direction) -> Source<'a, B> {
        Source { states, weights: &self.weights.value, direction }
    }
}

impl<B: Backend> Network<B> {
    /// Copies a model onto a backend.
    ///
    /// # Panics
    /// If its shapes do not fit each other: see [`Rbm::check`].
    pub fn new(backend: Arc<B>, rbm: &Rbm) -> Self {
        let row = |values: &[f32]| upload_row(&*backend, values);
        let wing = |part: &Part| Wing {
            layer: part.layer.clone(),
            weights: Parameter::new(backend.upload(View::new(&part.weights, part.layer.width(), rbm.hidden())).into()),
            bias: Parameter::new(row(&part.bias)),
            base_bias: part.base_bias.as_deref().map(row),
        };
        let (parts, hidden_bias) = (rbm.parts().map(wing).collect(), Parameter::new(row(&rbm.hidden_bias)));
        Self { parts, hidden: Layer::new(Unit::Binary, rbm.hidden()), hidden_bias, backend }
    }

    /// The threads that it runs on.
    pub fn cpu(&self) -> &Cpu {
        self.backend.cpu()
    }

    /// Copies the parameters back, or with `averaged` their running means.
    pub(crate) fn download(&self, averaged: bool) -> Rbm {
        fn pick<T>(parameter: &Parameter<T>, averaged: bool) -> &T {
            parameter.mean.as_ref().filter(|_| averaged).unwrap_or(&parameter.value)
        }
        let part = |wing: &Wing<B>| Part {
            layer: wing.layer.clone(),
            weights: self.backend.download(pick(&wing.weights, averaged).plain()),
            bias: self.backend.download(pick(&wing.bias, averaged)),
            base_bias: wing.base_bias.as_ref().map(|bias| self.backend.download(bias)),
        };
        let hidden_bias = self.backend.download(pick(&self.hidden_bias, averaged));
        Rbm {
            features: part(&self.parts[FEATURES]),
            labels: self.parts.get(LABEL).map(part),
            hidden_bias,
            clusters: None,
        }
    }

    pub(crate) fn classes(&self) -> usize {
        self.parts.get(LABEL).map_or(0, |label| label.layer.width())
    }

    /// Sets every row of the label's states to one class.
    pub(crate) fn set_label(&self, states: &mut B::States, class: u32) {
        let one_hot: Vec<f32> = (0..self.classes() as u32).map(|other| f32::from(other == class)).collect();
        let rows = vec![0; self.backend.shape(B::States::plain(states)).0];
        self.backend.gather(states, &Dataset::floats(&one_hot, one_hot.len()), &rows);
    }

    pub(crate) fn hidden_states(&self, rows: usize) -> B::States {
        self.backend.states(rows, self.hidden.width())
    }

    /// States for each part.
    pub(crate) fn visible_states(&self, rows: usize) -> Vec<B::States> {
        self.parts.iter().map(|part| self.backend.states(rows, part.layer.width())).collect()
    }

    /// p(h | x, y) = σ(β (x W + c + U_y)). Given only the features, it leaves out U_y.
    pub(crate) fn up(&self, visible: &[B::States], beta: f32, output: Output<B::States>) {
        let sources: Vec<_> =
            self.parts.iter().zip(visible).map(|(part, states)| part.source(states, Direction::Up)).collect();
        self.backend.propagate(
            &Propagation { beta, ..Propagation::new(&sources, &self.hidden_bias.value, &self.hidden) },
            output,
        );
    }

    /// The same from `inputs` that are already summed, plus U_y if a label is given.
    pub(crate) fn up_from(&self, inputs: &B::States, label: Option<&B::States>, beta: f32, output: Output<B::States>) {
        let label = label.map(|states| self.parts[LABEL].source(states, Direction::Up));
        self.backend.propagate(
            &Propagation { beta, ..Propagation::new(label.as_slice(), inputs.plain(), &self.hidden) },
            output,
        );
    }

    /// p(x | h) from h Wᵀ + b, or p(y | h) from h Uᵀ + d. Below β = 1 it leans towards the base rates.
    pub(crate) fn down(&self, part: usize, hidden: &B::States, beta: f32, output: Output<B::States>) {
        self.down_clamped(part, hidden, beta, None, output);
    }

    /// The same, with the units held at `clamp` where that is not NaN.
    pub(crate) fn down_clamped(
        &self,
        part: usize,
        hidden: &B::States,
        beta: f32,
        clamp: Option<&B::Matrix>,
        output: Output<B::States>,
    ) {
        let part = &self.parts[part];
        let (sources, base) = ([part.source(hidden, Direction::Down)], (beta != 1.0).then(|| part.base()));
        self.backend.propagate(
            &Propagation { beta, base, clamp, ..Propagation::new(&sources, &part.bias.value, &part.layer) },
            output,
        );
    }

    /// o_y = `inputs` + U_y, for every class.
    pub(crate) fn by_class<'a>(&'a self, inputs: &'a B::States) -> Classes<'a, B::Matrix> {
        Classes { inputs: inputs.plain(), weights: self.parts[LABEL].weights.value.plain() }
    }

    /// The class scores s_y = d_y + Σⱼ softplus(o_yj), from `inputs` = x W + c.
    pub(crate) fn class_scores(&self, inputs: &B::States, scores: &mut B::Matrix) {
        self.backend.class_scores(scores, self.by_class(inputs), &self.parts[LABEL].bias.value);
    }

    /// p(y | x) = softmax(s).
    pub(crate) fn posterior(&self, inputs: &B::States, probabilities: &mut B::Matrix) {
        self.class_scores(inputs, probabilities);
        self.backend.activate(probabilities, &self.parts[LABEL].layer);
    }
}
