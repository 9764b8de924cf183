use std::sync::Arc;

use rbm_core::{Backend, Dataset, Form, Key, Method, Parameter, Unit};

use super::Job;
use super::centering::Centering;
use super::gradient::{Gradient, Scratch, Statistics};
use super::objectives::Batch;
use super::samplers::Persistent;
use super::split::{OneHot, Split, shuffled};
use super::start::{BaseRates, initial_model};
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
    labels: OneHot,
    /// This epoch's order of the training rows, and of the unlabelled ones.
    order: Vec<usize>,
    unlabelled_order: Vec<usize>,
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
        job.settings.check()?;
        job.initial.map_or(Ok(()), Rbm::check).map_err(Error::Data)?;
        let (mut settings, key) = (job.settings.clone(), Key::new(job.settings.seed.unwrap_or(0)));
        let split = Split::new(job, &mut settings, Stream::Split.of(key))?;
        let rows = &split.training.rows;
        let shape = Shape {
            rows: rows.len(),
            unlabelled_rows: split.unlabelled.len(),
            validation_rows: split.validation.rows.len(),
            visible: job.layer.width(),
            classes: job.classes,
            gaussian: job.layer.has(Unit::Gaussian),
            initial_hidden: job.initial.map(Rbm::hidden),
        };
        let plan = Plan::new(settings, &shape)?;
        let labels = OneHot::new(job.examples.labels, job.classes);
        let parts = &[job.examples.features, labels.dataset()][..1 + usize::from(job.classes > 0)];
        let rates: Vec<_> =
            parts.iter().filter(|_| plan.settings().is_generative()).map(|data| BaseRates::new(data, rows)).collect();
        let mut network = Network::new(backend, &initial_model(job, &plan, &rates, Stream::Weights.of(key))?);
        let method = plan.rule(0).method;
        add_memory(&mut network, [method != Method::Plain, matches!(method, Method::Adam { .. }), false]);

        let (short_rows, first_chains) = (rows.len() % plan.batch_size, Stream::FirstChains.of(key));
        let unlabelled_batch = || Batch::generative(&network, &plan, plan.batch_size, plan.unlabelled_weight);
        Ok(Self {
            full_batch: Batch::new(&network, &plan, plan.batch_size),
            short_batch: (short_rows > 0).then(|| Batch::new(&network, &plan, short_rows)),
            unlabelled_batch: (plan.unlabelled_weight > 0.0).then(unlabelled_batch),
            persistent: Persistent::new(&network, &plan, parts, &shuffled(rows, first_chains), first_chains),
            centering: (plan.settings().centered == Some(true)).then(|| Centering::new(&network, &rates)),
            scratch: Scratch::new(&network),
            squared_errors: network.backend.zeros(1, shape.visible),
            order: Vec::new(),
            unlabelled_order: Vec::new(),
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
        if self.updates == self.plan.average_from() && self.plan.settings().average > Some(0) {
            add_memory(&mut self.network, [false, false, true]);
        }
        let (rows, unlabelled_rows) = (self.next_rows(), self.next_unlabelled_rows());
        let (network, plan, key) = (&self.network, &self.plan, Stream::Update.of(self.key).child(self.updates));
        let parts: [Dataset; 2] = [self.split.training.examples.features, self.labels.dataset()];
        let batch = self.short_batch.as_mut().filter(|_| rows.len() < plan.batch_size).unwrap_or(&mut self.full_batch);
        batch.run(network, plan, &parts, &self.order[rows], key.child(0));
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
            persistent.run(network, plan, key.child(2));
        }

        let batches = || [&*batch].into_iter().chain(&self.unlabelled_batch);
        let persistent =
            self.persistent.as_ref().map(|chains| chains.statistics(-plan.generative_weight - plan.unlabelled_weight));
        let negative: Vec<Statistics<B>> =
            batches().filter_map(|batch| batch.negative_statistics(plan)).chain(persistent).collect();
        let mut gradient = Gradient::new(network.parts.len());
        batches().for_each(|batch| batch.add_to(&mut gradient));
        negative.iter().for_each(|phase| gradient.add(phase));
        if let Some(centering) = &mut self.centering {
            let phases: Vec<_> = batches().filter_map(Batch::statistics).chain(negative).collect();
            centering.add_to(&mut gradient, &network.backend, &phases);
        }
        gradient.ascend(&mut self.network, plan.rule(self.updates), plan.settings(), &mut self.scratch);
        self.updates += 1;
    }

    /// The next batch's place in `order`, which is shuffled anew for each epoch.
    fn next_rows(&mut self) -> std::ops::Range<usize> {
        let per_epoch = self.plan.updates_per_epoch as u64;
        let first = (self.updates % per_epoch) as usize * self.plan.batch_size;
        if first == 0 {
            self.order =
                shuffled(&self.split.training.rows, Stream::Order.of(self.key).child(self.updates / per_epoch));
        }
        first..self.order.len().min(first + self.plan.batch_size)
    }

    /// The unlabelled rows go round at their own pace, a full batch for each update.
    fn next_unlabelled_rows(&mut self) -> Vec<usize> {
        let (count, size) = (
            self.split.unlabelled.len() as u64,
            if self.unlabelled_batch.is_some() { self.plan.batch_size as u64 } else { 0 },
        );
        let next = |seen: u64| {
            if seen.is_multiple_of(count) {
                self.unlabelled_order =
                    shuffled(&self.split.unlabelled, Stream::UnlabelledOrder.of(self.key).child(seen / count));
            }
            self.unlabelled_order[(seen % count) as usize]
        };
        (self.updates * size..(self.updates + 1) * size).map(next).collect()
    }

    /// The mean reconstruction error of the epoch just ended, if its chains started from the data.
    pub(super) fn take_reconstruction_error(&mut self) -> Option<f64> {
        self.full_batch.contrast.as_ref()?;
        let backend = &*self.network.backend;
        let total: f64 = backend.download(&self.squared_errors).into_iter().map(f64::from).sum();
        backend.scale(&mut self.squared_errors, 0.0);
        Some(total / self.order.len() as f64)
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
