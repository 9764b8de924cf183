//! NumPy's formats.

use std::io::{Cursor, Read};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use zip::ZipArchive;

use super::array::{Array, Element, Number};
use crate::error::Fault;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
pub(super) const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

pub(super) fn parse(mut bytes: &[u8]) -> Result<Array<'_>, Fault> {
    let header = NpyHeader::from_reader(&mut bytes).map_err(|cause| {
        format!("the NPY header is cut short or damaged ({})", cause.to_string().lines().next().unwrap_or_default())
    })?;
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
        bytes,
    )
}

/// The bytes of the one array in an NPZ file.
pub(super) fn only_member(bytes: &[u8]) -> Result<Vec<u8>, Fault> {
    let mut archive = ZipArchive::new(Cursor::new(bytes))
        .map_err(|cause| format!("the NPZ file is cut short or damaged ({cause})"))?;
    if archive.len() != 1 {
        return Err(format!("the NPZ file holds {} arrays, not one", archive.len()).into());
    }
    let mut member = Vec::new();
    archive.by_index(0)?.read_to_end(&mut member)?;
    Ok(member)
}
