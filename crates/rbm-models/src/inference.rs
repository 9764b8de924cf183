//! What a trained network says about rows of data.

use std::ops::Range;

use rbm_core::{Backend, Dataset, Form, Key, Operand, Output, Write};

use crate::Scores;
use crate::chains::Chains;
use crate::network::{FEATURES, LABEL, Network};

/// Rows handled at once. It is fixed, so that no result depends on the number of threads.
pub(crate) const BLOCK: usize = 256;
/// More shards than threads, so that a slow core holds up less.
const SHARDS_PER_THREAD: usize = 4;

impl<B: Backend> Network<B> {
    /// Computes `width` values for each of `count` rows, `block` rows at a time on every thread.
    pub(crate) fn map_blocks<T: Clone + Default + Send, W>(
        &self,
        count: usize,
        block: usize,
        width: usize,
        workspace: impl Fn(usize) -> W + Sync,
        job: impl Fn(&mut W, Range<usize>, &mut [T]) + Sync,
    ) -> Vec<T> {
        let mut results = vec![T::default(); count * width];
        let rows_per_shard =
            count.div_ceil(SHARDS_PER_THREAD * self.backend.cpu().threads()).max(1).next_multiple_of(block);
        let mut shards: Vec<_> =
            (0..).step_by(rows_per_shard).zip(results.chunks_mut(rows_per_shard * width)).collect();
        self.backend.shards(&mut shards, |(first, results)| {
            let mut kept = None;
            for (first, results) in (*first..).step_by(block).zip(results.chunks_mut(block * width)) {
                let rows = results.len() / width;
                kept.take_if(|_| rows < block);
                job(kept.get_or_insert_with(|| workspace(rows)), first..first + rows, results);
            }
        });
        results
    }

    /// Copies a matrix into the given columns of rows that are `width` wide.
    pub(crate) fn copy_out(&self, matrix: &B::Matrix, results: &mut [f32], width: usize, first_column: usize) {
        self.backend.read(matrix, |view| {
            for (row, results) in view.rows().zip(results.chunks_exact_mut(width)) {
                results[first_column..][..row.len()].copy_from_slice(row);
            }
        });
    }

    /// The free energies of the given rows.
    pub fn scores(&self, data: &Dataset, rows: &[usize]) -> Scores {
        let (backend, features, classes) = (&*self.backend, &self.parts[FEATURES], self.classes().max(1));
        let workspace = |rows| {
            (
                [self.states(rows, data.columns)],
                self.hidden_states(rows),
                backend.zeros(rows, 1),
                backend.zeros(rows, classes),
            )
        };
        let values = self.map_blocks(
            rows.len(),
            BLOCK,
            1 + classes,
            workspace,
            |(batch, inputs, energies, scores), block, results| {
                backend.gather(&mut batch[FEATURES], data, &rows[block]);
                let states = B::States::plain(&batch[FEATURES]);
                backend.matmul(
                    energies,
                    Write::Replace,
                    -1.0,
                    Operand::plain(states),
                    Operand::transposed(&features.bias.value),
                );
                backend.add_own_energies(energies, states, &features.layer);
                self.up(batch, 1.0, Output::Inputs(inputs));
                if self.classes() > 0 {
                    self.class_scores(inputs, scores);
                } else {
                    backend.add_scaled(scores, Write::Replace, 0.0, &backend.zeros(1, 1));
                    backend.add_log_normalisers(scores, 1.0, B::States::plain(inputs), &self.hidden, 1.0);
                }
                self.copy_out(energies, results, 1 + classes, 0);
                self.copy_out(scores, results, 1 + classes, 1);
            },
        );
        Scores { classes, values }
    }

    /// p(h | x), row after row, after `steps` Gibbs steps from each row.
    pub fn transform(&self, data: &Dataset, rows: &[usize], steps: usize, key: Key) -> Vec<f32> {
        let width = self.hidden.width();
        self.map_blocks(
            rows.len(),
            BLOCK,
            width,
            |rows| Encoder::new(self, rows),
            |encoder, block, results| {
                encoder.encode(self, data, rows, block, steps, key);
                self.copy_out(encoder.chains.hidden.plain(), results, width, 0);
            },
        )
    }

    /// The mean of the features given [`Self::transform`], row after row.
    pub fn reconstruct(&self, data: &Dataset, rows: &[usize], steps: usize, key: Key) -> Vec<f32> {
        self.map_blocks(
            rows.len(),
            BLOCK,
            data.columns,
            |rows| Encoder::new(self, rows),
            |encoder, block, results| {
                encoder.encode(self, data, rows, block, steps, key);
                let Chains { visible, hidden } = &mut encoder.chains;
                self.down(FEATURES, hidden, 1.0, Output::Means(&mut visible[FEATURES]));
                self.copy_out(visible[FEATURES].plain(), results, data.columns, 0);
            },
        )
    }

    /// The squared distance of each row from its reconstruction.
    pub fn reconstruction_errors(&self, data: &Dataset, rows: &[usize]) -> Vec<f32> {
        let workspace = |rows| (Encoder::new(self, rows), self.states(rows, data.columns));
        self.map_blocks(rows.len(), BLOCK, 1, workspace, |(encoder, means), block, errors| {
            encoder.encode(self, data, rows, block, 0, Key::new(0));
            self.down(FEATURES, &encoder.chains.hidden, 1.0, Output::Means(means));
            self.backend.add_scaled(
                B::States::plain_mut(means),
                Write::Add,
                -1.0,
                encoder.chains.visible[FEATURES].plain(),
            );
            self.backend.read(B::States::plain(means), |differences| {
                for (error, row) in errors.iter_mut().zip(differences.rows()) {
                    *error = self.backend.cpu().kernels().dot(row, row);
                }
            });
        })
    }
}

/// The workspace that turns rows into hidden means.
struct Encoder<B: Backend> {
    chains: Chains<B>,
    /// In a classifier: x W + c, and room for the sum over rows that comes with the one over classes.
    by_class: Option<(B::States, B::Matrix)>,
}

impl<B: Backend> Encoder<B> {
    fn new(network: &Network<B>, rows: usize) -> Self {
        let by_class =
            || (network.hidden_states(rows), network.backend.zeros(network.classes(), network.hidden.width()));
        Self { chains: Chains::new(network, rows), by_class: (network.classes() > 0).then(by_class) }
    }

    /// Leaves p(h | x) in the hidden states. In a classifier that is Σ_y p(y | x) σ(o_y).
    fn encode(
        &mut self,
        network: &Network<B>,
        data: &Dataset,
        rows: &[usize],
        block: Range<usize>,
        steps: usize,
        key: Key,
    ) {
        let (chains, draw) = (&mut self.chains, key.rows_from(block.start));
        network.backend.gather(&mut chains.visible[FEATURES], data, &rows[block]);
        if steps > 0 {
            chains.infer_label(network, draw.child(0));
        }
        for step in 1..=steps as u64 {
            chains.draw_hidden(network, 1.0, draw.child(step));
            chains.draw_visible(network, 1.0, draw.child(step));
        }
        let (features, label) = chains.visible.split_at_mut(LABEL);
        let Some((inputs, unused)) = &mut self.by_class else {
            return network.up(features, 1.0, Output::Means(&mut chains.hidden));
        };
        let posterior: &mut B::Matrix = label[0].plain_mut();
        network.up(features, 1.0, Output::Inputs(inputs));
        network.posterior(inputs, posterior);
        network.backend.class_gradient(chains.hidden.plain_mut(), unused, network.by_class(inputs), posterior);
    }
}
