use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use rbm_core::Tile;
use rbm_core::kernels::LANES;

use crate::panels::PANEL;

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

impl Index {
    pub(crate) fn new(rows: usize, columns: usize) -> Self {
        let words = std::iter::repeat_with(AtomicU64::default).take(rows * columns.div_ceil(PANEL)).collect();
        Self { rows, columns, words, nonzeros: 0.into(), binary: true.into() }
    }

    /// Readies it to [`Self::record`] every row again.
    pub(crate) fn restart(&mut self) {
        (self.nonzeros, self.binary) = (0.into(), true.into());
    }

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
