//! The checkpoint's file, beside the model.

use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow};
use rbm::OutputFile;

use super::Train;
use crate::output::{unused_name, with_ending};

pub fn beside(model: &Path) -> PathBuf {
    with_ending(model, ".checkpoint")
}

/// The checkpoint file of one training run.
pub struct CheckpointFile {
    /// The checkpoint's path. A model that goes to a device, a pipe or a descriptor has none.
    pub path: Option<PathBuf>,
    /// Where an older checkpoint was set aside.
    older: Option<PathBuf>,
}

impl CheckpointFile {
    /// Chooses the checkpoint's path. A run without `--resume` sets an older checkpoint aside.
    pub fn claim(arguments: &Train, model: &OutputFile) -> Result<Self> {
        let path = beside(model.path());
        let older = (path.exists() && !arguments.resume).then(|| unused_name(&path, ".old"));
        if let Some(older) = &older {
            std::fs::rename(&path, older).with_context(|| path.display().to_string())?;
            let note = format!("starting afresh, without --resume: the older checkpoint is now {}", older.display());
            arguments.compute.tell(&[note]);
        }
        Ok(Self { path: (arguments.resume || model.regular_file().is_some()).then_some(path), older })
    }

    /// The error to report for a failed run. If the run wrote no checkpoint, the older one gets its name back.
    pub fn after_failure(&self, arguments: &Train, error: rbm::Error) -> Error {
        match (&self.path, &self.older) {
            (Some(path), _) if error.is_interruption() && path.exists() => {
                anyhow!("training was {error}: the same command with --resume goes on from {}", path.display())
            }
            (Some(path), Some(older)) if !path.exists() => {
                arguments.compute.tell(&["the older checkpoint gets its name back".into()]);
                std::fs::rename(older, path).map_or_else(Error::from, |()| error.into())
            }
            _ => error.into(),
        }
    }

    /// Removes the checkpoint once the model is saved. A failure to do so is harmless, and is ignored.
    pub fn remove(self) {
        self.path.inspect(|path| drop(std::fs::remove_file(path)));
    }
}
