//! The readers of every format.

mod alignment;
mod array;
pub(crate) mod compression;
pub(crate) mod contents;
pub(crate) mod delimited;
mod dense;
mod file;
mod folder;
mod idx;
mod missing;
mod mutants;
mod npy;
pub(crate) mod npz;
mod open;
mod options;
pub(crate) mod packed;
pub(crate) mod source;
pub(crate) mod svmlight;

pub use options::{LabelColumn, ReadOptions, Split};
