//! From unit states back to the user's units and words.

use std::collections::BTreeMap;
use std::sync::Arc;

use rbm_core::Draw;
use rbm_core::kernels::Kernels;

use super::column::round;
use super::{Column, Schema};
use crate::Table;
use crate::storage::Storage;

/// What is made of a unit's states. A column of words gets its likeliest word unless one is drawn.
#[derive(Clone, Copy, Debug)]
pub enum Decoding {
    /// Their mean.
    Mean,
    /// Their mean, rounded to a value that the column could hold.
    Guess,
    /// They are a sample, and these random numbers choose a value within a bin or among pooled categories.
    Draw(Draw),
}

impl Decoding {
    /// For the row so far below the first.
    pub(super) fn below(self, row: usize) -> Self {
        if let Self::Draw(draw) = self { Self::Draw(draw.below(row)) } else { self }
    }
}

/// A uniform number with more bits than one of single precision, since a bin may hold millions of values.
fn chance(draw: Draw, column: usize) -> f64 {
    f64::from(draw.row(0).uniform(2 * column)) + f64::from(draw.row(0).uniform(2 * column + 1)) / f64::from(1 << 24)
}

fn likeliest(shares: impl Iterator<Item = f32>) -> usize {
    shares.enumerate().reduce(|best, other| if other.1 > best.1 { other } else { best }).map_or(0, |(place, _)| place)
}

/// Which of some one-hot states is on, with no branch to mispredict.
fn place_of_one(states: &[f32]) -> f32 {
    states.iter().zip(0_u32..).map(|(&state, place)| if state > 0.5 { place } else { 0 }).sum::<u32>() as f32
}

impl Schema {
    /// The value of the column at a `place`, from its unit's states: a number, a moment, or the place of a word.
    pub(super) fn value(&self, place: usize, states: &[f32], white: f32, decoding: Decoding) -> f64 {
        let column = &self.columns[place];
        let (zero, unit) = column.axis();
        let settled = !matches!(decoding, Decoding::Mean);
        f64::from(match (column, decoding) {
            (Column::Ordinal(ordinal), Decoding::Mean) => return ordinal.mean(states),
            (Column::Ordinal(ordinal), Decoding::Guess) => return ordinal.round(ordinal.mean(states)),
            (Column::Ordinal(ordinal), Decoding::Draw(draw)) => return ordinal.quantile(states, chance(draw, place)),
            (Column::Pooled(pooled), Decoding::Draw(draw)) => {
                pooled.draw(likeliest(states.iter().copied()), chance(draw, place)) as f32
            }
            (Column::Pooled(pooled), _) => {
                likeliest(states.iter().enumerate().map(|(code, state)| state * pooled.share(code) as f32)) as f32
            }
            (Column::Categorical(_), Decoding::Draw(_)) => place_of_one(states),
            (Column::Categorical(_), _) => likeliest(states.iter().copied()) as f32,
            (Column::Text, _) => f32::NAN,
            (&Column::Constant(value), _) => value,
            (Column::Flag(_), _) => states[0].round(),
            (Column::Pair(ends), _) if settled => ends[usize::from(states[0] >= 0.5)] * white,
            (Column::Binary, _) if settled && !self.grey => states[0].round() * white,
            (Column::Binary, _) if settled && white != 1.0 => (states[0] * white).round(),
            (&Column::Gaussian { decimals: Some(decimals), .. }, _) if settled && white == 1.0 => {
                round(states[0] * unit + zero, decimals)
            }
            _ => (states[0] * unit + zero) * white,
        })
    }

    /// Turns unit states, row after row, into a table whose full brightness is `white`.
    pub fn decode(&self, mut states: Vec<f32>, white: f32, decoding: Decoding) -> Table<'static> {
        let width = self.layer().width();
        let columns = self.columns.len();
        let rows = states.len() / width;
        let ordinals = self.columns.iter().enumerate().filter_map(|(place, column)| Some((place, column.ordinal()?)));
        let mut exact: BTreeMap<usize, Vec<f64>> = ordinals.clone().map(|(place, _)| (place, Vec::new())).collect();
        let is_plain = || matches!(decoding, Decoding::Mean) || Kernels::widest().survey(&states).1;
        if self.columns.iter().all(|column| *column == Column::Binary) && is_plain() {
            Kernels::widest().scale(&mut states, white);
        } else {
            // Decoding in place is safe, since a cell never lies after its own states.
            let mut state = 0;
            for (cell, (place, column)) in self.columns.iter().enumerate().cycle().take(rows * columns).enumerate() {
                let count = column.block().1;
                let value = self.value(place, &states[state..state + count], white, decoding.below(cell / columns));
                states[cell] = value as f32;
                if let Some(values) = column.ordinal().and_then(|_| exact.get_mut(&place)) {
                    // Each date is a word of its own.
                    states[cell] = if column.takes_words() { values.len() as f32 } else { states[cell] };
                    values.push(value);
                }
                state += count;
            }
            states.truncate(rows * columns);
        }
        let mut table = Table::new(rows, columns, Storage::Floats(states.into()));
        table.words.extend(
            self.columns.iter().enumerate().filter_map(|(place, column)| Some((place, Arc::from(column.words()?)))),
        );
        for ((place, ordinal), values) in ordinals.zip(exact.into_values()) {
            match ordinal.has_dates() {
                true => drop(table.words.insert(place, values.into_iter().map(|value| ordinal.spell(value)).collect())),
                false => drop(table.doubles.insert(place, values.into())),
            }
        }
        table.names = self.names.clone();
        table.image = self.image;
        table
    }
}
