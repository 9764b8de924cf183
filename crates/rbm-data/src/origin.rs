//! What a model remembers of the layout of its training file.

use serde::{Deserialize, Serialize};

use crate::Format;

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
    /// The file's format, if it is a text format.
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
}
