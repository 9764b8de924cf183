//! What the benchmarks and the reproduction of results share.

pub mod chart;
pub mod planted;
pub mod workloads;

use std::path::{Path, PathBuf};

/// A path inside the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}
