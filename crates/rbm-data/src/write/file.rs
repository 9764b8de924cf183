use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::Error;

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
            None => fill(&File::options().append(true).open(&self.path)?),
        };
        write().map_err(|cause| self.cannot_write(&cause))
    }

    /// A temporary file beside the real target. A device or a pipe has none, for it must not be replaced.
    fn stage(&self) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
        let existing = fs::metadata(&self.path).ok();
        let target = match &existing {
            Some(metadata)
                if !metadata.is_file() || self.path.starts_with("/dev/fd") || self.path == Path::new("/dev/stdout") =>
            {
                return Ok(None);
            }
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
