//! Finds a model's peaks without any data, as the fixed points of its mean-field equations.

use rbm_core::kernels::Kernels;
use rbm_core::{Backend, BackendExt, Draw, Form, Key, Output, Propagation, RowTerm, View, Write};

use super::points::{Points, squared_distance};
use super::starts::Condition;
use crate::error::Error;
use crate::model::network::Network;
use crate::sampling::gibbs::{Chains, First, LabelUpdate, Sweep, Update};

const STARTS: usize = 200;
const ITERATIONS: u64 = 30;
/// Fixed points are different from this squared distance on.
const LEAST_DISTANCE: f32 = 1.0;
/// A fixed point whose bound on log Z is this far below the best is left out.
const NEGLIGIBLE_NATS: f32 = 30.0;

impl<B: Backend> Chains<B> {
    /// Draws hidden states that owe nothing to the model: all the units of a chain get one random input.
    fn scatter_hidden(&mut self, network: &Network<B>, draw: Draw) {
        let logistic = |chain| (1.0 / (draw.row(chain).uniform(0) + 1e-3) - 0.998).ln();
        let inputs: Vec<f32> =
            (0..self.visible.rows).flat_map(|chain| vec![logistic(chain); network.hidden()]).collect();
        let inputs = network.backend.upload(View::new(&inputs, self.visible.rows, network.hidden()));
        let output = Output::Samples(&mut self.hidden, draw.child(0));
        network.backend.propagate(&Propagation::new(&[], &inputs, network.hidden_units()), output);
    }
}

impl<B: Backend> Network<B> {
    /// The visible means of at most so many different fixed points, the most probable first.
    pub(super) fn fixed_points(&self, condition: &Condition, most: usize, key: Key) -> Result<Points, Error> {
        let width = 1 + self.visible_width();
        let count = STARTS.min(Points::most_rows(width));
        let found = self.map_chains(count, self.chains_per_block(), width, |numbers, results| {
            let mut chains = Chains::new(self, numbers.len());
            chains.scatter_hidden(self, key.rows_from(numbers.start));
            let clamp = condition.hold(self, &mut chains);
            let sweep = Sweep {
                clamp: clamp.as_ref(),
                hidden: Update::Mean,
                features: Update::Mean,
                label: LabelUpdate::GivenHidden(Update::Mean).unless_held(condition.class),
                ..Sweep::starting_with(First::Visible)
            };
            (0..ITERATIONS).try_for_each(|_| chains.sweep(self, &sweep, key.rows_from(0)))?;
            self.copy_visible(chains.visible.states(), results, width, 1);
            self.write_bounds(&mut chains, results, width);
            Ok(())
        })?;
        let mut found: Vec<_> = found.chunks_exact(width).filter(|row| row[0].is_finite()).collect();
        found.sort_by(|a, b| b[0].total_cmp(&a[0]));
        let mut distinct: Vec<&[f32]> = Vec::new();
        for row in found.iter().take_while(|row| row[0] > found[0][0] - NEGLIGIBLE_NATS) {
            if distinct.len() < most && distinct.iter().all(|kept| squared_distance(kept, &row[1..]) > LEAST_DISTANCE) {
                distinct.push(&row[1..]);
            }
        }
        Ok(Points::from_rows(distinct, width - 1))
    }

    /// Writes before each row of visible means μ its variational bound on log Z:
    /// Σ Γ(μ W + c) + Σ Γ(θ) − μ·(θ − b), where θ is the input that gives those means.
    fn write_bounds(&self, chains: &mut Chains<B>, rows: &mut [f32], width: usize) {
        let backend = &*self.backend;
        let mut bounds = backend.zeros(chains.visible.rows, 1);
        let inputs = chains.visible.sum_inputs(self).plain();
        let hidden = RowTerm::Cumulants { inputs, units: self.hidden_units(), beta: 1.0 };
        backend.row_sums(&mut bounds, Write::Replace, &[(1.0, hidden)]);
        let mut inputs = self.visible_states(chains.visible.rows);
        for (role, layer) in self.architecture.visible.iter() {
            let means = chains.visible.states()[role].plain();
            let states = self.part_points(&chains.visible.states()[role]);
            let own = Points { values: states.inputs_for_means(layer), ..states };
            inputs[role] = backend.upload(View::new(&own.values, own.len(), own.width)).into();
            let cumulants = RowTerm::Cumulants { inputs: inputs[role].plain(), units: layer.into(), beta: 1.0 };
            backend.row_sums(
                &mut bounds,
                Write::Add,
                &[(1.0, cumulants), (1.0, RowTerm::Products(means, self.bias(role)))],
            );
            for ((row, means), own) in rows.chunks_exact_mut(width).zip(states.rows()).zip(own.rows()) {
                row[0] -= Kernels::widest().dot(means, own);
            }
        }
        rows.chunks_exact_mut(width).zip(backend.download(&bounds)).for_each(|(row, bound)| row[0] += bound);
    }
}
