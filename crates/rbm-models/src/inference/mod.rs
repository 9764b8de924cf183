//! What a trained network says about rows of data.

pub(crate) mod completion;
mod features;
pub(crate) mod scorer;
pub(crate) mod scores;
