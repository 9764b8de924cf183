//! Which settings go to which phase of a stack's training, and the defaults of those phases.
//!
//! The last phase is the fine-tuning, or without one the top RBM. Every RBM before it is pre-trained.

use super::check::refuse;
use super::choices::{FineTune, HiddenUnits, Layers, Optimizer, Sampler};
use super::fields::Settings;
use super::shape::Shape;
use crate::error::Error;
use crate::model::rbm::Rbm;
use crate::numbers::tidy;

/// A layer is pre-trained until it has seen so many rows.
const ROWS_SEEN_IN_PRETRAINING: usize = 500_000;
const MOST_PRETRAINING_EPOCHS: usize = 200;
/// Fine-tuning sees each row so many times, within these numbers of rows.
const FINE_TUNING_EPOCHS: usize = 100;
const ROWS_SEEN_IN_FINE_TUNING: [usize; 2] = [100_000, 2_000_000];
const MOST_FINE_TUNING_EPOCHS: usize = 1000;
const MOST_FINE_TUNING_RATE: f32 = 0.025;

/// Defines a method that moves some fields out of the settings.
macro_rules! take {
    ($(#[$about:meta])* $name:ident: $($field:ident),*) => {
        $(#[$about])*
        fn $name(&mut self) -> Self {
            Self { $($field: self.$field.take(),)* ..Self::default() }
        }
    };
}

impl Settings {
    /// The settings of a single RBM, if these describe a stack that is no more than one.
    pub(crate) fn as_single_rbm(&self, classes: usize) -> Option<Self> {
        let [hidden] = self.layers.as_ref()?.0[..] else { return None };
        let is_tuned = self.fine_tune.map_or(classes > 0, |fine_tune| fine_tune != FineTune::None);
        (!is_tuned && hidden > 0 && self.hidden.or(self.pretrain_epochs).is_none()).then(|| Self {
            layers: None,
            fine_tune: None,
            hidden: Some(hidden),
            ..self.clone()
        })
    }

    take! {
        /// Those that say what the columns are, which only the first layer sees.
        take_those_of_columns: units, standardize, noise_floor, literal, reweight
    }
    take! {
        /// Those that only an RBM's own training has.
        take_those_of_rbms: sampler, steps, negative, chains, temperatures, lifetime, centered, sparsity, l1_squared,
        initial_weights, initial_scale, initial_biases, initial_hidden_bias
    }
    take! {
        /// Those that say what the stack is, and which rows it holds out.
        take_those_of_stack: layers, fine_tune, pretrain_epochs, hidden_units, validation, holdout
    }
}

/// The checked settings of a stack.
pub(crate) struct Phases {
    pub sizes: Vec<usize>,
    pub fine_tune: FineTune,
    of_stack: Settings,
    of_columns: Settings,
    /// With fine-tuning, those that every layer takes.
    of_rbms: Settings,
    of_last: Settings,
}

impl Phases {
    /// From the user's settings, once they say which of so many `rows` are held out.
    pub(crate) fn new(
        mut settings: Settings,
        rows: usize,
        classes: usize,
        initial: Option<&Rbm>,
    ) -> Result<Self, Error> {
        let kept = Vec::from_iter(initial.into_iter().flat_map(Rbm::layers));
        let kept_sizes = Vec::from_iter(kept.iter().map(|layer| layer.hidden()));
        let sizes = settings.layers.get_or_insert_with(|| Layers(kept_sizes.clone())).0.clone();
        let usual = match initial {
            _ if classes > 0 => FineTune::Classifier,
            Some(initial) if !initial.stack.decoder.is_empty() => FineTune::Autoencoder,
            _ => FineTune::None,
        };
        let fine_tune = *settings.fine_tune.get_or_insert(usual);
        let has_code = fine_tune == FineTune::Autoencoder && sizes.len() > 1;
        let usual = if has_code { HiddenUnits::Gaussian } else { HiddenUnits::Binary };
        let kept_top = kept.get(sizes.len() - 1).and_then(|top| HiddenUnits::of(top.hidden_unit));
        let top = *settings.hidden_units.get_or_insert(kept_top.unwrap_or(usual));
        let is_tuned = settings.is_fine_tuning();
        let is_pretrained = sizes.len() > kept.len() + usize::from(!is_tuned);
        if is_pretrained {
            settings
                .pretrain_epochs
                .get_or_insert(ROWS_SEEN_IN_PRETRAINING.div_ceil(rows).min(MOST_PRETRAINING_EPOCHS));
        }
        let of_stack = settings.take_those_of_stack();
        let of_columns = settings.take_those_of_columns();
        let of_rbms = if is_tuned { settings.take_those_of_rbms() } else { Settings::default() };
        let is_binary = |layer: &&Rbm| HiddenUnits::of(layer.hidden_unit) == Some(HiddenUnits::Binary);
        match () {
            () if settings.hidden.is_some() => {
                refuse("<hidden> is for a single RBM: <layers> gives the sizes of a stack")
            }
            () if !sizes.starts_with(&kept_sizes) => {
                refuse(&format!("<layers> must start with the initial model's, {kept_sizes:?}"))
            }
            () if kept_top.is_some_and(|kept| kept != top) => refuse("<hidden-units> differs from the initial model's"),
            () if !kept.iter().take(sizes.len() - 1).all(is_binary) => {
                refuse("<layers> can only be added on binary hidden units")
            }
            () if !is_tuned && kept.len() == sizes.len() => {
                refuse("the initial stack has all its layers: give <fine-tune>, or more <layers>")
            }
            () if !is_tuned && initial.is_some_and(|own| own.stack.is_fine_tuned()) => {
                refuse("the initial stack is fine-tuned, and so can no longer model the data: give <fine-tune>")
            }
            () if fine_tune == FineTune::Classifier && classes == 0 => {
                refuse("<fine-tune> needs labels for a classifier")
            }
            () if fine_tune == FineTune::Autoencoder && (classes > 0 || settings.labels == Some(true)) => {
                refuse("<fine-tune> takes no labels for an autoencoder: ignore the label's column to leave it out")
            }
            () if is_tuned && matches!(top, HiddenUnits::Relu | HiddenUnits::Drelu) => {
                refuse("<hidden-units> must be binary or gaussian in a stack that is fine-tuned")
            }
            () if is_tuned && sizes.len() == 1 && top != HiddenUnits::Binary && settings.dropout > Some(0.0) => {
                refuse("<dropout> needs binary hidden units")
            }
            () if is_tuned && (settings.objective.is_some() || settings.alpha.or(settings.beta).is_some()) => refuse(
                "<objective>, <alpha> and <beta> are those of an RBM: set <fine-tune> to none, to give its top layer the label",
            ),
            () if !is_pretrained && (of_stack.pretrain_epochs.is_some() || of_rbms != Settings::default()) => {
                refuse("<pretrain-epochs> and the settings of an RBM's sampler and start need a layer to pre-train")
            }
            () => Ok(Self { sizes, fine_tune, of_stack, of_columns, of_rbms, of_last: settings }),
        }
    }

    /// Whether the layer at this place is the last phase, and so has any label.
    pub(crate) fn ends_with(&self, place: usize) -> bool {
        self.fine_tune == FineTune::None && place + 1 == self.sizes.len()
    }

    /// Whether the layers before the last phase keep their random weights.
    pub(crate) fn skips_pretraining(&self) -> bool {
        self.of_stack.pretrain_epochs == Some(0)
    }

    /// Those of the layer at this place, from 0.
    pub(crate) fn of_layer(&self, place: usize) -> Settings {
        let hidden_units = if place + 1 == self.sizes.len() { self.of_stack.hidden_units } else { None };
        let mut own = Settings { hidden: Some(self.sizes[place]), hidden_units, ..Settings::default() };
        if place == 0 {
            own = own.or(&self.of_columns);
        }
        if self.ends_with(place) {
            return own.or(&self.of_last);
        }
        let rbms = &self.of_rbms;
        let names_a_sampler = rbms.chains.or(rbms.temperatures).or(rbms.lifetime).is_some();
        own.or(rbms).or(&Settings {
            epochs: self.of_stack.pretrain_epochs.map(|epochs| epochs.max(1)),
            sampler: (!names_a_sampler).then_some(Sampler::Cd),
            // The layers' weights must not be alike, and a recipe file holds signed integers.
            seed: Some((self.seed() + place as u64 + 1) % (1 << 63)),
            ..Settings::default()
        })
    }

    fn seed(&self) -> u64 {
        self.of_last.seed.unwrap_or(0)
    }

    pub(crate) fn of_fine_tuning(&self) -> Settings {
        let Settings { fine_tune, validation, holdout, .. } = self.of_stack;
        Settings { fine_tune, validation, holdout, ..self.of_last.clone() }
    }

    /// Those that repeat the whole run.
    pub(crate) fn of_run(&self) -> Settings {
        self.with_last(self.of_last.clone())
    }

    /// Those that repeat the whole run, given the complete ones of its `last` phase.
    pub(crate) fn with_last(&self, last: Settings) -> Settings {
        self.of_stack.clone().or(&self.of_columns).or(&self.of_rbms).or(&Settings { hidden: None, ..last })
    }
}

/// Fills in those settings that differ in fine-tuning, before any others are.
pub(super) fn choose_fine_tuning(settings: &mut Settings, shape: &Shape) {
    let [fewest, most] = ROWS_SEEN_IN_FINE_TUNING;
    let rows_seen = (FINE_TUNING_EPOCHS * shape.rows).clamp(fewest, most);
    settings.epochs.get_or_insert(rows_seen.div_ceil(shape.rows).clamp(3, MOST_FINE_TUNING_EPOCHS));
    if settings.usual_optimizer(false) == Optimizer::Adam {
        settings.optimizer = Some(Optimizer::Adam);
        // Adam moves every weight alike, and so moves an input the further, the more units feed it.
        let rate = if shape.classes > 0 { 0.1 } else { 0.06 } / (shape.widest as f32).sqrt();
        settings.learning_rate.get_or_insert(tidy(rate.min(MOST_FINE_TUNING_RATE)));
    }
    if shape.classes > 0 && !shape.is_labelled_table() {
        settings.dropout.get_or_insert(0.2);
        settings.input_dropout.get_or_insert(0.2);
    }
}
