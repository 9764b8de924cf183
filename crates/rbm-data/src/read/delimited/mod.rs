//! CSV, TSV, ARFF and their relatives.

pub(super) mod arff;
mod header;
mod roles;
pub(crate) mod row;
mod scan;
pub(crate) mod sheet;
mod totals;

use std::collections::{BTreeMap, HashMap};

use super::missing::{Marks, are_numbers, is_missing, is_missing_only_among_numbers};
use super::source::{Contents, TextTable};
use super::{LabelColumn, ReadOptions};
use crate::error::Fault;
use crate::labels::Interner;
use crate::table::{check_categories, column_name};
use crate::text::{category, folded, is_number, quoted, truth, unescape};
use crate::{Data, Format, Ids, Labels, Origin, Place, Table};
use arff::Attribute;
use roles::Role;
use row::Row;
use scan::Scan;
use sheet::Sheet;

/// Numbers with a unit are taken for categories, such as `2 doors`, only if there are this few.
const FEW_MEASUREMENTS: usize = 8;

struct Reading<'a> {
    text: &'a str,
    sheet: Sheet,
    scan: Scan,
    roles: Vec<Role>,
    marks: Marks,
    /// The words that the model has for each column. Empty without a model.
    known: Vec<Option<&'a [String]>>,
    notes: Vec<String>,
}

pub(super) fn parse(text: &str, options: &ReadOptions) -> Result<Data<'static>, Fault> {
    let mut reading = Reading::new(text, options)?;
    let (words, ids) = reading.settle()?;
    let rounded = (0..reading.sheet.width)
        .find(|&column| reading.scan.profiles[column].rounded && reading.roles[column] == Role::Numeric);
    let rounded = rounded.map(|column| {
        format!("{} is rounded to seven digits: if it holds codes, use --categorical", reading.name(column))
    });
    let Reading { sheet, scan, roles, mut notes, .. } = reading;
    notes.extend(
        rounded
            .into_iter()
            .chain((scan.blanks > 0).then(|| format!("skipped {} rows whose cells are all empty", scan.blanks))),
    );
    let of_role =
        |wanted: &[Role]| (0..sheet.width).filter(|&column| wanted.contains(&roles[column])).collect::<Vec<_>>();
    let kept = of_role(&[Role::Numeric, Role::Categorical]);
    let label = of_role(&[Role::Label]).pop();
    if kept.is_empty() && options.schema.is_none_or(|schema| schema.names.is_none()) {
        return Err("no column is left to be a feature".into());
    }
    let mut features = select_columns(scan.numbers, &kept, &words);
    features.names = sheet.names.as_ref().map(|names| kept.iter().map(|&column| names[column].clone()).collect());
    let place = |position: usize| Place { position, name: sheet.names.as_ref().map(|names| names[position].clone()) };
    let origin = Origin {
        format: Some(Format::Delimited { separator: sheet.separator, decimal: scan.decimal }),
        label: label.map(place),
        skipped: of_role(&[Role::Id, Role::Ignored]).into_iter().map(place).collect(),
        ..Origin::default()
    };
    let decimal = scan.decimal;
    let table = || Contents::Delimited(TextTable { text: text.to_owned(), sheet, decimal, features: kept, label });
    let data = Data { labels: label.map(|column| words[&column].clone()), ids, notes, origin, ..features.into() };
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

fn select_columns(numbers: Table<'static>, kept: &[usize], words: &BTreeMap<usize, Labels>) -> Table<'static> {
    let worded: Vec<(usize, &Labels)> =
        kept.iter().enumerate().filter_map(|(place, column)| Some((place, words.get(column)?))).collect();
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
        let roles = roles::assign(&sheet, &scan, options, &mut notes)?;
        let known = options.schema.map_or(Vec::new(), |schema| roles::words_of_model(&sheet, &scan, schema));
        Ok(Self { text, sheet, scan, roles, marks: Marks::new(&options.missing), known, notes })
    }

    fn known(&self, column: usize) -> Option<&'a [String]> {
        self.known.get(column).copied().flatten()
    }

    /// Whether a column holds numbers, so that a cell such as `None` is missing there and no word.
    fn holds_numbers(&self, column: usize) -> bool {
        let profile = &self.scan.profiles[column];
        match (self.roles[column], self.known(column), self.sheet.attribute(column)) {
            (Role::Numeric, ..) => true,
            (_, Some(known), _) => are_numbers(known),
            (_, _, Some(attribute)) => attribute.holds_numbers(),
            (Role::Categorical, ..) => false,
            _ => profile.words == 0 && profile.missing + profile.undecided < self.scan.numbers.rows(),
        }
    }

    /// A column's cells as categories. What the file declares or the model knows as one is no usual mark.
    fn categories(&self, column: usize, cells: &Labels) -> Labels {
        let declared = self.sheet.attribute(column).and_then(Attribute::categories);
        let among_numbers = self.holds_numbers(column);
        let is_known = |text: &String| {
            declared.is_some_and(|declared| declared.contains(text))
                || !text.is_empty() && self.known(column).is_some_and(|known| known.contains(text))
        };
        let is_present = |text: &&String| {
            let is_usual_mark = is_missing(text) || among_numbers && is_missing_only_among_numbers(text);
            (!is_usual_mark || is_known(text)) && !self.marks.declares(text, self.scan.decimal)
        };
        // Declared categories follow the cells' own, so that they count even if no cell has them.
        let texts = cells.classes().iter().chain(declared.into_iter().flatten());
        cells.regrouped(Labels::partial(texts.map(|text| Some(text).filter(is_present).map(|text| category(text)))))
    }

    fn name(&self, column: usize) -> String {
        column_name(self.sheet.names.as_deref(), column)
    }

    /// Gives every column its final role, and reads the text of those that need it.
    fn settle(&mut self) -> Result<(BTreeMap<usize, Labels>, Vec<Ids>), Fault> {
        let columns = 0..self.sheet.width;
        for column in columns.clone() {
            let may_be_id = matches!(self.roles[column], Role::Undecided | Role::Extra) && self.sheet.width > 1;
            if may_be_id && roles::is_row_number(&self.sheet, &self.scan, column) {
                self.roles[column] = Role::Id;
            }
        }
        let needs_text = |&column: &usize| match self.roles[column] {
            Role::Ignored => false,
            Role::Undecided | Role::Numeric | Role::Extra => {
                let profile = &self.scan.profiles[column];
                profile.words > 0 || !self.holds_numbers(column) && profile.missing < self.scan.numbers.rows()
            }
            _ => true,
        };
        let wanted: Vec<usize> = columns.clone().filter(needs_text).collect();
        let mut words = BTreeMap::new();
        let mut ids = Vec::new();
        for (column, cells) in wanted.iter().copied().zip(self.read_text(&wanted)) {
            let role = self.role_of_words(column, &cells)?;
            if role == Role::Id {
                let name = self.sheet.names.as_ref().map(|names| names[column].clone()).unwrap_or_default();
                ids.push(Ids { name, values: cells.iter().flatten().map(|cell| unescape(cell).to_owned()).collect() });
                self.notes.push(format!("{} names the rows, so it is no feature", self.name(column)));
            } else if role != Role::Ignored {
                let labels = self.categories(column, &cells);
                let as_written = matches!(self.roles[column], Role::Categorical | Role::ModelCategorical)
                    || self.sheet.attribute(column).and_then(Attribute::categories).is_some();
                let merged = if as_written { labels.clone() } else { merge_spellings(&labels) };
                if merged.classes().len() < labels.classes().len() {
                    self.notes
                        .push(format!("{} spells some words in several ways, which count as one", self.name(column)));
                }
                words.insert(column, merged);
            }
            self.roles[column] = role;
        }
        for role in &mut self.roles {
            *role = match *role {
                Role::Undecided => Role::Numeric,
                Role::Extra => Role::Ignored,
                settled => settled,
            };
        }
        Ok((words, ids))
    }

    /// The trimmed cells of some columns.
    fn read_text(&self, columns: &[usize]) -> Vec<Labels> {
        let mut rows = self.sheet.rows(self.text);
        let mut row = Row::default();
        let mut cells: Vec<_> = columns.iter().map(|_| Interner::default()).collect();
        while !columns.is_empty() && rows.read(&mut row) {
            cells.iter_mut().zip(columns).for_each(|(cells, &column)| cells.push(Some(row.cell(column))));
        }
        cells.into_iter().map(Interner::finish).collect()
    }

    /// The final role of a column whose text has been read.
    fn role_of_words(&self, column: usize, cells: &Labels) -> Result<Role, Fault> {
        let profile = &self.scan.profiles[column];
        let role = self.roles[column];
        let rows = self.scan.numbers.rows();
        let among_numbers = self.holds_numbers(column);
        let is_mark = |text: &str| {
            is_missing(text)
                || among_numbers && is_missing_only_among_numbers(text)
                || self.marks.declares(text, self.scan.decimal)
        };
        let texts = || cells.classes().iter().filter(|text| !is_mark(text));
        let count = texts().count();
        let name = self.name(column);
        let filled = rows - profile.missing;
        let words = profile.words + profile.undecided;
        let are_truths = texts().all(|word| truth(word).is_some());
        let numbers = if words < filled { texts().filter(|word| is_number(word)).count() } else { 0 };
        let are_measurements = 2 * words <= filled
            || among_numbers
            || numbers > FEW_MEASUREMENTS.max(count / 2)
            || count > FEW_MEASUREMENTS && 2 * profile.decorated > profile.words;
        let all_differ = count == rows && rows > 2 && self.sheet.width > 1;
        match (role, &profile.first_word) {
            (Role::Extra, _) => Ok(if all_differ && !are_measurements { Role::Id } else { Role::Ignored }),
            (Role::Numeric | Role::Undecided, _) if are_truths => Ok(Role::Categorical),
            (Role::Numeric | Role::Undecided, Some(word)) if role == Role::Numeric || are_measurements => {
                let fix = if role == Role::Undecided {
                    ": mend the cell, or use --categorical or --ignore on the column"
                } else {
                    ""
                };
                Err(format!("line {}, {name}: {} is not a number{fix}", word.line(self.text), quoted(&word.text))
                    .into())
            }
            (Role::Undecided, _) if all_differ => Ok(Role::Id),
            (Role::Undecided | Role::Categorical, _) => {
                check_categories(&name, count, [rows, filled], role != Role::Undecided)
                    .map(|()| Role::Categorical)
                    .map_err(|cause| format!("{cause} (--ignore, --categorical)").into())
            }
            (Role::Label | Role::Id, _) => Ok(role),
            _ => Ok(Role::Categorical),
        }
    }
}

/// Gives each word its most common spelling. `Yes` and `TRUE` are one word in a column of nothing else.
fn merge_spellings(labels: &Labels) -> Labels {
    let meanings: Option<Vec<bool>> = labels.classes().iter().map(|word| truth(word)).collect();
    let keys: Vec<String> = match meanings.filter(|meanings| meanings.contains(&true) && meanings.contains(&false)) {
        Some(meanings) => meanings.iter().map(bool::to_string).collect(),
        None => labels.classes().iter().map(|word| folded(word)).collect(),
    };
    let mut uses = vec![0_usize; keys.len()];
    labels.codes().iter().flatten().for_each(|&code| uses[code as usize] += 1);
    let mut by_use: Vec<usize> = (0..keys.len()).collect();
    by_use.sort_by_key(|&code| uses[code]);
    let commonest: HashMap<&String, usize> = by_use.into_iter().map(|code| (&keys[code], code)).collect();
    labels.regrouped(Labels::new(keys.iter().map(|key| &labels.classes()[commonest[key]])))
}
