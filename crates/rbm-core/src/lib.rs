//! The [`Backend`] trait that RBM training is written against.
//!
//! A backend supplies storage and a matrix product. Everything else is provided in two layers, and
//! each method of either may be overridden:
//!
//! 1. *Primitives* work on whole matrices. They run the shared vector [`kernels`] on the slices
//!    that the backend lends.
//! 2. *Fused steps* are written in terms of the primitives; their bodies are in [`steps`].
//!
//! An override is a kernel: no objective, schedule or Gibbs loop lives in a backend.
//! [`conformance_tests!`] checks one against double-precision references.

mod backend;
pub mod conformance;
mod cpu;
mod dataset;
pub mod kernels;
mod layer;
mod operands;
mod pacer;
pub mod pages;
mod pool;
mod primitives;
mod random;
mod rule;
pub mod steps;
pub mod stop;
mod view;

pub use backend::{Backend, Form};
pub use cpu::{Cpu, split_evenly};
pub use dataset::{Cells, Dataset, Decoder, Scaling};
pub use layer::{Block, Layer, Unit};
pub use operands::{Classes, Direction, Factor, Operand, Output, Propagation, Source, Write};
pub use pacer::Pacer;
pub use random::{Draw, Key, RowKey};
pub use rule::{Ascent, Method, Parameter, Rule, Values};
pub use view::{Tile, View, ViewMut};
