use std::fmt;

use rbm_core::DeviceError;
use rbm_core::stop::Stopped;

/// Why a model could not be trained, used or read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is out of range, or does not go with the others or with the data.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// The data cannot serve for the job.
    #[error("{0}")]
    Data(String),
    /// The parameters ran away.
    #[error("training diverged in epoch {epoch}: the learning rate of {rate} is too high for this data")]
    Diverged {
        /// The epoch, from 1.
        epoch: usize,
        /// The initial learning rate.
        rate: f32,
    },
    /// The trained model is clearly worse than the one that training began with, or most of it is out of action.
    #[error("training {symptom}: the learning rate of {rate} is too high for this data")]
    Worsened {
        /// What shows it.
        symptom: String,
        /// The initial learning rate.
        rate: f32,
    },
    /// A [`Stop`](rbm_core::stop::Stop) or an observer ended the job.
    #[error("interrupted")]
    Interrupted,
    /// The backend's device failed.
    #[error(transparent)]
    Device(#[from] DeviceError),
    /// A checkpoint could not be written, or does not belong to this run.
    #[error("{0}")]
    Checkpoint(String),
    /// The bytes are not a model that this version can use.
    #[error("{0}")]
    ModelFile(String),
}

impl From<Stopped> for Error {
    fn from(_: Stopped) -> Self {
        Self::Interrupted
    }
}

/// A message about some settings, whose names each front end spells in its own way.
///
/// It displays them as the keys of a recipe.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct SettingError {
    /// Text and keys in turn, starting with text.
    pieces: Vec<String>,
}

impl SettingError {
    /// A message in which each key stands between angle brackets, as in `<chains> needs the pcd <sampler>`.
    pub fn new(message: &str) -> Self {
        Self { pieces: message.split(['<', '>']).map(str::to_owned).collect() }
    }

    /// A message that ends with some text that may be a user's own, and so is never searched for keys.
    pub fn followed_by(mut self, text: impl fmt::Display) -> Self {
        self.pieces.last_mut().expect("a message ends with text").push_str(&text.to_string());
        self
    }

    /// The keys of the settings that it names, the one at fault first.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().skip(1).step_by(2).map(String::as_str)
    }

    /// The message, with each key as `spell` has it.
    pub fn spelled(&self, spell: impl Fn(&str) -> String) -> String {
        let piece = |(place, piece): (usize, &String)| if place % 2 == 1 { spell(piece) } else { piece.clone() };
        self.pieces.iter().enumerate().map(piece).collect()
    }
}

impl fmt::Display for SettingError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.pieces.concat())
    }
}
