//! Answers for rows with missing cells, on average over their completions.

use rbm_core::kernels::Kernels;
use rbm_core::unit::Support;
use rbm_core::{Backend, BackendExt, Block, ColumnTerm, Dataset, Draw, Form, Key, Layer, Rows, Write, stop};

use super::scorer::Scorer;
use super::scores::Scores;
use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::Role;
use crate::sampling::clamped::Clamp;
use crate::sampling::gibbs::{Chains, LabelUpdate, Sweep, Update};

/// For an answer about one row: its chains, their sweeps before any count, and their sweeps in all.
const CHAINS: usize = 16;
const BURN_IN: u64 = 24;
const SWEEPS: u64 = 64;
/// Successive sweeps are much alike, so only some are scored.
const SWEEPS_PER_SCORE: u64 = 4;
/// Rows whose completions are held at once.
const COMPLETIONS_AT_ONCE: usize = 1024;
/// The share of a row's units that [`Network::filling_errors`] hides.
const HIDDEN_SHARE: f32 = 0.2;

/// What is known of one row, on average over its completions.
#[derive(Clone, Debug, Default)]
pub struct Completion {
    /// The features' means.
    pub means: Vec<f32>,
    /// One draw of the features.
    pub draw: Vec<f32>,
    /// The one-hot label that goes with that draw, in a classifier.
    pub drawn_label: Vec<f32>,
    /// The hidden units' means.
    pub hidden: Vec<f32>,
    /// The mean of p(y | x). A model without labels counts as having one class.
    pub probabilities: Vec<f32>,
    /// The mean of F(x), which is comparable with that of a complete row.
    pub free_energy: f32,
}

/// A key made of the row's contents, so that its answer does not depend on its place or neighbours.
fn key_of(data: &Dataset, row: usize, key: Key) -> Key {
    let mut states = vec![0.0; data.columns];
    data.expand(Kernels::widest(), row, &mut states);
    states
        .into_iter()
        .fold(key, |key, state| key.child(if state.is_nan() { u64::MAX } else { (state + 0.0).to_bits().into() }))
}

/// Takes back to 1 the means of binary and categorical units that a sum has rounded above it.
pub(super) fn cap_probabilities(rows: &mut [f32], layer: &Layer) {
    for row in rows.chunks_exact_mut(layer.width()) {
        for block in layer.blocks().iter().filter(|block| block.unit.support() != Support::Unbounded) {
            row[block.columns.clone()].iter_mut().for_each(|mean| *mean = mean.clamp(0.0, 1.0));
        }
    }
}

impl<B: Backend> Network<B> {
    /// The free energies of the given rows.
    pub fn scores(&self, data: &Dataset, rows: &[usize]) -> Result<Scores, Error> {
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
        let passes = |completions: usize| completions as f64 * CHAINS as f64 * SWEEPS as f64;
        let all_passes = rows.len().max(1) as f64 + passes(places.len());
        let mut results = stop::part(rows.len() as f64 / all_passes, quick)?;
        for places in places.chunks(COMPLETIONS_AT_ONCE) {
            let width = results.len() / rows.len();
            let incomplete: Vec<_> = places.iter().map(|&place| rows[place]).collect();
            let complete = || self.complete(data, &incomplete, &[], Key::new(0), false);
            for (place, completion) in places.iter().zip(stop::part(passes(places.len()) / all_passes, complete)?) {
                write(completion, &mut results[place * width..][..width]);
            }
        }
        self.backend.status()?;
        Ok(results)
    }

    /// Averages over completions of each of the rows, given its label where `labels` has one.
    ///
    /// Equal rows get equal answers, unless they are to be `independent`.
    pub fn complete(
        &self,
        data: &Dataset,
        rows: &[usize],
        labels: &[Option<u32>],
        key: Key,
        independent: bool,
    ) -> Result<Vec<Completion>, Error> {
        let bias_column = self.bias_column();
        self.map_chains(rows.len(), 1, 1, |place, result: &mut [Completion]| {
            let row = rows[place.start];
            let draw = key_of(data, row, key).rows_from(0);
            let draw = if independent { draw.child(row as u64) } else { draw };
            let mut clamp = Clamp::new(self, CHAINS);
            self.backend.gather(&mut clamp.cells, Rows::new(data, &[row; CHAINS]));
            let scorer = Scorer::new(self, &bias_column, CHAINS);
            result[0] = self.complete_row(&clamp, labels.get(row).copied().flatten(), scorer, draw)?;
            stop::advance(1.0);
            Ok(())
        })
    }

    fn complete_row(
        &self,
        clamp: &Clamp<B>,
        label: Option<u32>,
        mut scorer: Scorer<B>,
        draw: Draw,
    ) -> Result<Completion, Error> {
        let backend = &*self.backend;
        let layer = self.layer(Role::Features);
        let mut chains = Chains::new(self, CHAINS);
        clamp.start(self, &mut chains);
        label.inspect(|&class| chains.visible.set_label(self, class));
        let burning = clamp.sweep(if label.is_some() { LabelUpdate::Clamped } else { LabelUpdate::GivenFeatures });
        (0..BURN_IN).try_for_each(|step| chains.sweep(self, &burning, draw.child(step)))?;

        let counting = Sweep { hidden: Update::SampleAndMean, features: Update::SampleAndMean, ..burning };
        let share = 1.0 / (CHAINS as u64 * (SWEEPS - BURN_IN)) as f32;
        let mut hidden_sums = backend.zeros(1, self.hidden());
        let mut feature_sums = backend.zeros(1, layer.width());
        let mut completion = Completion { probabilities: vec![0.0; self.classes().max(1)], ..Completion::default() };
        for step in BURN_IN..SWEEPS {
            chains.sweep(self, &counting, draw.child(step))?;
            for (sums, means) in
                [(&mut hidden_sums, chains.hidden_means()), (&mut feature_sums, &chains.visible_means().features)]
            {
                backend.column_sums(sums, Write::Add, &[(share, ColumnTerm::Values(means.plain()))]);
            }
            if step % SWEEPS_PER_SCORE == 0 {
                let scores = scorer.scores(&mut chains.visible);
                let share = share * SWEEPS_PER_SCORE as f32;
                for of_chain in scores.probabilities().chunks(completion.probabilities.len()) {
                    completion.probabilities.iter_mut().zip(of_chain).for_each(|(sum, own)| *sum += share * own);
                }
                completion.free_energy += share * scores.free_energies().iter().sum::<f64>() as f32;
            }
        }
        completion.hidden = backend.download(&hidden_sums);
        completion.means = backend.download(&feature_sums);
        cap_probabilities(&mut completion.hidden, &self.architecture.hidden);
        cap_probabilities(&mut completion.means, layer);
        let first_chain =
            chains.visible.states().map(|_, states| backend.read(states.plain(), |states| states.row(0).to_vec()));
        Ok(Completion { draw: first_chain.features, drawn_label: first_chain.label.unwrap_or_default(), ..completion })
    }

    /// The squared error of each row when a fixed share of its units is hidden and filled again, with Gaussian
    /// columns in units of their spread. Unlike a reconstruction, this gains nothing from copying.
    pub(crate) fn filling_errors(&self, data: &Dataset, rows: &[usize]) -> Result<Vec<f32>, Error> {
        let backend = &*self.backend;
        let sigma = self.sigma().unwrap_or_else(|| vec![1.0; data.columns]);
        let workspace = |rows| (Clamp::new(self, rows), Chains::new(self, rows));
        self.map_rows(rows.len(), 1, workspace, |(clamp, chains), block, errors| {
            let draw = Key::new(0).rows_from(block.start);
            backend.gather(&mut clamp.cells, Rows::new(data, &rows[block]));
            let truth = backend.download(clamp.cells.plain());
            backend.write(clamp.cells.plain_mut(), |cells| {
                cells
                    .rows_mut()
                    .enumerate()
                    .for_each(|(row, cells)| hide_units(cells, self.layer(Role::Features), draw.below(row)))
            });
            clamp.complete(self, chains, LabelUpdate::GivenFeatures, draw.child(0))?;
            let last = Sweep { features: Update::Mean, ..clamp.sweep(LabelUpdate::GivenFeatures) };
            chains.sweep(self, &last, draw.child(1))?;
            let found = backend.download(chains.visible.states().features.plain());
            for (error, (found, truth)) in
                errors.iter_mut().zip(found.chunks(data.columns).zip(truth.chunks(data.columns)))
            {
                let squared = |unit: usize| ((found[unit] - truth[unit]) * sigma[unit]).powi(2);
                *error = (0..data.columns).filter(|&unit| !truth[unit].is_nan()).map(squared).sum();
            }
            Ok(())
        })
    }
}

/// Sets a random [`HIDDEN_SHARE`] of the units of one row to NaN.
fn hide_units(cells: &mut [f32], layer: &Layer, draw: Draw) {
    for Block { unit, columns } in layer.blocks() {
        let first_of_unit = |column: usize| if unit.support() == Support::OneHot { columns.start } else { column };
        for column in columns.clone().filter(|&column| draw.row(0).uniform(first_of_unit(column)) < HIDDEN_SHARE) {
            cells[column] = f32::NAN;
        }
    }
}
