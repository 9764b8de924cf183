//! A file as it was read, so that its cells can be written again with every digit and in their own spelling.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::array::Array;
use super::delimited::row::Row;
use super::delimited::sheet::Sheet;
use super::svmlight::syntax;
use crate::cell::Cell;
use crate::storage::Buffer;
use crate::text::unescape;
use crate::{Labels, Table, Value};

#[derive(Debug)]
pub(crate) struct Source {
    pub contents: Contents,
    /// The features as they were read, which show the cells that were missing before any were filled.
    pub features: Table<'static>,
    pub labels: Option<Labels>,
}

#[derive(Debug)]
pub(crate) enum Contents {
    Delimited(TextTable),
    Array(Array),
    /// The values of a sparse array by row and column. Empty if single precision holds them all.
    Sparse(BTreeMap<(u32, u32), Cell<'static>>),
    Alignment {
        text: String,
        /// Where each missing letter is in it, row by row.
        holes: Vec<usize>,
    },
    Svmlight {
        text: String,
        first_index: u32,
    },
}

#[derive(Debug)]
pub(crate) struct TextTable {
    pub text: String,
    pub sheet: Sheet,
    pub decimal: char,
    /// The columns that became the features, and the label.
    pub features: Vec<usize>,
    pub label: Option<usize>,
    /// The Parquet or Arrow file that the text was made from.
    pub arrays: Option<Arc<Buffer>>,
}

/// A row's present cells as the file had them, which a table may have rounded or respelled.
#[derive(Default)]
pub(crate) struct Originals {
    /// The cells of the features, each with its column.
    pub features: Vec<(usize, Cell<'static>)>,
    pub label: Option<Cell<'static>>,
}

impl Source {
    /// Whether a row had a label.
    pub(crate) fn had_label(&self, row: usize) -> bool {
        self.labels.as_ref().is_some_and(|labels| labels.codes()[row].is_some())
    }

    /// The original cells of each row in turn.
    pub(crate) fn originals(&self) -> Box<dyn Iterator<Item = Originals> + '_> {
        let rows = 0..self.features.rows();
        let word = |text: &str| Cell::Word(unescape(text).to_owned().into());
        match &self.contents {
            Contents::Delimited(table) => {
                let mut records = table.sheet.rows(&table.text);
                let mut record = Row::default();
                Box::new(rows.map(move |row| {
                    records.read(&mut record);
                    let cells = self.features.values(row).into_iter().zip(&table.features);
                    let cells = cells.map(|(value, &column)| match value {
                        Value::Missing => None,
                        Value::Number(_) => Cell::parse(record.cell(column), table.decimal),
                        Value::Word(_) => Some(word(record.cell(column))),
                    });
                    let features = cells.enumerate().filter_map(|(column, cell)| Some((column, cell?))).collect();
                    let label = table.label.filter(|_| self.had_label(row)).map(|column| word(record.cell(column)));
                    Originals { features, label }
                }))
            }
            Contents::Array(array) => {
                let mut cells = array.cells();
                Box::new(
                    rows.map(move |row| self.present(row, cells.by_ref().take(self.features.columns()).enumerate())),
                )
            }
            Contents::Sparse(cells) => Box::new(rows.map(|row| {
                let cells = cells.range((row as u32, 0)..=(row as u32, u32::MAX));
                self.present(row, cells.map(|(&(_, column), cell)| (column as usize, cell.clone())))
            })),
            Contents::Svmlight { text, first_index } => {
                Box::new(rows.zip(syntax::lines(text)).map(move |(row, (_, line))| {
                    let (label, pairs) = syntax::tokens(line);
                    let cells = pairs.filter_map(|pair| {
                        let (column, value) = syntax::column_and_value(pair, *first_index)?;
                        Some((column, Cell::parse(value, '.')?))
                    });
                    Originals { label: label.filter(|_| self.had_label(row)).map(word), ..self.present(row, cells) }
                }))
            }
            Contents::Alignment { .. } => Box::new(rows.map(|_| Originals::default())),
        }
    }

    /// Keeps the `cells` of a row that lie inside the table and are not missing there.
    fn present(&self, row: usize, cells: impl Iterator<Item = (usize, Cell<'static>)>) -> Originals {
        let values = self.features.row(row);
        let features = cells.filter(|(column, _)| values.get(*column).is_some_and(|value| !value.is_nan())).collect();
        Originals { features, label: None }
    }
}
