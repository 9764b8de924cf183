//! The one Gibbs sweep. Training, annealing, sampling and filling differ only in the [`Sweep`] that they ask for.

use rbm_core::{Backend, Direction, Draw, Form, Output, Propagation, Source};

use super::dropout::Masks;
use super::visible::VisibleStates;
use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::{Role, Visible};

/// The stream of the hidden layer's draws within a sweep. That of a visible part is its [`Role`].
const HIDDEN_STREAM: u64 = 2;
/// The first stream that a sweep leaves to its caller.
pub(crate) const FREE_STREAM: u64 = 3;

/// What a sweep makes of a layer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Update {
    Sample,
    /// Its means, in place of a sample.
    Mean,
    /// A sample, and beside it the means.
    SampleAndMean,
    /// A sample, and beside it means that only enter an average over many samples, and so may come from rounded weights.
    SampleAndRoughMean,
}

impl Update {
    fn keeps_means(self) -> bool {
        matches!(self, Self::SampleAndMean | Self::SampleAndRoughMean)
    }
}

/// What a sweep makes of a classifier's label.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LabelUpdate {
    /// It follows the hidden units, as the features do.
    GivenHidden(Update),
    /// It is drawn from p(y | x) just before the hidden units, which mixes far better than p(y | h). Only at β = 1.
    GivenFeatures,
    Clamped,
}

impl LabelUpdate {
    /// This update, unless the label is held at some `class`.
    pub(crate) fn unless_held(self, class: Option<u32>) -> Self {
        if class.is_some() { Self::Clamped } else { self }
    }
}

/// The layer that a sweep updates first.
#[derive(Clone, Copy)]
pub(crate) enum First {
    Hidden,
    Visible,
}

/// A further source of input to both layers, which takes the place of the base rates below β = 1.
pub(crate) struct Pull<'a, B: Backend> {
    /// [chains, components].
    pub states: &'a B::States,
    /// [components, units].
    pub visible_biases: &'a Visible<B::Weights>,
    pub hidden_biases: &'a B::Weights,
}

impl<B: Backend> Clone for Pull<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B: Backend> Copy for Pull<'_, B> {}

/// One update of each layer given the other.
pub(crate) struct Sweep<'a, B: Backend> {
    /// The point on the path from the base rates or a mixture, at 0, to the model, at 1.
    pub beta: f32,
    /// The mixture's, on a path from one.
    pub pull: Option<Pull<'a, B>>,
    /// The states to hold the features at, with NaN where they are free.
    pub clamp: Option<&'a B::Matrix>,
    pub first: First,
    pub hidden: Update,
    pub features: Update,
    pub label: LabelUpdate,
}

impl<B: Backend> Sweep<'_, B> {
    /// Draws every unit from the model itself.
    pub(crate) const fn starting_with(first: First) -> Self {
        let label = LabelUpdate::GivenHidden(Update::Sample);
        Self { beta: 1.0, pull: None, clamp: None, first, hidden: Update::Sample, features: Update::Sample, label }
    }
}

/// Gibbs chains, one to a row.
pub(crate) struct Chains<B: Backend> {
    pub visible: VisibleStates<B>,
    pub hidden: B::States,
    /// The units that a sweep leaves out, under dropout.
    pub masks: Masks<B>,
    /// Made by the first sweep that keeps them.
    visible_means: Option<Visible<B::States>>,
    hidden_means: Option<B::States>,
}

fn output<'a, S>(update: Update, states: &'a mut S, means: Option<&'a mut S>, draw: Draw) -> Output<'a, S> {
    match update {
        Update::Sample => Output::Samples(states, draw),
        Update::Mean => Output::Means(states),
        Update::SampleAndMean | Update::SampleAndRoughMean => {
            Output::Both { means: means.expect("there is room for them"), samples: states, draw }
        }
    }
}

impl<B: Backend> Chains<B> {
    pub(crate) fn new(network: &Network<B>, count: usize) -> Self {
        Self {
            visible: VisibleStates::new(network, count),
            hidden: network.hidden_states(count),
            masks: Masks::NONE,
            visible_means: None,
            hidden_means: None,
        }
    }

    /// Takes one Gibbs step, unless the job has been asked to end.
    pub(crate) fn sweep(&mut self, network: &Network<B>, sweep: &Sweep<B>, draw: Draw) -> Result<(), Error> {
        network.check()?;
        match sweep.first {
            First::Hidden => {
                self.update_hidden(network, sweep, draw);
                self.update_visible(network, sweep, draw);
            }
            First::Visible => {
                self.update_visible(network, sweep, draw);
                self.update_hidden(network, sweep, draw);
            }
        }
        Ok(())
    }

    /// The half of a sweep that updates the hidden units.
    pub(crate) fn update_hidden(&mut self, network: &Network<B>, sweep: &Sweep<B>, draw: Draw) {
        if sweep.label == LabelUpdate::GivenFeatures {
            self.visible.draw_label(network, draw);
        }
        if sweep.hidden.keeps_means() {
            self.hidden_means.get_or_insert_with(|| network.hidden_states(self.visible.rows));
        }
        let output = output(sweep.hidden, &mut self.hidden, self.hidden_means.as_mut(), draw.child(HIDDEN_STREAM));
        if let Some(pull) = sweep.pull {
            let sources = [Source { states: pull.states, weights: pull.hidden_biases, direction: Direction::Up }];
            let unpulled = Propagation::new(&sources, self.visible.sum_inputs(network).plain(), network.hidden_units());
            return network.backend.propagate(&Propagation { beta: sweep.beta, ..unpulled }, output);
        }
        match sweep.hidden {
            Update::Sample => self.visible.pass_up(network, sweep.beta, output),
            _ => self.visible.pass_up_for_gradient(network, sweep.beta, output),
        }
        self.masks.hidden.iter().for_each(|mask| mask.apply(&network.backend, &mut self.hidden));
    }

    /// The half of a sweep that updates the visible units.
    pub(crate) fn update_visible(&mut self, network: &Network<B>, sweep: &Sweep<B>, draw: Draw) {
        let rows = self.visible.rows;
        let mut update_part = |role: Role, update: Update, clamp| {
            if update.keeps_means() {
                self.visible_means.get_or_insert_with(|| network.visible_states(rows));
            }
            let means = self.visible_means.as_mut().map(|means| &mut means[role]);
            let output = output(update, self.visible.part_mut(role), means, draw.child(role as u64));
            let may_round = matches!(update, Update::Sample | Update::SampleAndRoughMean);
            let from_hidden = network.source(role, &self.hidden, Direction::Down);
            let sources: &[_] = match sweep.pull {
                Some(Pull { states, visible_biases, .. }) => {
                    &[from_hidden, Source { states, weights: &visible_biases[role], direction: Direction::Up }]
                }
                None => &[from_hidden],
            };
            let unpulled = network.downward(role, sources, sweep.beta);
            let base = unpulled.base.filter(|_| sweep.pull.is_none());
            network.backend.propagate(&Propagation { base, clamp, may_round, ..unpulled }, output);
        };
        update_part(Role::Features, sweep.features, sweep.clamp);
        if let (LabelUpdate::GivenHidden(update), 1..) = (sweep.label, network.classes()) {
            update_part(Role::Label, update, None);
        }
        if let Some(mask) = &self.masks.features {
            let means = self.visible_means.as_mut().filter(|_| sweep.features.keeps_means());
            means.into_iter().for_each(|means| mask.apply(&network.backend, &mut means.features));
            mask.apply(&network.backend, self.visible.part_mut(Role::Features));
        }
    }

    /// The visible means that the last sweep kept beside its sample.
    pub(crate) fn visible_means(&self) -> &Visible<B::States> {
        self.visible_means.as_ref().expect("a sweep has kept them")
    }

    /// The hidden means that the last sweep kept beside its sample.
    pub(crate) fn hidden_means(&self) -> &B::States {
        self.hidden_means.as_ref().expect("a sweep has kept them")
    }
}
