//! How values lie in memory.

pub(crate) mod index;
pub(crate) mod line;
pub(crate) mod lists;
pub(crate) mod matrix;
pub(crate) mod panels;
pub(crate) mod prefetch;
pub(crate) mod rounded;
pub(crate) mod transpose;
