//! The pseudo-likelihood Σᵢ log p(xᵢ | the rest of x).
//!
//! Changing one unit adds a row of W to the hidden inputs, just as a class adds a row of U. So the
//! class-score kernel gives the free energies of all of a row's neighbours at once.

use std::ops::Range;

use rbm_core::unit::Support;
use rbm_core::{Backend, BackendExt, Classes, Dataset, Form, View};

use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::Role;
use crate::numbers::log_sum_exp;
use crate::sampling::visible::VisibleStates;

fn softplus(z: f32) -> f32 {
    z.max(0.0) + (-z.abs()).exp().ln_1p()
}

/// The parameters that the neighbours of a row differ by, on the host.
struct Neighbourhood<'a, B: Backend> {
    network: &'a Network<B>,
    weights: Vec<f32>,
    bias: Vec<f32>,
    /// U_y and d_y of each class, or zeros without labels.
    classes: Vec<(Vec<f32>, f32)>,
}

/// A block of rows, on the host.
struct Block {
    states: Vec<f32>,
    /// x W + c.
    inputs: Vec<f32>,
}

impl<'a, B: Backend> Neighbourhood<'a, B> {
    fn new(network: &'a Network<B>) -> Self {
        let weights = |role| network.backend.download(network.weights(role).plain());
        let bias = |role| network.backend.download(network.bias(role));
        let classes = match network.classes() {
            0 => vec![(vec![0.0; network.hidden()], 0.0)],
            _ => weights(Role::Label).chunks(network.hidden()).map(Vec::from).zip(bias(Role::Label)).collect(),
        };
        Self { network, weights: weights(Role::Features), bias: bias(Role::Features), classes }
    }

    fn is_on(&self, block: &Block, row: usize, unit: usize) -> bool {
        block.states[row * self.bias.len() + unit] > 0.5
    }

    fn rows_of_weights(&self, units: Range<usize>, sign: f32) -> B::Matrix {
        let hidden = self.network.hidden();
        let rows: Vec<f32> =
            self.weights[units.start * hidden..units.end * hidden].iter().map(|weight| sign * weight).collect();
        self.network.backend.upload(View::new(&rows, units.len(), hidden))
    }

    /// For each row of `inputs` and each of `changes`: log Σ_y exp(d_y + Σⱼ Γⱼ(input + change + U_y)).
    fn scores(&self, inputs: &[f32], changes: &B::Matrix) -> Result<Vec<f32>, Error> {
        let backend = &*self.network.backend;
        let (count, hidden) = backend.shape(changes);
        let rows = inputs.len() / hidden;
        let no_bias = backend.zeros(1, count);
        let mut totals = Vec::new();
        for (weights, bias) in &self.classes {
            self.network.check()?;
            let inputs: Vec<f32> =
                inputs.chunks_exact(hidden).flat_map(|row| row.iter().zip(weights).map(|(a, u)| a + u)).collect();
            let inputs = backend.upload(View::new(&inputs, rows, hidden));
            let mut scores = backend.zeros(rows, count);
            let neighbours = Classes { inputs: &inputs, weights: changes, units: self.network.hidden_units() };
            backend.class_scores(&mut scores, neighbours, &no_bias);
            let scores = backend.download(&scores).into_iter().map(|score| score + bias);
            if totals.is_empty() {
                totals.extend(scores);
            } else {
                totals.iter_mut().zip(scores).for_each(|(total, score)| *total += softplus(score - *total));
            }
        }
        Ok(totals)
    }

    /// Adds log p(xᵢ | the rest) of some binary units, given each row's `own` score.
    fn add_binary(&self, block: &Block, units: Range<usize>, own: &[f32], totals: &mut [f64]) -> Result<(), Error> {
        let raised = self.scores(&block.inputs, &self.rows_of_weights(units.clone(), 1.0))?;
        let lowered = self.scores(&block.inputs, &self.rows_of_weights(units.clone(), -1.0))?;
        for (row, total) in totals.iter_mut().enumerate() {
            let flipped = |(unit, at): (usize, usize)| {
                if self.is_on(block, row, unit) { lowered[at] - self.bias[unit] } else { raised[at] + self.bias[unit] }
            };
            let neighbours = units.clone().zip(row * units.len()..).map(flipped);
            *total -= neighbours.map(|score| f64::from(softplus(score - own[row]))).sum::<f64>();
        }
        Ok(())
    }

    /// Adds log p(xᵢ | the rest) of the categorical unit with these `columns`.
    fn add_categorical(&self, block: &Block, columns: Range<usize>, totals: &mut [f64]) -> Result<(), Error> {
        let hidden = self.network.hidden();
        let chosen = |row| columns.clone().find(|&unit| self.is_on(block, row, unit)).unwrap_or(columns.start);
        let chosen: Vec<usize> = (0..totals.len()).map(chosen).collect();
        let mut inputs = block.inputs.clone();
        for (inputs, &unit) in inputs.chunks_exact_mut(hidden).zip(&chosen) {
            inputs.iter_mut().zip(&self.weights[unit * hidden..]).for_each(|(input, weight)| *input -= weight);
        }
        let scores = self.scores(&inputs, &self.rows_of_weights(columns.clone(), 1.0))?;
        for ((total, scores), chosen) in totals.iter_mut().zip(scores.chunks_exact(columns.len())).zip(chosen) {
            let logit = |unit: usize| f64::from(scores[unit - columns.start] + self.bias[unit]);
            *total += logit(chosen) - log_sum_exp(columns.clone().map(logit));
        }
        Ok(())
    }
}

impl<B: Backend> Network<B> {
    /// Whether each of the rows is a state of the units: 0 or 1 on the binary ones, and one-hot on the categorical.
    pub fn are_states(&self, data: &Dataset, rows: &[usize]) -> bool {
        let mut states = vec![0.0; data.columns];
        rows.iter().all(|&row| {
            data.expand(self.cpu().kernels(), row, &mut states);
            let blocks = self.layer(Role::Features).blocks().iter();
            let mut discrete = blocks.filter(|block| block.unit.support() != Support::Unbounded);
            discrete.all(|block| states[block.columns.clone()].iter().all(|state| (state * (1.0 - state)).abs() < 1e-6))
        })
    }

    /// The pseudo-log-likelihood of each row, unless some features are unbounded, or have grey values.
    pub fn pseudo_log_likelihoods(&self, data: &Dataset, rows: &[usize]) -> Result<Option<Vec<f64>>, Error> {
        let backend = &*self.backend;
        let layer = self.layer(Role::Features);
        if !layer.is_discrete() || !self.are_states(data, rows) {
            return Ok(None);
        }
        let neighbourhood = Neighbourhood::new(self);
        let workspace = |rows| VisibleStates::new(self, rows);
        let totals = self.map_rows(rows.len(), 1, workspace, |visible, numbers, totals: &mut [f64]| {
            self.gather(visible.part_mut(Role::Features), data, &rows[numbers]);
            let inputs = backend.download(visible.sum_feature_inputs(self).plain());
            let block = Block { states: backend.download(visible.states().features.plain()), inputs };
            let own = neighbourhood.scores(&block.inputs, &backend.zeros(1, self.hidden()))?;
            layer.blocks().iter().try_for_each(|units| match units.unit.support() {
                Support::Bits => neighbourhood.add_binary(&block, units.columns.clone(), &own, totals),
                Support::OneHot => neighbourhood.add_categorical(&block, units.columns.clone(), totals),
                Support::Unbounded => unreachable!("the layer is discrete"),
            })
        });
        totals.map(Some)
    }
}
