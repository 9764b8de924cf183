//! A missing cell is a latent unit: Gibbs steps run over it while the observed cells are clamped.

use rbm_core::kernels::Kernels;
use rbm_core::{Backend, Block, Dataset, Draw, Form, Key, Output, Propagation, Unit, Write};

use crate::blocks::BLOCK;
use crate::chains::{HIDDEN, draw_label};
use crate::inference::Scorer;
use crate::network::{FEATURES, LABEL, Network};

/// Gibbs steps behind the single completion of each row in a batch.
const BATCH_STEPS: u64 = 8;
/// For an answer about one row: its chains, their steps before any count, and their steps in all.
const CHAINS: usize = 16;
const BURN_IN: u64 = 24;
const STEPS: u64 = 64;
/// Successive steps are much alike, so only some are scored.
const STEPS_PER_SCORE: u64 = 4;

/// The workspace of clamped chains, one to a row.
pub(crate) struct Clamp<B: Backend> {
    /// The features, with NaN where they are free.
    pub cells: B::States,
    inputs: B::States,
    hidden: B::States,
}

impl<B: Backend> Clamp<B> {
    pub(crate) fn new(network: &Network<B>, rows: usize) -> Self {
        let cells = network.backend.states(rows, network.parts[FEATURES].layer.width());
        Self { cells, inputs: network.hidden_states(rows), hidden: network.hidden_states(rows) }
    }

    /// Sets the free features to their base rates.
    fn start(&self, network: &Network<B>, features: &mut B::States) {
        let part = &network.parts[FEATURES];
        let propagation =
            Propagation { clamp: Some(self.cells.plain()), ..Propagation::new(&[], part.base(), &part.layer) };
        network.backend.propagate(&propagation, Output::Means(features));
    }

    /// One Gibbs step. A free label is drawn from p(y | x), which mixes far better than p(y | h).
    fn step(
        &mut self,
        network: &Network<B>,
        visible: &mut [B::States],
        free_label: bool,
        means: Option<&mut [B::States; 2]>,
        draw: Draw,
    ) {
        fn output<'a, S>(means: Option<&'a mut S>, samples: &'a mut S, draw: Draw) -> Output<'a, S> {
            match means {
                Some(means) => Output::Both { means, samples, draw },
                None => Output::Samples(samples, draw),
            }
        }
        let [hidden_means, feature_means] = means.map_or([None, None], |means| means.each_mut().map(Some));
        let hidden = output(hidden_means, &mut self.hidden, draw.child(HIDDEN));
        if free_label && network.classes() > 0 {
            draw_label(network, visible, &mut self.inputs, draw);
            network.up_from(&self.inputs, Some(&visible[LABEL]), 1.0, hidden);
        } else {
            network.up(visible, 1.0, hidden);
        }
        let features = output(feature_means, &mut visible[FEATURES], draw.child(FEATURES as u64));
        network.down_clamped(FEATURES, &self.hidden, 1.0, Some(self.cells.plain()), features);
    }

    /// Draws one completion of each row of [`Self::cells`], given the label in `visible` unless it is free.
    pub(crate) fn complete(&mut self, network: &Network<B>, visible: &mut [B::States], free_label: bool, draw: Draw) {
        self.start(network, &mut visible[FEATURES]);
        (0..BATCH_STEPS).for_each(|step| self.step(network, visible, free_label, None, draw.child(step)));
    }

    /// Gathers rows into `visible`, with one completion for those that need it.
    pub(crate) fn load(
        &mut self,
        network: &Network<B>,
        visible: &mut [B::States],
        data: &Dataset,
        rows: &[usize],
        draw: Draw,
    ) {
        if rows.iter().any(|&row| data.is_incomplete(row)) {
            network.backend.gather(&mut self.cells, data, rows);
            self.complete(network, visible, true, draw);
        } else {
            network.backend.gather(&mut visible[FEATURES], data, rows);
        }
    }
}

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

impl<B: Backend> Network<B> {
    /// The squared error of each row when a fixed fifth of its units is hidden and filled again, with each
    /// difference multiplied by its entry in `noise`. Unlike a reconstruction, this gains nothing from copying.
    pub(crate) fn filling_errors(&self, data: &Dataset, rows: &[usize], noise: Option<&[f32]>) -> Vec<f32> {
        let (backend, layer, widths) =
            (&*self.backend, &self.parts[FEATURES].layer, [self.hidden.width(), data.columns]);
        let workspace =
            |rows| (Clamp::new(self, rows), self.visible_states(rows), widths.map(|width| backend.states(rows, width)));
        self.map_blocks(rows.len(), BLOCK, 1, workspace, |(clamp, visible, means), block, errors| {
            let draw = Key::new(0).rows_from(block.start);
            backend.gather(&mut clamp.cells, data, &rows[block]);
            let truth = backend.download(clamp.cells.plain());
            backend.write(clamp.cells.plain_mut(), |cells| {
                for (row, cells) in cells.rows_mut().enumerate() {
                    for Block { unit, columns } in layer.blocks() {
                        let first_of_unit =
                            |column: usize| if *unit == Unit::Categorical { columns.start } else { column };
                        columns
                            .clone()
                            .filter(|&column| draw.row(row).uniform(first_of_unit(column)) < 0.2)
                            .for_each(|column| cells[column] = f32::NAN);
                    }
                }
            });
            clamp.complete(self, visible, true, draw.child(0));
            clamp.step(self, visible, true, Some(means), draw.child(1));
            let found = backend.download(means[1].plain());
            for (error, (found, truth)) in
                errors.iter_mut().zip(found.chunks(data.columns).zip(truth.chunks(data.columns)))
            {
                let squared =
                    |unit: usize| ((found[unit] - truth[unit]) * noise.map_or(1.0, |noise| noise[unit])).powi(2);
                *error = (0..data.columns).filter(|&unit| !truth[unit].is_nan()).map(squared).sum();
            }
        })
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
    ) -> Vec<Completion> {
        let (backend, widths, bias_column) = (&*self.backend, [self.hidden.width(), data.columns], self.bias_column());
        let workspace = |_| {
            (Clamp::new(self, CHAINS), Scorer::new(self, CHAINS), widths.map(|width| backend.states(CHAINS, width)))
        };
        self.map_chains(rows.len(), 1, 1, workspace, |(clamp, scorer, means), block, result: &mut [Completion]| {
            let (row, classes) = (rows[block.start], self.classes().max(1));
            let (label, draw) = (labels.get(row).copied().flatten(), key_of(data, row, key).rows_from(0));
            let draw = if independent { draw.child(row as u64) } else { draw };
            backend.gather(&mut clamp.cells, data, &[row; CHAINS]);
            clamp.start(self, &mut scorer.visible[FEATURES]);
            label.inspect(|&class| self.set_label(&mut scorer.visible[LABEL], class));
            let (mut sums, share) =
                (widths.map(|width| backend.zeros(1, width)), 1.0 / (CHAINS as u64 * (STEPS - BURN_IN)) as f32);
            let (mut probabilities, mut free_energy) = (vec![0.0; classes], 0.0);
            for step in 0..STEPS {
                clamp.step(self, &mut scorer.visible, label.is_none(), Some(means), draw.child(step));
                if step >= BURN_IN {
                    sums.iter_mut()
                        .zip(&*means)
                        .for_each(|(sums, means)| backend.column_sums(sums, Write::Add, share, means.plain()));
                }
                if step >= BURN_IN && step % STEPS_PER_SCORE == 0 {
                    let (scores, share) = (scorer.scores(self, &bias_column), share * STEPS_PER_SCORE as f32);
                    scores
                        .probabilities()
                        .iter()
                        .enumerate()
                        .for_each(|(at, probability)| probabilities[at % classes] += share * probability);
                    free_energy += share * scores.free_energies().iter().sum::<f64>() as f32;
                }
            }
            let [hidden, means] = sums.map(|sums| backend.download(&sums));
            let first_chain = |states: &B::States| backend.read(states.plain(), |states| states.row(0).to_vec());
            let [draw, drawn_label] =
                [FEATURES, LABEL].map(|part| scorer.visible.get(part).map(first_chain).unwrap_or_default());
            result[0] = Completion { means, draw, drawn_label, hidden, probabilities, free_energy };
        })
    }
}
