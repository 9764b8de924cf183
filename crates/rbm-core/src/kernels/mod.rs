//! Vector kernels on slices, shared by every CPU backend.
//!
//! A value's result never depends on where a slice starts or ends, so a row may be divided among
//! threads anywhere but inside a categorical block.

mod arithmetic;
mod binary_classes;
mod categorical;
mod classes;
mod columns;
mod convert;
mod energies;
mod lanes;
mod level;
mod math;
mod random;
mod step;
mod transpose;

pub(crate) use classes::ClassKernel;
pub use convert::Conversion;
pub use level::{Kernels, LANES};
pub use step::Step;

/// Functions of vectors, for a backend to fuse with its own loops.
pub mod vectors {
    pub use super::math::{ROUNDER, sigmoid};
    pub use super::random::draw_binary;
    pub use super::transpose::transpose;
}
