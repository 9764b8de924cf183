//! Output files, whose old contents stay until the new ones are whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::temporary::{self, TemporaryFile};
use crate::Error;

/// A place to write, known to be writable. Its old contents stay until the new ones are whole.
#[derive(Debug)]
pub struct OutputFile {
    path: PathBuf,
    target: Target,
}

/// What a path leads to, behind any symbolic links.
#[derive(Debug)]
enum Target {
    /// A regular file, which need not exist yet.
    File(PathBuf),
    /// A device, a pipe or an open descriptor, which must not be replaced.
    Stream,
    StandardOutput,
    StandardError,
}

impl OutputFile {
    /// Checks the place now, before any long work is spent on its contents.
    pub fn new(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let target = Target::of(path).map_err(|cause| cannot_write(path, &cause))?;
        if let Target::File(file) = &target {
            TemporaryFile::beside(file).map_err(|cause| cannot_write(path, &cause))?;
        }
        Ok(Self { path: path.to_owned(), target })
    }

    /// The path that it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The regular file that it creates or replaces, behind any links. A device, a pipe or a descriptor has none.
    pub fn regular_file(&self) -> Option<&Path> {
        if let Target::File(file) = &self.target { Some(file) } else { None }
    }

    /// Lets `fill` write a temporary file, which then takes this one's place. A stream is written directly.
    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
        let fill = |to: &mut dyn Write| {
            let mut buffered = BufWriter::with_capacity(1 << 18, to);
            fill(&mut buffered).and_then(|()| buffered.flush())
        };
        let write = || match &self.target {
            Target::File(file) => {
                let temporary = TemporaryFile::beside(file)?;
                fill(&mut temporary.file())?;
                temporary.replace(file)
            }
            Target::Stream => fill(&mut File::options().append(true).open(&self.path)?),
            // Opened again by name, these would get a second position in their file, and a socket would not open.
            Target::StandardOutput => fill(&mut io::stdout()),
            Target::StandardError => fill(&mut io::stderr()),
        };
        write().map_err(|cause| cannot_write(&self.path, &cause))
    }

    /// Removes the temporary file of every write in progress, for a process that is about to end without unwinding.
    ///
    /// Those writes never finish, and nor does any later one.
    pub fn abandon_all() {
        temporary::abandon_all();
    }
}

fn cannot_write(path: &Path, cause: &io::Error) -> Error {
    Error::in_file(path, format!("cannot write it: {cause}"))
}

impl Target {
    /// Follows one link at a time, since the last may dangle, and a descriptor's link must not be followed.
    fn of(path: &Path) -> io::Result<Self> {
        // This also refuses a loop of links, and a link that the system forbids following.
        let existing = match fs::metadata(path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => None,
            metadata => Some(metadata?),
        };
        let not_a_file = || io::Error::other("this names a folder, not a file");
        if existing.as_ref().is_some_and(fs::Metadata::is_dir)
            || path.to_string_lossy().ends_with(std::path::is_separator)
        {
            return Err(not_a_file());
        }
        let path = std::path::absolute(path)?;
        let (folder, name) = path.parent().zip(path.file_name()).ok_or_else(not_a_file)?;
        let folder = fs::canonicalize(folder)?;
        let is_descriptor = folder == Path::new("/dev/fd") || folder.starts_with("/proc") && folder.ends_with("fd");
        if is_descriptor && existing.is_some() {
            let is_own = fs::canonicalize("/dev/fd").is_ok_and(|own| own == folder);
            return Ok(match name.to_str() {
                Some("1") if is_own => Self::StandardOutput,
                Some("2") if is_own => Self::StandardError,
                _ => Self::Stream,
            });
        }
        match fs::read_link(&path) {
            Ok(link) => Self::of(&folder.join(link)),
            Err(_) if existing.is_some_and(|metadata| !metadata.is_file()) => Ok(Self::Stream),
            Err(_) => Ok(Self::File(folder.join(name))),
        }
    }
}
