//! Writes results, and never leaves half a file.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use npyz::WriterBuilder;
use tempfile::NamedTempFile;

use crate::{Error, Labels, Table};

/// A place to write, known to be writable. Its old contents stay until the new ones are whole.
#[derive(Debug)]
pub struct OutputFile {
    path: PathBuf,
}

impl OutputFile {
    /// Checks the place now, before any long work is spent on its contents.
    pub fn new(path: impl AsRef<Path>) -> Result<Self, Error> {
        let file = Self { path: path.as_ref().to_owned() };
        if file.path.is_dir() || file.path.to_string_lossy().ends_with(std::path::is_separator) {
            return Err(Error::in_file(&file.path, "this names a folder, not a file"));
        }
        file.stage().map_err(|cause| file.cannot_write(&cause))?;
        Ok(file)
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Lets `fill` write a temporary file, which then takes this one's place.
    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
        let fill = |file: &File| {
            let mut buffered = BufWriter::with_capacity(1 << 18, file);
            fill(&mut buffered).and_then(|()| buffered.flush())
        };
        let write = || match self.stage()? {
            Some((temporary, target)) => {
                fill(temporary.as_file())?;
                temporary.as_file().sync_all()?;
                Ok(temporary.persist(target).map(drop)?)
            }
            None => fill(&File::create(&self.path)?),
        };
        write().map_err(|cause| self.cannot_write(&cause))
    }

    /// A temporary file beside the real target. A device or a pipe has none, for it must not be replaced.
    fn stage(&self) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
        let existing = fs::metadata(&self.path).ok();
        let target = match &existing {
            Some(metadata) if !metadata.is_file() => return Ok(None),
            Some(_) => fs::canonicalize(&self.path)?,
            None => std::path::absolute(&self.path)?,
        };
        // Opened like any new file, since tempfile's own are private to their owner.
        let temporary =
            tempfile::Builder::new().make_in(target.parent().unwrap_or(&target), |path| File::create_new(path))?;
        existing.map_or(Ok(()), |metadata| temporary.as_file().set_permissions(metadata.permissions()))?;
        Ok(Some((temporary, target)))
    }

    fn cannot_write(&self, cause: &io::Error) -> Error {
        Error::in_file(&self.path, format!("cannot write it: {cause}"))
    }
}

/// A format that results are written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableFormat {
    /// Text with this separator, and a header if the columns have names.
    Delimited(u8),
    /// NumPy's array format.
    Npy,
}

impl TableFormat {
    /// Comma-separated text.
    pub const CSV: Self = Self::Delimited(b',');

    /// The format that a file's extension names.
    pub fn of(path: &Path) -> Result<Self, Error> {
        match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
            Some("csv" | "txt") | None => Ok(Self::CSV),
            Some("tsv") => Ok(Self::Delimited(b'\t')),
            Some("npy") => Ok(Self::Npy),
            Some(other) => Err(Error::in_file(
                path,
                format!("these results cannot be written as .{other}: use .csv, .tsv or .npy"),
            )),
        }
    }
}

fn write_npy<T: npyz::AutoSerialize>(
    to: &mut dyn Write,
    shape: &[usize],
    values: impl IntoIterator<Item = T>,
) -> io::Result<()> {
    let shape: Vec<u64> = shape.iter().map(|&side| side as u64).collect();
    let mut writer = npyz::WriteOptions::new().default_dtype().shape(&shape).writer(to).begin_nd()?;
    writer.extend(values)?;
    writer.finish()
}

/// Keeps the kind of an I/O error, by which a closed pipe is known.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

impl Table<'_> {
    /// Writes the table.
    pub fn write(&self, format: TableFormat, to: &mut dyn Write) -> io::Result<()> {
        let values = self.to_floats();
        let TableFormat::Delimited(separator) = format else {
            return write_npy(to, &[self.rows, self.columns], values.iter().copied());
        };
        let (mut writer, mut text) = (csv::WriterBuilder::new().delimiter(separator).from_writer(to), String::new());
        self.names.iter().try_for_each(|names| writer.write_record(names)).map_err(io_error)?;
        for row in values.chunks_exact(self.columns) {
            for value in row {
                text.clear();
                // The debugging form gives a tiny number an exponent, not thirty zeros.
                write!(text, "{value:?}").map_err(io::Error::other)?;
                writer.write_field(text.strip_suffix(".0").unwrap_or(&text)).map_err(io_error)?;
            }
            writer.write_record(None::<&[u8]>).map_err(io_error)?;
        }
        writer.flush()
    }
}

impl Labels {
    /// Writes one label for each row.
    pub fn write(&self, format: TableFormat, to: &mut dyn Write) -> io::Result<()> {
        let (labels, shape) = (self.iter().map(Option::unwrap_or_default), [self.codes().len()]);
        match format {
            TableFormat::Delimited(separator) => {
                let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(to);
                labels.into_iter().try_for_each(|label| writer.write_record([label])).map_err(io_error)?;
                writer.flush()
            }
            TableFormat::Npy if self.iter().all(|label| label.is_some_and(|label| label.parse::<i64>().is_ok())) => {
                write_npy(to, &shape, labels.flat_map(str::parse::<i64>))
            }
            TableFormat::Npy if self.classes().iter().all(|class| class.parse::<f64>().is_ok()) => {
                write_npy(to, &shape, labels.map(|label| label.parse().unwrap_or(f64::NAN)))
            }
            TableFormat::Npy => Err(io::Error::other("the labels are words, so they need a .csv file")),
        }
    }
}
