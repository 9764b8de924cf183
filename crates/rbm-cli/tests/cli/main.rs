//! The `rbm` command, run as a user runs it.

mod checking;
mod combinations;
mod commands;
mod docs;
mod failures;
mod files;
mod interruption;
mod launchers;
mod limits;
#[cfg(feature = "mpi")]
mod mpi;
mod released;
#[cfg(unix)]
mod running;
mod sequences;
mod shell;
mod stacks;
mod tables;
mod untidy;
