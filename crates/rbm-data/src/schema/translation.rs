//! How the cells of one column of a table become those of a schema's column.

use std::collections::HashMap;

use super::{Column, Ordinal};
use crate::text::{folded, plain_number, truth};

/// How a column's stored numbers become the schema's: a number, or the place of a word in its list. NaN is for what the
/// schema does not know.
pub(super) enum Translation {
    Same,
    Zero,
    Within([f32; 2]),
    FromWords(Vec<f64>),
    FromNumbers(Vec<f64>),
}

/// The place of each of some `words` among the `known` ones, in whatever spelling.
fn places(words: &[String], known: &[String], is_flag: bool) -> Vec<f64> {
    let exact: HashMap<&String, usize> = known.iter().zip(0..).collect();
    let spellings: HashMap<String, usize> = known.iter().map(|word| folded(word)).zip(0..).collect();
    let synonym = |word: &str| {
        truth(word).filter(|_| is_flag).and_then(|on| known.iter().position(|known| truth(known) == Some(on)))
    };
    let place =
        |word: &String| exact.get(word).or_else(|| spellings.get(&folded(word))).copied().or_else(|| synonym(word));
    words.iter().map(|word| place(word).map_or(f64::NAN, |code| code as f64)).collect()
}

impl Translation {
    /// Matches a table's column to the schema's. The error is a word that stands where numbers or dates belong.
    pub(super) fn new<'a>(column: &Column, words: Option<&'a [String]>) -> Result<Self, &'a str> {
        Ok(match (column, column.words(), words) {
            (Column::Text, ..) => Self::Zero,
            (_, Some(known), Some(words)) => Self::FromWords(places(words, known, matches!(column, Column::Flag(_)))),
            (_, Some(known), None) => {
                let number = |word: &String| plain_number(word).or(truth(word).map(f64::from)).unwrap_or(f64::NAN);
                Self::FromNumbers(known.iter().map(number).collect())
            }
            (_, None, Some(words)) => {
                let read = |word: &str| match column {
                    Column::Ordinal(ordinal) => ordinal.read(word, '.'),
                    Column::Pair(ends) => plain_number(word).or_else(|| Some(ends[usize::from(truth(word)?)].into())),
                    Column::Binary => plain_number(word).or(truth(word).map(f64::from)),
                    _ => plain_number(word),
                };
                Self::FromWords(words.iter().map(|word| read(word).ok_or(word.as_str())).collect::<Result<_, _>>()?)
            }
            (Column::Pair(ends), None, None) => Self::Within(*ends),
            (&Column::Constant(value), None, None) => Self::Within([value; 2]),
            _ => Self::Same,
        })
    }

    pub(super) fn apply(&self, stored: f64) -> f64 {
        match self {
            Self::Zero => 0.0,
            Self::Within([low, high]) if !(*low..=*high).contains(&(stored as f32)) => f64::NAN,
            Self::Same | Self::Within(_) => stored,
            Self::FromWords(values) => {
                values.get(stored as usize).copied().filter(|_| stored >= 0.0).unwrap_or(f64::NAN)
            }
            Self::FromNumbers(known) => {
                let place = known.iter().position(|&known| known == stored);
                let place = place.or_else(|| known.iter().position(|&known| f64::from(known as f32) == stored));
                place.map_or(f64::NAN, |code| code as f64)
            }
        }
    }
}

impl Column {
    /// Whether a state stands for several of its values.
    pub(super) fn is_coarse(&self) -> bool {
        matches!(self, Self::Ordinal(_) | Self::Pooled(_))
    }

    /// The cell of a data set for a translated `value`. If it may `lean`, a number lies between two bins.
    pub(super) fn stored(&self, value: f64, lean: bool) -> f32 {
        match self {
            _ if !(value as f32).is_finite() => value as f32,
            Self::Ordinal(ordinal) if lean => ordinal.place_of(value) as f32,
            Self::Ordinal(ordinal) => ordinal.bin_of(value) as f32,
            Self::Pooled(pooled) => (value as f32).min(pooled.kept() as f32),
            _ => value as f32,
        }
    }

    /// What it takes besides categories, for a message.
    pub(super) fn wanted(&self) -> String {
        self.ordinal().map_or("numbers".into(), Ordinal::wanted)
    }
}
