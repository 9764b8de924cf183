use std::fmt;
use std::path::Path;
use std::sync::OnceLock;

use rbm_core::Unit;
use rbm_data::{Data, OutputFile, ReadOptions, Schema, Split};
use rbm_models::{History, Rbm, Settings, file};
use serde::{Deserialize, Serialize};

use crate::engine::Loaded;
use crate::evaluation::weighted_mean;
use crate::{Engine, Error};

/// All that a model knows besides its parameters.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct About {
    pub schema: Schema,
    pub settings: Settings,
    pub history: History,
}

/// A trained RBM, with the meaning of its columns and classes.
pub struct Model {
    rbm: Rbm,
    about: About,
    engine: Option<Engine>,
    /// The parameters on the engine's backend, from their first use on.
    loaded: OnceLock<Box<dyn Loaded>>,
    /// With whether it is in doubt, from its first use with the default options on.
    pub(crate) log_z: OnceLock<(f64, bool)>,
}

impl Clone for Model {
    fn clone(&self) -> Self {
        Self {
            engine: self.engine.clone(),
            log_z: self.log_z.clone(),
            ..Self::new(self.rbm.clone(), self.about.clone())
        }
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "Model({} visible, {} hidden, {} classes)",
            self.rbm.visible(),
            self.rbm.hidden(),
            self.rbm.classes()
        )
    }
}

impl Model {
    pub(crate) fn new(mut rbm: Rbm, mut about: About) -> Self {
        rbm.set_ordinal(about.schema.ordinals().map(|(first, own)| first..first + own.bins().len()).collect());
        if let Some(sigma) = rbm.sigma() {
            about.schema.set_noise(&sigma);
        }
        Self { rbm, about, engine: None, loaded: OnceLock::new(), log_z: OnceLock::new() }
    }

    /// Turns the likelihoods that training found of states into densities in the columns' own units.
    pub(crate) fn with_fits_in_own_units(mut self, data: &Data, white: f32) -> Result<Self, Error> {
        let About { schema, history, .. } = &mut self.about;
        if history.held_out_fit.or(history.training_fit).is_some() {
            let within = weighted_mean(schema.log_densities(&data.features)?.into_iter().enumerate(), data.weights());
            let change = within.unwrap_or(0.0) - schema.log_volume(white);
            for fit in [&mut history.held_out_fit, &mut history.training_fit].into_iter().flatten() {
                fit.log_likelihood += change;
                fit.independent += change;
            }
        }
        Ok(self)
    }

    /// A copy with other parameters and columns of the same shape, on the same engine.
    pub(crate) fn changed(&self, rbm: Rbm, schema: Schema) -> Self {
        Self { engine: self.engine.clone(), ..Self::new(rbm, About { schema, ..self.about.clone() }) }
    }

    /// Notes what [`Self::contacts`] and the user need to know of the alignment that it was trained on.
    pub(crate) fn with_sequences(
        mut self,
        data: &Data,
        weights: &[f32],
        effective: Option<f64>,
    ) -> Result<Self, Error> {
        if effective.is_some() && self.is_generative() {
            self.about.history.hidden_variances = self.mean_variances(data, weights)?;
        }
        self.about.history.effective_sequences = effective;
        Ok(self)
    }

    /// This model, to run on this engine instead of the default one.
    pub fn on(self, engine: &Engine) -> Self {
        Self { engine: Some(engine.clone()), loaded: OnceLock::new(), ..self }
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|cause| rbm_data::Error::in_file(path, cause))?;
        Ok(Self::from_bytes(&bytes).map_err(|cause| rbm_data::Error::in_file(path, cause))?)
    }

    /// Reads data for this model, as its training file was read: a file, or the test half of a folder.
    pub fn open(&self, path: impl AsRef<Path>, options: ReadOptions) -> Result<Data<'static>, Error> {
        Ok(Data::open_with(path, Split::Test, &ReadOptions { schema: Some(self.schema()), ..options })?)
    }

    /// Writes a model file. An older file of that name stays whole until the new one is.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        Ok(OutputFile::new(path)?.write(|file| file.write_all(&self.to_bytes()))?)
    }

    /// Reads the bytes of a model file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let (rbm, about): (Rbm, About) = file::decode(bytes)?;
        let schema = &about.schema;
        if !schema.is_whole() || schema.layer() != rbm.features.layer || schema.classes.len() != rbm.classes() {
            return Err(file::damaged("its columns or classes do not fit its weights").into());
        }
        let model = Self::new(rbm, about);
        match model.schema().is_whole() {
            true => Ok(model),
            false => Err(file::damaged("a column has no finite scale").into()),
        }
    }

    /// The bytes of a model file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut about = self.about.clone();
        about.history.epochs.iter_mut().for_each(|epoch| epoch.seconds = None);
        file::encode(&self.rbm, &about)
    }

    /// The weights and biases.
    pub fn parameters(&self) -> &Rbm {
        &self.rbm
    }

    /// The weights and biases for values as the training data had them, with each column's scaling folded in. So for a
    /// table of binary and Gaussian columns, the hidden units have the inputs x W + c.
    pub fn unscaled_parameters(&self) -> Rbm {
        let mut rbm = Rbm { clusters: None, log_sigma: None, ..self.rbm.clone() };
        let Rbm { features, hidden_bias, .. } = &mut rbm;
        let axes = self.schema().axes(self.schema().white.unwrap_or(1.0));
        for ((weights, bias), (zero, factor)) in
            features.weights.chunks_mut(hidden_bias.len()).zip(&mut features.bias).zip(axes)
        {
            *bias *= factor;
            for (weight, hidden_bias) in weights.iter_mut().zip(&mut *hidden_bias) {
                *weight *= factor;
                *hidden_bias -= zero * *weight;
            }
        }
        features.base_bias = None;
        rbm
    }

    /// The number of hidden units in each layer, and their type unless they are binary, such as "100 (drelu)".
    pub fn hidden_summary(&self) -> String {
        let of_layer = |layer: &Rbm| match layer.hidden_unit {
            Unit::Binary => layer.hidden().to_string(),
            unit => format!("{} ({})", layer.hidden(), format!("{unit:?}").to_lowercase()),
        };
        Vec::from_iter(self.rbm.layers().map(of_layer)).join(", ")
    }

    /// The meaning of the columns and classes.
    pub fn schema(&self) -> &Schema {
        &self.about.schema
    }

    /// The settings that it was trained with, defaults included.
    pub fn settings(&self) -> &Settings {
        &self.about.settings
    }

    /// The learning curves.
    pub fn history(&self) -> &History {
        &self.about.history
    }

    pub(crate) fn network(&self) -> Result<&dyn Loaded, Error> {
        if let Some(loaded) = self.loaded.get() {
            return Ok(&**loaded);
        }
        let loaded = self.engine.clone().map_or_else(|| Engine::new(None, 0), Ok)?.runner().load(&self.rbm);
        Ok(&**self.loaded.get_or_init(|| loaded))
    }

    /// Whether it is a single RBM that has learned p(x), as all but a purely discriminative one have.
    pub fn is_generative(&self) -> bool {
        self.rbm.stack.is_empty() && self.can_sample()
    }

    /// Whether it is a generative RBM, or a stack that has one on top.
    pub fn can_sample(&self) -> bool {
        !self.rbm.stack.is_fine_tuned() && (self.rbm.classes() == 0 || self.settings().is_generative())
    }

    /// Whether it was trained to give a row back from its hidden units.
    pub(crate) fn has_learned_to_reconstruct(&self) -> bool {
        self.can_sample() || !self.rbm.stack.decoder.is_empty()
    }

    pub(crate) fn require_single_rbm(&self, task: &str) -> Result<(), Error> {
        let refusal = || format!("a stack cannot {task}: train a single RBM, without layers, for that");
        self.rbm.stack.is_empty().then_some(()).ok_or_else(|| Error::Unsupported(refusal()))
    }

    pub(crate) fn require_generative(&self, task: &str) -> Result<(), Error> {
        self.require_single_rbm(task)?;
        self.require_sampling(task)
    }

    pub(crate) fn require_sampling(&self, task: &str) -> Result<(), Error> {
        if self.rbm.stack.is_fine_tuned() {
            return Err(Error::of_settings(&format!(
                "a fine-tuned stack is no longer a model of the data, so it cannot {task}: train it with <fine-tune> none"
            )));
        }
        let refusal = || {
            format!(
                "a discriminative model has learned nothing of p(x), so it cannot {task}: train with the hybrid objective"
            )
        };
        self.can_sample().then_some(()).ok_or_else(|| Error::Unsupported(refusal()))
    }

    pub(crate) fn require_classifier(&self) -> Result<&[String], Error> {
        match &self.schema().classes[..] {
            [] => Err(Error::Unsupported("the model was trained without labels, so it has no classes".into())),
            classes => Ok(classes),
        }
    }
}
