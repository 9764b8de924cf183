//! Files as people bring them: readers, writers, and the schema that turns columns into units.

mod arrays;
mod calendar;
mod cell;
mod data;
mod error;
mod format;
mod labels;
mod origin;
mod read;
mod schema;
mod sequences;
mod storage;
mod survey;
mod table;
mod text;
#[cfg(feature = "formats")]
mod typed;
mod write;

pub use arrays::{NamedArray, open_arrays, write_arrays};
pub use data::{Data, Ids};
pub use error::Error;
pub use format::Format;
pub use labels::Labels;
pub use origin::{Origin, Place};
pub use read::{LabelColumn, ReadOptions, Split};
pub use schema::{Bin, Column, Decoding, Encoded, Given, NumberUnits, Ordinal, Pooled, Schema, SchemaOptions};
pub use sequences::{Alignment, Alphabet, GAP, Mutant, Reference, Residue, Substitution};
pub use table::{Table, Value};
pub use write::{Document, OutputFile, RowWriter};

/// The most columns in a table, and the most visible units that they may become.
pub const MAX_COLUMNS: usize = 10_000_000;
/// A table with more columns of measurements than this has Gaussian units by default.
pub const MOST_ORDINAL_COLUMNS: usize = 256;
/// The most categories with a unit of their own in a column, and the most classes.
pub const MAX_CATEGORIES: usize = 10_000;
