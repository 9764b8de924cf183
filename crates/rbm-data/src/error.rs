use std::fmt::Display;
use std::path::Path;

/// Why data could not be read, used or written. The message names the file, if there is one.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

impl Error {
    /// A fault of the file or other source with this name.
    pub fn about(name: impl Display, cause: impl Display) -> Self {
        Self(format!("{name}: {cause}"))
    }

    /// A fault of this file.
    pub fn in_file(path: &Path, cause: impl Display) -> Self {
        Self::about(path.display(), cause)
    }
}

/// What a reader found wrong, before the file's name is put to it.
pub(crate) type Fault = Box<dyn std::error::Error + Send + Sync>;
