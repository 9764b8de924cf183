//! What a run reads.

use std::path::Path;

use anyhow::{Context, Result, bail};
use rbm::{Checkpoint, Data, FineTune, LabelColumn, Model, ReadOptions, Settings, Split};

use super::{Train, checkpoint};

pub struct Inputs {
    pub settings: Settings,
    pub initial: Option<Model>,
    pub training: Data<'static>,
    pub validation: Option<Data<'static>>,
    pub test: Option<Data<'static>>,
}

impl Train {
    /// The flags over the recipe, or the settings of the checkpoint to resume.
    fn settings(&self) -> Result<Settings> {
        let read = |path: &Path| -> Result<_> { Ok(Settings::from_toml(&std::fs::read_to_string(path)?)?) };
        let recipe = self.recipe.as_ref().map(|path| read(path).with_context(|| path.display().to_string()));
        let validation = self.validation.as_ref().and_then(|text| text.parse().ok());
        let labels =
            if self.no_labels { Some(false) } else { (self.labels.column() != LabelColumn::Usual).then_some(true) };
        let mut recipe = recipe.transpose()?.unwrap_or_default();
        recipe.holdout.take_if(|_| self.validation_file().is_some());
        let settings = Settings { validation, labels, ..self.settings.clone() }.or(&recipe);
        settings.check()?;
        Ok(Checkpoint { path: &checkpoint::beside(&self.model_path()), resume: self.resume }.settings(&settings)?)
    }

    pub(super) fn read_inputs(&self) -> Result<Inputs> {
        let settings = self.settings()?;
        let validation = self.validation_file();
        let unlabelled = settings.labels == Some(false) || settings.fine_tune == Some(FineTune::Autoencoder);
        if self.validation_labels.is_some() && (validation.is_none() || unlabelled) {
            bail!("--validation-labels needs --validation to name a file, and training with labels");
        }
        let initial = self.init.as_ref().map(Model::load).transpose()?;
        let label = if unlabelled { LabelColumn::Absent } else { self.labels.column() };
        let options = ReadOptions {
            label,
            weights: self.labels.weights.column(),
            literal: settings.literal == Some(true),
            schema: initial.as_ref().map(Model::schema),
            ..ReadOptions::default()
        };
        let options = self.columns.over(self.dialect.over(options));
        let training = self.labels.apply(Data::open_with(&self.data, Split::Train, &options)?)?;
        self.compute.tell(&training.notes);
        let open_validation = |path| -> Result<_> {
            // The validation file's columns must mean what the training file's do.
            let schema = match &initial {
                Some(model) => model.schema(),
                None => &Model::schema_for(&training, &settings)?,
            };
            let options = self.dialect.over(ReadOptions {
                schema: Some(schema),
                weights: self.labels.weights.column(),
                ..ReadOptions::default()
            });
            let data = Data::open_with(path, Split::Test, &options)?;
            Ok(match &self.validation_labels {
                Some(labels) => data.with_labels_from(labels)?,
                None => data,
            })
        };
        let validation = validation.map(open_validation).transpose()?;
        let tested = Data::has_test_split(&self.data) && !unlabelled && self.labels.labels.is_none();
        let test = tested.then(|| Data::open(&self.data, Split::Test)).transpose()?;
        Ok(Inputs { settings, initial, training, validation, test })
    }
}
