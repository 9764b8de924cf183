//! Finds the rows of totals and averages that spreadsheets put below a table, or at its top.

use std::ops::Range;

use super::row::Row;
use super::scan::Scan;
use super::sheet::Sheet;
use crate::Schema;
use crate::error::Fault;

const TOTALS: [&str; 13] = [
    "total",
    "totals",
    "grand total",
    "sum",
    "summe",
    "gesamt",
    "somme",
    "suma",
    "summa",
    "totale",
    "totaal",
    "итого",
    "合計",
];
const AVERAGES: [&str; 3] = ["mean", "average", "avg"];
/// A row without a word such as "total" is taken for totals only if it is the sum of at least this many numbers.
const FEWEST_TERMS: usize = 10;
/// A row can hold totals only if its numbers exceed those of this many rows before it, which is quick to check.
const NEAR_ROWS: usize = 64;

/// A column's numbers in some rows.
#[derive(Clone, Copy, Default)]
struct Sums {
    count: usize,
    nonzero: usize,
    sum: f64,
    largest: f64,
}

impl Sums {
    fn of_columns(scan: &Scan, rows: Range<usize>) -> Vec<Self> {
        let mut columns = vec![Self::default(); scan.numbers.columns()];
        let mut values = vec![0.0; columns.len()];
        for row in rows {
            scan.numbers.read_row(row, &mut values);
            for (sums, &value) in columns.iter_mut().zip(&values).filter(|(_, value)| !value.is_nan()) {
                sums.count += 1;
                sums.nonzero += usize::from(value != 0.0);
                sums.sum += f64::from(value);
                sums.largest = sums.largest.max(value.abs().into());
            }
        }
        columns
    }
}

/// A number in a row that may hold totals, with the sums of the rest of its column.
struct Figure {
    value: f64,
    /// Half a unit of its last digit, but so little that small integers do not match by chance.
    rounding: f64,
    others: Sums,
}

impl Figure {
    fn is(&self, wanted: f64) -> bool {
        (self.value - wanted).abs() <= self.rounding + 1e-3 * wanted.abs()
    }

    fn exceeds(&self, factor: f64) -> bool {
        self.value.abs() > factor * self.others.largest
    }
}

struct Search<'a> {
    text: &'a str,
    sheet: &'a Sheet,
    scan: &'a Scan,
    schema: Option<&'a Schema>,
}

impl Search<'_> {
    /// The column in which a row has one of these words.
    fn column_of(row: &Row, words: &[&str]) -> Option<usize> {
        let is_one = |cell: &str| words.contains(&&*cell.trim_end_matches([':', '.', ' ']).to_lowercase());
        row.cells().position(|cell| cell.starts_with(char::is_alphabetic) && is_one(cell))
    }

    /// Whether a cell is no category: the model does not know it, and no other row has it in this column.
    fn is_alone(&self, row: &Row, column: usize) -> bool {
        if self.schema.is_some_and(|schema| schema.words().any(|word| word == row.cell(column))) {
            return false;
        }
        let mut rows = self.sheet.rows(self.text);
        let mut other = Row::default();
        let mut same = 0;
        while same < 2 && rows.read(&mut other) {
            same += usize::from(other.cell(column) == row.cell(column));
        }
        same < 2
    }

    /// The numbers of a row, but for those of columns that are all zeros.
    fn figures(&self, index: usize, row: &Row, others: Range<usize>) -> Vec<Figure> {
        let columns =
            self.scan.numbers.row(index).into_iter().zip(Sums::of_columns(self.scan, others)).zip(row.cells());
        let figures = columns.filter(|((value, others), _)| !value.is_nan() && others.nonzero > 0);
        let figure = |((value, others), cell): ((f32, Sums), &str)| {
            let decimals = cell.rsplit_once(self.scan.decimal).map_or(0, |(_, fraction)| fraction.len().min(20));
            Figure {
                value: value.into(),
                rounding: (0.5 / 10_f64.powi(decimals as i32)).min(0.02 * f64::from(value.abs())),
                others,
            }
        };
        figures.map(figure).collect()
    }

    /// Whether a row sums up the `others`.
    fn sums_up(&self, index: usize, row: &Row, others: Range<usize>) -> Result<bool, Fault> {
        let most = |figures: &[Figure], test: fn(&Figure) -> bool| {
            2 * figures.iter().filter(|figure| test(figure)).count() > figures.len()
        };
        let has_word = |words| Self::column_of(row, words).is_some_and(|column| self.is_alone(row, column));
        if has_word(&AVERAGES) {
            return Ok(most(&self.figures(index, row, others), |it| it.is(it.others.sum / it.others.count as f64)));
        }
        if has_word(&TOTALS) {
            let figures = self.figures(index, row, others);
            if most(&figures, |it| it.is(it.others.sum / 2.0) && it.exceeds(1.0) && it.others.nonzero >= FEWEST_TERMS) {
                let line = row.line(self.text);
                return Err(format!("line {line} holds totals, and other rows their subtotals: delete both").into());
            }
            // Totals may be out of date, or be of formulas that were saved without their values.
            let is_bare = self.sheet.width > 2 && row.filled() == 1;
            return Ok(is_bare || most(&figures, |it| it.is(it.others.sum) || it.exceeds(2.0)));
        }
        let near = others.start.max(others.end.saturating_sub(NEAR_ROWS))..others.end;
        if index < others.end || !most(&self.figures(index, row, near), |it| it.exceeds(1.0)) {
            return Ok(false);
        }
        let figures = self.figures(index, row, others);
        let is_sum = |it: &Figure| it.is(it.others.sum) && it.exceeds(1.0) && it.others.nonzero > 2;
        let terms: usize = figures.iter().filter(|it| is_sum(it)).map(|it| it.others.nonzero).sum();
        Ok(most(&figures, is_sum) && terms >= FEWEST_TERMS)
    }
}

/// Narrows a sheet to the rows that are data, and returns whether it had others.
pub(super) fn skip(
    text: &str,
    sheet: &mut Sheet,
    scan: &Scan,
    schema: Option<&Schema>,
    notes: &mut Vec<String>,
) -> Result<bool, Fault> {
    let search = Search { text, sheet, scan, schema };
    let count = scan.numbers.rows();
    let note = |row: &Row| format!("skipped line {}, which sums up the other rows", row.line(text));
    let mut data = sheet.start..sheet.end;
    let mut end = count;
    let last_rows: Vec<Row> = scan.last_starts.iter().rev().map(|&start| sheet.row_at(text, start)).collect();
    for (index, row) in (2..count).rev().zip(&last_rows) {
        if search.sums_up(index, row, 0..index)? {
            data.end = row.start;
            end = index;
        } else if Search::column_of(row, &TOTALS).or(Search::column_of(row, &AVERAGES)).is_none() {
            // A row named "total" or "mean" may follow the totals, which spoil its own match, so the search goes on.
            break;
        }
    }
    notes.extend(last_rows[..count - end].iter().rev().map(note));
    let first = sheet.row_at(text, sheet.start);
    if end > 2 && search.sums_up(0, &first, 1..end)? {
        notes.push(note(&first));
        data.start = first.end;
    }
    let narrowed = data != (sheet.start..sheet.end);
    (sheet.start, sheet.end) = (data.start, data.end);
    Ok(narrowed)
}
