//! Columns that samples are to hold at a value, or within a range.

use super::{Column, Ordinal, Schema};
use crate::table::column_name;
use crate::text::{category, plain_number, quoted};
use crate::{Alignment, Error};

/// What is asked of samples.
#[derive(Clone, Debug)]
pub struct Given {
    /// The states to hold the features at, with NaN for those that are free.
    pub states: Vec<f32>,
    /// For each state of the features and then of the label: the share of its values that are wanted.
    pub shares: Vec<f32>,
    /// A schema that decodes to those values alone.
    pub schema: Schema,
}

impl Ordinal {
    /// Narrows it to a value, or to a range such as `10..20` or `10..`, and gives the share of each bin that is left.
    fn narrow(&mut self, name: &str, text: &str) -> Result<Vec<f32>, Error> {
        let end = |text: &str, open: f64| if text.trim().is_empty() { Some(open) } else { self.read(text.trim(), '.') };
        let range = match text.split_once("..") {
            Some((low, high)) => end(low, f64::MIN).zip(end(high, f64::MAX)).map(<[f64; 2]>::from),
            None => self.read(text, '.').map(|value| [value; 2]),
        };
        let wrong = || Error(format!("{name} takes {}, or a range LOW..HIGH, not {}", self.wanted(), quoted(text)));
        let (narrowed, shares) = self.within(range.ok_or_else(wrong)?);
        if shares.iter().all(|&share| share == 0.0) {
            let [low, high] = [f64::MIN, f64::MAX].map(|end| self.spell(self.round(end)));
            return Err(Error(format!("{name} had no value in {}: it ran from {low} to {high}", quoted(text))));
        }
        *self = narrowed;
        Ok(shares)
    }
}

impl Given {
    /// Holds a regressor's label at a value or within a range.
    pub fn hold_target(&mut self, text: &str) -> Result<(), Error> {
        let target = self.schema.target.as_mut().ok_or_else(|| Error("the model has no numeric label".into()))?;
        self.shares[self.states.len()..].copy_from_slice(&target.narrow("the label", text)?);
        Ok(())
    }

    fn hold(&mut self, place: usize, first: usize, text: &str) -> Result<(), Error> {
        let name = column_name(self.schema.names.as_deref(), place);
        let wrong = |wanted: &str| Error(format!("{name} takes {wanted}, not {}", quoted(text)));
        let white = self.schema.white.unwrap_or(1.0);
        let column = &mut self.schema.columns[place];
        let states = first..first + column.block().1;
        if let Some(words) = column.words() {
            let choices = || if words.len() > 50 { "one of its categories".into() } else { words.join(", ") };
            let code = words.iter().position(|word| *word == category(text)).ok_or_else(|| wrong(&choices()))?;
            let on =
                if matches!(column, Column::Flag(_)) { 1 - code } else { column.stored(code as f64, false) as usize };
            self.states[states].iter_mut().enumerate().for_each(|(state, value)| *value = f32::from(state == on));
            if let Column::Pooled(pooled) = column {
                *pooled = pooled.holding(code);
            }
            return Ok(());
        }
        let number = plain_number(text).map(|number| number as f32).filter(|number| number.is_finite());
        let value = match (&mut *column, number) {
            (Column::Ordinal(ordinal), _) => {
                self.shares[states].copy_from_slice(&ordinal.narrow(&name, text)?);
                return Ok(());
            }
            (Column::Text, _) => return Err(Error(format!("{name} is free text, which the model leaves out"))),
            (Column::Pair(ends), _) => number
                .filter(|number| ends.contains(number))
                .ok_or_else(|| wrong(&format!("{} or {}", ends[0], ends[1])))?,
            (Column::Constant(value), _) => {
                number.filter(|number| number == value).ok_or_else(|| wrong(&value.to_string()))?
            }
            // Either range of brightness will do.
            (Column::Binary, Some(number @ 0.0..=1.0)) => number,
            (Column::Binary, Some(number)) if (0.0..=white).contains(&number) => number / white,
            (Column::Binary, _) => return Err(wrong(&format!("values from 0 to {white}"))),
            (_, Some(number)) => number / if number > 1.0 { white } else { 1.0 },
            (_, None) if text.contains("..") => return Err(wrong("a number (only ordinal columns take a range)")),
            (_, None) => return Err(wrong("a number")),
        };
        let (zero, unit) = column.axis();
        self.states[first] = (value - zero) / unit;
        Ok(())
    }
}

impl Schema {
    /// The columns that a (name, text) cell is about, each with its own text.
    fn places_of(&self, name: &str, text: &str) -> Result<Vec<(usize, String)>, Error> {
        let numbers = self.numbers();
        let numbered = |name: &str| {
            name.trim().parse().ok().and_then(|number: usize| numbers.iter().position(|&own| own == number))
        };
        let Some(Alignment { alphabet, reference }) = &self.origin.alignment else {
            if text.is_empty() {
                return Err(Error(format!(
                    "{} is given no value, and the model has no reference sequence to take one from",
                    quoted(name)
                )));
            }
            let place = self.names.iter().flatten().position(|known| known == name).or_else(|| numbered(name));
            return Ok(vec![(
                place.ok_or_else(|| Error(format!("the model has no column {}", quoted(name))))?,
                text.into(),
            )]);
        };
        let ends = name.split_once("..").or_else(|| name.split_once('-')).unwrap_or((name, name));
        let places = numbered(ends.0).zip(numbered(ends.1)).map(|(first, last)| first..last + 1);
        let places = places.ok_or_else(|| {
            let [first, last] = [numbers.iter().min(), numbers.iter().max()].map(|end| end.copied().unwrap_or(0));
            Error(format!(
                "the model has no position {}: its own run from {first} to {last}, less insertions",
                quoted(name)
            ))
        })?;
        if places.is_empty() {
            return Err(Error(format!("the range {} runs backwards", quoted(name))));
        }
        let letters: Vec<u8> = match text.len() {
            0 => reference.aligned().skip(places.start).take(places.len()).collect(),
            count if count == places.len() => text.bytes().collect(),
            _ => {
                return Err(Error(format!(
                    "{} is {} positions, which {} does not fill",
                    quoted(name),
                    places.len(),
                    quoted(text)
                )));
            }
        };
        let cell = |(place, letter): (usize, u8)| match alphabet.code(letter) {
            Some(code) => Ok((place, char::from(alphabet.letters()[code]).to_string())),
            None => Err(Error(format!(
                "position {} takes one of {}, not `{}`",
                numbers[place],
                alphabet.words().concat(),
                letter.escape_ascii()
            ))),
        };
        // A letter that the reference itself does not know stays free.
        places
            .zip(letters)
            .filter(|&(_, letter)| !text.is_empty() || alphabet.code(letter).is_some())
            .map(cell)
            .collect()
    }

    /// What these (column, text) cells ask of samples. A column is a name, or a number from 1. In an alignment it is a
    /// position or a range of them, and no text stands for the reference's letters.
    pub fn given(&self, cells: &[(&str, &str)]) -> Result<Given, Error> {
        let width = self.layer().width();
        let mut given = Given {
            states: vec![f32::NAN; width],
            shares: vec![1.0; width + self.classes.len()],
            schema: self.clone(),
        };
        let first_states = Vec::from_iter(self.first_states());
        let mut is_given = vec![false; self.columns.len()];
        let cells = cells.iter().map(|&(name, text)| self.places_of(name, text)).collect::<Result<Vec<_>, _>>()?;
        for (place, text) in cells.into_iter().flatten() {
            if std::mem::replace(&mut is_given[place], true) {
                let name = column_name(
                    self.names.as_deref(),
                    if self.names.is_some() { place } else { self.numbers()[place].saturating_sub(1) },
                );
                return Err(Error(format!("{name} is given twice")));
            }
            given.hold(place, first_states[place], &text)?;
        }
        Ok(given)
    }
}
