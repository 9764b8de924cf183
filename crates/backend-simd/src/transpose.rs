use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use rbm_core::kernels::LANES;

use crate::matrix::Line;
use crate::panels::{PANEL, Panel, Panels, panel_width};

/// Writes a panel of the transpose of `source` into `buffer`.
pub(crate) fn transpose_panel<'a>(level: Level, source: &Panels, panel: usize, buffer: &'a mut Vec<Line>) -> Panel<'a> {
    let width = panel_width(source.rows, panel);
    let length = source.columns.next_multiple_of(LANES) * width;
    if buffer.len() < length {
        buffer.resize(length, Line::ZERO);
    }
    let mut bands = buffer.chunks_exact_mut(LANES * width);
    for from in source.iter() {
        let rows = &from.lines[panel * PANEL * from.width..];
        for (line, band) in bands.by_ref().take(from.width).enumerate() {
            dispatch!(level, simd => for (block, rows) in rows.chunks(LANES * from.width).take(width).enumerate() {
                let mut square = [f32x16::splat(simd, 0.0); LANES];
                for (row, vector) in square.iter_mut().enumerate() {
                    *vector = rows.get(row * from.width + line).unwrap_or(&Line::ZERO).load(simd);
                }
                for (row, vector) in transpose(square).into_iter().enumerate() {
                    vector.store_array(&mut band[row * width + block].0);
                }
            });
        }
    }
    Panel { lines: &buffer[..length], width }
}

/// Four perfect shuffles of the 256 values exchange their row and column numbers.
#[inline(always)]
fn transpose<S: Simd>(square: [f32x16<S>; LANES]) -> [f32x16<S>; LANES] {
    shuffle(shuffle(shuffle(shuffle(square))))
}

#[inline(always)]
fn shuffle<S: Simd>(square: [f32x16<S>; LANES]) -> [f32x16<S>; LANES] {
    let mut shuffled = square;
    for row in 0..LANES / 2 {
        (shuffled[2 * row], shuffled[2 * row + 1]) = square[row].interleave(square[row + LANES / 2]);
    }
    shuffled
}
