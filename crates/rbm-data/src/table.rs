use std::borrow::Cow;

use rbm_core::kernels::Kernels;
use rbm_core::{Cells, Dataset};

use crate::Error;

/// The values of a table, row after row.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Storage<'a> {
    Bytes(Cow<'a, [u8]>),
    Floats(Cow<'a, [f32]>),
}

/// Rows of numbers in the user's own units. It owns its values or borrows them.
#[derive(Clone, Debug, PartialEq)]
pub struct Table<'a> {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) storage: Storage<'a>,
    /// The names of the columns, if they have any.
    pub names: Option<Vec<String>>,
    /// The height and width of a row, if it is an image.
    pub image: Option<[usize; 2]>,
    /// What messages call the table, such as its file's name.
    pub source: String,
}

impl<'a> Table<'a> {
    /// A table of floats, row after row.
    pub fn from_floats(values: impl Into<Cow<'a, [f32]>>, columns: usize) -> Result<Self, Error> {
        Self::new(Storage::Floats(values.into()), columns)
    }

    /// A table of bytes, row after row.
    pub fn from_bytes(values: impl Into<Cow<'a, [u8]>>, columns: usize) -> Result<Self, Error> {
        Self::new(Storage::Bytes(values.into()), columns)
    }

    pub(crate) fn new(storage: Storage<'a>, columns: usize) -> Result<Self, Error> {
        let length = match &storage {
            Storage::Bytes(values) => values.len(),
            Storage::Floats(values) => values.len(),
        };
        if columns == 0 || length % columns != 0 {
            return Err(Error(format!("{length} values do not make rows of {columns} columns")));
        }
        Ok(Self { rows: length / columns, columns, storage, names: None, image: None, source: "the data".into() })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The values of one row.
    pub fn row(&self, row: usize) -> Vec<f32> {
        let mut values = vec![0.0; self.columns];
        self.dataset().expand(Kernels::widest(), row, &mut values);
        values
    }

    /// Every value, row after row.
    pub fn to_floats(&self) -> Cow<'_, [f32]> {
        match &self.storage {
            Storage::Bytes(values) => values.iter().copied().map(f32::from).collect(),
            Storage::Floats(values) => Cow::Borrowed(values),
        }
    }

    /// A copy of the given rows.
    pub fn select(&self, rows: &[usize]) -> Table<'static> {
        fn pick<T: Copy>(values: &[T], width: usize, rows: &[usize]) -> Cow<'static, [T]> {
            rows.iter().flat_map(|row| &values[row * width..][..width]).copied().collect()
        }
        let storage = match &self.storage {
            Storage::Bytes(values) => Storage::Bytes(pick(values, self.columns, rows)),
            Storage::Floats(values) => Storage::Floats(pick(values, self.columns, rows)),
        };
        Table {
            rows: rows.len(),
            columns: self.columns,
            storage,
            names: self.names.clone(),
            image: self.image,
            source: self.source.clone(),
        }
    }

    /// The values as they are stored.
    pub(crate) fn dataset(&self) -> Dataset<'_> {
        let cells = match &self.storage {
            Storage::Bytes(values) => Cells::Bytes(values),
            Storage::Floats(values) => Cells::Floats(values),
        };
        Dataset { rows: self.rows, columns: self.columns, cells, scaling: None }
    }

    pub(crate) fn fault(&self, cause: impl std::fmt::Display) -> Error {
        Error::about(&self.source, cause)
    }
}
