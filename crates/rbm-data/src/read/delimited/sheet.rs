//! The outline of a text table: its separator, where it starts, and its header.

use std::io::{self, Read};

use csv::{Reader, ReaderBuilder};

use super::arff::{self, Attribute};
use super::header::{by_schema, is_header};
use super::row::Row;
use crate::error::Fault;
use crate::read::missing::Marks;
use crate::text::{is_number, quoted, trimmed, unescape};
use crate::{MAX_COLUMNS, ReadOptions};

/// The separators in order of preference, since commas may be decimal marks. Spaces serve only if none of these does.
const SEPARATORS: [u8; 4] = *b"\t;,|";
/// The number of rows from which the separator, the width and the header are guessed.
const SAMPLE: usize = 200;

/// Text in which tabs outside quotes read as spaces.
struct TabsAsSpaces<'a> {
    rest: &'a [u8],
    in_quotes: bool,
}

impl Read for TabsAsSpaces<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.rest.read(buffer)?;
        for byte in &mut buffer[..count] {
            match byte {
                b'"' => self.in_quotes = !self.in_quotes,
                b'\n' => self.in_quotes = false,
                b'\t' if !self.in_quotes => *byte = b' ',
                _ => {}
            }
        }
        Ok(count)
    }
}

pub(crate) struct Rows<'a> {
    reader: Reader<Box<dyn Read + 'a>>,
    /// The text and its columns, if it is ARFF, which `reader` cannot read.
    arff: Option<(&'a str, &'a [Attribute])>,
    separator: u8,
    offset: usize,
    /// Whether `""` alone on a line is a missing cell, as it is in a table of one column.
    keeps_empty: bool,
    /// The rows of nothing but separators that were skipped before the last one read.
    pub blanks: usize,
}

impl<'a> Rows<'a> {
    fn new(text: &'a str, offset: usize, separator: u8) -> Self {
        let rest = &text.as_bytes()[offset..];
        let input: Box<dyn Read> =
            if separator == b' ' { Box::new(TabsAsSpaces { rest, in_quotes: false }) } else { Box::new(rest) };
        let reader = ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(input);
        Self { reader, arff: None, separator, offset, keeps_empty: false, blanks: 0 }
    }

    /// Reads the next row that is neither blank nor a comment.
    pub(crate) fn read(&mut self, row: &mut Row) -> bool {
        if let Some((text, attributes)) = self.arff {
            let found = arff::read_row(text, self.offset, attributes, row);
            self.offset = if found { row.end } else { text.len() };
            return found;
        }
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
                && (row.record.iter().any(|cell| !trimmed(cell).is_empty())
                    || self.keeps_empty && row.record == vec![""])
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

#[derive(Clone, Debug)]
pub(crate) struct Sheet {
    pub separator: u8,
    /// Where the rows of data start and end.
    pub start: usize,
    pub end: usize,
    pub width: usize,
    pub names: Option<Vec<String>>,
    /// The declared type of each column, in ARFF.
    pub attributes: Option<Vec<Attribute>>,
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
    let sample = |separator| Rows::new(text, 0, separator).sample();
    let splits = SEPARATORS
        .into_iter()
        .filter(|separator| start.contains(separator))
        .map(|separator| (separator, usual_width(&sample(separator))))
        .filter(|(_, (width, _))| *width > 1);
    match splits.rev().max_by_key(|(_, (_, count))| *count) {
        Some((b'\t', (_, count)))
            if (start.contains(&b' ') || count < SAMPLE) && tabs_are_spaces(&sample(b'\t'), &sample(b' ')) =>
        {
            b' '
        }
        Some((separator, _)) => separator,
        None if start.iter().any(|byte| b" \t".contains(byte)) && are_columns(&sample(b' ')) => b' ',
        None => b',',
    }
}

/// Whether rows that were split at spaces make a table. A lone column of names, some of two words, does not.
fn are_columns(rows: &[Row]) -> bool {
    let (width, count) = usual_width(rows);
    width > 1 && rows.len() - count <= 3.min(count / 2) && rows.last().is_some_and(|row| row.record.len() == width)
}

/// Whether tabs only stand in for spaces here and there, given the rows as each of the two splits them.
fn tabs_are_spaces(by_tabs: &[Row], by_spaces: &[Row]) -> bool {
    let (tab_width, tab_count) = usual_width(by_tabs);
    let (width, count) = usual_width(by_spaces);
    let is_run = |cell: &str| cell.contains(' ') && !is_number(cell) && cell.split_whitespace().all(is_number);
    let runs = by_tabs.iter().filter(|row| row.cells().any(is_run)).count();
    // Either several numbers share a cell, or some rows are aligned with further tabs or with spaces.
    count >= tab_count && 2 * runs > by_tabs.len()
        || count > tab_count && count == by_spaces.len() && width == tab_width
}

impl Sheet {
    pub(crate) fn new(text: &str, options: &ReadOptions) -> Result<Self, Fault> {
        let sheet = if arff::recognise(text) { Self::of_arff(text, options)? } else { Self::of_csv(text, options)? };
        if sheet.width > MAX_COLUMNS {
            return Err(format!("there are {} columns, and the limit is {MAX_COLUMNS}", sheet.width).into());
        }
        let mut sorted: Vec<_> = sheet.names.iter().flatten().filter(|name| !name.is_empty()).collect();
        sorted.sort();
        match sorted.array_windows().find(|[a, b]| a == b) {
            Some([name, _]) => Err(format!("two columns are named {}", quoted(name)).into()),
            None => Ok(sheet),
        }
    }

    fn of_arff(text: &str, options: &ReadOptions) -> Result<Self, Fault> {
        if options.delimiter.is_some() || options.header.is_some() || options.decimal == Some(',') {
            return Err("--delimiter, --decimal and --header are for CSV files, and this is ARFF".into());
        }
        let arff::Header { names, attributes, end: start } = arff::Header::parse(text)?;
        let width = names.len();
        Ok(Self { separator: b',', start, end: text.len(), width, names: Some(names), attributes: Some(attributes) })
    }

    fn of_csv(text: &str, options: &ReadOptions) -> Result<Self, Fault> {
        let marks = Marks::new(&options.missing);
        let separator = options.delimiter.unwrap_or_else(|| separator(text));
        let sample = Rows::new(text, 0, separator).sample();
        let width = usual_width(&sample).0;
        let is_data = |row: &Row| {
            row.record.len() == width
                && options.schema.is_some_and(|schema| by_schema(&names_from(row, &[], width), schema) == Some(false))
        };
        let titles = sample
            .array_windows()
            .take_while(|[row, next]| is_title(row, next, width, &marks) && !is_data(row))
            .count();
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
            let width = first.record.len();
            return Ok(Self { separator, start: first.start, end: text.len(), width, names: None, attributes: None });
        }
        Ok(Self {
            separator,
            start: first.end,
            end: text.len(),
            width: names.len(),
            names: Some(names),
            attributes: None,
        })
    }

    /// The rows of data.
    pub(crate) fn rows<'a>(&'a self, text: &'a str) -> Rows<'a> {
        self.rows_from(text, self.start)
    }

    fn rows_from<'a>(&'a self, text: &'a str, start: usize) -> Rows<'a> {
        let text = &text[..self.end];
        let arff = self.attributes.as_deref().map(|attributes| (text, attributes));
        Rows { keeps_empty: self.width == 1, arff, ..Rows::new(text, start, self.separator) }
    }

    /// The row that starts here.
    pub(super) fn row_at(&self, text: &str, start: usize) -> Row {
        let mut row = Row::default();
        self.rows_from(text, start).read(&mut row);
        row
    }

    pub(super) fn attribute(&self, column: usize) -> Option<&Attribute> {
        self.attributes.as_ref().map(|attributes| &attributes[column])
    }

    /// Refuses a row that has too few or too many cells, a trailing separator aside.
    pub(crate) fn check(&self, row: &Row, text: &str) -> Result<(), Fault> {
        if let Some(fault) = &row.fault {
            return Err(format!("line {}: {fault}", row.line(text)).into());
        }
        let count = row.record.len();
        let unnamed_last = self.names.as_ref().is_some_and(|names| names.last().is_some_and(String::is_empty));
        if count == self.width
            || count + 1 == self.width && unnamed_last
            || count > self.width && row.cells().skip(self.width).all(str::is_empty)
        {
            return Ok(());
        }
        if self.attributes.is_some() {
            return Err(format!("line {} has {count} cells, for {} attributes", row.line(text), self.width).into());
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
fn is_title(row: &Row, next: &Row, width: usize, marks: &Marks) -> bool {
    let has_words = row.cells().any(|cell| !marks.is_missing_number(cell) && !is_number(cell));
    let only_first = row.filled() == 1 && !row.record[0].trim().is_empty();
    let above_words = next.cells().all(|cell| !is_number(cell)) || width > 2;
    let short = row.record.len() + 1 < width
        || row.record.len() == 1 && width == 2 && next.record.len() <= 2 && !is_row_name(next);
    let names_separator = row.filled() == 1 && row.cell(0) == "sep=";
    has_words
        && (short
            || names_separator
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
