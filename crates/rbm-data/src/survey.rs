//! One pass over every value of a table, which finds their range and the rows with missing cells.

use rbm_core::{Cells, Cpu};

use crate::storage::Storage;

/// The speed of the pass, overstated to allow for the cost of starting threads.
const VALUES_PER_CYCLE: usize = 100;

/// What a table's values look like as a whole.
#[derive(Clone, Debug)]
pub(crate) struct Survey {
    /// The largest value, unless any is negative or infinite.
    pub largest: Option<f32>,
    pub whole: bool,
    /// For each row, whether a cell is missing. Empty if none is.
    pub incomplete: Vec<bool>,
}

impl Survey {
    pub(crate) fn new(storage: &Storage, rows: usize, columns: usize, cpu: &Cpu) -> Self {
        let dataset = storage.dataset(rows, columns);
        let combine =
            |a: (Option<f32>, bool), b: (Option<f32>, bool)| (a.0.zip(b.0).map(|(a, b)| a.max(b)), a.1 && b.1);
        let (largest, whole) = match dataset.cells {
            Cells::Bytes(bytes) => (Some(f32::from(bytes.iter().fold(0, |largest, &byte| byte.max(largest)))), true),
            Cells::Floats(values) | Cells::Sparse { values, .. } => {
                let size = values.len().div_ceil(cpu.tasks_for(values.len() / VALUES_PER_CYCLE)).max(1);
                let mut pieces: Vec<_> = values.chunks(size).map(|values| (values, (None, true))).collect();
                cpu.for_each(&mut pieces, |(values, found)| *found = cpu.kernels().survey(values));
                pieces.into_iter().map(|(_, found)| found).fold((Some(0.0), true), combine)
            }
            Cells::Packed { .. } | Cells::Computed(_) => {
                let mut values = vec![0.0; columns];
                let of_row = |row| {
                    dataset.expand(cpu.kernels(), row, &mut values);
                    cpu.kernels().survey(&values)
                };
                (0..rows).map(of_row).fold((Some(0.0), true), combine)
            }
        };
        if largest.is_some() {
            return Self { largest, whole, incomplete: Vec::new() };
        }
        // The quick pass does not tell a missing value from a negative or an infinite one.
        let mut survey = Self { largest: Some(0.0), whole: true, incomplete: Vec::new() };
        storage.for_each_nonzero(rows, columns, |row, _, value| survey.take_in(rows, row, value));
        survey
    }

    fn take_in(&mut self, rows: usize, row: usize, value: f32) {
        if value.is_nan() {
            self.incomplete.resize(rows, false);
            self.incomplete[row] = true;
        } else {
            self.largest =
                self.largest.filter(|_| (0.0..f32::INFINITY).contains(&value)).map(|largest| largest.max(value));
            self.whole &= value as i64 as f32 == value;
        }
    }
}
