//! Turns a job into a plan, and the rows that it applies to.

use rbm_core::{Dataset, Key};

use super::job::{Job, Stream};
use super::split::{Split, Subset};
use crate::error::Error;
use crate::model::base_rates::{BaseRates, spread, visit_rows};
use crate::model::parameters::Visible;
use crate::model::rbm::Rbm;
use crate::settings::defaults;
use crate::settings::fields::Settings;
use crate::settings::ladder::Ladder;
use crate::settings::plan::Plan;
use crate::settings::shape::Shape;

/// Rows enough to tell their usual size.
const ROWS_FOR_SIZE: usize = 100;
/// A trial holds out one of so many parts of the rows, and is judged on at most so many.
const TRIAL_PARTS: usize = 5;
const TRIAL_ROWS: usize = 1000;

/// A job that has been checked.
pub(super) struct Setup<'a> {
    pub plan: Plan,
    pub split: Split<'a>,
    /// The root of the run's random numbers.
    pub key: Key,
    /// In a stream of batches, the base rates of the earlier ones.
    pub earlier_rates: Option<Visible<BaseRates>>,
}

/// The mean number of a row's states that are not zero, and the mean sum of their squares.
fn row_size(data: &Dataset, rows: &[usize]) -> [f32; 2] {
    let rows = spread(rows, ROWS_FOR_SIZE, 1);
    let mut nonzeros = 0.0;
    let mut squares = 0.0;
    visit_rows(data, &rows, |_, states| {
        for state in states.iter().filter(|state| state.abs() > 0.0) {
            nonzeros += 1.0;
            squares += state * state;
        }
    });
    [nonzeros, squares].map(|total| total / rows.len() as f32)
}

impl<'a> Setup<'a> {
    /// Fills in the job's defaults, and gives the ladder of any trial that they call for.
    pub(super) fn new(job: &Job<'a>) -> Result<(Self, Option<Ladder>), Error> {
        let mut ladder = None;
        let setup = Self::with(job, job.settings.clone(), |given, shape| {
            let completed = defaults::complete(given.clone(), shape);
            ladder = defaults::trial(&given, &completed, shape);
            Plan::new(completed, shape, false)
        })?;
        Ok((setup, ladder))
    }

    /// The trial of this run. Unless there are validation rows, it holds out some of its own.
    pub(super) fn trial(mut self, ladder: Ladder) -> Self {
        let Split { training, validation, .. } = &mut self.split;
        if validation.rows.is_empty() {
            let rows = training.hold_out(training.rows.len() / TRIAL_PARTS, Stream::Trial.of(self.key));
            *validation = Subset { examples: training.examples, rows }.unweighted(Stream::Weighting.of(self.key));
        }
        validation.rows = spread(&validation.rows, TRIAL_ROWS, 1);
        Self { plan: self.plan.trial(ladder, self.split.training.rows.len()), ..self }
    }

    /// With the complete settings of a checkpoint, which no default adds to.
    pub(super) fn resumed(job: &Job<'a>, settings: Settings) -> Result<Self, Error> {
        Self::with(job, settings, |settings, shape| Plan::new(settings, shape, false))
    }

    /// Divides the rows, and lets `plan` go on from the settings and the shape of the data.
    pub(super) fn with(
        job: &Job<'a>,
        mut settings: Settings,
        plan: impl FnOnce(Settings, &Shape) -> Result<Plan, Error>,
    ) -> Result<Self, Error> {
        settings.check()?;
        job.initial.map_or(Ok(()), Rbm::check).map_err(Error::Data)?;
        let is_stack = job.initial.is_some_and(|initial| !initial.stack.is_empty());
        if is_stack && !(settings.is_fine_tuning() && job.initial.is_some_and(|initial| initial.stack.is_fine_tuned()))
        {
            return Err(Error::Data("a stack cannot be trained on a stream of batches".into()));
        }
        let key = Key::new(settings.seed.unwrap_or(0));
        let split = Split::new(job, &mut settings, Stream::Split.of(key))?;
        let [nonzeros, square_norm] = row_size(&job.examples.features, &split.training.rows);
        let ordinal = job.ordinal.iter().filter(|bins| bins.first < job.layer.width());
        let shape = Shape {
            nonzeros,
            square_norm,
            standardized: job.standardized && !job.layer.is_discrete(),
            rows: split.training.rows.len(),
            unlabelled_rows: split.unlabelled.rows.len(),
            validation_rows: split.validation.rows.len(),
            visible: job.layer.width(),
            units: job.layer.units(),
            ordinal_units: ordinal.clone().count(),
            inputs: job.layer.width() + ordinal.clone().map(|bins| bins.basis().len()).sum::<usize>()
                - ordinal.map(|bins| bins.means.len()).sum::<usize>(),
            is_regression: job.ordinal.iter().any(|bins| bins.first >= job.layer.width()),
            sequences: job.sequences,
            classes: job.classes,
            gaussian: !job.layer.is_discrete(),
            initial: job.initial.map(|initial| (initial.hidden(), initial.hidden_unit)),
            is_stack,
            is_stream: false,
            layers: job.initial.map_or(1, |initial| initial.layers().count()),
            widest: job.initial.into_iter().flat_map(Rbm::layers).map(Rbm::hidden).max().unwrap_or(0),
        };
        Ok(Self { plan: plan(settings, &shape)?, split, key, earlier_rates: None })
    }
}
