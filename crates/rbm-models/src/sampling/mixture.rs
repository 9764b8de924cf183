//! The path from a mixture of independent units to the model.
//!
//! Gibbs chains do not cross between far modes, so each mode needs runs that start in it. The mixture's component z is
//! one more categorical unit, which pulls both layers towards its own biases b_z and c_z with the strength 1 − β:
//!
//! p*_β(v, h, z) = exp(−β E(v, h) + (1 − β) (b_z·v + c_z·h + a_z)), with the units' potentials at full strength.
//!
//! At β = 0 this is the mixture, whose sum is 1. At β = 1 it is the model, once for each of the K components.

use rbm_core::{
    Backend, BackendExt, Classes, Combine, Direction, Draw, Form, Layer, Output, Propagation, RowTerm, Rows, Source,
    Unit, View, Write, stop,
};

use super::gibbs::{Chains, FREE_STREAM, First, LabelUpdate, Pull, Sweep};
use crate::error::Error;
use crate::model::network::Network;
use crate::model::one_hot::OneHot;
use crate::model::parameters::{Role, Visible};
use crate::modes::starts::{Condition, Starts};

/// So many temperatures' log-weights are summed on the backend, in single precision, before they are read.
const TEMPERATURES_PER_READING: usize = 128;
/// A run of n steps has about this many times √n temperatures. Weighing one costs several sweeps, and a long run is held
/// back by how slowly its chains mix, not by the gaps between temperatures.
const TEMPERATURES_PER_ROOT: f64 = 12.0;

/// A mixture of independent units, on a backend.
pub(crate) struct Mixture<B: Backend> {
    /// b_z, [components, units].
    visible_biases: Visible<B::Weights>,
    /// c_z: the hidden inputs at each component's visible means.
    hidden_biases: B::Weights,
    /// a_z: the logarithm of each component's share over its normaliser.
    offsets: B::Matrix,
    /// The unit z.
    component: Layer,
}

impl<B: Backend> Mixture<B> {
    pub(crate) fn new(network: &Network<B>, starts: &Starts) -> Self {
        let backend = &*network.backend;
        let count = starts.centres.len();
        let mut centres = network.chains_at(&starts.centres).visible;
        let mut hidden_biases = backend.zeros(count, network.hidden());
        if starts.holds_hidden {
            backend.combine(&mut hidden_biases, Combine::Replace(1.0), centres.sum_inputs(network).plain());
        }
        let visible_biases = network.architecture.visible.map(|role, layer| {
            let means = network.part_points(&centres.states()[role]);
            backend.upload(View::new(&means.inputs_for_means(layer), count, layer.width()))
        });
        let visible = visible_biases.iter().map(|(role, biases)| (biases, network.layer(role).into()));
        let layers = visible.chain([(&hidden_biases, network.hidden_units())]);
        let terms: Vec<_> =
            layers.map(|(inputs, units)| (1.0, RowTerm::Cumulants { inputs, units, beta: 1.0 })).collect();
        let mut log_normalisers = backend.zeros(count, 1);
        backend.row_sums(&mut log_normalisers, Write::Replace, &terms);
        let offsets = starts.log_shares.iter().zip(backend.download(&log_normalisers));
        let Visible { features, label } = visible_biases;
        Self {
            offsets: backend.upload_row(&Vec::from_iter(offsets.map(|(&share, normaliser)| share as f32 - normaliser))),
            visible_biases: Visible { features: features.into(), label: label.map(Into::into) },
            hidden_biases: hidden_biases.into(),
            component: Layer::new(Unit::Categorical, count),
        }
    }

    /// log K, by which the sum at β = 1 exceeds Z.
    pub(crate) fn log_components(&self) -> f64 {
        (self.component.width() as f64).ln()
    }
}

/// β at this `share` of the way from the mixture. It slows towards the model, where chains move least.
fn beta(share: f64) -> f32 {
    (1.0 - (1.0 - share).powi(2)) as f32
}

/// Chains on the path.
pub(crate) struct Runs<'a, B: Backend> {
    network: &'a Network<B>,
    mixture: &'a Mixture<B>,
    pub chains: Chains<B>,
    clamp: Option<B::Matrix>,
    label: LabelUpdate,
    /// z, times (1 − β) / β.
    pull: B::States,
    /// b_z·v + a_z.
    affinities: B::States,
    /// log p*(v, z) less β b·v, before and after a move.
    scores: [B::Matrix; 2],
    /// Room for β (v W + c), for (1 − β) c_z, and a zero for each component.
    inputs: B::Matrix,
    hidden_biases: B::Matrix,
    zeros: B::Matrix,
}

impl<'a, B: Backend> Runs<'a, B> {
    /// From chains whose visible states are set.
    pub(crate) fn new(network: &'a Network<B>, mixture: &'a Mixture<B>, chains: Chains<B>) -> Self {
        let backend = &*network.backend;
        let rows = chains.visible.rows;
        let count = mixture.component.width();
        Self {
            network,
            mixture,
            chains,
            clamp: None,
            label: Sweep::<B>::starting_with(First::Hidden).label,
            pull: backend.states(rows, count),
            affinities: backend.states(rows, count),
            scores: [(); 2].map(|()| backend.zeros(rows, count)),
            inputs: backend.zeros(rows, network.hidden()),
            hidden_biases: backend.zeros(count, network.hidden()),
            zeros: backend.zeros(1, count),
        }
    }

    /// A draw from each of some `components`.
    pub(crate) fn from_components(
        network: &'a Network<B>,
        mixture: &'a Mixture<B>,
        components: &[usize],
        condition: &Condition,
        draw: Draw,
    ) -> Self {
        let backend = &*network.backend;
        let mut runs = Self::new(network, mixture, Chains::new(network, components.len()));
        let one_hot =
            OneHot::new(components.iter().map(|&component| Some(component as u32)), mixture.component.width());
        backend.gather(&mut runs.pull, Rows::new(&one_hot.dataset(), &Vec::from_iter(0..components.len())));
        for (role, layer) in network.architecture.visible.iter() {
            let sources =
                [Source { states: &runs.pull, weights: &mixture.visible_biases[role], direction: Direction::Up }];
            let output = Output::Samples(runs.chains.visible.part_mut(role), draw.child(u64::MAX).child(role as u64));
            backend.propagate(&Propagation::new(&sources, &backend.zeros(1, layer.width()), layer), output);
        }
        runs.hold(condition);
        runs
    }

    /// Holds the chains to a condition from here on.
    pub(crate) fn hold(&mut self, condition: &Condition) {
        self.clamp = condition.hold(self.network, &mut self.chains);
        if let Some(clamp) = &self.clamp {
            let features = self.chains.visible.part_mut(Role::Features);
            self.network.backend.combine(features.plain_mut(), Combine::Clamp, clamp);
        }
        self.label = self.label.unless_held(condition.class);
    }

    /// Leaves each chain's label as it is from here on.
    pub(crate) fn hold_labels(&mut self) {
        self.label = LabelUpdate::Clamped;
    }

    /// Anneals to the model. Returns each run's log-weight, whose exponential has the mean K Z.
    pub(crate) fn forward(&mut self, steps: usize, draw: Draw) -> Result<Vec<f64>, Error> {
        self.anneal(steps, beta, draw)
    }

    /// Anneals from the model back to the mixture.
    pub(crate) fn reverse(&mut self, steps: usize, draw: Draw) -> Result<Vec<f64>, Error> {
        self.anneal(steps, |share| beta(1.0 - share), draw)
    }

    /// A sweep of the model itself, under the same condition.
    pub(crate) fn sweep_of_model(&mut self, change: impl FnOnce(&mut Sweep<B>), draw: Draw) -> Result<(), Error> {
        let mut sweep = Sweep { clamp: self.clamp.as_ref(), label: self.label, ..Sweep::starting_with(First::Hidden) };
        change(&mut sweep);
        self.chains.sweep(self.network, &sweep, draw)
    }

    /// Takes about so many `steps` along a `path`, which gives β for each share of the way.
    fn anneal(&mut self, steps: usize, path: fn(f64) -> f32, draw: Draw) -> Result<Vec<f64>, Error> {
        let backend = &*self.network.backend;
        let sweeps = ((steps as f64).sqrt() / TEMPERATURES_PER_ROOT).round().max(1.0) as usize;
        let count = steps.div_ceil(sweeps);
        let mut log_weights = vec![0.0; self.chains.visible.rows];
        let mut unread = backend.zeros(log_weights.len(), 1);
        for done in 0..count {
            let betas = [done, done + 1].map(|place| path(place as f64 / count as f64));
            self.weigh(betas, &mut unread, Write::term(done % TEMPERATURES_PER_READING));
            if (done + 1) % TEMPERATURES_PER_READING == 0 || done + 1 == count {
                log_weights.iter_mut().zip(backend.download(&unread)).for_each(|(sum, new)| *sum += f64::from(new));
            }
            if betas[1] > 0.0 {
                self.sweep(betas[1], sweeps, draw.child(done as u64))?;
            }
            stop::advance(1.0 / count as f64);
        }
        Ok(log_weights)
    }

    /// `log_ratios` = or += log p*_to(v) − log p*_from(v), with h and z summed out.
    fn weigh(&mut self, betas: [f32; 2], log_ratios: &mut B::Matrix, write: Write) {
        let Self { network, mixture, .. } = *self;
        let backend = &*network.backend;
        self.chains.visible.sum_inputs(network);
        let states = self.chains.visible.states();
        let source =
            |(role, states)| Source { states, weights: &mixture.visible_biases[role], direction: Direction::Down };
        let sources: Vec<_> = states.iter().map(source).collect();
        let output = Output::Inputs(&mut self.affinities);
        backend.propagate(&Propagation::new(&sources, &mixture.offsets, &mixture.component), output);
        for (scores, beta) in self.scores.iter_mut().zip(betas) {
            let inputs = self.chains.visible.inputs().expect("they were just summed");
            backend.combine(&mut self.inputs, Combine::Replace(beta), inputs.plain());
            backend.combine(&mut self.hidden_biases, Combine::Replace(1.0 - beta), mixture.hidden_biases.plain());
            let classes = Classes { inputs: &self.inputs, weights: &self.hidden_biases, units: network.hidden_units() };
            backend.class_scores(scores, classes, &self.zeros);
            backend.combine(scores, Combine::Add(1.0 - beta), self.affinities.plain());
        }
        let summed = |inputs| RowTerm::Cumulants { inputs, units: (&mixture.component).into(), beta: 1.0 };
        let mut terms = vec![(1.0, summed(&self.scores[1])), (-1.0, summed(&self.scores[0]))];
        let biases = states.iter().map(|(role, states)| RowTerm::Products(states.plain(), network.bias(role)));
        terms.extend(biases.map(|term| (betas[1] - betas[0], term)));
        backend.row_sums(log_ratios, write, &terms);
    }

    /// Draws z given v, from the scores that [`Self::weigh`] left, and then both layers so many `times`.
    fn sweep(&mut self, beta: f32, times: usize, draw: Draw) -> Result<(), Error> {
        let backend = &*self.network.backend;
        let Mixture { visible_biases, hidden_biases, component, .. } = self.mixture;
        backend.sample(&mut self.scores[1], component.into(), draw.child(FREE_STREAM));
        backend.combine(self.pull.plain_mut(), Combine::Replace((1.0 - beta) / beta), &self.scores[1]);
        let sweep = Sweep {
            beta,
            pull: Some(Pull { states: &self.pull, visible_biases, hidden_biases }),
            clamp: self.clamp.as_ref(),
            label: self.label,
            ..Sweep::starting_with(First::Hidden)
        };
        (0..times as u64).try_for_each(|time| self.chains.sweep(self.network, &sweep, draw.child(time)))
    }
}
