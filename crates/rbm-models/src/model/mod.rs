//! The parameters of an RBM: by name, on the host, on a backend and in a file.

pub(crate) mod base_rates;
mod blocks;
pub(crate) mod container;
pub(crate) mod conventions;
pub mod file;
pub(crate) mod format_1;
pub(crate) mod network;
pub(crate) mod one_hot;
pub(crate) mod ordinal;
pub(crate) mod parameters;
pub(crate) mod rbm;
pub(crate) mod stack;
