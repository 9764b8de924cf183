//! Parquet, Arrow and workbooks. Each is turned into CSV, so that its columns mean what they would in a text table.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::sync::Arc;

use zip::ZipArchive;

use super::source::Contents;
use super::{LabelColumn, ReadOptions, delimited, npz};
use crate::error::Fault;
use crate::storage::Buffer;
use crate::{Data, Format};

#[cfg(not(feature = "formats"))]
pub(crate) const NEEDS_FEATURE: &str = "Parquet, Arrow and workbooks need the Cargo feature `formats`";

/// A table as comma-separated text.
#[derive(Default)]
pub(crate) struct Unpacked {
    pub text: String,
    /// The Arrow type of each column, by name.
    pub types: BTreeMap<String, String>,
    /// The columns that the file declares to be categories.
    pub categorical: Vec<String>,
    pub notes: Vec<String>,
}

pub(super) fn recognise(bytes: &[u8]) -> Option<Format> {
    let is_sheet = |name: &str| name.starts_with("xl/") || name == "content.xml";
    match bytes {
        // Text may start with these letters too.
        [b'P', b'A', b'R', b'1', ..] if bytes.ends_with(b"PAR1") || bytes.iter().take(1024).any(|&byte| byte == 0) => {
            Some(Format::Parquet)
        }
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => Some(Format::Arrow),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => Some(Format::Excel),
        _ if bytes.starts_with(npz::MAGIC) => {
            let archive = ZipArchive::new(Cursor::new(bytes)).ok()?;
            archive.file_names().flatten().any(|name| is_sheet(&name)).then_some(Format::Excel)
        }
        _ => None,
    }
}

#[cfg(feature = "formats")]
pub(super) fn unpack(format: Format, buffer: &Arc<Buffer>, sheet: Option<&str>) -> Result<Unpacked, Fault> {
    match format {
        Format::Excel => crate::typed::workbook::unpack(buffer, sheet),
        _ => crate::typed::arrow::unpack(buffer),
    }
}

#[cfg(not(feature = "formats"))]
pub(super) fn unpack(_: Format, _: &Arc<Buffer>, _: Option<&str>) -> Result<Unpacked, Fault> {
    Err(NEEDS_FEATURE.into())
}

pub(super) fn parse(format: Format, buffer: &Arc<Buffer>, given: &ReadOptions) -> Result<Data<'static>, Fault> {
    let Unpacked { text, types, categorical, notes } = unpack(format, buffer, given.sheet.as_deref())?;
    let mut options = ReadOptions { delimiter: Some(b','), decimal: Some('.'), ..given.clone() };
    if format != Format::Excel {
        options.header = Some(true);
    }
    // A column that is declared categorical would no longer be found as the label.
    let may_be_label = |name: &String| !matches!(given.label, LabelColumn::Named(_)) && delimited::is_usual_label(name);
    options.categorical.extend(categorical.into_iter().filter(|name| given.schema.is_none() && !may_be_label(name)));
    let mut data = delimited::parse(&text, &options)?;
    data.notes.splice(0..0, notes);
    data.origin.format = Some(format);
    data.origin.types = types;
    if let Some(Contents::Delimited(table)) =
        data.source.as_mut().and_then(Arc::get_mut).map(|source| &mut source.contents)
    {
        table.arrays = (format != Format::Excel).then(|| Arc::clone(buffer));
    }
    Ok(data)
}
