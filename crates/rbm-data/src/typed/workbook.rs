//! Excel's workbooks, and ODS.

use std::io::Cursor;

use calamine::{Data as SheetCell, Reader};
use rust_xlsxwriter::{ExcelDateTime, Format as CellFormat, Workbook, Worksheet};
use zip::ZipArchive;

use super::guarded;
use crate::cell::{Cell, widened};
use crate::error::Fault;
use crate::read::compression::check_growth;
use crate::read::packed::Unpacked;
use crate::text::{escape, has_leading_zero, plain_number, quoted, unescape};

const MOST_ROWS: usize = 1 << 20;
const MOST_COLUMNS: usize = 1 << 14;
/// Excel keeps 15 digits of a number, so a larger whole one goes in as text.
const LARGEST_NUMBER: f64 = 1e15;

/// A cell as a text table would have it. In a column that `has_times`, every date gets its time.
fn text(cell: &SheetCell, has_times: bool) -> String {
    let SheetCell::DateTime(moment) = cell else { return escape(&cell.to_string()).into_owned() };
    let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
    let [date, time] = [format!("{year:04}-{month:02}-{day:02}"), format!("{hour:02}:{minute:02}:{second:02}")];
    match moment.as_f64() {
        days if moment.is_duration() => days.to_string(),
        ..1.0 => time,
        _ if has_times => format!("{date} {time}"),
        _ => date,
    }
}

pub(crate) fn unpack(bytes: &[u8], wanted: Option<&str>) -> Result<Unpacked, Fault> {
    if let Ok(archive) = ZipArchive::new(Cursor::new(bytes)) {
        check_growth(bytes.len() as u64, archive.decompressed_size().unwrap_or(0).try_into().unwrap_or(u64::MAX))?;
    }
    let mut workbook = guarded(|| Ok(calamine::open_workbook_auto_from_rs(Cursor::new(bytes))?))?;
    let names = workbook.sheet_names();
    let all = Vec::from_iter(names.iter().map(|name| quoted(name))).join(", ");
    let find = |wanted: &str| {
        let numbered = || names.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
        let found = names.iter().find(|name| name.eq_ignore_ascii_case(wanted)).or_else(numbered);
        found.ok_or_else(|| format!("there is no sheet {}: the workbook has {all}", quoted(wanted)))
    };
    let chosen = wanted.map(find).transpose()?;
    for name in names.iter().filter(|name| chosen.is_none_or(|chosen| chosen == *name)) {
        let cells = guarded(|| Ok(workbook.worksheet_range(name)?))?;
        if cells.is_empty() {
            continue;
        }
        let has_time = |cell: &SheetCell| matches!(cell, SheetCell::DateTime(moment) if moment.as_f64().fract() != 0.0);
        let has_times = Vec::from_iter((0..cells.width()).map(|column| cells.rows().any(|row| has_time(&row[column]))));
        let mut writer = csv::Writer::from_writer(Vec::new());
        for row in cells.rows() {
            writer.write_record(row.iter().zip(&has_times).map(|(cell, &has_times)| text(cell, has_times)))?;
        }
        let is_guess = chosen.is_none() && names.len() > 1;
        let note = is_guess.then(|| format!("reading the sheet {} of {all} (--sheet changes that)", quoted(name)));
        let text = String::from_utf8(writer.into_inner()?)?;
        return Ok(Unpacked { text, notes: Vec::from_iter(note), ..Unpacked::default() });
    }
    Err("the sheet has no cells".into())
}

/// A workbook with every cell of a text table, in which numbers have this decimal mark.
pub(crate) fn of_text(text: &[u8], decimal: char) -> Result<Vec<u8>, Fault> {
    let mut writer = SheetWriter { sheet: Worksheet::new(), row: 0 };
    for record in csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(text).into_records() {
        let cell = |text: &str| match Cell::parse(text, decimal).filter(|_| !has_leading_zero(text)) {
            _ if text.is_empty() || text == super::MISSING => Cell::Missing,
            Some(number) => number,
            None => Cell::Word(unescape(text).to_owned().into()),
        };
        writer.write(record?.iter().map(cell).collect())?;
    }
    writer.finish()
}

/// Fills the only sheet of a workbook, row by row.
pub(crate) struct SheetWriter {
    sheet: Worksheet,
    row: u32,
}

impl SheetWriter {
    /// For so many `rows` below the names of these columns.
    pub(crate) fn new(rows: usize, columns: &[(String, bool)]) -> Result<Self, Fault> {
        if rows >= MOST_ROWS || columns.len() > MOST_COLUMNS {
            return Err(format!(
                "a sheet holds at most {MOST_ROWS} rows and {MOST_COLUMNS} columns: use .csv or .parquet"
            )
            .into());
        }
        let mut writer = Self { sheet: Worksheet::new(), row: 0 };
        writer.sheet.write_row(0, 0, columns.iter().map(|(name, _)| name))?;
        writer.row += 1;
        Ok(writer)
    }

    pub(crate) fn write(&mut self, cells: Vec<Cell>) -> Result<(), Fault> {
        let Self { sheet, row } = self;
        for (cell, column) in cells.into_iter().zip(0..=u16::MAX) {
            match cell {
                Cell::Missing => continue,
                Cell::Single(number) => sheet.write_number(*row, column, widened(number))?,
                Cell::Integer(number) if number.abs() as f64 >= LARGEST_NUMBER => {
                    sheet.write_string(*row, column, number.to_string())?
                }
                Cell::Double(_) | Cell::Integer(_) => sheet.write_number(*row, column, cell.to_f64())?,
                Cell::Word(word) if let Some((moment, pattern)) = moment(&word) => sheet.write_datetime_with_format(
                    *row,
                    column,
                    moment,
                    &CellFormat::new().set_num_format(pattern),
                )?,
                Cell::Word(word) if let Ok(truth) = word.parse() => sheet.write_boolean(*row, column, truth)?,
                Cell::Word(word) => match plain_number(&word)
                    .filter(|number| number.abs() < LARGEST_NUMBER && number.to_string() == word)
                {
                    Some(number) => sheet.write_number(*row, column, number)?,
                    // A string is never run as a formula.
                    None => sheet.write_string(*row, column, word)?,
                },
            };
        }
        *row += 1;
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Vec<u8>, Fault> {
        self.sheet.autofit();
        let mut workbook = Workbook::new();
        workbook.push_worksheet(self.sheet);
        Ok(workbook.save_to_buffer()?)
    }
}

/// The date or time that [`text`] would spell so, with the format that shows it.
fn moment(word: &str) -> Option<(ExcelDateTime, &'static str)> {
    let has_shape = |pattern: &&str| {
        let fits = |(mark, wanted): (u8, u8)| {
            if wanted.is_ascii_alphabetic() { mark.is_ascii_digit() } else { mark == wanted }
        };
        pattern.len() == word.len() && word.bytes().zip(pattern.bytes()).all(fits)
    };
    let pattern = ["yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss", "hh:mm:ss"].into_iter().find(has_shape)?;
    Some((ExcelDateTime::parse_from_str(word).ok()?, pattern))
}
