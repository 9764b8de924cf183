//! Vectors in memory, and short rows of them in registers.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{f32x16, prelude::*};
use rbm_core::kernels::LANES;
use rbm_core::{Write, pages};

/// About what it costs for another core to read a line that this one then writes again.
pub(crate) const CYCLES_TO_MOVE_A_LINE: usize = 32;

/// Lines in a row of a full panel.
pub(crate) const PANEL_LINES: usize = 4;

/// One vector in memory, on a cache line of its own.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Line(pub [f32; LANES]);

impl Line {
    pub(crate) const ZERO: Self = Self([0.0; LANES]);

    pub(crate) fn zeros(count: usize) -> Vec<Self> {
        let mut lines = pages::with_room(count);
        lines.resize(count, Self::ZERO);
        lines
    }

    #[inline(always)]
    pub(crate) fn load<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0)
    }
}

/// Whether a whole [`Line`] fits one register.
#[inline(always)]
pub(crate) fn is_widest<S: Simd>(_: S) -> bool {
    S::f32s::LEN == LANES
}

#[inline(always)]
pub(crate) fn load_lines<S: Simd, const WIDTH: usize>(simd: S, lines: &[Line]) -> [f32x16<S>; WIDTH] {
    let mut vectors = [f32x16::splat(simd, 0.0); WIDTH];
    for (vector, line) in vectors.iter_mut().zip(&lines[..WIDTH]) {
        *vector = line.load(simd);
    }
    vectors
}

/// Adds a row to `sums`, times its factor unless that is 1.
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
