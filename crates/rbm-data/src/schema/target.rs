//! Labels that are quantities: whether they are, their bins, and their values.

use super::infer::BINS;
use super::{Ordinal, Schema};
use crate::calendar::Calendar;
use crate::text::{has_leading_zero, number, quoted};
use crate::{Data, Error, Labels, Table};

/// With more different values than these, whole numbers and fractions are quantities.
const MOST_WHOLE_CLASSES: usize = 20;
const MOST_FRACTIONAL_CLASSES: usize = 10;
/// Numbers that count from 0 or 1 are classes if the commonest has at most so many times the rows of the rarest.
const MOST_IMBALANCE: usize = 5;
/// With fewer words than this share among many numbers, the words are mistakes.
const STRAY_SHARE: f64 = 0.1;

impl Data<'_> {
    /// Whether labels with these different `values`, in order, look like quantities.
    fn has_quantities(&self, labels: &Labels, values: &[f64]) -> bool {
        if values.iter().any(|value| value.fract() != 0.0) {
            return values.len() > MOST_FRACTIONAL_CLASSES;
        }
        let mut counts = vec![0; labels.classes().len()];
        labels.codes().iter().flatten().for_each(|&code| counts[code as usize] += 1);
        counts.sort_unstable();
        let are_numbered = || {
            (0.0..=1.0).contains(&values[0])
                && values.array_windows().all(|[a, b]| *b == a + 1.0)
                && counts[counts.len() - 1] <= MOST_IMBALANCE * counts[0]
        };
        let is_named_class = |name: &String| ["label", "class"].iter().any(|usual| name.eq_ignore_ascii_case(usual));
        let is_table = matches!(self.origin.format, Some(format) if format.has_typed_columns());
        values.len() > MOST_WHOLE_CLASSES
            && self
                .origin
                .label
                .as_ref()
                .is_some_and(|place| is_table && !place.name.as_ref().is_some_and(is_named_class))
            && !labels.classes().iter().any(|text| has_leading_zero(text))
            && !are_numbered()
    }
}

impl Schema {
    /// The bins of the data's labels, if they are quantities: as `wanted`, or else as declared, or else as they look.
    pub fn target_for(&self, data: &Data, wanted: Option<bool>) -> Result<Option<Ordinal>, Error> {
        let wanted = wanted.or(data.has_numeric_labels);
        let Some(labels) = data.labels.as_ref().filter(|_| wanted != Some(false)) else { return Ok(None) };
        let texts = Vec::from_iter(labels.classes().iter().map(String::as_str));
        let calendar = Calendar::of(&texts).ok().flatten();
        let read = |text: &&str| {
            calendar.as_ref().map_or_else(|| number(text, data.origin.decimal()), |own| own.seconds(text))
        };
        let values: Vec<Option<f64>> = texts.iter().map(read).collect();
        let numbers = Vec::from_iter(values.iter().copied().flatten());
        let is_plausible = || match calendar {
            Some(_) => numbers.len() > MOST_WHOLE_CLASSES,
            None => {
                numbers.len() as f64 > (1.0 - STRAY_SHARE) * texts.len() as f64
                    && (self.white.is_none() || numbers.iter().any(|number| number.fract() != 0.0))
                    && data.has_quantities(labels, &numbers)
            }
        };
        if !wanted.unwrap_or_else(is_plausible) {
            return Ok(None);
        }
        if let Some(stray) = values.iter().position(Option::is_none) {
            let cause =
                format!("the label {} is not a number: mend it, or make the labels classes", quoted(texts[stray]));
            return Err(data.features.fault(cause));
        }
        let by_row = labels.codes().iter().filter_map(|code| values[(*code)? as usize]).collect();
        let target = Ordinal::new(by_row, false, BINS[1], calendar);
        let cause = match labels.codes().iter().flatten().count() {
            1 => "a regressor needs more than 1 sample with a label",
            _ => "a regressor needs labels with at least 2 different values",
        };
        target.map(Some).ok_or_else(|| data.features.fault(cause))
    }

    /// Each row's label as a number, with NaN where it has none, if the model is a regressor and the data has labels.
    pub fn targets(&self, data: &Data) -> Result<Option<Vec<f64>>, Error> {
        let Some((target, labels)) = self.target.as_ref().zip(data.labels.as_ref()) else { return Ok(None) };
        let read = |text: &String| {
            let stray = || format!("a label is {}, but the model takes {} there", quoted(text), target.wanted());
            target.read(text, data.origin.decimal()).ok_or_else(|| data.features.fault(stray()))
        };
        let values: Vec<f64> = labels.classes().iter().map(read).collect::<Result<_, _>>()?;
        Ok(Some(labels.codes().iter().map(|code| code.map_or(f64::NAN, |code| values[code as usize])).collect()))
    }

    /// The data's labels as the model's classes or bins. Any classes that it lacks follow its own.
    pub fn labels(&self, data: &Data) -> Result<Option<Labels>, Error> {
        Ok(match self.target.as_ref().zip(self.targets(data)?) {
            Some((target, values)) => {
                let codes = values.into_iter().map(|value| (!value.is_nan()).then(|| target.bin_of(value) as u32));
                Some(Labels::from_codes(self.classes.clone(), codes.collect()))
            }
            None => data.labels.as_ref().filter(|_| !self.classes.is_empty()).map(|own| own.in_terms_of(&self.classes)),
        })
    }
}

impl Ordinal {
    /// A table of `values` of this column, so many `columns` in a row.
    pub fn table(&self, values: &[f64], columns: usize) -> Result<Table<'static>, Error> {
        if !self.has_dates() {
            return Table::from_doubles(values, columns);
        }
        let rows = (0..values.len()).map(|place| (place / columns) as f32);
        let words =
            |column: usize| Vec::from_iter(values.iter().skip(column).step_by(columns).map(|&value| self.spell(value)));
        let table = Table::from_floats(Vec::from_iter(rows), columns)?;
        Ok((0..columns).fold(table, |table, column| table.with_words(column, words(column))))
    }
}
