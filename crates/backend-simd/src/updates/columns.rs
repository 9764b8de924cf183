//! The index of some factors' left sides, turned so that a word says which rows have a value in one column.

use std::ops::Range;

use fearless_simd::{Level, dispatch, mask32x16, prelude::*, u32x16};
use rbm_core::kernels::LANES;

use crate::storage::index::Indexed;
use crate::storage::line::PANEL_LINES;
use crate::storage::panels::{PANEL, panels_of};

/// The rows of the factors, stacked on each other and cut into strips of 64. Grey ones come first, and share no strip.
pub(crate) struct Strips<'a> {
    /// Each factor, with the place of its first row in the stack.
    pub factors: Vec<(Indexed<'a>, usize)>,
    /// For each grey strip: the values from its first row on, and how many there are from one row to the next.
    pub grey: Vec<(&'a [f32], usize)>,
    pub count: usize,
}

impl<'a> Strips<'a> {
    pub(crate) fn new(grey_then_binary: impl Iterator<Item = Indexed<'a>>) -> Self {
        let mut factors = Vec::new();
        let mut grey = Vec::new();
        let mut top = 0;
        for left in grey_then_binary {
            factors.push((left, top));
            top += left.matrix.rows;
            if !left.index.binary() {
                let (values, stride) = left.matrix.strided();
                grey.extend(values.chunks(PANEL * stride).map(|values| (values, stride)));
                top = top.next_multiple_of(PANEL);
            }
        }
        Self { factors, grey, count: top.div_ceil(PANEL) }
    }

    /// Writes a word for each strip, for each of `columns`, which start on a panel's edge.
    pub(crate) fn index_columns(&self, level: Level, columns: &Range<usize>, words: &mut Vec<u64>) {
        let Some(&(last, top)) = self.factors.last() else { return };
        words.resize(panels_of(columns).len() * PANEL * self.count, 0);
        let mut stacked = vec![0; top + last.matrix.rows];
        dispatch!(level, simd => for (panel, words) in panels_of(columns).zip(words.chunks_mut(PANEL * self.count.max(1))) {
            for &(Indexed { matrix, index, .. }, top) in &self.factors {
                stacked[top..].iter_mut().zip(index.words(panel, 0..matrix.rows)).for_each(|(to, word)| *to = word);
            }
            for (strip, rows) in stacked.chunks(PANEL).enumerate() {
                let (upper, lower) = rows.split_at(rows.len().min(32));
                let (low, high) = (transpose_bits(simd, upper), transpose_bits(simd, lower));
                for ((words, low), high) in words.chunks_exact_mut(self.count).zip(low).zip(high) {
                    words[strip] = u64::from(low) | u64::from(high) << 32;
                }
            }
        });
    }
}

/// Turns up to 32 words of column bits into 64 words of row bits.
#[inline(always)]
fn transpose_bits<S: Simd>(simd: S, rows: &[u64]) -> [u32; PANEL] {
    let mut words = [u32x16::splat(simd, 0); PANEL_LINES];
    let mut row_bit = u32x16::splat(simd, 1);
    for row in rows {
        for (line, words) in words.iter_mut().enumerate() {
            *words = mask32x16::from_bitmask(simd, row >> (line * LANES) & 0xffff).select(*words | row_bit, *words);
        }
        row_bit += row_bit;
    }
    let mut columns = [0; PANEL];
    for (words, columns) in words.iter().zip(columns.as_chunks_mut::<LANES>().0) {
        words.store_array(columns);
    }
    columns
}
