//! Turns summed products into inputs, means and samples.
//!
//! Binary units are finished a panel at a time. A sweep along whole rows would have the processor load ahead into
//! the columns that another thread is writing, and each would take those lines from the other again and again.

use std::ops::Range;

use fearless_simd::{f32x16, mask32x16, prelude::*};
use rbm_core::kernels::{Conversion, Kernels, LANES, vectors};
use rbm_core::{Draw, Propagation, Tile, Units};

use crate::simd::Simd;
use crate::storage::index::Index;
use crate::storage::line::{Line, PANEL_LINES};
use crate::storage::panels::{PANEL, blocks, by_width, panel_width};

/// What becomes of the products once they are summed.
pub(crate) struct Finish<'a> {
    pub propagation: &'a Propagation<'a, Simd>,
    pub kernels: Kernels,
    pub activate: bool,
    pub draw: Option<Draw>,
    /// That of the sample, or of means that are clamped, since those may be as sparse as the data.
    pub index: Option<&'a Index>,
}

/// Some rows of the products with one panel.
pub(crate) struct Summed<'a> {
    pub rows: Range<usize>,
    pub number: usize,
    pub sums: &'a [Line],
    /// Further sums that have yet to be added to `sums`.
    pub other: Option<&'a [Line]>,
}

impl Finish<'_> {
    /// Whether [`Self::panel`] activates and draws, and leaves nothing for [`Self::rows`].
    fn is_fused(&self) -> bool {
        self.activate && self.propagation.clamp.is_none() && self.propagation.units.layer.is_binary()
    }

    /// Writes a panel of the tile, and returns how many units it drew as on.
    pub(crate) fn panel(&self, summed: &Summed, tile: &mut Tile, copy: Option<&mut Tile>) -> usize {
        let width = panel_width(self.propagation.units.layer.width(), summed.number);
        by_width!(width, self.kernels.level(), finish_panel(self, summed, tile, copy))
    }

    /// Activates, draws and clamps. With `copy`, the tile keeps the means and `copy` gets the sample.
    pub(crate) fn rows<'t>(&self, tile: &mut Tile<'t>, mut copy: Option<&mut Tile<'t>>) {
        if !self.activate || self.is_fused() {
            return;
        }
        let &Propagation { units: Units { layer, potential }, clamp, .. } = self.propagation;
        let units = Units { layer, potential: potential.map(|potential| potential.view().row(0)) };
        let kernels = self.kernels;
        let columns = tile.columns.start..tile.columns.end.min(layer.width());
        let lines = tile.columns.start / LANES..tile.columns.end / LANES;
        let convert = |segments: &mut [&mut [f32]], top: usize, conversion: Conversion| {
            kernels.convert(segments, units, columns.clone(), conversion.below(top));
            if let Some(clamp) = clamp {
                for (values, row) in segments.iter_mut().zip(top..) {
                    kernels.clamp(values, bytemuck::cast_slice(&clamp.row(row)[lines.clone()]));
                }
            }
        };
        // A vector of rows at a time stays in a near cache.
        for rows in blocks(0..tile.rows.len(), LANES) {
            let top = tile.rows.start + rows.start;
            let mut segments = &mut tile.segments[rows.clone()];
            if let Some(copy) = &mut copy {
                let copied = &mut copy.segments[rows];
                copied.iter_mut().zip(&*segments).for_each(|(copied, inputs)| copied.copy_from_slice(inputs));
                convert(segments, top, Conversion::Means);
                segments = copied;
            }
            convert(segments, top, self.draw.map_or(Conversion::Means, Conversion::Samples));
            self.index.inspect(|index| index.record(kernels.level(), segments, [top, columns.start]));
        }
    }
}

#[inline(always)]
fn lines_of<'a, const WIDTH: usize>(tile: &'a mut Tile, row: usize, number: usize) -> &'a mut [[f32; LANES]; WIDTH] {
    let values = &mut tile.segments[row - tile.rows.start][number * PANEL - tile.columns.start..];
    values.as_chunks_mut().0.first_chunk_mut().expect("the tile is as wide as its panels")
}

#[inline(always)]
fn finish_panel<S: fearless_simd::Simd, const WIDTH: usize>(
    simd: S,
    finish: &Finish,
    &Summed { ref rows, number, sums, other }: &Summed,
    tile: &mut Tile,
    mut copy: Option<&mut Tile>,
) -> usize {
    let &Propagation { bias, units: Units { layer, .. }, beta, base, .. } = finish.propagation;
    let fused = finish.is_fused();
    let first_line = number * PANEL_LINES;
    let zero = f32x16::splat(simd, 0.0);
    let mut nonzeros = 0;
    let padding = ((number * PANEL_LINES + WIDTH) * LANES).saturating_sub(layer.width());
    let real = mask32x16::from_bitmask(simd, 0xffff >> padding);
    let sums = sums.as_chunks::<WIDTH>().0;
    let other = other.map(|other| other.as_chunks::<WIDTH>().0);
    for ((at, row), sums) in rows.clone().enumerate().zip(sums) {
        let mut values = [zero; WIDTH];
        let bias = &bias.row(if bias.rows == 1 { 0 } else { row })[first_line..][..WIDTH];
        for line in 0..WIDTH {
            values[line] = sums[line].load(simd);
        }
        if let Some(other) = other {
            (0..WIDTH).for_each(
                #[inline(always)]
                |line| values[line] += other[at][line].load(simd),
            );
        }
        for line in 0..WIDTH {
            values[line] = (values[line] + bias[line].load(simd)) * beta;
        }
        if let Some(base) = base {
            for (value, base) in values.iter_mut().zip(&base.row(0)[first_line..][..WIDTH]) {
                *value = base.load(simd).mul_add(1.0 - beta, *value);
            }
        }
        if fused {
            for value in &mut values {
                *value = vectors::sigmoid(*value);
            }
        }
        values[WIDTH - 1] = real.select(values[WIDTH - 1], zero);
        let mut lines = lines_of::<WIDTH>(tile, row, number);
        if let Some((draw, index)) = finish.draw.zip(finish.index).filter(|_| fused) {
            if let Some(copy) = &mut copy {
                values.iter().zip(lines).for_each(
                    #[inline(always)]
                    |(mean, line)| mean.store_array(line),
                );
                lines = lines_of(copy, row, number);
            }
            let key = draw.row(row);
            let mut word = 0;
            for (line, value) in values.iter_mut().enumerate() {
                let on = vectors::draw_binary(*value, key, (first_line + line) * LANES);
                word |= on.to_bitmask() << (line * LANES);
                *value = on.select(f32x16::splat(simd, 1.0), zero);
            }
            index.set_word(row, number, word);
            nonzeros += word.count_ones() as usize;
        }
        values.iter().zip(lines).for_each(
            #[inline(always)]
            |(value, line)| value.store_array(line),
        );
    }
    nonzeros
}
