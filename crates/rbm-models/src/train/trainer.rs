use std::ops::Range;
use std::sync::Arc;

use rbm_core::{Backend, Form, Key, Method, Unit, Write};

use super::Job;
use super::centering::Centering;
use super::feed::Feed;
use super::gradient::{Gradient, Scratch};
use super::memory::add_memory;
use super::noise::Noise;
use super::objectives::{Batch, Rows};
use super::samplers::Persistent;
use super::split::{Order, Split};
use super::start::{BaseRates, initial_model, row_size};
use super::team::Team;
use crate::defaults::Shape;
use crate::network::{FEATURES, Network};
use crate::{Error, Plan, Rbm};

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
}

impl Stream {
    pub(super) fn of(self, root: Key) -> Key {
        root.child(self as u64)
    }
}

/// The state of a training run, which advances one update at a time.
///
/// [`train`](super::train) drives it through the epochs, with validation and early stopping.
pub struct Trainer<'a, B: Backend> {
    pub(super) plan: Plan,
    pub(super) network: Network<B>,
    pub(super) split: Split<'a>,
    pub(super) key: Key,
    pub(super) updates: u64,
    pub(super) noise: Option<Noise<B>>,
    pub(super) team: Team<'a>,
    /// Whether this worker has asked for training to end, and whether all know that one has.
    halting: bool,
    pub(super) halted: bool,
    feed: Feed<'a, B>,
    pub(super) order: Order,
    unlabelled_order: Order,
    full_batch: Batch<B>,
    short_batch: Option<Batch<B>>,
    unlabelled_batch: Option<Batch<B>>,
    pub(super) persistent: Option<Persistent<B>>,
    pub(super) centering: Option<Centering<B>>,
    scratch: Scratch<B>,
    /// Σ (x⁰ − mean of xᵏ)² by column, since the monitor last took it.
    pub(super) squared_errors: B::Matrix,
    /// In a team, those of one batch, until they are summed.
    new_errors: Option<B::Matrix>,
}

impl<'a, B: Backend> Trainer<'a, B> {
    /// Checks the job, fills in its defaults, and allocates all that training needs.
    pub fn new(backend: Arc<B>, job: &Job<'a>) -> Result<Self, Error> {
        Self::with_batches(backend, job, false)
    }

    /// The same, and with `whole` all the rows are one batch, whatever the batch size.
    pub(super) fn with_batches(backend: Arc<B>, job: &Job<'a>, whole: bool) -> Result<Self, Error> {
        job.settings.check()?;
        job.initial.map_or(Ok(()), Rbm::check).map_err(Error::Data)?;
        let (mut settings, key) = (job.settings.clone(), Key::new(job.settings.seed.unwrap_or(0)));
        let split = Split::new(job, &mut settings, Stream::Split.of(key))?;
        let rows = &split.training.rows;
        let (data, (nonzeros, square_norm)) = (&job.examples.features, row_size(&job.examples.features, rows));
        let shape = Shape {
            nonzeros,
            square_norm,
            standardized: job.noise.is_some() && job.layer.has(Unit::Gaussian),
            rows: rows.len(),
            unlabelled_rows: split.unlabelled.len(),
            validation_rows: split.validation.rows.len(),
            visible: job.layer.width(),
            units: job.layer.units(),
            classes: job.classes,
            gaussian: job.layer.has(Unit::Gaussian),
            initial_hidden: job.initial.map(Rbm::hidden),
        };
        let plan = Plan::new(settings, &shape, whole)?;
        let (feed, team) = (Feed::new(job), Team(job.workers.filter(|workers| workers.count() > 1)));
        let parts: Vec<_> = feed.parts().collect();
        let rates: Vec<_> = parts
            .iter()
            .filter(|_| plan.settings().is_generative() || !data.incomplete.is_empty())
            .map(|data| BaseRates::new(backend.cpu(), data, rows))
            .collect();
        let mut network = Network::new(backend, &initial_model(job, &plan, &rates, Stream::Weights.of(key))?);
        let floor = plan.settings().noise_floor.filter(|&floor| floor < 1.0);
        let mut noise = job.noise.zip(floor).map(|(scales, floor)| Noise::new(&*network.backend, job, floor, scales));
        let method = plan.rule(0).method;
        add_memory(&mut network, &mut noise, [method != Method::Plain, matches!(method, Method::Adam { .. }), false]);

        let (backend, short_rows) = (&*network.backend, rows.len() % plan.batch_size);
        let unlabelled_batch =
            || Batch::generative(&network, &plan, data, team.share(plan.unlabelled_batch_size), plan.unlabelled_weight);
        let persistent =
            |count| Persistent::new(&network, &plan, team.share(count), &parts, rows, Stream::FirstChains.of(key));
        Ok(Self {
            full_batch: Batch::new(&network, &plan, data, team.share(plan.batch_size)),
            short_batch: (short_rows > 0).then(|| Batch::new(&network, &plan, data, team.share(short_rows))),
            unlabelled_batch: (plan.unlabelled_weight > 0.0).then(unlabelled_batch),
            persistent: plan.settings().chains.map(persistent),
            centering: (plan.settings().centered == Some(true)).then(|| Centering::new(&network, &rates)),
            feed: feed.open(backend, noise.as_ref().map(|noise| noise.rescaled(data, &vec![1.0; data.columns]))),
            scratch: Scratch::new(&network),
            squared_errors: backend.zeros(1, shape.visible),
            new_errors: team.0.map(|_| backend.zeros(1, shape.visible)),
            order: Order::default(),
            unlabelled_order: Order::default(),
            updates: 0,
            halting: false,
            halted: false,
            noise,
            plan,
            network,
            split,
            key,
            team,
        })
    }

    /// The parameters as they are now.
    pub fn model(&self) -> Rbm {
        self.network.download(false)
    }

    /// Makes one update, on the next batch.
    pub fn step(&mut self) {
        self.start_averaging_by(self.updates + 1);
        let rows = self.next_rows();
        let is_short = rows.len() < self.plan.batch_size;
        self.run_phases(rows, is_short);
        self.ascend(is_short);
        self.updates += 1;
        self.visit_overlooked_row();
    }

    /// Passes the batches up, and runs the chains.
    fn run_phases(&mut self, rows: Range<usize>, is_short: bool) {
        let unlabelled_rows = self.next_unlabelled_rows();
        let (network, plan, key) = (&self.network, &self.plan, Stream::Update.of(self.key).child(self.updates));
        let (feed, noise) = (&self.feed, self.noise.as_ref().map(|noise| &noise.logarithms.value));
        let (numbers, next) = self.order.rows[rows.start..].split_at(rows.len());
        let batch = self.short_batch.as_mut().filter(|_| is_short).unwrap_or(&mut self.full_batch);
        batch.run(network, plan, Rows { feed, numbers, next, labelled: true, noise }, key.child(0));
        if let Some(contrast) = &batch.contrast {
            let errors = self.new_errors.as_mut().unwrap_or(&mut self.squared_errors);
            network.backend.add_squared_differences(errors, batch.visible[FEATURES].plain(), contrast.reconstruction());
        }
        if let Some(batch) = &mut self.unlabelled_batch {
            batch.run(
                network,
                plan,
                Rows { feed, numbers: &unlabelled_rows, next: &[], labelled: false, noise },
                key.child(1),
            );
        }
        if let Some(persistent) = &mut self.persistent {
            persistent.run(network, plan, self.updates, key.child(2));
        }
    }

    /// Sums what the phases add to the gradient, over the whole team, and takes a step.
    fn ascend(&mut self, is_short: bool) {
        let (network, plan, team) = (&self.network, &self.plan, self.team);
        let (backend, rule) = (&*network.backend, plan.rule(self.updates));
        let batch = self.short_batch.as_ref().filter(|_| is_short).unwrap_or(&self.full_batch);
        let batches = || [batch].into_iter().chain(&self.unlabelled_batch);
        let contrasts = || batches().filter_map(|batch| batch.negative_statistics(plan));
        let persistent =
            self.persistent.as_ref().map(|chains| chains.statistics(-plan.generative_weight - plan.unlabelled_weight));
        let mut gradient = Gradient::new(network.parts.len());
        batches().for_each(|batch| batch.add_to(&mut gradient));
        contrasts().chain(persistent).for_each(|phase| gradient.add(&phase));
        gradient.sum_biases(backend, &mut self.scratch);
        if let Some(centering) = &mut self.centering
            && let Some((data, rows)) = batches().find_map(|batch| Some((batch.statistics()?, batch.rows())))
        {
            centering.before_step(network, &data, rows, team);
        }
        if let Some(noise) = &mut self.noise {
            noise.observe(network, batches().filter_map(Batch::statistics).chain(contrasts()));
        }

        let sums = self.scratch.biases().chain(self.noise.as_mut().map(|noise| &mut noise.gradient));
        self.halted = team.sum_matrices(backend, sums.chain(&mut self.new_errors), self.halting);
        if let Some(errors) = &mut self.new_errors {
            backend.add_scaled(&mut self.squared_errors, Write::Add, 1.0, errors);
            backend.scale(errors, 0.0);
        }
        if let Some(noise) = &mut self.noise {
            noise.ascend(backend, rule);
        }
        gradient.ascend(&mut self.network, rule, plan.settings(), self.centering.as_mut(), &mut self.scratch, team);
    }

    /// A team learns of it in the next update, so that all halt after the same one.
    pub(super) fn ask_to_halt(&mut self) {
        self.halting = true;
        self.halted |= self.team.0.is_none();
    }

    /// The next batch's place in this epoch's order.
    fn next_rows(&mut self) -> Range<usize> {
        let per_epoch = self.plan.updates_per_epoch as u64;
        let first = (self.updates % per_epoch) as usize * self.plan.batch_size;
        let order =
            self.order.of_round(&self.split.training.rows, self.updates / per_epoch, Stream::Order.of(self.key));
        first..order.len().min(first + self.plan.batch_size)
    }

    /// The unlabelled rows go round at their own pace, a full batch for each update.
    fn next_unlabelled_rows(&mut self) -> Vec<usize> {
        let (rows, key) = (&self.split.unlabelled, Stream::UnlabelledOrder.of(self.key));
        let (count, size) = (
            rows.len() as u64,
            if self.unlabelled_batch.is_some() { self.plan.unlabelled_batch_size as u64 } else { 0 },
        );
        let next = |seen: u64| self.unlabelled_order.of_round(rows, seen / count, key)[(seen % count) as usize];
        (self.updates * size..(self.updates + 1) * size).map(next).collect()
    }

    /// The mean reconstruction error of the epoch just ended, if its chains started from the data.
    pub(super) fn take_reconstruction_error(&mut self) -> Option<f64> {
        self.full_batch.contrast.as_ref()?;
        let backend = &*self.network.backend;
        let scales = self.noise.iter().flat_map(|noise| noise.scales(backend, false)).chain(std::iter::repeat(1.0));
        let total: f64 = backend
            .download(&self.squared_errors)
            .into_iter()
            .zip(scales)
            .map(|(error, scale)| f64::from(error * scale * scale))
            .sum();
        backend.scale(&mut self.squared_errors, 0.0);
        Some(total / self.split.training.rows.len() as f64)
    }
}
