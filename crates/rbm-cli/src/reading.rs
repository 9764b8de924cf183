//! The flags that settle how a file is read.

use std::path::PathBuf;

use clap::Args;
use rbm::{Data, LabelColumn, ReadOptions};

#[derive(Args)]
pub struct LabelSource {
    /// The column to predict, of classes or numbers: a name, a number from 1, `first` or `last`
    #[arg(long, value_name = "COLUMN", conflicts_with = "labels_file")]
    pub label: Option<String>,
    /// A file with a label for each row
    #[arg(long, value_name = "FILE", id = "labels_file")]
    pub labels: Option<PathBuf>,
    #[command(flatten)]
    pub weights: WeightSource,
}

#[derive(Args)]
pub struct WeightSource {
    /// How much each row counts: a column, or a file with a weight for each row
    #[arg(long, value_name = "COLUMN|FILE")]
    row_weights: Option<String>,
}

impl LabelSource {
    pub fn column(&self) -> LabelColumn {
        self.label
            .clone()
            .map_or(if self.labels.is_some() { LabelColumn::Absent } else { LabelColumn::Usual }, LabelColumn::Named)
    }

    pub fn apply<'a>(&self, data: Data<'a>) -> Result<Data<'a>, rbm::Error> {
        let data = match &self.labels {
            Some(path) => data.with_labels_from(path)?,
            None => data,
        };
        self.weights.apply(data)
    }
}

impl WeightSource {
    pub fn apply<'a>(&self, data: Data<'a>) -> Result<Data<'a>, rbm::Error> {
        Ok(match self.file() {
            Some(path) => data.with_weights_from(path)?,
            None => data,
        })
    }

    /// The file, if `--row-weights` names one.
    pub fn file(&self) -> Option<PathBuf> {
        self.row_weights.as_ref().map(PathBuf::from).filter(|path| path.exists() && !path.is_dir())
    }

    /// The column, if `--row-weights` names no file.
    pub fn column(&self) -> Option<String> {
        self.row_weights.clone().filter(|_| self.file().is_none())
    }
}

#[derive(Args)]
pub struct ColumnChoices {
    /// Columns to leave out, by name or by number from 1, with commas between
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', help_heading = "Reading")]
    ignore: Vec<String>,
    /// Columns whose values are categories, even if they are numbers
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', help_heading = "Reading")]
    categorical: Vec<String>,
    /// Columns that are quantities, even if they look like row numbers, codes or classes
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', help_heading = "Reading")]
    numeric: Vec<String>,
    /// The sequence of an alignment that numbers its positions [default: the first]
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    reference: Option<String>,
}

impl ColumnChoices {
    pub fn over<'a>(&self, options: ReadOptions<'a>) -> ReadOptions<'a> {
        ReadOptions {
            ignore: self.ignore.clone(),
            categorical: self.categorical.clone(),
            numeric: self.numeric.clone(),
            reference: self.reference.clone(),
            ..options
        }
    }
}

#[derive(Args)]
pub struct Dialect {
    /// What separates cells: one character, `tab` or `space`
    #[arg(long, value_name = "MARK", value_parser = delimiter, help_heading = "Reading")]
    delimiter: Option<u8>,
    /// The decimal mark
    #[arg(long, value_name = "MARK", value_parser = [".", ","], help_heading = "Reading")]
    decimal: Option<String>,
    /// Whether the first row names the columns
    #[arg(long, value_name = "BOOL", help_heading = "Reading")]
    header: Option<bool>,
    /// The index of the first feature in svmlight
    #[arg(long, value_name = "0|1", value_parser = clap::value_parser!(u32).range(..=1), help_heading = "Reading")]
    first_index: Option<u32>,
    /// Further marks of a missing cell, such as -999. The model remembers them
    #[arg(long, value_name = "MARK", num_args = 1.., value_delimiter = ',', allow_negative_numbers = true, help_heading = "Reading")]
    missing: Vec<String>,
    /// The encoding of text, such as windows-1252, if not UTF-8. The model remembers it
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    encoding: Option<String>,
    /// The sheet of a workbook, by name or by number from 1 [default: the first]
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    sheet: Option<String>,
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        &[mark] => Ok(mark),
        _ => Err("it must be one ASCII character, `tab` or `space`"),
    }
}

impl Dialect {
    pub fn over<'a>(&self, options: ReadOptions<'a>) -> ReadOptions<'a> {
        let decimal = self.decimal.as_ref().and_then(|mark| mark.chars().next());
        ReadOptions {
            delimiter: self.delimiter,
            decimal,
            header: self.header,
            first_index: self.first_index,
            missing: self.missing.clone(),
            encoding: self.encoding.clone(),
            sheet: self.sheet.clone(),
            ..options
        }
    }
}
