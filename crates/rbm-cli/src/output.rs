//! Where results go.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use rbm::{Format, Model, OutputFile};

use crate::arguments::Destination;
use crate::printing::note;
use crate::progress::follow;

/// Checks a file to write, which must not be one of the command's inputs.
pub fn output_file(path: &Path, inputs: &[&PathBuf]) -> Result<OutputFile> {
    let is_at = |input: &Path, output: &Path| fs::canonicalize(input).is_ok_and(|input| input == output);
    if fs::canonicalize(path).is_ok_and(|output| inputs.iter().any(|input| is_at(input, &output))) {
        bail!("{}: the output would overwrite an input", path.display());
    }
    Ok(OutputFile::new(path)?)
}

/// The first of `stem`, `stem-2`, … with this ending that no file has yet.
pub fn unused_name(stem: impl AsRef<OsStr>, ending: &str) -> PathBuf {
    let name = |count| with_ending(&stem, &if count == 1 { ending.into() } else { format!("-{count}{ending}") });
    (1..).map(name).find(|path| path.symlink_metadata().is_err()).expect("the names never end")
}

pub fn with_ending(path: impl AsRef<OsStr>, ending: &str) -> PathBuf {
    [path.as_ref(), ending.as_ref()].into_iter().collect::<OsString>().into()
}

pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// Standard output. On a terminal, the first rows take the place of a progress bar.
struct StandardOutput<'a>(&'a ProgressBar);

impl Write for StandardOutput<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.0.is_finished() && !self.0.is_hidden() && io::stdout().is_terminal() {
            self.0.finish_and_clear();
        }
        io::stdout().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

/// Lets `write` put rows where they were asked for. `usual` is the format that suits them best.
pub fn write_rows(
    destination: &Destination,
    inputs: &[&PathBuf],
    usual: Option<Format>,
    quiet: bool,
    write: impl FnOnce(Format, &mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    match &destination.output {
        Some(path) => {
            let file = output_file(path, inputs)?;
            let format = Format::of(path, usual)?;
            Ok(follow(quiet, |_| file.write(|to| write(format, to)))?)
        }
        None => {
            let format = if destination.format.json {
                Format::Json
            } else {
                usual.filter(|usual| !usual.is_packed()).unwrap_or(Format::CSV)
            };
            Ok(follow(quiet, |bar| write(format, &mut BufWriter::new(StandardOutput(bar))))?)
        }
    }
}

/// The given path, or a new file named after `source`.
pub fn model_path(given: Option<&PathBuf>, source: &Path) -> PathBuf {
    let stem = source.file_prefix().filter(|&stem| stem != "-").map_or("model".into(), |stem| stem.to_string_lossy());
    given.cloned().unwrap_or_else(|| unused_name(&*stem, ".safetensors"))
}

pub fn save_model(model: &Model, path: &Path, quiet: bool) -> Result<()> {
    model.save(path)?;
    if !quiet {
        note(format_args!("saved {}", path.display()));
    }
    Ok(())
}
