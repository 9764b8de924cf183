//! Brings the rows of a data set into a batch.

use rbm_core::{Cells, Cpu, Dataset, Layer, Unit, ViewMut};

use super::{Kernels, assert_shape, wgsl};
use crate::device::{Call, MOST_STAGED_WORDS, Matrix, PIECE_VALUES};

/// The largest data set that is kept on the device, which leaves most of a small one to the model.
const MOST_HELD_BYTES: usize = 1 << 30;

/// The number of stored cells in a row.
fn cells(data: &Dataset) -> usize {
    data.coded.map_or(data.columns, Layer::units)
}

/// How a row's cells become its states, in four rows: for each column its cell, its category or −1, its offset and its
/// factor.
fn expansion(data: &Dataset) -> Vec<u32> {
    let uncoded = Layer::new(Unit::Gaussian, data.columns);
    let mut sources = Vec::new();
    let mut categories = Vec::new();
    let mut first_cell = 0;
    for block in data.coded.unwrap_or(&uncoded).blocks() {
        for index in 0..block.columns.len() as u32 {
            let is_code = block.unit == Unit::Categorical;
            sources.push(if is_code { first_cell } else { first_cell + index });
            categories.push(if is_code { index as f32 } else { -1.0 });
        }
        first_cell += block.units() as u32;
    }
    let (offsets, factors) = data.scaling.map_or((&[][..], &[][..]), |scaling| (&scaling.offsets, &scaling.factors));
    let or =
        |values: &[f32], otherwise| if values.is_empty() { vec![otherwise; data.columns] } else { values.to_vec() };
    let numbers = [categories, or(offsets, 0.0), or(factors, 1.0)].concat();
    [&sources, bytemuck::cast_slice(&numbers)].concat()
}

impl Kernels {
    /// A data set's [`expansion`] and then its cells, if there is room for them. Cells that are not bytes become floats.
    pub fn hold(&self, cpu: &Cpu, data: &Dataset) -> Option<Matrix> {
        let cells = cells(data);
        let size = if matches!(data.cells, Cells::Bytes(_)) { 1 } else { 4 };
        let bytes = data.rows.checked_mul(size * cells).filter(|bytes| (1..=MOST_HELD_BYTES).contains(bytes))?;
        let expansion = expansion(data);
        let start = size_of_val(&expansion[..]);
        let held = self.device.room_if_any(start + bytes)?;
        self.device.write(&held, 0, bytemuck::cast_slice(&expansion));
        match data.cells {
            Cells::Bytes(all) => self.device.write(&held, start, &all[..bytes]),
            Cells::Floats(all) => self.device.write(&held, start, &bytemuck::cast_slice(all)[..bytes]),
            Cells::Packed { .. } | Cells::Sparse { .. } | Cells::Computed(_) => {
                let stored = Dataset { columns: cells, coded: None, scaling: None, ..*data };
                let most_rows = PIECE_VALUES.div_ceil(cells);
                for top in (0..data.rows).step_by(most_rows) {
                    let rows = most_rows.min(data.rows - top);
                    let mut piece = vec![0.0; rows * cells];
                    expand(cpu, ViewMut::new(&mut piece, rows, cells), &stored, |index| top + index);
                    self.device.write(&held, start + 4 * top * cells, bytemuck::cast_slice(&piece));
                }
            }
        }
        Some(held)
    }

    /// Fills a batch with the rows that have these `numbers`: on the device if the data set is `held`, else from the host.
    pub fn gather(&self, cpu: &Cpu, batch: &mut Matrix, data: &Dataset, numbers: &[usize], held: Option<&Matrix>) {
        let shape = (numbers.len(), data.columns);
        assert_shape(batch, shape);
        let Some(held) = held.filter(|_| numbers.len() <= MOST_STAGED_WORDS) else {
            return self
                .device
                .fill(batch, |rows, piece| expand(cpu, piece, data, |index| numbers[rows.start + index]));
        };
        assert!(numbers.iter().all(|&number| number < data.rows), "a row is past the end of its data set");
        let mut call = Call::new(shape);
        call.writes("batch", batch).table("held", held).stages(numbers);
        call.count("cells", cells(data)).flag("are_bytes", matches!(data.cells, Cells::Bytes(_)));
        let statement = || "batch[quad_at(row, column, arguments.columns)] = selected(row, column);".into();
        self.each_quad("select", call, shape, wgsl!("select"), statement);
    }
}

/// Fills each row of a `piece` with the states of the row of `data` that has the `number` of its index.
fn expand(cpu: &Cpu, piece: ViewMut, data: &Dataset, number: impl Fn(usize) -> usize + Sync) {
    cpu.for_each_row(piece, 10, |index, states| data.expand(cpu.kernels(), number(index), states));
}
