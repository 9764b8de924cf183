//! [`RowKey::uniform`], a vector at a time.

use fearless_simd::{mask32x16, prelude::*, u32x16};

use super::lanes::Lanes;
use super::level::LANES;
use super::math::{Vector, lane_numbers};
use crate::random::{MULTIPLIERS, UNIT_STEP};
use crate::{Draw, RowKey};

/// The random numbers of a vector of cells.
#[derive(Clone, Copy)]
pub(super) struct Cells<S: Simd> {
    /// Each cell's column, times the first multiplier.
    spread: u32x16<S>,
    /// The halves of its row's key.
    low: u32x16<S>,
    high: u32x16<S>,
}

impl<S: Simd> Cells<S> {
    /// The cells of one row, from `column`.
    #[inline(always)]
    pub(super) fn of_row(simd: S, key: RowKey, column: usize) -> Self {
        let spread = lane_numbers(simd) * MULTIPLIERS[0] + (column as u32).wrapping_mul(MULTIPLIERS[0]);
        Self { spread, low: u32x16::splat(simd, key.low), high: u32x16::splat(simd, key.high) }
    }

    /// The cells of one column, in the rows with these halves of their keys.
    #[inline(always)]
    pub(super) fn of_column([low, high]: [u32x16<S>; 2], column: usize) -> Self {
        Self { spread: u32x16::splat(low.token(), (column as u32).wrapping_mul(MULTIPLIERS[0])), low, high }
    }

    #[inline(always)]
    pub(super) fn uniform(self) -> Vector<S> {
        let mut x = self.spread + self.low;
        x = (x ^ (x >> 16)) * MULTIPLIERS[1];
        x = (x ^ (x >> 15) ^ self.high) * MULTIPLIERS[2];
        ((x ^ (x >> 15)) >> 8).cast_signed().to_float::<Vector<S>>() * UNIT_STEP
    }

    /// The uniform numbers of stream 0 or 1.
    #[inline(always)]
    pub(super) fn stream(self, stream: usize) -> Lanes<S> {
        Lanes(if stream == 0 { self } else { self.twin() }.uniform())
    }

    /// A second stream for the same cells.
    #[inline(always)]
    fn twin(self) -> Self {
        Self { low: self.high, high: !self.low, ..self }
    }
}

/// The halves of the keys of the top rows, for [`Cells::of_column`].
#[inline(always)]
pub(super) fn keys_of_rows<S: Simd>(simd: S, draw: Draw) -> [u32x16<S>; 2] {
    let (mut low, mut high) = ([0; LANES], [0; LANES]);
    for row in 0..LANES {
        RowKey { low: low[row], high: high[row] } = draw.row(row);
    }
    [u32x16::load_array(simd, low), u32x16::load_array(simd, high)]
}

/// Which of the binary units from `column` are on, given their means.
#[inline(always)]
pub fn draw_binary<S: Simd>(means: Vector<S>, key: RowKey, column: usize) -> mask32x16<S> {
    Cells::of_row(means.token(), key, column).uniform().simd_lt(means)
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::Key;
    use crate::kernels::Kernels;
    use crate::random::tests::assert_independent;

    #[test]
    fn the_two_streams_of_a_cell_are_independent() {
        let draw = Key::new(1).rows_from(0);
        assert_independent(|row, column| {
            dispatch!(Kernels::widest().0, simd => {
                let cells = Cells::of_row(simd, draw.row(row), column);
                (cells.uniform().to_array()[0], cells.twin().uniform().to_array()[0])
            })
        });
    }
}
