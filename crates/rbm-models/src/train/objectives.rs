//! The positive phase of each objective: what a batch of data adds to the gradient.

use rbm_core::{Backend, Dataset, Draw, Factor, Form, Key, Output, View, Write};

use super::feed::Feed;
use super::gradient::{Gradient, Statistics};
use super::samplers::Contrast;
use super::team::Share;
use crate::chains::draw_label;
use crate::missing::Clamp;
use crate::network::{FEATURES, LABEL, Network};
use crate::{Objective, Plan, Sampler};

/// The rows of one batch.
pub(super) struct Rows<'a, B: Backend> {
    pub feed: &'a Feed<'a, B>,
    pub numbers: &'a [usize],
    /// Those of the batch after it, as far as they are known.
    pub next: &'a [usize],
    pub labelled: bool,
    /// The logarithms of the features' noise, if it is learned.
    pub noise: Option<&'a B::Matrix>,
}

/// The workspace for batches of one size, of labelled or of unlabelled rows.
pub(super) struct Batch<B: Backend> {
    share: Share,
    /// The weight of the batch's generative term.
    generative_weight: f32,
    /// x⁰ and y⁰.
    pub visible: Vec<B::States>,
    /// x⁰ W + c, where a classifier needs it.
    inputs: B::States,
    /// ĥ⁰ = p(h | x⁰, y⁰).
    hidden_means: B::States,
    discriminative: Option<Discriminative<B>>,
    /// Where the data has missing cells.
    clamp: Option<Clamp<B>>,
    /// Whether the rows in hand have any.
    incomplete: bool,
    /// The chains that start from this batch, under contrastive divergence.
    pub contrast: Option<Contrast<B>>,
}

/// The exact gradient of log p(y | x) + α · (the positive phase of log p(x, y)).
///
/// With e_y = (1 + α) [y is the true class] − p(y | x), the gradients are
/// ∇d = e, ∇U_y = e_y σ(o_y), ∇c = g = Σ_y e_y σ(o_y), ∇W = xᵀg and ∇b = α x.
/// The α-terms come free, because σ(o_y) at the true class is ĥ⁰.
///
/// With missing cells the gradient is E[statistics | observed, y] − E[statistics | observed], and the
/// two take different completions. This then holds only the second: e_y = −p(y | x), and ∇b = −x.
struct Discriminative<B: Backend> {
    /// The rows, completed without their labels.
    blind: Vec<B::States>,
    errors: B::Matrix,
    by_row: B::States,
    by_class: B::States,
    /// The left factor that makes `by_class` a gradient of U.
    identity: B::States,
}

impl<B: Backend> Discriminative<B> {
    fn new(network: &Network<B>, rows: usize, incomplete: bool) -> Self {
        let classes = network.classes();
        let identity: Vec<f32> = (0..classes * classes).map(|at| f32::from(at % (classes + 1) == 0)).collect();
        Self {
            blind: network.visible_states(if incomplete { rows } else { 0 }),
            errors: network.backend.zeros(rows, classes),
            by_row: network.hidden_states(rows),
            by_class: network.hidden_states(classes),
            identity: network.backend.upload(View::new(&identity, classes, classes)).into(),
        }
    }

    fn compute(&mut self, network: &Network<B>, inputs: &B::States, labels: &B::States, label_weight: f32) {
        let backend = &*network.backend;
        network.posterior(inputs, &mut self.errors);
        backend.scale(&mut self.errors, -1.0);
        backend.add_scaled(&mut self.errors, Write::Add, label_weight, labels.plain());
        backend.class_gradient(
            self.by_row.plain_mut(),
            self.by_class.plain_mut(),
            network.by_class(inputs),
            &self.errors,
        );
    }

    fn add_to<'a>(&'a self, gradient: &mut Gradient<'a, B>, features: &'a B::States, label_weight: f32, weight: f32) {
        gradient.weights[FEATURES].push(Factor { weight, left: features, right: &self.by_row });
        gradient.weights[LABEL].push(Factor { weight, left: &self.identity, right: &self.by_class });
        gradient.biases[LABEL].push((weight, &self.errors));
        gradient.hidden_bias.push((weight, self.by_row.plain()));
        if label_weight != 1.0 {
            gradient.biases[FEATURES].push(((label_weight - 1.0) * weight, features.plain()));
        }
    }
}

impl<B: Backend> Batch<B> {
    /// For the rows that the objective is about.
    pub(super) fn new(network: &Network<B>, plan: &Plan, data: &Dataset, share: Share) -> Self {
        let discriminative = (plan.objective != Objective::Generative)
            .then(|| Discriminative::new(network, share.own.len(), !data.incomplete.is_empty()));
        Self { discriminative, ..Self::generative(network, plan, data, share, plan.generative_weight) }
    }

    /// For rows that take part through a generative term alone.
    pub(super) fn generative(network: &Network<B>, plan: &Plan, data: &Dataset, share: Share, weight: f32) -> Self {
        let (contrastive, rows) = (weight > 0.0 && plan.settings().sampler == Some(Sampler::Cd), share.own.len());
        Self {
            share,
            generative_weight: weight,
            visible: network.visible_states(rows),
            inputs: network.hidden_states(if network.classes() > 0 { rows } else { 0 }),
            hidden_means: network.hidden_states(rows),
            clamp: (!data.incomplete.is_empty()).then(|| Clamp::new(network, rows)),
            incomplete: false,
            discriminative: None,
            contrast: contrastive.then(|| Contrast::new(network, plan, rows)),
        }
    }

    /// The rows of the whole batch.
    pub(super) fn rows(&self) -> usize {
        self.share.all
    }

    /// Computes all that this worker's share of some rows adds to the gradient.
    pub(super) fn run(&mut self, network: &Network<B>, plan: &Plan, rows: Rows<B>, key: Key) {
        let (own, draw) = (&rows.numbers[self.share.own.clone()], key.rows_from(self.share.own.start));
        let parts = if rows.labelled { self.visible.len() } else { LABEL };
        let next = rows.next.get(self.share.own.clone()).unwrap_or_default();
        rows.feed.load(&network.backend, &mut self.visible[..parts], [own, next], rows.noise);
        self.incomplete = rows.feed.has_missing_cells(own);
        self.pass_up(network, parts < self.visible.len(), draw.child(0));
        if let Some(contrast) = &mut self.contrast {
            contrast.run(network, plan, draw);
        }
    }

    /// The positive phase. A classifier whose label is free draws it from p(y | x).
    fn pass_up(&mut self, network: &Network<B>, free_label: bool, draw: Draw) {
        if self.incomplete {
            self.complete(network, free_label, draw.child(2));
        }
        if free_label {
            draw_label(network, &mut self.visible, &mut self.inputs, draw.child(0));
        } else if network.classes() > 0 {
            network.up(&self.visible[..LABEL], 1.0, Output::Inputs(&mut self.inputs));
        }
        if let Some(discriminative) = self.discriminative.as_mut().filter(|_| !self.incomplete) {
            discriminative.compute(network, &self.inputs, &self.visible[LABEL], 1.0 + self.generative_weight);
        }
        let output = match &mut self.contrast {
            Some(contrast) => Output::Both {
                means: &mut self.hidden_means,
                samples: &mut contrast.chains.hidden,
                draw: draw.child(1),
            },
            None if self.generative_weight > 0.0 || self.incomplete => Output::Means(&mut self.hidden_means),
            None => return,
        };
        match self.visible.get(LABEL) {
            Some(label) => network.up_from(&self.inputs, Some(label), 1.0, output),
            None => network.up(&self.visible, 1.0, output),
        }
    }

    /// Fills the missing cells. Both completions take the same random numbers, so their difference is less noisy.
    fn complete(&mut self, network: &Network<B>, free_label: bool, draw: Draw) {
        let clamp = self.clamp.as_mut().expect("the data has missing cells");
        std::mem::swap(&mut clamp.cells, &mut self.visible[FEATURES]);
        clamp.complete(network, &mut self.visible, free_label, draw);
        if let Some(discriminative) = &mut self.discriminative {
            clamp.complete(network, &mut discriminative.blind, true, draw);
            network.up(&discriminative.blind[..LABEL], 1.0, Output::Inputs(&mut self.inputs));
            discriminative.compute(network, &self.inputs, &self.visible[LABEL], 0.0);
        }
    }

    /// The positive phase of the generative term, if there is one.
    pub(super) fn statistics(&self) -> Option<Statistics<'_, B>> {
        let weight = self.generative_weight / self.rows() as f32;
        (weight > 0.0).then_some(Statistics { weight, visible: &self.visible, hidden: &self.hidden_means })
    }

    /// The negative phase, if its chains started from this batch.
    pub(super) fn negative_statistics(&self, plan: &Plan) -> Option<Statistics<'_, B>> {
        Some(self.contrast.as_ref()?.statistics(plan, -self.generative_weight / self.rows() as f32))
    }

    /// Adds all but the negative phase.
    pub(super) fn add_to<'a>(&'a self, gradient: &mut Gradient<'a, B>) {
        let (share, label_weight) = (1.0 / self.rows() as f32, 1.0 + self.generative_weight);
        match &self.discriminative {
            Some(discriminative) if self.incomplete => {
                gradient.add(&Statistics {
                    weight: label_weight * share,
                    visible: &self.visible,
                    hidden: &self.hidden_means,
                });
                discriminative.add_to(gradient, &discriminative.blind[FEATURES], 0.0, share);
            }
            Some(discriminative) => discriminative.add_to(gradient, &self.visible[FEATURES], label_weight, share),
            None => self.statistics().iter().for_each(|statistics| gradient.add(statistics)),
        }
    }
}
