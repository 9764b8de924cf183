//! A binary array of any number type, as IDX and NPY files hold.

use crate::error::Fault;
use crate::table::Storage;
use crate::{Labels, Table};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Number {
    Unsigned,
    Signed,
    Float,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Element {
    pub number: Number,
    pub size: usize,
    pub big_endian: bool,
}

pub(super) struct Array<'a> {
    shape: Vec<usize>,
    element: Element,
    /// Whether the first index runs fastest.
    fortran_order: bool,
    bytes: &'a [u8],
}

impl<'a> Array<'a> {
    /// Checks that `bytes` are exactly what the header promises.
    pub(super) fn new(
        shape: Vec<usize>,
        element: Element,
        fortran_order: bool,
        bytes: &'a [u8],
    ) -> Result<Self, Fault> {
        let promised = shape.iter().fold(element.size as u128, |size, &side| size.saturating_mul(side as u128));
        let held = bytes.len() as u128;
        if promised != held {
            let state = if promised > held { "is cut short" } else { "is too long" };
            return Err(format!(
                "the file {state}: its shape {shape:?} needs {promised} bytes of data, and it has {held}"
            )
            .into());
        }
        if held == 0 || shape.is_empty() {
            return Err(format!("the array of shape {shape:?} has no rows of values").into());
        }
        Ok(Self { shape, element, fortran_order, bytes })
    }

    /// Converts every value, in row-major order.
    fn values<T: Copy>(&self, convert: impl Fn(f64) -> T) -> Result<Vec<T>, Fault> {
        macro_rules! decode {
            ($kind:ty, $widen:expr) => {{
                let items = self.bytes.as_chunks::<{ size_of::<$kind>() }>().0.iter();
                match self.element.big_endian {
                    true => items.map(|&bytes| convert($widen(<$kind>::from_be_bytes(bytes)))).collect(),
                    false => items.map(|&bytes| convert($widen(<$kind>::from_le_bytes(bytes)))).collect(),
                }
            }};
        }
        let values: Vec<T> = match (self.element.number, self.element.size) {
            (Number::Unsigned, 1) => decode!(u8, f64::from),
            (Number::Unsigned, 2) => decode!(u16, f64::from),
            (Number::Unsigned, 4) => decode!(u32, f64::from),
            (Number::Unsigned, 8) => decode!(u64, |value| value as f64),
            (Number::Signed, 1) => decode!(i8, f64::from),
            (Number::Signed, 2) => decode!(i16, f64::from),
            (Number::Signed, 4) => decode!(i32, f64::from),
            (Number::Signed, 8) => decode!(i64, |value| value as f64),
            (Number::Float, 2) => decode!(half::f16, f64::from),
            (Number::Float, 4) => decode!(f32, f64::from),
            (Number::Float, 8) => decode!(f64, f64::from),
            (_, size) => return Err(format!("numbers of {size} bytes are not supported").into()),
        };
        Ok(if self.fortran_order { to_row_major(&values, &self.shape) } else { values })
    }

    /// The first axis gives the rows, and the others are flattened.
    pub(super) fn to_table(&self) -> Result<Table<'static>, Fault> {
        let storage = match (self.element.number, self.element.size) {
            (Number::Unsigned, 1) if !self.fortran_order => Storage::Bytes(self.bytes.to_vec().into()),
            (Number::Unsigned, 1) => Storage::Bytes(to_row_major(self.bytes, &self.shape).into()),
            _ => Storage::Floats(self.values(|value| value as f32)?.into()),
        };
        let image = match self.shape[1..] {
            [height, width] | [height, width, 1] | [1, height, width] => Some([height, width]),
            _ => None,
        };
        Ok(Table { image, ..Table::new(storage, self.shape[1..].iter().product())? })
    }

    pub(super) fn to_labels(&self) -> Result<Labels, Fault> {
        if self.shape[1..].iter().any(|&side| side != 1) {
            return Err(
                format!("labels are one value for each row, but this array has the shape {:?}", self.shape).into()
            );
        }
        // Adding zero turns −0 into 0.
        Ok(Labels::partial(self.values(|value| (!value.is_nan()).then_some(value + 0.0))?))
    }
}

fn to_row_major<T: Copy>(values: &[T], shape: &[usize]) -> Vec<T> {
    // Where each column starts, in row-major order of the other axes.
    let (mut starts, mut stride) = (vec![0], shape[0]);
    for &side in &shape[1..] {
        starts = starts.iter().flat_map(|start| (0..side).map(move |index| start + index * stride)).collect();
        stride *= side;
    }
    let mut reordered = Vec::with_capacity(values.len());
    (0..shape[0]).for_each(|row| reordered.extend(starts.iter().map(|start| values[start + row])));
    reordered
}
