//! Fits a table to a schema: matches its columns, and its words to their categories.

use std::collections::HashMap;

use rbm_core::kernels::Kernels;
use rbm_core::{Dataset, Layer, Scaling, Unit};

use super::translation::Translation;
use super::{Column, Schema, WHITE};
use crate::table::column_name;
use crate::text::quoted;
use crate::{Error, Table};

/// With a larger share of its values out of range, a table is on another scale than the model.
const MOST_OVERSHOOTING: f64 = 0.25;

/// A table ready for a model.
#[derive(Debug)]
pub struct Encoded<'a> {
    original: &'a Table<'a>,
    /// A copy with the schema's column order and category codes, unless the original has them already.
    translated: Option<Table<'static>>,
    layer: Layer,
    scaling: Option<Scaling>,
    /// The table's column for each of the schema's.
    pub(super) places: Vec<usize>,
    /// The full brightness by which the table's values are divided before any other scaling.
    pub white: f32,
    /// What the user should know about how the table was matched to the schema.
    pub notes: Vec<String>,
}

impl Encoded<'_> {
    /// The unit states.
    pub fn dataset(&self) -> Dataset<'_> {
        let table = self.translated.as_ref().unwrap_or(self.original);
        let coded = self.layer.has(Unit::Categorical).then_some(&self.layer);
        let incomplete = &table.survey().incomplete;
        Dataset { columns: self.layer.width(), coded, scaling: self.scaling.as_ref(), incomplete, ..table.dataset() }
    }

    /// The error for a row whose figures overflow, which names its most extreme cell.
    pub fn overflow(&self, row: usize) -> Error {
        let mut states = vec![0.0; self.layer.width()];
        self.dataset().expand(Kernels::widest(), row, &mut states);
        let size = |state: usize| states[state].abs().max(0.0);
        // A categorical column has one unit, and several states.
        let first_states = self.layer.blocks().iter().flat_map(|block| block.columns.clone().take(block.units()));
        let column = first_states
            .zip(&self.places)
            .max_by(|a, b| size(a.0).total_cmp(&size(b.0)))
            .map_or(0, |(_, &place)| place);
        let name = self.original.column_name(column);
        let value = self.original.row(row)[column];
        self.original.fault(format!("row {}, {name} is {value:e}, which is too large for this model", row + 1))
    }
}

impl Table<'_> {
    /// The first cell that is not zero and fails a test, for a message.
    fn first_failing(&self, holds: impl Fn(usize, f32) -> bool) -> Option<String> {
        let mut first = None;
        self.for_each_nonzero(|row, column, value| {
            if first.is_none() && !value.is_nan() && !holds(column, value) {
                first = Some(format!("row {}, {} is {value}", row + 1, self.column_name(column)));
            }
        });
        first
    }

    /// The share of the cells that are not zero which fail a test.
    fn share_failing(&self, holds: impl Fn(usize, f32) -> bool) -> f64 {
        let mut failing = 0_u64;
        let mut all = 0_u64;
        self.for_each_nonzero(|_, column, value| {
            failing += u64::from(!value.is_nan() && !holds(column, value));
            all += 1;
        });
        failing as f64 / all as f64
    }

    fn translation(&self, column: &Column, place: usize) -> Result<Translation, Error> {
        let words = self.words.get(&place).map(|words| &words[..]);
        let has_numbers = || words.is_none() && self.numbers(place).iter().any(|number| !number.is_nan());
        let found = match Translation::new(column, words) {
            Ok(_) if column.ordinal().is_some() && column.takes_words() && has_numbers() => "numbers".into(),
            Ok(translation) => return Ok(translation),
            Err(word) => quoted(word),
        };
        Err(self.fault(format!(
            "{} holds {found}, but the model takes {} there",
            self.column_name(place),
            column.wanted()
        )))
    }

    pub(super) fn check_finite(&self) -> Result<(), Error> {
        let infinite =
            self.survey().largest.is_none().then(|| self.first_failing(|_, value| value.is_finite())).flatten();
        infinite.map_or(Ok(()), |cell| Err(self.fault(format!("{cell}, or too large for single precision"))))
    }
}

impl Schema {
    /// Checks that a table fits, and readies it. Columns are matched by name where both have names.
    ///
    /// In a model with a label, a number lies between the two nearest bins, which keeps its fine detail.
    pub fn encode<'a>(&self, table: &'a Table) -> Result<Encoded<'a>, Error> {
        self.encode_leaning(table, !self.classes.is_empty())
    }

    /// [`Self::encode`], with each number wholly in its own bin, as a likelihood needs it.
    pub fn encode_states<'a>(&self, table: &'a Table) -> Result<Encoded<'a>, Error> {
        self.encode_leaning(table, false)
    }

    /// For each row, log p(its values | their states): what turns the probability of bins and of pooled categories into a
    /// density in the columns' own units. A missing number adds its column's mean.
    pub fn log_densities(&self, table: &Table) -> Result<Vec<f64>, Error> {
        let mut sums = vec![0.0; table.rows];
        for (column, place) in self.columns.iter().zip(self.places(table)?).filter(|(column, _)| column.is_coarse()) {
            let translation = table.translation(column, place)?;
            let usual = column.ordinal().map_or(0.0, |ordinal| ordinal.mean_log_density());
            for (sum, stored) in sums.iter_mut().zip(table.numbers(place)) {
                *sum += match (column, translation.apply(stored)) {
                    (Column::Ordinal(ordinal), value) if !value.is_nan() => ordinal.log_density(value),
                    (Column::Pooled(pooled), code) if !code.is_nan() => pooled.share(code as usize).ln(),
                    _ => usual,
                };
            }
        }
        Ok(sums)
    }

    fn encode_leaning<'a>(&self, table: &'a Table, lean: bool) -> Result<Encoded<'a>, Error> {
        let places = self.places(table)?;
        let mut notes = Vec::new();
        let translated = self.translate(table, &places, lean, &mut notes)?;
        let fitted = translated.as_ref().unwrap_or(table);
        fitted.check_finite()?;
        let white = match (self.white, fitted.survey().largest.map(|largest| (largest, fitted.survey().whole))) {
            (None, _) | (_, Some((..=1.0, _))) => 1.0,
            (Some(WHITE), Some((..=WHITE, _))) => WHITE,
            (Some(_), Some((128.0..=WHITE, true))) if self.image.is_some() => WHITE,
            (Some(white), _) => {
                let holds =
                    |column: usize, value| self.columns[column] != Column::Binary || (0.0..=white).contains(&value);
                match fitted.first_failing(holds) {
                    // Rows that were scaled by the range of the training rows overshoot it now and then.
                    Some(cell) if self.grey && white == 1.0 && fitted.share_failing(holds) <= MOST_OVERSHOOTING => {
                        notes.push(format!("{cell}, outside the range of 0 to 1 that the model was trained on"));
                    }
                    Some(cell) => {
                        return Err(table.fault(format!("{cell}, but the model takes values from 0 to {white} there")));
                    }
                    None => {}
                }
                white
            }
        };
        if self.white.is_some_and(|trained| trained != white) {
            notes.push(format!(
                "the values of this data are taken to run from 0 to {white}, unlike those of the training data"
            ));
        }
        let (mut offsets, factors): (Vec<f32>, Vec<f32>) = self.axes(white).unzip();
        if offsets.iter().all(|&offset| offset == 0.0) {
            offsets.clear();
        }
        let scaling = (!offsets.is_empty() || factors.iter().any(|&factor| factor != 1.0))
            .then_some(Scaling { offsets, factors });
        Ok(Encoded { original: table, translated, layer: self.layer(), scaling, places, white, notes })
    }

    fn places(&self, table: &Table) -> Result<Vec<usize>, Error> {
        match (&self.names, &table.names) {
            (Some(wanted), Some(names)) if wanted != names => {
                let places: HashMap<&String, usize> = names.iter().zip(0..).collect();
                let absent = |name| table.fault(format!("the model needs a column {}, which is absent", quoted(name)));
                wanted.iter().map(|name| places.get(name).copied().ok_or_else(|| absent(name))).collect()
            }
            _ if table.columns == self.columns.len() => Ok((0..table.columns).collect()),
            _ => Err(table.fault(format!(
                "there are {} columns, but the model has {}",
                table.columns,
                self.columns.len()
            ))),
        }
    }

    /// Copies a table into the schema's column order and category codes. It gives `None` if no copy is needed.
    fn translate(
        &self,
        table: &Table,
        places: &[usize],
        lean: bool,
        notes: &mut Vec<String>,
    ) -> Result<Option<Table<'static>>, Error> {
        let translation = |(column, &place): (&Column, &usize)| table.translation(column, place);
        let translations: Vec<_> = self.columns.iter().zip(places).map(translation).collect::<Result<_, _>>()?;
        let may_stay = places.iter().copied().eq(0..table.columns) && !self.columns.iter().any(Column::is_coarse);
        let keeps = |column: usize, stored: f32| translations[column].apply(stored.into()) as f32 == stored;
        let unchanged = || {
            !self.columns.contains(&Column::Text)
                && (0..table.columns).all(|column| keeps(column, 0.0))
                && table.first_failing(keeps).is_none()
        };
        if may_stay && (translations.iter().all(|translation| matches!(translation, Translation::Same)) || unchanged())
        {
            return Ok(None);
        }
        let doubles: Vec<_> = places.iter().map(|place| table.doubles.get(place)).collect();
        let mut row = 0;
        let mut unknown = vec![0_usize; places.len()];
        let mut cells = vec![0.0; places.len()];
        let storage = table.copy(0..table.rows, |values, copy| {
            for (column, cell) in cells.iter_mut().enumerate() {
                let stored = doubles[column].map_or(values[places[column]].into(), |doubles| doubles[row]);
                *cell = self.columns[column].stored(translations[column].apply(stored), lean);
                unknown[column] += usize::from(cell.is_nan() && !values[places[column]].is_nan());
            }
            copy.extend(&cells);
            row += 1;
        });
        if let Some(first) = unknown.iter().position(|&count| count > 0) {
            let count = unknown.iter().sum::<usize>();
            let name = column_name(self.names.as_deref(), first);
            notes.push(format!(
                "{count} of the cells, the first in {name}, hold a category not seen in training, and count as missing"
            ));
        }
        let mut translated = Table::new(table.rows, places.len(), storage);
        translated.names = self.names.clone();
        translated.source = table.source.clone();
        Ok(Some(translated))
    }
}
