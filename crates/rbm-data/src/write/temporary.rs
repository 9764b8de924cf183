//! The temporary files behind outputs. They are listed, so that a process can remove them however it ends.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every temporary file, and leaves the list locked so that no other thread makes one.
pub(super) fn abandon_all() {
    // The wait has a limit, since this thread may itself have run out of memory while it held the lock.
    let deadline = Instant::now() + Duration::from_secs(1);
    while Instant::now() < deadline {
        if let Ok(paths) = UNFINISHED.try_lock() {
            paths.iter().for_each(|path| drop(fs::remove_file(path)));
            return std::mem::forget(paths);
        }
        std::thread::yield_now();
    }
}

/// A file that is removed when dropped, unless it has replaced its target.
pub(super) struct TemporaryFile {
    file: NamedTempFile,
    // Declared last, so that the file is gone before it leaves the list.
    _listing: Listing,
}

struct Listing(PathBuf);

impl Drop for Listing {
    fn drop(&mut self) {
        unfinished().retain(|path| *path != self.0);
    }
}

impl TemporaryFile {
    /// An empty file in the folder of `target`, with the permissions that `target` has.
    pub(super) fn beside(target: &Path) -> io::Result<Self> {
        let create = |path: &Path| {
            let mut paths = unfinished();
            // Opened like any new file, since tempfile's own are private to their owner.
            File::create_new(path).inspect(|_| paths.push(path.to_owned()))
        };
        let file = tempfile::Builder::new().prefix(".rbm-").suffix(".tmp").make_in(folder_of(target), create)?;
        let temporary = Self { _listing: Listing(file.path().to_owned()), file };
        if let Ok(metadata) = fs::metadata(target) {
            temporary.file().set_permissions(metadata.permissions())?;
        }
        Ok(temporary)
    }

    pub(super) fn file(&self) -> &File {
        self.file.as_file()
    }

    /// Takes the place of `target`. A power cut leaves the old file or, once this has returned, the new one.
    pub(super) fn replace(self, target: &Path) -> io::Result<()> {
        self.file().sync_all()?;
        self.file.persist(target)?;
        if cfg!(unix) { sync_folder(folder_of(target)) } else { Ok(()) }
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder).and_then(|folder| folder.sync_all()).or_else(|cause| match cause.kind() {
        // A folder may be writable but not readable, and some file systems cannot sync one.
        ErrorKind::PermissionDenied | ErrorKind::InvalidInput | ErrorKind::Unsupported => Ok(()),
        _ => Err(cause),
    })
}
