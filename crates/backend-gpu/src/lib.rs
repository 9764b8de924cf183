//! The backend for any GPU that has Vulkan or Metal, through wgpu. It needs no toolkit, and loads the driver only
//! when a [`Gpu`] is opened.
//!
//! A propagation is one kernel, and so are a gradient and its update. Kernels are joined from the WGSL files in `wgsl/`
//! and from the unit types and update rules of `rbm-core`, which are traced from their Rust source. The random numbers
//! are those of the CPU backends.

mod backend;
mod device;
mod kernels;

pub use backend::Gpu;
pub use device::{Counts, Description, Matrix};
