//! Files as people bring them: readers, writers, and the schema that turns columns into units.

mod cell;
mod data;
mod error;
mod format;
mod labels;
mod origin;
mod read;
mod schema;
mod storage;
mod survey;
mod table;
mod text;
mod write;

pub use data::{Data, Ids};
pub use error::Error;
pub use format::Format;
pub use labels::Labels;
pub use origin::{Origin, Place};
pub use read::{LabelColumn, ReadOptions, Split};
pub use schema::{Column, Encoded, Schema, SchemaOptions};
pub use table::{Table, Value};
pub use write::{Document, OutputFile, RowWriter};

/// The most columns in a table, and the most visible units that they may become.
pub const MAX_COLUMNS: usize = 10_000_000;
/// The most categories in a column, and the most classes.
pub const MAX_CATEGORIES: usize = 10_000;
