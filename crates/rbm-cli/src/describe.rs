//! The commands that print figures and facts.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use rbm::{
    Classification, ConfusedPair, Engine, Evaluation, Likelihood, LikelihoodMethod, LikelihoodOptions, Model,
    ReadOptions, Regression, significant,
};
use serde::Serialize;
use serde_json::json;

use crate::arguments::{Format, Inputs};
use crate::printing::{note, percent, print, print_json};
use crate::progress::follow;
use crate::reading::LabelSource;

#[derive(Args)]
pub struct Evaluate {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    labels: LabelSource,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    likelihood: Measuring,
}

#[derive(Args)]
#[command(next_help_heading = "Likelihood")]
struct Measuring {
    /// Also measure the log-likelihood: exactly for a small model, and by annealing (AIS) otherwise
    #[arg(long)]
    likelihood: bool,
    /// Anneal even if the exact sum is possible
    #[arg(long, requires = "likelihood")]
    anneal: bool,
    /// The number of annealing runs
    #[arg(long, value_name = "N", requires = "likelihood", default_value_t = LikelihoodOptions::default().runs)]
    runs: usize,
    /// The number of Gibbs steps in each run
    #[arg(long, value_name = "K", requires = "likelihood", default_value_t = LikelihoodOptions::default().steps)]
    steps: usize,
    /// Draw 0 or 1 for each grey value on a binary unit
    #[arg(long, requires = "likelihood")]
    binarize: bool,
    /// The seed of the random numbers
    #[arg(long, value_name = "N", requires = "likelihood", default_value_t = 0)]
    seed: u64,
}

impl Measuring {
    fn options(&self) -> Option<LikelihoodOptions> {
        let &Self { likelihood, anneal, runs, steps, binarize, seed } = self;
        likelihood.then_some(LikelihoodOptions { always_anneal: anneal, runs, steps, binarize, seed })
    }
}

#[derive(Args)]
pub struct Info {
    /// A model file
    model: PathBuf,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Figures {
    #[serde(flatten)]
    evaluation: Evaluation,
    #[serde(flatten)]
    likelihood: Option<Likelihood>,
}

pub fn evaluate(Evaluate { inputs, labels, format, likelihood }: &Evaluate) -> Result<()> {
    let (model, data) = inputs.load(ReadOptions {
        label: labels.column(),
        weights: labels.weights.column(),
        ..ReadOptions::default()
    })?;
    let data = labels.apply(data)?;
    let quiet = inputs.model.compute.quiet;
    let evaluation = follow(quiet, |_| model.evaluate(&data))?;
    inputs.model.compute.tell(&evaluation.notes);
    let likelihood =
        likelihood.options().map(|options| follow(quiet, |_| model.likelihood(&data, options))).transpose()?;
    if evaluation.classification.is_none()
        && evaluation.regression.is_none()
        && model.parameters().classes() > 0
        && !quiet
    {
        note("the data has no labels, so there is no error to measure: give them with --label or --labels");
    }
    if likelihood.is_some_and(|likelihood| likelihood.in_doubt) && !quiet {
        note(
            "annealing has not settled, so the likelihood may be off by more than its margin: raise --steps or --runs",
        );
    }
    if format.json {
        return print_json(&Figures { evaluation, likelihood });
    }
    print(format_args!("rows: {}", evaluation.rows))?;
    if !evaluation.free_energy.is_nan() {
        print(format_args!("free energy: {:.2}", evaluation.free_energy))?;
    }
    if let Some(error) = evaluation.reconstruction_error {
        print(format_args!("reconstruction error: {error:.2}"))?;
    }
    likelihood.as_ref().map_or(Ok(()), print_likelihood)?;
    if let Some(Regression { rmse, r2 }) = evaluation.regression {
        print(format_args!("RMSE: {}", significant(rmse)))?;
        r2.map_or(Ok(()), |r2| print(format_args!("R²: {r2:.4}")))?;
    }
    evaluation.classification.as_ref().map_or(Ok(()), print_classification)
}

fn print_likelihood(likelihood: &Likelihood) -> Result<()> {
    let method = if likelihood.method == LikelihoodMethod::Exact { "exact" } else { "AIS" };
    let lines = [
        (format!("log Z ({method})"), Some(likelihood.log_z), likelihood.log_z_margin),
        (format!("log-likelihood ({method})"), Some(likelihood.log_likelihood), likelihood.log_z_margin),
        ("log-likelihood (reverse AIS)".into(), likelihood.reverse_log_likelihood, likelihood.reverse_margin),
        (format!("log-likelihood with the label ({method})"), likelihood.joint_log_likelihood, likelihood.log_z_margin),
        ("pseudo-log-likelihood".into(), likelihood.pseudo_log_likelihood, None),
    ];
    if likelihood.incomplete_rows > 0 {
        print(format_args!(
            "rows left out of the likelihood, for their missing cells: {}",
            likelihood.incomplete_rows
        ))?;
    }
    lines.into_iter().try_for_each(|(name, value, margin)| {
        let margin = margin.map(|margin| format!(" ± {margin:.3}")).unwrap_or_default();
        value.map_or(Ok(()), |value| print(format_args!("{name}: {value:.3}{margin}")))
    })
}

fn print_classification(classification: &Classification) -> Result<()> {
    print(format_args!("error: {}", percent(classification.error)))?;
    match classification.readable_matrix() {
        Some(matrix) => print_confusion_matrix(&classification.classes, matrix),
        None => print_confusion_list(classification.commonest_confusions()),
    }
}

fn print_confusion_list(pairs: &[ConfusedPair]) -> Result<()> {
    let Some(commonest) = pairs.first() else { return Ok(()) };
    let width = commonest.rows.to_string().len();
    print("\ncommonest confusions (rows, true class → prediction):")?;
    pairs.iter().try_for_each(|ConfusedPair { actual, predicted, rows }| {
        print(format_args!("{rows:>width$} {actual} → {predicted}"))
    })
}

fn print_confusion_matrix(classes: &[String], confusion: &[Vec<usize>]) -> Result<()> {
    print("\nconfusion matrix (a row for each true class):")?;
    let counts = confusion.iter().map(|row| row.iter().map(usize::to_string).collect());
    let rows: Vec<Vec<String>> = std::iter::once(classes[..confusion[0].len()].to_vec()).chain(counts).collect();
    let width = rows.iter().flatten().chain(classes).map(|cell| cell.chars().count()).max().unwrap_or(0);
    for (name, row) in std::iter::once(&String::new()).chain(classes).zip(&rows) {
        print(std::iter::once(name).chain(row).map(|cell| format!("{cell:>width$}")).collect::<Vec<_>>().join(" "))?;
    }
    Ok(())
}

pub fn info(Info { model, format }: &Info) -> Result<()> {
    let model = Model::load(model)?;
    let rbm = model.parameters();
    let schema = model.schema();
    let history = model.history();
    if format.json {
        // Through text, so that 0.1 in single precision does not become 0.10000000149.
        let settings: serde_json::Value = serde_json::from_str(&serde_json::to_string(model.settings())?)?;
        return print_json(&json!({
            "visible": rbm.visible(),
            "hidden": rbm.hidden(),
            "hidden_units": rbm.hidden_unit,
            "layers": Vec::from_iter(rbm.layers().map(|layer| layer.hidden())),
            "schema": schema,
            "settings": settings,
            "history": history,
        }));
    }
    print(format_args!("columns: {}\nhidden units: {}", schema.summary(), model.hidden_summary()))?;
    if let Some(alignment) = &schema.origin.alignment {
        print(format_args!("reference: {}", alignment.reference.name))?;
    }
    if let Some(count) = history.effective_sequences {
        print(format_args!("effective sequences: {count:.0}"))?;
    }
    if let Some(target) = &schema.target {
        let [low, high] = [f64::MIN, f64::MAX].map(|end| target.spell(target.round(end)));
        print(format_args!("label: from {low} to {high}, in {} bins", schema.classes.len()))?;
    } else if !schema.classes.is_empty() {
        print(format_args!("classes: {}", schema.classes.join(", ")))?;
    }
    if history.epochs.is_empty() {
        return print("imported: it has no training history");
    }
    let averaged = if history.averaged { ", averaged" } else { "" };
    print(format_args!("epochs: {} (the model is from epoch {}{averaged})", history.epochs.len(), history.kept_epoch))?;
    if let Some(error) = history.validation_error() {
        print(format_args!("validation error: {}", percent(error)))?;
    }
    print(format_args!("\n# The settings, as a recipe\n{}", model.settings().to_toml().trim_end()))
}

pub fn backends(format: &Format) -> Result<()> {
    let default = Engine::enabled().next();
    let gpu = Engine::new(Some("gpu"), 1);
    let device = gpu.as_ref().ok().and_then(Engine::device);
    if format.json {
        return print_json(&json!({ "default": default, "backends": Engine::BACKENDS, "gpu": device }));
    }
    for backend in Engine::BACKENDS {
        let state = match backend.enabled {
            true if Some(backend.name) == default => "default".into(),
            true => "enabled".into(),
            false => format!("needs --features {}", backend.feature),
        };
        print(format_args!("{:<14}{state:<31}{}", backend.name, backend.about))?;
        if backend.name == "gpu" && backend.enabled {
            let remark = if device.is_some_and(|device| device.is_software) { ", a software device" } else { "" };
            let name = device.map(|device| format!("on {}{remark}", device.name));
            print(format_args!(
                "{:<45}{}",
                "",
                gpu.as_ref().err().map(ToString::to_string).or(name).unwrap_or_default()
            ))?;
        }
    }
    Ok(())
}
