//! What the caller may choose about how a file is read.

use crate::error::Fault;
use crate::{Format, Schema};

/// A half of a folder in MNIST's layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// The `train-` files.
    Train,
    /// The `t10k-` files.
    Test,
}

/// Which column of a text table holds the labels.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum LabelColumn {
    /// The model's label column, if there is one; otherwise a column named `label`, `class` or `target`.
    #[default]
    Usual,
    /// The column with this name, or this number from 1, or `first` or `last`.
    Named(String),
    /// There are no labels. A column named `label`, `class` or `target` is left out.
    Absent,
}

/// Choices about how a file is read. Columns are given by name, or by number from 1.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions<'a> {
    /// Which column holds the labels.
    pub label: LabelColumn,
    /// Columns to leave out.
    pub ignore: Vec<String>,
    /// Columns whose values are categories, even if they are numbers or all differ.
    pub categorical: Vec<String>,
    /// Columns that are features with numbers, even if they look like row numbers.
    pub numeric: Vec<String>,
    /// The column that holds the weights of the rows.
    pub weights: Option<String>,
    /// The sheet of a workbook, by name or by number from 1. By default it is the first that has cells.
    pub sheet: Option<String>,
    /// The name of an alignment's reference. By default it is the first sequence.
    pub reference: Option<String>,
    /// Take numbers with leading zeros for numbers, dates for any other text, and each symbol of a sequence for a letter.
    pub literal: bool,
    /// What separates cells.
    pub delimiter: Option<u8>,
    /// The decimal mark: `.` or `,`.
    pub decimal: Option<char>,
    /// Whether the first row names the columns.
    pub header: Option<bool>,
    /// The index of the first feature in svmlight: 0 or 1.
    pub first_index: Option<u32>,
    /// Marks of a missing cell besides the usual ones and the model's, such as `-999`.
    pub missing: Vec<String>,
    /// The encoding of text, such as `windows-1252`. By default it is the model's, or UTF-8.
    pub encoding: Option<String>,
    /// The schema of the model that the data is for.
    pub schema: Option<&'a Schema>,
    /// Keep the file's contents, so that [`crate::Data::write_filled`] can leave its other cells as they were.
    pub keep_source: bool,
}

impl ReadOptions<'_> {
    /// A copy that also has the missing marks and the encoding of the model's training file.
    pub(super) fn inheriting(&self) -> Self {
        let mut options = self.clone();
        if let Some(Schema { origin, .. }) = self.schema {
            options.missing.extend(origin.missing.iter().filter(|mark| !self.missing.contains(mark)).cloned());
            options.encoding = options.encoding.or_else(|| origin.encoding.clone());
        }
        options
    }

    /// Refuses the choices that mean nothing for a format. `None` stands for any binary format.
    pub(super) fn refuse_choices_for(&self, format: Option<Format>) -> Result<(), Fault> {
        let columns = matches!(self.label, LabelColumn::Named(_))
            || [&self.ignore, &self.categorical, &self.numeric].iter().any(|list| !list.is_empty());
        let dialect = self.delimiter.is_some() || self.decimal.is_some();
        let is_table = format.is_some_and(Format::has_typed_columns);
        let is_text = matches!(format, Some(Format::Delimited { .. }));
        let is_workbook = format == Some(Format::Excel);
        Err(if columns && !is_table {
            "--label, --ignore, --categorical and --numeric are for CSV files and other tables; labels of other data go in --labels"
        } else if self.weights.is_some() && !is_table {
            "--row-weights names no file, and this data has no columns to take the weights from"
        } else if self.reference.is_some() && !format.is_some_and(Format::holds_sequences) {
            "--reference is for alignments"
        } else if self.sheet.is_some() && !is_workbook {
            "--sheet is for workbooks"
        } else if (dialect || self.header.is_some() && !is_workbook) && !is_text {
            "--delimiter, --decimal and --header are for CSV files"
        } else if self.first_index.is_some() && !matches!(format, Some(Format::Svmlight { .. })) {
            "--first-index is for svmlight files"
        } else {
            return Ok(());
        }
        .into())
    }
}
