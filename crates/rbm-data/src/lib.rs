//! Files as people bring them: readers, writers, and the schema that turns columns into units.

mod data;
mod error;
mod labels;
mod read;
mod schema;
mod table;
mod write;

pub use data::{Data, Split};
pub use error::Error;
pub use labels::Labels;
pub use schema::{Column, Encoded, Schema, SchemaOptions};
pub use table::Table;
pub use write::{OutputFile, TableFormat};
