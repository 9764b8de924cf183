//! MNIST's format: two zeros, a type code, the number of axes, each axis's length, the values; all big-endian.

use std::sync::Arc;

use super::array::{Array, Element, Number};
use crate::error::Fault;
use crate::storage::Buffer;

pub(super) const MAGIC: &[u8] = &[0, 0];

pub(super) fn parse(buffer: &Arc<Buffer>) -> Result<Array, Fault> {
    let cut_short = "the file is cut short in its IDX header";
    let (&[_, _, code, axes], rest) = buffer.split_first_chunk().ok_or(cut_short)?;
    let (number, size) = match code {
        0x08 => (Number::Unsigned, 1),
        0x09 => (Number::Signed, 1),
        0x0b => (Number::Signed, 2),
        0x0c => (Number::Signed, 4),
        0x0d => (Number::Float, 4),
        0x0e => (Number::Float, 8),
        _ => return Err(format!("the file is not in a known format: {code:#04x} is no IDX number type").into()),
    };
    let (sides, values) = rest.split_at_checked(4 * usize::from(axes)).ok_or(cut_short)?;
    let shape = sides.as_chunks().0.iter().map(|&side| u32::from_be_bytes(side) as usize).collect();
    Array::new(shape, Element { number, size, big_endian: true }, false, buffer, buffer.len() - values.len())
}
