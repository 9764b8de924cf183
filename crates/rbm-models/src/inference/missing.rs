//! Answers for rows with missing cells: an exact sum over those cells where that is cheap, and chains otherwise.

use std::sync::OnceLock;

use rbm_core::kernels::Kernels;
use rbm_core::{Backend, Dataset, Key, stop};

use super::completion::{Completion, Purpose, cap_probabilities};
use super::drawn_cells::{self, draw_missing_cells};
use super::remainder::Remainder;
use super::scores::Scores;
use super::summed_cells::{Candidates, Reach};
use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::Role;
use crate::modes::starts::Condition;

/// Rows whose completions are held at once.
const COMPLETIONS_AT_ONCE: usize = 1024;

/// A key made of a row's states, so that its answer does not depend on its place or neighbours.
fn key_of(states: &[f32], key: Key) -> Key {
    states
        .iter()
        .fold(key, |key, state| key.child(if state.is_nan() { u64::MAX } else { (state + 0.0).to_bits().into() }))
}

impl<B: Backend> Network<B> {
    /// The free energies of the given rows.
    pub fn scores(&self, data: &Dataset, rows: &[usize]) -> Result<Scores, Error> {
        if !self.stack.is_empty() {
            return self.scores_of_stack(data, rows);
        }
        let quick = || Ok(self.quick_scores(data, rows)?.values);
        let values = self.refined(data, rows, quick, |completion, row| {
            row[0] = completion.free_energy;
            let scores = completion.probabilities.into_iter().map(|share| share.max(f32::MIN_POSITIVE).ln());
            row[1..].iter_mut().zip(scores).for_each(|(place, score)| *place = score);
        })?;
        Ok(Scores { classes: self.classes().max(1), values })
    }

    /// The `quick` results of some rows, in which `write` overwrites those of each row that has missing cells.
    pub(super) fn refined(
        &self,
        data: &Dataset,
        rows: &[usize],
        quick: impl FnOnce() -> Result<Vec<f32>, Error>,
        write: impl Fn(Completion, &mut [f32]),
    ) -> Result<Vec<f32>, Error> {
        let places: Vec<usize> = (0..rows.len()).filter(|&place| data.is_incomplete(rows[place])).collect();
        // Progress is counted in passes of one row.
        let passes = |completions: usize| completions as f64 * drawn_cells::PASSES as f64;
        let all_passes = rows.len().max(1) as f64 + passes(places.len());
        let mut results = stop::part(rows.len() as f64 / all_passes, quick)?;
        for places in places.chunks(COMPLETIONS_AT_ONCE) {
            let width = results.len() / rows.len();
            let incomplete: Vec<_> = places.iter().map(|&place| rows[place]).collect();
            let complete = || self.complete(data, &incomplete, &[], Key::new(0), Purpose::Answer);
            for (place, completion) in places.iter().zip(stop::part(passes(places.len()) / all_passes, complete)?) {
                write(completion, &mut results[place * width..][..width]);
            }
        }
        self.backend.status()?;
        Ok(results)
    }

    /// Averages over completions of each of the rows, given its label where `labels` has one.
    pub fn complete(
        &self,
        data: &Dataset,
        rows: &[usize],
        labels: &[Option<u32>],
        key: Key,
        purpose: Purpose,
    ) -> Result<Vec<Completion>, Error> {
        let whole = self.download(false);
        let layer = self.layer(Role::Features);
        let reach = (!layer.is_discrete()).then(|| Reach::of_columns(&whole.features.weights, &whole.features.bias));
        let clusters = OnceLock::new();
        self.map_chains(rows.len(), 1, 1, |place, result: &mut [Completion]| {
            let row = rows[place.start];
            let mut states = vec![0.0; data.columns];
            data.expand(Kernels::widest(), row, &mut states);
            let key = key_of(&states, key);
            let draw = if purpose == Purpose::Draw { key.child(row as u64) } else { key }.rows_from(0);
            let label = labels.get(row).copied().flatten();
            let remainder = Remainder::new(&self.backend, &whole, &states);
            let mut completion = match &remainder {
                Some(remainder @ Remainder { network, columns, .. }) => {
                    let reach = Vec::from_iter(reach.iter().flat_map(|all| columns.iter().map(|&column| all[column])));
                    let completion = match Candidates::new(network.layer(Role::Features), &reach) {
                        Some(candidates) => candidates.sum(network, label, draw)?,
                        None => {
                            let clusters =
                                clusters.get_or_init(|| self.independents(self.clusters.as_ref(), None, &[]));
                            let condition = Condition { class: label, given: Some(states.clone()), shares: Vec::new() };
                            draw_missing_cells(remainder, clusters, &condition.cells(self), label, purpose, draw)?
                        }
                    };
                    remainder.widen(completion, &states)
                }
                None => Completion { draw: states.clone(), ..Candidates::only(&states).sum(self, label, draw)? },
            };
            cap_probabilities(&mut completion.hidden, &self.architecture.hidden);
            cap_probabilities(&mut completion.means, layer);
            result[0] = completion;
            stop::advance(1.0);
            Ok(())
        })
    }
}
