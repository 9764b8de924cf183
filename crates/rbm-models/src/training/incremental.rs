//! Training on batches that the caller brings one at a time.

use std::sync::Arc;

use rbm_core::Backend;
use serde::{Deserialize, Serialize};

use super::divergence::Magnitudes;
use super::history::History;
use super::job::{Job, Trained};
use super::setup::Setup;
use super::trainer::Trainer;
use crate::error::Error;
use crate::model::base_rates::{BaseRates, visit_rows};
use crate::model::parameters::Visible;
use crate::settings::choices::{Amount, Schedule};
use crate::settings::defaults;
use crate::settings::fields::Settings;
use crate::settings::plan::Plan;
use crate::settings::shape::Shape;

/// A value this many standard deviations from its column's mean would swamp the running means for good.
const FARTHEST_VALUE: f32 = 2000.0;

/// What one [`update_once`] hands to the next, besides the model. It starts out as the default.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// The number of updates so far.
    pub updates: u64,
    /// The size of the first batch, from which defaults such as the number of chains follow.
    pub first_rows: usize,
    /// The persistent chains, and what the optimiser remembers.
    pub values: Vec<Vec<f32>>,
    /// What is known of the batches so far.
    pub summary: StreamSummary,
}

/// What is known of the batches of a stream.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StreamSummary {
    /// The first batch's mean count of states that are not zero, and mean sum of their squares.
    first_row_size: Option<[f32; 2]>,
    /// The means of the columns over every batch.
    rates: Option<Visible<BaseRates>>,
}

/// Refuses a batch with a value that would do lasting harm.
fn check_range(job: &Job) -> Result<(), Error> {
    let data = &job.examples.features;
    let sigma = job.initial.and_then(|initial| initial.sigma()).unwrap_or_else(|| vec![1.0; data.columns]);
    let mut farthest = None;
    visit_rows(data, &Vec::from_iter(0..data.rows), |row, states| {
        let is_far = states.iter().zip(&sigma).any(|(state, sigma)| (state * sigma).abs() > FARTHEST_VALUE);
        farthest = farthest.or(is_far.then_some(row + 1));
    });
    farthest.map_or(Ok(()), |row| {
        Err(Error::Data(format!(
            "row {row} has a value over {FARTHEST_VALUE} standard deviations from its column's mean"
        )))
    })
}

/// The job's settings, without those that speak of epochs or of a start that is past.
fn settings_of_one_update(job: &Job, first_rows: usize) -> Settings {
    let settings = Settings {
        epochs: Some(1),
        batch_size: job.settings.batch_size.or(Some(first_rows)),
        schedule: Some(Schedule::Constant),
        validation: Some(Amount::Count(0)),
        anneal_time: None,
        l1_ramp: None,
        average: None,
        holdout: None,
        patience: None,
        initial_momentum: None,
        momentum_from: None,
        ..job.settings.clone()
    };
    match job.initial {
        Some(_) => Settings {
            initial_weights: None,
            initial_scale: None,
            initial_biases: None,
            initial_hidden_bias: None,
            ..settings
        },
        None => settings,
    }
}

/// Makes one update from all of the job's rows. The settings that speak of epochs have no effect, and the defaults are
/// those of the first batch. If it fails, `memory` stays as it was.
pub fn update_once<B: Backend>(backend: Arc<B>, job: &Job, memory: &mut Memory) -> Result<Trained, Error> {
    let first_rows = if memory.updates == 0 { job.examples.features.rows } else { memory.first_rows };
    let mut first_row_size = memory.summary.first_row_size;
    let mut setup = Setup::with(job, settings_of_one_update(job, first_rows), |settings, shape| {
        let [nonzeros, square_norm] = *first_row_size.get_or_insert([shape.nonzeros, shape.square_norm]);
        let first_shape = Shape { rows: first_rows.max(1), nonzeros, square_norm, is_stream: true, ..*shape };
        Plan::new(defaults::complete(settings, &first_shape), shape, true)
    })?;
    if job.standardized {
        check_range(job)?;
    }
    setup.earlier_rates = memory.summary.rates.clone();
    let mut trainer = Trainer::from_setup(Arc::clone(&backend), job, None, setup)?;
    let team = trainer.team;
    let before = Magnitudes::of(&trainer.network);
    // Other settings may call for other memory, which then starts afresh.
    let slots: Vec<_> = trainer.slots().into_iter().filter(|slot| !slot.is_model).collect();
    if slots.iter().map(|slot| slot.len(&backend)).eq(memory.values.iter().map(Vec::len)) {
        slots.into_iter().zip(&memory.values).for_each(|(slot, values)| slot.set(&backend, values));
    }
    trainer.updates = memory.updates;
    backend.cpu().enter(|| trainer.update())?;
    before.check_growth(&trainer.network, &trainer.plan, 1)?;
    let values = trainer.slots().iter().filter(|slot| !slot.is_model).map(|slot| slot.get(&backend, team)).collect();
    let rbm = trainer.model()?;
    let summary = StreamSummary { first_row_size, rates: trainer.rates.take() };
    *memory = Memory { updates: trainer.updates, first_rows, values, summary };
    Ok(Trained { rbm, settings: trainer.plan.settings().clone(), history: History::default() })
}
