//! log Z by summing over every state of the smaller layer; the other layer's sum is its log-normaliser.

use rbm_core::{Backend, Cells, Dataset, Form, Layer, Operand, Output, Unit, Write};

use crate::Network;
use crate::blocks::BLOCK;
use crate::chains::Chains;
use crate::scores::log_sum_exp;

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
                match block.unit {
                    Unit::Binary => digits.extend(block.columns.clone().map(|column| (column, None))),
                    Unit::Categorical => digits.push((block.columns.start, Some(block.columns.len()))),
                    Unit::Gaussian => return None,
                }
            }
            numbering.count = digits
                .iter()
                .fold(numbering.count, |count, (_, categories)| count.saturating_mul(categories.unwrap_or(2)));
            numbering.layers.push(digits);
        }
        (numbering.count <= MAX_STATES.min(MAX_TERMS / other_width)).then_some(numbering)
    }

    /// Writes the states with these numbers, a row each.
    fn write<B: Backend>(&self, backend: &B, numbers: impl Iterator<Item = usize>, states: &mut [B::States]) {
        let mut numbers: Vec<usize> = numbers.collect();
        let rows: Vec<usize> = (0..numbers.len()).collect();
        for (digits, states) in self.layers.iter().zip(states) {
            let columns = backend.shape(B::States::plain(states)).1;
            let mut bytes = vec![0; rows.len() * columns];
            for (row, number) in bytes.chunks_exact_mut(columns).zip(&mut numbers) {
                for &(column, categories) in digits {
                    match categories {
                        None => (row[column], *number) = (*number as u8 & 1, *number / 2),
                        Some(categories) => (row[column + *number % categories], *number) = (1, *number / categories),
                    }
                }
            }
            backend.gather(states, &Dataset::new(Cells::Bytes(&bytes), rows.len(), columns), &rows);
        }
    }
}

impl<B: Backend> Network<B> {
    /// The exact log Z, if one layer has at most 2²⁵ states.
    pub fn exact_log_z(&self) -> Option<f64> {
        let backend = &*self.backend;
        let visible = Numbering::new(self.parts.iter().map(|part| &part.layer), self.hidden.width());
        let hidden = Numbering::new([&self.hidden].into_iter(), self.parts.iter().map(|part| part.layer.width()).sum());
        let add_bias_term = |terms: &mut B::Matrix, write, states: &B::States, bias: &B::Matrix| {
            backend.matmul(terms, write, 1.0, Operand::plain(states.plain()), Operand::transposed(bias));
        };
        match (visible, hidden) {
            (Some(visible), hidden) if hidden.as_ref().is_none_or(|hidden| visible.count < hidden.count) => {
                Some(self.sum_over(visible.count, |states, numbers, terms| {
                    visible.write(backend, numbers, &mut states.visible);
                    for (index, (part, states)) in self.parts.iter().zip(&states.visible).enumerate() {
                        add_bias_term(terms, Write::term(index), states, &part.bias.value);
                    }
                    self.up(&states.visible, 1.0, Output::Inputs(&mut states.hidden));
                    backend.add_log_normalisers(terms, 1.0, states.hidden.plain(), &self.hidden, 1.0);
                }))
            }
            (_, hidden) => hidden.map(|hidden| {
                self.sum_over(hidden.count, |states, numbers, terms| {
                    hidden.write(backend, numbers, std::slice::from_mut(&mut states.hidden));
                    add_bias_term(terms, Write::Replace, &states.hidden, &self.hidden_bias.value);
                    for (index, (part, inputs)) in self.parts.iter().zip(&mut states.visible).enumerate() {
                        self.down(index, &states.hidden, 1.0, Output::Inputs(inputs));
                        backend.add_log_normalisers(terms, 1.0, B::States::plain(inputs), &part.layer, 1.0);
                    }
                })
            }),
        }
    }

    /// log Σ exp(term), where `write_terms` gives the terms of a range of state numbers.
    fn sum_over(
        &self,
        count: usize,
        write_terms: impl Fn(&mut Chains<B>, std::ops::Range<usize>, &mut B::Matrix) + Sync,
    ) -> f64 {
        let workspace = |rows| (Chains::new(self, rows), self.backend.zeros(rows, 1));
        let round = |first: usize| {
            let sums = self.map_blocks(
                ROUND.min(count - first),
                BLOCK,
                1,
                workspace,
                |(states, terms), block, sums: &mut [f64]| {
                    write_terms(states, first + block.start..first + block.end, terms);
                    sums[0] = log_sum_exp(self.backend.download(terms).into_iter().map(f64::from));
                },
            );
            log_sum_exp(sums.into_iter().step_by(BLOCK))
        };
        log_sum_exp((0..count).step_by(ROUND).map(round).collect::<Vec<_>>().into_iter())
    }
}
