//! CSV, TSV, ARFF and their relatives.

pub(super) mod arff;
mod header;
mod roles;
pub(crate) mod row;
mod scan;
pub(crate) mod sheet;
mod totals;
mod words;

use std::collections::BTreeMap;

use super::missing::Marks;
use super::source::{Contents, TextTable};
use super::{LabelColumn, ReadOptions};
use crate::cell::widened;
use crate::error::Fault;
use crate::table::{LARGEST_SINGLE_INTEGER, column_name};
use crate::text::{is_number, number};
use crate::{Data, Format, Ids, Labels, MOST_ORDINAL_COLUMNS, Origin, Place, Table};
use roles::Role;
pub(super) use roles::is_usual_label;
use row::Row;
use scan::Scan;
use sheet::Sheet;

struct Reading<'a> {
    text: &'a str,
    sheet: Sheet,
    scan: Scan,
    roles: Vec<Role>,
    has_numeric_labels: Option<bool>,
    /// See [`ReadOptions::literal`].
    literal: bool,
    marks: Marks,
    /// The words that the model has for each column. Empty without a model.
    known: Vec<Option<&'a [String]>>,
    notes: Vec<String>,
}

pub(crate) fn parse(text: &str, options: &ReadOptions) -> Result<Data<'static>, Fault> {
    let mut reading = Reading::new(text, options)?;
    let (mut words, ids) = reading.settle()?;
    let mut doubles = reading.long_numbers();
    let Reading { sheet, scan, roles, has_numeric_labels, mut notes, .. } = reading;
    notes.extend((scan.blanks > 0).then(|| format!("skipped {} rows whose cells are all empty", scan.blanks)));
    let of_role =
        |wanted: &[Role]| (0..sheet.width).filter(|&column| wanted.contains(&roles[column])).collect::<Vec<_>>();
    let kept = of_role(&[Role::Numeric, Role::Categorical, Role::Dates]);
    let label = of_role(&[Role::Label]).pop();
    if kept.is_empty() && options.schema.is_none_or(|schema| schema.names.is_none()) {
        return Err("no column is left to be a feature, but only IDs, free text or labels; if they are aligned sequences, save them as FASTA".into());
    }
    let weights = of_role(&[Role::Weight]).pop().map(|column| scan.numbers.numbers(column));
    let mut features = select_columns(scan.numbers, &kept, &mut words);
    for (place, column) in kept.iter().enumerate() {
        features.declared.extend((roles[*column] == Role::Categorical).then_some(place));
        features.doubles.extend(doubles.remove(column).map(|values| (place, values.into())));
    }
    features.names = sheet.names.as_ref().map(|names| kept.iter().map(|&column| names[column].clone()).collect());
    let place = |position: usize| Place { position, name: sheet.names.as_ref().map(|names| names[position].clone()) };
    let origin = Origin {
        format: Some(Format::Delimited { separator: sheet.separator, decimal: scan.decimal }),
        label: label.map(place),
        skipped: of_role(&[Role::Id, Role::Ignored, Role::Weight]).into_iter().map(place).collect(),
        ..Origin::default()
    };
    let decimal = scan.decimal;
    let table = || {
        Contents::Delimited(TextTable { text: text.to_owned(), sheet, decimal, features: kept, label, arrays: None })
    };
    let labels = label.and_then(|column| words.remove(&column));
    let mut data = Data { labels, has_numeric_labels, ids, notes, origin, ..features.into() };
    if let Some(weights) = weights {
        data = data.with_weights(&weights).map_err(|error| error.0.replace("the data: ", ""))?;
    }
    Ok(data.with_source(options.keep_source.then(table)))
}

/// A file of labels alone, or with the IDs of their rows beside them.
pub(super) fn labels(text: &str, rows: Option<usize>, options: &ReadOptions) -> Result<(Labels, Vec<Ids>), Fault> {
    let read = |delimiter, header| {
        let mut reading = Reading::new(
            text,
            &ReadOptions { label: LabelColumn::Named("last".into()), delimiter, header, ..options.clone() },
        )?;
        let (mut words, ids) = reading.settle()?;
        match reading.roles.iter().all(|role| matches!(role, Role::Id | Role::Label)) {
            true => Ok::<_, Fault>((words.pop_last().expect("the last column is the label").1, ids)),
            false => {
                Err(format!("labels are one value for each row, but this table has {} columns", reading.sheet.width)
                    .into())
            }
        }
    };
    // A label may be several words.
    let delimiter = (!text.contains([';', '\t']) && !arff::recognise(text)).then_some(b',');
    let guessed = read(delimiter, None);
    let fits = |(labels, _): &(Labels, _)| Some(labels.codes().len()) == rows;
    if guessed.as_ref().is_ok_and(fits) {
        return guessed;
    }
    // The number of rows settles what the first line is: pandas heads a series that has no name with a 0,
    // and a class may have a single row.
    let settled = read(delimiter, Some(text.lines().next() == Some("0"))).ok().filter(fits);
    settled.or_else(|| read(delimiter, Some(false)).ok().filter(fits)).map_or(guessed, Ok)
}

fn select_columns(numbers: Table<'static>, kept: &[usize], words: &mut BTreeMap<usize, Labels>) -> Table<'static> {
    let worded: Vec<(usize, Labels)> =
        kept.iter().enumerate().filter_map(|(place, column)| Some((place, words.remove(column)?))).collect();
    if kept.len() == numbers.columns() && worded.is_empty() {
        return numbers;
    }
    let mut row = 0;
    let mut picked = Vec::new();
    let storage = numbers.copy(0..numbers.rows(), |values, copy| {
        picked.clear();
        picked.extend(kept.iter().map(|&column| values[column]));
        worded
            .iter()
            .for_each(|(place, labels)| picked[*place] = labels.codes()[row].map_or(f32::NAN, |code| code as f32));
        copy.extend(&picked);
        row += 1;
    });
    let table = Table::new(numbers.rows(), kept.len(), storage);
    worded.into_iter().fold(table, |table, (place, labels)| table.with_words(place, labels.classes()))
}

impl<'a> Reading<'a> {
    fn new(text: &'a str, options: &ReadOptions<'a>) -> Result<Self, Fault> {
        let mut sheet = Sheet::new(text, options)?;
        let mut scan = Scan::new(text, &sheet, options)?;
        let mut notes = Vec::new();
        if sheet.attributes.is_none() && totals::skip(text, &mut sheet, &scan, options.schema, &mut notes)? {
            drop(scan);
            scan = Scan::new(text, &sheet, options)?;
        }
        let names = sheet.names.iter().flatten().filter(|name| !name.is_empty());
        if options.header.is_none()
            && options.schema.is_none()
            && sheet.names.is_some()
            && sheet.attributes.is_none()
            && names.clone().all(|name| is_number(name))
        {
            notes.push(
                "the numbers in the first row are taken for the columns' names; --header false keeps them as data"
                    .into(),
            );
        }
        let (roles, has_numeric_labels) = roles::assign(&sheet, &scan, options, &mut notes)?;
        let known = options.schema.map_or(Vec::new(), |schema| roles::words_of_model(&sheet, &scan, schema));
        let marks = Marks::new(&options.missing);
        Ok(Self { text, sheet, scan, roles, has_numeric_labels, literal: options.literal, marks, known, notes })
    }

    fn name(&self, column: usize) -> String {
        column_name(self.sheet.names.as_deref(), column)
    }

    /// The columns of numbers that have more digits than single precision keeps, read again.
    fn long_numbers(&self) -> BTreeMap<usize, Vec<f64>> {
        let numeric = (0..self.sheet.width).filter(|&column| self.roles[column] == Role::Numeric);
        let is_narrow = numeric.clone().count() <= MOST_ORDINAL_COLUMNS;
        let long = numeric.filter(|&column| is_narrow && self.scan.profiles[column].is_long);
        let mut columns: BTreeMap<_, _> = long.map(|column| (column, self.scan.numbers.numbers(column))).collect();
        let mut rows = self.sheet.rows(self.text);
        let mut row = Row::default();
        let mut index = 0;
        while !columns.is_empty() && rows.read(&mut row) {
            for (&column, values) in columns.iter_mut().filter(|(_, values)| values[index].is_finite()) {
                values[index] = number(row.cell(column), self.scan.decimal).unwrap_or(values[index]);
            }
            index += 1;
        }
        let is_lost = |&value: &f64| {
            value.is_finite() && (value.abs() >= LARGEST_SINGLE_INTEGER || widened(value as f32) != value)
        };
        columns.retain(|_, values| values.iter().any(is_lost));
        columns
    }
}
