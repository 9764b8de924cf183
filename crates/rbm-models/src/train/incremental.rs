//! Training on batches that the caller brings one at a time.

use std::sync::Arc;

use rbm_core::Backend;

use super::divergence::{check_growth, magnitudes};
use super::{History, Job, Trained, Trainer};
use crate::{Amount, Error, Schedule, Settings};

/// What one [`update_once`] hands to the next, besides the model. It starts out as the default.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// The number of updates so far.
    pub updates: u64,
    /// The size of the first batch, from which defaults such as the number of chains follow.
    pub first_rows: usize,
    /// The persistent chains, and what the optimiser remembers.
    pub values: Vec<Vec<f32>>,
}

/// Makes one update from all of the job's rows. The settings that speak of epochs have no effect.
pub fn update_once<B: Backend>(backend: Arc<B>, job: &Job, memory: &mut Memory) -> Result<Trained, Error> {
    let first_rows = if memory.updates == 0 { job.examples.features.rows } else { memory.first_rows };
    let mut settings = Settings {
        epochs: Some(1),
        batch_size: job.settings.batch_size.or(Some(first_rows)),
        schedule: Some(Schedule::Constant),
        validation: Some(Amount::Count(0)),
        anneal_time: None,
        average: None,
        holdout: None,
        patience: None,
        initial_momentum: None,
        momentum_from: None,
        ..job.settings.clone()
    };
    if job.initial.is_some() {
        (settings.initial_weights, settings.initial_scale) = (None, None);
        (settings.initial_biases, settings.initial_hidden_bias) = (None, None);
    }
    let mut trainer = Trainer::with_batches(Arc::clone(&backend), &Job { settings: &settings, ..*job }, true)?;
    let team = trainer.team;
    let before = magnitudes(&trainer.network);
    // Other settings may call for other memory, which then starts afresh.
    let slots = trainer.memory_besides_the_model();
    if slots.iter().map(|slot| slot.len(&backend)).eq(memory.values.iter().map(Vec::len)) {
        slots.into_iter().zip(&memory.values).for_each(|(slot, values)| slot.set(&backend, values).expect("it fits"));
    }
    trainer.updates = memory.updates;
    backend.cpu().enter(|| trainer.step());
    check_growth(&trainer, before, 1)?;
    let values = trainer.memory_besides_the_model().iter().map(|slot| slot.get(&backend, team)).collect();
    *memory = Memory { updates: trainer.updates, first_rows, values };
    Ok(Trained {
        rbm: trainer.model(),
        noise: trainer.noise.as_ref().map(|noise| noise.scales(&backend, false)),
        settings: trainer.plan.settings().clone(),
        history: History::default(),
    })
}
