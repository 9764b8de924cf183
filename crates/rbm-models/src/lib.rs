//! Restricted Boltzmann Machines, written once against [`rbm_core::Backend`].
//!
//! Rows are examples. With weights W [visible, hidden] and U [classes, hidden], and biases b, c and d, the energy is
//! E(x, y, h) = −x·b − h·c − d_y − x W hᵀ − U_y·h, plus the potentials of the [units](rbm_core::unit).
//!
//! Each folder builds on those before it:
//!
//! - `model`: an [`Rbm`] holds the parameters as plain vectors, and a [`Network`] holds them on a backend.
//! - `sampling` and `modes`: the one Gibbs sweep, where the probability lies, annealing from there, and samples.
//! - `inference`: scores, features and the completion of missing cells.
//! - `likelihood`: exact sums, annealing and the pseudo-likelihood.
//! - `comparison`: whether samples are like the data.
//! - `sequences`: the weights of an alignment's rows, and contacts.
//! - `settings`: the [`Settings`], their defaults, and the valid [`Plan`] that they become.
//! - `training`: the one training loop.

mod comparison;
mod error;
mod inference;
mod likelihood;
mod model;
mod modes;
mod numbers;
mod sampling;
mod sequences;
mod settings;
mod training;

pub use comparison::{Agreement, ClusterShares, Comparison, Embedding, FEWEST_COMPARED, Neighbours};
pub use error::{Error, SettingError};
pub use inference::completion::{Completion, Purpose};
pub use inference::scores::Scores;
pub use likelihood::annealing::AnnealedLogZ;
pub use likelihood::estimate::Estimate;
pub use model::file;
pub use model::network::Network;
pub use model::ordinal::Bins;
pub use model::parameters::{Name, Role};
pub use model::rbm::{Clusters, Part, Rbm};
pub use model::stack::Stack;
pub use modes::starts::Condition;
pub use sampling::samples::{SampleRequest, Sampling};
pub use sampling::weighing::Annealing;
pub use sequences::weights::Kinship;
pub use settings::check::MAX_VALUES;
pub use settings::choices::{
    Amount, FineTune, HiddenUnits, Holdout, InitialBiases, InitialWeights, Layers, Negative, Objective, Optimizer,
    Reweight, Sampler, Schedule, VisibleUnits,
};
pub use settings::fields::Settings;
pub use settings::plan::Plan;
pub use training::checkpoint::resumed_settings;
pub use training::history::{Epoch, Fit, History, Prediction};
pub use training::incremental::{Memory, StreamSummary, update_once};
pub use training::job::{Examples, Job, SaveCheckpoint, Trained};
pub use training::run::{Observer, train};
pub use training::team::Workers;
pub use training::trainer::Trainer;
