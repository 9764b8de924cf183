use std::ops::Range;

/// A row-major matrix lent for reading.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    data: &'a [f32],
    rows: usize,
    columns: usize,
    stride: usize,
}

impl<'a> View<'a> {
    /// A view of rows that follow each other with no gap.
    ///
    /// # Panics
    /// If `data` does not hold `rows * columns` values.
    pub fn new(data: &'a [f32], rows: usize, columns: usize) -> Self {
        Self::padded(data, rows, columns, columns)
    }

    /// A view of rows that start `stride` values apart.
    ///
    /// # Panics
    /// If `data` does not hold `rows * stride` values, or the rows would overlap.
    #[inline]
    pub fn padded(data: &'a [f32], rows: usize, columns: usize, stride: usize) -> Self {
        assert!(
            columns <= stride && data.len() == rows * stride,
            "{} values are not a {rows} × {columns} matrix of stride {stride}",
            data.len()
        );
        Self { data, rows, columns, stride }
    }

    /// The numbers of rows and columns.
    #[inline]
    pub fn shape(&self) -> (usize, usize) {
        (self.rows, self.columns)
    }

    /// One row.
    #[inline]
    pub fn row(&self, row: usize) -> &'a [f32] {
        &self.data[row * self.stride..][..self.columns]
    }

    /// The memory from one value to the end of the matrix.
    #[inline]
    pub(crate) fn onward(&self, row: usize, column: usize) -> &'a [f32] {
        &self.data[row * self.stride + column..]
    }

    /// One row, or the only row if there is just one.
    #[inline]
    pub(crate) fn broadcast_row(&self, row: usize) -> &'a [f32] {
        self.row(if self.rows == 1 { 0 } else { row })
    }

    /// The values of some rows, if they follow each other with no gap.
    pub(crate) fn contiguous(&self, rows: Range<usize>) -> Option<&'a [f32]> {
        (self.stride == self.columns).then(|| &self.data[rows.start * self.stride..rows.end * self.stride])
    }

    /// The rows, top to bottom.
    pub fn rows(self) -> impl Iterator<Item = &'a [f32]> {
        (0..self.rows).map(move |row| self.row(row))
    }
}

/// A row-major matrix lent for writing.
#[derive(Debug)]
pub struct ViewMut<'a> {
    data: &'a mut [f32],
    rows: usize,
    columns: usize,
    stride: usize,
}

/// A rectangle of a matrix that one thread may write.
#[derive(Debug)]
pub struct Tile<'a> {
    /// Its rows in the matrix.
    pub rows: Range<usize>,
    /// Its columns in the matrix.
    pub columns: Range<usize>,
    /// Its part of each of those rows.
    pub segments: Vec<&'a mut [f32]>,
}

impl<'a> ViewMut<'a> {
    /// See [`View::new`].
    pub fn new(data: &'a mut [f32], rows: usize, columns: usize) -> Self {
        Self::padded(data, rows, columns, columns)
    }

    /// See [`View::padded`].
    #[inline]
    pub fn padded(data: &'a mut [f32], rows: usize, columns: usize, stride: usize) -> Self {
        View::padded(data, rows, columns, stride);
        Self { data, rows, columns, stride }
    }

    /// The numbers of rows and columns.
    #[inline]
    pub fn shape(&self) -> (usize, usize) {
        (self.rows, self.columns)
    }

    /// This view, borrowed for a shorter time.
    #[inline]
    pub fn reborrow(&mut self) -> ViewMut<'_> {
        ViewMut { data: self.data, ..*self }
    }

    /// Every value, if the rows follow each other with no gap.
    pub fn into_contiguous(self) -> Option<&'a mut [f32]> {
        (self.stride == self.columns).then_some(self.data)
    }

    /// Every value, and any gaps between the rows.
    pub(crate) fn into_padded(self) -> &'a mut [f32] {
        self.data
    }

    /// One row.
    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.data[row * self.stride..][..self.columns]
    }

    /// The rows, top to bottom.
    pub fn rows_mut(self) -> impl Iterator<Item = &'a mut [f32]> {
        let mut rest = self.data;
        (0..self.rows).map(move |_| &mut take(&mut rest, self.stride)[..self.columns])
    }

    /// The rows, each with the gap that follows it.
    pub(crate) fn padded_rows(self) -> impl Iterator<Item = &'a mut [f32]> {
        Self { columns: self.stride, ..self }.rows_mut()
    }

    /// Cuts the matrix along ranges that cover its rows and its columns in order.
    pub fn tiles(self, row_ranges: &[Range<usize>], column_ranges: &[Range<usize>]) -> Vec<Tile<'a>> {
        let mut tiles = Vec::with_capacity(row_ranges.len() * column_ranges.len());
        let mut remaining_rows = self.rows_mut();
        for rows in row_ranges {
            let first = tiles.len();
            tiles.extend(column_ranges.iter().map(|columns| Tile {
                rows: rows.clone(),
                columns: columns.clone(),
                segments: Vec::with_capacity(rows.len()),
            }));
            for mut row in remaining_rows.by_ref().take(rows.len()) {
                for tile in &mut tiles[first..] {
                    tile.segments.push(take(&mut row, tile.columns.len()));
                }
            }
        }
        tiles
    }

    /// Cuts the matrix into bands of whole rows.
    pub(crate) fn bands(self, row_ranges: &[Range<usize>]) -> impl Iterator<Item = ViewMut<'a>> {
        let mut rest = self.data;
        let columns = self.columns;
        let stride = self.stride;
        row_ranges.iter().map(move |rows| ViewMut {
            data: take(&mut rest, rows.len() * stride),
            rows: rows.len(),
            columns,
            stride,
        })
    }
}

#[inline]
fn take<'a>(rest: &mut &'a mut [f32], count: usize) -> &'a mut [f32] {
    rest.split_off_mut(..count).expect("the ranges lie within the matrix")
}
