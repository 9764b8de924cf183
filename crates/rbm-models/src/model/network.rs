use std::convert::Infallible;
use std::sync::Arc;

use rbm_core::{
    Backend, BackendExt, Classes, Cpu, Direction, Form, Layer, Output, Parameter, Propagation, Source, Units, View,
    stop,
};

use super::parameters::{Architecture, ByName, Name, Role, Visible};
use super::rbm::{Clusters, Rbm};
use super::stack::Stack;
use crate::error::Error;

/// A matrix `M` in any [`Form`].
pub(crate) trait AnyForm<M> {
    fn matrix(&self) -> &M;
    fn matrix_mut(&mut self) -> &mut M;
    fn replace(&mut self, matrix: M);
}

impl<M, F: Form<M>> AnyForm<M> for F {
    fn matrix(&self) -> &M {
        self.plain()
    }

    fn matrix_mut(&mut self) -> &mut M {
        self.plain_mut()
    }

    fn replace(&mut self, matrix: M) {
        *self = matrix.into();
    }
}

/// A parameter on a backend, with whatever training remembers about it.
pub(crate) enum Stored<B: Backend> {
    Weights(Parameter<B::Weights>),
    /// One row.
    Vector(Parameter<B::Matrix>),
}

impl<B: Backend> Stored<B> {
    pub(crate) fn parts(&self) -> Parameter<&dyn AnyForm<B::Matrix>> {
        match self {
            Self::Weights(weights) => weights.as_ref().map(|part| part as _),
            Self::Vector(vector) => vector.as_ref().map(|part| part as _),
        }
    }

    pub(crate) fn parts_mut(&mut self) -> Parameter<&mut dyn AnyForm<B::Matrix>> {
        match self {
            Self::Weights(weights) => weights.as_mut().map(|part| part as _),
            Self::Vector(vector) => vector.as_mut().map(|part| part as _),
        }
    }

    /// Gives it, as zeros, the parts that `wanted` has and it lacks.
    pub(crate) fn add_parts(&mut self, backend: &B, wanted: &Parameter<()>) {
        fn add<T>(parameter: &mut Parameter<T>, wanted: &Parameter<()>, zeros: impl Fn() -> T) {
            let parts = [&mut parameter.velocity, &mut parameter.square, &mut parameter.mean];
            for (part, wanted) in parts.into_iter().zip([wanted.velocity, wanted.square, wanted.mean]) {
                *part = part.take().or_else(|| wanted.map(|()| zeros()));
            }
        }
        let (rows, columns) = backend.shape(self.parts().value.matrix());
        match self {
            Self::Weights(weights) => add(weights, wanted, || backend.zeros(rows, columns).into()),
            Self::Vector(vector) => add(vector, wanted, || backend.zeros(rows, columns)),
        }
    }

    pub(crate) fn weights_mut(&mut self) -> &mut Parameter<B::Weights> {
        match self {
            Self::Weights(weights) => weights,
            Self::Vector(_) => unreachable!("weights are no vector"),
        }
    }

    pub(crate) fn vector_mut(&mut self) -> &mut Parameter<B::Matrix> {
        match self {
            Self::Vector(vector) => vector,
            Self::Weights(_) => unreachable!("weights are no vector"),
        }
    }
}

/// An [`Rbm`] on a backend, with its conditional distributions.
///
/// It takes and gives the states of units, so Gaussian features are in units of their σ.
pub struct Network<B: Backend> {
    pub(crate) backend: Arc<B>,
    pub(crate) architecture: Architecture,
    pub(crate) parameters: ByName<Stored<B>>,
    base_biases: Visible<Option<B::Matrix>>,
    pub(crate) clusters: Option<Clusters>,
    pub(crate) stack: Stack<Self>,
}

impl<B: Backend> Network<B> {
    /// Copies a model onto a backend.
    ///
    /// # Panics
    /// If its shapes do not fit each other: see [`Rbm::check`].
    pub fn new(backend: Arc<B>, rbm: &Rbm) -> Self {
        let upload = |name| {
            let values = rbm.get(name)?;
            Some(if let Name::Weights(role) = name {
                let matrix = backend.upload(View::new(values, rbm.by_role()[role].layer.width(), rbm.hidden()));
                Stored::Weights(Parameter::new(matrix.into()))
            } else {
                Stored::Vector(Parameter::new(backend.upload_row(values)))
            })
        };
        Self {
            architecture: rbm.architecture(),
            parameters: ByName::from_fn(upload),
            base_biases: rbm.by_role().map(|_, part| part.base_bias.as_ref().map(|bias| backend.upload_row(bias))),
            clusters: rbm.clusters.clone(),
            stack: rbm.stack.map(|member| Self::new(Arc::clone(&backend), member)),
            backend,
        }
    }

    /// The threads that it runs on.
    pub fn cpu(&self) -> &Cpu {
        self.backend.cpu()
    }

    /// Fails if the job has been asked to end, or the device has failed.
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.backend.status()?;
        Ok(stop::check()?)
    }

    /// Copies the parameters back, or with `averaged` their running means.
    pub(crate) fn download(&self, averaged: bool) -> Rbm {
        let values = |name, _: &[usize]| {
            let Parameter { value, mean, .. } = self.parameters[name].parts();
            Ok::<_, Infallible>(self.backend.download(mean.filter(|_| averaged).unwrap_or(value).matrix()))
        };
        let Ok(mut rbm) = Rbm::try_from_fn(&self.architecture, values);
        for (role, base_bias) in self.base_biases.iter() {
            let part = rbm.part_mut(role).expect("the model has the same parts");
            part.base_bias = base_bias.as_ref().map(|bias| self.backend.download(bias));
        }
        rbm.stack = self.stack.map(|member| member.download(averaged));
        rbm
    }

    pub(crate) fn weights(&self, role: Role) -> &B::Weights {
        match &self.parameters[Name::Weights(role)] {
            Stored::Weights(weights) => &weights.value,
            Stored::Vector(_) => unreachable!("weights are no vector"),
        }
    }

    /// A parameter that is one row, if the model has it.
    pub(crate) fn vector(&self, name: Name) -> Option<&B::Matrix> {
        match self.parameters.get(name)? {
            Stored::Vector(vector) => Some(&vector.value),
            Stored::Weights(_) => None,
        }
    }

    pub(crate) fn bias(&self, role: Role) -> &B::Matrix {
        self.vector(Name::Bias(role)).expect("the model has this part")
    }

    /// A visible part's bias at β = 0.
    pub(crate) fn base_bias(&self, role: Role) -> &B::Matrix {
        self.base_biases[role].as_ref().unwrap_or_else(|| self.bias(role))
    }

    pub(crate) fn hidden_bias(&self) -> &B::Matrix {
        self.vector(Name::HiddenBias).expect("every model has hidden units")
    }

    /// σ of each feature column, if it is learned.
    pub(crate) fn sigma(&self) -> Option<Vec<f32>> {
        Some(self.backend.download(self.vector(Name::LogSigma)?).into_iter().map(f32::exp).collect())
    }

    pub(crate) fn layer(&self, role: Role) -> &Layer {
        &self.architecture.visible[role]
    }

    pub(crate) fn hidden_units(&self) -> Units<'_, B::Matrix> {
        Units { layer: &self.architecture.hidden, potential: self.vector(Name::HiddenPotential) }
    }

    /// The number of hidden units.
    pub(crate) fn hidden(&self) -> usize {
        self.architecture.hidden.width()
    }

    /// The number of classes in its own visible layer: 0 without labels, and in the first layer of a stack.
    pub(crate) fn classes(&self) -> usize {
        self.architecture.visible.label.as_ref().map_or(0, Layer::width)
    }

    pub(crate) fn hidden_states(&self, rows: usize) -> B::States {
        self.backend.states(rows, self.hidden())
    }

    pub(crate) fn visible_states(&self, rows: usize) -> Visible<B::States> {
        self.architecture.visible.map(|_, layer| self.backend.states(rows, layer.width()))
    }

    pub(crate) fn source<'a>(&'a self, role: Role, states: &'a B::States, direction: Direction) -> Source<'a, B> {
        Source { states, weights: self.weights(role), direction }
    }

    /// Runs `job` on the upward sources of those visible parts that are given.
    pub(crate) fn with_sources(
        &self,
        features: Option<&B::States>,
        label: Option<&B::States>,
        job: impl FnOnce(&[Source<B>]),
    ) {
        let features = features.map(|states| self.source(Role::Features, states, Direction::Up));
        let label = label.map(|states| self.source(Role::Label, states, Direction::Up));
        match (features, label) {
            (Some(features), Some(label)) => job(&[features, label]),
            (features, label) => job(features.or(label).as_slice()),
        }
    }

    /// p(h | x, y), from the input β (x W + U_y + `bias`). A part that is not given is left out, or is in the bias.
    pub(crate) fn up(
        &self,
        features: Option<&B::States>,
        label: Option<&B::States>,
        bias: &B::Matrix,
        beta: f32,
        output: Output<B::States>,
    ) {
        self.with_sources(features, label, |sources| {
            let may_round = matches!(output, Output::Samples(..));
            let untempered = Propagation::new(sources, bias, self.hidden_units());
            self.backend.propagate(&Propagation { beta, may_round, ..untempered }, output)
        });
    }

    /// p(x | h) from h Wᵀ + b, or p(y | h) from h Uᵀ + d. Below β = 1 it leans towards the base rates.
    pub(crate) fn downward<'a>(&'a self, role: Role, sources: &'a [Source<'a, B>], beta: f32) -> Propagation<'a, B> {
        let base = (beta != 1.0).then(|| self.base_bias(role));
        Propagation { beta, base, ..Propagation::new(sources, self.bias(role), self.layer(role)) }
    }

    /// Runs [`Self::downward`] from some `hidden` states.
    pub(crate) fn down(&self, role: Role, hidden: &B::States, beta: f32, output: Output<B::States>) {
        self.backend.propagate(&self.downward(role, &[self.source(role, hidden, Direction::Down)], beta), output);
    }

    /// o_y = `inputs` + U_y for every class, where `inputs` = x W + c.
    pub(crate) fn by_class<'a>(&'a self, inputs: &'a B::States) -> Classes<'a, B::Matrix> {
        Classes { inputs: inputs.plain(), weights: self.weights(Role::Label).plain(), units: self.hidden_units() }
    }

    /// The class scores s_y = d_y + Σⱼ Γⱼ(o_yj), from `inputs` = x W + c.
    pub(crate) fn class_scores(&self, inputs: &B::States, scores: &mut B::Matrix) {
        self.backend.class_scores(scores, self.by_class(inputs), self.bias(Role::Label));
    }

    /// p(y | x) = softmax(s), from `inputs` = x W + c.
    pub(crate) fn posterior(&self, inputs: &B::States, probabilities: &mut B::Matrix) {
        self.class_scores(inputs, probabilities);
        self.backend.activate(probabilities, self.layer(Role::Label).into());
    }
}
