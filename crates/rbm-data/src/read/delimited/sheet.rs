//! The outline of a text table: its separator, where it starts, and its header.

use csv::{Reader, ReaderBuilder, StringRecord};

use super::header::{by_schema, is_header};
use crate::error::Fault;
use crate::text::{is_missing, is_number, quoted, unescape};
use crate::{MAX_COLUMNS, ReadOptions};

/// In order of preference: commas may be decimal marks. Spaces serve only if none of these does.
const SEPARATORS: [u8; 4] = *b"\t;,|";
/// Rows that the outline is judged by.
const SAMPLE: usize = 200;

/// A row that is not blank.
#[derive(Default)]
pub(crate) struct Row {
    pub record: StringRecord,
    /// Where it starts and ends in the text.
    pub start: usize,
    pub end: usize,
}

pub(crate) struct Rows<'a> {
    reader: Reader<&'a [u8]>,
    separator: u8,
    offset: usize,
    /// Whether `""` alone on a line is a missing cell, as it is in a table of one column.
    keeps_empty: bool,
    /// The rows of nothing but separators that were skipped before the last one read.
    pub blanks: usize,
}

impl<'a> Rows<'a> {
    fn new(text: &'a str, offset: usize, separator: u8) -> Self {
        let reader = ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(&text.as_bytes()[offset..]);
        Self { reader, separator, offset, keeps_empty: false, blanks: 0 }
    }

    /// Reads the next row that is neither blank nor a comment.
    pub(crate) fn read(&mut self, row: &mut Row) -> bool {
        let mut blanks = 0;
        loop {
            row.start = self.offset + self.reader.position().byte() as usize;
            // Text in memory cannot fail to be read, or to be UTF-8.
            if !self.reader.read_record(&mut row.record).unwrap_or(false) {
                return false;
            }
            row.end = self.offset + self.reader.position().byte() as usize;
            if self.separator == b' ' {
                row.record = row.record.iter().filter(|cell| !cell.is_empty()).collect();
            }
            let is_comment = row.record.len() == 1 && row.record[0].starts_with("# ");
            if !is_comment
                && (row.record.iter().any(|cell| !cell.trim().is_empty()) || self.keeps_empty && row.record == vec![""])
            {
                self.blanks += blanks;
                return true;
            }
            blanks += usize::from(row.record.len() > 1);
        }
    }

    fn sample(mut self) -> Vec<Row> {
        let rows = std::iter::from_fn(|| Some(Row::default()).map(|mut row| self.read(&mut row).then_some(row))?);
        rows.take(SAMPLE).collect()
    }
}

impl Row {
    fn cells(&self) -> impl Iterator<Item = &str> {
        self.record.iter().map(str::trim)
    }

    fn filled(&self) -> usize {
        self.cells().filter(|cell| !cell.is_empty()).count()
    }

    /// Its line's number, from 1.
    pub(crate) fn line(&self, text: &str) -> usize {
        let before = &text[..text.len() - text[self.start..].trim_start_matches(['\r', '\n']).len()];
        1 + before.matches('\n').count().max(before.matches('\r').count())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Sheet {
    pub separator: u8,
    /// Where the first row of data starts.
    pub start: usize,
    pub width: usize,
    pub names: Option<Vec<String>>,
}

/// The most usual number of cells in a row, and how many rows have it.
fn usual_width(rows: &[Row]) -> (usize, usize) {
    let count = |width| rows.iter().filter(|row| row.record.len() == width).count();
    rows.iter()
        .map(|row| (row.record.len(), count(row.record.len())))
        .max_by_key(|&(width, count)| (count, width))
        .unwrap_or((0, 0))
}

/// The separator that gives the most rows one width.
fn separator(text: &str) -> u8 {
    let start = &text.as_bytes()[..text.len().min(1 << 20)];
    let sample =
        |separator| if start.contains(&separator) { Rows::new(text, 0, separator).sample() } else { Vec::new() };
    let splits = SEPARATORS
        .into_iter()
        .map(|separator| (separator, usual_width(&sample(separator))))
        .filter(|(_, (width, _))| *width > 1);
    let by_spaces = || {
        let rows = sample(b' ');
        let (width, count) = usual_width(&rows);
        // A lone column of names, some of two words, is not two columns.
        width > 1 && rows.len() - count <= 3.min(count / 2) && rows.last().is_some_and(|row| row.record.len() == width)
    };
    splits
        .rev()
        .max_by_key(|(_, (_, count))| *count)
        .map_or_else(|| if by_spaces() { b' ' } else { b',' }, |(separator, _)| separator)
}

impl Sheet {
    pub(crate) fn new(text: &str, options: &ReadOptions) -> Result<Self, Fault> {
        let separator = options.delimiter.unwrap_or_else(|| separator(text));
        let sample = Rows::new(text, 0, separator).sample();
        let width = usual_width(&sample).0;
        if width > MAX_COLUMNS {
            return Err(format!("there are {width} columns, and the limit is {MAX_COLUMNS}").into());
        }
        let is_data = |row: &Row| {
            row.record.len() == width
                && options.schema.is_some_and(|schema| by_schema(&names_from(row, &[], width), schema) == Some(false))
        };
        let titles =
            sample.array_windows().take_while(|[row, next]| is_title(row, next, width) && !is_data(row)).count();
        let [first, body @ ..] = &sample[titles..] else { return Err("the file has no rows".into()) };
        let names = names_from(first, body, width);
        let has_header = match options.header {
            Some(has_header) => has_header,
            None => is_header(&names, body, options).map_err(|doubt| {
                format!("line {}: {doubt}: say which with --header true or --header false", first.line(text))
            })?,
        };
        if !has_header {
            if titles > 0
                && options.header.is_none()
                && sample[titles - 1].record.len() == 1
                && width == 2
                && separator == b','
            {
                return Err("it may be one column with decimal commas, or a title over two columns: say which with --delimiter ';' or --header false".into());
            }
            return Ok(Self { separator, start: first.start, width: first.record.len(), names: None });
        }
        let mut sorted: Vec<_> = names.iter().filter(|name| !name.is_empty()).collect();
        sorted.sort();
        if let Some([name, _]) = sorted.array_windows().find(|[a, b]| a == b) {
            return Err(format!("line {}: two columns are named {}", first.line(text), quoted(name)).into());
        }
        Ok(Self { separator, start: first.end, width: names.len(), names: Some(names) })
    }

    /// The rows of data.
    pub(crate) fn rows<'a>(&self, text: &'a str) -> Rows<'a> {
        Rows { keeps_empty: self.width == 1, ..Rows::new(text, self.start, self.separator) }
    }

    /// Refuses a row that has too few or too many cells, a trailing separator aside.
    pub(crate) fn check(&self, row: &Row, text: &str) -> Result<(), Fault> {
        let (count, unnamed_last) =
            (row.record.len(), self.names.as_ref().is_some_and(|names| names.last().is_some_and(String::is_empty)));
        if count == self.width
            || count + 1 == self.width && unnamed_last
            || count > self.width && row.cells().skip(self.width).all(str::is_empty)
        {
            return Ok(());
        }
        let separator = char::from(self.separator).escape_debug();
        Err(format!(
            "line {} has {count} cells, not {}, between `{separator}`: mend it, or choose a --delimiter",
            row.line(text),
            self.width
        )
        .into())
    }
}

/// A title is a few words on a row that is otherwise empty, or too short, above a fuller row.
fn is_title(row: &Row, next: &Row, width: usize) -> bool {
    let has_words = row.cells().any(|cell| !is_missing(cell) && !is_number(cell));
    let only_first = row.filled() == 1 && !row.record[0].trim().is_empty();
    let above_words = next.cells().all(|cell| !is_number(cell)) || width > 2;
    let short = row.record.len() + 1 < width
        || row.record.len() == 1 && width == 2 && next.record.len() <= 2 && !is_row_name(next);
    has_words
        && (short
            || row.record.len() > width + 1
            || only_first && width > 1 && row.record.len() >= width && above_words)
}

/// Whether a row starts as R's first one does.
fn is_row_name(row: &Row) -> bool {
    row.record.len() == 2 && &row.record[0] == "1" && is_number(&row.record[1]) && row.record[1].contains('.')
}

/// The names that a row would give to the columns.
fn names_from(first: &Row, body: &[Row], width: usize) -> Vec<String> {
    // NumPy writes its header as a comment.
    let mut names: Vec<String> =
        first.cells().map(|cell| unescape(cell.strip_prefix("# ").unwrap_or(cell).trim()).to_owned()).collect();
    if names.len() == width + 1 && names[0] == "#" {
        names.remove(0);
    }
    // R leaves its row names without a heading.
    if names.len() + 1 == width
        && body.iter().any(|row| row.cells().nth(width - 1).is_some_and(|cell| !cell.is_empty()))
    {
        names.insert(0, String::new());
    }
    names
}
