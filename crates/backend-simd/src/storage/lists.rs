//! Lists of the non-zero entries of states, by row or by column, for states so thin that most of an index is empty.

use std::ops::Range;

use fearless_simd::{Level, dispatch, mask8x64, mask32x16, prelude::*, u8x64};
use rbm_core::kernels::LANES;

use super::index::Indexed;
use super::line::{Line, PANEL_LINES, is_widest};
use super::panels::PANEL;

/// A value that is not zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub row: u32,
    pub column: u32,
    pub value: f32,
}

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
    /// The value at each of `indices`. It is unused if the states are `binary`.
    pub values: Vec<f32>,
    pub binary: bool,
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

    /// A list for each of `rows` of listed states, with targets counted from the first.
    pub(crate) fn by_listed_row(&mut self, entries: &[Entry], rows: Range<usize>) {
        let [start, end] =
            [rows.start, rows.end].map(|row| entries.partition_point(|entry| (entry.row as usize) < row));
        self.fill(entries[start..end].iter().map(|entry| (entry.row as usize - rows.start, entry.column, entry.value)));
    }

    /// A list for each of `columns` of listed states, with targets counted from the first.
    pub(crate) fn by_listed_column(&mut self, entries: &[Entry], columns: Range<usize>) {
        let wanted = entries.iter().zip(0..).filter(|(entry, _)| columns.contains(&(entry.column as usize)));
        let mut order: Vec<u64> =
            wanted.map(|(entry, place): (_, u64)| u64::from(entry.column) << 32 | place).collect();
        order.sort_unstable();
        let entries = order.into_iter().map(|key| entries[key as u32 as usize]);
        self.fill(entries.map(|entry| (entry.column as usize - columns.start, entry.row, entry.value)));
    }

    #[inline(always)]
    pub(crate) fn value(&self, entry: usize) -> f32 {
        if self.binary { 1.0 } else { self.values[entry] }
    }

    /// The indices of every list, end to end.
    pub(crate) fn all_indices(&self) -> &[u32] {
        &self.indices[..self.spans.last().map_or(0, |span| span.end)]
    }

    /// A list for each of `rows`, with targets counted from the first.
    pub(crate) fn by_row(&mut self, level: Level, Indexed { matrix, index, .. }: Indexed, rows: Range<usize>) {
        self.reset(index.nonzeros().min(rows.len() * matrix.columns), index.binary());
        let indices = &mut self.indices[..];
        let values = &mut self.values[..];
        let mut end = 0;
        dispatch!(level, simd => for (target, row) in rows.enumerate() {
            let start = end;
            for (panel, lines) in matrix.row(row).chunks(PANEL_LINES).enumerate() {
                let word = index.word(row, panel);
                if word != 0 && !self.binary {
                    write_values(simd, word, lines, &mut values[end..]);
                }
                if word != 0 || self.binary {
                    end += write_set_bits(simd, word, panel * PANEL, &mut indices[end..]);
                }
            }
            if end > start {
                self.spans.push(Span { target, start, end });
            }
        });
    }
}

/// Writes the value of `lines` at each set bit. It may write up to 64 values.
#[inline(always)]
fn write_values<S: Simd>(simd: S, mut word: u64, lines: &[Line], values: &mut [f32]) {
    let values = &mut values[..PANEL];
    let mut at = 0;
    if is_widest(simd) {
        for (line, bits) in lines.iter().zip([0, 16, 32, 48].map(|shift| word >> shift & 0xffff)) {
            line.load(simd).compress(mask32x16::from_bitmask(simd, bits)).store_slice(&mut values[at..at + LANES]);
            at += bits.count_ones() as usize;
        }
    } else {
        let row: &[f32] = bytemuck::cast_slice(lines);
        for value in &mut values[..word.count_ones() as usize] {
            *value = row[word.trailing_zeros() as usize];
            word &= word - 1;
        }
    }
}

/// Writes `base` + the place of each set bit, and returns how many. It may write up to 64 entries.
#[inline(always)]
fn write_set_bits<S: Simd>(simd: S, mut word: u64, base: usize, indices: &mut [u32]) -> usize {
    let indices = &mut indices[..PANEL];
    let count = word.count_ones() as usize;
    let base = base as u32;
    // A categorical unit of many states leaves most words with one or two.
    if count <= 2 {
        indices[0] = base + word.trailing_zeros();
        indices[1] = base + (word & word.wrapping_sub(1)).trailing_zeros();
    } else if is_widest(simd) {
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
