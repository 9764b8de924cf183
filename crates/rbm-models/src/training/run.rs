//! Drives a trainer through the epochs, with validation, early stopping and checkpoints.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use rbm_core::{Backend, Pacer};

use super::checkpoint::{Checkpoints, ladder_of, resumed_settings};
use super::history::{Epoch, History};
use super::job::{Job, Trained};
use super::monitor::Monitor;
use super::setup::Setup;
use super::trainer::Trainer;
use super::{stack, trial};
use crate::error::Error;
use crate::inference::passes::LayerMeans;
use crate::settings::plan::Plan;

/// Hears of the progress of training, on the thread that started it. `()` ignores everything.
pub trait Observer {
    /// A trial of at most so many updates comes first, to choose some settings. Only its progress is heard.
    fn start_trial(&mut self, _updates: u64) {}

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

/// Trains a model. If an observer or a [`Stop`](rbm_core::stop::Stop) interrupts it, it writes a checkpoint first.
pub fn train<B: Backend>(backend: Arc<B>, job: &Job, observer: &mut dyn Observer) -> Result<Trained, Error> {
    let single = job.settings.as_single_rbm(job.classes).filter(|_| job.initial.is_none());
    let job = &Job { settings: single.as_ref().unwrap_or(job.settings), ..*job };
    let settings =
        job.resume.map_or(Ok(job.settings.clone()), |checkpoint| resumed_settings(checkpoint, job.settings))?;
    match settings.layers.is_some() || job.initial.is_some_and(|initial| !initial.stack.is_empty()) {
        true => stack::train(&backend, job, settings, observer),
        false => train_phase(backend, job, None, observer),
    }
}

/// Trains a single RBM, or fine-tunes a stack. The training rows may be the means of some layers `below`.
pub(super) fn train_phase<B: Backend>(
    backend: Arc<B>,
    job: &Job,
    below: Option<&LayerMeans<B>>,
    observer: &mut dyn Observer,
) -> Result<Trained, Error> {
    let (setup, ladder) = match job.resume {
        Some(checkpoint) => (Setup::resumed(job, resumed_settings(checkpoint, job.settings)?)?, ladder_of(checkpoint)?),
        None => Setup::new(job)?,
    };
    let Some(ladder) = ladder else { return run(backend, job, below, setup, &History::default(), observer) };
    let rows = setup.split.training.rows.len();
    let setup = setup.trial(ladder);
    let plan = setup.plan.clone();
    let history =
        run(Arc::clone(&backend), job, below, setup, &History::default(), &mut TrialObserver(observer))?.history;
    let job = Job { resume: None, ..*job };
    let setup = Setup::resumed(&job, trial::chosen_settings(&plan, ladder, &history, rows))?;
    run(backend, &job, below, setup, &history, observer)
}

/// Passes on what an observer hears of a trial, whose epochs are not those of the model.
struct TrialObserver<'a>(&'a mut dyn Observer);

impl Observer for TrialObserver<'_> {
    fn start(&mut self, plan: &Plan) {
        self.0.start_trial(plan.updates());
    }

    fn progress(&mut self, updates: u64) -> ControlFlow<()> {
        self.0.progress(updates)
    }
}

/// A trial, or the real run with the held-out figures of any `trial` before it.
fn run<B: Backend>(
    backend: Arc<B>,
    job: &Job,
    below: Option<&LayerMeans<B>>,
    setup: Setup,
    trial: &History,
    observer: &mut dyn Observer,
) -> Result<Trained, Error> {
    let mut trainer = Trainer::from_setup(backend, job, below, setup)?;
    let mut monitor = Monitor::new(&trainer)?;
    monitor.history.held_out_fit = trial.held_out_fit;
    monitor.history.held_out_prediction = trial.held_out_prediction.clone();
    let mut checkpoints = Checkpoints::new(job);
    checkpoints.resume(&mut trainer, &mut monitor)?;
    checkpoints.check_team(&trainer)?;
    observer.start(&trainer.plan);
    let outcome =
        run_epochs(&mut trainer, &mut monitor, &mut checkpoints, observer).and_then(|()| monitor.finish(&trainer));
    if matches!(outcome, Err(Error::Interrupted)) {
        checkpoints.save(&mut trainer, &monitor)?;
    } else if trainer.plan.averaged_epochs > 0 && !trainer.plan.averages_within(trainer.updates) {
        observer.note("training stopped before the epochs that `average` covers, so nothing was averaged");
    }
    outcome
}

/// An interruption reaches every worker at the same point, between two updates.
fn run_epochs<B: Backend>(
    trainer: &mut Trainer<B>,
    monitor: &mut Monitor,
    checkpoints: &mut Checkpoints,
    observer: &mut dyn Observer,
) -> Result<(), Error> {
    let backend = Arc::clone(&trainer.network.backend);
    let mut pacer = Pacer::new(backend.cpu());
    for epoch in monitor.history.epochs.len() + 1..=trainer.plan.epochs {
        if monitor.has_lost_patience() {
            break;
        }
        let started = Instant::now();
        let last_update = epoch as u64 * trainer.plan.updates_per_epoch as u64;
        while trainer.updates < last_update {
            let mut outcome = Ok(());
            pacer.run(backend.cpu(), || {
                outcome = trainer.update();
                outcome.is_ok() && trainer.updates < last_update && !trainer.votes.has_carried()
            });
            outcome?;
            let halt = observer.progress(trainer.updates).is_break();
            let decision = trainer.vote(halt, checkpoints.is_due() && trainer.updates < last_update);
            if decision.halt {
                return Err(Error::Interrupted);
            }
            if decision.save {
                checkpoints.save(trainer, monitor)?;
            }
        }
        let tilt = trainer.tilt_after(epoch)?;
        let report = monitor.end_epoch(trainer, started);
        if trainer.team.any(matches!(report, Err(Error::Interrupted))) {
            return Err(Error::Interrupted);
        }
        if let Some(tilt) = tilt {
            tilt.apply(&mut trainer.network);
        }
        if trainer.team.any(observer.epoch(report?).is_break() || monitor.has_lost_patience()) {
            break;
        }
        if epoch < trainer.plan.epochs && trainer.team.any(checkpoints.is_due()) {
            checkpoints.save(trainer, monitor)?;
        }
    }
    Ok(())
}
