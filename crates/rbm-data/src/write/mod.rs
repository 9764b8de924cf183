//! Writes results, and never leaves half a file.

mod exact_npy;
mod file;
mod filled;
mod rows;
mod temporary;

pub use file::OutputFile;
pub(crate) use rows::write_npy_header;
pub use rows::{Document, RowWriter};
