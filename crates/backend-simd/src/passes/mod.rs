//! A propagation: products, bias, activation and draw in one pass.

pub(crate) mod finish;
pub(crate) mod inputs;
pub(crate) mod propagate;
pub(crate) mod term;
