use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use fearless_simd::{Level, dispatch, f32x16, prelude::*, u32x16};
use rbm_core::kernels::{Kernels, LANES};

use super::matrix::Matrix;
use super::panels::PANEL;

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

/// States with their index, or their changes.
#[derive(Clone, Copy)]
pub(crate) struct Indexed<'a> {
    pub matrix: &'a Matrix,
    pub index: &'a Index,
    /// An earlier copy of the index's words, if only the changes since then are to be summed.
    pub earlier: Option<&'a [u64]>,
}

impl<'a> Indexed<'a> {
    /// A panel's earlier word for each of these rows, if only the changes are to be summed.
    #[inline(always)]
    pub(crate) fn earlier_words(&self, panel: usize, rows: Range<usize>) -> &'a [u64] {
        self.earlier.map_or(&[], |earlier| &earlier[panel * self.matrix.rows..][rows])
    }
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

    /// Whether most words are empty or nearly so, and lists are shorter to read.
    pub(crate) fn is_thin(&self) -> bool {
        self.nonzeros() < 3 * self.words.len()
    }

    /// Whether a product is best made as the sum of all rows, less those of the zeros.
    pub(crate) fn is_mostly_ones(&self) -> bool {
        self.binary() && self.terms_of_complement() < self.nonzeros()
    }

    /// How many rows of the weights a pass sums.
    pub(crate) fn terms(&self) -> usize {
        if self.is_mostly_ones() { self.terms_of_complement() } else { self.nonzeros() }
    }

    fn terms_of_complement(&self) -> usize {
        ((self.rows + 1) * self.columns - self.nonzeros()) * 9 / 8
    }

    #[inline(always)]
    pub(crate) fn word(&self, row: usize, panel: usize) -> u64 {
        self.words[panel * self.rows + row].load(Relaxed)
    }

    /// A panel's word for each of these rows.
    #[inline(always)]
    pub(crate) fn words(&self, panel: usize, rows: Range<usize>) -> impl Iterator<Item = u64> {
        self.words[panel * self.rows..][rows].iter().map(|word| word.load(Relaxed))
    }

    /// The bitwise OR of a panel's words for these rows.
    #[inline(always)]
    pub(crate) fn union(&self, panel: usize, rows: Range<usize>) -> u64 {
        self.words(panel, rows).fold(0, |union, word| union | word)
    }

    /// The union of all the rows for each panel, and a spare word.
    pub(crate) fn used_columns(&self) -> Vec<u64> {
        (0..self.columns.div_ceil(PANEL)).map(|panel| self.union(panel, 0..self.rows)).chain([0]).collect()
    }

    #[inline(always)]
    pub(crate) fn set_word(&self, row: usize, panel: usize, word: u64) {
        self.words[panel * self.rows + row].store(word, Relaxed);
    }

    /// Adds newly indexed values to the count of non-zeros, and notes whether they are all 0 or 1.
    pub(crate) fn count(&self, nonzeros: usize, binary: bool) {
        self.nonzeros.fetch_add(nonzeros, Relaxed);
        if !binary {
            self.binary.store(false, Relaxed);
        }
    }

    pub(crate) fn copy_into(&self, words: &mut Vec<u64>) {
        words.clear();
        words.extend(self.words.iter().map(|word| word.load(Relaxed)));
    }

    /// How many bits differ from a copy.
    pub(crate) fn changes_since(&self, earlier: &[u64]) -> usize {
        let changes = self.words.iter().zip(earlier).map(|(word, earlier)| word.load(Relaxed) ^ earlier);
        dispatch!(Kernels::widest().level(), _simd => changes.map(|word| word.count_ones() as usize).sum())
    }

    /// Indexes the `segments` of some rows, from the row `top` and from a `column` on a panel's edge.
    pub(crate) fn record(&self, level: Level, segments: &[&mut [f32]], [top, column]: [usize; 2]) {
        dispatch!(level, simd => {
            let mut nonzeros = 0;
            let mut grey = u32x16::splat(simd, 0);
            for (row, segment) in (top..).zip(segments) {
                for (panel, values) in (column / PANEL..).zip(segment.chunks(PANEL)) {
                    let word = match values.first_chunk::<PANEL>() {
                        Some(full) => nonzero_bits(simd, full, &mut grey),
                        None => nonzero_bits(simd, values, &mut grey),
                    };
                    // The padding is zero, but for the NaN that diverging weights leave there.
                    let word = word & u64::MAX >> ((panel + 1) * PANEL).saturating_sub(self.columns);
                    nonzeros += word.count_ones() as usize;
                    self.set_word(row, panel, word);
                }
            }
            self.count(nonzeros, (grey << 1).simd_eq(0).all_true());
        });
    }
}

/// A bit for each value that is not zero. `grey` gains the bits of x² − x, which is zero only at 0 and 1.
#[inline(always)]
fn nonzero_bits<S: Simd>(simd: S, values: &[f32], grey: &mut u32x16<S>) -> u64 {
    let mut word = 0;
    for (line, values) in values.as_chunks::<LANES>().0.iter().enumerate() {
        let values = f32x16::load_array_ref(simd, values);
        word |= (!values.simd_eq(0.0)).to_bitmask() << (line * LANES);
        *grey |= values.mul_sub(values, values).to_bits();
    }
    word
}
