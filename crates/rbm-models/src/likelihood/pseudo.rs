//! The pseudo-likelihood Σᵢ log p(xᵢ | the rest of x).
//!
//! Changing one unit adds a row of W to the hidden inputs, just as a class adds a row of U. So the
//! class-score kernel gives the free energies of all of a row's neighbours at once.

use std::ops::Range;

use rbm_core::{Backend, Classes, Dataset, Form, Output, Unit, View, stop};

use crate::Network;
use crate::blocks::BLOCK;
use crate::network::{FEATURES, LABEL};
use crate::scores::log_sum_exp;

fn softplus(z: f32) -> f32 {
    z.max(0.0) + (-z.abs()).exp().ln_1p()
}

/// The weights, on the host.
struct Neighbourhood<'a, B: Backend> {
    network: &'a Network<B>,
    weights: &'a [f32],
    /// U_y and d_y of each class, or zeros without labels.
    classes: &'a [(Vec<f32>, f32)],
}

impl<B: Backend> Neighbourhood<'_, B> {
    fn rows_of_weights(&self, units: Range<usize>, sign: f32) -> B::Matrix {
        let (backend, hidden) = (&*self.network.backend, self.network.hidden.width());
        let mut rows =
            backend.upload(View::new(&self.weights[units.start * hidden..units.end * hidden], units.len(), hidden));
        backend.scale(&mut rows, sign);
        rows
    }

    /// For each row of `inputs` and each of `changes`: log Σ_y exp(d_y + Σⱼ softplus(input + change + U_y)ⱼ).
    fn scores(&self, inputs: &[f32], changes: &B::Matrix) -> Vec<f32> {
        let (backend, (count, hidden)) = (&*self.network.backend, self.network.backend.shape(changes));
        let (rows, no_bias) = (inputs.len() / hidden, backend.zeros(1, count));
        let of_class = |(weights, bias): &(Vec<f32>, f32)| {
            stop::check();
            let inputs: Vec<f32> =
                inputs.chunks_exact(hidden).flat_map(|row| row.iter().zip(weights).map(|(a, u)| a + u)).collect();
            let mut scores = backend.zeros(rows, count);
            backend.class_scores(
                &mut scores,
                Classes { inputs: &backend.upload(View::new(&inputs, rows, hidden)), weights: changes },
                &no_bias,
            );
            backend.download(&scores).into_iter().map(|score| score + bias).collect::<Vec<_>>()
        };
        let add = |a: Vec<f32>, b: Vec<f32>| a.into_iter().zip(b).map(|(a, b)| a + softplus(b - a)).collect();
        self.classes.iter().map(of_class).reduce(add).expect("there is a class")
    }
}

impl<B: Backend> Network<B> {
    /// Whether each of the rows is a state of the units: 0 or 1 on the binary ones, and one-hot on the categorical.
    pub fn are_states(&self, data: &Dataset, rows: &[usize]) -> bool {
        let mut states = vec![0.0; data.columns];
        rows.iter().all(|&row| {
            data.expand(self.backend.cpu().kernels(), row, &mut states);
            let mut discrete = self.parts[FEATURES].layer.blocks().iter().filter(|block| block.unit != Unit::Gaussian);
            discrete.all(|block| states[block.columns.clone()].iter().all(|state| (state * (1.0 - state)).abs() < 1e-6))
        })
    }

    /// The pseudo-log-likelihood of each row, unless there are Gaussian units, or grey values on the others.
    pub fn pseudo_log_likelihoods(&self, data: &Dataset, rows: &[usize]) -> Option<Vec<f64>> {
        let (backend, features, hidden) = (&*self.backend, &self.parts[FEATURES], self.hidden.width());
        if features.layer.has(Unit::Gaussian) || !self.are_states(data, rows) {
            return None;
        }
        let classes: Vec<_> = self.parts.get(LABEL).map_or(vec![(vec![0.0; hidden], 0.0)], |label| {
            backend
                .download(label.weights.value.plain())
                .chunks(hidden)
                .map(Vec::from)
                .zip(backend.download(&label.bias.value))
                .collect()
        });
        let (weights, bias) =
            (backend.download(features.weights.value.plain()), backend.download(&features.bias.value));
        let near = Neighbourhood { network: self, weights: &weights, classes: &classes };
        let workspace = |rows| ([self.backend.states(rows, data.columns)], self.hidden_states(rows));
        Some(self.map_blocks(rows.len(), BLOCK, 1, workspace, |(batch, inputs), block, totals: &mut [f64]| {
            backend.gather(&mut batch[FEATURES], data, &rows[block]);
            self.up(batch, 1.0, Output::Inputs(inputs));
            let (states, inputs) =
                (backend.download(batch[FEATURES].plain()), backend.download(B::States::plain(inputs)));
            let on = |row: usize, unit: usize| states[row * data.columns + unit] > 0.5;
            let own = near.scores(&inputs, &backend.zeros(1, hidden));
            for block in features.layer.blocks() {
                let (units, width) = (block.columns.clone(), block.columns.len());
                if block.unit == Unit::Binary {
                    let [raised, lowered] =
                        [1.0, -1.0].map(|sign| near.scores(&inputs, &near.rows_of_weights(units.clone(), sign)));
                    for (row, total) in totals.iter_mut().enumerate() {
                        let flipped = |(unit, at): (usize, usize)| {
                            if on(row, unit) { lowered[at] - bias[unit] } else { raised[at] + bias[unit] }
                        };
                        *total -= units
                            .clone()
                            .zip(row * width..)
                            .map(|unit| f64::from(softplus(flipped(unit) - own[row])))
                            .sum::<f64>();
                    }
                } else {
                    let chosen: Vec<usize> = (0..totals.len())
                        .map(|row| units.clone().find(|&unit| on(row, unit)).unwrap_or(units.start))
                        .collect();
                    let without = |(row, &unit): (&[f32], &usize)| {
                        row.iter().zip(&weights[unit * hidden..]).map(|(a, w)| a - w).collect::<Vec<_>>()
                    };
                    let inputs: Vec<f32> = inputs.chunks_exact(hidden).zip(&chosen).flat_map(without).collect();
                    let scores = near.scores(&inputs, &near.rows_of_weights(units.clone(), 1.0));
                    for ((total, scores), chosen) in totals.iter_mut().zip(scores.chunks_exact(width)).zip(chosen) {
                        let logit = |unit: usize| f64::from(scores[unit - units.start] + bias[unit]);
                        *total += logit(chosen) - log_sum_exp(units.clone().map(logit));
                    }
                }
            }
        }))
    }
}
