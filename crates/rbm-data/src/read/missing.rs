//! What marks a cell as missing.

use crate::error::Fault;
use crate::text::{any_number, is_number, number};
use crate::{Labels, Table};

/// The marks of pandas, R, Excel, SQL and C libraries, in any letter case.
const USUAL: [&str; 16] = [
    "",
    "?",
    "na",
    "n/a",
    "#na",
    "#n/a",
    "#n/a n/a",
    "<na>",
    "null",
    "nan",
    "-nan",
    "-nan(ind)",
    "1.#ind",
    "-1.#ind",
    "1.#qnan",
    "-1.#qnan",
];

/// Whether trimmed text is a usual mark in any column. `Na` is sodium, and `Nan` is a name.
pub(crate) fn is_missing(text: &str) -> bool {
    // Every cell of text is checked here, and this quick test spares most of them the search of the list.
    let may_be = text.len() < 2 || text.bytes().take(4).any(|byte| matches!(byte, b'n' | b'N' | b'#'));
    may_be && USUAL.iter().any(|mark| mark.eq_ignore_ascii_case(text)) && !matches!(text, "Na" | "Nan")
}

/// Whether trimmed text means "missing" in a column of numbers, but is an ordinary word in a column of words.
pub(super) fn is_missing_only_among_numbers(text: &str) -> bool {
    matches!(text, "." | "Na" | "Nan") || text.eq_ignore_ascii_case("none")
}

/// Whether there are numbers among some texts, and nothing else but usual marks.
pub(super) fn are_numbers<'a>(texts: impl IntoIterator<Item = &'a String>) -> bool {
    let mut present = texts.into_iter().filter(|text| !is_missing(text) && !is_missing_only_among_numbers(text));
    present.next().is_some_and(|text| is_number(text)) && present.all(|text| is_number(text))
}

/// The marks that the user declared.
#[derive(Clone, Debug, Default)]
pub(crate) struct Marks {
    texts: Vec<String>,
    numbers: Vec<f64>,
}

impl Marks {
    pub(super) fn new(marks: &[String]) -> Self {
        let texts: Vec<String> = marks.iter().map(|mark| mark.trim().to_lowercase()).collect();
        Self { numbers: texts.iter().filter_map(|text| any_number(text)).collect(), texts }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    /// Whether trimmed text is a declared word in any letter case, or a declared number in any spelling.
    pub(super) fn declares(&self, text: &str, decimal: char) -> bool {
        let is_same = |mark: &String| mark.chars().eq(text.chars().flat_map(char::to_lowercase));
        self.texts.iter().any(is_same)
            || !self.numbers.is_empty() && number(text, decimal).is_some_and(|value| self.numbers.contains(&value))
    }

    /// Whether trimmed text would be missing in a column of numbers.
    pub(super) fn is_missing_number(&self, text: &str) -> bool {
        is_missing(text) || is_missing_only_among_numbers(text) || self.declares(text, '.')
    }

    /// Turns the labels that are missing marks into absent labels.
    pub(super) fn labels(&self, written: &Labels) -> Labels {
        let undeclared = |text: &&String| !self.declares(text, '.');
        let among_numbers = are_numbers(written.classes().iter().filter(undeclared));
        let is_present = |text: &&String| !(is_missing(text) || among_numbers && is_missing_only_among_numbers(text));
        let class = |text| Some(text).filter(undeclared).filter(is_present);
        written.regrouped(Labels::partial(written.classes().iter().map(class)))
    }

    /// Turns the numbers that were declared as marks into missing cells.
    pub(super) fn blank(&self, table: Table<'static>) -> Result<Table<'static>, Fault> {
        let numbers: Vec<f32> = self.numbers.iter().map(|&number| number as f32).collect();
        if numbers.is_empty() {
            return Ok(table);
        }
        let blanked = table.map(|value| if numbers.contains(&value) { f32::NAN } else { value });
        Ok(blanked.ok_or("sparse data cannot have 0 as a mark of --missing: save it as a dense array")?)
    }
}
