//! Lines for people, and JSON for programs.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

/// Prints a line to standard error. If that is closed, there is nowhere to say so.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Prints a line to standard output.
pub fn print(line: impl Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{line}")?)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(serde_json::to_string(value)?)
}

pub fn percent(share: f64) -> String {
    format!("{:.2}%", 100.0 * share)
}
