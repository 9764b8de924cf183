//! log p(x) = −F(x) − log Z, and what stands in for it.

pub(crate) mod annealing;
pub(crate) mod estimate;
mod exact;
mod pseudo;
