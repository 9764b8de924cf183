use std::path::Path;

use rbm_core::{Cpu, Unit};
use rbm_data::{
    Column, Data, Encoded, Labels, MAX_CATEGORIES, NumberUnits, Ordinal, OutputFile, Schema, SchemaOptions,
};
use rbm_models::{
    Bins, Examples, FineTune, Job, Kinship, Memory, Observer, Reweight, Settings, Trained, VisibleUnits, Workers,
};

use crate::model::About;
use crate::sequences::weights::{USUAL_REWEIGHT, kinship};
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
        let literal = settings.literal == Some(true);
        let unit = settings.units.map(|units| match units {
            VisibleUnits::Binary => NumberUnits::Binary,
            VisibleUnits::Gaussian => NumberUnits::Gaussian,
            VisibleUnits::Ordinal => NumberUnits::Ordinal,
        });
        // These two settings concern Gaussian columns alone.
        let prefers_gaussian = literal || settings.standardize.is_some() || settings.noise_floor.is_some();
        let standardize = settings.standardize.unwrap_or(true);
        let mut schema = Schema::infer(data, SchemaOptions { unit, standardize, prefers_gaussian, literal })?;
        if settings.labels != Some(false) {
            schema.target = schema.target_for(data, settings.regression.or(literal.then_some(false)))?;
        }
        Ok(schema)
    }

    /// Trains a model, with a choice of engine, validation rows, a model to start from, a checkpoint or an observer.
    pub fn fit_with(data: &Data, settings: &Settings, options: FitOptions) -> Result<Self, Error> {
        settings.check()?;
        [data].into_iter().chain(options.validation).try_for_each(Data::check_labels)?;
        let resumed = options.checkpoint.map(Checkpoint::read).transpose()?.flatten();
        let stored = resumed.as_ref().map(|bytes| rbm_models::resumed_settings(bytes, settings)).transpose()?;
        let settings = stored.as_ref().unwrap_or(settings);
        let is_autoencoder = settings.fine_tune == Some(FineTune::Autoencoder);
        let settings = &Settings { labels: settings.labels.or(is_autoencoder.then_some(false)), ..settings.clone() };
        let engine = options.engine.cloned().map_or_else(|| Engine::new(None, 0), Ok)?;
        data.features.prepare(engine.runner().cpu());
        if settings.units.is_some() && data.features.words().count() == data.features.columns() {
            return Err(Error::of_settings("<units> needs columns of numbers"));
        }
        // A row that does not count must not shape the columns either.
        let [counted, counted_validation] = [Some(data), options.validation].map(|data| without_zero_weights(data?));
        let data = counted.as_ref().unwrap_or(data);
        let schema = schema_of_run(data, settings, &options)?;
        // The batches of a stream cannot show how many near copies a sequence has.
        let is_weighted = schema.origin.alignment.is_some() && options.one_update.is_none();
        let settings =
            &Settings { reweight: settings.reweight.or(is_weighted.then_some(USUAL_REWEIGHT)), ..settings.clone() };
        let prepare = |data| Prepared::new(&schema, data, settings, engine.runner().cpu());
        let training = prepare(data)?;
        let validation = counted_validation.as_ref().or(options.validation).map(prepare).transpose()?;
        let mut silent = ();
        let observer = options.observer.unwrap_or(&mut silent);
        notes_on(&schema, data.features.rows()).iter().for_each(|note| observer.note(note));
        if let (Some(effective), Some(Reweight::Identity(identity))) = (training.sequences, settings.reweight) {
            observer.note(&format!("{effective:.0} effective sequences at {:.0}% identity", 100.0 * identity));
        }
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
            held_out: None,
            layer: &schema.layer(),
            classes: schema.classes.len(),
            ordinal: &Vec::from_iter(schema.ordinals().map(bins)),
            sequences: training.sequences.map(|effective| effective as f32),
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
        let rbm = if training.sequences.is_some() && rbm.stack.is_empty() { rbm.with_zero_sums() } else { rbm };
        let model = Self::new(rbm, About { schema: schema.clone(), settings, history }).on(&engine);
        model.with_fits_in_own_units(data, training.features.white)?.with_sequences(
            data,
            &training.weights,
            training.sequences,
        )
    }
}

fn without_zero_weights(data: &Data) -> Option<Data<'static>> {
    let rows = || Vec::from_iter((0..data.features.rows()).filter(|&row| data.weights()[row] > 0.0));
    data.weights().contains(&0.0).then(|| data.select(&rows()))
}

fn bins((first, ordinal): (usize, &Ordinal)) -> Bins {
    let (means, rows) = ordinal.bins().iter().map(|bin| (bin.mean, bin.rows)).unzip();
    Bins { first, means, rows }
}

/// The columns and the classes of the model that a run trains.
fn schema_of_run(data: &Data, settings: &Settings, options: &FitOptions) -> Result<Schema, Error> {
    let labels = data.labels.as_ref().filter(|_| settings.labels != Some(false));
    let mut schema = match options.initial {
        Some(initial) => inherited_schema(initial, settings)?,
        // The first batch of a stream cannot show the quantiles of the later ones, nor which categories are rare.
        None if options.one_update.is_some() => {
            Model::schema_for(data, &Settings { literal: settings.literal.or(Some(true)), ..settings.clone() })?
        }
        None => Model::schema_for(data, settings)?,
    };
    if options.initial.is_some() && schema.classes.is_empty() && labels.is_some() {
        schema.target = schema
            .target_for(data, settings.regression.or(settings.literal.filter(|&literal| literal).map(|_| false)))?;
    }
    schema.target.take_if(|_| labels.is_none());
    if labels.is_some() && settings.regression.is_some_and(|wanted| wanted != schema.target.is_some()) {
        return Err(Error::of_settings("<regression> differs from the initial model's"));
    }
    schema.classes = match (labels, &schema.target) {
        (None, _) => Vec::new(),
        (_, Some(target)) => target.names(),
        (Some(labels), None) => classes_for(labels, &schema.classes)
            .map_err(|cause| rbm_data::Error::about(&data.features.source, cause))?,
    };
    Ok(schema)
}

/// What the user should know of what the columns and the label were taken for.
fn notes_on(schema: &Schema, rows: usize) -> Vec<String> {
    let label = match (&schema.target, schema.classes.len()) {
        (Some(_), bins) => format!("; a numeric label in {bins} bins"),
        (None, 0) => String::new(),
        (None, classes) => format!("; {classes} classes"),
    };
    let pooled = schema.columns.iter().enumerate().filter_map(|(place, column)| {
        let Column::Pooled(pooled) = column else { return None };
        let name = schema.names.as_ref().map_or_else(|| (place + 1).to_string(), |names| format!("`{}`", names[place]));
        Some(format!(
            "column {name} has {} rare categories, which share one state",
            column.words()?.len() - pooled.kept()
        ))
    });
    [format!("{rows} rows; columns: {}{label}", schema.summary())].into_iter().chain(pooled).collect()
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
    targets: Vec<f64>,
    weights: Vec<f32>,
    families: Vec<u32>,
    /// In an alignment, the effective number of sequences.
    sequences: Option<f64>,
}

impl<'a> Prepared<'a> {
    fn new(schema: &Schema, data: &'a Data, settings: &Settings, cpu: &Cpu) -> Result<Self, Error> {
        let fault = |cause: String| Err(rbm_data::Error::about(&data.features.source, cause).into());
        let features = schema.encode(&data.features)?;
        let known = schema.classes.len();
        let kinship = schema.origin.alignment.as_ref().map(|_| kinship(cpu, &data.features, settings)).transpose()?;
        let sequences =
            kinship.as_ref().map(|own| own.as_ref().map_or(data.features.rows() as f64, Kinship::effective));
        let (mut weights, families) =
            kinship.flatten().map_or((Vec::new(), Vec::new()), |own| (own.weights, own.families));
        weights.resize(weights.len().max(data.weights().len()), 1.0);
        weights.iter_mut().zip(data.weights()).for_each(|(weight, own)| *weight *= own);
        match schema.labels(data)? {
            None if known > 0 => fault("a classifier's validation rows need labels".into()),
            Some(labels) if labels.classes().len() > known => {
                fault(format!("the training rows have no class `{}`", labels.classes()[known]))
            }
            labels => Ok(Self {
                features,
                labels,
                targets: schema.targets(data)?.unwrap_or_default(),
                weights,
                families,
                sequences,
            }),
        }
    }

    fn examples(&self) -> Examples<'_> {
        let labels = self.labels.as_ref().map_or(&[][..], Labels::codes);
        Examples {
            features: self.features.dataset(),
            labels,
            targets: &self.targets,
            weights: &self.weights,
            families: &self.families,
        }
    }
}
