//! Checks settings once, and turns them into a [`Plan`] that is known to be valid.

use rbm_core::{Layer, Method, Rule, Unit};

use super::check::{MAX_VALUES, refuse, required};
use super::choices::{InitialBiases, InitialWeights, Objective, Optimizer, Schedule};
use super::fields::Settings;
use super::ladder::{Ladder, Penalties, Rung};
use super::negative::{NegativePlan, SamplerPlan};
use super::shape::Shape;
use crate::error::Error;
use crate::sampling::dropout::Dropout;

/// Complete and valid settings, for one data set.
#[derive(Clone, Debug)]
pub struct Plan {
    /// What it was made from, to be shown and stored. Training reads only the other fields.
    settings: Settings,
    /// If it is the plan of a trial: its ladder, and its number of rows.
    trial: Option<(Ladder, usize)>,
    /// Whether the data is a family of sequences.
    is_family: bool,
    pub(crate) hidden: Layer,
    /// Whether the objective is that of a stack's output, and none of an RBM's.
    pub(crate) is_fine_tuning: bool,
    pub(crate) dropout: Dropout,
    /// Whether the objective has the term log p(y | x).
    pub(crate) is_discriminative: bool,
    /// The weight of log p(x, y), or of log p(x) in a model without labels.
    pub(crate) generative_weight: f32,
    /// The weight of log p(x) on the unlabelled rows of a classifier.
    pub(crate) unlabelled_weight: f32,
    /// The negative phase, if the objective has a generative term.
    pub(crate) negative: Option<NegativePlan>,
    /// The least σ, if σ is learned.
    pub(crate) sigma_floor: Option<f32>,
    pub(crate) epochs: usize,
    pub(crate) batch_size: usize,
    pub(crate) unlabelled_batch_size: usize,
    pub(crate) updates_per_epoch: usize,
    pub(crate) rate: f32,
    decline: Decline,
    optimizer: OptimizerPlan,
    penalties: Penalties,
    /// The share of the run over which the L1 penalty rises to its strength.
    l1_ramp: f32,
    pub(crate) l1_squared: f32,
    pub(crate) sparsity: f32,
    /// The last epochs, whose parameters are averaged.
    pub(crate) averaged_epochs: usize,
    pub(crate) patience: Option<usize>,
    pub(crate) start: Start,
}

/// How the learning rate falls.
#[derive(Clone, Copy, Debug)]
enum Decline {
    Constant,
    Linear,
    Anneal {
        halving_epochs: f32,
    },
    /// Linearly to zero, again and again.
    Cycles {
        updates: u64,
    },
}

#[derive(Clone, Copy, Debug)]
enum OptimizerPlan {
    Plain,
    /// The momentum is `initial` before the epoch `from`, and `later` from then on.
    Momentum {
        initial: f32,
        later: f32,
        from: usize,
    },
    Adam,
}

/// The first parameters, where no initial model gives them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Start {
    pub weights: InitialWeights,
    pub scale: f32,
    pub biases: InitialBiases,
    pub hidden_bias: f32,
}

/// In fine-tuning, the weight decay starts after one of so many parts of the run.
const PARTS_BEFORE_DECAY: u64 = 10;

impl OptimizerPlan {
    fn new(settings: &Settings) -> Result<Self, Error> {
        let initial = settings.initial_momentum.unwrap_or(0.0);
        let later = settings.momentum.unwrap_or(0.0);
        Ok(match required("optimizer", settings.optimizer)? {
            Optimizer::Adam => Self::Adam,
            Optimizer::Sgd if initial + later == 0.0 => Self::Plain,
            Optimizer::Sgd => Self::Momentum { initial, later, from: settings.momentum_from.unwrap_or(1) },
        })
    }
}

/// The hidden layer, if it suits the data and any initial model.
fn hidden_layer(settings: &Settings, shape: &Shape) -> Result<Layer, Error> {
    let count = required("hidden", settings.hidden)?;
    let unit = Unit::from(required("hidden-units", settings.hidden_units)?);
    let layer = Layer::new(unit, count);
    match shape.initial {
        Some((initial, _)) if initial != count => {
            refuse(&format!("<hidden> is {count}, but the initial model has {initial} hidden units"))
        }
        Some((_, initial)) if initial != unit => refuse("<hidden-units> differs from the initial model's"),
        _ if shape.gaussian && !layer.is_discrete() => refuse(
            "<hidden-units> must be binary for Gaussian columns, since Z may be infinite when both layers are unbounded; \
             or set <units> to binary",
        ),
        _ => Ok(layer),
    }
}

impl Plan {
    /// From settings that are complete. With `one_batch`, all the rows are one batch whatever the batch size.
    pub(crate) fn new(settings: Settings, shape: &Shape, one_batch: bool) -> Result<Self, Error> {
        settings.check()?;
        settings.check_relevance(shape)?;
        let objective = (!shape.is_stack).then(|| required("objective", settings.objective)).transpose()?;
        let most_rows = if one_batch { usize::MAX } else { required("batch-size", settings.batch_size)? };
        let batch_size = most_rows.min(shape.rows);
        // An epoch need not see the unlabelled rows more than once.
        let unlabelled_batch_size = most_rows.min(shape.unlabelled_rows.div_ceil(shape.rows.div_ceil(batch_size)));
        let plan = Self {
            hidden: hidden_layer(&settings, shape)?,
            is_fine_tuning: shape.is_stack,
            dropout: Dropout { input: settings.input_dropout.unwrap_or(0.0), hidden: settings.dropout.unwrap_or(0.0) },
            is_discriminative: objective.is_some_and(|objective| objective != Objective::Generative),
            generative_weight: if objective == Some(Objective::Generative) {
                1.0
            } else {
                settings.alpha.unwrap_or(0.0)
            },
            unlabelled_weight: settings.beta.unwrap_or(0.0),
            negative: settings.is_generative().then(|| NegativePlan::new(&settings)).transpose()?,
            sigma_floor: settings.noise_floor.filter(|&floor| floor < 1.0),
            epochs: required("epochs", settings.epochs)?,
            batch_size,
            unlabelled_batch_size: if settings.beta > Some(0.0) { unlabelled_batch_size } else { 0 },
            trial: None,
            is_family: shape.family().is_some(),
            updates_per_epoch: shape.rows.div_ceil(batch_size),
            rate: required("learning-rate", settings.learning_rate)?,
            decline: match required("schedule", settings.schedule)? {
                Schedule::Constant => Decline::Constant,
                Schedule::Linear => Decline::Linear,
                Schedule::Anneal => Decline::Anneal { halving_epochs: required("anneal-time", settings.anneal_time)? },
            },
            optimizer: OptimizerPlan::new(&settings)?,
            penalties: Penalties { l1: settings.l1.unwrap_or(0.0), l2: settings.weight_decay.unwrap_or(0.0) },
            l1_ramp: settings.l1_ramp.unwrap_or(0.0),
            l1_squared: settings.l1_squared.unwrap_or(0.0),
            sparsity: settings.sparsity.unwrap_or(0.0),
            averaged_epochs: settings.average.unwrap_or(0),
            patience: settings.patience,
            // An initial model leaves these unset, though it may gain a label.
            start: Start {
                weights: settings.initial_weights.unwrap_or(InitialWeights::Normal),
                scale: settings.initial_scale.unwrap_or(0.01),
                biases: settings.initial_biases.unwrap_or(InitialBiases::Data),
                hidden_bias: settings.initial_hidden_bias.unwrap_or(0.0),
            },
            settings,
        };
        plan.check_size(shape.visible + shape.classes)?;
        Ok(plan)
    }

    fn check_size(&self, visible: usize) -> Result<(), Error> {
        let hidden = self.hidden.width();
        let chains = self.negative.map_or(0, |negative| negative.chains(0));
        let sizes = [
            ("hidden", hidden, visible),
            ("batch-size", self.batch_size, visible + hidden),
            ("chains", chains, visible + hidden),
        ];
        match sizes.into_iter().find(|&(_, count, width)| count.saturating_mul(width) > MAX_VALUES) {
            Some((key, count, width)) => {
                refuse(&format!("<{key}> is too large: {count} × {width} values are over the limit of {MAX_VALUES}"))
            }
            None => Ok(()),
        }
    }

    /// The trial of this plan, on so many of its rows: a cycle for each rung of the ladder.
    pub(crate) fn trial(self, ladder: Ladder, rows: usize) -> Self {
        let batch_size = self.batch_size.min(rows);
        let updates_per_epoch = rows.div_ceil(batch_size);
        let per_cycle = self.updates().div_ceil((ladder.cycles_per_run() * updates_per_epoch) as u64) as usize;
        Self {
            epochs: per_cycle * ladder.rungs(),
            trial: Some((ladder, rows)),
            decline: Decline::Cycles { updates: (per_cycle * updates_per_epoch) as u64 },
            batch_size,
            updates_per_epoch,
            ..self
        }
    }

    /// A trial is judged after each of its cycles, which has so many epochs.
    pub(crate) fn epochs_per_cycle(&self) -> usize {
        self.epochs / self.ladder().map_or(1, Ladder::rungs)
    }

    /// Its ladder, if it is the plan of a trial.
    pub(crate) fn ladder(&self) -> Option<Ladder> {
        self.trial.map(|(ladder, _)| ladder)
    }

    /// What a trial changes in the given update.
    fn rung(&self, update: u64) -> Rung {
        let cycle = (update / self.updates_per_epoch as u64) as usize / self.epochs_per_cycle();
        self.trial.map_or_else(Rung::default, |(ladder, rows)| ladder.rung(cycle, rows))
    }

    /// The weight of the generative term in the given update.
    pub(crate) fn generative_weight_in(&self, update: u64) -> f32 {
        self.rung(update).alpha.unwrap_or(self.generative_weight)
    }

    /// The settings, with every default that applies filled in.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The number of updates, unless training stops early.
    pub fn updates(&self) -> u64 {
        self.epochs as u64 * self.updates_per_epoch as u64
    }

    /// Whether the rows that have missing cells are put together. The checkpoints of format 1 are literal, and go on in the
    /// order that they began.
    pub(crate) fn groups_incomplete_rows(&self) -> bool {
        self.settings.literal != Some(true)
    }

    /// Whether the model is tilted to give each cluster its share.
    pub(crate) fn is_tilted(&self) -> bool {
        self.negative.is_some_and(|negative| matches!(negative.sampler, SamplerPlan::RestartedChains { .. }))
    }

    /// The many clusters of a family drift back at once, so that each tilt before the last would only blur them.
    pub(crate) fn is_tilted_on_the_way(&self) -> bool {
        self.is_tilted() && !self.is_family
    }

    /// Whether the result of any of the first so many updates joins the average.
    pub(crate) fn averages_within(&self, updates: u64) -> bool {
        self.averaged_epochs > 0 && updates > self.average_from()
    }

    /// The first update, counted from 0, whose result joins the average.
    fn average_from(&self) -> u64 {
        self.epochs.saturating_sub(self.averaged_epochs) as u64 * self.updates_per_epoch as u64
    }

    /// The rule of the given update, counted from 0, with the penalties of the weights.
    pub(crate) fn rule(&self, update: u64) -> Rule {
        let epoch = (update / self.updates_per_epoch as u64) as usize + 1;
        let share = match self.decline {
            Decline::Constant => 1.0,
            Decline::Linear => (1.0 - update as f64 / self.updates() as f64) as f32,
            Decline::Cycles { updates } => 1.0 - (update % updates) as f32 / updates as f32,
            Decline::Anneal { halving_epochs } => 1.0 / (1.0 + (epoch - 1) as f32 / halving_epochs),
        };
        let method = match self.optimizer {
            OptimizerPlan::Plain => Method::Plain,
            OptimizerPlan::Momentum { initial, later, from } => {
                Method::Momentum(if epoch < from { initial } else { later })
            }
            OptimizerPlan::Adam => Method::Adam { update: update + 1 },
        };
        let mean_share = 1.0 / (update.saturating_sub(self.average_from()) + 1) as f32;
        let Penalties { l1, l2 } = self.rung(update).penalties.unwrap_or_else(|| {
            let risen = (update + 1) as f32 / (self.l1_ramp * self.updates() as f32);
            Penalties { l1: self.penalties.l1 * risen.min(1.0).powi(2), ..self.penalties }
        });
        // Until a signal passes through every layer, the decay would be all the gradient that Adam sees.
        let l2 = if self.is_fine_tuning && update < self.updates() / PARTS_BEFORE_DECAY { 0.0 } else { l2 };
        Rule { method, mean_share, l1, l2, ..Rule::plain(self.rate * share) }
    }
}
