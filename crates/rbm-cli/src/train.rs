//! The commands that make a model.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rbm::{Data, Epoch, FitOptions, Labels, Model, Settings, Split};
use serde::Serialize;

use crate::arguments::{Import, Train};
use crate::describe::percent;
use crate::output::{note, output_file, print, print_json, unused_name};
use crate::progress::Progress;

#[derive(Serialize)]
struct Summary<'a> {
    model: String,
    settings: &'a Settings,
    epochs: &'a [Epoch],
    kept_epoch: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    validation_error: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    test_error: Option<f64>,
}

/// The given path, or a new file named after `source`.
fn model_path(given: Option<&PathBuf>, source: &Path) -> PathBuf {
    let stem = source.file_prefix().map_or("model".into(), |stem| stem.to_string_lossy());
    given.cloned().unwrap_or_else(|| unused_name(&stem, "safetensors"))
}

/// The flags over the recipe, and the validation file if `--validation` names one.
fn settings(arguments: &Train) -> Result<(Settings, Option<PathBuf>)> {
    let read = |path: &PathBuf| -> Result<_> { Ok(Settings::from_toml(&std::fs::read_to_string(path)?)?) };
    let recipe =
        arguments.recipe.as_ref().map(|path| read(path).with_context(|| path.display().to_string())).transpose()?;
    let validation = arguments.validation.as_ref().and_then(|text| text.parse().ok());
    let labels = if arguments.no_labels { Some(false) } else { arguments.labels.labels.as_ref().map(|_| true) };
    let settings = Settings { validation, labels, ..arguments.settings.clone() }.or(&recipe.unwrap_or_default());
    settings.check()?;
    Ok((settings, arguments.validation.as_ref().filter(|_| validation.is_none()).map(PathBuf::from)))
}

fn open_validation(path: Option<&PathBuf>, labels: Option<&PathBuf>) -> Result<Option<Data<'static>>> {
    Ok(match (path.map(|path| Data::open(path, Split::Test)).transpose()?, labels) {
        (Some(data), Some(labels)) => Some(data.with_labels(Labels::open(labels)?)?),
        (None, Some(_)) => bail!("--validation-labels needs --validation to name a file"),
        (data, None) => data,
    })
}

pub fn train(arguments: Train) -> Result<()> {
    let ((settings, validation_path), engine, quiet) =
        (settings(&arguments)?, arguments.compute.engine()?, arguments.compute.quiet);
    let others = [&arguments.labels.labels, &arguments.recipe, &validation_path, &arguments.validation_labels];
    let inputs: Vec<_> = others.into_iter().flatten().chain([&arguments.data]).collect();
    output_file(&model_path(arguments.output.as_ref(), &arguments.data), &inputs)?;

    let initial = arguments.init.as_ref().map(Model::load).transpose()?;
    let data = arguments.labels.apply(Data::open(&arguments.data, Split::Train)?)?;
    let validation = open_validation(validation_path.as_ref(), arguments.validation_labels.as_ref())?;
    let tested =
        Data::has_test_split(&arguments.data) && settings.labels != Some(false) && arguments.labels.labels.is_none();
    let test = tested.then(|| Data::open(&arguments.data, Split::Test)).transpose()?;

    let model = {
        let mut progress = Progress::new();
        let observer = (!quiet).then_some(&mut progress as _);
        Model::fit_with(
            &data,
            &settings,
            FitOptions { engine: Some(&engine), validation: validation.as_ref(), initial: initial.as_ref(), observer },
        )?
    };
    // Named only now, since another run may have taken the first free name meanwhile.
    let path = model_path(arguments.output.as_ref(), &arguments.data);
    save(&model, &path, quiet)?;

    let (history, evaluation) = (model.history(), test.map(|test| model.evaluate(&test)).transpose()?);
    let summary = Summary {
        model: path.display().to_string(),
        settings: model.settings(),
        epochs: &history.epochs,
        kept_epoch: history.kept_epoch,
        validation_error: history.validation_error(),
        test_error: evaluation.and_then(|evaluation| Some(evaluation.classification?.error)),
    };
    if arguments.format.json {
        return print_json(&summary);
    }
    let errors = [("validation", summary.validation_error), ("test", summary.test_error)];
    errors.into_iter().try_for_each(|(name, error)| {
        error.map_or(Ok(()), |error| print(format_args!("{name} error: {}", percent(error))))
    })
}

pub fn import(Import { weights, visible_bias, hidden_bias, units, output, quiet }: &Import) -> Result<()> {
    let path = model_path(output.as_ref(), weights);
    output_file(&path, &[visible_bias, hidden_bias].into_iter().flatten().chain([weights]).collect::<Vec<_>>())?;
    let open = |path: &PathBuf| Data::open(path, Split::Train).map(|data| data.features);
    let (visible_bias, hidden_bias) =
        (visible_bias.as_ref().map(open).transpose()?, hidden_bias.as_ref().map(open).transpose()?);
    save(&Model::import(&open(weights)?, visible_bias.as_ref(), hidden_bias.as_ref(), (*units).into())?, &path, *quiet)
}

fn save(model: &Model, path: &Path, quiet: bool) -> Result<()> {
    model.save(path)?;
    if !quiet {
        note(format_args!(
            "saved {}: {} visible units, {} hidden",
            path.display(),
            model.schema().summary(),
            model.parameters().hidden()
        ));
    }
    Ok(())
}
