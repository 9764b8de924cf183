use rbm_core::Unit;
use serde::{Deserialize, Serialize};

use super::ordinal::Ordinal;
use super::pooled::Pooled;

/// How one column becomes a unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Column {
    /// A binary unit for an intensity: 0, 1 or a probability.
    Binary,
    /// A binary unit for a quantity that is 0 at `low` and 1 at `high`.
    Range {
        /// The value that stands for 0.
        low: f32,
        /// The value that stands for 1.
        high: f32,
    },
    /// A binary unit for two numbers, which stand for 0 and 1.
    Pair([f32; 2]),
    /// A binary unit that is always off, for a column with one value.
    Constant(f32),
    /// A binary unit for two words, which stand for 0 and 1.
    Flag([String; 2]),
    /// A softmax unit over these categories.
    Categorical(Vec<String>),
    /// A softmax unit over the common categories, and one state for the rare ones.
    Pooled(Pooled),
    /// A softmax unit over ordered bins of numbers or dates.
    Ordinal(Ordinal),
    /// A binary unit that is always off, for free text or IDs, which the model leaves out.
    Text,
    /// A Gaussian unit whose state is (value − `mean`) / (`spread` · `noise`).
    Gaussian {
        /// The value that stands for 0.
        mean: f32,
        /// The column's standard deviation.
        spread: f32,
        /// The unit's σ, as a share of the spread. It is a copy of the model's parameter.
        noise: f32,
        /// The decimals that the data had, if they were few. Samples and fillings are rounded to them.
        decimals: Option<u8>,
    },
}

impl Column {
    /// Gaussian, with no scaling.
    pub(super) const RAW: Self = Self::Gaussian { mean: 0.0, spread: 1.0, noise: 1.0, decimals: None };

    /// The type of its unit, and how many states that has.
    pub(super) fn block(&self) -> (Unit, usize) {
        match self {
            Self::Categorical(categories) => (Unit::Categorical, categories.len()),
            Self::Pooled(pooled) => (Unit::Categorical, pooled.kept() + 1),
            Self::Ordinal(ordinal) => (Unit::Categorical, ordinal.bins().len()),
            Self::Gaussian { .. } => (Unit::Gaussian, 1),
            _ => (Unit::Binary, 1),
        }
    }

    /// The value that stands for 0, and the distance to the one that stands for 1.
    pub(super) fn axis(&self) -> (f32, f32) {
        match *self {
            Self::Range { low, high } | Self::Pair([low, high]) => (low, high - low),
            Self::Gaussian { mean, spread, noise, .. } => (mean, spread * noise),
            Self::Constant(value) => (value, 1.0),
            _ => (0.0, 1.0),
        }
    }

    /// The words that its numbers stand for, if it has words.
    pub fn words(&self) -> Option<&[String]> {
        match self {
            Self::Flag(words) => Some(words),
            Self::Categorical(words) => Some(words),
            Self::Pooled(pooled) => Some(&pooled.words),
            _ => None,
        }
    }

    /// Its bins, if it has any.
    pub fn ordinal(&self) -> Option<&Ordinal> {
        if let Self::Ordinal(ordinal) = self { Some(ordinal) } else { None }
    }

    /// Whether its cells are text: categories, dates or free text.
    pub fn takes_words(&self) -> bool {
        self.words().is_some() || *self == Self::Text || self.ordinal().is_some_and(Ordinal::has_dates)
    }

    pub(super) fn is_whole(&self) -> bool {
        match self {
            Self::Pooled(pooled) => pooled.is_whole(),
            Self::Ordinal(ordinal) => ordinal.is_whole(),
            _ => self.block().1 > 0,
        }
    }

    /// What a summary calls it.
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Categorical(_) | Self::Pooled(_) => "categorical",
            Self::Ordinal(ordinal) if ordinal.has_dates() => "of dates",
            Self::Ordinal(_) => "ordinal",
            Self::Text => "left out",
            Self::Gaussian { .. } => "Gaussian",
            Self::Binary | Self::Range { .. } | Self::Pair(_) | Self::Constant(_) | Self::Flag(_) => "binary",
        }
    }
}

/// Rounds to so many decimals.
pub(super) fn round(value: f32, decimals: u8) -> f32 {
    let power = 10_f64.powi(decimals.into());
    ((f64::from(value) * power).round() / power) as f32 + 0.0
}
