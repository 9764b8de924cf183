//! The [`Backend`] trait that RBM training is written against, and the [unit types](mod@unit).
//!
//! A backend supplies storage and a matrix product. Everything else is provided in two layers, and
//! each method of either may be overridden:
//!
//! 1. *Primitives* work on whole matrices. They run the shared vector [`kernels`] on the slices
//!    that the backend lends.
//! 2. *Fused steps* are written in terms of the primitives; their bodies are in [`steps`].
//!
//! An override is a kernel: no objective, schedule or Gibbs loop lives in a backend. With the default feature
//! `conformance`, the macro `conformance_tests!` checks one against double-precision references.

mod backend;
#[cfg(feature = "conformance")]
pub mod conformance;
mod dataset;
mod form;
pub mod kernels;
mod layer;
mod operands;
pub mod pages;
mod primitives;
mod random;
mod real;
mod rule;
pub mod stop;
mod threads;
pub mod unit;
mod view;

pub use backend::{Backend, BackendExt, Factor, MOST_ROUNDING, Propagation, Source, SumOverWorkers, steps};
pub use dataset::{Cells, ComputedRows, Dataset, Decoder, Rows, Scaling};
pub use form::Form;
pub use layer::{Block, Layer, Units};
pub use operands::{
    Blocking, ClassSums, Classes, ColumnTerm, Combine, DeviceError, Direction, Operand, Output, RowTerm, Write,
};
pub use random::{Draw, Key, RowKey};
pub use real::Real;
pub use rule::{Ascent, Coefficients, Method, Parameter, Rule};
pub use threads::cpu::{Cpu, split_evenly};
pub use threads::pacer::Pacer;
pub use unit::Unit;
pub use view::{Tile, View, ViewMut};
