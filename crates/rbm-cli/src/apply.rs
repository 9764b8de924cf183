//! The commands that give rows or a picture from a model.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rbm::{Grid, Table};

use crate::arguments::{Destination, ModelFile, Pass, Plot, Predict, Sample, Score};
use crate::output::{Sink, has_extension, note, output_file, unused_name};

pub fn predict(Predict { inputs, probabilities, destination }: &Predict) -> Result<()> {
    let (sink, (model, data)) = (Sink::new(destination, &inputs.paths())?, inputs.load()?);
    match probabilities {
        true => sink.table("probabilities", &model.probabilities(&data.features)?),
        false => sink.labels(&model.predict(&data.features)?),
    }
}

pub fn transform(Pass { inputs, cleaning, destination }: &Pass) -> Result<()> {
    let (sink, (model, data)) = (Sink::new(destination, &inputs.paths())?, inputs.load()?);
    sink.table("hidden", &model.transform(&data.features, cleaning.gibbs())?)
}

pub fn reconstruct(Pass { inputs, cleaning, destination }: &Pass) -> Result<()> {
    let (model, data) = inputs.load()?;
    let rows = || model.reconstruct(&data.features, cleaning.gibbs());
    match picture_path(destination) {
        Some(path) => save_grid(path, &inputs.paths(), || Ok(model.plot_rows(&rows()?))),
        None => Sink::new(destination, &inputs.paths())?.table("reconstructions", &rows()?),
    }
}

pub fn score(Score { inputs, destination }: &Score) -> Result<()> {
    let (sink, (model, data)) = (Sink::new(destination, &inputs.paths())?, inputs.load()?);
    let energies: Vec<f32> = model.free_energies(&data.features)?.into_iter().map(|energy| energy as f32).collect();
    sink.table("free_energy", &Table::from_floats(energies, 1)?)
}

pub fn sample(Sample { drawing, destination }: &Sample) -> Result<()> {
    let (model, inputs) = (drawing.model.load()?, [&drawing.model.model]);
    match picture_path(destination) {
        Some(path) => save_grid(path, &inputs, || model.plot_samples(drawing.count, drawing.options())),
        None => {
            Sink::new(destination, &inputs)?.table("samples", &model.sample(drawing.count, drawing.options())?.features)
        }
    }
}

fn picture_path(destination: &Destination) -> Option<&PathBuf> {
    destination.output.as_ref().filter(|path| has_extension(path, "png"))
}

fn save_grid(path: &Path, inputs: &[&PathBuf], grid: impl FnOnce() -> Result<Grid, rbm::Error>) -> Result<()> {
    save_png(path, inputs, || Ok(grid()?.png()?))
}

fn save_png(path: &Path, inputs: &[&PathBuf], draw: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
    if !has_extension(path, "png") {
        bail!("{}: this picture needs the extension .png", path.display());
    }
    let (file, bytes) = (output_file(path, inputs)?, draw()?);
    Ok(file.write(|to| to.write_all(&bytes))?)
}

pub fn plot(plot: &Plot) -> Result<()> {
    let (name, source, file): (_, &ModelFile, _) = match plot {
        Plot::Filters { model, file, .. } => ("filters", model, file),
        Plot::Reconstructions { inputs, file, .. } => ("reconstructions", &inputs.model, file),
        Plot::Samples { drawing, file } => ("samples", &drawing.model, file),
        Plot::Curves { model, file } => ("curves", model, file),
    };
    let (path, paths) = (&file.output.clone().unwrap_or_else(|| unused_name(name, "png")), [&source.model]);
    match plot {
        Plot::Filters { count, .. } => save_grid(path, &paths, || Ok(source.load()?.plot_filters(*count)))?,
        Plot::Reconstructions { inputs, count, cleaning, .. } => save_grid(path, &inputs.paths(), || {
            let (model, data) = inputs.load()?;
            model.plot_reconstructions(&data.features, *count, cleaning.gibbs())
        })?,
        Plot::Samples { drawing, .. } => {
            save_grid(path, &paths, || source.load()?.plot_samples(drawing.count, drawing.options()))?
        }
        Plot::Curves { .. } if has_extension(path, "svg") => {
            let text = source.load()?.plot_curves()?.svg()?;
            output_file(path, &paths)?.write(|to| to.write_all(text.as_bytes()))?;
        }
        Plot::Curves { .. } => save_png(path, &paths, || Ok(source.load()?.plot_curves()?.png()?))?,
    }
    if !source.compute.quiet {
        note(format_args!("saved {}", path.display()));
    }
    Ok(())
}
