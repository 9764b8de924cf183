//! The positive phase of each objective: what a batch of data adds to the gradient.

use rbm_core::{Backend, Combine, Draw, Form, Key, Output};

use super::backpropagation::Backpropagation;
use super::discriminative::Discriminative;
use super::feed::Feed;
use super::gradient::{Gradient, Statistics};
use super::sigma::SigmaTerm;
use super::team::Share;
use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::Role;
use crate::sampling::clamped::Clamp;
use crate::sampling::dropout::{Dropout, Masks};
use crate::sampling::gibbs::{Chains, LabelUpdate};

/// The kinds of batch. An update has a full or a short one, and may have an unlabelled one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum BatchKind {
    Full,
    /// The last of an epoch.
    Short,
    /// Rows of a classifier that have no label.
    Unlabelled,
}

/// What a sampler may know of a batch.
#[derive(Clone)]
pub(super) struct BatchShape {
    pub kind: BatchKind,
    pub share: Share,
    /// The weight of the batch's generative term.
    pub generative_weight: f32,
    pub dropout: Dropout,
}

impl BatchShape {
    /// The random numbers of this worker's rows, in the update with this key.
    pub(super) fn draw(&self, key: Key) -> Draw {
        key.child(u64::from(self.kind == BatchKind::Unlabelled)).rows_from(self.share.own.start)
    }

    /// Room for an RBM's masks of this worker's rows.
    pub(super) fn masks<B: Backend>(&self, network: &Network<B>) -> Masks<B> {
        Masks::new(
            &*network.backend,
            self.dropout,
            self.share.own.len(),
            [network.layer(Role::Features).width(), network.hidden()],
        )
    }

    /// The random numbers of its masks, in the update with this key.
    pub(super) fn draw_of_masks(&self, key: Key) -> Draw {
        self.draw(key).child(0).child(3)
    }

    /// The weight of one row in the generative term.
    pub(super) fn row_weight(&self) -> f32 {
        self.generative_weight / self.share.all as f32
    }
}

/// The rows of one batch.
pub(super) struct BatchRows<'a, B: Backend> {
    pub feed: &'a Feed<'a, B>,
    pub numbers: &'a [usize],
    /// The rows of the batch after it, as far as they are known.
    pub next: &'a [usize],
    /// log σ, if the feed leaves the features to be divided by σ.
    pub log_sigma: Option<&'a B::Matrix>,
}

/// The workspace for batches of one kind.
pub(super) struct Batch<B: Backend> {
    pub shape: BatchShape,
    /// x⁰ and y⁰, and in place of the hidden states their means ĥ⁰.
    data: Chains<B>,
    /// In an upper layer of a stack, the rows in each layer below.
    below: Vec<B::States>,
    discriminative: Option<Discriminative<B>>,
    /// In fine-tuning, which has no other term.
    backpropagation: Option<Backpropagation<B>>,
    masks: Masks<B>,
    /// Made for the first rows that have missing cells.
    clamp: Option<Clamp<B>>,
    /// Whether the rows in hand have any.
    is_incomplete: bool,
}

impl<B: Backend> Batch<B> {
    pub(super) fn new(network: &Network<B>, feed: &Feed<B>, shape: BatchShape, is_discriminative: bool) -> Self {
        let rows = shape.share.own.len();
        let is_stack = network.stack.is_fine_tuned();
        Self {
            backpropagation: is_stack.then(|| Backpropagation::new(network, rows, shape.dropout)),
            masks: if is_stack { Masks::NONE } else { shape.masks(network) },
            shape,
            data: Chains::new(network, rows),
            below: feed.room_below(rows),
            discriminative: is_discriminative.then(|| Discriminative::new(network, rows)),
            clamp: None,
            is_incomplete: false,
        }
    }

    /// x⁰.
    pub(super) fn features(&self) -> &B::States {
        &self.data.visible.states().features
    }

    /// Computes all that this worker's share of some rows adds to the gradient. It leaves a draw of their hidden
    /// units in any `sample`.
    pub(super) fn run(
        &mut self,
        network: &Network<B>,
        rows: BatchRows<B>,
        mut sample: Option<&mut B::States>,
        key: Key,
    ) -> Result<(), Error> {
        let draw = self.shape.draw(key).child(0);
        self.load(network, rows)?;
        let backend = &*network.backend;
        if let Some(backpropagation) = &mut self.backpropagation {
            let visible = &mut self.data.visible;
            if self.is_incomplete {
                network.fill_with_means(visible.part_mut(Role::Features))?;
            }
            backpropagation.run(network, &visible.states().features, self.shape.draw_of_masks(key));
            return Ok(());
        }
        self.masks.draw(backend, self.shape.draw_of_masks(key));
        if self.is_incomplete {
            self.complete(network, draw.child(2))?;
        }
        let Chains { visible, hidden: means, .. } = &mut self.data;
        self.masks.features.iter().for_each(|mask| mask.apply(backend, visible.part_mut(Role::Features)));
        if self.shape.kind == BatchKind::Unlabelled {
            visible.draw_label(network, draw.child(0));
        }
        if let Some(discriminative) = self.discriminative.as_mut().filter(|_| !self.is_incomplete) {
            discriminative.compute(network, visible, 1.0 + self.shape.generative_weight, self.masks.hidden.as_ref());
        }
        if self.shape.generative_weight > 0.0 || self.is_incomplete {
            let output = match sample.as_deref_mut() {
                Some(samples) => Output::Both { means: &mut *means, samples, draw: draw.child(1) },
                None => Output::Means(&mut *means),
            };
            visible.pass_up_for_gradient(network, 1.0, output);
            if let Some(mask) = &self.masks.hidden {
                sample.into_iter().chain([means]).for_each(|states| mask.apply(backend, states));
            }
        }
        Ok(())
    }

    fn load(&mut self, network: &Network<B>, rows: BatchRows<B>) -> Result<(), Error> {
        let backend = &*network.backend;
        let own = &rows.numbers[self.shape.share.own.clone()];
        let next = rows.next.get(self.shape.share.own.clone()).unwrap_or_default();
        let visible = &mut self.data.visible;
        rows.feed.load_features(backend, (visible.part_mut(Role::Features), &mut self.below), [own, next])?;
        if let Some(log_sigma) = rows.log_sigma {
            backend.combine(visible.part_mut(Role::Features).plain_mut(), Combine::DivideByExp, log_sigma);
        }
        if network.classes() > 0 && self.shape.kind != BatchKind::Unlabelled {
            rows.feed.load(backend, Role::Label, visible.part_mut(Role::Label), [own, next]);
        }
        if let Some(labels) = self.backpropagation.as_mut().and_then(|own| own.labels.as_mut()) {
            rows.feed.load(backend, Role::Label, labels, [own, next]);
        }
        self.is_incomplete = rows.feed.has_missing_cells(own);
        Ok(())
    }

    /// Fills the missing cells. Both completions take the same random numbers, so their difference is less noisy.
    fn complete(&mut self, network: &Network<B>, draw: Draw) -> Result<(), Error> {
        let rows = self.data.visible.rows;
        let clamp = self.clamp.get_or_insert_with(|| Clamp::new(network, rows));
        std::mem::swap(&mut clamp.cells, self.data.visible.part_mut(Role::Features));
        let label =
            if self.shape.kind == BatchKind::Unlabelled { LabelUpdate::GivenFeatures } else { LabelUpdate::Clamped };
        clamp.complete(network, &mut self.data, label, draw)?;
        if let Some(discriminative) = &mut self.discriminative {
            let mut label_free = discriminative.label_free.take().unwrap_or_else(|| Chains::new(network, rows));
            clamp.complete(network, &mut label_free, LabelUpdate::GivenFeatures, draw)?;
            self.masks
                .features
                .iter()
                .for_each(|mask| mask.apply(&network.backend, label_free.visible.part_mut(Role::Features)));
            discriminative.compute(network, &mut label_free.visible, 0.0, self.masks.hidden.as_ref());
            discriminative.label_free = Some(label_free);
        }
        Ok(())
    }

    fn statistics_with(&self, weight: f32) -> Statistics<'_, B> {
        let Chains { visible, hidden, .. } = &self.data;
        Statistics { weight, visible: visible.states(), hidden, inputs: visible.inputs() }
    }

    /// The positive phase of the generative term, if there is one.
    pub(super) fn statistics(&self) -> Option<Statistics<'_, B>> {
        (self.shape.generative_weight > 0.0).then(|| self.statistics_with(self.shape.row_weight()))
    }

    /// What [`Self::add_to`] adds to the other gradients, for that of log σ.
    pub(super) fn sigma_terms(&self) -> Vec<SigmaTerm<'_, B>> {
        let share = 1.0 / self.shape.share.all as f32;
        let Some(Discriminative { label_free, by_row, .. }) = &self.discriminative else {
            return self.statistics().iter().map(SigmaTerm::of_phase).collect();
        };
        let term = |weight, features| SigmaTerm { weight, features, hidden_weight: -share, hidden: by_row };
        match label_free.as_ref().filter(|_| self.is_incomplete) {
            Some(label_free) => {
                let labelled = self.statistics_with(share + self.shape.row_weight());
                vec![SigmaTerm::of_phase(&labelled), term(-share, &label_free.visible.states().features)]
            }
            None => vec![term(self.shape.row_weight(), self.features())],
        }
    }

    /// In fine-tuning, adds to the gradient of the RBM of the pass at this `place`.
    pub(super) fn add_pass_to<'a: 'n, 'n>(&'a self, gradient: &mut Gradient<'a, 'n, B>, place: usize) {
        if let Some(backpropagation) = &self.backpropagation {
            backpropagation.add_to(gradient, place, self.features(), 1.0 / self.shape.share.all as f32);
        }
    }

    /// Adds all but the negative phase.
    pub(super) fn add_to<'a: 'n, 'n>(&'a self, gradient: &mut Gradient<'a, 'n, B>) {
        let share = 1.0 / self.shape.share.all as f32;
        let label_weight = 1.0 + self.shape.generative_weight;
        self.add_pass_to(gradient, 0);
        match &self.discriminative {
            Some(discriminative @ Discriminative { label_free: Some(label_free), .. }) if self.is_incomplete => {
                gradient.add(&self.statistics_with(label_weight * share));
                discriminative.add_to(gradient, &label_free.visible.states().features, 0.0, share);
            }
            Some(discriminative) => discriminative.add_to(gradient, self.features(), label_weight, share),
            None => self.statistics().iter().for_each(|statistics| gradient.add(statistics)),
        }
    }
}
