//! The whole state of a run, from which it goes on to the same bits.
//!
//! The file is safetensors. Random numbers need no state, since they follow from the update's number.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use rbm_core::{Backend, Cells};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::history::History;
use super::job::{Examples, Job};
use super::monitor::Monitor;
use super::trainer::Trainer;
use super::trial::Standing;
use crate::error::{Error, SettingError};
use crate::model::container::{Container, Format, byte_tensor, digest, float_tensor};
use crate::model::{file, format_1};
use crate::settings::choices::HiddenUnits;
use crate::settings::fields::Settings;
use crate::settings::ladder::Ladder;

pub(super) static FORMAT: Format = Format { name: "checkpoint", key: "rbm-checkpoint", version: 2 };
/// The tensor that holds the best model so far, as the bytes of a model file.
const BEST: &str = "best";
/// Checkpoints are at least this far apart, and this many times as far as one takes to write.
const LEAST_INTERVAL: Duration = Duration::from_secs(1);
const INTERVAL_PER_COST: u32 = 20;

#[derive(Serialize, Deserialize)]
struct Header {
    /// A hash of the data and of the initial model.
    inputs: u64,
    settings: Settings,
    /// The checkpoint of a stack has these two in that of its phase.
    #[serde(default)]
    updates: u64,
    #[serde(default)]
    history: History,
    /// If the run is in its trial.
    #[serde(default)]
    standing: Option<Standing>,
}

/// [`Header::inputs`], as a checkpoint of this version has it.
pub(super) fn fingerprint(job: &Job, version: u64) -> u64 {
    let mut hash = Xxh3::new();
    for Examples { features, labels, weights, .. } in [job.examples].into_iter().chain(job.validation) {
        match features.cells {
            Cells::Bytes(bytes) | Cells::Packed { bytes, .. } => hash.update(bytes),
            // The checkpoint of the whole stack knows the data that they follow from.
            Cells::Computed(_) => {}
            Cells::Floats(values) => hash.update(bytemuck::cast_slice(values)),
            Cells::Sparse { starts, columns, values } => {
                hash.update(bytemuck::cast_slice(starts));
                hash.update(bytemuck::cast_slice(columns));
                hash.update(bytemuck::cast_slice(values));
            }
        }
        for values in features.scaling.iter().flat_map(|scaling| [&scaling.offsets, &scaling.factors]) {
            hash.update(bytemuck::cast_slice(values));
        }
        hash.update(bytemuck::cast_slice(weights));
        labels.iter().for_each(|label| hash.update(&label.unwrap_or(u32::MAX).to_le_bytes()));
    }
    hash.update(&serde_json::to_vec(job.layer).expect("a layer is plain data"));
    if let Some(initial) = job.initial {
        let tensors = file::tensors(initial);
        match version {
            1 => hash.update(&format_1::initial_model_bytes(initial, tensors)),
            _ => (tensors.into_iter().chain(initial.stack.iter().flat_map(file::tensors)))
                .for_each(|(.., values)| hash.update(bytemuck::cast_slice(values))),
        }
    }
    hash.digest()
}

pub(super) fn check_inputs(stored: u64, own: u64) -> Result<(), Error> {
    let cause = "the checkpoint was made with other data, or another initial model";
    if stored == own { Ok(()) } else { Err(Error::Checkpoint(cause.into())) }
}

fn open(checkpoint: &[u8]) -> Result<(Container<'_>, Header), Error> {
    let file = FORMAT.open(checkpoint).map_err(Error::Checkpoint)?;
    let mut header: Header = file.header().map_err(Error::Checkpoint)?;
    match file.version {
        1 => (header.settings.hidden_units, header.settings.literal) = (Some(HiddenUnits::Binary), Some(true)),
        _ => file.verify().map_err(Error::Checkpoint)?,
    }
    Ok((file, header))
}

/// The settings that a checkpoint goes on with: its own, which those that are `given` must not contradict.
pub fn resumed_settings(checkpoint: &[u8], given: &Settings) -> Result<Settings, Error> {
    let stored = open(checkpoint)?.1.settings;
    let single = given.as_single_rbm(0).filter(|_| stored.layers.is_none());
    let Some(key) = single.as_ref().unwrap_or(given).first_difference(&stored) else { return Ok(stored) };
    let recipe = stored.to_toml();
    let found = recipe.lines().find_map(|line| line.strip_prefix(&key)?.strip_prefix(" = "));
    let message = format!("<{key}> differs from that of the checkpoint, which has ");
    Err(SettingError::new(&message).followed_by(found.unwrap_or("none")).into())
}

/// The ladder of a checkpoint that is from the trial before the real run.
pub(super) fn ladder_of(checkpoint: &[u8]) -> Result<Option<Ladder>, Error> {
    Ok(open(checkpoint)?.1.standing.map(|standing| standing.ladder))
}

pub(super) struct Checkpoints<'a> {
    job: &'a Job<'a>,
    fingerprint: OnceCell<u64>,
    due: Instant,
}

impl<'a> Checkpoints<'a> {
    pub(super) fn new(job: &'a Job<'a>) -> Self {
        Self { job, fingerprint: OnceCell::new(), due: Instant::now() + LEAST_INTERVAL }
    }

    pub(super) fn is_due(&self) -> bool {
        self.job.save_checkpoint.is_some() && Instant::now() >= self.due
    }

    /// Fails unless every worker is at the same point of the same job.
    pub(super) fn check_team<B: Backend>(&self, trainer: &Trainer<B>) -> Result<(), Error> {
        let run = || {
            let settings = trainer.plan.settings();
            let backend = std::any::type_name::<B>();
            digest([format!("{} {} {settings:?} {backend}", self.fingerprint(), trainer.updates).as_bytes()])
        };
        let cause = "the workers differ in their data, settings, backend or checkpoint";
        if trainer.team.agrees_on(run) { Ok(()) } else { Err(Error::Data(cause.into())) }
    }

    fn fingerprint(&self) -> u64 {
        *self.fingerprint.get_or_init(|| fingerprint(self.job, FORMAT.version))
    }

    pub(super) fn save<B: Backend>(&mut self, trainer: &mut Trainer<B>, monitor: &Monitor) -> Result<(), Error> {
        // The first checkpoint also hashes the data, which is no part of its cost.
        let store = self.job.save_checkpoint.map(|store| (store, self.fingerprint()));
        let started = Instant::now();
        let backend = trainer.network.backend.clone();
        let team = trainer.team;
        if !team.any(store.is_some()) {
            return Ok(());
        }
        let slots: Vec<_> = trainer.slots().into_iter().map(|slot| (slot.get(&backend, team), slot.name)).collect();
        // What a failed device gives must not replace the last checkpoint.
        backend.status()?;
        let Some((store, inputs)) = store else { return Ok(()) };
        let best = monitor.best.as_ref().map_or(Vec::new(), |(rbm, merit)| file::encode(rbm, merit));
        let tensors = slots.iter().map(|(values, name)| (name.clone(), float_tensor(vec![values.len()], values)));
        let header = Header {
            inputs,
            settings: trainer.plan.settings().clone(),
            updates: trainer.updates,
            history: monitor.history.clone(),
            standing: monitor.standing.clone(),
        };
        store(&FORMAT.write(&header, tensors.chain([(BEST.into(), byte_tensor(&best))]).collect()))
            .map_err(Error::Checkpoint)?;
        self.due = Instant::now() + LEAST_INTERVAL.max(started.elapsed() * INTERVAL_PER_COST);
        Ok(())
    }

    /// Puts a fresh trainer and monitor into the state of the job's checkpoint, if it has one.
    pub(super) fn resume<B: Backend>(&self, trainer: &mut Trainer<B>, monitor: &mut Monitor) -> Result<(), Error> {
        let Some((file, header)) = self.job.resume.map(open).transpose()? else { return Ok(()) };
        let inputs =
            if file.version == FORMAT.version { self.fingerprint() } else { fingerprint(self.job, file.version) };
        check_inputs(header.inputs, inputs)?;
        let epochs = header.history.epochs.len() as u64;
        let per_epoch = trainer.plan.updates_per_epoch as u64;
        if !(epochs * per_epoch..=(epochs + 1) * per_epoch).contains(&header.updates) {
            return Err(Error::Checkpoint(FORMAT.damaged("its updates and epochs disagree")));
        }
        trainer.start_averaging_by(header.updates);
        let backend = trainer.network.backend.clone();
        let slots = trainer.slots();
        let names = match file.version {
            1 => format_1::checkpoint_tensors(&file, slots.len(), BEST).map_err(Error::Checkpoint)?,
            _ => slots.iter().map(|slot| slot.name.clone()).collect(),
        };
        for (slot, name) in slots.into_iter().zip(names) {
            let values = file.floats(&name, &[slot.len(&backend)]).map_err(Error::Checkpoint)?;
            slot.set(&backend, &values);
        }
        let best = file.bytes(BEST).map_err(Error::Checkpoint)?;
        monitor.best = (!best.is_empty()).then(|| file::decode(best)).transpose()?;
        monitor.best.iter_mut().for_each(|(rbm, _)| rbm.ordinal.clone_from(&trainer.network.architecture.ordinal));
        monitor.history = header.history;
        monitor.standing = header.standing;
        trainer.updates = header.updates;
        Ok(())
    }
}
