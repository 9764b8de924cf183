//! Indexed states times a group of panels: each bit of the index names a row to add.
//!
//! Unlike the entries of a list, the next bit is known without a load, and one word's rows of a group fit the nearest
//! cache.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use rbm_core::Write;

use crate::storage::index::Indexed;
use crate::storage::line::{Line, PANEL_LINES, accumulate, is_widest, put};
use crate::storage::panels::{Group, PANEL, Panel};
use crate::storage::prefetch::{self, Ahead};

/// Grey values are loaded this many rows ahead, since another core may have gathered them.
const ROWS_AHEAD: usize = 6;
/// The factor of a unit that has gone off, and of one that has come on.
static SIGNS: [f32; 2] = [-1.0, 1.0];

/// Some rows and words of indexed states.
pub(crate) struct Bits<'a> {
    pub left: Indexed<'a>,
    pub rows: Range<usize>,
    pub words: Range<usize>,
    /// What becomes of the sums so far.
    pub write: Write,
}

/// Which bits name the rows to add, and by what those are multiplied.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Ones,
    /// The rows of the units that are off are subtracted from the sum of all rows.
    Zeros,
    Changes,
    Grey,
}

impl Kind {
    #[inline(always)]
    pub(super) fn of(Indexed { index, earlier, .. }: Indexed) -> Self {
        match earlier {
            Some(_) => Self::Changes,
            None if index.is_mostly_ones() => Self::Zeros,
            None if index.binary() => Self::Ones,
            None => Self::Grey,
        }
    }

    /// The bits of a word of so many `units` that name a row.
    #[inline(always)]
    pub(super) fn bits(self, now: u64, earlier: Option<&u64>, units: usize) -> u64 {
        match self {
            Self::Ones | Self::Grey => now,
            Self::Zeros => !now & u64::MAX >> (PANEL - units),
            Self::Changes => now ^ earlier.unwrap_or(&0),
        }
    }
}

/// Puts the product with each panel into its sums. The panels start at the first word's row.
pub(crate) fn add_by_bits(level: Level, sums: &mut Group<&mut [Line]>, bits: &Bits, panels: &Group<Panel>) {
    macro_rules! add {
        ($($width:literal),*) => {
            prefetch::along(|ahead| dispatch!(level, simd => add_words::<_, $($width),*>(simd, sums, bits, panels, ahead)))
        };
    }
    match panels.map(|panel| panel.width) {
        [0, ..] => {}
        [1, ..] => add!(1, 0, 0),
        [2, ..] => add!(2, 0, 0),
        [3, ..] => add!(3, 0, 0),
        [_, 0, _] => add!(4, 0, 0),
        // Narrower registers hold the sums of only one panel.
        _ if !dispatch!(level, simd => is_widest(simd)) => {
            for (sums, &panel) in sums.iter_mut().zip(panels) {
                add_by_bits(level, &mut [sums, &mut [], &mut []], bits, &[panel, Panel::EMPTY, Panel::EMPTY]);
            }
        }
        [_, 1, _] => add!(4, 1, 0),
        [_, 2, _] => add!(4, 2, 0),
        [_, 3, _] => add!(4, 3, 0),
        [.., 0] => add!(4, 4, 0),
        [.., 1] => add!(4, 4, 1),
        _ => add!(4, 4, 2),
    }
}

#[inline(always)]
fn add_words<S: Simd, const A: usize, const B: usize, const C: usize>(
    simd: S,
    sums: &mut Group<&mut [Line]>,
    bits: &Bits,
    panels: &Group<Panel>,
    ahead: &mut Ahead,
) {
    for (top, word) in (0..).step_by(PANEL).zip(bits.words.clone()) {
        let rows = top..(top + PANEL).min(panels[0].lines.len() / A);
        let band = Band::<S, A, B, C> {
            simd,
            panels: (rows_of(panels[0], &rows), rows_of(panels[1], &rows), rows_of(panels[2], &rows)),
            word,
            write: if top == 0 { bits.write } else { Write::Add },
        };
        // Each kind gets a loop of its own.
        match Kind::of(bits.left) {
            Kind::Changes => band.add(Kind::Changes, sums, bits, ahead),
            Kind::Zeros => band.add(Kind::Zeros, sums, bits, ahead),
            Kind::Ones => band.add(Kind::Ones, sums, bits, ahead),
            Kind::Grey => band.add(Kind::Grey, sums, bits, ahead),
        }
    }
}

#[inline(always)]
fn rows_of<'a, const WIDTH: usize>(panel: Panel<'a>, rows: &Range<usize>) -> &'a [[Line; WIDTH]] {
    if WIDTH > 0 { &panel.lines.as_chunks().0[rows.start..][..rows.len()] } else { &[] }
}

type Sums<S, const A: usize, const B: usize, const C: usize> = ([f32x16<S>; A], [f32x16<S>; B], [f32x16<S>; C]);
type Rows<'a, const WIDTH: usize> = &'a [[Line; WIDTH]];

/// One word's rows of panels that are so many lines wide.
struct Band<'a, S, const A: usize, const B: usize, const C: usize> {
    simd: S,
    panels: (Rows<'a, A>, Rows<'a, B>, Rows<'a, C>),
    word: usize,
    write: Write,
}

impl<S: Simd, const A: usize, const B: usize, const C: usize> Band<'_, S, A, B, C> {
    #[inline(always)]
    fn add(&self, kind: Kind, [a, b, c]: &mut Group<&mut [Line]>, Bits { left, rows, .. }: &Bits, ahead: &mut Ahead) {
        let zero = f32x16::splat(self.simd, 0.0);
        let depth = self.panels.0.len();
        let units = depth.min(left.matrix.columns - self.word * PANEL);
        let mut start = ([zero; A], [zero; B], [zero; C]);
        if kind == Kind::Zeros {
            for row in 0..units {
                self.add_row(&mut start, row, None);
            }
        }
        let (values, stride) = left.matrix.strided();
        let earlier = left.earlier_words(self.word, rows.clone());
        for (at, now) in left.index.words(self.word, rows.clone()).enumerate() {
            ahead.load(self.simd, 1);
            let mut sums = start;
            let mut grey = &[][..];
            if kind == Kind::Grey {
                let first = (rows.start + at) * stride + self.word * PANEL;
                prefetch::near(
                    self.simd,
                    values.as_ptr().wrapping_add(first + ROWS_AHEAD * stride).addr(),
                    PANEL_LINES,
                );
                grey = &values[first..][..depth];
            }
            let mut bits = kind.bits(now, earlier.get(at), units);
            if bits == 0 && kind != Kind::Zeros && self.write == Write::Add {
                continue;
            }
            while bits != 0 {
                let bit = bits.trailing_zeros() as usize;
                let factor = match kind {
                    Kind::Ones => None,
                    Kind::Zeros => Some(-1.0),
                    Kind::Changes => Some(SIGNS[(now >> bit & 1) as usize]),
                    Kind::Grey => Some(grey[bit]),
                };
                self.add_row(&mut sums, bit, factor);
                bits &= bits - 1;
            }
            put(&mut a[at * A..][..A], self.write, sums.0);
            put(&mut b[at * B..][..B], self.write, sums.1);
            put(&mut c[at * C..][..C], self.write, sums.2);
        }
    }

    #[inline(always)]
    fn add_row(&self, sums: &mut Sums<S, A, B, C>, row: usize, factor: Option<f32>) {
        accumulate(self.simd, &mut sums.0, &self.panels.0[row], factor);
        if B > 0 {
            accumulate(self.simd, &mut sums.1, &self.panels.1[row], factor);
        }
        if C > 0 {
            accumulate(self.simd, &mut sums.2, &self.panels.2[row], factor);
        }
    }
}
