use std::path::Path;

use rbm_core::Unit;
use rbm_data::{Data, Encoded, Labels, MAX_CATEGORIES, OutputFile, Schema, SchemaOptions};
use rbm_models::{Examples, Job, Memory, Observer, Settings, Trained, Workers};

use crate::model::About;
use crate::{Engine, Error, Model};

/// The file that holds the whole state of a run, so that it can go on after an interruption.
#[derive(Clone, Copy, Debug)]
pub struct Checkpoint<'a> {
    /// Where it is. It is written as often as that is cheap, and on an interruption.
    pub path: &'a Path,
    /// Go on from it with the settings that it holds, to the same bits as an unbroken run on the same backend.
    pub resume: bool,
}

impl Checkpoint<'_> {
    fn read(self) -> Result<Option<Vec<u8>>, Error> {
        let unreadable = |cause| rbm_data::Error::in_file(self.path, format!("cannot resume: {cause}"));
        Ok(self.resume.then(|| std::fs::read(self.path).map_err(unreadable)).transpose()?)
    }

    /// The settings that a run with this checkpoint has: if it resumes, the checkpoint's own, which those that are
    /// `given` must not contradict.
    pub fn settings(self, given: &Settings) -> Result<Settings, Error> {
        Ok(self.read()?.map_or_else(|| Ok(given.clone()), |bytes| rbm_models::resumed_settings(&bytes, given))?)
    }
}

/// What training may be given besides data and settings.
#[derive(Default)]
pub struct FitOptions<'a> {
    /// Where to train, and where the model then runs.
    pub engine: Option<&'a Engine>,
    /// Rows to validate on, instead of holding some out.
    pub validation: Option<&'a Data<'a>>,
    /// A model to start from. Its columns keep their meaning.
    pub initial: Option<&'a Model>,
    /// Where to keep a checkpoint.
    pub checkpoint: Option<Checkpoint<'a>>,
    /// Hears of the progress, and may stop it.
    pub observer: Option<&'a mut dyn Observer>,
    /// Make just one update, with all the rows as its batch. To train on a stream of batches, give each call
    /// the same memory, and the last model as `initial`.
    pub one_update: Option<&'a mut Memory>,
    /// Processes that share the training. Each gets the whole model, and only the first writes the checkpoint.
    pub workers: Option<&'a dyn Workers>,
}

impl Model {
    /// Trains a model: a classifier if the data has labels.
    pub fn fit(data: &Data, settings: &Settings) -> Result<Self, Error> {
        Self::fit_with(data, settings, FitOptions::default())
    }

    /// What training would take the features of this data for.
    pub fn schema_for(data: &Data, settings: &Settings) -> Result<Schema, Error> {
        Ok(Schema::infer(
            data,
            SchemaOptions { unit: settings.units.map(Unit::from), standardize: settings.standardize.unwrap_or(true) },
        )?)
    }

    /// Trains a model, with a choice of engine, validation rows, a model to start from, a checkpoint or an observer.
    pub fn fit_with(data: &Data, settings: &Settings, options: FitOptions) -> Result<Self, Error> {
        settings.check()?;
        [data].into_iter().chain(options.validation).try_for_each(Data::check_labels)?;
        let resumed = options.checkpoint.map(Checkpoint::read).transpose()?.flatten();
        let stored = resumed.as_ref().map(|bytes| rbm_models::resumed_settings(bytes, settings)).transpose()?;
        let settings = stored.as_ref().unwrap_or(settings);
        let engine = options.engine.cloned().map_or_else(|| Engine::new(None, 0), Ok)?;
        data.features.prepare(engine.runner().cpu());
        if settings.units.is_some() && data.features.words().count() == data.features.columns() {
            return Err(Error::of_settings("<units> needs columns of numbers"));
        }
        let mut schema = options
            .initial
            .map_or_else(|| Self::schema_for(data, settings), |initial| inherited_schema(initial, settings))?;
        schema.classes = match data.labels.as_ref().filter(|_| settings.labels != Some(false)) {
            Some(labels) => classes_for(labels, &schema.classes)
                .map_err(|cause| rbm_data::Error::about(&data.features.source, cause))?,
            None => Vec::new(),
        };
        let training = Prepared::new(&schema, data)?;
        let validation = options.validation.map(|data| Prepared::new(&schema, data)).transpose()?;
        let mut silent = ();
        let observer = options.observer.unwrap_or(&mut silent);
        let classes = Some(schema.classes.len()).filter(|&count| count > 0).map(|count| format!("; {count} classes"));
        observer.note(&format!(
            "{} rows; columns: {}{}",
            data.features.rows(),
            schema.summary(),
            classes.unwrap_or_default()
        ));
        [&training]
            .into_iter()
            .chain(&validation)
            .flat_map(|data| &data.features.notes)
            .for_each(|note| observer.note(note));

        let is_first = options.workers.is_none_or(|workers| workers.rank() == 0);
        let file =
            options.checkpoint.filter(|_| is_first).map(|checkpoint| OutputFile::new(checkpoint.path)).transpose()?;
        let save = file
            .as_ref()
            .map(|file| |bytes: &[u8]| file.write(|to| to.write_all(bytes)).map_err(|error| error.to_string()));
        let job = Job {
            examples: training.examples(),
            validation: validation.as_ref().map(Prepared::examples),
            layer: &schema.layer(),
            classes: schema.classes.len(),
            settings,
            shuffled: data.shuffled,
            initial: options.initial.map(Self::parameters),
            standardized: schema.is_standardized(),
            resume: resumed.as_deref(),
            save_checkpoint: save.as_ref().map(|save| save as _),
            workers: options.workers,
        };
        let Trained { rbm, settings, history } = match options.one_update {
            Some(memory) => engine.runner().update_once(&job, memory)?,
            None => engine.runner().train(&job, observer)?,
        };
        let white = training.features.white;
        Ok(Self::new(rbm, About { schema, settings, history }).with_fits_in_own_units(white).on(&engine))
    }
}

fn inherited_schema(initial: &Model, settings: &Settings) -> Result<Schema, Error> {
    let schema = initial.schema();
    let unit = settings.units.map(Unit::from);
    let other_units = schema
        .layer()
        .blocks()
        .iter()
        .any(|block| unit.is_some_and(|unit| ![unit, Unit::Categorical].contains(&block.unit)));
    if other_units || settings.standardize.is_some_and(|wanted| wanted != schema.is_standardized()) {
        return Err(Error::of_settings("<units> or <standardize> differs from the initial model's"));
    }
    Ok(schema.clone())
}

/// The classes of a new model, given those of the model that it starts from.
fn classes_for(labels: &Labels, initial: &[String]) -> Result<Vec<String>, String> {
    let classes = labels.in_terms_of(initial).classes().to_vec();
    match classes.len() {
        count if count > initial.len() && !initial.is_empty() => {
            Err(format!("the initial model has no class `{}`", classes[initial.len()]))
        }
        0 => Err("a classifier needs at least 2 classes, and no row has a label".into()),
        1 => Err("a classifier needs at least 2 classes, and the labels have 1 class".into()),
        count if count > MAX_CATEGORIES => {
            Err(format!("the labels have {count} different values, and the limit is {MAX_CATEGORIES} classes"))
        }
        _ => Ok(classes),
    }
}

/// Data in a model's terms.
struct Prepared<'a> {
    features: Encoded<'a>,
    labels: Option<Labels>,
}

impl<'a> Prepared<'a> {
    fn new(schema: &Schema, data: &'a Data) -> Result<Self, Error> {
        let fault = |cause: String| Err(rbm_data::Error::about(&data.features.source, cause).into());
        let features = schema.encode(&data.features)?;
        let known = schema.classes.len();
        match data.labels.as_ref().filter(|_| known > 0).map(|labels| labels.in_terms_of(&schema.classes)) {
            None if known > 0 => fault("a classifier's validation rows need labels".into()),
            Some(labels) if labels.classes().len() > known => {
                fault(format!("the training rows have no class `{}`", labels.classes()[known]))
            }
            labels => Ok(Self { features, labels }),
        }
    }

    fn examples(&self) -> Examples<'_> {
        Examples { features: self.features.dataset(), labels: self.labels.as_ref().map_or(&[], Labels::codes) }
    }
}
