//! The negative phase. The samplers differ only in where its states come from.

use rbm_core::{Backend, Dataset, Draw, Form, Key, Output, Write, stop};

use super::gradient::Statistics;
use super::memory::Slot;
use super::split::shuffled;
use super::team::Share;
use super::walk::Walk;
use crate::chains::{Chains, HIDDEN, Tempered};
use crate::missing::Clamp;
use crate::network::{FEATURES, LABEL, Network};
use crate::{Negative, Plan};

/// Contrastive divergence (Hinton 2002): chains that start again from each batch.
pub(super) struct Contrast<B: Backend> {
    pub chains: Chains<B>,
    walk: Walk<B>,
    visible_means: Vec<B::States>,
    hidden_means: B::States,
}

impl<B: Backend> Contrast<B> {
    pub(super) fn new(network: &Network<B>, plan: &Plan, count: usize) -> Self {
        Self {
            walk: Walk::new(network, count, if plan.negative == Negative::Means { 0 } else { plan.steps }),
            chains: Chains::new(network, count),
            visible_means: network.visible_states(count),
            hidden_means: network.hidden_states(count),
        }
    }

    /// Runs k Gibbs steps from the hidden states that the batch drew.
    pub(super) fn run(&mut self, network: &Network<B>, plan: &Plan, draw: Draw) {
        let walked = self.walk.run(network, &mut self.chains.hidden, draw);
        for step in walked + 1..=plan.steps {
            let (draw, last) = (draw.child(step as u64), step == plan.steps);
            stop::check();
            let Chains { visible, hidden } = &mut self.chains;
            for (part, (samples, means)) in visible.iter_mut().zip(&mut self.visible_means).enumerate() {
                let output = match plan.negative {
                    Negative::Means => Output::Means(means),
                    _ if last => Output::Both { means, samples, draw: draw.child(part as u64) },
                    _ => Output::Samples(samples, draw.child(part as u64)),
                };
                network.down(part, hidden, 1.0, output);
            }
            let output =
                if last { Output::Means(&mut self.hidden_means) } else { Output::Samples(hidden, draw.child(HIDDEN)) };
            network.up(if plan.negative == Negative::Means { &self.visible_means } else { visible }, 1.0, output);
        }
    }

    /// The mean of xᵏ.
    pub(super) fn reconstruction(&self) -> &B::Matrix {
        self.visible_means[FEATURES].plain()
    }

    pub(super) fn statistics(&self, plan: &Plan, weight: f32) -> Statistics<'_, B> {
        let visible = if plan.negative == Negative::Samples { &self.chains.visible } else { &self.visible_means };
        Statistics { weight, visible, hidden: &self.hidden_means }
    }
}

/// Chains that go on from update to update: at one temperature (Tieleman 2008), or at several with
/// swaps between neighbours (parallel tempering; Desjardins and others 2010).
pub(super) struct Persistent<B: Backend> {
    share: Share,
    /// From β = 1 down.
    replicas: Vec<Replica<B>>,
    walk: Walk<B>,
    hidden_means: B::States,
}

struct Replica<B: Backend> {
    place: usize,
    state: Tempered<B>,
}

impl<B: Backend> Persistent<B> {
    /// Starts the chains at a random choice of the given rows of the data.
    pub(super) fn new(
        network: &Network<B>,
        plan: &Plan,
        share: Share,
        parts: &[Dataset],
        rows: &[usize],
        key: Key,
    ) -> Self {
        let (count, temperatures) = (share.own.len(), plan.settings().temperatures.unwrap_or(1));
        let rows: Vec<usize> = shuffled(rows, key).into_iter().cycle().skip(share.own.start).take(count).collect();
        let replica = |place| {
            let (mut state, draw) = (Tempered::new(network, count), draw_at(&share, 0, key.child(0)));
            Clamp::new(network, count).load(network, &mut state.chains.visible, &parts[FEATURES], &rows, draw);
            if let Some(labels) = parts.get(LABEL) {
                network.backend.gather(&mut state.chains.visible[LABEL], labels, &rows);
            }
            state.chains.draw_hidden(network, beta(place, temperatures), draw_at(&share, place, key));
            Replica { place, state }
        };
        let walk = Walk::new(network, count, if temperatures == 1 { plan.steps } else { 0 });
        Self {
            walk,
            replicas: (0..temperatures).map(replica).collect(),
            hidden_means: network.hidden_states(count),
            share,
        }
    }

    /// Runs k Gibbs steps.
    pub(super) fn run(&mut self, network: &Network<B>, plan: &Plan, update: u64, key: Key) {
        let walked = self.walk.run(network, &mut self.replicas[0].state.chains.hidden, draw_at(&self.share, 0, key));
        for step in walked + 1..=plan.steps {
            let (key, last) = (key.child(step as u64), step == plan.steps);
            if let [Replica { state: Tempered { chains, .. }, .. }] = &mut self.replicas[..] {
                let draw = draw_at(&self.share, 0, key);
                chains.draw_visible(network, 1.0, draw);
                let (samples, draw) = (&mut chains.hidden, draw.child(HIDDEN));
                let output = if last {
                    Output::Both { means: &mut self.hidden_means, samples, draw }
                } else {
                    Output::Samples(samples, draw)
                };
                network.up(&chains.visible, 1.0, output);
            } else {
                self.temper(network, (update as usize % 2 * plan.steps + step) % 2, key);
                if last {
                    network.up_from(&self.replicas[0].state.inputs, None, 1.0, Output::Means(&mut self.hidden_means));
                }
            }
        }
    }

    /// One Gibbs step at every temperature, with swaps between the even pairs or the odd ones in turn.
    fn temper(&mut self, network: &Network<B>, parity: usize, key: Key) {
        let (share, temperatures) = (&self.share, self.replicas.len());
        network.backend.shards(&mut self.replicas, |Replica { place, state }| {
            let partner =
                if *place % 2 == parity { (*place + 1).min(temperatures - 1) } else { place.saturating_sub(1) };
            state.draw_visible(network, beta(*place, temperatures), draw_at(share, *place, key));
            state.weigh(network, beta(*place, temperatures), beta(partner, temperatures));
        });
        for [colder, hotter] in self.replicas[parity..].as_chunks_mut().0 {
            let draw = draw_at(share, colder.place, key.child(HIDDEN + 1));
            swap(&*network.backend, &mut colder.state, &mut hotter.state, draw);
        }
        network.backend.shards(&mut self.replicas, |Replica { place, state }| {
            state.draw_hidden(network, beta(*place, temperatures), draw_at(share, *place, key));
        });
    }

    /// The features of this worker's chains at β = 1, row after row.
    pub(super) fn features(&self, network: &Network<B>) -> Vec<f32> {
        network.backend.download(self.replicas[0].state.chains.visible[FEATURES].plain())
    }

    /// Gives one of the team's chains at β = 1 the hidden state nearest to some `means`.
    pub(super) fn place(&mut self, network: &Network<B>, chain: usize, means: &[f32]) {
        let own = &self.share.own;
        if own.contains(&chain) {
            network.backend.write(self.replicas[0].state.chains.hidden.plain_mut(), |states| {
                let row = states.rows_mut().nth(chain - own.start).expect("it is in the share");
                row.iter_mut().zip(means).for_each(|(state, mean)| *state = mean.round());
            });
        }
    }

    /// All that one update hands to the next.
    pub(super) fn memory(&mut self) -> impl Iterator<Item = Slot<'_, B>> {
        self.replicas.iter_mut().map(|replica| Slot::Chains(&mut replica.state.chains.hidden, self.share.clone()))
    }

    /// The chains at β = 1, with this total weight.
    pub(super) fn statistics(&self, weight: f32) -> Statistics<'_, B> {
        Statistics {
            weight: weight / self.share.all as f32,
            visible: &self.replicas[0].state.chains.visible,
            hidden: &self.hidden_means,
        }
    }
}

/// Evenly spaced, from 1 to 0.
fn beta(place: usize, temperatures: usize) -> f32 {
    1.0 - place as f32 / (temperatures - 1).max(1) as f32
}

/// Exchanges each pair of chains with probability min(1, exp(F_i(v_i) + F_j(v_j) − F_i(v_j) − F_j(v_i))).
fn swap<B: Backend>(backend: &B, colder: &mut Tempered<B>, hotter: &mut Tempered<B>, draw: Draw) {
    backend.add_scaled(&mut colder.change, Write::Add, 1.0, &hotter.change);
    let visible = colder.chains.visible.iter_mut().zip(&mut hotter.chains.visible);
    for (a, b) in visible.chain([(&mut colder.inputs, &mut hotter.inputs)]) {
        backend.exchange(B::States::plain_mut(a), B::States::plain_mut(b), &colder.change, draw);
    }
}

/// The random numbers of a worker's chains at one temperature, which are the same however they are shared.
fn draw_at(share: &Share, place: usize, key: Key) -> Draw {
    key.rows_from(place * share.all + share.own.start)
}
