//! The `rbm` command, run as a user runs it.

mod commands;
mod docs;
mod failures;
mod interruption;
mod shell;
mod tables;
