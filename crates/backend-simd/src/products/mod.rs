//! The kernels that multiply states by a panel.

pub(crate) mod bits;
pub(crate) mod dense;
pub(crate) mod matmul;
pub(crate) mod sparse;
