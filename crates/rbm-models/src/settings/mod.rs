//! How to train: the settings as a user gives them, their defaults, and the valid plan that they become.

pub(crate) mod check;
pub(crate) mod choices;
pub(crate) mod defaults;
mod family;
pub(crate) mod fields;
pub(crate) mod ladder;
pub(crate) mod negative;
pub(crate) mod plan;
pub(crate) mod shape;
pub(crate) mod stack;
mod wide;
