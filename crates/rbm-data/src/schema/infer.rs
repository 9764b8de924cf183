//! Chooses units from a table's values alone, so that its format and storage make no difference.

use rbm_core::Unit;

use super::column::round;
use super::{Column, Schema, WHITE};
use crate::text::truth;
use crate::{Data, Error, MAX_COLUMNS, Table};

/// Without an image's shape, a table is taken for pixels or for sparse counts only if it is this wide.
const WIDE: usize = 100;
/// A narrower table of fractions from 0 to 1 holds measurements, not intensities.
const FEWEST_INTENSITIES: usize = 16;
/// Pixels have a larger share than this of cells that are not zero.
const PIXEL_DENSITY: f64 = 0.03;
/// Sparse counts have a smaller share than this of cells that are not zero.
const SPARSE_DENSITY: f64 = 0.1;
const MOST_DECIMALS: u8 = 4;

/// What the user may override when a schema is inferred.
#[derive(Clone, Copy, Debug)]
pub struct SchemaOptions {
    /// The type of the unit of every column of numbers.
    pub unit: Option<Unit>,
    /// Whether Gaussian columns are shifted and scaled.
    pub standardize: bool,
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
            Some(Unit::Gaussian) => self.gaussian(options),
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
        let white = match survey.largest.filter(|_| table.words.is_empty()) {
            Some(..=1.0) if survey.whole || is_image || table.columns >= FEWEST_INTENSITIES => Some(1.0),
            Some(128.0..=WHITE) if survey.whole && (is_image || wide && density(table) > PIXEL_DENSITY) => Some(WHITE),
            _ => None,
        };
        let columns: Vec<Column> = match (white, options.unit) {
            (Some(_), None | Some(Unit::Binary)) => vec![Column::Binary; table.columns],
            (Some(_), _) if !options.standardize => vec![Column::RAW; table.columns],
            _ => {
                let sparse = wide && density(table) < SPARSE_DENSITY;
                let summaries = summarise(table, white.unwrap_or(1.0));
                let column = |(place, summary): (usize, &Summary)| {
                    table.words.get(&place).map_or_else(|| summary.column(options, sparse), |words| worded(words))
                };
                summaries.iter().enumerate().map(column).collect()
            }
        };
        let mut schema = Self::new(columns, white);
        schema.names = table.names.clone();
        schema.origin = data.origin.clone();
        schema.grey = white == Some(WHITE) || !survey.whole;
        schema.image = table.image.or(schema.image).filter(|_| table.words.is_empty());
        match schema.layer().width() {
            states if states > MAX_COLUMNS => {
                Err(table.fault(format!("its categories make {states} units, and the limit is {MAX_COLUMNS}")))
            }
            _ if !schema.is_whole() => Err(table.fault("a column spans more than single precision can hold")),
            _ => Ok(schema),
        }
    }
}
