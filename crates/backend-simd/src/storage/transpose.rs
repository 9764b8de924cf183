use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};
use rbm_core::kernels::{LANES, vectors};

use super::line::{Line, PANEL_LINES};
use super::panels::{PANEL, Panel, Panels, panel_width};
use super::prefetch;

/// Writes a panel of the transpose of `source` into `buffer`.
pub(crate) fn transpose_panel<'a>(level: Level, source: &Panels, panel: usize, buffer: &'a mut Vec<Line>) -> Panel<'a> {
    transpose_band(level, source, panel, 0..source.columns.div_ceil(PANEL), buffer)
}

/// Writes part of a panel of the transpose into `buffer`: the rows that come from the `band` of panels of `source`.
pub(crate) fn transpose_band<'a>(
    level: Level,
    source: &Panels,
    panel: usize,
    band: Range<usize>,
    buffer: &'a mut Vec<Line>,
) -> Panel<'a> {
    let columns = source.columns.min(band.end * PANEL) - band.start * PANEL;
    transpose(level, band.map(|number| source.panel(number)), [source.rows, columns], panel, buffer)
}

/// Writes a panel of the transpose of a matrix of this shape, which is given as its panels.
pub(crate) fn transpose<'a, 'b>(
    level: Level,
    source: impl Iterator<Item = Panel<'b>>,
    [rows, columns]: [usize; 2],
    panel: usize,
    buffer: &'a mut Vec<Line>,
) -> Panel<'a> {
    let width = panel_width(rows, panel);
    let length = columns.next_multiple_of(LANES) * width;
    if buffer.len() < length {
        buffer.resize(length, Line::ZERO);
    }
    prefetch::along(|ahead| dispatch!(level, simd => ahead.load(simd, 12)));
    for (from, to) in source.zip(buffer.chunks_mut(PANEL * width)) {
        for block in 0..width {
            let rows = &from.lines[(panel * PANEL + block * LANES) * from.width..];
            let to = &mut to[block..];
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
    // Constant strides need no arithmetic.
    match (from_width, to_width) {
        (PANEL_LINES, PANEL_LINES) => transpose_squares(simd, from, PANEL_LINES, to, PANEL_LINES),
        (1, PANEL_LINES) => transpose_squares(simd, from, 1, to, PANEL_LINES),
        (2, PANEL_LINES) => transpose_squares(simd, from, 2, to, PANEL_LINES),
        (3, PANEL_LINES) => transpose_squares(simd, from, 3, to, PANEL_LINES),
        _ => transpose_squares(simd, from, from_width, to, to_width),
    }
}

#[inline(always)]
fn transpose_squares<S: Simd>(simd: S, from: &[Line], from_width: usize, to: &mut [Line], to_width: usize) {
    let from = &from[..LANES * from_width];
    for line in 0..from_width {
        let to = &mut to[line * LANES * to_width..][..(LANES - 1) * to_width + 1];
        vectors::transpose(
            simd,
            #[inline(always)]
            |row| &from[row * from_width + line].0,
            #[inline(always)]
            |column, top, values| to[column * to_width].0[top..][..values.len()].copy_from_slice(values),
        );
    }
}
