//! What training is given, and what it gives back.

use rbm_core::{Dataset, Key, Layer};

use super::history::History;
use super::team::Workers;
use crate::model::rbm::Rbm;
use crate::settings::fields::Settings;

/// Rows of data, with their labels.
#[derive(Clone, Copy, Debug)]
pub struct Examples<'a> {
    /// The features.
    pub features: Dataset<'a>,
    /// The class of each row that has one. Empty for a model without labels.
    pub labels: &'a [Option<u32>],
}

/// Stores the bytes of a checkpoint, or says why it could not.
pub type SaveCheckpoint<'a> = &'a dyn Fn(&[u8]) -> Result<(), String>;

/// What to train on, and how.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The training rows, from which validation rows are held out unless some are given.
    pub examples: Examples<'a>,
    /// Whether they are in random order already, so that by default the last ones are held out.
    pub shuffled: bool,
    /// Validation rows of their own.
    pub validation: Option<Examples<'a>>,
    /// The units of the features.
    pub layer: &'a Layer,
    /// The number of classes: 0 for a model without labels.
    pub classes: usize,
    /// How to train.
    pub settings: &'a Settings,
    /// A model to start from. It gains or loses its label part to fit the job.
    pub initial: Option<&'a Rbm>,
    /// Whether the Gaussian columns are in units of their spread, so that their noise σ may be learned.
    /// They are also divided by any σ of the initial model.
    pub standardized: bool,
    /// A checkpoint of this very job to go on from, with the settings that it holds.
    pub resume: Option<&'a [u8]>,
    /// Stores a checkpoint: as often as that is cheap, and on an interruption.
    pub save_checkpoint: Option<SaveCheckpoint<'a>>,
    /// Those who share the job. Each ends with the whole model, and one of them is enough to store checkpoints.
    pub workers: Option<&'a dyn Workers>,
}

impl<'a> Job<'a> {
    /// A fresh start, with validation rows held out, fixed noise and no checkpoints.
    pub fn new(examples: Examples<'a>, layer: &'a Layer, classes: usize, settings: &'a Settings) -> Self {
        Self {
            examples,
            layer,
            classes,
            settings,
            shuffled: false,
            validation: None,
            initial: None,
            standardized: false,
            resume: None,
            save_checkpoint: None,
            workers: None,
        }
    }
}

/// The result of training.
#[derive(Clone, Debug)]
pub struct Trained {
    /// The model.
    pub rbm: Rbm,
    /// The settings that were used, defaults included.
    pub settings: Settings,
    /// The learning curves.
    pub history: History,
}

/// The independent random streams of a run.
#[derive(Clone, Copy)]
pub(super) enum Stream {
    Split,
    Weights,
    FirstChains,
    Order,
    UnlabelledOrder,
    Update,
    Monitor,
    Gauge,
    Restart,
    Clusters,
    Tilt,
    Fit,
    Trial,
}

impl Stream {
    pub(super) fn of(self, root: Key) -> Key {
        root.child(self as u64)
    }
}
