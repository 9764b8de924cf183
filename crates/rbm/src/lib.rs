//! Fast Restricted Boltzmann Machines: generative, discriminative and hybrid.
//!
//! ```
//! use rbm::{Data, Labels, Model, Settings, Table};
//!
//! let features = Table::from_floats(vec![0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0], 2)?;
//! let data = Data::from(features).with_labels(Labels::new(["off", "off", "on", "on"]))?;
//! let model = Model::fit(&data, &Settings::default())?;
//! assert_eq!(model.predict(&data.features)?, data.labels.unwrap());
//! # Ok::<(), rbm::Error>(())
//! ```
//!
//! Cargo features choose the backends that are compiled in: `simd` (the default), `nalgebra`,
//! `ndarray-blas`, `candle`, `cuda` and `gpu`. An [`Engine`] is one of them, or one of your own. The feature `mpi`
//! adds `Mpi`, to train on several machines.

mod apply;
mod check;
mod engine;
mod error;
mod evaluation;
mod export;
mod fit;
mod import;
mod impute;
mod likelihood;
mod model;
#[cfg(feature = "mpi")]
mod mpi;
mod pictures;
mod pieces;
mod report;
mod sample;
mod sequences;

#[cfg(feature = "mpi")]
pub use self::mpi::Mpi;
pub use apply::{Gibbs, Query, Question};
pub use check::{Check, CheckOptions};
pub use engine::{BackendInfo, BackendVisitor, Device, Engine};
pub use error::Error;
pub use evaluation::{Classification, ConfusedPair, Evaluation, Regression};
pub use fit::{Checkpoint, FitOptions};
pub use import::ImportOptions;
pub use impute::ImputeOptions;
pub use likelihood::{ByRow, Likelihood, LikelihoodMethod, LikelihoodOptions};
pub use model::Model;
pub use rbm_core::stop::Stop;
pub use rbm_core::{Backend, Cpu, Unit};
pub use rbm_data::{
    Alignment, Alphabet, Bin, Column, Data, Format, Ids, LabelColumn, Labels, MOST_ORDINAL_COLUMNS, Mutant, Ordinal,
    Origin, OutputFile, Place, ReadOptions, Reference, Residue, Schema, Split, Substitution, Table, Value,
};
pub use rbm_models::{
    Agreement, Amount, ClusterShares, Comparison, Embedding, Epoch, FineTune, Fit, HiddenUnits, History, Holdout,
    InitialBiases, InitialWeights, Layers, Memory, Name, Negative, Neighbours, Objective, Observer, Optimizer, Part,
    Plan, Prediction, Rbm, Reweight, Role, Sampler, Schedule, SettingError, Settings, Stack, StreamSummary,
    VisibleUnits, Workers,
};
pub use rbm_report::{Curves, Grid, HeatMaps, Logos, Scatter};
pub use report::significant;
pub use sample::{SampleOptions, Samples};
pub use sequences::contacts::{Contact, Contacts};
pub use sequences::mutations::{MutationOptions, Mutations};
