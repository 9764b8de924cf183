//! Indexed states times two panels at once: each bit of the index names a row to add.
//!
//! Unlike the entries of a list, the next bit is known without a load, and one word's rows of two panels fit the
//! nearest cache.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};

use crate::index::Indexed;
use crate::matrix::{Line, is_widest};
use crate::panels::{PANEL, PANEL_LINES, Panel};
use crate::prefetch::{self, Ahead};
use rbm_core::Write;

/// Grey values are loaded this many rows ahead, since another core may have gathered them.
const ROWS_AHEAD: usize = 6;

/// Some rows and words of indexed states.
#[derive(Clone)]
pub(crate) struct Bits<'a> {
    pub left: Indexed<'a>,
    pub rows: Range<usize>,
    pub words: Range<usize>,
    /// What becomes of the sums so far.
    pub write: Write,
}

/// Adds the product with each panel to its sums. The panels start at the first word's row, and the second may be empty.
pub(crate) fn add_by_bits(level: Level, sums: [&mut [Line]; 2], bits: Bits, panels: [Panel; 2]) {
    macro_rules! add {
        ($first:literal, $second:literal) => {
            prefetch::along(|ahead| dispatch!(level, simd => by_kind::<_, $first, $second>(simd, sums, bits, panels, ahead)))
        };
    }
    match panels.map(|panel| panel.width) {
        [1, _] => add!(1, 0),
        [2, _] => add!(2, 0),
        [3, _] => add!(3, 0),
        [_, 0] => add!(4, 0),
        // Narrower registers hold the sums of only one panel.
        _ if !dispatch!(level, simd => is_widest(simd)) => {
            for (sums, panel) in sums.into_iter().zip(panels) {
                add_by_bits(level, [sums, &mut []], bits.clone(), [panel, Panel::EMPTY]);
            }
        }
        [_, 1] => add!(4, 1),
        [_, 2] => add!(4, 2),
        [_, 3] => add!(4, 3),
        _ => add!(4, 4),
    }
}

#[inline(always)]
fn by_kind<S: Simd, const FIRST: usize, const SECOND: usize>(
    simd: S,
    sums: [&mut [Line]; 2],
    bits: Bits,
    panels: [Panel; 2],
    ahead: &mut Ahead,
) {
    let Indexed { matrix, index, earlier } = bits.left;
    let ([first_sums, second_sums], (values, stride)) = (sums, matrix.strided());
    for (top, word) in (0..).step_by(PANEL).zip(bits.words) {
        let first = &lines::<FIRST>(panels[0].lines)[top..];
        let first = &first[..first.len().min(PANEL)];
        let second = if SECOND > 0 { &lines::<SECOND>(panels[1].lines)[top..][..first.len()] } else { &[] };
        let band = Band {
            simd,
            first,
            second,
            sums: [first_sums, second_sums],
            ahead,
            write: if top == 0 { bits.write } else { Write::Add },
        };
        let words = index.words(word, bits.rows.clone());
        if let Some(earlier) = earlier {
            static SIGNS: [f32; 2] = [-1.0, 1.0];
            let earlier = &earlier[word * matrix.rows..][bits.rows.clone()];
            band.add(
                None,
                words.zip(earlier).map(
                    #[inline(always)]
                    |(now, earlier)| {
                        (
                            now ^ earlier,
                            #[inline(always)]
                            move |bit: usize| Some(SIGNS[(now >> bit & 1) as usize]),
                        )
                    },
                ),
            );
        } else if index.is_mostly_ones() {
            let all = u64::MAX >> (PANEL - first.len().min(matrix.columns - word * PANEL));
            let total = band.sum(
                band.zeros(),
                all,
                #[inline(always)]
                |_| None,
            );
            band.add(
                Some(total),
                words.map(
                    #[inline(always)]
                    |bits| {
                        (
                            all & !bits,
                            #[inline(always)]
                            |_| Some(-1.0),
                        )
                    },
                ),
            );
        } else if index.binary() {
            band.add(
                None,
                words.map(
                    #[inline(always)]
                    |bits| {
                        (
                            bits,
                            #[inline(always)]
                            |_| None,
                        )
                    },
                ),
            );
        } else {
            let rows = values[bits.rows.start * stride + word * PANEL..].chunks(stride);
            band.add(
                None,
                words.zip(rows).map(
                    #[inline(always)]
                    |(bits, values)| {
                        prefetch::near(
                            simd,
                            values.as_ptr().addr() + ROWS_AHEAD * stride * size_of::<f32>(),
                            PANEL_LINES,
                        );
                        let values = &values[..first.len().min(values.len())];
                        (
                            bits,
                            #[inline(always)]
                            move |bit: usize| Some(values[bit]),
                        )
                    },
                ),
            );
        }
    }
}

#[inline(always)]
fn lines<const WIDTH: usize>(lines: &[Line]) -> &[[Line; WIDTH]] {
    lines.as_chunks().0
}

type Sums<S, const FIRST: usize, const SECOND: usize> = ([f32x16<S>; FIRST], [f32x16<S>; SECOND]);

/// One word's rows of the two panels, and the sums that they are added to.
struct Band<'a, S, const FIRST: usize, const SECOND: usize> {
    simd: S,
    first: &'a [[Line; FIRST]],
    second: &'a [[Line; SECOND]],
    sums: [&'a mut [Line]; 2],
    write: Write,
    ahead: &'a mut Ahead,
}

impl<S: Simd, const FIRST: usize, const SECOND: usize> Band<'_, S, FIRST, SECOND> {
    #[inline(always)]
    fn zeros(&self) -> Sums<S, FIRST, SECOND> {
        ([f32x16::splat(self.simd, 0.0); FIRST], [f32x16::splat(self.simd, 0.0); SECOND])
    }

    /// Adds the row of each bit, times its factor unless that is 1.
    #[inline(always)]
    fn sum(
        &self,
        mut sums: Sums<S, FIRST, SECOND>,
        mut bits: u64,
        factor: impl Fn(usize) -> Option<f32>,
    ) -> Sums<S, FIRST, SECOND> {
        while bits != 0 {
            let bit = bits.trailing_zeros() as usize;
            let factor = factor(bit);
            accumulate(self.simd, &mut sums.0, &self.first[bit], factor);
            if SECOND > 0 {
                accumulate(self.simd, &mut sums.1, &self.second[bit], factor);
            }
            bits &= bits - 1;
        }
        sums
    }

    /// Puts the [`Self::sum`] of each row, from any `start`.
    #[inline(always)]
    fn add<F: Fn(usize) -> Option<f32>>(
        self,
        start: Option<Sums<S, FIRST, SECOND>>,
        rows: impl Iterator<Item = (u64, F)>,
    ) {
        for (row, (bits, factor)) in rows.enumerate() {
            self.ahead.load(self.simd, 1);
            if bits != 0 || start.is_some() || self.write == Write::Replace {
                let (first, second) = self.sum(start.unwrap_or(self.zeros()), bits, factor);
                put(&mut self.sums[0][row * FIRST..][..FIRST], self.write, first);
                put(&mut self.sums[1][row * SECOND..][..SECOND], self.write, second);
            }
        }
    }
}

#[inline(always)]
pub(crate) fn accumulate<S: Simd, const WIDTH: usize>(
    simd: S,
    sums: &mut [f32x16<S>; WIDTH],
    row: &[Line],
    factor: Option<f32>,
) {
    for (sum, line) in sums.iter_mut().zip(row) {
        *sum = match factor {
            Some(factor) => line.load(simd).mul_add(factor, *sum),
            None => *sum + line.load(simd),
        };
    }
}

#[inline(always)]
pub(crate) fn put<S: Simd, const WIDTH: usize>(target: &mut [Line], write: Write, sums: [f32x16<S>; WIDTH]) {
    for (target, sum) in target.iter_mut().zip(sums) {
        if write == Write::Add { target.load(sum.token()) + sum } else { sum }.store_array(&mut target.0);
    }
}
