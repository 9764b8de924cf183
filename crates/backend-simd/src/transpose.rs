use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use rbm_core::kernels::LANES;

use crate::matrix::Line;
use crate::panels::{PANEL, PANEL_LINES, Panel, Panels, panel_width};

/// Writes a panel of the transpose of `source` into `buffer`.
pub(crate) fn transpose_panel<'a>(level: Level, source: &Panels, panel: usize, buffer: &'a mut Vec<Line>) -> Panel<'a> {
    let width = panel_width(source.rows, panel);
    let length = source.columns.next_multiple_of(LANES) * width;
    if buffer.len() < length {
        buffer.resize(length, Line::ZERO);
    }
    for (from, to) in source.iter().zip(buffer.chunks_mut(PANEL * width)) {
        for block in 0..width {
            let (rows, to) = (&from.lines[(panel * PANEL + block * LANES) * from.width..], &mut to[block..]);
            if rows.len() >= LANES * from.width {
                dispatch!(level, simd => transpose_rows(simd, rows, from.width, to, width));
            } else {
                let mut padded = [Line::ZERO; LANES * PANEL_LINES];
                padded[..rows.len()].copy_from_slice(rows);
                dispatch!(level, simd => transpose_rows(simd, &padded, from.width, to, width));
            }
        }
    }
    Panel { lines: &buffer[..length], width }
}

/// Turns 16 rows of `from` into the first line of each row of `to`. The widths are in lines.
#[inline(always)]
fn transpose_rows<S: Simd>(simd: S, from: &[Line], from_width: usize, to: &mut [Line], to_width: usize) {
    for line in 0..from_width {
        let mut square = [f32x16::splat(simd, 0.0); LANES];
        for row in 0..LANES {
            square[row] = from[row * from_width + line].load(simd);
        }
        // Four perfect shuffles of the 256 values exchange their row and column numbers.
        let square = shuffle(shuffle(shuffle(shuffle(square))));
        for row in 0..LANES {
            square[row].store_array(&mut to[(line * LANES + row) * to_width].0);
        }
    }
}

#[inline(always)]
fn shuffle<S: Simd>(square: [f32x16<S>; LANES]) -> [f32x16<S>; LANES] {
    let mut shuffled = square;
    for row in 0..LANES / 2 {
        (shuffled[2 * row], shuffled[2 * row + 1]) = square[row].interleave(square[row + LANES / 2]);
    }
    shuffled
}
