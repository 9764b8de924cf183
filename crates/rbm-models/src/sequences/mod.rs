//! What models of aligned sequences need besides: weights for their rows, and the couplings between their positions.

pub(crate) mod contacts;
pub(crate) mod weights;
