//! What a trained network says about rows of data.

pub(crate) mod completion;
mod drawn_cells;
mod encoder;
mod features;
mod filling_errors;
mod missing;
pub(crate) mod passes;
mod remainder;
pub(crate) mod scorer;
pub(crate) mod scores;
mod summed_cells;
mod variances;
