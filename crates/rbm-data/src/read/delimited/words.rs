//! The columns of a text table that hold more than plain numbers: categories, codes, dates, IDs and free text.

use std::collections::{BTreeMap, HashMap};

use super::Reading;
use super::arff::Attribute;
use super::roles::{self, Role};
use super::row::Row;
use crate::calendar::Calendar;
use crate::error::Fault;
use crate::labels::Interner;
use crate::read::missing::{are_numbers, is_missing, is_missing_only_among_numbers};
use crate::table::{FEW_CATEGORIES, are_free_text};
use crate::text::{category, folded, is_number, quoted, truth, unescape};
use crate::{Ids, Labels};

/// Numbers with a unit are taken for categories, such as `2 doors`, only if there are this few.
const FEW_MEASUREMENTS: usize = 8;
/// The whole numbers that may spell a date, such as 20240131.
const COMPACT_DATES: std::ops::Range<f64> = 1900_0000.0..2101_0000.0;

impl<'a> Reading<'a> {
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

    /// Whether a column holds codes: whole numbers of which some have leading zeros, or that may be dates.
    fn has_codes(&self, column: usize) -> bool {
        let profile = &self.scan.profiles[column];
        let may_be_dates = || {
            profile.is_long
                && self
                    .scan
                    .numbers
                    .numbers(column)
                    .iter()
                    .all(|number| number.is_nan() || COMPACT_DATES.contains(number))
        };
        self.roles[column] == Role::Undecided
            && !self.literal
            && !profile.has_fractions()
            && (profile.has_leading_zeros || profile.words == 0 && may_be_dates())
    }

    /// Gives every column its final role, and reads the text of those that need it.
    pub(super) fn settle(&mut self) -> Result<(BTreeMap<usize, Labels>, Vec<Ids>), Fault> {
        let columns = 0..self.sheet.width;
        for column in columns.clone() {
            let may_be_id = matches!(self.roles[column], Role::Undecided | Role::Extra) && self.sheet.width > 1;
            if may_be_id && roles::is_row_number(&self.sheet, &self.scan, column) {
                self.roles[column] = Role::Id;
            }
        }
        let needs_text = |&column: &usize| match self.roles[column] {
            Role::Ignored => false,
            Role::Weight => self.scan.profiles[column].words > 0,
            Role::Undecided | Role::Numeric | Role::Extra => {
                let profile = &self.scan.profiles[column];
                profile.words > 0
                    || self.has_codes(column)
                    || !self.holds_numbers(column) && profile.missing < self.scan.numbers.rows()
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
            } else if role == Role::Ignored {
                let is_news = self.roles[column] != Role::Extra;
                let name = self.name(column);
                self.notes
                    .extend(is_news.then(|| format!("{name} is free text, and is left out (--categorical keeps it)")));
            } else if role != Role::Numeric {
                let labels = self.categories(column, &cells);
                let as_written = matches!(self.roles[column], Role::Categorical | Role::ModelCategorical)
                    || role == Role::Dates
                    || self.sheet.attribute(column).and_then(Attribute::categories).is_some();
                let merged = if as_written { labels.clone() } else { merge_spellings(&labels) };
                if merged.classes().len() < labels.classes().len() {
                    self.notes
                        .push(format!("{} spells some words in several ways, which count as one", self.name(column)));
                }
                self.notes.extend((role == Role::Dates).then(|| self.doubt_of_dates(column, &merged)).flatten());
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

    fn doubt_of_dates(&self, column: usize, dates: &Labels) -> Option<String> {
        let calendar = Calendar::of(&Vec::from_iter(dates.classes().iter().map(String::as_str))).ok()??;
        let first = calendar.guessed_order(dates.classes())?;
        Some(format!(
            "{} has dates such as {}, which are read with the {first} first: spell them as 2024-12-31 if that is wrong",
            self.name(column),
            quoted(&dates.classes()[0])
        ))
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
        let is_text = are_free_text(count, filled);
        if role == Role::Undecided && !self.literal {
            match Calendar::of(&Vec::from_iter(texts().map(String::as_str))) {
                Ok(Some(_)) => return Ok(Role::Dates),
                Err(stray) if is_text && profile.words > 0 => {
                    let fix = "mend the cell, or use --missing, --categorical or --ignore";
                    return Err(format!("{name} holds dates, and {} is not one: {fix}", quoted(stray)).into());
                }
                _ if profile.words == 0 && self.has_codes(column) && !profile.has_leading_zeros => {
                    return Ok(Role::Numeric);
                }
                _ => {}
            }
        }
        // Many different words among whole numbers, as in `4412` and `WEB 5112`, are no slips but codes.
        let has_many_words = count - numbers > FEW_CATEGORIES && 10 * words > filled && 2 * profile.decorated < words;
        let are_measurements =
            are_measurements && !self.has_codes(column) && (!has_many_words || profile.has_fractions());
        match (role, &profile.first_word) {
            (Role::Weight, Some(word)) => {
                Err(format!("line {}, {name}: {} is not a weight", word.line(self.text), quoted(&word.text)).into())
            }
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
            (Role::Undecided, _) if is_text => Ok(Role::Ignored),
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
