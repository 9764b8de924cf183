//! Turns features into free energies.

use rbm_core::{
    Backend, BackendExt, Dataset, Direction, Form, Key, Layer, Output, Propagation, RowTerm, Source, Unit, View, Write,
    stop,
};

use super::scores::Scores;
use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::Role;
use crate::sampling::gibbs::Chains;
use crate::sampling::visible::VisibleStates;

/// The workspace of some rows' scores.
pub(crate) struct Scorer<'a, B: Backend> {
    network: &'a Network<B>,
    /// What [`Network::bias_column`] gave.
    bias_column: &'a B::Weights,
    /// U(x) − x·b.
    energies: B::States,
    scores: B::Matrix,
    zero: B::Matrix,
}

impl<'a, B: Backend> Scorer<'a, B> {
    pub(crate) fn new(network: &'a Network<B>, bias_column: &'a B::Weights, rows: usize) -> Self {
        let backend = &*network.backend;
        let scores = backend.zeros(rows, network.classes().max(1));
        Self { network, bias_column, energies: backend.states(rows, 1), scores, zero: backend.zeros(1, 1) }
    }

    pub(crate) fn scores(&mut self, visible: &mut VisibleStates<B>) -> Scores {
        let network = self.network;
        let backend = &*network.backend;
        let features = &visible.states().features;
        let sources = [Source { states: features, weights: self.bias_column, direction: Direction::Up }];
        let column = Layer::new(Unit::Gaussian, 1);
        backend.propagate(&Propagation::new(&sources, &self.zero, &column), Output::Inputs(&mut self.energies));
        let layer = network.layer(Role::Features);
        if !layer.is_discrete() {
            let potentials = RowTerm::Potentials(features.plain(), layer.into());
            backend.row_sums(self.energies.plain_mut(), Write::Add, &[(1.0, potentials)]);
        }
        let inputs = visible.sum_feature_inputs(network);
        if network.classes() > 0 {
            network.class_scores(inputs, &mut self.scores);
        } else {
            let cumulants = RowTerm::Cumulants { inputs: inputs.plain(), units: network.hidden_units(), beta: 1.0 };
            backend.row_sums(&mut self.scores, Write::Replace, &[(1.0, cumulants)]);
        }
        let (rows, classes) = backend.shape(&self.scores);
        let mut values = vec![0.0; rows * (1 + classes)];
        network.copy_out(self.energies.plain(), &mut values, 1 + classes, 0);
        network.copy_out(&self.scores, &mut values, 1 + classes, 1);
        Scores { classes, values }
    }
}

impl<B: Backend> Network<B> {
    /// −b as weights of one column, so that −x·b is a propagation, and as cheap as x is sparse.
    pub(crate) fn bias_column(&self) -> B::Weights {
        let mut bias = self.backend.download(self.bias(Role::Features));
        self.cpu().kernels().scale(&mut bias, -1.0);
        self.backend.upload(View::new(&bias, bias.len(), 1)).into()
    }

    /// The free energies of the given rows, from a single completion of each that has missing cells.
    pub(crate) fn quick_scores(&self, data: &Dataset, rows: &[usize]) -> Result<Scores, Error> {
        if !self.stack.is_empty() {
            return self.scores_of_stack(data, rows);
        }
        let classes = self.classes().max(1);
        // Any missing cell costs its whole block Gibbs steps, so incomplete rows that stand last get blocks of their own.
        let parts: [_; 2] = rows.split_at(rows.partition_point(|&row| !data.is_incomplete(row))).into();
        if parts.iter().all(|part| !part.is_empty()) && rows.is_sorted_by_key(|&row| data.is_incomplete(row)) {
            let [complete, incomplete] = parts.map(|part| stop::part(0.5, || self.quick_scores(data, part)));
            return Ok(Scores { classes, values: [complete?.values, incomplete?.values].concat() });
        }
        let bias_column = self.bias_column();
        let workspace = |rows| (Scorer::new(self, &bias_column, rows), Chains::new(self, rows));
        let values = self.map_rows(rows.len(), 1 + classes, workspace, |(scorer, chains), block, results| {
            chains.load(self, data, &rows[block.clone()], Key::new(0).rows_from(block.start))?;
            results.copy_from_slice(&scorer.scores(&mut chains.visible).values);
            Ok(())
        })?;
        Ok(Scores { classes, values })
    }
}
