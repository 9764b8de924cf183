//! The commands that make a model.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rbm::{Checkpoint, Data, Epoch, FitOptions, LabelColumn, Model, ReadOptions, Settings, Split};
use serde::Serialize;

use crate::arguments::{Import, Train};
use crate::describe::percent;
use crate::output::{has_extension, note, output_file, print, print_json, unused_name};
use crate::progress::Progress;
use crate::ranks::Ranks;

const CHECKPOINT_ENDING: &str = ".checkpoint";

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
    let stem = source.file_prefix().filter(|&stem| stem != "-").map_or("model".into(), |stem| stem.to_string_lossy());
    given.cloned().unwrap_or_else(|| unused_name(&stem, "safetensors"))
}

/// The flags over the recipe, and the validation file if `--validation` names one.
fn settings(arguments: &Train) -> Result<(Settings, Option<PathBuf>)> {
    let read = |path: &PathBuf| -> Result<_> { Ok(Settings::from_toml(&std::fs::read_to_string(path)?)?) };
    let recipe =
        arguments.recipe.as_ref().map(|path| read(path).with_context(|| path.display().to_string())).transpose()?;
    let validation = arguments.validation.as_ref().and_then(|text| text.parse().ok());
    let labels = if arguments.no_labels {
        Some(false)
    } else {
        (arguments.labels.column() != LabelColumn::Usual).then_some(true)
    };
    let settings = Settings { validation, labels, ..arguments.settings.clone() }.or(&recipe.unwrap_or_default());
    settings.check()?;
    Ok((settings, arguments.validation.as_ref().filter(|_| validation.is_none()).map(PathBuf::from)))
}

/// The rows that a run reads.
struct Inputs {
    training: Data<'static>,
    validation: Option<Data<'static>>,
    test: Option<Data<'static>>,
}

fn read_inputs(
    arguments: &Train,
    settings: &Settings,
    validation: Option<&PathBuf>,
    initial: Option<&Model>,
) -> Result<Inputs> {
    let (labels, unlabelled) = (&arguments.labels, settings.labels == Some(false));
    let label = if unlabelled { LabelColumn::Absent } else { labels.column() };
    let options = arguments.columns.over(arguments.dialect.over(ReadOptions {
        label,
        schema: initial.map(Model::schema),
        ..ReadOptions::default()
    }));
    let training = labels.apply(Data::open_with(&arguments.data, Split::Train, &options)?)?;
    arguments.compute.tell(&training.notes);
    let open_validation = |path| -> Result<_> {
        // Its columns must mean what the training file's do.
        let schema =
            initial.map_or_else(|| Model::schema_for(&training, settings), |model| Ok(model.schema().clone()))?;
        let data = Data::open_with(
            path,
            Split::Test,
            &arguments.dialect.over(ReadOptions { schema: Some(&schema), ..ReadOptions::default() }),
        )?;
        Ok(match &arguments.validation_labels {
            Some(labels) => data.with_labels_from(labels)?,
            None => data,
        })
    };
    if validation.is_none() && arguments.validation_labels.is_some() {
        bail!("--validation-labels needs --validation to name a file");
    }
    let tested = Data::has_test_split(&arguments.data) && !unlabelled && labels.labels.is_none();
    let (validation, test) = (
        validation.map(open_validation).transpose()?,
        tested.then(|| Data::open(&arguments.data, Split::Test)).transpose()?,
    );
    Ok(Inputs { training, validation, test })
}

fn with_ending(path: &Path, ending: &str) -> PathBuf {
    [path.as_os_str(), ending.as_ref()].into_iter().collect::<OsString>().into()
}

/// The checkpoint's place beside the model, unless that is a device. A fresh run sets an older one aside,
/// and says whether it did.
fn checkpoint_path(arguments: &Train, model: &Path) -> Result<(Option<PathBuf>, bool)> {
    let path = with_ending(model, CHECKPOINT_ENDING);
    let set_aside = path.exists() && !arguments.resume;
    if set_aside {
        let aside = with_ending(&path, ".old");
        std::fs::rename(&path, &aside).with_context(|| path.display().to_string())?;
        arguments
            .compute
            .tell(&[format!("starting afresh, without --resume: the older checkpoint is now {}", aside.display())]);
    }
    Ok(((arguments.resume || model.is_file() || !model.exists()).then_some(path), set_aside))
}

/// What a rank other than the first does: it reads the same files, and writes none.
fn assist(arguments: &Train, ranks: &Ranks) -> Result<()> {
    let (settings, validation_path) = settings(arguments)?;
    let initial = arguments.init.as_ref().map(Model::load).transpose()?;
    let inputs = read_inputs(arguments, &settings, validation_path.as_ref(), initial.as_ref())?;
    let checkpoint = with_ending(&model_path(arguments.output.as_ref(), &arguments.data), CHECKPOINT_ENDING);
    match fit(arguments, ranks, &settings, &inputs, initial.as_ref(), Some(&checkpoint)) {
        // The first rank has yet to write the checkpoint, and its exit will end the job.
        Err(error) if error.is_interruption() => Ok(()),
        result => Ok(result.map(drop)?),
    }
}

fn fit(
    arguments: &Train,
    ranks: &Ranks,
    settings: &Settings,
    inputs: &Inputs,
    initial: Option<&Model>,
    checkpoint: Option<&Path>,
) -> Result<Model, rbm::Error> {
    let options = FitOptions {
        engine: Some(&arguments.compute.engine()?),
        validation: inputs.validation.as_ref(),
        initial,
        checkpoint: checkpoint.map(|path| Checkpoint { path, resume: arguments.resume }),
        observer: Some(&mut Progress::new(arguments.compute.quiet)),
        one_update: None,
        workers: ranks.workers(),
    };
    Model::fit_with(&inputs.training, settings, options)
}

pub fn train(mut arguments: Train, ranks: &Ranks) -> Result<()> {
    arguments.compute.threads = arguments.compute.threads.or(ranks.threads());
    if !ranks.is_first() {
        arguments.compute.quiet = true;
        return assist(&arguments, ranks);
    }
    // A backend that cannot be had fails before the data is read.
    arguments.compute.engine()?;
    let ((settings, validation_path), quiet) = (settings(&arguments)?, arguments.compute.quiet);
    let others = [&arguments.labels.labels, &arguments.recipe, &validation_path, &arguments.validation_labels];
    let (paths, path): (Vec<_>, _) = (
        others.into_iter().flatten().chain([&arguments.data]).collect(),
        model_path(arguments.output.as_ref(), &arguments.data),
    );
    output_file(&path, &paths)?;
    if arguments
        .report
        .as_ref()
        .is_some_and(|report| !has_extension(report, "html") && !has_extension(report, "htm") || *report == path)
    {
        bail!("--report needs a file of its own, with the extension .html");
    }
    let report = arguments.report.as_ref().map(|report| output_file(report, &paths)).transpose()?;

    let initial = arguments.init.as_ref().map(Model::load).transpose()?;
    let inputs = read_inputs(&arguments, &settings, validation_path.as_ref(), initial.as_ref())?;
    let (checkpoint, set_aside) = checkpoint_path(&arguments, &path)?;
    let trained = fit(&arguments, ranks, &settings, &inputs, initial.as_ref(), checkpoint.as_deref());
    let Inputs { training, validation, test } = inputs;
    let model = match (trained, &checkpoint) {
        (Err(error), Some(path)) if error.is_interruption() && path.exists() => {
            bail!("{error}: the same command with --resume goes on from {}", path.display())
        }
        // A run that got nowhere gives the older checkpoint its name back.
        (Err(error), Some(path)) if set_aside && !path.exists() => {
            std::fs::rename(with_ending(path, ".old"), path)?;
            bail!(error)
        }
        (trained, _) => trained?,
    };
    // Named again, since another run may have taken the first free name meanwhile.
    let path = model_path(arguments.output.as_ref(), &arguments.data);
    save(&model, &path, quiet)?;
    // The model is safe, so a checkpoint that cannot be removed does no harm.
    checkpoint.inspect(|path| drop(std::fs::remove_file(path)));
    if let Some(file) = report {
        let shown = [(&test, "test rows"), (&validation, "validation rows")]
            .into_iter()
            .find_map(|(data, name)| Some((data.as_ref()?, name)));
        let (data, name) = shown.unwrap_or((&training, "training rows"));
        let page = model.report(&path.file_name().unwrap_or_default().to_string_lossy(), data, name)?;
        file.write(|to| to.write_all(page.as_bytes()))?;
    }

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
        note(format_args!("saved {}", path.display()));
    }
    Ok(())
}
