//! Puts a model's fillings into the missing cells of a table.

use std::collections::{BTreeMap, HashMap};

use super::{Column, Decoding, Encoded, Schema};
use crate::Table;
use crate::cell::{Cell, widened};
use crate::storage::Storage;
use crate::text::plain_number;

/// A column's words, to which a filling may add.
struct Vocabulary {
    words: Vec<String>,
    codes: HashMap<String, usize>,
}

impl Vocabulary {
    fn new(words: &[String]) -> Self {
        Self { words: words.to_vec(), codes: words.iter().cloned().zip(0..).collect() }
    }

    fn code_of(&mut self, word: String) -> f64 {
        let add = |word: &String| {
            self.words.push(word.clone());
            self.words.len() - 1
        };
        *self.codes.entry(word).or_insert_with_key(add) as f64
    }
}

impl Schema {
    /// A copy of `table` whose missing cells are taken from `fillings`: unit states, for some of its rows.
    pub fn fill(
        &self,
        table: &Table,
        encoded: &Encoded,
        decoding: Decoding,
        fillings: impl Iterator<Item = (usize, Vec<f32>)>,
    ) -> Table<'static> {
        let mut values = table.to_floats().into_owned();
        let mut words: BTreeMap<_, _> = table.words.iter().map(|(&place, own)| (place, Vocabulary::new(own))).collect();
        let mut doubles: BTreeMap<_, _> = table.doubles.iter().map(|(&place, own)| (place, own.to_vec())).collect();
        for (row, states) in fillings {
            for (own, (first, &place)) in self.first_states().zip(&encoded.places).enumerate() {
                let column = &self.columns[own];
                if !values[row * table.columns + place].is_nan() || *column == Column::Text {
                    continue;
                }
                let value = self.value(own, &states[first..][..column.block().1], encoded.white, decoding.below(row));
                let cell = match (column.words(), column.ordinal()) {
                    (Some(known), _) => Cell::Word(known[value as usize].as_str().into()),
                    (_, Some(ordinal)) => ordinal.cell(value),
                    _ => Cell::Single(value as f32),
                };
                // A column of dates that is wholly missing has no words yet.
                if column.ordinal().is_some() && column.takes_words() {
                    words.entry(place).or_insert_with(|| Vocabulary::new(&[]));
                }
                let stored = match (cell, words.get_mut(&place)) {
                    (Cell::Word(word), Some(words)) => words.code_of(word.into_owned()),
                    (Cell::Single(number), Some(words)) => words.code_of(number.to_string()),
                    (_, Some(words)) => words.code_of(value.to_string()),
                    // The table writes this column's words as numbers.
                    (Cell::Word(word), None) => plain_number(&word).unwrap_or(value),
                    (Cell::Single(number), None) if !doubles.contains_key(&place) => {
                        values[row * table.columns + place] = number;
                        continue;
                    }
                    (Cell::Single(number), None) => widened(number),
                    (_, None) => value,
                };
                values[row * table.columns + place] = stored as f32;
                if doubles.contains_key(&place) || widened(stored as f32) != stored {
                    let widen = || values[place..].iter().step_by(table.columns).copied().map(widened).collect();
                    doubles.entry(place).or_insert_with(widen)[row] = stored;
                }
            }
        }
        let mut filled = table.with_storage(table.rows, Storage::Floats(values.into()));
        filled.words = words.into_iter().map(|(place, vocabulary)| (place, vocabulary.words.into())).collect();
        filled.doubles = doubles.into_iter().map(|(place, values)| (place, values.into())).collect();
        filled
    }
}
