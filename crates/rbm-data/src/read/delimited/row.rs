//! One row of a text table.

use csv::StringRecord;

use crate::text::trimmed;

/// A row that is not blank.
#[derive(Default)]
pub(crate) struct Row {
    pub record: StringRecord,
    /// Where it starts and ends in the text.
    pub start: usize,
    pub end: usize,
    /// Why its cells could not be told apart.
    pub fault: Option<String>,
}

impl Row {
    /// The trimmed text of a cell. A last one may be absent.
    pub(crate) fn cell(&self, column: usize) -> &str {
        self.record.get(column).map_or("", trimmed)
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &str> {
        self.record.iter().map(str::trim)
    }

    pub(super) fn filled(&self) -> usize {
        self.cells().filter(|cell| !cell.is_empty()).count()
    }

    /// Its line's number, from 1.
    pub(crate) fn line(&self, text: &str) -> usize {
        line_number(text, self.start)
    }
}

/// The number, from 1, of the first line from `start` on that is not empty.
pub(super) fn line_number(text: &str, start: usize) -> usize {
    let before = &text[..text.len() - text[start..].trim_start_matches(['\r', '\n']).len()];
    1 + before.matches('\n').count().max(before.matches('\r').count())
}
