//! Backends that keep their matrices in candle tensors.
//!
//! [`Candle`] multiplies with candle on the CPU, and lends its tensors to the shared kernels. [`Tensors`] does
//! everything in tensor operations, so it runs on any of candle's devices: with the feature `cuda`, on a GPU.

mod device;
mod host;

pub use device::{DeviceMatrix, Tensors, Transfers};
pub use host::{Candle, Matrix};
