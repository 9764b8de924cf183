//! Fits a table to a schema: matches its columns, and its words to their categories.

use std::collections::HashMap;

use rbm_core::kernels::Kernels;
use rbm_core::{Dataset, Layer, Scaling, Unit};

use super::{Column, Schema, WHITE};
use crate::table::column_name;
use crate::text::{folded, plain_number, quoted, truth};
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

/// How a column's stored numbers become the schema's. NaN is for what the schema does not know.
enum Translation {
    Same,
    Within([f32; 2]),
    FromWords(Vec<f32>),
    FromNumbers(Vec<f32>),
}

impl Translation {
    /// Matches a table's column to the schema's. The error is a word that stands where numbers belong.
    fn new<'a>(column: &Column, words: Option<&'a [String]>) -> Result<Self, &'a str> {
        let number = |word: &str| plain_number(word).map(|number| number as f32);
        Ok(match (column, column.words(), words) {
            (_, Some(known), Some(words)) => {
                let places: HashMap<&String, usize> = known.iter().zip(0..).collect();
                let is_flag = matches!(column, Column::Flag(_));
                let synonym = |word: &str| {
                    truth(word)
                        .filter(|_| is_flag)
                        .and_then(|on| known.iter().position(|known| truth(known) == Some(on)))
                };
                let spellings: HashMap<String, usize> = known.iter().map(|word| folded(word)).zip(0..).collect();
                let place = |word: &String| {
                    places.get(word).or_else(|| spellings.get(&folded(word))).copied().or_else(|| synonym(word))
                };
                let code = |word| place(word).map_or(f32::NAN, |code| code as f32);
                Self::FromWords(words.iter().map(code).collect())
            }
            (_, Some(known), None) => Self::FromNumbers(
                known.iter().map(|word| number(word).or(truth(word).map(f32::from)).unwrap_or(f32::NAN)).collect(),
            ),
            (_, None, Some(words)) => {
                let ends = if let Column::Pair(ends) = column {
                    Some(*ends)
                } else {
                    (*column == Column::Binary).then_some([0.0, 1.0])
                };
                let value = |word: &'a String| {
                    number(word).or_else(|| Some(ends?[usize::from(truth(word)?)])).ok_or(word.as_str())
                };
                Self::FromWords(words.iter().map(value).collect::<Result<_, _>>()?)
            }
            (Column::Pair(ends), None, None) => Self::Within(*ends),
            (&Column::Constant(value), None, None) => Self::Within([value; 2]),
            _ => Self::Same,
        })
    }

    fn apply(&self, stored: f32) -> f32 {
        match self {
            Self::Within([low, high]) if !(*low..=*high).contains(&stored) => f32::NAN,
            Self::Same | Self::Within(_) => stored,
            Self::FromWords(values) => {
                values.get(stored as usize).copied().filter(|_| stored >= 0.0).unwrap_or(f32::NAN)
            }
            Self::FromNumbers(known) => {
                known.iter().position(|&known| known == stored).map_or(f32::NAN, |code| code as f32)
            }
        }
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

    pub(super) fn check_finite(&self) -> Result<(), Error> {
        let infinite =
            self.survey().largest.is_none().then(|| self.first_failing(|_, value| value.is_finite())).flatten();
        infinite.map_or(Ok(()), |cell| Err(self.fault(format!("{cell}, or too large for single precision"))))
    }
}

impl Schema {
    /// Checks that a table fits, and readies it. Columns are matched by name where both have names.
    pub fn encode<'a>(&self, table: &'a Table) -> Result<Encoded<'a>, Error> {
        let places = self.places(table)?;
        let mut notes = Vec::new();
        let translated = self.translate(table, &places, &mut notes)?;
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
        notes: &mut Vec<String>,
    ) -> Result<Option<Table<'static>>, Error> {
        let translation = |(column, &place): (&Column, &usize)| {
            let stray = |word| {
                table.fault(format!(
                    "{} holds {}, but the model takes numbers there",
                    table.column_name(place),
                    quoted(word)
                ))
            };
            Translation::new(column, table.words.get(&place).map(|words| &words[..])).map_err(stray)
        };
        let translations: Vec<_> = self.columns.iter().zip(places).map(translation).collect::<Result<_, _>>()?;
        let in_order = places.iter().copied().eq(0..table.columns);
        let keeps = |column: usize, stored: f32| translations[column].apply(stored) == stored;
        let unchanged = || (0..table.columns).all(|column| keeps(column, 0.0)) && table.first_failing(keeps).is_none();
        if in_order && (translations.iter().all(|translation| matches!(translation, Translation::Same)) || unchanged())
        {
            return Ok(None);
        }
        let mut unknown = vec![0_usize; places.len()];
        let mut cells = vec![0.0; places.len()];
        let storage = table.copy(0..table.rows, |values, copy| {
            for (column, cell) in cells.iter_mut().enumerate() {
                *cell = translations[column].apply(values[places[column]]);
                unknown[column] += usize::from(cell.is_nan() && !values[places[column]].is_nan());
            }
            copy.extend(&cells);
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
