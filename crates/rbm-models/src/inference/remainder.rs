//! Given the observed cells of a row, its missing ones are the features of a smaller RBM, whose hidden biases take in the rest.

use std::sync::Arc;

use rbm_core::{Backend, BackendExt, Layer, RowTerm, Write};

use super::completion::Completion;
use crate::model::network::Network;
use crate::model::rbm::{Part, Rbm};

/// The model of one row's missing cells.
pub(super) struct Remainder<B: Backend> {
    pub network: Network<B>,
    /// The places of its features among the whole model's.
    pub columns: Vec<usize>,
    /// What the observed cells add to every free energy.
    energy: f32,
}

/// The units of a layer whose first column is `wanted`, and all their columns.
fn select(layer: &Layer, wanted: impl Fn(usize) -> bool) -> (Layer, Vec<usize>) {
    let mut widths = Vec::new();
    let mut columns = Vec::new();
    for block in layer.blocks() {
        let before = columns.len();
        columns.extend(block.columns.clone().filter(|&column| wanted(block.first_of_unit(column))));
        widths.push((block.unit, columns.len() - before));
    }
    (widths.into(), columns)
}

impl<B: Backend> Remainder<B> {
    /// That of some `cells`, which are NaN where they are missing, unless none is.
    pub(super) fn new(backend: &Arc<B>, whole: &Rbm, cells: &[f32]) -> Option<Self> {
        let features = &whole.features;
        let weights = |column: usize| &features.weights[column * whole.hidden()..][..whole.hidden()];
        let (layer, columns) = select(&features.layer, |column| cells[column].is_nan());
        columns.first()?;

        let (observed_layer, observed) = select(&features.layer, |column| !cells[column].is_nan());
        let mut hidden_bias = whole.hidden_bias.clone();
        let mut energy = 0.0;
        for &column in observed.iter().filter(|&&column| cells[column] != 0.0) {
            backend.cpu().kernels().add_scaled(&mut hidden_bias, Write::Add, cells[column], weights(column));
            energy -= cells[column] * features.bias[column];
        }
        if !observed_layer.is_discrete() {
            let states = backend.upload_row(&Vec::from_iter(observed.iter().map(|&column| cells[column])));
            let mut potential = backend.zeros(1, 1);
            backend.row_sums(
                &mut potential,
                Write::Add,
                &[(1.0, RowTerm::Potentials(&states, (&observed_layer).into()))],
            );
            energy += backend.download(&potential)[0];
        }

        let part = Part {
            layer,
            weights: Vec::from_iter(columns.iter().map(|&column| weights(column))).concat(),
            bias: columns.iter().map(|&column| features.bias[column]).collect(),
            base_bias: None,
        };
        let rbm = Rbm {
            hidden_potential: whole.hidden_potential.clone(),
            ..Rbm::new(part, whole.labels.clone(), whole.hidden_unit, hidden_bias)
        };
        Some(Self { network: Network::new(Arc::clone(backend), &rbm), columns, energy })
    }

    /// A `completion` under this model, as one of the whole row of `cells`.
    pub(super) fn widen(&self, completion: Completion, cells: &[f32]) -> Completion {
        let filled = |own: &[f32]| {
            let mut row = cells.to_vec();
            self.columns.iter().zip(own).for_each(|(&column, &state)| row[column] = state);
            row
        };
        Completion {
            means: filled(&completion.means),
            draw: filled(&completion.draw),
            free_energy: completion.free_energy + self.energy,
            ..completion
        }
    }
}
