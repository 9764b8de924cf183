use serde::{Deserialize, Serialize};

use super::choices::{
    Amount, FineTune, HiddenUnits, Holdout, InitialBiases, InitialWeights, Layers, Negative, Objective, Optimizer,
    Reweight, Sampler, Schedule, VisibleUnits,
};
use crate::error::{Error, SettingError};

/// Defines [`Settings`], so that its fields are listed once.
macro_rules! settings {
    ($($(#[doc = $about:literal])* $(#[arg($($flag:tt)*)])? $field:ident: $kind:ty,)*) => {
        /// How to train. Whatever is left as `None` follows from the data.
        ///
        /// The fields are also the keys of a recipe file and the flags of `rbm train`, with `-` for `_`.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[cfg_attr(feature = "clap", derive(clap::Args))]
        #[serde(rename_all = "kebab-case", deny_unknown_fields)]
        pub struct Settings {$(
            $(#[doc = $about])*
            $(#[cfg_attr(feature = "clap", arg($($flag)*))])?
            #[serde(skip_serializing_if = "Option::is_none")]
            pub $field: Option<$kind>,
        )*}

        impl Settings {
            /// These settings, with those of `fallback` where they have none.
            pub fn or(self, fallback: &Self) -> Self {
                Self { $($field: self.$field.or_else(|| Clone::clone(&fallback.$field)),)* }
            }

            /// The key of the first setting that these have, and `other` has not or has otherwise.
            pub(crate) fn first_difference(&self, other: &Self) -> Option<String> {
                let differences = [$((stringify!($field), self.$field.is_some() && self.$field != other.$field),)*];
                differences.into_iter().find(|&(_, differs)| differs).map(|(field, _)| field.replace('_', "-"))
            }
        }
    };
}

settings! {
    /// What to maximise
    #[arg(long, help_heading = "Model")]
    objective: Objective,
    /// The weight of log p(x, y) in the hybrid objective
    #[arg(long, value_name = "A", help_heading = "Model")]
    alpha: f32,
    /// The weight of log p(x) on the rows that have no label
    #[arg(long, value_name = "B", help_heading = "Model")]
    beta: f32,
    /// Whether to use the data's labels
    #[arg(skip)]
    labels: bool,
    /// The number of hidden units
    #[arg(long, value_name = "N", help_heading = "Model")]
    hidden: usize,
    /// The type of the hidden units
    #[arg(long, help_heading = "Model")]
    hidden_units: HiddenUnits,
    /// The type of the visible units
    #[arg(long, help_heading = "Model")]
    units: VisibleUnits,
    /// Whether the label is a quantity, and not a class
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", help_heading = "Model")]
    regression: bool,
    /// Take the columns literally: measurements are Gaussian, every word is a category, and every label a class
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", help_heading = "Model")]
    literal: bool,
    /// Sequences that are at least this identical share one weight; or `none`
    #[arg(long, value_name = "IDENTITY", help_heading = "Model")]
    reweight: Reweight,
    /// Whether Gaussian columns are shifted and scaled by their mean and spread
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", help_heading = "Model")]
    standardize: bool,
    /// The least noise of a Gaussian column, as a share of its spread; 1 keeps the noise from being learned
    #[arg(long, value_name = "SHARE", help_heading = "Model")]
    noise_floor: f32,

    /// Train a stack of RBMs with so many hidden units each, such as 500,500,2000
    #[arg(long, value_name = "N,N…", help_heading = "Stack")]
    layers: Layers,
    /// What the stack is then trained to be
    #[arg(long, help_heading = "Stack")]
    fine_tune: FineTune,
    /// The epochs of each layer that comes before the last phase; 0 leaves its weights random
    #[arg(long, value_name = "N", help_heading = "Stack")]
    pretrain_epochs: usize,

    /// The number of passes over the data
    #[arg(long, value_name = "N", help_heading = "Updates")]
    epochs: usize,
    /// The number of rows in an update
    #[arg(long, value_name = "N", help_heading = "Updates")]
    batch_size: usize,
    /// How a gradient becomes a step
    #[arg(long, help_heading = "Updates")]
    optimizer: Optimizer,
    /// The learning rate at the start
    #[arg(long, value_name = "R", help_heading = "Updates")]
    learning_rate: f32,
    /// How the learning rate falls
    #[arg(long, help_heading = "Updates")]
    schedule: Schedule,
    /// The epochs in which the annealed rate halves
    #[arg(long, value_name = "T", help_heading = "Updates")]
    anneal_time: f32,
    /// The share of each step that carries into the next
    #[arg(long, value_name = "M", help_heading = "Updates")]
    momentum: f32,
    /// The momentum before the epoch `momentum-from`
    #[arg(long, value_name = "M", help_heading = "Updates")]
    initial_momentum: f32,
    /// The epoch, counted from 1, at which `momentum` takes over from `initial-momentum`
    #[arg(long, value_name = "EPOCH", help_heading = "Updates")]
    momentum_from: usize,
    /// The L2 penalty on the weights
    #[arg(long, value_name = "L", help_heading = "Updates")]
    weight_decay: f32,
    /// The L1 penalty on the weights
    #[arg(long, value_name = "L", help_heading = "Updates")]
    l1: f32,
    /// The share of the run over which the L1 penalty rises from zero, so that features can form first
    #[arg(long, value_name = "SHARE", help_heading = "Updates")]
    l1_ramp: f32,
    /// The L1² penalty on each hidden unit's weights, which makes them a readable motif
    #[arg(long, value_name = "L", help_heading = "Updates")]
    l1_squared: f32,
    /// The share of the hidden units that each row leaves out in training
    #[arg(long, value_name = "P", help_heading = "Updates")]
    dropout: f32,
    /// The share of the features that each row leaves out in training
    #[arg(long, value_name = "P", help_heading = "Updates")]
    input_dropout: f32,
    /// What each update subtracts from the hidden biases
    #[arg(long, value_name = "D", help_heading = "Updates")]
    sparsity: f32,
    /// Return the mean of the parameters over this many last epochs
    #[arg(long, value_name = "EPOCHS", help_heading = "Updates")]
    average: usize,

    /// Where the negative states come from
    #[arg(long, help_heading = "Negative phase")]
    sampler: Sampler,
    /// The Gibbs steps in an update
    #[arg(long, value_name = "K", help_heading = "Negative phase")]
    steps: usize,
    /// What contrastive divergence takes as the visible state
    #[arg(long, help_heading = "Negative phase")]
    negative: Negative,
    /// The number of persistent chains
    #[arg(long, value_name = "N", help_heading = "Negative phase")]
    chains: usize,
    /// The number of temperatures of parallel tempering
    #[arg(long, value_name = "N", help_heading = "Negative phase")]
    temperatures: usize,
    /// The mean number of Gibbs steps before a chain of the tilted sampler restarts
    #[arg(long, value_name = "STEPS", help_heading = "Negative phase")]
    lifetime: usize,
    /// Whether to use the centred gradient
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", help_heading = "Negative phase")]
    centered: bool,

    /// The rows held out for validation
    #[arg(skip)]
    validation: Amount,
    /// Which rows are held out
    #[arg(long, help_heading = "Validation")]
    holdout: Holdout,
    /// Stop after this many epochs with no better validation, and return the best model
    #[arg(long, value_name = "EPOCHS", help_heading = "Validation")]
    patience: usize,

    /// The distribution of the first weights
    #[arg(long, help_heading = "Start")]
    initial_weights: InitialWeights,
    /// The scale of the first weights
    #[arg(long, value_name = "S", help_heading = "Start")]
    initial_scale: f32,
    /// The first biases
    #[arg(long, help_heading = "Start")]
    initial_biases: InitialBiases,
    /// The first hidden biases; below 0 the hidden units start sparse
    #[arg(long, value_name = "C", help_heading = "Start")]
    initial_hidden_bias: f32,
    /// The seed of every random choice
    #[arg(long, value_name = "N", help_heading = "Start")]
    seed: u64,
}

impl Settings {
    /// Reads a recipe.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        toml::from_str(text).map_err(|error| {
            let line = text.as_bytes()[..error.span().map_or(0, |span| span.start)]
                .iter()
                .filter(|&&byte| byte == b'\n')
                .count();
            let cause = error.message().split(", expected one of `objective`").next().unwrap_or_default();
            let quoted = text.lines().nth(line).unwrap_or_default().trim();
            SettingError::new("line ").followed_by(format!("{} (`{quoted}`): {cause}", line + 1)).into()
        })
    }

    /// Reads a JSON object with the keys of a recipe.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        let entries: serde_json::Map<_, _> =
            serde_json::from_str(text).map_err(|cause| SettingError::new("").followed_by(cause))?;
        // One at a time, so that a message can name the key.
        entries.into_iter().try_fold(Self::default(), |settings, (key, value)| {
            let one = Self::deserialize(serde_json::json!({ &key: value }));
            Ok(settings.or(&one.map_err(|cause| {
                SettingError::new(&format!("<{}>: ", key.replace(['<', '>'], ""))).followed_by(cause)
            })?))
        })
    }

    /// Whether the objective has a generative term, and so runs Gibbs chains.
    pub fn is_generative(&self) -> bool {
        self.objective == Some(Objective::Generative) || self.alpha > Some(0.0) || self.beta > Some(0.0)
    }

    /// Whether they ask for a stack to be trained further as one network.
    pub fn is_fine_tuning(&self) -> bool {
        matches!(self.fine_tune, Some(FineTune::Classifier | FineTune::Autoencoder))
    }

    /// Writes a recipe.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("settings are plain data")
    }
}
