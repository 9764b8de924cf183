use rbm_core::Unit;
use rbm_data::{Data, Encoded, Labels, Schema, SchemaOptions};
use rbm_models::{Examples, Holdout, Job, Observer, Settings, Trained};

use crate::model::About;
use crate::{Engine, Error, Model};

/// More classes than this are surely measurements, or row numbers.
const MAX_CLASSES: usize = 10_000;

/// What training may be given besides data and settings.
#[derive(Default)]
pub struct FitOptions<'a> {
    /// Where to train, and where the model then runs.
    pub engine: Option<&'a Engine>,
    /// Rows to validate on, instead of holding some out.
    pub validation: Option<&'a Data<'a>>,
    /// A model to start from. Its columns keep their meaning.
    pub initial: Option<&'a Model>,
    /// Hears of the progress, and may stop it.
    pub observer: Option<&'a mut dyn Observer>,
}

impl Model {
    /// Trains a model: a classifier if the data has labels.
    pub fn fit(data: &Data, settings: &Settings) -> Result<Self, Error> {
        Self::fit_with(data, settings, FitOptions::default())
    }

    /// The same, with a choice of engine, validation rows, a model to start from, or an observer.
    pub fn fit_with(data: &Data, settings: &Settings, options: FitOptions) -> Result<Self, Error> {
        settings.check()?;
        let engine = options.engine.cloned().map_or_else(|| Engine::new(None, 0), Ok)?;
        let mut schema = schema_for(data, settings, options.initial)?;
        schema.classes = match data.labels.as_ref().filter(|_| settings.labels != Some(false)) {
            Some(labels) => classes_for(labels, &schema.classes)
                .map_err(|cause| rbm_data::Error::about(&data.features.source, cause))?,
            None => Vec::new(),
        };
        let training = Prepared::new(&schema, data)?;
        let validation = options.validation.map(|data| Prepared::new(&schema, data)).transpose()?;
        let job = Job {
            examples: training.examples(),
            validation: validation.as_ref().map(Prepared::examples),
            layer: &schema.layer(),
            classes: schema.classes.len(),
            settings: &Settings {
                holdout: settings.holdout.or(data.shuffled.then_some(Holdout::Last)),
                ..settings.clone()
            },
            initial: options.initial.map(Self::parameters),
        };
        let Trained { rbm, settings, history } = engine.runner().train(&job, options.observer.unwrap_or(&mut ()))?;
        Ok(Self::new(rbm, About { schema, settings, history }).on(&engine))
    }
}

fn schema_for(data: &Data, settings: &Settings, initial: Option<&Model>) -> Result<Schema, Error> {
    let unit = settings.units.map(Unit::from);
    let Some(initial) = initial else {
        return Ok(Schema::infer(
            &data.features,
            SchemaOptions { unit, standardize: settings.standardize.unwrap_or(true) },
        )?);
    };
    if unit.is_some_and(|unit| initial.schema().layer().blocks().iter().any(|block| block.unit != unit)) {
        return Err(rbm_models::Error::Setting("units differs from those of the initial model".into()).into());
    }
    Ok(initial.schema().clone())
}

/// The classes of a new model, given those of the model that it starts from.
fn classes_for(labels: &Labels, initial: &[String]) -> Result<Vec<String>, String> {
    let classes = labels.in_terms_of(initial).classes().to_vec();
    match classes.len() {
        count if count > initial.len() && !initial.is_empty() => {
            Err(format!("the initial model has no class `{}`", classes[initial.len()]))
        }
        count @ (0 | 1) => Err(format!("a classifier needs at least 2 classes, and the labels have {count}")),
        count if count > MAX_CLASSES => {
            Err(format!("the labels have {count} different values, and the limit is {MAX_CLASSES} classes"))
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
        let (features, known) = (schema.encode(&data.features)?, schema.classes.len());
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
