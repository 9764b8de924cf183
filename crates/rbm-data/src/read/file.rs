//! Tells a file's format from its contents, and reads it.

use std::path::Path;
use std::sync::Arc;

use super::array::Array;
use super::{ReadOptions, Split, alignment, compression, contents, delimited, dense, idx, npy, npz, packed, svmlight};
use crate::error::Fault;
use crate::storage::Buffer;
use crate::{Data, Error, Ids, Labels, Origin};

pub(super) fn open(path: &Path, split: Split, options: &ReadOptions) -> Result<Data<'static>, Error> {
    let mut data = contents::load(path)
        .and_then(|buffer| parse(buffer, split, options))
        .map_err(|fault| Error::about(name(path), fault))?;
    data.features.source = name(path);
    Ok(data)
}

fn name(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

pub(super) fn parse(buffer: Buffer, split: Split, given: &ReadOptions) -> Result<Data<'static>, Fault> {
    let options = &given.inheriting();
    let encoding = contents::encoding(options.encoding.as_deref())?;
    let buffer = Arc::new(compression::unpack(buffer)?);
    let mut data = match binary_array(&buffer)? {
        Some(array) => dense::to_data(array, options)?,
        None if let Some(format) = packed::recognise(&buffer) => packed::parse(format, &buffer, options)?,
        None if buffer.starts_with(npz::MAGIC) => npz::parse(&buffer, split, options)?,
        None => {
            if given.encoding.is_none() {
                contents::check_inherited(&buffer, encoding)?;
            }
            parse_text(&contents::text(&buffer, encoding)?, options)?
        }
    };
    options.refuse_choices_for(data.origin.format)?;
    data.origin.missing.clone_from(&options.missing);
    data.origin.encoding.clone_from(&options.encoding);
    Ok(data)
}

fn parse_text(text: &str, options: &ReadOptions) -> Result<Data<'static>, Fault> {
    let is_table = options.delimiter.is_some() || options.header.is_some();
    let expected = options.schema.map(|schema| schema.origin.alignment.is_some());
    let may_be_list = !is_table && !options.literal && expected != Some(false);
    if let Some(format) = alignment::syntax::recognise(text, may_be_list, expected == Some(true)) {
        alignment::parse(text, format, options)
    } else if !is_table && !delimited::arff::recognise(text) && svmlight::recognise(text, options) {
        svmlight::parse(text, options)
    } else {
        delimited::parse(text, options)
    }
}

fn binary_array(buffer: &Arc<Buffer>) -> Result<Option<Array>, Fault> {
    match &buffer[..] {
        [] => Err("the file is empty".into()),
        bytes if bytes.starts_with(npy::MAGIC) => npy::parse(buffer).map(Some),
        bytes if bytes.starts_with(idx::MAGIC) => idx::parse(buffer).map(Some),
        _ => Ok(None),
    }
}

/// The labels in a file, and any IDs beside them. It is read like the data, if that is given.
pub(super) fn labels(path: &Path, data: Option<&Data>) -> Result<(Labels, Vec<Ids>), Error> {
    let read = || {
        let Origin { missing, encoding, .. } = data.map(|data| data.origin.clone()).unwrap_or_default();
        let options = ReadOptions { missing, encoding, ..ReadOptions::default() };
        let buffer = Arc::new(compression::unpack(contents::load(path)?)?);
        match &buffer[..] {
            bytes if bytes.starts_with(npy::MAGIC) => Ok((npy::labels(&buffer, &options)?, Vec::new())),
            bytes if let Some(format) = packed::recognise(bytes) => delimited::labels(
                &packed::unpack(format, &buffer, None)?.text,
                data.map(|data| data.features.rows()),
                &options,
            ),
            bytes if bytes.starts_with(npz::MAGIC) => Ok((npz::labels(bytes, &options)?, Vec::new())),
            bytes if bytes.starts_with(idx::MAGIC) => Ok((idx::parse(&buffer)?.to_labels(&options)?, Vec::new())),
            bytes => {
                let encoding = contents::encoding(options.encoding.as_deref())?;
                contents::check_inherited(bytes, encoding)?;
                delimited::labels(&contents::text(bytes, encoding)?, data.map(|data| data.features.rows()), &options)
            }
        }
    };
    read().map_err(|fault: Fault| Error::about(name(path), fault))
}
