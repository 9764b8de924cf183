//! Tells a file's format from its first bytes, and reads it.

mod array;
mod idx;
mod npy;

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use flate2::read::MultiGzDecoder;

use crate::error::Fault;
use crate::{Error, Labels, Table};
use array::Array;

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

pub(crate) fn table(path: &Path) -> Result<Table<'static>, Error> {
    let table = with_array(path, |array| array.to_table())?;
    Ok(Table { source: path.display().to_string(), ..table })
}

pub(crate) fn labels(path: &Path) -> Result<Labels, Error> {
    with_array(path, |array| array.to_labels())
}

fn with_array<T>(path: &Path, convert: impl Fn(Array) -> Result<T, Fault>) -> Result<T, Error> {
    let read = || {
        let stored = std::fs::read(path)?;
        let bytes = unpack(&stored)?;
        convert(match &bytes[..] {
            [] => return Err("the file is empty".into()),
            bytes if bytes.starts_with(npy::MAGIC) => npy::parse(bytes)?,
            bytes if bytes.starts_with(npy::ZIP_MAGIC) => return convert(npy::parse(&npy::only_member(bytes)?)?),
            bytes if bytes.starts_with(idx::MAGIC) => idx::parse(bytes)?,
            _ => return Err("the file is not in IDX, NPY or NPZ format".into()),
        })
    };
    read().map_err(|fault: Fault| Error::in_file(path, fault))
}

fn unpack(stored: &[u8]) -> Result<Cow<'_, [u8]>, Fault> {
    if !stored.starts_with(GZIP_MAGIC) {
        return Ok(stored.into());
    }
    let mut bytes = Vec::new();
    MultiGzDecoder::new(stored)
        .read_to_end(&mut bytes)
        .map_err(|cause| format!("the gzip data is cut short or damaged ({cause})"))?;
    Ok(bytes.into())
}
