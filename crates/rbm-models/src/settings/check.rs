//! Refuses settings that are out of range, or that would have no effect.

use std::fmt::Display;

use super::choices::{Amount, HiddenUnits, Layers, Objective, Optimizer, Reweight, Sampler, Schedule};
use super::fields::Settings;
use super::shape::Shape;
use crate::error::{Error, SettingError};

/// The most values that are held whole, as in a weight matrix or a batch of states: 4 GB.
pub const MAX_VALUES: usize = 1_000_000_000;
const MOST_LAYERS: usize = 32;

pub(super) fn refuse<T>(message: &str) -> Result<T, Error> {
    Err(SettingError::new(message).into())
}

/// A setting that the defaults always fill, though a damaged checkpoint may lack it.
pub(super) fn required<T>(key: &str, value: Option<T>) -> Result<T, Error> {
    value.map_or_else(|| refuse(&format!("<{key}> is not set")), Ok)
}

fn require<T: Copy + Display>(
    name: &str,
    value: Option<T>,
    wanted: &str,
    holds: impl Fn(T) -> bool,
) -> Result<(), Error> {
    match value {
        Some(value) if !holds(value) => refuse(&format!("<{name}> must be {wanted}, not {value}")),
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
            ("lifetime", self.lifetime),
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
            ("l1-squared", self.l1_squared),
            ("sparsity", self.sparsity),
        ];
        for (name, value) in weights {
            require(name, value, "0 or a number above it", |value| value >= 0.0 && value.is_finite())?;
        }
        if let Some(Layers(sizes)) = &self.layers {
            require("layers", Some(sizes.len()), &format!("from 1 to {MOST_LAYERS} sizes"), |count| {
                (1..=MOST_LAYERS).contains(&count)
            })?;
            for &size in sizes {
                require("layers", Some(size), &format!("from 1 to {MAX_VALUES} units each"), |size| {
                    (1..=MAX_VALUES).contains(&size)
                })?;
            }
        }
        let shares = [
            ("momentum", self.momentum),
            ("initial-momentum", self.initial_momentum),
            ("dropout", self.dropout),
            ("input-dropout", self.input_dropout),
        ];
        for (name, value) in shares {
            require(name, value, "at least 0 and below 1", |value| (0.0..1.0).contains(&value))?;
        }
        require("noise-floor", self.noise_floor, "above 0 and at most 1", |share| share > 0.0 && share <= 1.0)?;
        require("l1-ramp", self.l1_ramp, "from 0 to 1", |share| (0.0..=1.0).contains(&share))?;
        require("initial-hidden-bias", self.initial_hidden_bias, "a number", f32::is_finite)?;
        if let Some(Reweight::Identity(identity)) = self.reweight {
            require("reweight", Some(identity), "above 0 and at most 1, or none", |share| share > 0.0 && share <= 1.0)?;
        }
        if let Some(Amount::Fraction(share)) = self.validation {
            require("validation", Some(share), "a whole number of rows or a fraction below 1", |share| {
                (0.0..1.0).contains(&share)
            })?;
        }
        // A recipe file holds signed integers.
        require("seed", self.seed, &format!("at most {}", i64::MAX), |seed| i64::try_from(seed).is_ok())
    }

    /// Refuses a setting that the others, or the data, would leave with no effect.
    pub(super) fn check_relevance(&self, shape: &Shape) -> Result<(), Error> {
        let persistent = matches!(self.sampler, Some(Sampler::Pcd | Sampler::Pt | Sampler::Tilted));
        let chains = "an objective that runs Gibbs chains: generative, or hybrid with <alpha> above 0";
        let sgd = self.optimizer == Some(Optimizer::Sgd);
        let fresh = "a fresh start, without an initial model";
        let needs = [
            ("<layers>", self.layers.is_some(), false, "the whole data set, and not a stream of batches"),
            ("<fine-tune>", self.fine_tune.is_some(), shape.is_stack, "<layers>"),
            ("<pretrain-epochs>", self.pretrain_epochs.is_some(), false, "<layers>"),
            (
                "this objective",
                self.objective.is_some_and(|own| own != Objective::Generative),
                shape.classes > 0,
                "labels",
            ),
            ("<dropout>", self.dropout > Some(0.0), !persistent, "the cd sampler"),
            ("<input-dropout>", self.input_dropout > Some(0.0), !persistent, "the cd sampler"),
            (
                "<dropout>",
                self.dropout > Some(0.0),
                self.hidden_units == Some(HiddenUnits::Binary),
                "binary hidden units",
            ),
            (
                "<alpha>",
                self.alpha.is_some(),
                self.objective == Some(Objective::Hybrid),
                "the hybrid objective, and labels",
            ),
            ("<labels>", self.labels == Some(true), shape.classes > 0, "data that has labels"),
            ("<regression>", self.regression == Some(true), shape.classes > 0, "data that has labels"),
            ("<beta>", self.beta.is_some(), shape.unlabelled_rows > 0, "some rows with a label and some without"),
            (
                "<noise-floor>",
                self.noise_floor.is_some(),
                shape.standardized && self.is_generative(),
                "standardized Gaussian columns and a generative term",
            ),
            ("<standardize>", self.standardize == Some(false), shape.gaussian, "Gaussian columns"),
            (
                "<holdout>",
                self.holdout.is_some(),
                self.validation.is_some() && shape.validation_rows > 0,
                "rows to hold out of the training data, and so no validation file",
            ),
            ("<sampler>", self.sampler.is_some(), self.is_generative(), chains),
            ("<steps>", self.steps.is_some(), self.is_generative(), chains),
            ("<centered>", self.centered.is_some(), self.is_generative(), chains),
            ("<negative>", self.negative.is_some(), self.sampler == Some(Sampler::Cd), "the cd sampler"),
            ("<chains>", self.chains.is_some(), persistent, "the tilted, pcd or pt sampler"),
            ("<lifetime>", self.lifetime.is_some(), self.sampler == Some(Sampler::Tilted), "the tilted sampler"),
            ("<temperatures>", self.temperatures.is_some(), self.sampler == Some(Sampler::Pt), "the pt sampler"),
            ("<momentum>", self.momentum.or(self.initial_momentum).is_some(), sgd, "the sgd optimizer"),
            ("<initial-momentum>", self.initial_momentum.is_some(), self.momentum_from.is_some(), "<momentum-from>"),
            ("<momentum-from>", self.momentum_from.is_some(), self.initial_momentum.is_some(), "<initial-momentum>"),
            (
                "<momentum-from>",
                self.momentum_from.is_some(),
                (Some(2)..=self.epochs).contains(&self.momentum_from),
                "to be an epoch from the second to the last",
            ),
            (
                "<anneal-time>",
                self.anneal_time.is_some(),
                self.schedule == Some(Schedule::Anneal),
                "the anneal schedule",
            ),
            ("<reweight>", self.reweight.is_some(), shape.sequences.is_some(), "an alignment"),
            ("<l1-squared>", self.l1_squared > Some(0.0), shape.ordinal_units == 0, "columns that are not ordinal"),
            ("<l1-ramp>", self.l1_ramp.is_some(), self.l1.is_some(), "<l1>"),
            ("<patience>", self.patience.is_some(), shape.validation_rows > 0, "validation rows"),
            ("<initial-weights>", self.initial_weights.is_some(), shape.initial.is_none(), fresh),
            ("<initial-scale>", self.initial_scale.is_some(), shape.initial.is_none(), fresh),
            ("<initial-hidden-bias>", self.initial_hidden_bias.is_some(), shape.initial.is_none(), fresh),
            ("<initial-biases>", self.initial_biases.is_some(), shape.initial.is_none(), fresh),
        ];
        match needs.into_iter().find(|&(_, set, met, _)| set && !met) {
            Some((name, _, _, need)) => refuse(&format!("{name} needs {need}")),
            None => Ok(()),
        }
    }
}
