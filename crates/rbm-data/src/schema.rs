//! How a table's columns become visible units, and back.

use rbm_core::kernels::Kernels;
use rbm_core::{Dataset, Layer, Scaling, Unit};
use serde::{Deserialize, Serialize};

use crate::table::Storage;
use crate::{Error, Table};

const WHITE: f32 = 255.0;
/// A table this wide whose values are bytes is taken for pixels even if it has no image shape.
const FEWEST_PIXELS: usize = 100;

/// How one column becomes a unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Column {
    /// 0 or 1, or a probability.
    Binary,
    /// A binary unit that is off at `low` and on at `high`.
    Range {
        /// The value that stands for 0.
        low: f32,
        /// The value that stands for 1.
        high: f32,
    },
    /// A Gaussian unit whose state is (value − `mean`) / `scale`.
    Gaussian {
        /// The value that stands for 0.
        mean: f32,
        /// The noise's standard deviation.
        scale: f32,
    },
}

impl Column {
    /// The value that stands for 0, and the distance to the one that stands for 1.
    fn axis(&self) -> (f32, f32) {
        match *self {
            Self::Binary => (0.0, 1.0),
            Self::Range { low, high } => (low, high - low),
            Self::Gaussian { mean, scale } => (mean, scale),
        }
    }
}

/// What the user may override when a schema is inferred.
#[derive(Clone, Copy, Debug)]
pub struct SchemaOptions {
    /// The type of every unit.
    pub unit: Option<Unit>,
    /// Whether Gaussian columns are shifted and scaled.
    pub standardize: bool,
}

/// The meaning of a model's columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// One for each column of the data.
    pub columns: Vec<Column>,
    /// If the values are intensities, the one that stood for full brightness in training: 1 or 255.
    /// They are divided by it first, and later files may use either range.
    pub white: Option<f32>,
    /// The height and width of a row, if it is an image.
    pub image: Option<[usize; 2]>,
    /// The names of the classes, in a classifier.
    pub classes: Vec<String>,
}

/// A table ready for a model.
#[derive(Debug)]
pub struct Encoded<'a> {
    stored: Dataset<'a>,
    scaling: Option<Scaling>,
    /// What its values were first divided by.
    pub white: f32,
}

impl Encoded<'_> {
    /// The unit states.
    pub fn dataset(&self) -> Dataset<'_> {
        Dataset { scaling: self.scaling.as_ref(), ..self.stored }
    }
}

/// What a table's values look like as a whole.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    UnitInterval,
    Bytes { largest: f32 },
    Other,
}

fn extent(table: &Table) -> Result<Extent, Error> {
    let largest = match &table.storage {
        Storage::Bytes(values) => f32::from(values.iter().fold(0, |largest, &value| value.max(largest))),
        Storage::Floats(values) if Kernels::widest().are_probabilities(values) => 1.0,
        Storage::Floats(values) => {
            if let Some(at) = values.iter().position(|value| !value.is_finite()) {
                let (row, column) = (at / table.columns + 1, at % table.columns + 1);
                return Err(table.fault(format!("row {row}, column {column} is {}, not a finite number", values[at])));
            }
            if values.iter().any(|&value| f32::from(value as u8) != value) {
                return Ok(Extent::Other);
            }
            values.iter().copied().fold(0.0, f32::max)
        }
    };
    Ok(if largest <= 1.0 { Extent::UnitInterval } else { Extent::Bytes { largest } })
}

/// What one column's values look like.
#[derive(Clone)]
struct Summary {
    low: f32,
    high: f32,
    two_valued: bool,
    mean: f64,
    squares: f64,
}

fn summarise(table: &Table, white: f32) -> Vec<Summary> {
    let start =
        |value: f32| Summary { low: value / white, high: value / white, two_valued: true, mean: 0.0, squares: 0.0 };
    let mut summaries: Vec<_> = table.row(0).into_iter().map(start).collect();
    for row in 0..table.rows {
        for (summary, value) in summaries.iter_mut().zip(table.row(row)) {
            let value = value / white;
            summary.two_valued &= summary.low == summary.high || value == summary.low || value == summary.high;
            (summary.low, summary.high) = (summary.low.min(value), summary.high.max(value));
            let surprise = f64::from(value) - summary.mean;
            summary.mean += surprise / (row + 1) as f64;
            summary.squares += surprise * (f64::from(value) - summary.mean);
        }
    }
    summaries
}

fn square(columns: usize) -> Option<[usize; 2]> {
    Some([columns.isqrt(); 2]).filter(|[side, _]| side * side == columns && *side >= 8)
}

impl Schema {
    /// Columns of one kind that need no scaling.
    pub fn unscaled(unit: Unit, columns: usize) -> Self {
        let (column, white) = if unit == Unit::Gaussian {
            (Column::Gaussian { mean: 0.0, scale: 1.0 }, None)
        } else {
            (Column::Binary, Some(1.0))
        };
        Self { columns: vec![column; columns], white, image: square(columns), classes: Vec::new() }
    }

    /// Chooses units that suit a table's values.
    pub fn infer(table: &Table, options: SchemaOptions) -> Result<Self, Error> {
        if table.rows == 0 {
            return Err(table.fault("there are no rows"));
        }
        let white = match extent(table)? {
            Extent::UnitInterval => Some(1.0),
            Extent::Bytes { largest }
                if largest > WHITE / 2.0 && (table.image.is_some() || table.columns >= FEWEST_PIXELS) =>
            {
                Some(WHITE)
            }
            _ => None,
        };
        let column = |Summary { low, high, two_valued, mean, squares }| {
            let (spread, binary) = ((squares / table.rows as f64).sqrt() as f32, options.unit == Some(Unit::Binary));
            let flag = options.unit.is_none() && two_valued;
            if binary && low >= 0.0 && high <= 1.0 || flag && [low, high].iter().all(|value| [0.0, 1.0].contains(value))
            {
                Column::Binary
            } else if binary || flag && low < high {
                Column::Range { low, high: if low < high { high } else { low + low.abs().max(1.0) } }
            } else if options.standardize {
                Column::Gaussian { mean: mean as f32, scale: if spread > 0.0 { spread } else { 1.0 } }
            } else {
                Column::Gaussian { mean: 0.0, scale: 1.0 }
            }
        };
        let columns = match (white, options.unit) {
            (Some(_), None | Some(Unit::Binary)) => vec![Column::Binary; table.columns],
            (_, Some(Unit::Gaussian)) if !options.standardize => Self::unscaled(Unit::Gaussian, table.columns).columns,
            _ => summarise(table, white.unwrap_or(1.0)).into_iter().map(column).collect(),
        };
        Ok(Self { columns, white, image: table.image.or(white.and(square(table.columns))), classes: Vec::new() })
    }

    /// The visible units.
    pub fn layer(&self) -> Layer {
        let unit =
            |column: &Column| if matches!(column, Column::Gaussian { .. }) { Unit::Gaussian } else { Unit::Binary };
        self.columns.iter().map(|column| (unit(column), 1)).collect::<Vec<_>>().into()
    }

    /// Whether its parts agree with each other.
    pub fn is_whole(&self) -> bool {
        let scales = self.columns.iter().map(|column| column.axis().1).chain(self.white);
        scales.into_iter().all(|scale| scale > 0.0 && scale.is_finite())
            && self.image.is_none_or(|[height, width]| height.checked_mul(width) == Some(self.columns.len()))
    }

    /// Checks that a table fits, and says how to scale it.
    pub fn encode<'a>(&self, table: &'a Table) -> Result<Encoded<'a>, Error> {
        if table.columns != self.columns.len() {
            return Err(table.fault(format!(
                "there are {} columns, but the model has {}",
                table.columns,
                self.columns.len()
            )));
        }
        let white = match (self.white, extent(table)?) {
            (Some(_), Extent::UnitInterval) => 1.0,
            (Some(white), Extent::Bytes { largest })
                if white == WHITE || largest > WHITE / 2.0 && self.image.is_some() =>
            {
                WHITE
            }
            (white, _) => self.check_binary_columns(table, white.unwrap_or(1.0))?,
        };
        let axes = self.columns.iter().map(Column::axis);
        let (offsets, factors): (Vec<f32>, Vec<f32>) =
            axes.map(|(zero, unit)| (zero * white, 1.0 / (unit * white))).unzip();
        let needed = offsets.iter().any(|&offset| offset != 0.0) || factors.iter().any(|&factor| factor != 1.0);
        Ok(Encoded { stored: table.dataset(), scaling: needed.then_some(Scaling { offsets, factors }), white })
    }

    fn check_binary_columns(&self, table: &Table, white: f32) -> Result<f32, Error> {
        for row in 0..table.rows {
            let outside = |&(column, value): &(usize, f32)| {
                self.columns[column] == Column::Binary && !(0.0..=white).contains(&value)
            };
            if let Some((column, value)) = table.row(row).into_iter().enumerate().find(outside) {
                let place = format!("row {}, column {}", row + 1, column + 1);
                return Err(
                    table.fault(format!("{place} is {value}, but the model takes values from 0 to {white} there"))
                );
            }
        }
        Ok(white)
    }

    /// Turns unit states, row after row, back into a table whose full brightness is `white`.
    pub fn decode(&self, mut states: Vec<f32>, white: f32) -> Table<'static> {
        let axes: Vec<_> = self.columns.iter().map(Column::axis).collect();
        for row in states.chunks_exact_mut(axes.len()) {
            row.iter_mut().zip(&axes).for_each(|(state, (zero, unit))| *state = (*state * unit + zero) * white);
        }
        Table { image: self.image, ..Table::from_floats(states, axes.len()).expect("whole rows") }
    }

    /// The logarithm of the volume, in the user's units, of a unit cube of the Gaussian states.
    pub fn log_volume(&self, white: f32) -> f64 {
        let gaussians = self.columns.iter().filter(|column| matches!(column, Column::Gaussian { .. }));
        gaussians.map(|column| f64::from(column.axis().1 * white).ln()).sum()
    }

    /// The units in a few words, such as "784 binary (0–255)".
    pub fn summary(&self) -> String {
        let gaussian = self.columns.iter().filter(|column| matches!(column, Column::Gaussian { .. })).count();
        let counts = [(self.columns.len() - gaussian, "binary"), (gaussian, "Gaussian")];
        let kinds: Vec<_> =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, kind)| format!("{count} {kind}")).collect();
        kinds.join(", ") + if self.white == Some(WHITE) { " (pixels of 0–255)" } else { "" }
    }
}
