//! Parquet, Arrow and workbooks, on their libraries.

pub(crate) mod arrow;
pub(crate) mod workbook;

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use self::arrow::ArrowWriter;
use self::workbook::SheetWriter;
use crate::cell::Cell;
use crate::error::Fault;
use crate::{Document, Format};

/// Stands for an empty cell, so that a row of them is no blank line.
const MISSING: &str = "?";

thread_local! {
    static IS_GUARDED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// Runs a library's reader, which may panic on a damaged file. Such a panic is an error here, and prints nothing.
fn guarded<T>(read: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                usual(panic);
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome =
        panic::catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err("its parts contradict each other".into()));
    IS_GUARDED.set(false);
    outcome.map_err(|cause| format!("the file is cut short or damaged ({cause})").into())
}

/// Gathers rows, and at the end makes a file in one of these formats.
pub(crate) enum PackedWriter {
    Arrow(Box<ArrowWriter>),
    Sheet(Box<SheetWriter>),
}

impl PackedWriter {
    /// For columns with these `names`, each with whether it holds words.
    pub(crate) fn new(format: Format, document: &Document, columns: Vec<(String, bool)>) -> io::Result<Self> {
        Ok(match format {
            Format::Excel => Self::Sheet(SheetWriter::new(document.rows, &columns).map_err(io::Error::other)?.into()),
            _ => Self::Arrow(ArrowWriter::new(format, columns, document.types.clone()).into()),
        })
    }

    pub(crate) fn write<'a>(&mut self, mut rows: impl Iterator<Item = Vec<Cell<'a>>>) -> io::Result<()> {
        match self {
            Self::Arrow(writer) => writer.write(rows),
            Self::Sheet(writer) => rows.try_for_each(|row| writer.write(row)).map_err(io::Error::other)?,
        }
        Ok(())
    }

    /// The bytes of the file.
    pub(crate) fn finish(self) -> io::Result<Vec<u8>> {
        match self {
            Self::Arrow(writer) => writer.finish(),
            Self::Sheet(writer) => writer.finish(),
        }
        .map_err(io::Error::other)
    }
}
