//! Files as people bring them: readers, writers, and the schema that turns columns into units.

mod cell;
mod data;
mod error;
mod labels;
mod read;
mod schema;
mod storage;
mod survey;
mod table;
mod text;
mod write;

pub use data::{Data, Ids, Origin, Place};
pub use error::Error;
pub use labels::Labels;
pub use read::{LabelColumn, ReadOptions, Split};
pub use schema::{Column, Encoded, Schema, SchemaOptions};
pub use table::{Table, Value};
pub use write::{Document, Format, OutputFile, RowWriter};

/// The most columns in a table, and the most visible units that they may become.
pub const MAX_COLUMNS: usize = 10_000_000;
/// The most categories in a column, and the most classes.
pub const MAX_CATEGORIES: usize = 10_000;
