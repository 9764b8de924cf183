//! The commands that give rows from a model.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use rbm::{Format, ImputeOptions, Question, ReadOptions};

use crate::arguments::{Cleaning, Destination, Drawing, Inputs};
use crate::output::{has_extension, write_rows};
use crate::plot::save_grid;
use crate::progress::follow;

#[derive(Args)]
pub struct Rows {
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten)]
    pub destination: Destination,
}

#[derive(Args)]
pub struct Predict {
    #[command(flatten)]
    pub rows: Rows,
    /// Give the probability of every class, or of every bin of a numeric label
    #[arg(long)]
    pub probabilities: bool,
    /// Also give these quantiles of a numeric label, such as 0.05,0.95
    #[arg(long, value_name = "SHARES", value_delimiter = ',', conflicts_with = "probabilities")]
    pub quantiles: Vec<f64>,
}

#[derive(Args)]
pub struct Impute {
    #[command(flatten)]
    pub rows: Rows,
    /// Give one random draw for each cell, instead of the best guess
    #[arg(long)]
    pub draw: bool,
    /// The seed of the random numbers
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

#[derive(Args)]
pub struct Pass {
    #[command(flatten)]
    pub rows: Rows,
    #[command(flatten)]
    pub cleaning: Cleaning,
}

#[derive(Args)]
pub struct Transform {
    #[command(flatten)]
    pass: Pass,
    /// The hidden layer of a stack to give, from 1 [default: the top one]
    #[arg(long, value_name = "N", conflicts_with = "steps")]
    layer: Option<usize>,
}

#[derive(Args)]
pub struct Sample {
    #[command(flatten)]
    pub drawing: Drawing,
    #[command(flatten)]
    pub destination: Destination,
}

fn picture_path(destination: &Destination) -> Option<&PathBuf> {
    destination.output.as_ref().filter(|path| has_extension(path, "png"))
}

pub fn predict(Predict { rows, probabilities, quantiles }: &Predict) -> Result<()> {
    answer_with(rows, if *probabilities { Question::Probabilities } else { Question::Class }, quantiles)
}

pub fn transform(Transform { pass, layer }: &Transform) -> Result<()> {
    answer(&pass.rows, layer.map_or(Question::Transform(pass.cleaning.gibbs()), Question::Layer))
}

pub fn answer(rows: &Rows, question: Question) -> Result<()> {
    answer_with(rows, question, &[])
}

fn answer_with(Rows { inputs, destination }: &Rows, question: Question, quantiles: &[f64]) -> Result<()> {
    let (model, data) = inputs.load(ReadOptions::default())?;
    let quiet = inputs.model.compute.quiet;
    let query = model.query(&data.features, question)?.with_quantiles(quantiles)?;
    inputs.model.compute.tell(query.notes());
    let like_the_input = matches!(question, Question::Reconstruct(_));
    if let Some(path) = picture_path(destination).filter(|_| like_the_input) {
        return save_grid(path, &inputs.paths(), || model.plot_rows(&query.answer(0..data.features.rows())?));
    }
    let usual = data.origin.format.filter(|format| like_the_input && !matches!(format, Format::Svmlight { .. }));
    write_rows(destination, &inputs.paths(), usual, quiet, |format, to| query.write(format, &data.ids, to))
}

pub fn impute(Impute { rows: Rows { inputs, destination }, draw, seed }: &Impute) -> Result<()> {
    let (model, data) = inputs.load(ReadOptions { keep_source: true, ..ReadOptions::default() })?;
    let filled =
        follow(inputs.model.compute.quiet, |_| model.impute(&data, ImputeOptions { draw: *draw, seed: *seed }))?;
    inputs.model.compute.tell(&filled.notes);
    write_rows(destination, &inputs.paths(), data.origin.format, true, |format, to| filled.write_filled(format, to))
}

pub fn sample(Sample { drawing, destination }: &Sample) -> Result<()> {
    let model = drawing.model.load()?;
    let inputs = [&drawing.model.model];
    let quiet = drawing.model.compute.quiet;
    drawing.with_options(|options| match picture_path(destination) {
        Some(path) => save_grid(path, &inputs, || follow(quiet, |_| model.plot_samples(drawing.count, options))),
        None => {
            let samples = model.samples(options)?;
            write_rows(destination, &inputs, model.schema().origin.format, quiet, |format, to| {
                samples.write(drawing.count, format, to)
            })
        }
    })
}
