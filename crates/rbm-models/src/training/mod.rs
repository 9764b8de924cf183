//! The one training loop.
//!
//! `run` drives a `trainer` through the epochs. In an update, the `positive` phase and a sampler of `negative` add
//! terms to a `gradient`, and the `optimizer` takes the step. A `stack` is one such run for each layer, and then one whose
//! objective is that of `backpropagation`.

mod backpropagation;
mod batches;
mod candidate;
mod centering;
pub(crate) mod checkpoint;
mod discriminative;
mod divergence;
mod feed;
mod finish;
mod fit;
mod gauge;
mod gradient;
pub(crate) mod history;
pub(crate) mod incremental;
pub(crate) mod job;
mod l1_squared;
mod memory;
mod monitor;
mod negative;
mod optimizer;
mod positive;
mod prediction;
pub(crate) mod run;
mod setup;
mod sigma;
mod smoothing;
mod split;
mod stack;
mod start;
pub(crate) mod team;
mod tilt;
pub(crate) mod trainer;
mod trial;
mod undo;
