//! The command that trains a model.

mod arguments;
mod checkpoint;
mod inputs;

use std::path::Path;

use anyhow::{Result, bail};
use rbm::{
    Checkpoint, Data, Engine, Epoch, Fit, FitOptions, Model, OutputFile, Prediction, Settings, Stop, significant,
};
use serde::Serialize;

use crate::output::{has_extension, output_file, save_model};
use crate::printing::{note, percent, print, print_json};
use crate::progress::Progress;
use crate::ranks::Ranks;
use crate::signals;
pub use arguments::{Train, arrange};
use checkpoint::CheckpointFile;
use inputs::Inputs;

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
    #[serde(skip_serializing_if = "Option::is_none")]
    held_out_fit: Option<Fit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    training_fit: Option<Fit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    held_out_prediction: Option<&'a Prediction>,
}

pub fn train(mut arguments: Train, ranks: &Ranks) -> Result<()> {
    ranks.require_all_joined()?;
    arguments.compute.quiet |= !ranks.is_first();
    // A backend that cannot be had fails before the data is read.
    let engine = arguments.compute.engine(ranks.threads())?;
    if ranks.is_first() { arguments.lead(&engine, ranks) } else { arguments.assist(&engine, ranks) }
}

impl Train {
    fn lead(&self, engine: &Engine, ranks: &Ranks) -> Result<()> {
        let path = self.model_path();
        let (model_file, report) = self.check_outputs(&path)?;
        let inputs = self.read_inputs()?;
        let checkpoint = CheckpointFile::claim(self, &model_file)?;
        let trained = self.fit(engine, ranks, &inputs, checkpoint.path.as_deref());
        let model = trained.map_err(|error| checkpoint.after_failure(self, error))?;
        // Named again, since another run may have taken the first free name meanwhile.
        let path = self.model_path();
        save_model(&model, &path, self.compute.quiet)?;
        checkpoint.remove();
        signals::stop_deferring();
        report.map_or(Ok(()), |file| write_report(&file, &model, &path, &inputs))?;
        self.print_summary(&model, &path, inputs.test.as_ref())
    }

    /// What a rank other than the first does: it reads the same files, and writes none.
    fn assist(&self, engine: &Engine, ranks: &Ranks) -> Result<()> {
        // A signal waits until training starts here, since the first rank may have started and promised a checkpoint.
        signals::defer(|_| ());
        let checkpoint = checkpoint::beside(&self.model_path());
        match self.fit(engine, ranks, &self.read_inputs()?, Some(&checkpoint)) {
            // The first rank has yet to write the checkpoint, and its exit will end the job.
            Err(error) if error.is_interruption() => Ok(()),
            result => Ok(result.map(drop)?),
        }
    }

    /// Fails unless the model and any report can be written, and returns their files.
    fn check_outputs(&self, model: &Path) -> Result<(OutputFile, Option<OutputFile>)> {
        let others = [
            &self.labels.labels,
            &self.recipe,
            &self.validation_file(),
            &self.validation_labels,
            &self.labels.weights.file(),
        ];
        let inputs: Vec<_> = others.into_iter().flatten().chain([&self.data]).collect();
        let model = output_file(model, &inputs)?;
        let Some(path) = &self.report else { return Ok((model, None)) };
        let report = output_file(path, &inputs)?;
        let is_the_model = report.regular_file().is_some_and(|file| Some(file) == model.regular_file());
        if !has_extension(path, "html") && !has_extension(path, "htm") || is_the_model {
            bail!("--report needs a file of its own, with the extension .html");
        }
        Ok((model, Some(report)))
    }

    fn fit(
        &self,
        engine: &Engine,
        ranks: &Ranks,
        inputs: &Inputs,
        checkpoint: Option<&Path>,
    ) -> Result<Model, rbm::Error> {
        let stop = Stop::default();
        let options = FitOptions {
            engine: Some(engine),
            validation: inputs.validation.as_ref(),
            initial: inputs.initial.as_ref(),
            checkpoint: checkpoint.map(|path| Checkpoint { path, resume: self.resume }),
            observer: Some(&mut Progress::new(self.compute.quiet, stop.clone())),
            one_update: None,
            workers: ranks.workers(),
        };
        stop.run(|| Model::fit_with(&inputs.training, &inputs.settings, options))
    }

    fn print_summary(&self, model: &Model, path: &Path, test: Option<&Data>) -> Result<()> {
        let history = model.history();
        let evaluation = test.map(|test| model.evaluate(test)).transpose()?;
        let summary = Summary {
            model: path.display().to_string(),
            settings: model.settings(),
            epochs: &history.epochs,
            kept_epoch: history.kept_epoch,
            validation_error: history.validation_error(),
            test_error: evaluation.and_then(|evaluation| Some(evaluation.classification?.error)),
            held_out_fit: history.held_out_fit,
            training_fit: history.training_fit,
            held_out_prediction: history.held_out_prediction.as_ref(),
        };
        history.warning().inspect(|warning| note(format_args!("warning: {warning}")));
        if self.format.json {
            return print_json(&summary);
        }
        for (rows, fit) in [("training", summary.training_fit), ("held-out", summary.held_out_fit)] {
            if let Some(Fit { log_likelihood, independent, .. }) = fit {
                print(format_args!(
                    "{rows} log-likelihood: {log_likelihood:.2} (independent columns: {independent:.2})"
                ))?;
            }
        }
        if let Some(&Prediction { error, trivial_error, log_loss, trivial_log_loss, .. }) = summary.held_out_prediction
        {
            print(match model.schema().target {
                Some(_) => {
                    format!("held-out RMSE: {} (always the mean: {})", significant(error), significant(trivial_error))
                }
                None => format!(
                    "held-out error: {}, log loss: {log_loss:.3} (the classes' shares alone: {}, {trivial_log_loss:.3})",
                    percent(error),
                    percent(trivial_error)
                ),
            })?;
        }
        let errors = [("validation", summary.validation_error), ("test", summary.test_error)];
        errors.into_iter().try_for_each(|(name, error)| {
            error.map_or(Ok(()), |error| print(format_args!("{name} error: {}", percent(error))))
        })
    }
}

fn write_report(file: &OutputFile, model: &Model, path: &Path, inputs: &Inputs) -> Result<()> {
    let (data, name) = match (&inputs.test, &inputs.validation) {
        (Some(test), _) => (test, "test rows"),
        (_, Some(validation)) => (validation, "validation rows"),
        _ if model.settings().holdout.is_some() => (&inputs.training, "training and validation rows"),
        _ => (&inputs.training, "training rows"),
    };
    let page = model.report(&path.file_name().unwrap_or_default().to_string_lossy(), data, name)?;
    Ok(file.write(|to| to.write_all(page.as_bytes()))?)
}
