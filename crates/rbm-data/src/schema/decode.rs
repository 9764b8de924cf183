//! From unit states back to the user's units and words.

use std::sync::Arc;

use rbm_core::kernels::Kernels;

use super::column::round;
use super::{Column, Encoded, Schema};
use crate::storage::Storage;
use crate::table::column_name;
use crate::text::{category, plain_number, quoted};
use crate::{Error, Table, Value};

impl Schema {
    /// One column's value from its unit's states. A column of words gets its likeliest word. With `settled`, numbers
    /// are rounded as the data's were.
    fn value(&self, column: &Column, states: &[f32], white: f32, settled: bool) -> f32 {
        let (zero, unit) = column.axis();
        match *column {
            Column::Categorical(_) => {
                (1..states.len()).fold(0, |best, other| if states[other] > states[best] { other } else { best }) as f32
            }
            Column::Constant(value) => value,
            Column::Flag(_) => states[0].round(),
            Column::Pair(ends) if settled => ends[usize::from(states[0] >= 0.5)] * white,
            Column::Binary if settled && !(self.grey && white == 1.0) => {
                if self.grey {
                    (states[0] * white).round()
                } else {
                    states[0].round() * white
                }
            }
            Column::Gaussian { decimals: Some(decimals), .. } if settled && white == 1.0 => {
                round(states[0] * unit + zero, decimals)
            }
            _ => (states[0] * unit + zero) * white,
        }
    }

    /// Turns unit states, row after row, into a table whose full brightness is `white`.
    ///
    /// With `settled`, binary columns take one of their two values and numbers are rounded as the data's were.
    pub fn decode(&self, mut states: Vec<f32>, white: f32, settled: bool) -> Table<'static> {
        let width = self.layer().width();
        let columns = self.columns.len();
        let rows = states.len() / width;
        let whole = || Kernels::widest().survey(&states).1;
        if self.columns.iter().all(|column| *column == Column::Binary) && (!settled || whole()) {
            Kernels::widest().scale(&mut states, white);
        } else {
            // Decoding in place is safe, since a cell never lies after its own states.
            let mut state = 0;
            for (cell, column) in self.columns.iter().cycle().take(rows * columns).enumerate() {
                let count = column.block().1;
                states[cell] = self.value(column, &states[state..state + count], white, settled);
                state += count;
            }
            states.truncate(rows * columns);
        }
        let mut table = Table::new(rows, columns, Storage::Floats(states.into()));
        table.words.extend(
            self.columns.iter().enumerate().filter_map(|(place, column)| Some((place, Arc::from(column.words()?)))),
        );
        table.names = self.names.clone();
        table.image = self.image;
        table
    }

    /// A copy of `table` whose missing cells are taken from `fillings`: unit states, for some of its rows.
    pub fn fill(
        &self,
        table: &Table,
        encoded: &Encoded,
        fillings: impl Iterator<Item = (usize, Vec<f32>)>,
    ) -> Table<'static> {
        let mut values = table.to_floats().into_owned();
        let mut words = table.words.clone();
        for (row, states) in fillings {
            let decoded = self.decode(states, encoded.white, true);
            for ((filling, &place), column) in decoded.values(0).into_iter().zip(&encoded.places).zip(&self.columns) {
                let cell = &mut values[row * table.columns + place];
                if !cell.is_nan() {
                    continue;
                }
                *cell = match (filling, words.get_mut(&place)) {
                    (Value::Number(number), None) => number,
                    (Value::Word(word), Some(words)) => code_of(words, word.to_owned()),
                    (Value::Number(number), Some(words)) => code_of(words, number.to_string()),
                    // The table writes this column's words as numbers.
                    (Value::Word(word), None) => {
                        let code = column.words().and_then(|known| known.iter().position(|known| known == word));
                        plain_number(word).map_or(code.unwrap_or(0) as f32, |number| number as f32)
                    }
                    (Value::Missing, _) => f32::NAN,
                };
            }
        }
        let mut filled = table.with_storage(table.rows, Storage::Floats(values.into()));
        filled.words = words;
        filled
    }

    /// The unit states of a row that has only the given (column, text) cells, with NaN for the others.
    pub fn partial_row(&self, cells: &[(&str, &str)]) -> Result<Vec<f32>, Error> {
        let mut values = vec![f32::NAN; self.columns.len()];
        for &(name, text) in cells {
            let numbered = || {
                name.parse::<usize>().ok().filter(|number| (1..=values.len()).contains(number)).map(|number| number - 1)
            };
            let place = self.names.iter().flatten().position(|known| known == name).or_else(numbered);
            let place = place.ok_or_else(|| Error(format!("the model has no column {}", quoted(name))))?;
            if !values[place].is_nan() {
                return Err(Error(format!("{} is given twice", column_name(self.names.as_deref(), place))));
            }
            let (value, wanted) = match (&self.columns[place], self.columns[place].words()) {
                (_, Some(words)) => {
                    (words.iter().position(|word| *word == category(text)).map(|code| code as f64), words.join(", "))
                }
                (&Column::Pair(ends), _) => (
                    plain_number(text).filter(|&value| ends.contains(&(value as f32))),
                    format!("{} or {}", ends[0], ends[1]),
                ),
                _ => (plain_number(text), "a number".into()),
            };
            let name = column_name(self.names.as_deref(), place);
            values[place] = value.ok_or_else(|| Error(format!("{name} takes {wanted}, not {}", quoted(text))))? as f32;
        }
        let mut states = vec![0.0; self.layer().width()];
        let row = self.decode(states.clone(), 1.0, false).with_storage(1, Storage::Floats(values.into()));
        self.encode(&row)?.dataset().expand(Kernels::widest(), 0, &mut states);
        Ok(states)
    }
}

/// The place of a word in a column's list, to which it is added if it is new.
fn code_of(words: &mut Arc<[String]>, word: String) -> f32 {
    let code = words.iter().position(|known| *known == word).unwrap_or(words.len());
    if code == words.len() {
        *words = words.iter().cloned().chain([word]).collect();
    }
    code as f32
}
