//! The threads that CPU kernels run on.

pub(crate) mod cpu;
pub(crate) mod pacer;
mod pool;
