//! What a model remembers of the layout of its training file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Alignment, Format, Ordinal};

/// A column of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// Its position, from 0.
    pub position: usize,
    /// Its name, if the file has a header.
    pub name: Option<String>,
}

/// How a file was laid out, so that later files are read alike, and samples written alike.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The file's format, unless it is an array.
    pub format: Option<Format>,
    /// The column that held the labels.
    pub label: Option<Place>,
    /// The columns that were neither features nor the label.
    pub skipped: Vec<Place>,
    /// The marks of a missing cell that the user declared for the file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
    /// The encoding that the user named for the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    /// The Arrow type of each column by its name, if the file was Parquet or Arrow.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub types: BTreeMap<String, String>,
    /// Its alphabet and its reference, if it was an alignment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alignment: Option<Alignment>,
}

impl Origin {
    /// The file's decimal mark.
    pub fn decimal(&self) -> char {
        if let Some(Format::Delimited { decimal, .. }) = self.format { decimal } else { '.' }
    }

    /// A value of a column, as this file would spell it.
    pub fn spell(&self, column: &Ordinal, value: f64) -> String {
        let text = column.spell(value);
        if column.has_dates() { text } else { text.replace('.', &self.decimal().to_string()) }
    }
}
