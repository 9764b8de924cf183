use crate::kernels::Kernels;

/// The stored values of a data set, row after row. NaN marks a missing cell.
#[derive(Clone, Copy, Debug)]
pub enum Cells<'a> {
    /// One byte a cell.
    Bytes(&'a [u8]),
    /// One float a cell.
    Floats(&'a [f32]),
    /// Compressed sparse rows: the cells that are not listed are zero.
    Sparse {
        /// Where each row starts in the other two slices, and where the last one ends.
        starts: &'a [usize],
        /// The column of each stored value, ascending within a row.
        columns: &'a [u32],
        /// The stored values.
        values: &'a [f32],
    },
}

/// Turns stored values into unit states: (value − offset) · factor, by column.
#[derive(Clone, Debug, PartialEq)]
pub struct Scaling {
    /// What each column has subtracted.
    pub offsets: Vec<f32>,
    /// What it is then multiplied by.
    pub factors: Vec<f32>,
}

/// Rows of data as they are stored. Only a batch is ever expanded to floats.
#[derive(Clone, Copy, Debug)]
pub struct Dataset<'a> {
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub columns: usize,
    /// The stored values.
    pub cells: Cells<'a>,
    /// How they become unit states, unless they are that already.
    pub scaling: Option<&'a Scaling>,
}

impl<'a> Dataset<'a> {
    /// Row-major floats that need no scaling.
    pub fn floats(values: &'a [f32], columns: usize) -> Self {
        let rows = values.len().checked_div(columns).unwrap_or(0);
        Self { rows, columns, cells: Cells::Floats(values), scaling: None }
    }

    /// Writes the unit states of one row.
    pub fn expand(&self, kernels: Kernels, row: usize, states: &mut [f32]) {
        let dense = || row * self.columns..(row + 1) * self.columns;
        match self.cells {
            Cells::Bytes(bytes) => kernels.widen(states, &bytes[dense()]),
            Cells::Floats(floats) => states.copy_from_slice(&floats[dense()]),
            Cells::Sparse { starts, columns, values } => {
                states.fill(0.0);
                for entry in starts[row]..starts[row + 1] {
                    states[columns[entry] as usize] = values[entry];
                }
            }
        }
        if let Some(scaling) = self.scaling {
            kernels.rescale(states, scaling);
        }
    }
}
