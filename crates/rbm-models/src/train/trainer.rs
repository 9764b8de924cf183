use std::sync::Arc;

use rbm_core::{Backend, Dataset, Form, Key, Method, Parameter, Unit};

use super::Job;
use super::centering::Centering;
use super::checkpoint::Slot;
use super::gradient::{Gradient, Scratch};
use super::noise::Noise;
use super::objectives::Batch;
use super::samplers::Persistent;
use super::split::{OneHot, Order, Split};
use super::start::{BaseRates, initial_model, row_size};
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
    labels: OneHot,
    order: Order,
    unlabelled_order: Order,
    full_batch: Batch<B>,
    short_batch: Option<Batch<B>>,
    unlabelled_batch: Option<Batch<B>>,
    persistent: Option<Persistent<B>>,
    centering: Option<Centering<B>>,
    scratch: Scratch<B>,
    /// Σ (x⁰ − mean of xᵏ)² by column, since the monitor last took it.
    squared_errors: B::Matrix,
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
        let labels = OneHot::new(job.examples.labels, job.classes);
        let parts = &[job.examples.features, labels.dataset()][..1 + usize::from(job.classes > 0)];
        let rates: Vec<_> = parts
            .iter()
            .filter(|_| plan.settings().is_generative() || !data.incomplete.is_empty())
            .map(|data| BaseRates::new(data, rows))
            .collect();
        let mut network = Network::new(backend, &initial_model(job, &plan, &rates, Stream::Weights.of(key))?);
        let method = plan.rule(0).method;
        add_memory(&mut network, [method != Method::Plain, matches!(method, Method::Adam { .. }), false]);

        let short_rows = rows.len() % plan.batch_size;
        let unlabelled_batch =
            || Batch::generative(&network, &plan, data, plan.unlabelled_batch_size, plan.unlabelled_weight);
        Ok(Self {
            full_batch: Batch::new(&network, &plan, data, plan.batch_size),
            short_batch: (short_rows > 0).then(|| Batch::new(&network, &plan, data, short_rows)),
            unlabelled_batch: (plan.unlabelled_weight > 0.0).then(unlabelled_batch),
            persistent: Persistent::new(&network, &plan, parts, rows, Stream::FirstChains.of(key)),
            centering: (plan.settings().centered == Some(true)).then(|| Centering::new(&network, &rates)),
            scratch: Scratch::new(&network),
            squared_errors: network.backend.zeros(1, shape.visible),
            order: Order::default(),
            unlabelled_order: Order::default(),
            noise: job
                .noise
                .filter(|_| plan.settings().noise_floor.is_some_and(|floor| floor < 1.0))
                .map(|noise| Noise::new(job, &plan, noise)),
            updates: 0,
            plan,
            network,
            split,
            key,
            labels,
        })
    }

    /// The parameters as they are now.
    pub fn model(&self) -> Rbm {
        self.network.download(false)
    }

    /// Makes one update, on the next batch.
    pub fn step(&mut self) {
        self.start_averaging_by(self.updates + 1);
        let (rows, unlabelled_rows) = (self.next_rows(), self.next_unlabelled_rows());
        let (network, plan, key) = (&self.network, &self.plan, Stream::Update.of(self.key).child(self.updates));
        let features = self.split.training.examples.features;
        let parts = [
            Dataset { scaling: self.noise.as_mut().map(Noise::scaling).or(features.scaling), ..features },
            self.labels.dataset(),
        ];
        let batch = self.short_batch.as_mut().filter(|_| rows.len() < plan.batch_size).unwrap_or(&mut self.full_batch);
        let later = &self.order.rows[rows.end..];
        network.backend.anticipate(&features, &later[..later.len().min(plan.batch_size)]);
        batch.run(network, plan, &parts, &self.order.rows[rows], key.child(0));
        if let Some(contrast) = &batch.contrast {
            network.backend.add_squared_differences(
                &mut self.squared_errors,
                batch.visible[FEATURES].plain(),
                contrast.reconstruction(),
            );
        }
        if let Some(batch) = &mut self.unlabelled_batch {
            batch.run(network, plan, &parts[..1], &unlabelled_rows, key.child(1));
        }
        if let Some(persistent) = &mut self.persistent {
            persistent.run(network, plan, self.updates, key.child(2));
        }

        let batches = || [&*batch].into_iter().chain(&self.unlabelled_batch);
        let persistent =
            self.persistent.as_ref().map(|chains| chains.statistics(-plan.generative_weight - plan.unlabelled_weight));
        let mut gradient = Gradient::new(network.parts.len());
        batches().for_each(|batch| batch.add_to(&mut gradient));
        batches()
            .filter_map(|batch| batch.negative_statistics(plan))
            .chain(persistent)
            .for_each(|phase| gradient.add(&phase));
        let (rule, mut positive) = (plan.rule(self.updates), batches().filter_map(Batch::statistics).peekable());
        if let Some((centering, data)) = self.centering.as_mut().zip(positive.peek()) {
            centering.before_step(network, data);
        }
        if let Some(noise) = &mut self.noise {
            noise.ascend(network, positive.chain(batches().filter_map(|batch| batch.negative_statistics(plan))), rule);
        }
        gradient.ascend(&mut self.network, rule, plan.settings(), self.centering.as_mut(), &mut self.scratch);
        self.updates += 1;
    }

    /// Makes room for the running means if any of the first so many updates joins them.
    pub(super) fn start_averaging_by(&mut self, updates: u64) {
        if updates > self.plan.average_from()
            && self.plan.settings().average > Some(0)
            && self.network.hidden_bias.mean.is_none()
        {
            add_memory(&mut self.network, [false, false, true]);
            if let Some(Noise { logarithms, .. }) = &mut self.noise {
                logarithms.mean = Some(logarithms.value.clone());
            }
        }
    }

    /// The next batch's place in this epoch's order.
    fn next_rows(&mut self) -> std::ops::Range<usize> {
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

    /// All that one update hands to the next, besides its number.
    pub(super) fn memory(&mut self) -> Vec<Slot<'_, B>> {
        self.slots(0)
    }

    pub(super) fn memory_besides_the_model(&mut self) -> Vec<Slot<'_, B>> {
        self.slots(1)
    }

    /// Leaves out so many of the parts of each parameter, of which the value is the first.
    fn slots(&mut self, skipped: usize) -> Vec<Slot<'_, B>> {
        let mut slots = vec![Slot::Matrix(&mut self.squared_errors)];
        for part in &mut self.network.parts {
            slots.extend(part.weights.as_mut().into_iter().skip(skipped).map(Slot::Weights));
            slots.extend(part.bias.as_mut().into_iter().skip(skipped).map(Slot::Matrix));
        }
        slots.extend(self.network.hidden_bias.as_mut().into_iter().skip(skipped).map(Slot::Matrix));
        slots.extend(self.persistent.iter_mut().flat_map(Persistent::memory).map(Slot::States));
        slots.extend(self.centering.iter_mut().flat_map(Centering::memory).map(Slot::States));
        let noise = self.noise.iter_mut().flat_map(|noise| noise.logarithms.as_mut().into_iter().skip(skipped));
        slots.extend(noise.map(Slot::Host));
        slots
    }

    /// The mean reconstruction error of the epoch just ended, if its chains started from the data.
    pub(super) fn take_reconstruction_error(&mut self) -> Option<f64> {
        self.full_batch.contrast.as_ref()?;
        let backend = &*self.network.backend;
        let scales = self.noise.iter().flat_map(|noise| noise.scales(false)).chain(std::iter::repeat(1.0));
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

/// Gives every parameter the chosen ones of: a velocity, a mean square, a running mean.
fn add_memory<B: Backend>(network: &mut Network<B>, chosen: [bool; 3]) {
    fn add<T>(parameter: &mut Parameter<T>, chosen: [bool; 3], zeros: impl Fn() -> T) {
        let slots = [&mut parameter.velocity, &mut parameter.square, &mut parameter.mean];
        slots.into_iter().zip(chosen).filter(|&(_, chosen)| chosen).for_each(|(slot, _)| *slot = Some(zeros()));
    }
    let (backend, hidden) = (&*network.backend, network.hidden.width());
    for part in &mut network.parts {
        add(&mut part.weights, chosen, || backend.zeros(part.layer.width(), hidden).into());
        add(&mut part.bias, chosen, || backend.zeros(1, part.layer.width()));
    }
    add(&mut network.hidden_bias, chosen, || backend.zeros(1, hidden));
}
