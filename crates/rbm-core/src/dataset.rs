use std::ops::Range;

use crate::kernels::Kernels;
use crate::unit::Support;
use crate::{Layer, Write};

/// Turns the bytes of some numbers into as many floats.
pub type Decoder = fn(&[u8], &mut [f32]);

/// The stored values of a data set, row after row. NaN marks a missing cell.
#[derive(Clone, Copy, Debug)]
pub enum Cells<'a> {
    /// One byte a cell.
    Bytes(&'a [u8]),
    /// One float a cell.
    Floats(&'a [f32]),
    /// Numbers of any other type, as a file holds them.
    Packed {
        /// The numbers.
        bytes: &'a [u8],
        /// The bytes in each.
        size: usize,
        /// How to read them.
        decode: Decoder,
    },
    /// Compressed sparse rows: the cells that are not listed are zero.
    Sparse {
        /// Where each row starts in the other two slices, and where the last one ends.
        starts: &'a [usize],
        /// The column of each stored value, ascending within a row.
        columns: &'a [u32],
        /// The stored values.
        values: &'a [f32],
    },
    /// Unit states that are never stored, but computed as they are needed. No backend is given these: see [`Dataset::stored`].
    Computed(&'a dyn ComputedRows),
}

/// Rows of unit states that follow from other data, as those of a stack's layer do.
pub trait ComputedRows: Sync {
    /// The rows with these numbers, one after another.
    fn compute(&self, numbers: &[usize]) -> Vec<f32>;
}

impl std::fmt::Debug for dyn ComputedRows + '_ {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("ComputedRows")
    }
}

/// Turns values into unit states: (value − offset) · factor, by column.
#[derive(Clone, Debug, PartialEq)]
pub struct Scaling {
    /// What each column has subtracted. Empty if that is nothing, so that zeros stay zero.
    pub offsets: Vec<f32>,
    /// What it is then multiplied by.
    pub factors: Vec<f32>,
}

/// Rows of data as they are stored. Only a batch is ever expanded to floats.
#[derive(Clone, Copy, Debug)]
pub struct Dataset<'a> {
    /// The number of rows.
    pub rows: usize,
    /// The number of columns of unit states.
    pub columns: usize,
    /// The stored values.
    pub cells: Cells<'a>,
    /// If given, each categorical block of this layer is stored as one cell: its category's number. A fraction divides
    /// the row between two adjacent categories.
    pub coded: Option<&'a Layer>,
    /// How values become unit states, unless they are that already.
    pub scaling: Option<&'a Scaling>,
    /// For each row, whether a cell is missing. Empty if none is.
    pub incomplete: &'a [bool],
}

impl<'a> Dataset<'a> {
    /// Unit states, with none missing.
    pub fn new(cells: Cells<'a>, rows: usize, columns: usize) -> Self {
        Self { rows, columns, cells, coded: None, scaling: None, incomplete: &[] }
    }

    /// Unit states as row-major floats, with none missing.
    pub fn floats(values: &'a [f32], columns: usize) -> Self {
        Self::new(Cells::Floats(values), values.len().checked_div(columns).unwrap_or(0), columns)
    }

    /// Runs `job` on a data set that stores some of these rows, and on their numbers in it.
    pub fn stored<R>(&self, numbers: &[usize], job: impl FnOnce(&Dataset, &[usize]) -> R) -> R {
        let Cells::Computed(rows) = self.cells else { return job(self, numbers) };
        job(&Dataset::floats(&rows.compute(numbers), self.columns), &Vec::from_iter(0..numbers.len()))
    }

    /// Whether a cell of this row is missing.
    pub fn is_incomplete(&self, row: usize) -> bool {
        self.incomplete.get(row) == Some(&true)
    }

    /// Writes the unit states of one row.
    pub fn expand(&self, kernels: Kernels, row: usize, states: &mut [f32]) {
        self.expand_from(kernels, row, 0, states);
    }

    /// Whether [`Self::expand_from`] can write a part of a row.
    pub fn has_separate_columns(&self) -> bool {
        self.coded.is_none() && !matches!(self.cells, Cells::Sparse { .. })
    }

    /// The memory that [`Self::expand_from`] reads for some columns of one row.
    pub fn stored_bytes(&self, row: usize, columns: Range<usize>) -> &'a [u8] {
        let all = match self.cells {
            Cells::Bytes(bytes) | Cells::Packed { bytes, .. } => bytes,
            Cells::Floats(floats) => bytemuck::cast_slice(floats),
            Cells::Computed(_) => return &[],
            Cells::Sparse { starts, values, .. } => return bytemuck::cast_slice(&values[starts[row]..starts[row + 1]]),
        };
        let length = all.len() / self.rows;
        &all[row * length..][length * columns.start / self.columns..length * columns.end / self.columns]
    }

    /// Writes the unit states of one row's columns from `first`.
    pub fn expand_from(&self, kernels: Kernels, row: usize, first: usize, states: &mut [f32]) {
        let width = self.coded.map_or(self.columns, Layer::units);
        let start = row * width + first;
        let count = states.len().min(width - first);
        let stored = &mut states[..count];
        let dense = start..start + count;
        match self.cells {
            Cells::Bytes(bytes) => kernels.widen(stored, &bytes[dense]),
            // Unlike `memcpy`'s string instruction, this lets the loads of successive rows overlap.
            Cells::Floats(floats) => kernels.add_scaled(stored, Write::Replace, 1.0, &floats[dense]),
            Cells::Packed { bytes, size, decode } => decode(&bytes[dense.start * size..dense.end * size], stored),
            Cells::Computed(rows) => stored.copy_from_slice(&rows.compute(&[row])[first..][..count]),
            Cells::Sparse { starts, columns, values } => {
                stored.fill(0.0);
                for entry in starts[row]..starts[row + 1] {
                    stored[columns[entry] as usize] = values[entry];
                }
            }
        }
        if let Some(layer) = self.coded {
            // From the right, so that no cell is overwritten before it has moved.
            let mut end = width;
            for block in layer.blocks().iter().rev() {
                let cells = end - block.units()..end;
                end = cells.start;
                match (block.unit.support(), states[cells.start]) {
                    (Support::OneHot, code) if code.is_nan() => states[block.columns.clone()].fill(f32::NAN),
                    (Support::OneHot, code) => {
                        let own = &mut states[block.columns.clone()];
                        let lower = code as usize;
                        let fraction = code - lower as f32;
                        own.fill(0.0);
                        own[lower] = 1.0 - fraction;
                        if fraction > 0.0 {
                            own[lower + 1] = fraction;
                        }
                    }
                    (Support::Bits | Support::Unbounded, _) => states.copy_within(cells, block.columns.start),
                }
            }
        }
        if let Some(scaling) = self.scaling {
            kernels.rescale(states, scaling.offsets.get(first..).unwrap_or_default(), &scaling.factors[first..]);
        }
    }

    /// The columns and unit states of the cells that a row lists, if all its others are sure to be zero.
    pub fn entries(&self, row: usize) -> Option<impl ExactSizeIterator<Item = (u32, f32)> + use<'a>> {
        let (Cells::Sparse { starts, columns, values }, None, scaling) = (self.cells, self.coded, self.scaling) else {
            return None;
        };
        let entry = move |at: usize| {
            (columns[at], values[at] * scaling.map_or(1.0, |scaling| scaling.factors[columns[at] as usize]))
        };
        scaling.is_none_or(|scaling| scaling.offsets.is_empty()).then(|| (starts[row]..starts[row + 1]).map(entry))
    }
}

/// Some rows of a data set, to be gathered into a batch.
#[derive(Debug)]
pub struct Rows<'a, M> {
    /// The data set.
    pub data: &'a Dataset<'a>,
    /// The numbers of the rows.
    pub numbers: &'a [usize],
    /// The numbers of the next batch's rows, as far as they are known, for a backend to start loading.
    pub next: &'a [usize],
    /// The backend's own copy of the data set, if it made one.
    pub held: Option<&'a M>,
}

impl<'a, M> Rows<'a, M> {
    /// These rows, from a data set that the backend holds no copy of.
    pub fn new(data: &'a Dataset<'a>, numbers: &'a [usize]) -> Self {
        Self { data, numbers, next: &[], held: None }
    }
}
