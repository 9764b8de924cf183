//! An update: the gradient of the weights, fused with its step.

pub(crate) mod columns;
pub(crate) mod factors;
pub(crate) mod gradient;
pub(crate) mod scatter;
pub(crate) mod update;
