//! The command that compares a model's samples with data.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use rbm::{CheckOptions, ReadOptions};

use crate::arguments::{Format, Inputs};
use crate::output::{has_extension, output_file};
use crate::printing::{note, print, print_json};
use crate::progress::follow;
use crate::reading::WeightSource;

/// A model, and the data to compare its samples with.
#[derive(Args)]
pub struct Comparing {
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten)]
    weights: WeightSource,
    /// The number of samples
    #[arg(short = 'n', long, value_name = "N", default_value_t = CheckOptions::default().samples)]
    count: usize,
    /// The seed of the random numbers
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl Comparing {
    /// The files that it reads.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.inputs.paths().into_iter().cloned().chain(self.weights.file()).collect()
    }

    pub fn run(&self) -> Result<rbm::Check> {
        let (model, data) =
            self.inputs.load(ReadOptions { weights: self.weights.column(), ..ReadOptions::default() })?;
        let data = self.weights.apply(data)?;
        let compute = &self.inputs.model.compute;
        let options = CheckOptions { samples: self.count, seed: self.seed };
        let check = follow(compute.quiet, |_| model.check(&data, options))?;
        compute.tell(&check.notes);
        Ok(check)
    }
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    comparing: Comparing,
    /// Also write a page with the figures and a picture
    #[arg(short, long, value_name = "REPORT.html")]
    output: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub fn check(Check { comparing, output, format }: &Check) -> Result<()> {
    let inputs = &comparing.inputs;
    if let Some(path) = output.as_ref().filter(|path| !has_extension(path, "html") && !has_extension(path, "htm")) {
        bail!("{}: the page needs the extension .html", path.display());
    }
    let file = output.as_ref().map(|path| output_file(path, &Vec::from_iter(&comparing.paths()))).transpose()?;
    let check = comparing.run()?;
    if let Some((file, path)) = file.zip(output.as_ref()) {
        let page = check.report(&inputs.model.model.file_name().unwrap_or_default().to_string_lossy())?;
        file.write(|to| to.write_all(page.as_bytes()))?;
        if !inputs.model.compute.quiet {
            note(format_args!("saved {}", path.display()));
        }
    }
    if format.json {
        return print_json(&check);
    }
    check.figures().iter().try_for_each(|(name, text)| print(format_args!("{:<31}{text}", format!("{name}:"))))?;
    print(format_args!("\n{}", check.comparison.verdict))
}
