//! Restricted Boltzmann Machines, written once against [`rbm_core::Backend`].
//!
//! Rows are examples. With weights W [visible, hidden] and U [classes, hidden], and biases b, c and d,
//! the energy of binary units is E(x, y, h) = −x·b − h·c − d_y − x W hᵀ − U_y·h.
//!
//! [`Rbm`] holds those parameters as plain vectors, and [`Network`] holds them on a backend.

mod blocks;
mod chains;
mod defaults;
mod error;
pub mod file;
mod inference;
mod likelihood;
mod missing;
mod network;
mod plan;
mod rbm;
mod sampling;
mod scores;
mod settings;
mod train;

pub use blocks::BLOCK;
pub use error::Error;
pub use likelihood::{Annealing, Estimate};
pub use missing::Completion;
pub use network::Network;
pub use plan::{MAX_VALUES, Plan};
pub use rbm::{Clusters, Part, Rbm};
pub use sampling::{CHAINS_PER_SHARD, Sampling};
pub use scores::Scores;
pub use settings::{
    Amount, Holdout, InitialBiases, InitialWeights, Negative, Objective, Optimizer, Sampler, Schedule, Settings,
    VisibleUnits,
};
pub use train::{
    Epoch, Examples, History, Job, Memory, Observer, SaveCheckpoint, Trained, Trainer, Workers, train, update_once,
};
