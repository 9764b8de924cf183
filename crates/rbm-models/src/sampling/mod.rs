//! Gibbs chains, and the samples that they give.

pub(crate) mod clamped;
pub(crate) mod gibbs;
pub(crate) mod population;
pub(crate) mod samples;
pub(crate) mod visible;
