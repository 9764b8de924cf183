//! The readers of every format.

mod array;
pub(crate) mod compression;
pub(crate) mod contents;
pub(crate) mod delimited;
mod dense;
mod fasta;
mod file;
mod folder;
mod idx;
mod missing;
mod npy;
mod npz;
mod open;
mod options;
pub(crate) mod packed;
pub(crate) mod source;
pub(crate) mod svmlight;

pub use options::{LabelColumn, ReadOptions, Split};
