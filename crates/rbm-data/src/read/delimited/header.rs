//! Whether the first row of a text table names its columns.

use std::collections::HashSet;

use super::row::Row;
use crate::read::missing::{Marks, is_missing};
use crate::text::{any_number, category, is_number, quoted, truth};
use crate::{ReadOptions, Schema};

/// Fewer columns than this may count 0, 1, 2, … by chance.
const SURELY_COUNTED: usize = 6;

/// How the cells of the first row compare with the cells below them.
#[derive(Default)]
struct Evidence<'a> {
    words_over_numbers: Vec<&'a str>,
    /// How many words of the first row occur again in their column.
    recurring: usize,
    /// How many words of the first row stand over words and do not occur again.
    unrepeated: usize,
    numbers: Vec<f64>,
    /// How many numbers of the first row lie far outside the range of their column.
    far_numbers: usize,
    /// How many numbers of the first row are far from their column, or whole over fractions.
    odd_numbers: usize,
}

/// Two signs that the number `top` is a column's name: it stands over words or far outside the numbers below, and it is
/// a whole number over fractions.
fn signs_of_name(top: &str, below: &[&str]) -> [bool; 2] {
    let has_fraction = |cell: &str| cell.contains(['.', ',']);
    let numbers = below.iter().filter_map(|cell| any_number(cell));
    let (low, high) = numbers.fold((f64::MAX, f64::MIN), |(low, high), number| (low.min(number), high.max(number)));
    let far =
        any_number(top).is_some_and(|top| low > high || top < 2.0 * low - high - 1.0 || top > 2.0 * high - low + 1.0);
    [far, !has_fraction(top) && below.iter().all(|cell| has_fraction(cell))].map(|odd| odd && below.len() >= 5)
}

impl<'a> Evidence<'a> {
    fn new(first: &'a [String], body: &[Row], marks: &Marks) -> Self {
        let mut evidence = Self::default();
        for (column, top) in first.iter().enumerate().filter(|(_, top)| !is_missing(top) && !marks.declares(top, '.')) {
            let below = || body.iter().map(|row| row.cell(column));
            let some: Vec<_> = below().filter(|cell| !marks.is_missing_number(cell)).take(20).collect();
            if let Some(number) = any_number(top) {
                evidence.numbers.push(number);
                let [far, whole] = signs_of_name(top, &some);
                evidence.far_numbers += usize::from(far);
                evidence.odd_numbers += usize::from(far || whole);
            } else if 2 * some.iter().filter(|cell| is_number(cell)).count() > some.len() {
                evidence.words_over_numbers.extend((!marks.is_missing_number(top)).then_some(top.as_str()));
            } else if below().any(|cell| cell == top || truth(cell).and(truth(top)).is_some() && top.len() > 1) {
                evidence.recurring += 1;
            } else {
                evidence.unrepeated += 1;
            }
        }
        evidence
    }
}

/// Whether the first row is a header, if the model's column names and categories settle that.
pub(super) fn by_schema(first: &[String], schema: &Schema) -> Option<bool> {
    let cells: HashSet<&str> = first.iter().map(String::as_str).collect();
    let names = schema.names.as_deref().unwrap_or_default();
    let is_there = |name: &String| cells.contains(name.as_str());
    if !names.is_empty() && names.iter().all(is_there)
        || names.iter().any(|name| is_there(name) && !name.is_empty() && !is_number(name))
    {
        return Some(true);
    }
    let cells: HashSet<_> = first.iter().filter(|cell| !is_number(cell)).map(|cell| category(cell)).collect();
    schema.words().any(|word| cells.contains(word.as_str())).then_some(false)
}

/// Whether `first` names the columns of `body`. If that cannot be told, the error says why.
pub(super) fn is_header(first: &[String], body: &[Row], options: &ReadOptions) -> Result<bool, String> {
    if let Some(answer) = options.schema.and_then(|schema| by_schema(first, schema)) {
        return Ok(answer);
    }
    let Evidence { words_over_numbers, recurring, unrepeated, numbers, far_numbers, odd_numbers } =
        Evidence::new(first, body, &Marks::new(&options.missing));
    // pandas names its columns 0, 1, 2, …, and tables by year or wavelength rise likewise.
    let counts = numbers.array_windows().all(|[a, b]| *b == a + 1.0);
    let even = counts || numbers.len() > 2 && numbers.array_windows().all(|[a, b, c]| c - b == b - a);
    let rising =
        numbers.is_sorted_by(|a, b| a < b) && odd_numbers == numbers.len() && (numbers.len() > 1 || numbers == [0.0]);
    let far = rising && far_numbers == numbers.len();
    let counted = counts && numbers.len() >= 3 && (numbers[0] == 0.0 || unrepeated > 0);
    let surely_names = counted && (rising || numbers.len() >= SURELY_COUNTED) || far && even && numbers.len() > 1;
    // A model would have known its own names.
    let perhaps_names =
        (counted || far || rising && even && recurring == 0 && (numbers[0] == 0.0 || numbers.len() > 2))
            && options.schema.is_none();
    let over_row_numbers = first[0].is_empty()
        && body.len() > 1
        && body.iter().zip(0..).all(|(row, count)| row.record[0].trim().parse() == Ok(count));
    match words_over_numbers.first() {
        Some(_) if words_over_numbers.len() + unrepeated >= numbers.len() || counts || rising => Ok(true),
        Some(word) => Err(format!("{} may be a column's name, or a stray word among numbers", quoted(word))),
        None if over_row_numbers => Ok(true),
        None if numbers.is_empty() => {
            Ok(unrepeated > recurring && options.schema.is_none_or(|schema| schema.names.is_some() && !body.is_empty()))
        }
        None if surely_names => Ok(true),
        None if perhaps_names => Err("its numbers may be the columns' names, or the first row of data".into()),
        None => Ok(false),
    }
}
