//! Takes a step with every parameter that is learned.

use rbm_core::{Backend, BackendExt, Form, Method, Parameter, Rule};

use super::centering::Centering;
use super::gradient::Factors;
use super::job::Job;
use super::l1_squared::L1Squared;
use super::memory::Slot;
use super::smoothing::Smoothing;
use super::team::Team;
use crate::model::network::{Network, Stored};
use crate::model::ordinal::Bins;
use crate::model::parameters::{ByName, Name, Role, Visible};
use crate::settings::plan::Plan;

/// Plain ascent moves the logarithms of scales at this share of the learning rate, since their gradients are large.
const RATE_SHARE_OF_SCALES: f32 = 0.1;

/// Whether a parameter is learned, if the model has it.
pub(super) fn is_learned(name: Name, plan: &Plan) -> bool {
    name != Name::LogSigma || plan.sigma_floor.is_some()
}

/// The penalties fall on the weights, and the sparsity shift on the hidden biases.
fn rule_for(name: Name, rule: Rule, plan: &Plan) -> Rule {
    let penalised = rule;
    let rule = Rule { l1: 0.0, l2: 0.0, ..rule };
    match (name, rule.method) {
        (Name::Weights(_), _) => penalised,
        (Name::HiddenBias, _) => Rule { shift: plan.sparsity, ..rule },
        (Name::Bias(_), _) | (Name::HiddenPotential | Name::LogSigma, Method::Adam { .. }) => rule,
        (Name::HiddenPotential | Name::LogSigma, _) => Rule { rate: RATE_SHARE_OF_SCALES * rule.rate, ..rule },
    }
}

/// Gives each learned parameter a running mean.
pub(super) fn add_means<B: Backend>(network: &mut Network<B>, plan: &Plan) {
    for (_, parameter) in network.parameters.iter_mut().filter(|&(name, _)| is_learned(name, plan)) {
        parameter.add_parts(&network.backend, &Parameter { mean: Some(()), ..Parameter::new(()) });
    }
    network.stack.iter_mut().for_each(|member| add_means(member, plan));
}

/// The room that a step needs.
pub(super) struct Optimizer<B: Backend> {
    /// The gradient of each learned parameter that is one row.
    pub vectors: ByName<B::States>,
    /// For each part that has ordinal units.
    smoothing: Visible<Option<Smoothing<B>>>,
    /// For the features' weights.
    l1_squared: Option<L1Squared<B>>,
    scratch: Visible<Option<B::Matrix>>,
}

impl<B: Backend> Optimizer<B> {
    /// That of a job's model, or of the first layer of its stack.
    pub(super) fn new(network: &mut Network<B>, plan: &Plan, job: &Job) -> Self {
        let is_fresh = |role| job.initial.is_none_or(|initial| role == Role::Label && initial.labels.is_none());
        Self::with(network, plan, job.ordinal, is_fresh)
    }

    /// One for each member of a stack. The last gives the target, which may have ordinal units.
    pub(super) fn of_stack(network: &mut Network<B>, plan: &Plan, job: &Job) -> Vec<Self> {
        let first = if network.stack.output.is_some() { job.layer.width() } else { 0 };
        let moved = |bins: &Bins| Some(Bins { first: bins.first.checked_sub(first)?, ..bins.clone() });
        let of_target = Vec::from_iter(job.ordinal.iter().filter_map(moved));
        let count = network.stack.iter().count();
        let ordinal = |number: usize| if number == count { &of_target[..] } else { &[] };
        network
            .stack
            .iter_mut()
            .zip(1..)
            .map(|(member, number)| Self::with(member, plan, ordinal(number), |_| false))
            .collect()
    }

    /// Also gives each learned parameter what the plan's method remembers.
    fn with(network: &mut Network<B>, plan: &Plan, ordinal: &[Bins], is_fresh: impl Fn(Role) -> bool) -> Self {
        let layers = network.architecture.visible.clone();
        let mut smoothing = layers.map(|role, _| Smoothing::new(network, role, ordinal, is_fresh(role)));
        let method = plan.rule(0).method;
        let wanted = Parameter {
            velocity: (method != Method::Plain).then_some(()),
            square: matches!(method, Method::Adam { .. }).then_some(()),
            ..Parameter::new(())
        };
        for (name, parameter) in network.parameters.iter_mut().filter(|&(name, _)| is_learned(name, plan)) {
            let stepped = match name {
                Name::Weights(role) if let Some(smoothing) = &mut smoothing[role] => &mut smoothing.amplitudes,
                _ => parameter,
            };
            stepped.add_parts(&network.backend, &wanted);
        }
        let backend = &*network.backend;
        let room = |name| {
            let vector = network.vector(name).filter(|_| is_learned(name, plan))?;
            Some(backend.states(1, backend.shape(vector).1))
        };
        let shape = [layers.features.width(), network.hidden()];
        let l1_squared = (plan.l1_squared > 0.0).then(|| L1Squared::new(backend, plan.l1_squared, shape));
        Self { vectors: ByName::from_fn(room), smoothing, l1_squared, scratch: layers.map(|_, _| None) }
    }

    /// The amplitudes of each part that has ordinal units.
    pub(super) fn amplitudes(&mut self) -> impl Iterator<Item = (Role, &mut Stored<B>)> {
        self.smoothing.iter_mut().filter_map(|(role, smoothing)| Some((role, &mut smoothing.as_mut()?.amplitudes)))
    }

    /// Its own slots and those of the learned `parameters`, with a `prefix` to their names; and then those of σ.
    pub(super) fn slots<'a>(
        &'a mut self,
        parameters: &'a mut ByName<Stored<B>>,
        plan: &Plan,
        prefix: &str,
    ) -> [Vec<Slot<'a, B>>; 2] {
        let mut slots = [Vec::new(), Vec::new()];
        for (name, parameter) in parameters.iter_mut().filter(|&(name, _)| is_learned(name, plan)) {
            let own = Slot::of_parameter(&format!("{prefix}{}", name.tensor()), parameter, true);
            slots[usize::from(name == Name::LogSigma)].extend(own);
        }
        for (role, amplitudes) in self.amplitudes() {
            slots[0].extend(Slot::of_parameter(
                &format!("{prefix}{}.amplitudes", Name::Weights(role).tensor()),
                amplitudes,
                false,
            ));
        }
        slots
    }

    /// Takes one step, once [`Self::vectors`] are summed over the team.
    pub(super) fn step(
        &mut self,
        network: &mut Network<B>,
        plan: &Plan,
        rule: Rule,
        mut factors: Factors<B>,
        centering: Option<&mut Centering<B>>,
        team: Team,
    ) {
        let sum = |values: &mut [f32]| team.sum(values);
        for (name, parameter) in network.parameters.iter_mut() {
            let (Name::Weights(role), Stored::Weights(weights)) = (name, parameter) else { continue };
            let mut factors = std::mem::take(&mut factors[role]);
            if let Some(centering) = centering.as_deref().filter(|_| team.is_first()) {
                factors.extend(centering.factors(
                    role,
                    &self.vectors[Name::Bias(role)],
                    &self.vectors[Name::HiddenBias],
                ));
            }
            let workers = team.0.map(|_| &sum as _);
            let rule = rule_for(name, rule, plan);
            match &mut self.smoothing[role] {
                Some(smoothing) => smoothing.update(&network.backend, weights, &factors, &rule, workers),
                None if let (Role::Features, Some(penalty)) = (role, &mut self.l1_squared) => {
                    penalty.update(&network.backend, weights, &factors, &rule, workers)
                }
                None => network.backend.update(weights, &factors, &rule, &mut self.scratch[role], workers),
            }
        }
        if let Some(centering) = centering {
            centering.after_step(network);
        }
        for (name, gradient) in self.vectors.iter() {
            let parameter = network.parameters[name].vector_mut().as_mut();
            network.backend.apply(parameter, gradient.plain(), &rule_for(name, rule, plan));
        }
    }
}
