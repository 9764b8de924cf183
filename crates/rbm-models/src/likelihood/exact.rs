//! log Z by summing over every state of the smaller layer; the other layer's sum is its Γ.

use std::ops::Range;

use rbm_core::unit::Support;
use rbm_core::{Backend, BackendExt, Cells, Dataset, Form, Layer, Output, RowTerm, Rows, Write, stop};

use crate::error::Error;
use crate::model::network::Network;
use crate::numbers::log_sum_exp;
use crate::sampling::gibbs::Chains;

/// The most states to sum over.
const MAX_STATES: usize = 1 << 25;
/// The most states times units of the other layer: some seconds of work.
const MAX_TERMS: usize = 1 << 35;
/// States whose terms are held at once.
const ROUND: usize = 1 << 20;

/// The states of some layers, numbered in a mixed radix with a digit for each unit.
struct Numbering {
    /// For each layer and unit: its first column, and its number of categories unless it is binary.
    layers: Vec<Vec<(usize, Option<usize>)>>,
    count: usize,
}

impl Numbering {
    /// `None` if there are too many states.
    fn new<'a>(layers: impl Iterator<Item = &'a Layer>, other_width: usize) -> Option<Self> {
        let mut numbering = Self { layers: Vec::new(), count: 1 };
        for layer in layers {
            let mut digits = Vec::new();
            for block in layer.blocks() {
                match block.unit.support() {
                    Support::Bits => digits.extend(block.columns.clone().map(|column| (column, None))),
                    Support::OneHot => digits.push((block.columns.start, Some(block.columns.len()))),
                    Support::Unbounded => return None,
                }
            }
            numbering.count = digits
                .iter()
                .fold(numbering.count, |count, (_, categories)| count.saturating_mul(categories.unwrap_or(2)));
            numbering.layers.push(digits);
        }
        (numbering.count <= MAX_STATES.min(MAX_TERMS / other_width)).then_some(numbering)
    }

    /// Writes the next layer's states, a row for each number, and takes that layer's digits off the numbers.
    fn write<B: Backend>(&self, backend: &B, layer: usize, numbers: &mut [usize], states: &mut B::States) {
        let (rows, columns) = backend.shape(B::States::plain(states));
        let mut bytes = vec![0; rows * columns];
        for (row, number) in bytes.chunks_exact_mut(columns).zip(numbers) {
            for &(column, categories) in &self.layers[layer] {
                match categories {
                    None => (row[column], *number) = (*number as u8 & 1, *number / 2),
                    Some(categories) => (row[column + *number % categories], *number) = (1, *number / categories),
                }
            }
        }
        backend.gather(states, Rows::new(&Dataset::new(Cells::Bytes(&bytes), rows, columns), &Vec::from_iter(0..rows)));
    }
}

impl<B: Backend> Network<B> {
    /// The exact log Z, if one layer has at most 2²⁵ states.
    pub fn exact_log_z(&self) -> Result<Option<f64>, Error> {
        let layers = self.architecture.visible.iter().map(|(_, layer)| layer);
        let visible = Numbering::new(layers.clone(), self.hidden());
        let hidden = Numbering::new([&self.architecture.hidden].into_iter(), layers.map(Layer::width).sum());
        match (visible, hidden) {
            (Some(visible), hidden) if hidden.as_ref().is_none_or(|hidden| visible.count < hidden.count) => {
                self.sum_over_visible(&visible).map(Some)
            }
            (_, hidden) => hidden.map(|hidden| self.sum_over_hidden(&hidden)).transpose(),
        }
    }

    fn sum_over_visible(&self, numbering: &Numbering) -> Result<f64, Error> {
        self.sum_over(numbering.count, |Chains { visible, .. }, numbers, log_weights| {
            for (layer, (role, _)) in self.architecture.visible.iter().enumerate() {
                numbering.write(&*self.backend, layer, numbers, visible.part_mut(role));
            }
            visible.sum_inputs(self);
            let inputs = visible.inputs().expect("they were just summed").plain();
            let biases =
                visible.states().iter().map(|(role, states)| RowTerm::Products(states.plain(), self.bias(role)));
            let terms = biases.chain([RowTerm::Cumulants { inputs, units: self.hidden_units(), beta: 1.0 }]);
            self.backend.row_sums(log_weights, Write::Replace, &Vec::from_iter(terms.map(|term| (1.0, term))));
        })
    }

    fn sum_over_hidden(&self, numbering: &Numbering) -> Result<f64, Error> {
        let backend = &*self.backend;
        self.sum_over(numbering.count, |Chains { visible, hidden, .. }, numbers, log_weights| {
            numbering.write(backend, 0, numbers, hidden);
            let bias = RowTerm::Products(B::States::plain(hidden), self.hidden_bias());
            backend.row_sums(log_weights, Write::Replace, &[(1.0, bias)]);
            for (role, layer) in self.architecture.visible.iter() {
                let inputs = visible.part_mut(role);
                self.down(role, hidden, 1.0, Output::Inputs(inputs));
                let cumulants = RowTerm::Cumulants { inputs: B::States::plain(inputs), units: layer.into(), beta: 1.0 };
                backend.row_sums(log_weights, Write::Add, &[(1.0, cumulants)]);
            }
        })
    }

    /// log Σ exp(log-weight) over `count` states, where `weigh` writes the log-weights of those with some numbers.
    fn sum_over(
        &self,
        count: usize,
        weigh: impl Fn(&mut Chains<B>, &mut [usize], &mut B::Matrix) + Sync,
    ) -> Result<f64, Error> {
        let workspace = |rows| (Chains::new(self, rows), self.backend.zeros(rows, 1));
        let sum_round = |round: Range<usize>| {
            // The first place of each block takes the block's sum.
            let sums = self.map_rows(round.len(), 1, workspace, |(states, log_weights), block, sums: &mut [f64]| {
                weigh(states, &mut Vec::from_iter(block.map(|place| round.start + place)), log_weights);
                sums[0] = log_sum_exp(self.backend.download(log_weights).into_iter().map(f64::from));
                Ok(())
            })?;
            Ok(log_sum_exp(sums.into_iter().step_by(self.rows_per_block())))
        };
        let rounds = (0..count).step_by(ROUND).map(|first| first..count.min(first + ROUND));
        let sums = rounds.map(|round| stop::part(round.len() as f64 / count as f64, || sum_round(round)));
        Ok(log_sum_exp(sums.collect::<Result<Vec<_>, Error>>()?.into_iter()))
    }
}
