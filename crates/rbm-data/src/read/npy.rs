//! NumPy's array format.

use std::sync::Arc;

use npyz::{DType, Endianness, NpyFile, NpyHeader, Order, TypeChar};

use super::array::{Array, Element, Number, require_one_column};
use super::missing::Marks;
use super::{ReadOptions, contents};
use crate::Labels;
use crate::error::Fault;
use crate::storage::Buffer;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit on a header's length. The header's parser recurses, so the depth of nesting is limited too.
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
    // Python 2 wrote a long integer as `3L`.
    let mut modern = buffer[..start + length].to_vec();
    for (at, pair) in text.array_windows().enumerate() {
        if let [b'0'..=b'9', b'L'] = pair {
            modern[start + at + 1] = b' ';
        }
    }
    let header = NpyHeader::from_reader(&modern[..]).map_err(|cause| {
        format!("the NPY header is cut short or damaged ({})", cause.to_string().lines().next().unwrap_or_default())
    })?;
    if header.dtype().uses_pickled_array() {
        return Err("it is an object array, which only Python can read: save it with `.astype(float)`, or `.astype(str)` for labels".into());
    }
    Ok((header, &buffer[start + length..]))
}

fn shape(header: &NpyHeader) -> Vec<usize> {
    header.shape().iter().map(|&side| side as usize).collect()
}

/// Reads labels from an array of numbers or of strings.
pub(super) fn labels(buffer: &Arc<Buffer>, options: &ReadOptions) -> Result<Labels, Fault> {
    let (header, bytes) = header(buffer)?;
    let kind = match header.dtype() {
        DType::Plain(kind) if matches!(kind.type_char(), TypeChar::UnicodeStr | TypeChar::ByteStr) => kind,
        _ => return parse(buffer)?.to_labels(options),
    };
    require_one_column(&shape(&header))?;
    let size = kind.num_bytes().unwrap_or(0);
    if size == 0 || u128::from(header.len()) * size as u128 != bytes.len() as u128 {
        return Err("the file's size does not fit its header".into());
    }
    let file = NpyFile::with_header(header, bytes);
    let words: Vec<String> = if kind.type_char() == TypeChar::UnicodeStr {
        file.into_vec()?
    } else {
        let encoding = contents::encoding(options.encoding.as_deref())?;
        let decode =
            |word: Vec<u8>| Some(encoding.decode_without_bom_handling_and_without_replacement(&word)?.into_owned());
        let words: Option<_> = file.into_vec()?.into_iter().map(decode).collect();
        words.ok_or_else(|| format!("the labels are not {} text: name their --encoding", encoding.name()))?
    };
    Ok(Marks::new(&options.missing).labels(&Labels::new(words)))
}

pub(super) fn parse(buffer: &Arc<Buffer>) -> Result<Array, Fault> {
    let (header, bytes) = header(buffer)?;
    let not_numbers = || format!("the array holds {}, not real numbers", header.dtype().descr());
    let DType::Plain(kind) = header.dtype() else { return Err(not_numbers().into()) };
    let number = match kind.type_char() {
        TypeChar::Bool => Number::Boolean,
        TypeChar::Uint => Number::Unsigned,
        TypeChar::Int => Number::Signed,
        TypeChar::Float => Number::Float,
        _ => return Err(not_numbers().into()),
    };
    let element =
        Element { number, size: kind.size_field() as usize, big_endian: kind.endianness() == Endianness::Big };
    Array::new(shape(&header), element, header.order() == Order::Fortran, buffer, buffer.len() - bytes.len())
}
