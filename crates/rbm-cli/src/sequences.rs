//! The commands for models of alignments.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;
use rbm::{Model, Mutant, MutationOptions, Mutations, ReadOptions, Reference};

use crate::arguments::{Destination, ModelFile};
use crate::output::write_rows;
use crate::progress::follow;

/// A model, and the sequence to mutate.
#[derive(Args)]
pub struct Mutating {
    #[command(flatten)]
    pub model: ModelFile,
    /// An alignment that has the reference [default: the model keeps that of its own]
    alignment: Option<PathBuf>,
    /// The sequence to mutate: its name in the alignment, or a file that starts with it [default: the first]
    #[arg(long, value_name = "NAME|FILE")]
    reference: Option<String>,
}

#[derive(Args)]
pub struct ScoreMutations {
    #[command(flatten)]
    mutating: Mutating,
    /// A list or table of mutants, such as H24A or H24A:K30R [default: every single mutant]
    #[arg(long, value_name = "FILE")]
    mutants: Option<PathBuf>,
    #[command(flatten)]
    destination: Destination,
}

#[derive(Args)]
pub struct ScoreContacts {
    #[command(flatten)]
    model: ModelFile,
    /// Only pairs that are at least this far apart; 5 leaves out those that are near in any fold
    #[arg(long, value_name = "N", default_value_t = 1)]
    apart: usize,
    #[command(flatten)]
    destination: Destination,
}

impl Mutating {
    pub fn paths(&self) -> Vec<PathBuf> {
        [self.model.model.clone()]
            .into_iter()
            .chain(self.alignment.clone())
            .chain(self.reference.iter().map(PathBuf::from))
            .collect()
    }

    /// The reference, unless it is the model's own.
    fn reference(&self, model: &Model) -> Result<Option<Reference>> {
        let Some(own) = &model.schema().origin.alignment else { return Ok(None) };
        let is_own = |name: &str| {
            own.reference.name.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let (path, reference) = match (self.alignment.as_deref(), self.reference.as_deref()) {
            (Some(path), name) => (path, name.map(String::from)),
            (None, Some(path)) if Path::new(path).exists() || path == "-" => (Path::new(path), None),
            (None, Some(name)) if !is_own(name) => {
                bail!(
                    "`{name}` is no file, and the model keeps only its own reference: give the alignment after the model"
                )
            }
            (None, _) => return Ok(None),
        };
        match model.open(path, ReadOptions { reference, ..ReadOptions::default() })?.origin.alignment {
            Some(alignment) => Ok(Some(alignment.reference)),
            None => bail!("{}: it is no alignment", path.display()),
        }
    }

    pub fn run(&self, mutants: Option<&[Mutant]>) -> Result<Mutations> {
        let model = self.model.load()?;
        let reference = self.reference(&model)?;
        let options = MutationOptions { reference: reference.as_ref(), mutants };
        Ok(follow(self.model.compute.quiet, |_| model.mutations(options))?)
    }
}

pub fn mutations(ScoreMutations { mutating, mutants, destination }: &ScoreMutations) -> Result<()> {
    let found = mutating.run(mutants.as_ref().map(Mutant::open_all).transpose()?.as_deref())?;
    if let count @ 1.. = found.effects.iter().filter(|effect| effect.is_none()).count() {
        mutating
            .model
            .compute
            .tell(&[format!("{count} of the mutants change an insertion or have a stop, and so have no effect value")]);
    }
    let table = found.table()?;
    write_rows(destination, &Vec::from_iter(mutating.paths().iter().chain(mutants)), None, true, |format, to| {
        table.write(format, to)
    })
}

pub fn contacts(ScoreContacts { model, apart, destination }: &ScoreContacts) -> Result<()> {
    let table = follow(model.compute.quiet, |_| model.load()?.contacts())?.table(*apart)?;
    write_rows(destination, &[&model.model], None, true, |format, to| table.write(format, to))
}
