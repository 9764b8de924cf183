//! Checks settings once, and turns them into a [`Plan`] that is known to be valid.

use std::fmt::Display;

use rbm_core::{Method, Rule};

use crate::defaults::{self, Shape};
use crate::{Amount, Error, Negative, Objective, Optimizer, Sampler, Schedule, Settings};

/// The most values that are held whole, as in a weight matrix or a batch of states: 4 GB.
pub const MAX_VALUES: usize = 1_000_000_000;

/// Complete and valid settings, for one data set.
#[derive(Clone, Debug)]
pub struct Plan {
    settings: Settings,
    pub(crate) objective: Objective,
    /// The weight of log p(x, y), or of log p(x) in a model without labels.
    pub(crate) generative_weight: f32,
    /// The weight of log p(x) on the unlabelled rows of a classifier.
    pub(crate) unlabelled_weight: f32,
    pub(crate) hidden: usize,
    pub(crate) epochs: usize,
    pub(crate) batch_size: usize,
    pub(crate) unlabelled_batch_size: usize,
    pub(crate) updates_per_epoch: usize,
    pub(crate) steps: usize,
    pub(crate) negative: Negative,
}

fn refuse<T>(message: String) -> Result<T, Error> {
    Err(Error::Setting(message))
}

fn require<T: Copy + Display>(
    name: &str,
    value: Option<T>,
    wanted: &str,
    holds: impl Fn(T) -> bool,
) -> Result<(), Error> {
    match value {
        Some(value) if !holds(value) => refuse(format!("{name} must be {wanted}, not {value}")),
        _ => Ok(()),
    }
}

impl Settings {
    /// Checks each value against its range.
    pub fn check(&self) -> Result<(), Error> {
        let counts = [
            ("hidden", self.hidden),
            ("epochs", self.epochs),
            ("batch-size", self.batch_size),
            ("momentum-from", self.momentum_from),
            ("steps", self.steps),
            ("chains", self.chains),
            ("patience", self.patience),
        ];
        for (name, count) in counts {
            require(name, count, &format!("from 1 to {MAX_VALUES}"), |count| (1..=MAX_VALUES).contains(&count))?;
        }
        require("temperatures", self.temperatures, "from 2 to 1000", |count| (2..=1000).contains(&count))?;
        for (name, value) in [
            ("learning-rate", self.learning_rate),
            ("anneal-time", self.anneal_time),
            ("initial-scale", self.initial_scale),
        ] {
            require(name, value, "a number above 0", |value| value > 0.0 && value.is_finite())?;
        }
        let weights = [
            ("alpha", self.alpha),
            ("beta", self.beta),
            ("weight-decay", self.weight_decay),
            ("l1", self.l1),
            ("sparsity", self.sparsity),
        ];
        for (name, value) in weights {
            require(name, value, "0 or a number above it", |value| value >= 0.0 && value.is_finite())?;
        }
        for (name, value) in [("momentum", self.momentum), ("initial-momentum", self.initial_momentum)] {
            require(name, value, "at least 0 and below 1", |value| (0.0..1.0).contains(&value))?;
        }
        require("noise-floor", self.noise_floor, "above 0 and at most 1", |share| share > 0.0 && share <= 1.0)?;
        require("initial-hidden-bias", self.initial_hidden_bias, "a number", f32::is_finite)?;
        if let Some(Amount::Fraction(share)) = self.validation {
            require("validation", Some(share), "a whole number of rows or a fraction below 1", |share| {
                (0.0..1.0).contains(&share)
            })?;
        }
        // A recipe file holds signed integers.
        require("seed", self.seed, &format!("at most {}", i64::MAX), |seed| i64::try_from(seed).is_ok())
    }

    /// Whether the objective has a generative term, and so runs Gibbs chains.
    pub fn is_generative(&self) -> bool {
        self.objective == Some(Objective::Generative) || self.alpha > Some(0.0) || self.beta > Some(0.0)
    }

    /// Refuses a setting that the others, or the data, would leave with no effect.
    fn check_relevance(&self, shape: &Shape) -> Result<(), Error> {
        let persistent = matches!(self.sampler, Some(Sampler::Pcd | Sampler::Pt));
        let chains = "an objective that runs Gibbs chains: generative, or hybrid with alpha above 0";
        let (sgd, fresh) = (self.optimizer == Some(Optimizer::Sgd), "a fresh start, without an initial model");
        let needs = [
            ("this objective", self.objective != Some(Objective::Generative), shape.classes > 0, "labels"),
            (
                "alpha",
                self.alpha.is_some(),
                self.objective == Some(Objective::Hybrid),
                "the hybrid objective, and labels",
            ),
            ("labels", self.labels == Some(true), shape.classes > 0, "data that has labels"),
            ("beta", self.beta.is_some(), shape.unlabelled_rows > 0, "some rows with a label and some without"),
            (
                "noise-floor",
                self.noise_floor.is_some(),
                shape.standardized && self.is_generative(),
                "standardized Gaussian columns and a generative term",
            ),
            ("standardize", self.standardize == Some(false), shape.gaussian, "Gaussian columns"),
            (
                "holdout",
                self.holdout.is_some(),
                self.validation.is_some() && shape.validation_rows > 0,
                "rows to hold out of the training data, and so no validation file",
            ),
            ("sampler", self.sampler.is_some(), self.is_generative(), chains),
            ("steps", self.steps.is_some(), self.is_generative(), chains),
            ("centered", self.centered.is_some(), self.is_generative(), chains),
            ("negative", self.negative.is_some(), self.sampler == Some(Sampler::Cd), "the cd sampler"),
            ("chains", self.chains.is_some(), persistent, "the pcd or pt sampler"),
            ("temperatures", self.temperatures.is_some(), self.sampler == Some(Sampler::Pt), "the pt sampler"),
            ("momentum", self.momentum.or(self.initial_momentum).is_some(), sgd, "the sgd optimizer"),
            ("initial-momentum", self.initial_momentum.is_some(), self.momentum_from.is_some(), "momentum-from"),
            ("momentum-from", self.momentum_from.is_some(), self.initial_momentum.is_some(), "initial-momentum"),
            (
                "momentum-from",
                self.momentum_from.is_some(),
                (Some(2)..=self.epochs).contains(&self.momentum_from),
                "to be an epoch from the second to the last",
            ),
            ("anneal-time", self.anneal_time.is_some(), self.schedule == Some(Schedule::Anneal), "the anneal schedule"),
            ("patience", self.patience.is_some(), shape.validation_rows > 0, "validation rows"),
            ("initial-weights", self.initial_weights.is_some(), shape.initial_hidden.is_none(), fresh),
            ("initial-scale", self.initial_scale.is_some(), shape.initial_hidden.is_none(), fresh),
            ("initial-hidden-bias", self.initial_hidden_bias.is_some(), shape.initial_hidden.is_none(), fresh),
            ("initial-biases", self.initial_biases.is_some(), shape.initial_hidden.is_none(), fresh),
        ];
        match needs.into_iter().find(|&(_, set, met, _)| set && !met) {
            Some((name, _, _, need)) => refuse(format!("{name} needs {need}")),
            None => Ok(()),
        }
    }
}

impl Plan {
    pub(crate) fn new(settings: Settings, shape: &Shape, one_batch: bool) -> Result<Self, Error> {
        let settings = defaults::complete(settings, shape);
        settings.check_relevance(shape)?;
        let complete = |count: Option<usize>| count.expect("the defaults fill it");
        let most_rows = if one_batch { usize::MAX } else { complete(settings.batch_size) };
        let (hidden, batch_size) = (complete(settings.hidden), most_rows.min(shape.rows));
        if let Some(initial) = shape.initial_hidden.filter(|&initial| initial != hidden) {
            return refuse(format!("hidden is {hidden}, but the initial model has {initial} hidden units"));
        }
        let (visible, chains) =
            (shape.visible + shape.classes, settings.chains.unwrap_or(0) * settings.temperatures.unwrap_or(1));
        for (name, count, width) in [
            ("hidden", hidden, visible),
            ("batch-size", batch_size, visible + hidden),
            ("chains", chains, visible + hidden),
        ] {
            if count.saturating_mul(width) > MAX_VALUES {
                return refuse(format!(
                    "{name} is too large: {count} × {width} values are over the limit of {MAX_VALUES}"
                ));
            }
        }
        let objective = settings.objective.expect("the defaults fill it");
        Ok(Self {
            objective,
            generative_weight: if objective == Objective::Generative { 1.0 } else { settings.alpha.unwrap_or(0.0) },
            unlabelled_weight: settings.beta.unwrap_or(0.0),
            hidden,
            epochs: complete(settings.epochs),
            batch_size,
            unlabelled_batch_size: most_rows.min(shape.unlabelled_rows),
            updates_per_epoch: shape.rows.div_ceil(batch_size),
            steps: settings.steps.unwrap_or(0),
            negative: settings.negative.unwrap_or(Negative::Samples),
            settings,
        })
    }

    /// The settings, with every default that applies filled in.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The number of updates, unless training stops early.
    pub fn updates(&self) -> u64 {
        self.epochs as u64 * self.updates_per_epoch as u64
    }

    /// The first update, counted from 0, whose result joins the average.
    pub(crate) fn average_from(&self) -> u64 {
        self.epochs.saturating_sub(self.settings.average.unwrap_or(0)) as u64 * self.updates_per_epoch as u64
    }

    /// The rule of the given update, counted from 0, for the visible biases: it has no penalty.
    pub(crate) fn rule(&self, update: u64) -> Rule {
        let Settings {
            learning_rate, schedule, anneal_time, optimizer, momentum, initial_momentum, momentum_from, ..
        } = self.settings;
        let epoch = (update / self.updates_per_epoch as u64) as usize + 1;
        let fall = match (schedule, anneal_time) {
            (Some(Schedule::Linear), _) => (1.0 - update as f64 / self.updates() as f64) as f32,
            (_, Some(time)) => 1.0 / (1.0 + (epoch - 1) as f32 / time),
            _ => 1.0,
        };
        let method = match optimizer {
            Some(Optimizer::Adam) => Method::Adam { update: update + 1 },
            _ if momentum.unwrap_or(0.0) + initial_momentum.unwrap_or(0.0) == 0.0 => Method::Plain,
            _ => Method::Momentum(if Some(epoch) < momentum_from { initial_momentum } else { momentum }.unwrap_or(0.0)),
        };
        let mean_share = 1.0 / (update.saturating_sub(self.average_from()) + 1) as f32;
        Rule { method, mean_share, ..Rule::plain(learning_rate.unwrap_or(0.0) * fall) }
    }
}
