//! Writes cells as an NPY array of the narrowest type that changes none of them.

use std::io::{self, Write};

use super::rows::{WORDS_NEED_TEXT, write_npy_header};
use crate::cell::{Cell, widened};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Single,
    Double,
    Signed,
    Unsigned,
}

impl Kind {
    fn holds(self, number: &Cell) -> bool {
        let float = number.to_f64();
        let is_double = !matches!(*number, Cell::Integer(integer) if float as i128 != integer);
        match self {
            Self::Single => is_double && (float.is_nan() || f64::from(float as f32) == float),
            Self::Double => is_double,
            Self::Signed => number.to_integer().is_some_and(|integer| i64::try_from(integer).is_ok()),
            Self::Unsigned => number.to_integer().is_some_and(|integer| u64::try_from(integer).is_ok()),
        }
    }

    fn descriptor(self) -> &'static str {
        match self {
            Self::Single => "<f4",
            Self::Double => "<f8",
            Self::Signed => "<i8",
            Self::Unsigned => "<u8",
        }
    }

    fn push(self, number: &Cell, to: &mut Vec<u8>) {
        match (self, number) {
            (Self::Single, _) => to.extend((number.to_f64() as f32).to_le_bytes()),
            (Self::Double, &Cell::Single(single)) if single.fract() != 0.0 => to.extend(widened(single).to_le_bytes()),
            (Self::Double, _) => to.extend(number.to_f64().to_le_bytes()),
            (Self::Signed | Self::Unsigned, _) => to.extend((number.to_integer().unwrap_or(0) as u64).to_le_bytes()),
        }
    }
}

/// Categories and labels can go into an array if they are numbers.
fn number(cell: Cell) -> io::Result<Cell> {
    match cell {
        Cell::Word(word) => Cell::parse(&word, '.').ok_or_else(|| io::Error::other(WORDS_NEED_TEXT)),
        number => Ok(number),
    }
}

/// Goes through the `rows` twice: to choose the type, which has eight bytes if `wide`, and to write them.
pub(super) fn write<'a, Rows: Iterator<Item = Vec<Cell<'a>>>>(
    rows: impl Fn() -> Rows,
    shape: &[usize],
    wide: bool,
    to: &mut dyn Write,
) -> io::Result<()> {
    let mut kinds = [Kind::Single, Kind::Double, Kind::Signed, Kind::Unsigned][usize::from(wide)..].to_vec();
    for cell in rows().flatten() {
        let number = number(cell)?;
        kinds.retain(|kind| kind.holds(&number));
    }
    let kind = kinds.first().ok_or_else(|| {
        io::Error::other("no NPY type holds both its integers of over 15 digits and its other cells: use .csv or .json")
    })?;
    write_npy_header(to, kind.descriptor(), shape)?;
    let mut line = Vec::new();
    for cells in rows() {
        line.clear();
        for cell in cells {
            kind.push(&number(cell)?, &mut line);
        }
        to.write_all(&line)?;
    }
    to.flush()
}
