//! What training is given, and what it gives back.

use rbm_core::{Dataset, Key, Layer};

use super::history::History;
use super::team::Workers;
use crate::model::ordinal::Bins;
use crate::model::rbm::Rbm;
use crate::settings::fields::Settings;

/// Rows of data, with their labels.
#[derive(Clone, Copy, Debug)]
pub struct Examples<'a> {
    /// The features.
    pub features: Dataset<'a>,
    /// The class of each row that has one. Empty for a model without labels.
    pub labels: &'a [Option<u32>],
    /// The number that each label stands for, if the classes are bins. Otherwise empty.
    pub targets: &'a [f64],
    /// How much each row counts, which is above 0. Empty if all count alike.
    pub weights: &'a [f32],
    /// For each row, a number that its near copies share. Empty if none are known.
    pub families: &'a [u32],
}

impl<'a> Examples<'a> {
    /// Rows that all count alike, whose labels are plain classes.
    pub fn new(features: Dataset<'a>, labels: &'a [Option<u32>]) -> Self {
        Self { features, labels, targets: &[], weights: &[], families: &[] }
    }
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
    /// The rows of `examples` to hold out, in ascending order, if they are chosen already.
    pub held_out: Option<&'a [usize]>,
    /// The units of the features.
    pub layer: &'a Layer,
    /// The number of classes: 0 for a model without labels.
    pub classes: usize,
    /// The units, of the features and of the label, that are ordinal, in order.
    pub ordinal: &'a [Bins],
    /// If the rows are aligned sequences, their effective number.
    pub sequences: Option<f32>,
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
            ordinal: &[],
            sequences: None,
            shuffled: false,
            validation: None,
            held_out: None,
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
    Weighting,
}

impl Stream {
    pub(super) fn of(self, root: Key) -> Key {
        root.child(self as u64)
    }
}
