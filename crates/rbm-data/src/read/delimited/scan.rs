//! A pass over every cell of a text table, reading numbers and noting what else each column holds.

use std::collections::VecDeque;

use super::arff::Attribute;
use super::row::{Row, line_number};
use super::sheet::Sheet;
use crate::error::Fault;
use crate::read::missing::{Marks, is_missing, is_missing_only_among_numbers};
use crate::storage::Storage;
use crate::table::{LARGEST_SINGLE_INTEGER, column_name};
use crate::text::{has_leading_zero, is_decorated_number, number, plain_number, quoted, trimmed};
use crate::{Format, ReadOptions, Table};

/// A scan remembers this many rows at the end, which may be totals of the others.
const LAST_ROWS: usize = 4;

/// A cell, and the row that it is in.
#[derive(Clone)]
pub(super) struct Example {
    pub text: String,
    start: usize,
}

impl Example {
    pub(super) fn line(&self, text: &str) -> usize {
        line_number(text, self.start)
    }
}

/// What a column holds, besides plain numbers.
#[derive(Clone, Default)]
pub(super) struct Profile {
    pub missing: usize,
    /// How many of the missing cells hold a declared mark.
    pub declared: usize,
    pub words: usize,
    /// How many cells are like `None`: missing in a column of numbers, but a word in a column of words.
    pub undecided: usize,
    /// How many of the words are numbers with a unit, such as `12%`.
    pub decorated: usize,
    /// Whether a number may have more digits than single precision keeps.
    pub is_long: bool,
    /// Whether a whole number starts with a needless zero, as a code does.
    pub has_leading_zeros: bool,
    pub first_word: Option<Example>,
    /// A number that reads only with a decimal point, one only with a decimal comma, and one like `1,234` or `1.234`.
    marks: [Option<Example>; 3],
}

pub(super) struct Scan {
    /// Every column, with NaN for all but numbers.
    pub numbers: Table<'static>,
    pub profiles: Vec<Profile>,
    pub decimal: char,
    /// Rows of nothing but separators, which were skipped.
    pub blanks: usize,
    /// Where each of the last few rows starts.
    pub last_starts: VecDeque<usize>,
}

/// A whole number of a few digits, as most cells of large files are.
#[inline]
fn small_integer(cell: &[u8]) -> Option<f32> {
    let digit = |sum: u32, &byte: &u8| byte.is_ascii_digit().then(|| sum * 10 + u32::from(byte - b'0'));
    (matches!(cell, [_] | [b'1'..=b'9', ..]) && cell.len() <= 7)
        .then(|| cell.iter().try_fold(0, digit))?
        .map(|number| number as f32)
}

impl Profile {
    /// Whether a number has a decimal mark.
    pub(super) fn has_fractions(&self) -> bool {
        self.marks.iter().any(Option::is_some)
    }

    fn read(&mut self, cell: &str, decimal: char, start: usize) -> f32 {
        let cell = trimmed(cell);
        let example = || Example { text: cell.to_owned(), start };
        // Six digits and a decimal point always survive, and so do the seven digits of a whole number.
        self.is_long |= cell.len() > 7;
        self.has_leading_zeros |= has_leading_zero(cell);
        // Once a file is known to have decimal points, its numbers need no second look.
        if let Some(value) = (decimal == '.' && self.marks[0].is_some()).then(|| plain_number(cell)).flatten() {
            return value as f32;
        }
        if is_missing(cell) {
            self.missing += 1;
            return f32::NAN;
        }
        if is_missing_only_among_numbers(cell) {
            self.undecided += 1;
            return f32::NAN;
        }
        let starts_as_word = cell.starts_with(char::is_alphabetic);
        let [point, comma] = ['.', ','].map(|mark| if starts_as_word { None } else { number(cell, mark) });
        match (point, comma) {
            (Some(_), None) => _ = self.marks[0].get_or_insert_with(example),
            (None, Some(_)) => _ = self.marks[1].get_or_insert_with(example),
            _ if point != comma => _ = self.marks[2].get_or_insert_with(example),
            _ => {}
        }
        let value = if decimal == '.' { point } else { comma };
        self.is_long |= value.is_some_and(|value| value.abs() > LARGEST_SINGLE_INTEGER);
        value.map_or_else(
            || {
                self.words += 1;
                self.decorated += usize::from(!starts_as_word && is_decorated_number(cell));
                self.first_word.get_or_insert_with(example);
                f32::NAN
            },
            |value| value as f32,
        )
    }
}

impl Scan {
    /// Reads with decimal points, and again with decimal commas if the cells call for that.
    pub(super) fn new(text: &str, sheet: &Sheet, options: &ReadOptions) -> Result<Self, Fault> {
        let marks = Marks::new(&options.missing);
        let with_decimal = |decimal| Self::with_decimal(text, sheet, decimal, &marks);
        let scan = with_decimal(options.decimal.unwrap_or('.'))?;
        if sheet.attributes.is_some() {
            return Ok(scan);
        }
        // A column of words may hold the odd `1,2` or `3.1` that says nothing of the numbers.
        let numeric = || scan.profiles.iter().enumerate().filter(|(_, profile)| profile.words == profile.decorated);
        let [point, comma, either] =
            [0, 1, 2].map(|mark| numeric().find_map(|(column, profile)| Some((column, profile.marks[mark].as_ref()?))));
        let of_model = match options.schema.and_then(|schema| schema.origin.format) {
            Some(Format::Delimited { separator, decimal }) if separator == sheet.separator && decimal == ',' => {
                Some(decimal)
            }
            _ => None,
        };
        match (options.decimal, point, comma, either) {
            (None, None, Some(_), _) => with_decimal(','),
            (None, None, None, Some(_)) if let Some(decimal) = of_model => with_decimal(decimal),
            // A file with semicolons often has decimal commas, and so points between its thousands.
            (None, None, None, Some((column, cell))) if cell.text.contains(',') || sheet.separator == b';' && options.schema.is_none() => Err(format!(
                "line {}, {}: the mark in {} may be for decimals or thousands: give the decimal mark with --decimal , or --decimal .",
                cell.line(text),
                column_name(sheet.names.as_deref(), column),
                quoted(&cell.text)
            )
            .into()),
            _ => Ok(scan),
        }
    }

    fn with_decimal(text: &str, sheet: &Sheet, decimal: char, marks: &Marks) -> Result<Self, Fault> {
        let mut rows = sheet.rows(text);
        let mut row = Row::default();
        let mut count = 0;
        let mut storage = Storage::growing();
        let mut values = vec![0.0; sheet.width];
        let mut profiles = vec![Profile::default(); sheet.width];
        let mut last_starts = VecDeque::new();
        while rows.read(&mut row) {
            sheet.check(&row, text)?;
            if !marks.is_empty() {
                let cells = row.record.iter().zip(&mut profiles).map(|(cell, profile)| {
                    let is_mark = marks.declares(cell.trim(), decimal);
                    profile.declared += usize::from(is_mark);
                    if is_mark { "" } else { cell }
                });
                row.record = cells.collect();
            }
            check_categories(sheet, &row, text)?;
            for ((value, profile), cell) in values.iter_mut().zip(&mut profiles).zip(row.record.iter().chain([""])) {
                *value = small_integer(cell.as_bytes()).unwrap_or_else(|| profile.read(cell, decimal, row.start));
            }
            storage.extend(&values);
            count += 1;
            if last_starts.len() == LAST_ROWS {
                last_starts.pop_front();
            }
            last_starts.push_back(row.start);
        }
        match count {
            0 => Err("the file has no rows of data".into()),
            _ => Ok(Self {
                numbers: Table::new(count, sheet.width, storage),
                profiles,
                decimal,
                blanks: rows.blanks,
                last_starts,
            }),
        }
    }
}

/// Refuses a cell that is not among the categories that ARFF declares for it.
fn check_categories(sheet: &Sheet, row: &Row, text: &str) -> Result<(), Fault> {
    for (column, (attribute, cell)) in sheet.attributes.iter().flatten().zip(&row.record).enumerate() {
        if let Attribute::Nominal { categories, .. } = attribute
            && !categories.contains(cell)
            && !is_missing(cell)
        {
            let name = column_name(sheet.names.as_deref(), column);
            return Err(format!("line {}, {name}: {} is not a declared category", row.line(text), quoted(cell)).into());
        }
    }
    Ok(())
}
