//! Weights in 16-bit fixed point, for passes that only feed a draw. A vector then holds twice as many.

use fearless_simd::{Level, f32x16, prelude::*, u32x16};
use rbm_core::MOST_ROUNDING;
use rbm_core::kernels::vectors::ROUNDER;

use super::line::{Line, PANEL_LINES, load_lines};
use super::panels::{PANEL, Panel, by_width};

/// What the magnitudes of a column may add up to, so that no sum of them overflows once each is rounded.
const LARGEST_SUM: f32 = (i16::MAX as usize - PANEL) as f32;

/// One word's rows of two panels. Each 32 bits hold a weight of the first panel below one of the second.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rounded {
    pub rows: [[Line; PANEL_LINES]; PANEL],
    /// What 1 stands for in each panel. It is `None` if the weights are too large to round.
    pub quanta: [Option<f32>; 2],
}

impl Rounded {
    pub(crate) const EMPTY: Self = Self { rows: [[Line::ZERO; PANEL_LINES]; PANEL], quanta: [None; 2] };

    /// Rounds one word's rows of the panel in this `place`. The first must be set before the second.
    pub(crate) fn set(&mut self, level: Level, place: usize, panel: Panel) {
        self.quanta[place] = by_width!(panel.width, level, round(&mut self.rows, place, panel.lines.as_chunks().0));
    }
}

#[inline(always)]
fn round<S: Simd, const WIDTH: usize>(
    simd: S,
    rounded: &mut [[Line; PANEL_LINES]; PANEL],
    place: usize,
    rows: &[[Line; WIDTH]],
) -> Option<f32> {
    let mut sums = [f32x16::splat(simd, 0.0); WIDTH];
    for row in rows {
        for (sum, weights) in sums.iter_mut().zip(load_lines::<S, WIDTH>(simd, row)) {
            *sum += weights.abs();
        }
    }
    let mut largest = f32x16::splat(simd, 1e-20);
    for sum in sums {
        largest = largest.max(sum);
    }
    let quantum = largest.reduce_max() / LARGEST_SUM;
    let scale = f32x16::splat(simd, 1.0 / quantum);
    for (rounded, row) in rounded.iter_mut().zip(rows) {
        for (rounded, weights) in rounded.iter_mut().zip(row) {
            let integers: u32x16<S> = weights.load(simd).mul_add(scale, ROUNDER).to_bits();
            let pair = if place == 0 { integers & 0xffff } else { rounded.load(simd).to_bits() | (integers << 16) };
            f32x16::from_bits(pair).store_array(&mut rounded.0);
        }
    }
    (quantum <= 2.0 * MOST_ROUNDING).then_some(quantum)
}
