//! The `rbm` command, run as a user runs it.

mod combinations;
mod commands;
mod docs;
mod failures;
mod interruption;
#[cfg(feature = "mpi")]
mod mpi;
mod released;
mod shell;
mod tables;
