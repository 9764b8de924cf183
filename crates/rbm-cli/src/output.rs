//! Where results go.

use std::fmt::Display;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rbm::{Labels, OutputFile, Table, TableFormat};
use serde::Serialize;
use serde_json::json;

use crate::arguments::Destination;

/// Prints a line to standard error. If that is closed, there is nowhere to say so.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Prints a line to standard output.
pub fn print(line: impl Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{line}")?)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(serde_json::to_string(value)?)
}

/// Checks a file to write, which must not be one of the command's inputs.
pub fn output_file(path: &Path, inputs: &[&PathBuf]) -> Result<OutputFile> {
    if let Ok(target) = fs::canonicalize(path)
        && inputs.iter().flat_map(fs::canonicalize).any(|input| input == target)
    {
        bail!("{}: the output would overwrite an input", path.display());
    }
    Ok(OutputFile::new(path)?)
}

/// A name in the working folder that no file has yet.
pub fn unused_name(stem: &str, extension: &str) -> PathBuf {
    let name = |count| if count == 1 { format!("{stem}.{extension}") } else { format!("{stem}-{count}.{extension}") };
    (1..).map(name).map(PathBuf::from).find(|path| path.symlink_metadata().is_err()).expect("the names never end")
}

pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// A checked place for rows of results.
pub enum Sink {
    Text,
    Json,
    File(OutputFile, TableFormat),
}

impl Sink {
    pub fn new(destination: &Destination, inputs: &[&PathBuf]) -> Result<Self> {
        Ok(match &destination.output {
            Some(path) => Self::File(output_file(path, inputs)?, TableFormat::of(path)?),
            None if destination.format.json => Self::Json,
            None => Self::Text,
        })
    }

    /// `key` is the results' name in JSON.
    pub fn table(&self, key: &str, table: &Table) -> Result<()> {
        #[derive(Serialize)]
        struct Object<'a> {
            #[serde(skip_serializing_if = "Option::is_none")]
            columns: &'a Option<Vec<String>>,
            #[serde(flatten)]
            rows: std::collections::HashMap<&'a str, Vec<&'a [f32]>>,
        }
        let values = table.to_floats();
        let as_json = || {
            print_json(&Object {
                columns: &table.names,
                rows: [(key, values.chunks(table.columns()).collect())].into(),
            })
        };
        self.write(as_json, |format, to| table.write(format, to))
    }

    pub fn labels(&self, labels: &Labels) -> Result<()> {
        self.write(
            || print_json(&json!({ "predictions": labels.iter().collect::<Vec<_>>() })),
            |format, to| labels.write(format, to),
        )
    }

    fn write(
        &self,
        as_json: impl FnOnce() -> Result<()>,
        rows: impl FnOnce(TableFormat, &mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        match self {
            Self::Text => Ok(rows(TableFormat::CSV, &mut BufWriter::new(io::stdout().lock()))?),
            Self::Json => as_json(),
            Self::File(file, format) => Ok(file.write(|to| rows(*format, to))?),
        }
    }
}
