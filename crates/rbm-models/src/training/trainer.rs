//! The state of a training run, and one update of it.

use std::sync::Arc;

use rbm_core::{Backend, BackendExt, ColumnTerm, Combine, Dataset, Form, Key, Write, stop};

use super::batches::Batches;
use super::candidate::Candidate;
use super::centering::Centering;
use super::feed::Feed;
use super::gradient::Gradient;
use super::job::{Job, Stream};
use super::memory::Slot;
use super::negative::phase::{FirstStates, NegativePhase};
use super::optimizer::{self, Optimizer};
use super::positive::Batch;
use super::setup::Setup;
use super::sigma::{SigmaLearning, SigmaTerm};
use super::split::Split;
use super::start::initial_model;
use super::team::{Requests, Team, Votes};
use super::undo::Undo;
use super::{gauge, negative};
use crate::error::Error;
use crate::inference::passes::LayerMeans;
use crate::model::base_rates::BaseRates;
use crate::model::network::Network;
use crate::model::parameters::{Name, Visible};
use crate::model::rbm::Rbm;
use crate::settings::plan::Plan;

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
    /// Training rows, each as often as its weight says.
    typical: Vec<usize>,
    batches: Batches<'a, B>,
    negative: Option<Box<dyn NegativePhase<B> + 'a>>,
    undo: Option<Undo<B>>,
    centering: Option<Centering<B>>,
    optimizer: Optimizer<B>,
    /// In fine-tuning, one for each member of the stack.
    stack_optimizers: Vec<Optimizer<B>>,
    /// Σ (x⁰ − mean of xᵏ)² by column, in this epoch.
    squared_errors: B::Matrix,
    /// In a team, the squared errors of one batch, until they are summed.
    new_errors: Option<B::Matrix>,
}

impl<'a, B: Backend + 'a> Trainer<'a, B> {
    /// Checks the job, fills in its defaults, and allocates all that training needs.
    pub fn new(backend: Arc<B>, job: &Job<'a>) -> Result<Self, Error> {
        Self::from_setup(backend, job, None, Setup::new(job)?.0)
    }

    pub(super) fn from_setup(
        backend: Arc<B>,
        job: &Job<'a>,
        below: Option<&'a LayerMeans<'a, B>>,
        setup: Setup<'a>,
    ) -> Result<Self, Error> {
        let Setup { plan, split, key, earlier_rates } = setup;
        let team = Team(job.workers.filter(|workers| workers.count() > 1));
        let data = &job.examples.features;
        let typical = split.training.typical(Stream::Weighting.of(key));
        let rows = &typical;
        let feed = Feed::new(job, below);
        let draws = plan.negative.is_some() || !data.incomplete.is_empty();
        let mut rates = draws.then(|| feed.parts().map(|_, data| BaseRates::new(backend.cpu(), data, rows)));
        if let Some((rates, earlier)) = rates.as_mut().zip(earlier_rates) {
            rates.iter_mut().zip(earlier.iter()).for_each(|((_, rates), (_, earlier))| rates.merge(earlier));
        }
        let mut network = Network::new(backend, &initial_model(job, &plan, rates.as_ref(), Stream::Weights.of(key))?);
        let optimizer = Optimizer::new(&mut network, &plan, job);
        let stack_optimizers = Optimizer::of_stack(&mut network, &plan, job);

        let backend = &*network.backend;
        let first = FirstStates { data: feed.parts(), rows, key: Stream::FirstChains.of(key) };
        let sampler = |plan| stop::shield(|| negative::sampler(&network, plan, team, &first));
        let mut negative = plan.negative.map(sampler).transpose()?;
        let is_centered = plan.negative.is_some_and(|negative| negative.is_centered);
        let sigma = plan.sigma_floor.map(|floor| SigmaLearning::new(&network, floor));
        let feed = feed.open(backend, sigma.as_ref().map(|sigma| sigma.rescaled(data, &vec![1.0; data.columns])));
        let trainer = Self {
            undo: negative.as_deref_mut().and_then(|sampler| Undo::new(&network, &plan, sampler)),
            batches: Batches::new(&network, &plan, &split, feed, team, key),
            centering: rates.as_ref().filter(|_| is_centered).map(|rates| Centering::new(&network, rates)),
            optimizer,
            stack_optimizers,
            squared_errors: backend.zeros(1, data.columns),
            new_errors: team.0.map(|_| backend.zeros(1, data.columns)),
            updates: 0,
            votes: Votes::default(),
            typical,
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
    ///
    /// A [`Stop`](rbm_core::stop::Stop) interrupts it only if the update is long, and then all is as it was before.
    pub fn step(&mut self) -> Result<(), Error> {
        if self.updates >= self.plan.updates() {
            return Err(Error::Data(format!("all {} planned updates are done: plan more epochs", self.updates)));
        }
        self.update()
    }

    /// Makes one update. If it is interrupted, it leaves all as it was, on every worker.
    pub(super) fn update(&mut self) -> Result<(), Error> {
        match self.undo {
            Some(_) => self.run_phases_or_undo()?,
            None => stop::shield(|| self.run_phases())?,
        }
        self.votes.pending.halt |= stop::check().is_err();
        self.start_averaging_by(self.updates + 1);
        self.ascend();
        self.updates += 1;
        stop::shield(|| self.after_update())?;
        Ok(self.network.backend.status()?)
    }

    fn run_phases_or_undo(&mut self) -> Result<(), Error> {
        if let Some((undo, sampler)) = self.undo.as_mut().zip(self.negative.as_deref_mut()) {
            undo.remember(&self.network.backend, sampler);
        }
        let outcome = self.run_phases();
        if self.team.any(matches!(outcome, Err(Error::Interrupted)))
            && let Some((undo, sampler)) = self.undo.as_ref().zip(self.negative.as_deref_mut())
        {
            undo.restore(&self.network.backend, sampler);
            return Err(Error::Interrupted);
        }
        outcome
    }

    /// Passes the batches up, and runs the chains.
    fn run_phases(&mut self) -> Result<(), Error> {
        self.batches.run(&self.network, &self.plan, &self.split, self.updates, self.negative.as_deref_mut())?;
        let key = Stream::Update.of(self.key).child(self.updates);
        match &mut self.negative {
            Some(negative) => negative.run(&self.network, &self.batches.generative_shapes(), self.updates, key),
            None => Ok(()),
        }
    }

    /// Sums what the phases add to the gradient, over the whole team, and takes a step.
    fn ascend(&mut self) {
        let network = &self.network;
        let backend = &*network.backend;
        let batches = self.batches.in_hand();
        let negative = self.negative.as_deref();
        let negative_phases =
            negative.map_or(Vec::new(), |negative| negative.statistics(&self.batches.generative_shapes()));
        let mut gradient = Gradient::new(network);
        batches.clone().for_each(|batch| batch.add_to(&mut gradient));
        negative_phases.iter().for_each(|phase| gradient.add(phase));
        let factors = gradient.sum_vectors(&mut self.optimizer.vectors);
        let mut stack_factors = Vec::new();
        for ((member, optimizer), place) in network.stack.iter().zip(&mut self.stack_optimizers).zip(1..) {
            let mut gradient = Gradient::new(member);
            batches.clone().for_each(|batch| batch.add_pass_to(&mut gradient, place));
            stack_factors.push(gradient.sum_vectors(&mut optimizer.vectors));
        }

        let reconstruction_of = |batch: &Batch<B>| negative?.reconstruction(&batch.shape);
        if let Some(sigma) = &mut self.sigma {
            let total = self.optimizer.vectors[Name::LogSigma].plain_mut();
            batches.clone().flat_map(Batch::sigma_terms).for_each(|term| sigma.add(network, term, total));
            if batches.clone().any(|batch| reconstruction_of(batch).is_some()) {
                negative_phases.iter().for_each(|phase| sigma.add(network, SigmaTerm::of_phase(phase), total));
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

        let optimizers = [&mut self.optimizer].into_iter().chain(&mut self.stack_optimizers);
        let sums = optimizers.flat_map(|optimizer| optimizer.vectors.iter_mut()).map(|(_, total)| total.plain_mut());
        let requests = std::mem::take(&mut self.votes.pending);
        self.votes.carried = self.team.sum_matrices(backend, sums.chain(&mut self.new_errors), requests);
        if let Some(errors) = &self.new_errors {
            backend.combine(&mut self.squared_errors, Combine::Add(1.0), errors);
        }
        let rule = self.plan.rule(self.updates);
        self.optimizer.step(&mut self.network, &self.plan, rule, factors, self.centering.as_mut(), self.team);
        for ((member, optimizer), factors) in
            self.network.stack.iter_mut().zip(&mut self.stack_optimizers).zip(stack_factors)
        {
            optimizer.step(member, &self.plan, rule, factors, None, self.team);
        }
        if let Some(sigma) = &self.sigma {
            sigma.bound(&mut self.network);
        }
    }

    fn after_update(&mut self) -> Result<(), Error> {
        let data: &Dataset = &self.split.training.examples.features;
        let order = self.batches.order();
        if let Some(mut negative) = self.negative.take_if(|negative| negative.restarts_after(self.updates)) {
            let key = Stream::Restart.of(self.key).child(self.updates);
            let rows = &self.typical;
            let outcome = self.with_data(&self.network, |data| {
                negative.restart(&self.network, &FirstStates { data: data.clone(), rows, key })
            });
            self.negative = Some(negative);
            outcome?;
        }
        if self.plan.l1_squared > 0.0 && data.coded.is_some() && gauge::is_due(self.updates, self.plan.batch_size) {
            gauge::keep_zero_sums(&mut self.network);
        }
        if !self.plan.hidden.is_discrete()
            && !self.plan.is_fine_tuning
            && gauge::is_due(self.updates, self.plan.batch_size)
        {
            let rows = &order[..order.len().min(gauge::MEASURED_ROWS)];
            let log_scales =
                gauge::log_scales(&self.network, data, rows, Stream::Gauge.of(self.key).child(self.updates))?;
            let chains = self.negative.iter_mut().flat_map(|negative| negative.memory()).map(|(states, _)| states);
            let offset = self.centering.as_mut().map(Centering::hidden_offset);
            let amplitudes = self.optimizer.amplitudes().map(|(_, amplitudes)| amplitudes);
            gauge::rescale(&mut self.network, &log_scales, chains.chain(offset), amplitudes);
        }
        Ok(())
    }

    /// Runs `job` on the training data, in units of a model's σ.
    pub(super) fn with_data<R>(&self, network: &Network<B>, job: impl FnOnce(&Visible<Dataset>) -> R) -> R {
        let label = self.batches.labels();
        let model = Candidate { network, sigma: self.sigma.as_ref() };
        model.with_states(&self.split.training, |&features| job(&Visible { features, label }))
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

    /// The mean reconstruction error of this epoch, if its chains started from the data.
    pub(super) fn reconstruction_error(&self) -> Option<f64> {
        let is_contrastive = self.plan.negative?.starts_from_data() && self.plan.dropout.input == 0.0;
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
            optimizer::add_means(&mut self.network, &self.plan);
        }
    }

    pub(super) fn is_averaging(&self) -> bool {
        self.network.parameters[Name::HiddenBias].parts().mean.is_some()
    }

    /// All that one update hands to the next, besides its number. Checkpoint format 1 and a [`Memory`](crate::Memory)
    /// go by this order, in which σ is last.
    pub(super) fn slots(&mut self) -> Vec<Slot<'_, B>> {
        let mut slots = vec![Slot::new("squared_errors".into(), &mut self.squared_errors)];
        let [own, of_sigma] = self.optimizer.slots(&mut self.network.parameters, &self.plan, "");
        slots.extend(own);
        let prefixes = self.network.stack.prefixes();
        for ((member, optimizer), prefix) in self.network.stack.iter_mut().zip(&mut self.stack_optimizers).zip(prefixes)
        {
            slots.extend(optimizer.slots(&mut member.parameters, &self.plan, &prefix).into_iter().flatten());
        }
        let chains = self.negative.iter_mut().flat_map(|negative| negative.memory()).enumerate();
        slots.extend(chains.map(|(place, (states, share))| Slot::of_chains(format!("chains.{place}"), states, share)));
        let offsets = self.centering.iter_mut().flat_map(Centering::offsets);
        slots.extend(offsets.map(|(name, offset)| Slot::new(format!("{}.offset", name.tensor()), offset)));
        slots.extend(of_sigma);
        slots
    }
}
