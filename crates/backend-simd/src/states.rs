use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use rbm_core::kernels::LANES;
use rbm_core::{Cpu, Dataset, Form, Tile, ViewMut, split_evenly};

use crate::matrix::Matrix;
use crate::panels::PANEL;

/// A sum of chosen rows costs about twice as much a term as a dense product, so it stops paying here.
const SPARSE_BELOW_PERCENT: usize = 45;

/// States as a matrix, with an index of the values that are not zero.
#[derive(Debug)]
pub struct States {
    pub(crate) matrix: Matrix,
    index: Index,
    indexed: bool,
}

/// One bit for each value that is not zero. Threads write their own words of it side by side.
#[derive(Debug)]
pub(crate) struct Index {
    rows: usize,
    columns: usize,
    /// For each panel, a word for each row.
    words: Vec<AtomicU64>,
    nonzeros: AtomicUsize,
    binary: AtomicBool,
}

impl From<Matrix> for States {
    fn from(matrix: Matrix) -> Self {
        let Matrix { rows, columns, .. } = matrix;
        let words = std::iter::repeat_with(AtomicU64::default).take(rows * columns.div_ceil(PANEL)).collect();
        let index = Index { rows, columns, words, nonzeros: 0.into(), binary: true.into() };
        let mut states = Self { matrix, index, indexed: false };
        states.for_each_band(&Cpu::new(1), 0, |_| {});
        states
    }
}

impl Form<Matrix> for States {
    fn plain(&self) -> &Matrix {
        &self.matrix
    }

    fn plain_mut(&mut self) -> &mut Matrix {
        self.indexed = false;
        &mut self.matrix
    }
}

impl States {
    /// The index, if the states are sparse enough for it to pay.
    pub(crate) fn sparse(&self) -> Option<&Index> {
        let cells = self.matrix.rows * self.matrix.columns;
        (self.indexed && self.index.nonzeros() * 100 < cells * SPARSE_BELOW_PERCENT).then_some(&self.index)
    }

    /// About how many cycles a product with these states takes for each vector of its other side.
    pub(crate) fn cost(&self) -> usize {
        self.sparse().map_or(self.matrix.rows * self.matrix.columns / 2, Index::nonzeros)
    }

    /// The padded rows for writing, and an empty index that must [`Index::record`] all of them.
    pub(crate) fn rewrite(&mut self) -> (ViewMut<'_>, &Index) {
        self.indexed = true;
        (self.index.nonzeros, self.index.binary) = (0.into(), true.into());
        (self.matrix.padded_view_mut(), &self.index)
    }

    pub(crate) fn gather(&mut self, cpu: &Cpu, data: &Dataset, rows: &[usize]) {
        self.for_each_band(cpu, 12, |band| {
            for (states, &row) in band.segments.iter_mut().zip(&rows[band.rows.clone()]) {
                data.expand(cpu.kernels(), row, &mut states[..data.columns]);
            }
        });
    }

    /// Lets `job` write bands of padded rows, and indexes them.
    fn for_each_band(&mut self, cpu: &Cpu, cycles_per_vector: usize, job: impl Fn(&mut Tile) + Sync) {
        let tasks = cpu.tasks_for(self.matrix.rows * self.matrix.width() * cycles_per_vector);
        let (view, index) = self.rewrite();
        let (rows, columns) = view.shape();
        let mut bands = view.tiles(&split_evenly(rows, tasks, 1), &split_evenly(columns, 1, 1));
        cpu.for_each(&mut bands, |band| {
            job(band);
            index.record(cpu.kernels().level(), band);
        });
    }
}

impl Index {
    pub(crate) fn nonzeros(&self) -> usize {
        self.nonzeros.load(Relaxed)
    }

    /// Whether every value is 0 or 1.
    pub(crate) fn binary(&self) -> bool {
        self.binary.load(Relaxed)
    }

    #[inline(always)]
    pub(crate) fn word(&self, row: usize, panel: usize) -> u64 {
        self.words[panel * self.rows + row].load(Relaxed)
    }

    /// Indexes a tile that starts on a panel's edge.
    pub(crate) fn record(&self, level: Level, tile: &Tile) {
        let (mut nonzeros, mut not_one) = (0, 0);
        dispatch!(level, simd => for (row, segment) in tile.rows.clone().zip(&tile.segments) {
            for (panel, values) in (tile.columns.start / PANEL..).zip(segment.chunks(PANEL)) {
                let (mut word, ones) = match values.first_chunk::<PANEL>() {
                    Some(full) => nonzeros_and_ones(simd, full),
                    None => nonzeros_and_ones(simd, values),
                };
                // The padding is zero, but for the NaN that diverging weights leave there.
                word &= u64::MAX >> ((panel + 1) * PANEL).saturating_sub(self.columns);
                nonzeros += word.count_ones() as usize;
                not_one |= word & !ones;
                self.words[panel * self.rows + row].store(word, Relaxed);
            }
        });
        self.nonzeros.fetch_add(nonzeros, Relaxed);
        self.binary.fetch_and(not_one == 0, Relaxed);
    }
}

#[inline(always)]
fn nonzeros_and_ones<S: Simd>(simd: S, values: &[f32]) -> (u64, u64) {
    let (mut nonzeros, mut ones) = (0, 0);
    for (line, values) in values.as_chunks::<LANES>().0.iter().enumerate() {
        let values = f32x16::load_array_ref(simd, values);
        nonzeros |= (!values.simd_eq(0.0)).to_bitmask() << (line * LANES);
        ones |= values.simd_eq(1.0).to_bitmask() << (line * LANES);
    }
    (nonzeros, ones)
}
