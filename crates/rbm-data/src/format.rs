//! The formats in which rows are written.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Error;

/// A format of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// CSV or a relative, with a header if the columns have names.
    Delimited {
        /// What separates cells.
        separator: u8,
        /// The decimal mark.
        decimal: char,
    },
    /// Sparse rows, each after its label.
    Svmlight {
        /// The index of the first column.
        first_index: u32,
    },
    /// Sequences in FASTA, A2M or A3M, with a column for each position.
    Fasta,
    /// The same in Stockholm's format.
    Stockholm,
    /// The same, with one on each line and no names.
    Lines,
    /// NumPy's array format.
    Npy,
    /// One JSON object.
    Json,
    /// Apache Parquet.
    Parquet,
    /// The file format of Arrow IPC, which is also called Feather.
    Arrow,
    /// A workbook: any of Excel's or ODS to read, and XLSX to write.
    Excel,
}

impl Format {
    /// Comma-separated text.
    pub const CSV: Self = Self::Delimited { separator: b',', decimal: '.' };

    /// Whether its columns may have names, and may hold numbers or words.
    pub(crate) fn has_typed_columns(self) -> bool {
        matches!(self, Self::Delimited { .. }) || self.is_packed()
    }

    /// Whether its rows are sequences.
    pub fn holds_sequences(self) -> bool {
        matches!(self, Self::Fasta | Self::Stockholm | Self::Lines)
    }

    /// Whether it is a table that is not text. These need the Cargo feature `formats`.
    pub fn is_packed(self) -> bool {
        matches!(self, Self::Parquet | Self::Arrow | Self::Excel)
    }

    /// The format that a file's extension names. `usual` supplies details such as the separator, and is the result if
    /// the extension names no format.
    pub fn of(path: &Path, usual: Option<Self>) -> Result<Self, Error> {
        let extension = path.extension().map(|extension| extension.to_string_lossy().to_lowercase());
        Ok(match (extension.as_deref(), usual) {
            (None | Some("txt" | "dat" | "data"), _) => usual.filter(|usual| !usual.is_packed()).unwrap_or(Self::CSV),
            (Some("csv"), Some(usual @ Self::Delimited { separator: b';', .. })) => usual,
            (Some("csv"), _) => Self::CSV,
            (Some("tsv" | "tab"), Some(usual @ Self::Delimited { separator: b'\t', .. })) => usual,
            (Some("tsv" | "tab"), _) => Self::Delimited { separator: b'\t', decimal: '.' },
            (Some("npy"), _) => Self::Npy,
            (Some("json"), _) => Self::Json,
            (Some("parquet" | "pq"), _) => Self::Parquet,
            (Some("arrow" | "feather" | "ipc"), _) => Self::Arrow,
            (Some("xlsx"), _) => Self::Excel,
            (Some("fasta" | "fa" | "faa" | "fna" | "fas" | "afa" | "a2m" | "a3m"), Some(usual))
                if usual.holds_sequences() =>
            {
                Self::Fasta
            }
            (Some("sto" | "stk" | "stockholm"), Some(usual)) if usual.holds_sequences() => Self::Stockholm,
            (Some("svm" | "svmlight" | "libsvm"), Some(usual @ Self::Svmlight { .. })) => usual,
            (Some(other), _) => {
                return Err(Error::in_file(
                    path,
                    format!(
                        "these results cannot be written as .{other}: use .csv, .tsv, .parquet, .arrow, .xlsx, .npy or .json"
                    ),
                ));
            }
        })
    }
}
