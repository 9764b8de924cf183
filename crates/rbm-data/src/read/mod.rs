//! Tells a file's format from its contents, and reads it.

mod array;
mod compression;
pub(crate) mod contents;
pub(crate) mod delimited;
mod fasta;
mod folder;
mod idx;
mod missing;
mod npy;
mod npz;
pub(crate) mod source;
pub(crate) mod svmlight;

use std::path::Path;
use std::sync::Arc;

pub use folder::Split;
pub(crate) use folder::has_test_split;

use crate::error::Fault;
use crate::storage::Buffer;
use crate::{Data, Error, Format, Ids, Labels, Origin, Schema};
pub(crate) use array::Array;
use missing::Marks;
use source::Contents;

/// Which column of a text table holds the labels.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum LabelColumn {
    /// The model's, if there is one; otherwise one that is named `label`, `class` or `target`.
    #[default]
    Usual,
    /// The one of this name, or this number from 1, or `first` or `last`.
    Named(String),
    /// None. One with a usual name is left out.
    Absent,
}

/// What settles the reading of a file. Columns are given by name, or by number from 1.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions<'a> {
    /// Which column holds the labels.
    pub label: LabelColumn,
    /// Columns to leave out.
    pub ignore: Vec<String>,
    /// Columns whose values are categories, even if they are numbers or all differ.
    pub categorical: Vec<String>,
    /// Columns that are features with numbers, even if they look like row numbers.
    pub numeric: Vec<String>,
    /// What separates cells.
    pub delimiter: Option<u8>,
    /// The decimal mark: `.` or `,`.
    pub decimal: Option<char>,
    /// Whether the first row names the columns.
    pub header: Option<bool>,
    /// The index of the first feature in svmlight: 0 or 1.
    pub first_index: Option<u32>,
    /// Marks of a missing cell besides the usual ones and the model's, such as `-999`.
    pub missing: Vec<String>,
    /// The encoding of text, such as `windows-1252`. By default it is the model's, or UTF-8.
    pub encoding: Option<String>,
    /// The schema of the model that the data is for.
    pub schema: Option<&'a Schema>,
    /// Keep the file's contents, so that [`Data::write_filled`] can leave its other cells as they were.
    pub keep_source: bool,
}

pub(crate) fn open(path: &Path, split: Split, options: &ReadOptions) -> Result<Data<'static>, Error> {
    if path.is_dir() {
        options.refuse_choices_for(None).map_err(|fault| Error::in_file(path, fault))?;
        return folder::open(path, split, options);
    }
    let mut data = contents::load(path)
        .and_then(|buffer| parse(buffer, split, options))
        .map_err(|fault| Error::about(name(path), fault))?;
    data.features.source = name(path);
    Ok(data)
}

fn name(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

impl ReadOptions<'_> {
    /// The same choices, with the marks and the encoding of the model's training file.
    fn inheriting(&self) -> Self {
        let mut options = self.clone();
        if let Some(Schema { origin, .. }) = self.schema {
            options.missing.extend(origin.missing.iter().filter(|mark| !self.missing.contains(mark)).cloned());
            options.encoding = options.encoding.or_else(|| origin.encoding.clone());
        }
        options
    }

    /// Refuses the choices that mean nothing for a format: one of text, or `None` for a binary one.
    fn refuse_choices_for(&self, format: Option<Format>) -> Result<(), Fault> {
        let columns = matches!(self.label, LabelColumn::Named(_))
            || [&self.ignore, &self.categorical, &self.numeric].iter().any(|list| !list.is_empty());
        let dialect = self.delimiter.is_some() || self.decimal.is_some() || self.header.is_some();
        let is_table = matches!(format, Some(Format::Delimited { .. }));
        Err(if columns && !is_table {
            "--label, --ignore, --categorical and --numeric are for CSV files; labels of other data go in --labels"
        } else if dialect && !is_table {
            "--delimiter, --decimal and --header are for CSV files"
        } else if self.first_index.is_some() && !matches!(format, Some(Format::Svmlight { .. })) {
            "--first-index is for svmlight files"
        } else {
            return Ok(());
        }
        .into())
    }
}

pub(crate) fn parse(buffer: Buffer, split: Split, given: &ReadOptions) -> Result<Data<'static>, Fault> {
    let options = &given.inheriting();
    let encoding = contents::encoding(options.encoding.as_deref())?;
    let buffer = Arc::new(compression::unpack(buffer)?);
    let mut data = match binary_array(&buffer)? {
        Some(array) => array.into_data(options)?,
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
    if fasta::recognise(text) {
        fasta::parse(text, options)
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
pub(crate) fn labels(path: &Path, data: Option<&Data>) -> Result<(Labels, Vec<Ids>), Error> {
    let read = || {
        let Origin { missing, encoding, .. } = data.map(|data| data.origin.clone()).unwrap_or_default();
        let options = ReadOptions { missing, encoding, ..ReadOptions::default() };
        let buffer = Arc::new(compression::unpack(contents::load(path)?)?);
        match &buffer[..] {
            bytes if bytes.starts_with(npy::MAGIC) => Ok((npy::labels(&buffer, &options)?, Vec::new())),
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
