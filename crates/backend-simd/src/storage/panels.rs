use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};
use rbm_core::kernels::{Kernels, LANES};
use rbm_core::split_evenly;

use super::line::{Line, PANEL_LINES};
use super::matrix::Matrix;

/// Columns in a full panel, and so also the bits in a word of a state index.
pub(crate) const PANEL: usize = PANEL_LINES * LANES;

/// Calls `$function` with a panel's width as a constant, so that the sums can live in registers.
macro_rules! by_width {
    ($width:expr, $level:expr, $function:ident($($argument:expr),*)) => {
        match $width {
            1 => fearless_simd::dispatch!($level, simd => $function::<_, 1>(simd, $($argument),*)),
            2 => fearless_simd::dispatch!($level, simd => $function::<_, 2>(simd, $($argument),*)),
            3 => fearless_simd::dispatch!($level, simd => $function::<_, 3>(simd, $($argument),*)),
            _ => fearless_simd::dispatch!($level, simd => $function::<_, 4>(simd, $($argument),*)),
        }
    };
}
pub(crate) use by_width;

/// Up to [`PANEL`] columns of a matrix, their rows adjacent in memory.
#[derive(Clone, Copy)]
pub(crate) struct Panel<'a> {
    pub lines: &'a [Line],
    /// Lines in a row.
    pub width: usize,
}

impl Panel<'_> {
    pub(crate) const EMPTY: Self = Self { lines: &[], width: 0 };

    /// The part of the panel that lies within these rows.
    pub(crate) fn rows(self, rows: Range<usize>) -> Self {
        Self { lines: &self.lines[rows.start * self.width..self.lines.len().min(rows.end * self.width)], ..self }
    }
}

/// Lines in a row of the given panel of a matrix with this many columns.
pub(crate) fn panel_width(columns: usize, panel: usize) -> usize {
    (columns - panel * PANEL).div_ceil(LANES).min(PANEL_LINES)
}

/// The panels that hold a range of columns which starts on a panel's edge.
pub(crate) fn panels_of(columns: &Range<usize>) -> Range<usize> {
    columns.start / PANEL..columns.end.div_ceil(PANEL)
}

/// A value for each of the panels that are summed at once. A smaller group is filled up with empty values.
pub(crate) type Group<T> = [T; GROUP];
pub(crate) const GROUP: usize = 3;

/// Pairs the panels of a matrix of so many columns. A last narrow one joins the pair before it.
pub(crate) fn groups(mut panels: Range<usize>, columns: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let joins = panels.len() == 3 && panel_width(columns, panels.end - 1) <= PANEL_LINES / 2;
        let group = panels.start..panels.end.min(panels.start + 2 + usize::from(joins));
        panels.start = group.end;
        (!group.is_empty()).then_some(group)
    })
}

/// Cuts a range into pieces of this size, and a last shorter one.
pub(crate) fn blocks(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(size).map(move |start| start..range.end.min(start + size))
}

/// Ranges of rows and of padded columns for `tasks` threads: by panels as far as there are enough.
pub(crate) fn grid(rows: usize, row_step: usize, columns: usize, tasks: usize) -> [Vec<Range<usize>>; 2] {
    let across = tasks.min(columns.div_ceil(PANEL)).max(1);
    [split_evenly(rows, tasks.div_ceil(across), row_step), split_evenly(columns.next_multiple_of(LANES), across, PANEL)]
}

/// Cuts a matrix in panels along the ranges of a [`grid`]: for each tile, in order of rows, its part of each of its
/// panels. `take` gives the next so many lines.
pub(crate) fn cut_panels<T>(
    [row_ranges, column_ranges]: &[Vec<Range<usize>>; 2],
    columns: usize,
    mut take: impl FnMut(usize) -> T,
) -> Vec<Vec<T>> {
    let mut tiles: Vec<_> = (0..row_ranges.len() * column_ranges.len()).map(|_| Vec::new()).collect();
    for (across, range) in column_ranges.iter().enumerate() {
        for panel in panels_of(range) {
            for (tile, rows) in tiles[across..].iter_mut().step_by(column_ranges.len()).zip(row_ranges) {
                tile.push(take(rows.len() * panel_width(columns, panel)));
            }
        }
    }
    tiles
}

/// Writes `scale` times a panel of `matrix`, and returns how many lines that is.
pub(crate) fn pack(level: Level, packed: &mut [Line], matrix: &Matrix, panel: usize, scale: f32) -> usize {
    let width = panel_width(matrix.columns, panel);
    let packed = &mut packed[..matrix.rows * width];
    dispatch!(level, simd => for (row, packed) in packed.chunks_exact_mut(width).enumerate() {
        for (packed, line) in packed.iter_mut().zip(&matrix.row(row)[panel * PANEL_LINES..]) {
            (line.load(simd) * scale).store_array(&mut packed.0);
        }
    });
    packed.len()
}

/// A matrix as panels, left to right.
#[derive(Debug)]
pub(crate) struct Panels {
    pub rows: usize,
    pub columns: usize,
    lines: Vec<Line>,
}

impl Panels {
    pub(crate) fn new(matrix: &Matrix) -> Self {
        let mut lines = Line::zeros(matrix.rows * matrix.width());
        let mut end = 0;
        for panel in 0..matrix.columns.div_ceil(PANEL) {
            end += pack(Kernels::widest().level(), &mut lines[end..], matrix, panel, 1.0);
        }
        Self { rows: matrix.rows, columns: matrix.columns, lines }
    }

    pub(crate) fn to_matrix(&self) -> Matrix {
        let mut matrix = Matrix::zeros(self.rows, self.columns);
        for (row, values) in matrix.padded_view_mut().rows_mut().enumerate() {
            for (piece, Panel { lines, width }) in values.chunks_mut(PANEL).zip(self.iter()) {
                piece.copy_from_slice(bytemuck::cast_slice(&lines[row * width..][..width]));
            }
        }
        matrix
    }

    #[inline]
    pub(crate) fn panel(&self, panel: usize) -> Panel<'_> {
        let width = panel_width(self.columns, panel);
        Panel { lines: &self.lines[panel * PANEL_LINES * self.rows..][..width * self.rows], width }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Panel<'_>> {
        (0..self.columns.div_ceil(PANEL)).map(|panel| self.panel(panel))
    }

    /// Every panel, one after the other.
    pub(crate) fn lines_mut(&mut self) -> &mut [Line] {
        &mut self.lines
    }
}

impl Matrix {
    /// The matrix as a panel, if it is no wider than one.
    pub(crate) fn as_panel(&self) -> Option<Panel<'_>> {
        let (values, stride) = self.strided();
        (stride <= PANEL).then_some(Panel { lines: bytemuck::cast_slice(values), width: stride / LANES })
    }
}
