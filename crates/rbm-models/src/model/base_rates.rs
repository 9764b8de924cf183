//! The means of the data's columns, and the independent units that have them.

use rbm_core::kernels::Kernels;
use rbm_core::{Cpu, Dataset, Layer, Write};
use serde::{Deserialize, Serialize};

/// Rows enough for a column's mean to serve as a start.
const ROWS_FOR_MEANS: usize = 10_000;
/// Fewer are not worth a thread.
const VALUES_PER_PIECE: usize = 1 << 19;
/// Rows that are not stored are computed so many at a time.
const COMPUTED_AT_ONCE: usize = 256;

/// The means of a layer's columns in some data.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BaseRates {
    pub means: Vec<f32>,
    rows: f32,
}

/// An even spread of at most `most` of the rows, in runs that are quick to read if they are in order.
pub(crate) fn spread(rows: &[usize], most: usize, run: usize) -> Vec<usize> {
    rows.chunks(run).step_by(rows.len().div_ceil(most).max(1)).flatten().copied().collect()
}

/// Runs `visit` on the states of each row.
pub(crate) fn visit_rows(data: &Dataset, rows: &[usize], mut visit: impl FnMut(usize, &mut [f32])) {
    let mut states = vec![0.0; data.columns];
    for rows in rows.chunks(COMPUTED_AT_ONCE) {
        data.stored(rows, |data, numbers| {
            for (&row, &number) in rows.iter().zip(numbers) {
                data.expand(Kernels::widest(), number, &mut states);
                visit(row, &mut states);
            }
        });
    }
}

impl BaseRates {
    pub(crate) fn new(cpu: &Cpu, data: &Dataset, rows: &[usize]) -> Self {
        let rows = spread(rows, ROWS_FOR_MEANS, 8);
        let kernels = cpu.kernels();
        // The pieces do not depend on the number of threads, so neither do their sums.
        let piece = (VALUES_PER_PIECE / data.columns).max(ROWS_FOR_MEANS / 8);
        let zeros = || [(); 2].map(|()| vec![0.0; data.columns]);
        let mut pieces: Vec<_> = rows.chunks(piece).map(|rows| (rows, zeros())).collect();
        cpu.for_each(&mut pieces, |(rows, [sums, missing])| {
            visit_rows(data, rows, |row, states| {
                if data.is_incomplete(row) {
                    let gaps = states.iter_mut().zip(&mut *missing).filter(|(state, _)| state.is_nan());
                    gaps.for_each(|(state, missing)| (*state, *missing) = (0.0, *missing + 1.0));
                }
                kernels.add_scaled(sums, Write::Add, 1.0, states);
            })
        });
        let [mut means, mut missing] = zeros();
        let rows = rows.len() as f32;
        for (_, [sums, gaps]) in &pieces {
            kernels.add_scaled(&mut means, Write::Add, 1.0, sums);
            kernels.add_scaled(&mut missing, Write::Add, 1.0, gaps);
        }
        means.iter_mut().zip(missing).for_each(|(sum, missing)| *sum /= f32::max(rows - missing, 1.0));
        Self { means, rows }
    }

    /// Takes in the rows behind `earlier` too.
    pub(crate) fn merge(&mut self, earlier: &Self) {
        self.rows += earlier.rows;
        let share = earlier.rows / self.rows;
        self.means.iter_mut().zip(&earlier.means).for_each(|(mean, earlier)| *mean += share * (earlier - *mean));
    }

    /// The biases that give independent units these means.
    pub(crate) fn biases(&self, layer: &Layer) -> Vec<f32> {
        let blocks = layer.blocks().iter();
        let means = blocks.flat_map(|block| self.means[block.columns.clone()].iter().map(|&mean| (block.unit, mean)));
        means.map(|(unit, mean)| unit.input_for_mean(mean, self.rows)).collect()
    }
}
