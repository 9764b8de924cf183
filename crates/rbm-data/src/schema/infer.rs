//! Chooses units from a table's values alone, so that its format and storage make no difference.

use super::column::round;
use super::{Column, Ordinal, Pooled, Schema, WHITE};
use crate::calendar::Calendar;
use crate::table::{FEW_CATEGORIES, are_free_text};
use crate::text::{quoted, truth};
use crate::{Data, Error, MAX_CATEGORIES, MAX_COLUMNS, MOST_ORDINAL_COLUMNS, Table};

/// Without an image's shape, a table is taken for pixels or for sparse counts only if it is this wide.
const WIDE: usize = 100;
/// A narrower table of fractions from 0 to 1 holds measurements, not intensities.
const FEWEST_INTENSITIES: usize = 16;
/// Pixels have a larger share than this of cells that are not zero.
const PIXEL_DENSITY: f64 = 0.03;
/// Sparse counts have a smaller share than this of cells that are not zero.
const SPARSE_DENSITY: f64 = 0.1;
const MOST_DECIMALS: u8 = 4;
/// The columns of a table divide about so many bins among them, but each has from the fewest to the most.
const ALL_BINS: usize = 2048;
pub(super) const BINS: [usize; 2] = [16, 64];

/// A type of unit for numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberUnits {
    /// Each column's range is scaled to 0–1.
    Binary,
    /// Every column is Gaussian.
    Gaussian,
    /// A column with more than two values has ordered bins.
    Ordinal,
}

/// What the user may override when a schema is inferred.
#[derive(Clone, Copy, Debug)]
pub struct SchemaOptions {
    /// The type of the unit of every column of numbers.
    pub unit: Option<NumberUnits>,
    /// Whether Gaussian columns are shifted and scaled.
    pub standardize: bool,
    /// Whether measurements are Gaussian, and not ordinal, unless `unit` says otherwise.
    pub prefers_gaussian: bool,
    /// Whether every word is a category with a state of its own, even if it is a date or rare.
    pub literal: bool,
}

/// What one column's numbers look like.
#[derive(Clone, Default)]
struct Summary {
    count: usize,
    missing: usize,
    low: f32,
    high: f32,
    many_valued: bool,
    decimals: u8,
    /// The sums are of differences from the first value, which keeps a large mean from swamping them.
    first: f64,
    sum: f64,
    squares: f64,
}

impl Summary {
    fn add(&mut self, value: f32, times: usize) {
        if self.count == 0 {
            self.low = value;
            self.high = value;
            self.first = value.into();
        }
        self.many_valued |= self.low < self.high && value != self.low && value != self.high;
        self.low = self.low.min(value);
        self.high = self.high.max(value);
        self.count += times;
        while self.decimals <= MOST_DECIMALS && value as i32 as f32 != value && round(value, self.decimals) != value {
            self.decimals += 1;
        }
        let difference = f64::from(value) - self.first;
        self.sum += times as f64 * difference;
        self.squares += times as f64 * difference * difference;
    }

    fn gaussian(&self, options: SchemaOptions) -> Column {
        let count = self.count.max(1) as f64;
        let spread = (self.squares / count - (self.sum / count).powi(2)).sqrt() as f32;
        let mean = (self.first + self.sum / count) as f32;
        let decimals = Some(self.decimals).filter(|&decimals| decimals <= MOST_DECIMALS);
        match options.standardize {
            true => Column::Gaussian { mean, spread: if spread > 1e-30 { spread } else { 1.0 }, noise: 1.0, decimals },
            false => Column::RAW,
        }
    }

    fn column(&self, options: SchemaOptions, sparse: bool) -> Column {
        let Self { low, high, .. } = *self;
        let within_one = low >= 0.0 && high <= 1.0;
        match options.unit {
            Some(NumberUnits::Gaussian) => self.gaussian(options),
            // Zeros must stay zero.
            _ if sparse && low >= 0.0 => Column::Range { low: 0.0, high: if high > 1e-30 { high } else { 1.0 } },
            None if sparse => {
                Column::Gaussian { mean: 0.0, spread: high.max(-low).max(1e-30), noise: 1.0, decimals: None }
            }
            _ if within_one && !self.many_valued && self.decimals == 0 => Column::Pair([0.0, 1.0]),
            _ if low == high => Column::Constant(low),
            Some(_) if within_one => Column::Range { low: 0.0, high: 1.0 },
            _ if high - low > 1e-30 && !self.many_valued => Column::Pair([low, high]),
            Some(_) => Column::Range { low, high: if high - low > 1e-30 { high } else { low + low.abs().max(1.0) } },
            None => self.gaussian(options),
        }
    }
}

fn summarise(table: &Table, white: f32) -> Vec<Summary> {
    let mut summaries = vec![Summary::default(); table.columns];
    table.for_each_nonzero(|_, column, value| match &mut summaries[column] {
        summary if value.is_nan() => summary.missing += 1,
        summary => summary.add(value / white, 1),
    });
    for summary in summaries.iter_mut().filter(|summary| summary.count + summary.missing < table.rows) {
        summary.add(0.0, table.rows - summary.count - summary.missing);
    }
    summaries
}

/// The share of cells that are not zero, in an even spread of the rows.
fn density(table: &Table) -> f64 {
    let sample = table.select(&(0..table.rows).step_by(table.rows.div_ceil(200)).collect::<Vec<_>>());
    let mut count = 0_u64;
    sample.for_each_nonzero(|_, _, _| count += 1);
    count as f64 / (sample.rows * sample.columns) as f64
}

fn worded(words: &[String]) -> Column {
    match words {
        [on, off] if truth(on) == Some(true) && truth(off) == Some(false) => Column::Flag([off.clone(), on.clone()]),
        [off, on] => Column::Flag([off.clone(), on.clone()]),
        [] => Column::Categorical(vec![String::new()]),
        _ => Column::Categorical(words.to_vec()),
    }
}

impl Table<'_> {
    /// Dates, categories or free text, from the `words` of a column.
    fn column_of_words(&self, place: usize, words: &[String], bins: usize, literal: bool) -> Result<Column, Error> {
        let codes = || {
            let codes = self.numbers(place).into_iter().filter(|code| (0.0..words.len() as f64).contains(code));
            codes.map(|code| code as usize)
        };
        let mut counts = vec![0; words.len()];
        if words.len() > FEW_CATEGORIES {
            codes().for_each(|code| counts[code] += 1);
        }
        let may_be_other = !self.declared.contains(&place);
        let is_free_text = may_be_other && are_free_text(words.len(), counts.iter().sum());
        let name = self.column_name(place);
        match (may_be_other && !literal).then(|| Calendar::of(&Vec::from_iter(words.iter().map(String::as_str)))) {
            Some(Ok(Some(calendar))) => {
                let moments = Vec::from_iter(words.iter().map(|word| calendar.seconds(word)));
                let values = codes().filter_map(|code| moments[code]).collect();
                if let Some(ordinal) = Ordinal::new(values, false, bins, Some(calendar)) {
                    return Ok(Column::Ordinal(ordinal));
                }
            }
            Some(Err(stray)) if is_free_text => {
                return Err(self.fault(format!("{name} holds dates, and {} is not one", quoted(stray))));
            }
            _ => {}
        }
        match (!literal).then(|| Pooled::new(words, &counts)).flatten() {
            _ if is_free_text => Ok(Column::Text),
            Some(pooled) => Ok(Column::Pooled(pooled)),
            None if words.len() > MAX_CATEGORIES => Err(self
                .fault(format!("{name} has {} categories, and the limit is {MAX_CATEGORIES}: ignore it", words.len()))),
            None => Ok(worded(words)),
        }
    }

    /// The columns of a table that does not hold intensities alone.
    fn mixed_columns(&self, white: Option<f32>, options: SchemaOptions) -> Result<Vec<Column>, Error> {
        let is_chosen = options.unit == Some(NumberUnits::Ordinal);
        let sparse = !is_chosen && self.columns >= WIDE && density(self) < SPARSE_DENSITY;
        let summaries = summarise(self, white.unwrap_or(1.0));
        let is_measurement = |place: &usize| summaries[*place].many_valued && !self.words.contains_key(place);
        let measurements = (0..self.columns).filter(is_measurement).count();
        let is_usual = options.unit.is_none() && !options.prefers_gaussian && !sparse && self.image.is_none();
        let has_bins = is_chosen || is_usual && measurements <= MOST_ORDINAL_COLUMNS;
        let bins = (ALL_BINS / measurements.max(1)).clamp(BINS[0], BINS[1]);
        let options = SchemaOptions { unit: options.unit.filter(|_| !is_chosen), ..options };
        let column = |(place, summary): (usize, &Summary)| match self.words.get(&place) {
            Some(words) => self.column_of_words(place, words, bins, options.literal),
            None => {
                let bin = || Ordinal::new(self.numbers(place), !self.doubles.contains_key(&place), bins, None);
                // Single precision may have made one number of several.
                let is_binned = has_bins && (summary.many_valued || self.doubles.contains_key(&place));
                let only = self
                    .doubles
                    .get(&place)
                    .filter(|_| has_bins)
                    .and_then(|own| own.iter().find(|value| !value.is_nan()));
                let unbinned =
                    || only.map_or_else(|| summary.column(options, sparse), |only| worded(&[only.to_string()]));
                Ok(is_binned.then(bin).flatten().map_or_else(unbinned, Column::Ordinal))
            }
        };
        summaries.iter().enumerate().map(column).collect()
    }
}

impl Schema {
    /// Chooses units that suit the features of some data.
    pub fn infer(data: &Data, options: SchemaOptions) -> Result<Self, Error> {
        let table = &data.features;
        let survey = table.survey();
        if table.rows == 0 {
            return Err(table.fault("there are no rows"));
        }
        table.check_finite()?;
        let is_image = table.image.is_some();
        let wide = table.columns >= WIDE;
        let white = match survey
            .largest
            .filter(|_| table.words.is_empty() && options.unit != Some(NumberUnits::Ordinal))
        {
            Some(..=1.0) if survey.whole || is_image || table.columns >= FEWEST_INTENSITIES => Some(1.0),
            Some(128.0..=WHITE) if survey.whole && (is_image || wide && density(table) > PIXEL_DENSITY) => Some(WHITE),
            _ => None,
        };
        let columns: Vec<Column> = match (white, options.unit) {
            (Some(_), None | Some(NumberUnits::Binary)) => vec![Column::Binary; table.columns],
            (Some(_), _) if !options.standardize => vec![Column::RAW; table.columns],
            _ if let Some(alignment) = &data.origin.alignment => {
                vec![Column::Categorical(alignment.alphabet.words()); table.columns]
            }
            _ => table.mixed_columns(white, options)?,
        };
        let mut schema = Self::new(columns, white);
        schema.names = table.names.clone();
        schema.origin = data.origin.clone();
        schema.grey = white == Some(WHITE) || !survey.whole;
        schema.image = table.image.or(schema.image).filter(|_| table.words.is_empty());
        match schema.layer().width() {
            _ if schema.columns.iter().all(|column| *column == Column::Text) => {
                Err(table.fault("every column is free text, so none is left to be a feature"))
            }
            states if states > MAX_COLUMNS => {
                Err(table.fault(format!("its categories make {states} units, and the limit is {MAX_COLUMNS}")))
            }
            _ if !schema.is_whole() => Err(table.fault("a column spans more than single precision can hold")),
            _ => Ok(schema),
        }
    }
}
