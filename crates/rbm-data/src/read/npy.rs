//! NumPy's array format.

use std::sync::Arc;

use npyz::{DType, Endianness, NpyFile, NpyHeader, Order, TypeChar};

use super::array::{Array, Element, Number};
use crate::Labels;
use crate::error::Fault;
use crate::storage::Buffer;
use crate::text::is_missing;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit. The header's parser recurses, so it must not be given a deep nest either.
const MAX_HEADER: usize = 10_000;
const MAX_BRACKETS: usize = 8;

/// The header, and the bytes after it.
fn header(buffer: &[u8]) -> Result<(NpyHeader, &[u8]), Fault> {
    let (length, start) = match *buffer.get(MAGIC.len()..).unwrap_or_default() {
        [1, _, a, b, ..] => (u32::from_le_bytes([a, b, 0, 0]) as usize, 10),
        [_, _, a, b, c, d, ..] => (u32::from_le_bytes([a, b, c, d]) as usize, 12),
        _ => (usize::MAX, 0),
    };
    let text = buffer[start..]
        .get(..length)
        .filter(|_| length <= MAX_HEADER)
        .ok_or("the NPY header is cut short or damaged")?;
    if text.iter().filter(|byte| b"([{".contains(byte)).count() > MAX_BRACKETS {
        return Err("the array holds records, not real numbers".into());
    }
    let mut bytes = buffer;
    let header = NpyHeader::from_reader(&mut bytes).map_err(|cause| {
        format!("the NPY header is cut short or damaged ({})", cause.to_string().lines().next().unwrap_or_default())
    })?;
    Ok((header, bytes))
}

/// Numbers, or NumPy's strings.
pub(super) fn labels(buffer: &Arc<Buffer>) -> Result<Labels, Fault> {
    let (header, bytes) = header(buffer)?;
    match header.dtype() {
        DType::Plain(kind) if kind.type_char() == TypeChar::UnicodeStr && header.shape().len() == 1 => {
            if kind.size_field() == 0
                || u128::from(header.len()) * u128::from(kind.size_field()) * 4 != bytes.len() as u128
            {
                return Err("the file's size does not fit its header".into());
            }
            let words: Vec<String> = NpyFile::with_header(header, bytes).into_vec()?;
            Ok(Labels::partial(words.iter().map(|word| (!is_missing(word)).then_some(word))))
        }
        _ => parse(buffer)?.to_labels(),
    }
}

pub(super) fn parse(buffer: &Arc<Buffer>) -> Result<Array, Fault> {
    let (header, bytes) = header(buffer)?;
    let not_numbers = || format!("the array holds {}, not real numbers", header.dtype().descr());
    let DType::Plain(kind) = header.dtype() else { return Err(not_numbers().into()) };
    let number = match kind.type_char() {
        TypeChar::Bool | TypeChar::Uint => Number::Unsigned,
        TypeChar::Int => Number::Signed,
        TypeChar::Float => Number::Float,
        _ => return Err(not_numbers().into()),
    };
    let element =
        Element { number, size: kind.size_field() as usize, big_endian: kind.endianness() == Endianness::Big };
    Array::new(
        header.shape().iter().map(|&side| side as usize).collect(),
        element,
        header.order() == Order::Fortran,
        buffer,
        buffer.len() - bytes.len(),
    )
}
