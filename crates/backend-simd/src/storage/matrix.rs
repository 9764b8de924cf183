use rbm_core::kernels::LANES;
use rbm_core::{View, ViewMut, pages};

use super::line::{Line, PANEL_LINES};

/// A row-major matrix whose rows are padded with zeros to whole vectors.
#[derive(Clone, Debug)]
pub struct Matrix {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    /// Lines from one row to the next.
    stride: usize,
    lines: Vec<Line>,
}

/// The lines from one row to the next. An odd stride spreads a column over every set of the cache.
fn stride_for(columns: usize) -> usize {
    columns.div_ceil(LANES) | usize::from(columns > PANEL_LINES * LANES)
}

impl Matrix {
    pub(crate) fn zeros(rows: usize, columns: usize) -> Self {
        Self { rows, columns, stride: stride_for(columns), lines: Line::zeros(rows * stride_for(columns)) }
    }

    pub(crate) fn copy_of(values: View) -> Self {
        let (rows, columns) = values.shape();
        let stride = stride_for(columns);
        let mut lines = pages::with_room(rows * stride_for(columns));
        for (row, end) in values.rows().zip((1..).map(|count| count * stride)) {
            let (whole, rest) = row.as_chunks();
            lines.extend(whole.iter().copied().map(Line));
            lines.resize(end, Line::ZERO);
            if let Some(last) = lines.get_mut(end - stride + whole.len()) {
                last.0[..rest.len()].copy_from_slice(rest);
            }
        }
        Self { rows, columns, stride, lines }
    }

    /// Lines in a row.
    pub(crate) fn width(&self) -> usize {
        self.columns.div_ceil(LANES)
    }

    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> &[Line] {
        &self.lines[row * self.stride..][..self.width()]
    }

    /// Every value, and how many there are from one row to the next.
    #[inline(always)]
    pub(crate) fn strided(&self) -> (&[f32], usize) {
        (bytemuck::cast_slice(&self.lines), self.stride * LANES)
    }

    /// Every line, and how many there are from one row to the next.
    pub(crate) fn lines_mut(&mut self) -> (&mut [Line], usize) {
        (&mut self.lines, self.stride)
    }

    pub(crate) fn view(&self) -> View<'_> {
        let (values, stride) = self.strided();
        View::padded(values, self.rows, self.columns, stride)
    }

    pub(crate) fn view_mut(&mut self) -> ViewMut<'_> {
        ViewMut::padded(bytemuck::cast_slice_mut(&mut self.lines), self.rows, self.columns, self.stride * LANES)
    }

    /// A view whose rows take in their padding.
    pub(crate) fn padded_view(&self) -> View<'_> {
        let (values, stride) = self.strided();
        View::padded(values, self.rows, self.width() * LANES, stride)
    }

    /// A view for writing, whose rows take in their padding.
    pub(crate) fn padded_view_mut(&mut self) -> ViewMut<'_> {
        let columns = self.width() * LANES;
        ViewMut::padded(bytemuck::cast_slice_mut(&mut self.lines), self.rows, columns, self.stride * LANES)
    }
}
