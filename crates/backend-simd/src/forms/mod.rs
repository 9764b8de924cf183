//! States and weights, with whatever has been derived from their values.

pub(crate) mod deferred;
pub(crate) mod derived;
pub(crate) mod recall;
pub(crate) mod states;
pub(crate) mod weights;
