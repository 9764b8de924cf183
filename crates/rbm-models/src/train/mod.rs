//! The one training loop.

mod candidate;
mod centering;
mod checkpoint;
mod clusters;
mod divergence;
mod feed;
mod gradient;
mod history;
mod incremental;
mod memory;
mod monitor;
mod noise;
mod objectives;
mod overlooked;
mod samplers;
mod split;
mod start;
mod team;
mod trainer;
mod walk;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use rbm_core::{Backend, Dataset, Layer, Pacer, stop};

pub use history::{Epoch, History};
pub use incremental::{Memory, update_once};
pub(crate) use split::shuffled;
pub(crate) use start::BaseRates;
pub use team::Workers;
pub use trainer::Trainer;

use crate::{Error, Plan, Rbm, Settings};
use checkpoint::Checkpoints;
use monitor::Monitor;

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
    /// If the Gaussian units' noise may be learned: what each unit's is now, as a share of its spread.
    pub noise: Option<&'a [f32]>,
    /// A checkpoint of this very job to go on from.
    pub resume: Option<&'a [u8]>,
    /// Stores a checkpoint: after epochs, as often as that is cheap, and on an interruption.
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
            noise: None,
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
    /// The new values of [`Job::noise`], if it was learned.
    pub noise: Option<Vec<f32>>,
    /// The settings that were used, defaults included.
    pub settings: Settings,
    /// The learning curves.
    pub history: History,
}

/// Hears of the progress of training, on the thread that started it. `()` ignores everything.
pub trait Observer {
    /// Training is about to start.
    fn start(&mut self, _plan: &Plan) {}

    /// Something that the user should know, such as what the columns were taken for.
    fn note(&mut self, _note: &str) {}

    /// So many updates are done. Breaking ends the training with [`Error::Interrupted`].
    fn progress(&mut self, _updates: u64) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// An epoch has ended. Breaking ends the training with the model so far.
    fn epoch(&mut self, _epoch: &Epoch) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

impl Observer for () {}

/// Trains a model.
pub fn train<B: Backend>(backend: Arc<B>, job: &Job, observer: &mut dyn Observer) -> Result<Trained, Error> {
    let mut trainer = Trainer::new(Arc::clone(&backend), job)?;
    let mut monitor = Monitor::new(&trainer);
    let mut checkpoints = Checkpoints::new(job);
    checkpoints.resume(&mut trainer, &mut monitor)?;
    checkpoints.check_team(&trainer)?;
    observer.start(&trainer.plan);
    let mut pacer = Pacer::new(backend.cpu());
    for epoch in monitor.history.epochs.len() + 1..=trainer.plan.epochs {
        let (started, last_update) = (Instant::now(), epoch as u64 * trainer.plan.updates_per_epoch as u64);
        while trainer.updates < last_update {
            pacer.run(backend.cpu(), || {
                trainer.step();
                trainer.updates < last_update && !trainer.halted
            });
            stop::check();
            if observer.progress(trainer.updates).is_break() {
                trainer.ask_to_halt();
            }
            if trainer.halted {
                checkpoints.save(&mut trainer, &monitor)?;
                return Err(Error::Interrupted);
            }
        }
        let report = monitor.end_epoch(&mut trainer, started)?;
        if trainer.team.any(observer.epoch(report).is_break() || monitor.has_lost_patience()) {
            break;
        }
        if epoch < trainer.plan.epochs && trainer.team.any(checkpoints.is_due()) {
            checkpoints.save(&mut trainer, &monitor)?;
        }
    }
    if trainer.plan.settings().average > Some(0) && trainer.updates <= trainer.plan.average_from() {
        observer.note("training stopped before the epochs that `average` covers, so nothing was averaged");
    }
    Ok(monitor.finish(&trainer))
}
