//! Gibbs chains, and the samples that they give.

mod blocks;
pub(crate) mod clamped;
pub(crate) mod dropout;
pub(crate) mod gibbs;
pub(crate) mod mixture;
pub(crate) mod population;
pub(crate) mod samples;
mod thinning;
pub(crate) mod visible;
pub(crate) mod weighing;
