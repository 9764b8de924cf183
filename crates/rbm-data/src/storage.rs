use std::borrow::Cow;
use std::ops::{Deref, Range};
use std::sync::Arc;

use rbm_core::kernels::Kernels;
use rbm_core::{Cells, Dataset, Decoder};

/// The contents of a file: read, or mapped so that the system pages them in as they are needed.
#[derive(Debug)]
pub(crate) enum Buffer {
    Read(Vec<u8>),
    Mapped(memmap2::Mmap),
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Read(bytes) => bytes,
            Self::Mapped(map) => map,
        }
    }
}

/// Compressed sparse rows, with each row's columns ascending.
#[derive(Clone, Debug)]
pub(crate) struct Csr {
    pub starts: Vec<usize>,
    pub columns: Vec<u32>,
    pub values: Vec<f32>,
}

impl Csr {
    /// From (row, column, value) in any order. The values of a repeated cell add up.
    pub(crate) fn from_entries(rows: usize, entries: impl Iterator<Item = (usize, u32, f32)> + Clone) -> Self {
        if entries.clone().map(|(row, ..)| row).is_sorted() {
            let mut csr = Self::with_capacity(entries.size_hint().0);
            let mut entries = entries.peekable();
            let mut of_row = Vec::new();
            for row in 0..rows {
                of_row.clear();
                of_row.extend(
                    std::iter::from_fn(|| entries.next_if(|entry| entry.0 == row))
                        .map(|(_, column, value)| (column, value)),
                );
                csr.push_row(&mut of_row);
            }
            return csr;
        }
        let mut ends = vec![0; rows + 1];
        entries.clone().for_each(|(row, _, _)| ends[row + 1] += 1);
        (0..rows).for_each(|row| ends[row + 1] += ends[row]);
        let mut by_row = vec![(0, 0.0); ends[rows]];
        for (row, column, value) in entries {
            by_row[ends[row]] = (column, value);
            ends[row] += 1;
        }
        let mut csr = Self::with_capacity(by_row.len());
        let mut start = 0;
        for &end in &ends[..rows] {
            csr.push_row(&mut by_row[start..end]);
            start = end;
        }
        csr
    }

    pub(crate) fn with_capacity(entries: usize) -> Self {
        Self { starts: vec![0], columns: Vec::with_capacity(entries), values: Vec::with_capacity(entries) }
    }

    /// Adds a row from (column, value) in any order.
    pub(crate) fn push_row(&mut self, entries: &mut [(u32, f32)]) {
        entries.sort_by_key(|&(column, _)| column);
        for same in entries.chunk_by(|a, b| a.0 == b.0) {
            self.columns.push(same[0].0);
            self.values.push(same.iter().map(|&(_, value)| value).sum());
        }
        self.starts.push(self.columns.len());
    }

    pub(crate) fn row(&self, row: usize) -> impl Iterator<Item = (u32, f32)> + Clone {
        (self.starts[row]..self.starts[row + 1]).map(|entry| (self.columns[entry], self.values[entry]))
    }
}

/// The values of a table, row after row.
#[derive(Clone, Debug)]
pub(crate) enum Storage<'a> {
    Bytes(Cow<'a, [u8]>),
    Floats(Cow<'a, [f32]>),
    /// Numbers of this size, left as a file has them. Without a decoder they are unsigned bytes.
    InFile {
        buffer: Arc<Buffer>,
        range: Range<usize>,
        size: usize,
        decode: Option<Decoder>,
    },
    Sparse(Arc<Csr>),
}

impl Storage<'_> {
    /// Room for values that stay bytes for as long as they all fit one.
    pub(crate) fn growing() -> Storage<'static> {
        Storage::Bytes(Vec::new().into())
    }

    /// Appends values to a [`Self::growing`] storage.
    pub(crate) fn extend(&mut self, values: &[f32]) {
        let fit = || values.iter().fold(true, |fit, &value| fit & (f32::from(value as u8) == value));
        match self {
            Self::Bytes(bytes) if fit() => bytes.to_mut().extend(values.iter().map(|&value| value as u8)),
            Self::Bytes(bytes) => {
                *self = Self::Floats(bytes.iter().map(|&byte| f32::from(byte)).chain(values.iter().copied()).collect())
            }
            Self::Floats(floats) => floats.to_mut().extend(values),
            _ => unreachable!("only bytes and floats grow"),
        }
    }

    fn cells(&self) -> Cells<'_> {
        match self {
            Self::Bytes(values) => Cells::Bytes(values),
            Self::Floats(values) => Cells::Floats(values),
            Self::InFile { buffer, range, decode: None, .. } => Cells::Bytes(&buffer[range.clone()]),
            &Self::InFile { ref buffer, ref range, size, decode: Some(decode) } => {
                Cells::Packed { bytes: &buffer[range.clone()], size, decode }
            }
            Self::Sparse(csr) => Cells::Sparse { starts: &csr.starts, columns: &csr.columns, values: &csr.values },
        }
    }

    pub(crate) fn dataset(&self, rows: usize, columns: usize) -> Dataset<'_> {
        Dataset::new(self.cells(), rows, columns)
    }

    /// Visits the (row, column, number) of each cell that is not zero, in time that follows the stored values.
    pub(crate) fn for_each_nonzero(&self, rows: usize, columns: usize, mut visit: impl FnMut(usize, usize, f32)) {
        let mut values = vec![0.0; columns];
        for row in 0..rows {
            let mut visit = |(column, value)| {
                if value != 0.0 {
                    visit(row, column, value);
                }
            };
            if let Self::Sparse(csr) = self {
                csr.row(row).for_each(|(column, value)| visit((column as usize, value)));
            } else {
                self.dataset(rows, columns).expand(Kernels::widest(), row, &mut values);
                values.iter().copied().enumerate().for_each(visit);
            }
        }
    }
}
