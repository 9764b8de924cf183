//! Where a model's probability lies: the clusters of its data, and the peaks that it has of its own.

pub(crate) mod basins;
mod geometry;
pub(crate) mod independents;
pub(crate) mod k_means;
mod mean_field;
pub(crate) mod points;
pub(crate) mod starts;
