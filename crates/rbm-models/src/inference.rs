//! What a trained network says about rows of data.

use rbm_core::{Backend, Dataset, Direction, Form, Key, Layer, Output, Propagation, Source, Unit, View, Write};

use crate::Scores;
use crate::blocks::BLOCK;
use crate::chains::Chains;
use crate::missing::{Clamp, Completion};
use crate::network::{FEATURES, LABEL, Network, upload_row};

/// Rows whose completions are held at once.
const COMPLETIONS_AT_ONCE: usize = 1024;

impl<B: Backend> Network<B> {
    /// Overwrites the results of the rows that have missing cells with an average over their completions.
    fn refine(&self, data: &Dataset, rows: &[usize], results: &mut [f32], write: impl Fn(Completion, &mut [f32])) {
        let places: Vec<usize> = (0..rows.len()).filter(|&place| data.is_incomplete(rows[place])).collect();
        for places in places.chunks(COMPLETIONS_AT_ONCE) {
            let (width, incomplete): (_, Vec<_>) =
                (results.len() / rows.len(), places.iter().map(|&place| rows[place]).collect());
            for (place, completion) in places.iter().zip(self.complete(data, &incomplete, &[], Key::new(0), false)) {
                write(completion, &mut results[place * width..][..width]);
            }
        }
    }

    /// b as weights of one column, so that x·b is a propagation, and as cheap as x is sparse.
    pub(crate) fn bias_column(&self) -> B::Weights {
        let bias = self.backend.download(&self.parts[FEATURES].bias.value);
        self.backend.upload(View::new(&bias, bias.len(), 1)).into()
    }

    /// The free energies of the given rows.
    pub fn scores(&self, data: &Dataset, rows: &[usize]) -> Scores {
        let mut scores = self.quick_scores(data, rows);
        self.refine(data, rows, &mut scores.values, |completion, row| {
            row[0] = completion.free_energy;
            row[1..]
                .iter_mut()
                .zip(completion.probabilities)
                .for_each(|(score, share)| *score = share.max(f32::MIN_POSITIVE).ln());
        });
        scores
    }

    /// The same, but from a single completion of each row that has missing cells.
    pub(crate) fn quick_scores(&self, data: &Dataset, rows: &[usize]) -> Scores {
        let (classes, bias_column) = (self.classes().max(1), self.bias_column());
        let workspace =
            |rows| (Scorer::new(self, rows), Clamp::new(self, if data.incomplete.is_empty() { 0 } else { rows }));
        let values = self.map_blocks(rows.len(), BLOCK, 1 + classes, workspace, |(scorer, clamp), block, results| {
            clamp.load(self, &mut scorer.visible, data, &rows[block.clone()], Key::new(0).rows_from(block.start));
            results.copy_from_slice(&scorer.scores(self, &bias_column).values);
        });
        Scores { classes, values }
    }

    /// p(h | x), row after row, after `steps` Gibbs steps from each row.
    pub fn transform(&self, data: &Dataset, rows: &[usize], steps: usize, key: Key) -> Vec<f32> {
        let width = self.hidden.width();
        let mut means = self.map_blocks(
            rows.len(),
            BLOCK,
            width,
            |rows| Encoder::new(self, data, rows),
            |encoder, block, results| {
                encoder.encode(self, data, &rows[block], steps, key);
                self.copy_out(encoder.chains.hidden.plain(), results, width, 0);
            },
        );
        if steps == 0 {
            self.refine(data, rows, &mut means, |completion, row| row.copy_from_slice(&completion.hidden));
        }
        means
    }

    /// The features after `steps` Gibbs steps from each row, row after row.
    pub fn gibbs(&self, data: &Dataset, rows: &[usize], steps: usize, key: Key) -> Vec<f32> {
        let workspace = |rows| Encoder::new(self, data, rows);
        self.map_blocks(rows.len(), BLOCK, data.columns, workspace, |encoder, block, results| {
            encoder.run_chains(self, data, &rows[block], steps, key);
            self.copy_out(encoder.chains.visible[FEATURES].plain(), results, data.columns, 0);
        })
    }

    /// The mean of the features given [`Self::transform`], row after row.
    pub fn reconstruct(&self, data: &Dataset, rows: &[usize], steps: usize, key: Key) -> Vec<f32> {
        let mut means = self.map_blocks(
            rows.len(),
            BLOCK,
            data.columns,
            |rows| Encoder::new(self, data, rows),
            |encoder, block, results| {
                encoder.encode(self, data, &rows[block], steps, key);
                let Chains { visible, hidden } = &mut encoder.chains;
                self.down(FEATURES, hidden, 1.0, Output::Means(&mut visible[FEATURES]));
                self.copy_out(visible[FEATURES].plain(), results, data.columns, 0);
            },
        );
        if steps == 0 {
            self.refine(data, rows, &mut means, |completion, row| {
                let (hidden, mut features) =
                    (upload_row(&*self.backend, &completion.hidden).into(), self.backend.states(1, row.len()));
                self.down(FEATURES, &hidden, 1.0, Output::Means(&mut features));
                self.copy_out(features.plain(), row, data.columns, 0);
            });
        }
        means
    }

    /// The squared distance of each row from its reconstruction. Missing cells are drawn first.
    ///
    /// Each unit's difference is multiplied by its entry in `noise`, so that a Gaussian column counts in units of
    /// its spread, whatever noise was learned for it.
    pub fn reconstruction_errors(&self, data: &Dataset, rows: &[usize], noise: Option<&[f32]>) -> Vec<f32> {
        let workspace = |rows| (Encoder::new(self, data, rows), self.backend.states(rows, data.columns));
        self.map_blocks(rows.len(), BLOCK, 1, workspace, |(encoder, means), block, errors| {
            encoder.encode(self, data, &rows[block], 0, Key::new(0));
            self.down(FEATURES, &encoder.chains.hidden, 1.0, Output::Means(means));
            self.backend.add_scaled(
                B::States::plain_mut(means),
                Write::Add,
                -1.0,
                encoder.chains.visible[FEATURES].plain(),
            );
            self.backend.read(B::States::plain(means), |differences| {
                for (error, row) in errors.iter_mut().zip(differences.rows()) {
                    let scaled = |noise: &[f32]| {
                        row.iter().zip(noise).map(|(difference, noise)| (difference * noise).powi(2)).sum()
                    };
                    *error = noise.map_or_else(|| self.backend.cpu().kernels().dot(row, row), scaled);
                }
            });
        })
    }
}

/// The workspace that turns features into free energies.
pub(crate) struct Scorer<B: Backend> {
    pub visible: Vec<B::States>,
    inputs: B::States,
    /// The own energy − x·b.
    energies: B::States,
    scores: B::Matrix,
}

impl<B: Backend> Scorer<B> {
    pub(crate) fn new(network: &Network<B>, rows: usize) -> Self {
        let (energies, scores) =
            (network.backend.states(rows, 1), network.backend.zeros(rows, network.classes().max(1)));
        Self { visible: network.visible_states(rows), inputs: network.hidden_states(rows), energies, scores }
    }

    pub(crate) fn scores(&mut self, network: &Network<B>, bias_column: &B::Weights) -> Scores {
        let (backend, features, layer) = (&*network.backend, &self.visible[FEATURES], &network.parts[FEATURES].layer);
        let (sources, zero) =
            ([Source { states: features, weights: bias_column, direction: Direction::Up }], backend.zeros(1, 1));
        backend.propagate(
            &Propagation::new(&sources, &zero, &Layer::new(Unit::Gaussian, 1)),
            Output::Inputs(&mut self.energies),
        );
        backend.scale(self.energies.plain_mut(), -1.0);
        if layer.has(Unit::Gaussian) {
            backend.add_own_energies(self.energies.plain_mut(), features.plain(), layer);
        }
        network.up(&self.visible[..LABEL], 1.0, Output::Inputs(&mut self.inputs));
        if network.classes() > 0 {
            network.class_scores(&self.inputs, &mut self.scores);
        } else {
            backend.add_scaled(&mut self.scores, Write::Replace, 1.0, &zero);
            backend.add_log_normalisers(&mut self.scores, 1.0, self.inputs.plain(), &network.hidden, 1.0);
        }
        let (rows, classes) = backend.shape(&self.scores);
        let mut values = vec![0.0; rows * (1 + classes)];
        network.copy_out(self.energies.plain(), &mut values, 1 + classes, 0);
        network.copy_out(&self.scores, &mut values, 1 + classes, 1);
        Scores { classes, values }
    }
}

/// The workspace that turns rows into hidden means.
struct Encoder<B: Backend> {
    chains: Chains<B>,
    clamp: Clamp<B>,
    /// In a classifier: x W + c, and room for the sum over rows that comes with the one over classes.
    by_class: Option<(B::States, B::Matrix)>,
}

impl<B: Backend> Encoder<B> {
    fn new(network: &Network<B>, data: &Dataset, rows: usize) -> Self {
        let by_class =
            || (network.hidden_states(rows), network.backend.zeros(network.classes(), network.hidden.width()));
        let clamp = Clamp::new(network, if data.incomplete.is_empty() { 0 } else { rows });
        Self { chains: Chains::new(network, rows), clamp, by_class: (network.classes() > 0).then(by_class) }
    }

    fn run_chains(&mut self, network: &Network<B>, data: &Dataset, rows: &[usize], steps: usize, key: Key) {
        let (chains, draw) = (&mut self.chains, key.rows_from(rows[0]));
        self.clamp.load(network, &mut chains.visible, data, rows, draw.child(u64::MAX));
        if steps > 0 {
            chains.infer_label(network, draw.child(0));
        }
        for step in 1..=steps as u64 {
            chains.draw_hidden(network, 1.0, draw.child(step));
            chains.draw_visible(network, 1.0, draw.child(step));
        }
    }

    /// Leaves p(h | x) in the hidden states. In a classifier that is Σ_y p(y | x) σ(o_y).
    fn encode(&mut self, network: &Network<B>, data: &Dataset, rows: &[usize], steps: usize, key: Key) {
        self.run_chains(network, data, rows, steps, key);
        let chains = &mut self.chains;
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
