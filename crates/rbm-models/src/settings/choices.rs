//! The values of the settings that are not plain numbers.

use std::str::FromStr;

use rbm_core::Unit;
use serde::{Deserialize, Serialize};

/// Defines enums whose variants are words in recipes and on the command line.
macro_rules! choices {
    ($($(#[$about:meta])* $name:ident { $($(#[$variant_about:meta])* $variant:ident,)* })*) => {$(
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
        #[serde(rename_all = "kebab-case")]
        pub enum $name { $($(#[$variant_about])* $variant,)* }
    )*};
}

choices! {
    /// What training maximises.
    Objective {
        /// log p(x), or log p(x, y) with labels
        Generative,
        /// log p(y | x)
        Discriminative,
        /// log p(y | x) + alpha · log p(x, y)
        Hybrid,
    }
    /// What a stack is trained to be, once each layer has been trained on the one below.
    FineTune {
        /// A network that predicts the label
        Classifier,
        /// An encoder and a decoder that reconstruct the features
        Autoencoder,
        /// Nothing more: it stays a model of the data, which can sample
        None,
    }
    /// Where the negative states come from.
    Sampler {
        /// Contrastive divergence: short chains from the batch
        Cd,
        /// Chains that persist from update to update
        Pcd,
        /// Persistent chains with parallel tempering
        Pt,
        /// Persistent chains that restart from the data, with a tilt that gives each cluster its share
        Tilted,
    }
    /// What contrastive divergence takes as the visible state.
    Negative {
        /// Samples, in the chain and in the statistics
        Samples,
        /// Means, in the chain and in the statistics
        Means,
        /// Samples in the chain, means in the statistics
        Mixed,
    }
    /// How a gradient becomes a step.
    Optimizer {
        /// Gradient ascent, with momentum if it is set
        Sgd,
        /// Adam
        Adam,
    }
    /// How the learning rate falls.
    Schedule {
        /// It does not
        Constant,
        /// To zero, a little with each update
        Linear,
        /// As rate / (1 + (epoch − 1) / anneal-time)
        Anneal,
    }
    /// Which rows are held out for validation.
    Holdout {
        /// Chosen by the seed
        Random,
        /// The last ones
        Last,
    }
    /// The distribution of the first weights.
    InitialWeights {
        /// Normal, with the initial scale as its standard deviation
        Normal,
        /// Uniform within ± the initial scale
        Uniform,
    }
    /// The first biases.
    InitialBiases {
        /// Visible ones that match the mean of each column, and hidden ones that keep most units off
        Data,
        /// Zero
        Zero,
    }
    /// The type of the visible units.
    VisibleUnits {
        /// 0 or 1; values between are probabilities
        Binary,
        /// Real numbers
        Gaussian,
        /// Ordered bins, which keep a column's bounds, whole numbers and point masses
        Ordinal,
    }
    /// The type of the hidden units.
    HiddenUnits {
        /// 0 or 1
        Binary,
        /// Real numbers, which give the visible units pairwise couplings
        Gaussian,
        /// Rectified linear: positive numbers
        Relu,
        /// Double rectified linear: real numbers, with a learned shape on each side of zero
        Drelu,
    }
}

impl HiddenUnits {
    /// Each choice, with its type of unit.
    const UNITS: [(Self, Unit); 4] = [
        (Self::Binary, Unit::Binary),
        (Self::Gaussian, Unit::Gaussian),
        (Self::Relu, Unit::Relu),
        (Self::Drelu, Unit::DRelu),
    ];

    /// The choice for a type of unit, unless hidden units cannot be of that type.
    pub fn of(unit: Unit) -> Option<Self> {
        Self::UNITS.into_iter().find(|pair| pair.1 == unit).map(|(choice, _)| choice)
    }
}

impl From<HiddenUnits> for Unit {
    fn from(units: HiddenUnits) -> Self {
        HiddenUnits::UNITS.into_iter().find(|pair| pair.0 == units).expect("every choice is listed").1
    }
}

impl From<VisibleUnits> for Unit {
    fn from(units: VisibleUnits) -> Self {
        match units {
            VisibleUnits::Binary => Self::Binary,
            VisibleUnits::Gaussian => Self::Gaussian,
            VisibleUnits::Ordinal => Self::Categorical,
        }
    }
}

/// A number of rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a number of rows, or a fraction below 1")]
pub enum Amount {
    /// So many.
    Count(usize),
    /// This share of all.
    Fraction(f64),
}

impl FromStr for Amount {
    type Err = std::num::ParseFloatError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self::Count).or_else(|_| text.parse().map(Self::Fraction))
    }
}

/// How the sequences of an alignment are weighted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", expecting = "an identity such as 0.8, or \"none\"")]
pub enum Reweight {
    /// All count alike.
    None,
    /// Each counts one over the number of those that have at least this share of their positions in common with it.
    #[serde(untagged)]
    Identity(f32),
}

impl FromStr for Reweight {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let identity = text.parse().map(Self::Identity).map_err(|_| "it must be an identity such as 0.8, or `none`");
        if text == "none" { Ok(Self::None) } else { identity }
    }
}

/// The number of hidden units in each layer of a stack, from the lowest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Layers(pub Vec<usize>);

impl FromStr for Layers {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let sizes = text.split([',', '-']).map(|size| size.trim().parse());
        sizes.collect::<Result<_, _>>().map(Self).map_err(|_| "it must be numbers of units, such as 500,500,2000")
    }
}
