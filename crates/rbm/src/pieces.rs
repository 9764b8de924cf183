//! Long jobs in pieces, so that only a few megabytes of results are held at a time.

use std::io::{self, Write};
use std::ops::Range;

use rbm_core::stop;
use rbm_data::{Document, Format, RowWriter, Table};

use crate::Error;

/// About how many values are computed at a time.
const VALUES_AT_ONCE: usize = 1 << 22;

/// Runs `job` on pieces of so many `rows`, at least once. Each has a whole number of `step` rows of `width` values, and
/// counts for its share of the progress.
pub(crate) fn for_each_piece<E>(
    rows: usize,
    [step, width]: [usize; 2],
    mut job: impl FnMut(Range<usize>) -> Result<(), E>,
) -> Result<(), E> {
    let size = (VALUES_AT_ONCE / width).max(1).next_multiple_of(step);
    let mut pieces = (0..rows.max(1)).step_by(size).map(|first| first..rows.min(first + size));
    pieces.try_for_each(|piece| stop::part(piece.len() as f64 / rows.max(1) as f64, || job(piece)))
}

/// Writes a document in pieces, which are cut as [`for_each_piece`] cuts them.
pub(crate) fn stream(
    format: Format,
    document: Document,
    to: &mut dyn Write,
    cut: [usize; 2],
    piece: impl Fn(Range<usize>) -> Result<Table<'static>, Error>,
) -> io::Result<()> {
    let rows = document.rows;
    let mut writer = RowWriter::new(format, document, to);
    for_each_piece(rows, cut, |rows| writer.write(&piece(rows).map_err(io::Error::other)?))?;
    writer.finish()
}
