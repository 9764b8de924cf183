//! A cell with all the digits that it had in its file. Most columns of a table keep only single precision.

use std::borrow::Cow;

use crate::Value;
use crate::text::{plain_number, ungrouped};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cell<'a> {
    Missing,
    /// A number that is known to single precision, as a model's results are.
    Single(f32),
    Double(f64),
    Integer(i128),
    Word(Cow<'a, str>),
}

impl<'a> From<Value<'a>> for Cell<'a> {
    fn from(value: Value<'a>) -> Self {
        match value {
            Value::Missing => Self::Missing,
            Value::Number(number) => Self::Single(number),
            Value::Word(word) => Self::Word(word.into()),
        }
    }
}

/// The number that a single one is the nearest to, with the fewest digits: 39.1, and not 39.099998.
pub(crate) fn widened(number: f32) -> f64 {
    zmij::Buffer::new().format(number).parse().unwrap_or(number.into())
}

impl Cell<'_> {
    /// The number that some text spells with this decimal mark.
    pub(crate) fn parse(text: &str, decimal: char) -> Option<Cell<'static>> {
        let text = ungrouped(text, decimal)?;
        let whole = text.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'));
        let whole = whole.map_or(&*text, |(whole, _)| whole);
        let integer = whole.parse().ok().or_else(|| whole.strip_prefix('−')?.parse().ok().and_then(i128::checked_neg));
        integer.map(Cell::Integer).or_else(|| plain_number(&text).map(Cell::Double))
    }

    /// The nearest number of double precision; NaN if it is missing or a word.
    pub(crate) fn to_f64(&self) -> f64 {
        match *self {
            Self::Single(number) => number.into(),
            Self::Double(number) => number,
            Self::Integer(number) => number as f64,
            Self::Missing | Self::Word(_) => f64::NAN,
        }
    }

    /// Its value, if that is a whole number.
    pub(crate) fn to_integer(&self) -> Option<i128> {
        match *self {
            Self::Integer(number) => Some(number),
            _ => Some(self.to_f64()).filter(|number| number.fract() == 0.0).map(|number| number as i128),
        }
    }
}
