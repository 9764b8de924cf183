//! Turns the bit index of states into lists of their non-zero entries, by row or by column.

use std::ops::Range;

use fearless_simd::{Level, dispatch, mask8x64, mask32x16, prelude::*, u8x64, u32x16};
use rbm_core::kernels::LANES;

use crate::index::Index;
use crate::matrix::Matrix;
use crate::panels::{PANEL, PANEL_LINES, panels_of};
use crate::product::is_widest;
use crate::states::Entry;

/// Words of the index in a band: 128 rows of a panel, which take 32 kB.
pub(crate) const BAND_WORDS: usize = 2;

/// One list: it says which rows of a panel to sum, and into which row of the target.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub target: usize,
    pub start: usize,
    pub end: usize,
}

/// The lists that are not empty, in ascending order of target.
#[derive(Default)]
pub(crate) struct Lists {
    pub spans: Vec<Span>,
    pub indices: Vec<u32>,
    /// Beside `indices`, unless `binary`.
    pub values: Vec<f32>,
    pub binary: bool,
    /// For a panel of columns: a word of row bits for each column, for each 32 rows.
    column_words: Vec<[u32; PANEL]>,
    /// Each stacked row's place in its factor's values.
    stacked_rows: Vec<(usize, usize)>,
}

impl Lists {
    /// Makes room, with a word to spare: vectors are written whole.
    fn reset(&mut self, entries: usize, binary: bool) {
        self.spans.clear();
        self.binary = binary;
        if self.indices.len() < entries + PANEL {
            self.indices.resize(entries + PANEL, 0);
        }
        if !binary && self.values.len() < entries + PANEL {
            self.values.resize(entries + PANEL, 0.0);
        }
    }

    /// Lists from (target, index, value), in ascending order of target.
    fn fill(&mut self, entries: impl Iterator<Item = (usize, u32, f32)>) {
        self.reset(0, false);
        self.indices.clear();
        self.values.clear();
        for (at, (target, index, value)) in entries.enumerate() {
            match self.spans.last_mut() {
                Some(span) if span.target == target => span.end += 1,
                _ => self.spans.push(Span { target, start: at, end: at + 1 }),
            }
            self.indices.push(index);
            self.values.push(value);
        }
    }

    /// Like [`Self::by_row`], for listed states.
    pub(crate) fn by_listed_row(&mut self, entries: &[Entry], rows: Range<usize>) {
        let [start, end] =
            [rows.start, rows.end].map(|row| entries.partition_point(|entry| (entry.row as usize) < row));
        self.fill(entries[start..end].iter().map(|entry| (entry.row as usize - rows.start, entry.column, entry.value)));
    }

    /// Like [`Self::by_column`], for one matrix of listed states.
    pub(crate) fn by_listed_column(&mut self, entries: &[Entry], columns: Range<usize>) {
        let wanted = entries.iter().zip(0..).filter(|(entry, _)| columns.contains(&(entry.column as usize)));
        let mut order: Vec<u64> =
            wanted.map(|(entry, place): (_, u64)| u64::from(entry.column) << 32 | place).collect();
        order.sort_unstable();
        let entries = order.into_iter().map(|key| entries[key as u32 as usize]);
        self.fill(entries.map(|entry| (entry.column as usize - columns.start, entry.row, entry.value)));
    }

    /// The indices of every list, end to end.
    pub(crate) fn all_indices(&self) -> &[u32] {
        &self.indices[..self.spans.last().map_or(0, |span| span.end)]
    }

    /// A list for each of `rows`, with targets counted from the first.
    pub(crate) fn by_row(&mut self, level: Level, matrix: &Matrix, index: &Index, rows: Range<usize>) {
        // Many rows share each band of a panel while it is in the nearest cache.
        let band = if matrix.rows >= 32 { BAND_WORDS } else { usize::MAX };
        self.by_row_within(level, (matrix, index), rows, 0..matrix.columns.div_ceil(PANEL), band);
    }

    /// The same for some panels of the columns, counted from their first, with a list for each `band` of them.
    pub(crate) fn by_row_within(
        &mut self,
        level: Level,
        (matrix, index): (&Matrix, &Index),
        rows: Range<usize>,
        panels: Range<usize>,
        band: usize,
    ) {
        self.reset(index.nonzeros().min(rows.len() * panels.len() * PANEL), index.binary());
        let (indices, values) = (&mut self.indices[..], &mut self.values[..]);
        let mut end = 0;
        let bands = panels.clone().step_by(band);
        let pieces = bands.flat_map(|first| rows.clone().enumerate().map(move |(target, row)| (first, target, row)));
        dispatch!(level, simd => for (first, target, row) in pieces {
            let start = end;
            for (panel, lines) in (first..panels.end).zip(matrix.row(row)[first * PANEL_LINES..].chunks(PANEL_LINES)).take(band) {
                let word = index.word(row, panel);
                if word == 0 && !self.binary {
                    continue;
                }
                let count = write_set_bits(simd, word, (panel - panels.start) * PANEL, &mut indices[end..]);
                if !self.binary && is_widest(simd) {
                    let mut at = end;
                    for (line, bits) in lines.iter().zip([0, 16, 32, 48].map(|shift| word >> shift & 0xffff)) {
                        line.load(simd).compress(mask32x16::from_bitmask(simd, bits)).store_slice(&mut values[at..at + LANES]);
                        at += bits.count_ones() as usize;
                    }
                } else if !self.binary {
                    let row = &matrix.view().row(row)[panels.start * PANEL..];
                    for entry in end..end + count {
                        values[entry] = row[indices[entry] as usize];
                    }
                }
                end += count;
            }
            if end > start {
                self.spans.push(Span { target, start, end });
            }
        });
    }

    /// A list for each of `columns` of the matrices stacked on each other, with targets counted from
    /// the first, which is on a panel's edge.
    pub(crate) fn by_column(&mut self, level: Level, stack: &[(&Matrix, &Index)], columns: Range<usize>) {
        self.reset(
            stack.iter().map(|(_, index)| index.nonzeros()).sum(),
            stack.iter().all(|(_, index)| index.binary()),
        );
        self.stacked_rows.clear();
        for (factor, (matrix, _)) in stack.iter().enumerate() {
            self.stacked_rows.extend((0..matrix.rows).map(|row| (factor, row)));
        }
        self.column_words.resize(2 * self.stacked_rows.len().div_ceil(PANEL), [0; PANEL]);
        let values_by_row: Vec<&[f32]> = match self.binary {
            true => Vec::new(),
            false => stack.iter().flat_map(|(matrix, _)| matrix.view().rows()).collect(),
        };
        let (indices, values) = (&mut self.indices[..], &mut self.values[..]);
        let mut end = 0;
        dispatch!(level, simd => for panel in panels_of(&columns) {
            let mut used = 0;
            let mut groups = self.stacked_rows.chunks(32);
            for words in &mut self.column_words {
                let rows = groups.next().unwrap_or_default();
                used |= transpose_bits(simd, rows.iter().map(|&(factor, row)| stack[factor].1.word(row, panel)), words);
            }
            while used != 0 {
                let (start, bit) = (end, used.trailing_zeros() as usize);
                let column = panel * PANEL + bit;
                used &= used - 1;
                for (pair, [low, high]) in self.column_words.as_chunks().0.iter().enumerate() {
                    let word = u64::from(low[bit]) | u64::from(high[bit]) << 32;
                    end += write_set_bits(simd, word, pair * PANEL, &mut indices[end..]);
                }
                if !self.binary {
                    for (value, &row) in values[start..end].iter_mut().zip(&indices[start..end]) {
                        *value = values_by_row[row as usize][column];
                    }
                }
                self.spans.push(Span { target: column - columns.start, start, end });
            }
        });
    }
}

/// Turns up to 32 words of column bits into 64 words of row bits, and returns their union.
#[inline(always)]
fn transpose_bits<S: Simd>(simd: S, rows: impl Iterator<Item = u64>, columns: &mut [u32; PANEL]) -> u64 {
    let (mut union, mut words, mut row_bit) = (0, [u32x16::splat(simd, 0); PANEL_LINES], u32x16::splat(simd, 1));
    for row in rows {
        union |= row;
        for (line, words) in words.iter_mut().enumerate() {
            *words = mask32x16::from_bitmask(simd, row >> (line * LANES) & 0xffff).select(*words | row_bit, *words);
        }
        row_bit += row_bit;
    }
    for (words, columns) in words.iter().zip(columns.as_chunks_mut::<LANES>().0) {
        words.store_array(columns);
    }
    union
}

/// Writes `base` + the place of each set bit, and returns how many. It may write up to 64 entries.
#[inline(always)]
fn write_set_bits<S: Simd>(simd: S, mut word: u64, base: usize, indices: &mut [u32]) -> usize {
    let (indices, count, base) = (&mut indices[..PANEL], word.count_ones() as usize, base as u32);
    if is_widest(simd) {
        let places = u8x64::from_fn(simd, |place| place as u8).compress(mask8x64::from_bitmask(simd, word));
        let (low, high) = places.widen();
        let (first, second) = low.widen();
        (first + base).store_slice(&mut indices[..16]);
        (second + base).store_slice(&mut indices[16..32]);
        if count > 32 {
            let (third, fourth) = high.widen();
            (third + base).store_slice(&mut indices[32..48]);
            (fourth + base).store_slice(&mut indices[48..]);
        }
    } else {
        // Eight at a time, so that the loop's end is easy to predict.
        for eight in indices.as_chunks_mut::<8>().0.iter_mut().take(count.div_ceil(8)) {
            for index in eight {
                *index = base + word.trailing_zeros();
                word &= word.wrapping_sub(1);
            }
        }
    }
    count
}

/// Takes from the front of `spans` those whose targets are before `end`.
pub(crate) fn take_before<'a>(spans: &mut &'a [Span], end: usize) -> &'a [Span] {
    let count = spans.iter().take_while(|span| span.target < end).count();
    spans.split_off(..count).expect("there are that many")
}
