//! The kernels that multiply states by a panel.

pub(crate) mod bits;
pub(crate) mod dense;
pub(crate) mod matmul;
pub(crate) mod rounded;
pub(crate) mod sparse;
