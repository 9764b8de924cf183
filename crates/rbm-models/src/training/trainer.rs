//! The state of a training run, and one update of it.

use std::ops::Range;
use std::sync::Arc;

use rbm_core::{Backend, BackendExt, ColumnTerm, Combine, Dataset, Form, Key, Write, stop};

use super::centering::Centering;
use super::feed::Feed;
use super::gradient::Gradient;
use super::job::{Job, Stream};
use super::memory::Slot;
use super::negative::phase::{FirstStates, NegativePhase, Progress};
use super::optimizer::{self, Optimizer};
use super::positive::{Batch, BatchKind, BatchRows, BatchShape};
use super::setup::Setup;
use super::sigma::SigmaLearning;
use super::split::{Order, Split};
use super::start::initial_model;
use super::team::{Requests, Team, Votes};
use super::{gauge, negative};
use crate::error::Error;
use crate::model::base_rates::BaseRates;
use crate::model::network::Network;
use crate::model::parameters::{Name, Visible};
use crate::model::rbm::Rbm;
use crate::settings::plan::{NegativePlan, Plan};

/// From so many multiplications in an update's chains, a request to stop drops the update in hand. A shorter one is
/// finished, and so needs no copy of its chains.
const LONG_UPDATE: f64 = 2e9;
/// The smallest sweep takes as long as about so many multiplications.
const SWEEP_OVERHEAD: f64 = 1e5;

/// The state of a training run, which advances one update at a time.
///
/// [`train`](crate::train) drives it through the epochs, with validation and early stopping.
pub struct Trainer<'a, B: Backend + 'a> {
    pub(super) plan: Plan,
    pub(super) network: Network<B>,
    pub(super) split: Split<'a>,
    pub(super) key: Key,
    pub(super) updates: u64,
    pub(super) team: Team<'a>,
    pub(super) votes: Votes,
    pub(super) rates: Option<Visible<BaseRates>>,
    pub(super) sigma: Option<SigmaLearning<B>>,
    feed: Feed<'a, B>,
    order: Order,
    unlabelled_order: Order,
    /// One of each kind that the run has.
    batches: Vec<Batch<B>>,
    negative: Option<Box<dyn NegativePhase<B> + 'a>>,
    /// If updates are long: room for the sampler's memory as it was before the update in hand.
    earlier_chains: Option<Vec<B::Matrix>>,
    centering: Option<Centering<B>>,
    optimizer: Optimizer<B>,
    /// Σ (x⁰ − mean of xᵏ)² by column, in this epoch.
    squared_errors: B::Matrix,
    /// In a team, the squared errors of one batch, until they are summed.
    new_errors: Option<B::Matrix>,
}

impl<'a, B: Backend + 'a> Trainer<'a, B> {
    /// Checks the job, fills in its defaults, and allocates all that training needs.
    pub fn new(backend: Arc<B>, job: &Job<'a>) -> Result<Self, Error> {
        Self::from_setup(backend, job, Setup::new(job)?)
    }

    pub(super) fn from_setup(backend: Arc<B>, job: &Job<'a>, setup: Setup<'a>) -> Result<Self, Error> {
        let Setup { plan, split, key, earlier_rates } = setup;
        let team = Team(job.workers.filter(|workers| workers.count() > 1));
        let data = &job.examples.features;
        let rows = &split.training.rows;
        let feed = Feed::new(job);
        let draws = plan.negative.is_some() || !data.incomplete.is_empty();
        let mut rates = draws.then(|| feed.parts().map(|_, data| BaseRates::new(backend.cpu(), data, rows)));
        if let Some((rates, earlier)) = rates.as_mut().zip(earlier_rates) {
            rates.iter_mut().zip(earlier.iter()).for_each(|((_, rates), (_, earlier))| rates.merge(earlier));
        }
        let mut network = Network::new(backend, &initial_model(job, &plan, rates.as_ref(), Stream::Weights.of(key))?);
        optimizer::add_memory(&mut network, &plan, false);

        let backend = &*network.backend;
        let first = FirstStates { data: feed.parts(), rows, key: Stream::FirstChains.of(key) };
        let sampler = |plan| stop::shield(|| negative::sampler(&network, plan, team, &first));
        let mut negative = plan.negative.map(sampler).transpose()?;
        let weights = ((data.columns + job.classes) * network.hidden()) as f64;
        let work = |chains: NegativePlan| {
            chains.steps as f64 * (chains.chains(plan.batch_size) as f64 * weights + SWEEP_OVERHEAD)
        };
        let room_for = |(states, _): (&mut B::States, _)| {
            let (rows, columns) = backend.shape(B::States::plain(states));
            backend.zeros(rows, columns)
        };
        let long_chains = negative.as_mut().filter(|_| plan.negative.map(work) >= Some(LONG_UPDATE));
        let is_centered = plan.negative.is_some_and(|negative| negative.is_centered);
        let sigma = plan.sigma_floor.map(|floor| SigmaLearning::new(&network, floor));
        let trainer = Self {
            earlier_chains: long_chains.map(|negative| negative.memory().into_iter().map(room_for).collect()),
            batches: batches(&network, &plan, rows.len(), team),
            centering: rates.as_ref().filter(|_| is_centered).map(|rates| Centering::new(&network, rates)),
            feed: feed.open(backend, sigma.as_ref().map(|sigma| sigma.rescaled(data, &vec![1.0; data.columns]))),
            optimizer: Optimizer::new(&network, &plan),
            squared_errors: backend.zeros(1, data.columns),
            new_errors: team.0.map(|_| backend.zeros(1, data.columns)),
            order: Order::default(),
            unlabelled_order: Order::default(),
            updates: 0,
            votes: Votes::default(),
            negative,
            rates,
            sigma,
            plan,
            network,
            split,
            key,
            team,
        };
        trainer.network.backend.status()?;
        Ok(trainer)
    }

    /// The parameters as they are now.
    pub fn model(&self) -> Result<Rbm, Error> {
        let rbm = self.network.download(false);
        self.network.backend.status()?;
        Ok(rbm)
    }

    /// Makes one update, on the next batch. It fails once the planned updates are done.
    pub fn step(&mut self) -> Result<(), Error> {
        if self.updates >= self.plan.updates() {
            return Err(Error::Data(format!("all {} planned updates are done: plan more epochs", self.updates)));
        }
        self.update()?;
        if std::mem::take(&mut self.votes.carried).halt { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Makes one update. If it is interrupted, it leaves all as it was, on every worker.
    pub(super) fn update(&mut self) -> Result<(), Error> {
        let rows = self.next_rows();
        let kind = if rows.len() < self.plan.batch_size { BatchKind::Short } else { BatchKind::Full };
        if self.earlier_chains.is_some() {
            self.run_phases_or_undo(rows, kind)?;
        } else {
            stop::shield(|| self.run_phases(rows, kind))?;
        }
        self.votes.pending.halt |= stop::check().is_err();
        self.start_averaging_by(self.updates + 1);
        self.ascend(kind);
        self.updates += 1;
        stop::shield(|| self.after_update())?;
        Ok(self.network.backend.status()?)
    }

    fn run_phases_or_undo(&mut self, rows: Range<usize>, kind: BatchKind) -> Result<(), Error> {
        self.for_each_chain_copy(|backend, states, copy| {
            backend.combine(copy, Combine::Replace(1.0), B::States::plain(states))
        });
        let outcome = self.run_phases(rows, kind);
        if self.team.any(matches!(outcome, Err(Error::Interrupted))) {
            self.for_each_chain_copy(|backend, states, copy| {
                backend.combine(states.plain_mut(), Combine::Replace(1.0), copy)
            });
            return Err(Error::Interrupted);
        }
        outcome
    }

    fn for_each_chain_copy(&mut self, job: impl Fn(&B, &mut B::States, &mut B::Matrix)) {
        let chains = self.negative.iter_mut().flat_map(|negative| negative.memory());
        for ((states, _), copy) in chains.zip(self.earlier_chains.iter_mut().flatten()) {
            job(&self.network.backend, states, copy);
        }
    }

    /// Passes the batches up, and runs the chains.
    fn run_phases(&mut self, rows: Range<usize>, kind: BatchKind) -> Result<(), Error> {
        let unlabelled_rows = self.next_unlabelled_rows();
        let network = &self.network;
        let key = Stream::Update.of(self.key).child(self.updates);
        let log_sigma = self.sigma.as_ref().and(network.vector(Name::LogSigma));
        for batch in self.batches.iter_mut().filter(|batch| is_in_update(batch, kind)) {
            let (numbers, next) = match batch.shape.kind {
                BatchKind::Unlabelled => (&unlabelled_rows[..], &[][..]),
                BatchKind::Full | BatchKind::Short => self.order.rows[rows.start..].split_at(rows.len()),
            };
            let negative = self.negative.as_mut().filter(|_| batch.shape.generative_weight > 0.0);
            let sample = negative.and_then(|negative| negative.first_hidden_states(network, &batch.shape));
            batch.run(network, BatchRows { feed: &self.feed, numbers, next, log_sigma }, sample, key)?;
        }
        match &mut self.negative {
            Some(negative) => negative.run(network, &generative_shapes(&self.batches, kind), self.updates, key),
            None => Ok(()),
        }
    }

    /// Sums what the phases add to the gradient, over the whole team, and takes a step.
    fn ascend(&mut self, kind: BatchKind) {
        let network = &self.network;
        let backend = &*network.backend;
        let batches = self.batches.iter().filter(|batch| is_in_update(batch, kind));
        let negative = self.negative.as_deref();
        let negative_phases =
            negative.map_or(Vec::new(), |negative| negative.statistics(&generative_shapes(&self.batches, kind)));
        let mut gradient = Gradient::new(network);
        batches.clone().for_each(|batch| batch.add_to(&mut gradient));
        negative_phases.iter().for_each(|phase| gradient.add(phase));
        let factors = gradient.sum_vectors(&mut self.optimizer.vectors);

        let reconstruction_of = |batch: &Batch<B>| negative?.reconstruction(&batch.shape);
        if let Some(sigma) = &mut self.sigma {
            let total = self.optimizer.vectors[Name::LogSigma].plain_mut();
            batches.clone().filter_map(Batch::statistics).for_each(|phase| sigma.add_phase(network, &phase, total));
            if batches.clone().any(|batch| reconstruction_of(batch).is_some()) {
                negative_phases.iter().for_each(|phase| sigma.add_phase(network, phase, total));
            }
        }
        if let Some(centering) = &mut self.centering
            && let Some((data, batch)) = batches.clone().find_map(|batch| Some((batch.statistics()?, batch)))
        {
            centering.before_step(network, &data, batch.shape.share.all, self.team);
        }
        if let Some(batch) = batches.clone().next()
            && let Some(reconstruction) = reconstruction_of(batch)
        {
            let errors = ColumnTerm::SquaredDifferences(batch.features().plain(), reconstruction.plain());
            match &mut self.new_errors {
                Some(new_errors) => backend.column_sums(new_errors, Write::Replace, &[(1.0, errors)]),
                None => backend.column_sums(&mut self.squared_errors, Write::Add, &[(1.0, errors)]),
            }
        }

        let sums = self.optimizer.vectors.iter_mut().map(|(_, total)| total.plain_mut());
        let requests = std::mem::take(&mut self.votes.pending);
        self.votes.carried = self.team.sum_matrices(backend, sums.chain(&mut self.new_errors), requests);
        if let Some(errors) = &self.new_errors {
            backend.combine(&mut self.squared_errors, Combine::Add(1.0), errors);
        }
        let rule = self.plan.rule(self.updates);
        self.optimizer.step(&mut self.network, &self.plan, rule, factors, self.centering.as_mut(), self.team);
        if let Some(sigma) = &self.sigma {
            sigma.bound(&mut self.network);
        }
    }

    fn after_update(&mut self) -> Result<(), Error> {
        let data: &Dataset = &self.split.training.examples.features;
        let order = &self.order.rows;
        if let Some(negative) = &mut self.negative {
            let progress =
                Progress { updates: self.updates, batch_size: self.plan.batch_size, data, order, team: self.team };
            negative.after_update(&self.network, &progress)?;
        }
        if !self.plan.hidden.is_discrete() && gauge::is_due(self.updates, self.plan.batch_size) {
            let rows = &order[..order.len().min(gauge::MEASURED_ROWS)];
            let log_scales =
                gauge::log_scales(&self.network, data, rows, Stream::Gauge.of(self.key).child(self.updates))?;
            let chains = self.negative.iter_mut().flat_map(|negative| negative.memory()).map(|(states, _)| states);
            let offset = self.centering.as_mut().map(Centering::hidden_offset);
            gauge::rescale(&mut self.network, &log_scales, chains.chain(offset));
        }
        Ok(())
    }

    /// Adds this worker's requests, and returns those that the whole team is to act on now.
    pub(super) fn vote(&mut self, halt: bool, save: bool) -> Requests {
        let carried = std::mem::take(&mut self.votes.carried);
        let own = Requests { halt: halt || carried.halt, save: save || carried.save };
        if self.team.0.is_none() {
            return own;
        }
        self.votes.pending.halt |= halt;
        self.votes.pending.save = save && !carried.save;
        carried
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
        let rows = &self.split.unlabelled;
        let key = Stream::UnlabelledOrder.of(self.key);
        let count = rows.len() as u64;
        let size = if self.plan.unlabelled_weight > 0.0 { self.plan.unlabelled_batch_size as u64 } else { 0 };
        let next = |seen: u64| self.unlabelled_order.of_round(rows, seen / count, key)[(seen % count) as usize];
        (self.updates * size..(self.updates + 1) * size).map(next).collect()
    }

    /// The mean reconstruction error of this epoch, if its chains started from the data.
    pub(super) fn reconstruction_error(&self) -> Option<f64> {
        let is_contrastive = self.plan.negative?.starts_from_data();
        (is_contrastive && self.plan.generative_weight > 0.0).then(|| {
            let sigma =
                self.sigma.as_ref().and(self.network.sigma()).into_iter().flatten().chain(std::iter::repeat(1.0));
            let errors = self.network.backend.download(&self.squared_errors).into_iter().zip(sigma);
            errors.map(|(error, sigma)| f64::from(error * sigma * sigma)).sum::<f64>()
                / self.split.training.rows.len() as f64
        })
    }

    /// Starts the sums of a new epoch.
    pub(super) fn clear_errors(&mut self) {
        self.network.backend.column_sums(&mut self.squared_errors, Write::Replace, &[]);
    }

    /// Makes room for the running means if any of the first so many updates joins them.
    pub(super) fn start_averaging_by(&mut self, updates: u64) {
        if self.plan.averages_within(updates) && !self.is_averaging() {
            optimizer::add_memory(&mut self.network, &self.plan, true);
        }
    }

    pub(super) fn is_averaging(&self) -> bool {
        self.network.parameters[Name::HiddenBias].parts().mean.is_some()
    }

    /// All that one update hands to the next, besides its number. Checkpoint format 1 and a [`Memory`](crate::Memory)
    /// go by this order, in which σ is last.
    pub(super) fn slots(&mut self) -> Vec<Slot<'_, B>> {
        let mut slots = vec![Slot::new("squared_errors".into(), &mut self.squared_errors)];
        let mut of_sigma = Vec::new();
        for (name, parameter) in
            self.network.parameters.iter_mut().filter(|&(name, _)| optimizer::is_learned(name, &self.plan))
        {
            let slots = if name == Name::LogSigma { &mut of_sigma } else { &mut slots };
            let parts = parameter.parts_mut();
            slots.push(Slot::of_model(name.tensor().into(), parts.value));
            for (part, form) in [("velocity", parts.velocity), ("square", parts.square), ("mean", parts.mean)] {
                slots.extend(form.map(|form| Slot::new(format!("{}.{part}", name.tensor()), form)));
            }
        }
        let chains = self.negative.iter_mut().flat_map(|negative| negative.memory()).enumerate();
        slots.extend(chains.map(|(place, (states, share))| Slot::of_chains(format!("chains.{place}"), states, share)));
        let offsets = self.centering.iter_mut().flat_map(Centering::offsets);
        slots.extend(offsets.map(|(name, offset)| Slot::new(format!("{}.offset", name.tensor()), offset)));
        slots.extend(of_sigma);
        slots
    }
}

/// A batch of each kind that a run on so many labelled `rows` has, the unlabelled one last.
fn batches<B: Backend>(network: &Network<B>, plan: &Plan, rows: usize, team: Team) -> Vec<Batch<B>> {
    let unlabelled_rows = if plan.unlabelled_weight > 0.0 { plan.unlabelled_batch_size } else { 0 };
    let kinds = [
        (BatchKind::Full, plan.batch_size, plan.generative_weight),
        (BatchKind::Short, rows % plan.batch_size, plan.generative_weight),
        (BatchKind::Unlabelled, unlabelled_rows, plan.unlabelled_weight),
    ];
    let batch = |(kind, rows, generative_weight)| {
        let shape = BatchShape { kind, share: team.share(rows), generative_weight };
        Batch::new(network, shape, plan.is_discriminative && kind != BatchKind::Unlabelled)
    };
    kinds.into_iter().filter(|&(_, rows, _)| rows > 0).map(batch).collect()
}

/// Whether a batch takes part in an update whose labelled batch is of this `kind`.
fn is_in_update<B: Backend>(batch: &Batch<B>, kind: BatchKind) -> bool {
    batch.shape.kind == kind || batch.shape.kind == BatchKind::Unlabelled
}

fn generative_shapes<B: Backend>(batches: &[Batch<B>], kind: BatchKind) -> Vec<&BatchShape> {
    let shapes = batches.iter().filter(|batch| is_in_update(batch, kind)).map(|batch| &batch.shape);
    shapes.filter(|shape| shape.generative_weight > 0.0).collect()
}
