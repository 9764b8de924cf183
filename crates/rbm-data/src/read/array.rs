//! A binary array of any number type, as IDX and NPY files hold.

use std::sync::Arc;

use num_traits::AsPrimitive;
use rbm_core::Decoder;

use super::ReadOptions;
use super::missing::Marks;
use crate::cell::Cell;
use crate::error::Fault;
use crate::storage::{Buffer, Storage};
use crate::table::whole_rows;
use crate::{Labels, Table};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Boolean,
    Unsigned,
    Signed,
    Float,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Element {
    pub number: Number,
    pub size: usize,
    pub big_endian: bool,
}

/// Reads one number.
type Widen = fn(&[u8]) -> f64;

impl Element {
    /// Whether single precision holds every number of this type exactly.
    pub(crate) fn fits_single(self) -> bool {
        self.size < 4 || self.size == 4 && self.number == Number::Float
    }

    fn readers(self) -> Result<(Decoder, Widen), Fault> {
        macro_rules! readers {
            ($kind:ty) => {
                if self.big_endian { readers!($kind, from_be_bytes) } else { readers!($kind, from_le_bytes) }
            };
            ($kind:ty, $read:ident) => {{
                fn read(bytes: &[u8]) -> f64 {
                    AsPrimitive::<f64>::as_(<$kind>::$read(*bytes.first_chunk().expect("a whole number")))
                }
                fn decode(bytes: &[u8], floats: &mut [f32]) {
                    floats
                        .iter_mut()
                        .zip(bytes.chunks_exact(size_of::<$kind>()))
                        .for_each(|(float, bytes)| *float = read(bytes) as f32);
                }
                (decode as Decoder, read as Widen)
            }};
        }
        Ok(match (self.number, self.size) {
            (Number::Boolean | Number::Unsigned, 1) => readers!(u8),
            (Number::Unsigned, 2) => readers!(u16),
            (Number::Unsigned, 4) => readers!(u32),
            (Number::Unsigned, 8) => readers!(u64),
            (Number::Signed, 1) => readers!(i8),
            (Number::Signed, 2) => readers!(i16),
            (Number::Signed, 4) => readers!(i32),
            (Number::Signed, 8) => readers!(i64),
            (Number::Float, 2) => readers!(half::f16),
            (Number::Float, 4) => readers!(f32),
            (Number::Float, 8) => readers!(f64),
            (_, size) => return Err(format!("numbers of {size} bytes are not supported").into()),
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Array {
    pub shape: Vec<usize>,
    pub element: Element,
    /// The values are in row-major order, from `start` to the end.
    buffer: Arc<Buffer>,
    start: usize,
    readers: (Decoder, Widen),
}

impl Array {
    /// Checks that the buffer holds, from `start` on, exactly what the header promises.
    pub(super) fn new(
        shape: Vec<usize>,
        element: Element,
        fortran_order: bool,
        buffer: &Arc<Buffer>,
        start: usize,
    ) -> Result<Self, Fault> {
        let promised = shape.iter().fold(element.size as u128, |size, &side| size.saturating_mul(side as u128));
        let held = (buffer.len() - start) as u128;
        let readers = element.readers()?;
        if promised != held {
            let state = if promised > held { "is cut short" } else { "is too long" };
            return Err(format!(
                "the file {state}: its shape {shape:?} needs {promised} bytes of data, and it has {held}"
            )
            .into());
        }
        let (buffer, start) = match fortran_order && held > 0 && shape.len() > 1 {
            true => (Buffer::Read(to_row_major(&buffer[start..], &shape, element.size)).into(), 0),
            false => (Arc::clone(buffer), start),
        };
        Ok(Self { shape, element, buffer, start, readers })
    }

    /// Every value, in row-major order.
    pub(crate) fn values(&self) -> impl ExactSizeIterator<Item = f64> + Clone {
        self.buffer[self.start..].chunks_exact(self.element.size).map(self.readers.1)
    }

    /// Every value in row-major order, with all of its digits.
    pub(crate) fn cells(&self) -> impl Iterator<Item = Cell<'static>> {
        let Element { number, size, big_endian } = self.element;
        self.buffer[self.start..].chunks_exact(size).zip(self.values()).map(move |(bytes, value)| match number {
            Number::Float if size < 8 => Cell::Single(value as f32),
            Number::Float => Cell::Double(value),
            _ if let Ok(bytes) = bytes.try_into() => {
                let bits = if big_endian { u64::from_be_bytes(bytes) } else { u64::from_le_bytes(bytes) };
                Cell::Integer(if number == Number::Signed { bits.cast_signed().into() } else { bits.into() })
            }
            _ => Cell::Integer((value as i64).into()),
        })
    }

    fn require_rows(&self) -> Result<(), Fault> {
        match self.shape.is_empty() || self.shape.contains(&0) {
            true => Err(format!("the array of shape {:?} has no rows of values", self.shape).into()),
            false => Ok(()),
        }
    }

    /// A table whose rows are the first axis, with the other axes flattened. The values are not copied.
    pub(super) fn to_table(&self) -> Result<Table<'static>, Fault> {
        self.require_rows()?;
        let Element { number, size, .. } = self.element;
        let columns = self.shape[1..].iter().product();
        let decode = (!matches!((number, size), (Number::Boolean | Number::Unsigned, 1))).then_some(self.readers.0);
        let storage =
            Storage::InFile { buffer: Arc::clone(&self.buffer), range: self.start..self.buffer.len(), size, decode };
        let mut table = Table::new(whole_rows(self.values().len(), columns)?, columns, storage);
        if let [height, width] | [height, width, 1] | [1, height, width] = self.shape[1..] {
            table.image = Some([height, width]);
        }
        let value = |row, column| self.readers.1(&self.buffer[self.start + (row * columns + column) * size..][..size]);
        Ok(if self.element.fits_single() { table } else { table.with_doubles(value) })
    }

    pub(super) fn to_labels(&self, options: &ReadOptions) -> Result<Labels, Fault> {
        self.require_rows()?;
        require_one_column(&self.shape)?;
        let written = Labels::new(self.cells().map(|cell| match cell {
            Cell::Integer(number) => number.to_string(),
            // Adding zero turns −0 into 0.
            _ => (cell.to_f64() + 0.0).to_string(),
        }));
        Ok(Marks::new(&options.missing).labels(&written))
    }
}

pub(super) fn require_one_column(shape: &[usize]) -> Result<(), Fault> {
    match shape {
        [_, others @ ..] if others.iter().all(|&side| side == 1) => Ok(()),
        _ => Err(format!("labels are one value for each row, but this array has the shape {shape:?}").into()),
    }
}

fn to_row_major(bytes: &[u8], shape: &[usize], size: usize) -> Vec<u8> {
    // Where each column starts, in row-major order of the other axes.
    let mut starts = vec![0];
    let mut stride = shape[0];
    for &side in shape[1..].iter().filter(|&&side| side > 1) {
        starts = starts.iter().flat_map(|start| (0..side).map(move |index| start + index * stride)).collect();
        stride *= side;
    }
    let mut reordered = Vec::with_capacity(bytes.len());
    (0..shape[0])
        .for_each(|row| starts.iter().for_each(|start| reordered.extend(&bytes[(start + row) * size..][..size])));
    reordered
}
