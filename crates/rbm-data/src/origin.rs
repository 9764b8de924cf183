//! What a model remembers of the layout of its training file.

use serde::{Deserialize, Serialize};

use crate::Format;

/// A column of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// Its place, from 0.
    pub position: usize,
    /// Its name, if the file has a header.
    pub name: Option<String>,
}

/// How a file was laid out, so that later files are read alike, and samples written alike.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// Its format, if that is one of text.
    pub format: Option<Format>,
    /// The column that held the labels.
    pub label: Option<Place>,
    /// The columns that were neither features nor the label.
    pub skipped: Vec<Place>,
    /// The marks of a missing cell that were declared for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
    /// The encoding that was named for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
}
