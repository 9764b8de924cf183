//! The whole state of a run, from which it goes on to the same bits.
//!
//! The file is safetensors. Random numbers need no state, since they follow from the update's number.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use rbm_core::{Backend, Cells};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::monitor::Monitor;
use super::{Examples, History, Job, Trainer};
use crate::{Error, Settings, file};

const FORMAT_VERSION: u64 = 1;
const METADATA_KEY: &str = "rbm-checkpoint";
/// The tensor that holds the best model so far, as the bytes of a model file.
const BEST: &str = "best";
/// Checkpoints are at least this far apart, and this many times as far as one takes to write.
const LEAST_INTERVAL: Duration = Duration::from_secs(1);
const INTERVAL_PER_COST: u32 = 20;

#[derive(Serialize, Deserialize)]
struct Header {
    format_version: u64,
    /// A hash of the data and of the initial model.
    inputs: u64,
    /// A hash of the tensors.
    contents: u64,
    settings: Settings,
    updates: u64,
    history: History,
}

fn fingerprint(job: &Job) -> u64 {
    let mut hash = Xxh3::new();
    for Examples { features, labels } in [job.examples].into_iter().chain(job.validation) {
        match features.cells {
            Cells::Bytes(bytes) | Cells::Packed { bytes, .. } => hash.update(bytes),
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
        labels.iter().for_each(|label| hash.update(&label.unwrap_or(u32::MAX).to_le_bytes()));
    }
    hash.update(&serde_json::to_vec(job.layer).expect("a layer is plain data"));
    job.initial.inspect(|initial| hash.update(&file::encode(initial, &())));
    hash.digest()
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
            let (settings, backend) = (trainer.plan.settings(), std::any::type_name::<B>());
            file::digest(
                [format!("{} {} {settings:?} {backend}", self.fingerprint(), trainer.updates).as_bytes()].into_iter(),
            )
        };
        let cause = "the workers differ in their data, settings, backend or checkpoint";
        if trainer.team.agrees_on(run) { Ok(()) } else { Err(Error::Data(cause.into())) }
    }

    fn fingerprint(&self) -> u64 {
        *self.fingerprint.get_or_init(|| fingerprint(self.job))
    }

    pub(super) fn save<B: Backend>(&mut self, trainer: &mut Trainer<B>, monitor: &Monitor) -> Result<(), Error> {
        // The first checkpoint also hashes the data, which is no part of its cost.
        let store = self.job.save_checkpoint.map(|store| (store, self.fingerprint()));
        let (started, backend, team) = (Instant::now(), trainer.network.backend.clone(), trainer.team);
        if !team.any(store.is_some()) {
            return Ok(());
        }
        let values: Vec<Vec<f32>> = trainer.memory().iter().map(|slot| slot.get(&backend, team)).collect();
        let Some((store, inputs)) = store else { return Ok(()) };
        let best = monitor.best.as_ref().map_or(Vec::new(), |(rbm, merit)| file::encode(rbm, merit));
        let slots = values
            .iter()
            .enumerate()
            .map(|(at, values)| (at.to_string(), Dtype::F32, values.len(), bytemuck::cast_slice(values)));
        let tensors: Vec<_> = slots.chain([(BEST.into(), Dtype::U8, best.len(), &best[..])]).collect();
        let header = Header {
            format_version: FORMAT_VERSION,
            inputs,
            contents: file::digest(tensors.iter().map(|tensor| tensor.3)),
            settings: trainer.plan.settings().clone(),
            updates: trainer.updates,
            history: monitor.history.clone(),
        };
        let metadata =
            HashMap::from([(METADATA_KEY.into(), serde_json::to_string(&header).expect("the header is plain data"))]);
        let views = tensors
            .into_iter()
            .map(|(name, kind, length, bytes)| (name, TensorView::new(kind, vec![length], bytes).expect("it fits")));
        store(&safetensors::serialize(views, Some(metadata)).map_err(damaged)?).map_err(Error::Checkpoint)?;
        self.due = Instant::now() + LEAST_INTERVAL.max(started.elapsed() * INTERVAL_PER_COST);
        Ok(())
    }

    /// Puts a fresh trainer and monitor into the state of the job's checkpoint, if it has one.
    pub(super) fn resume<B: Backend>(&self, trainer: &mut Trainer<B>, monitor: &mut Monitor) -> Result<(), Error> {
        let Some(bytes) = self.job.resume else { return Ok(()) };
        let header: Header = file::read_header(bytes, METADATA_KEY, FORMAT_VERSION)
            .map_err(|cause| Error::Checkpoint(cause.describe("checkpoint")))?;
        if header.inputs != self.fingerprint() {
            return Err(Error::Checkpoint("the checkpoint was made with other data, or another initial model".into()));
        }
        let (then, now) = (header.settings.to_toml(), trainer.plan.settings().to_toml());
        if then != now {
            let only_in =
                |a: &str, b: &str| a.lines().find(|line| !b.lines().any(|other| other == *line)).map(str::to_owned);
            let difference = only_in(&then, &now).map_or_else(
                || format!("no `{}`", only_in(&now, &then).unwrap_or_default()),
                |line| format!("`{line}`"),
            );
            return Err(Error::Checkpoint(format!("the checkpoint was made with other settings: it has {difference}")));
        }
        let (epochs, per_epoch) = (header.history.epochs.len() as u64, trainer.plan.updates_per_epoch as u64);
        if !(epochs * per_epoch..=(epochs + 1) * per_epoch).contains(&header.updates) {
            return Err(damaged("its updates and epochs disagree"));
        }
        trainer.start_averaging_by(header.updates);
        let (backend, tensors) = (trainer.network.backend.clone(), SafeTensors::deserialize(bytes).map_err(damaged)?);
        let slots = trainer.memory();
        let names = (0..slots.len()).map(|at| at.to_string()).chain([BEST.into()]);
        let stored: Vec<&[u8]> =
            names.map(|name| Ok(tensors.tensor(&name).map_err(damaged)?.data())).collect::<Result<_, Error>>()?;
        if file::digest(stored.iter().copied()) != header.contents {
            return Err(damaged("its checksum is wrong"));
        }
        for (slot, bytes) in slots.into_iter().zip(&stored) {
            slot.set(&backend, &bytemuck::pod_collect_to_vec(bytes))
                .ok_or_else(|| damaged("a tensor has the wrong size"))?;
        }
        monitor.best = stored.last().filter(|best| !best.is_empty()).map(|best| file::decode(best)).transpose()?;
        (trainer.updates, monitor.history) = (header.updates, header.history);
        Ok(())
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Checkpoint(format!("the checkpoint is damaged: {cause}"))
}
