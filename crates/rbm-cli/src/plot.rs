//! The commands that draw a picture.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::{Args, Subcommand};
use rbm::{Grid, HeatMaps, Model, ReadOptions};

use crate::arguments::{Cleaning, Drawing, Inputs};
use crate::check::Comparing;
use crate::output::{has_extension, output_file, unused_name};
use crate::printing::note;
use crate::progress::follow;
use crate::sequences::Mutating;

#[derive(Args)]
pub struct PictureFile {
    /// Where to write the picture [default: a new PNG file named after it]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// A model that is only looked at, and so needs no backend.
#[derive(Args)]
pub struct ModelFile {
    /// A model file
    model: PathBuf,
    /// Print no notes
    #[arg(short, long)]
    quiet: bool,
}

#[derive(Subcommand)]
pub enum Plot {
    /// The weights of the strongest hidden units: red is positive, blue negative
    #[command(after_help = "Example: rbm plot filters mnist.safetensors -n 36")]
    Filters {
        #[command(flatten)]
        model: ModelFile,
        /// The number of units
        #[arg(short = 'n', long, value_name = "N", default_value_t = 100)]
        count: usize,
        #[command(flatten)]
        file: PictureFile,
    },
    /// The first rows, each beside its reconstruction
    #[command(after_help = "Example: rbm plot reconstructions mnist.safetensors datasets/mnist")]
    Reconstructions {
        #[command(flatten)]
        inputs: Inputs,
        /// The number of rows
        #[arg(short = 'n', long, value_name = "N", default_value_t = 50)]
        count: usize,
        #[command(flatten)]
        cleaning: Cleaning,
        #[command(flatten)]
        file: PictureFile,
    },
    /// New rows from the model
    #[command(after_help = "Example: rbm plot samples mnist.safetensors --class 3")]
    Samples {
        #[command(flatten)]
        drawing: Drawing,
        #[command(flatten)]
        file: PictureFile,
    },
    /// Data and samples on the data's first principal components, as PNG or SVG
    #[command(after_help = "Example: rbm plot embedding penguins.safetensors datasets/penguins/penguins.csv")]
    Embedding {
        #[command(flatten)]
        comparing: Comparing,
        #[command(flatten)]
        file: PictureFile,
    },
    /// The weights of the strongest hidden units of an alignment's model, as sequence logos
    #[command(after_help = "Example: rbm plot logos family.safetensors -n 4")]
    Logos {
        #[command(flatten)]
        model: ModelFile,
        /// The number of units
        #[arg(short = 'n', long, value_name = "N", default_value_t = 10)]
        count: usize,
        /// These hidden units instead, counted from 1
        #[arg(long, value_name = "UNITS", value_delimiter = ',', conflicts_with = "count")]
        units: Vec<NonZeroUsize>,
        #[command(flatten)]
        file: PictureFile,
    },
    /// The scores of all pairs of positions, as PNG or SVG
    #[command(after_help = "Example: rbm plot contacts family.safetensors")]
    Contacts {
        #[command(flatten)]
        model: ModelFile,
        #[command(flatten)]
        file: PictureFile,
    },
    /// The effects of all single mutants, as PNG or SVG
    #[command(after_help = "Example: rbm plot mutations family.safetensors -o effects.svg")]
    Mutations {
        #[command(flatten)]
        mutating: Mutating,
        #[command(flatten)]
        file: PictureFile,
    },
    /// The learning curves, as PNG or SVG
    #[command(after_help = "Example: rbm plot curves mnist.safetensors -o curves.svg")]
    Curves {
        #[command(flatten)]
        model: ModelFile,
        #[command(flatten)]
        file: PictureFile,
    },
}

pub fn save_grid(path: &Path, inputs: &[&PathBuf], grid: impl FnOnce() -> Result<Grid, rbm::Error>) -> Result<()> {
    save_png(path, inputs, || Ok(grid()?.png()?))
}

fn save_heat_maps(path: &Path, inputs: &[&PathBuf], maps: impl FnOnce() -> Result<HeatMaps>) -> Result<()> {
    match has_extension(path, "svg") {
        true => save(path, inputs, || Ok(maps()?.svg()?.into())),
        false => save_png(path, inputs, || Ok(maps()?.png()?)),
    }
}

fn save_png(path: &Path, inputs: &[&PathBuf], draw: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
    if !has_extension(path, "png") {
        bail!("{}: this picture needs the extension .png", path.display());
    }
    save(path, inputs, draw)
}

fn save(path: &Path, inputs: &[&PathBuf], draw: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
    let file = output_file(path, inputs)?;
    let bytes = draw()?;
    Ok(file.write(|to| to.write_all(&bytes))?)
}

pub fn plot(plot: &Plot) -> Result<()> {
    let (name, model, quiet, file) = match plot {
        Plot::Filters { model, file, .. } => ("filters", &model.model, model.quiet, file),
        Plot::Reconstructions { inputs, file, .. } => {
            ("reconstructions", &inputs.model.model, inputs.model.compute.quiet, file)
        }
        Plot::Samples { drawing, file } => ("samples", &drawing.model.model, drawing.model.compute.quiet, file),
        Plot::Embedding { comparing: Comparing { inputs, .. }, file } => {
            ("embedding", &inputs.model.model, inputs.model.compute.quiet, file)
        }
        Plot::Logos { model, file, .. } => ("logos", &model.model, model.quiet, file),
        Plot::Contacts { model, file } => ("contacts", &model.model, model.quiet, file),
        Plot::Mutations { mutating, file } => ("mutations", &mutating.model.model, mutating.model.compute.quiet, file),
        Plot::Curves { model, file } => ("curves", &model.model, model.quiet, file),
    };
    let path = &file.output.clone().unwrap_or_else(|| unused_name(name, ".png"));
    let paths = [model];
    match plot {
        Plot::Filters { count, .. } => save_grid(path, &paths, || Ok(Model::load(model)?.plot_filters(*count)))?,
        Plot::Reconstructions { inputs, count, cleaning, .. } => save_grid(path, &inputs.paths(), || {
            let (model, data) = inputs.load(ReadOptions::default())?;
            model.plot_reconstructions(&data.features, *count, cleaning.gibbs())
        })?,
        Plot::Samples { drawing, .. } => save_grid(path, &paths, || {
            drawing
                .with_options(|options| follow(quiet, |_| drawing.model.load()?.plot_samples(drawing.count, options)))
        })?,
        Plot::Embedding { comparing, .. } if has_extension(path, "svg") => {
            save(path, &Vec::from_iter(&comparing.paths()), || Ok(comparing.run()?.plot_embedding().svg()?.into()))?
        }
        Plot::Embedding { comparing, .. } => {
            save_png(path, &Vec::from_iter(&comparing.paths()), || Ok(comparing.run()?.plot_embedding().png()?))?
        }
        Plot::Logos { count, units, .. } => save_png(path, &paths, || {
            let model = Model::load(model)?;
            let named = Vec::from_iter(units.iter().map(|unit| unit.get() - 1));
            Ok(model.plot_logos(&if named.is_empty() { model.strongest_units(*count) } else { named })?.png()?)
        })?,
        Plot::Contacts { .. } => save_heat_maps(path, &paths, || Ok(Model::load(model)?.contacts()?.plot()))?,
        Plot::Mutations { mutating, .. } => {
            save_heat_maps(path, &Vec::from_iter(&mutating.paths()), || Ok(mutating.run(None)?.plot()))?
        }
        Plot::Curves { .. } if has_extension(path, "svg") => {
            save(path, &paths, || Ok(Model::load(model)?.plot_curves()?.svg()?.into()))?
        }
        Plot::Curves { .. } => save_png(path, &paths, || Ok(Model::load(model)?.plot_curves()?.png()?))?,
    }
    if !quiet {
        note(format_args!("saved {}", path.display()));
    }
    Ok(())
}
