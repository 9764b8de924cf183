//! The exact sum over a row's missing cells.
//!
//! Given the rest of the row, a Gaussian cell is a mixture of normal distributions of variance 1. The trapezoid rule with
//! steps of 1 integrates any of those to 10⁻⁸, so such a cell is summed over a grid as a category is over its values.

use std::ops::Range;

use rbm_core::unit::Support;
use rbm_core::{Backend, BackendExt, Dataset, Draw, Form, Layer, Rows, Unit, Write};

use super::completion::Completion;
use super::encoder::Encoder;
use super::scorer::Scorer;
use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::Role;
use crate::modes::points::Points;
use crate::numbers::log_sum_exp;
use crate::sampling::gibbs::{Chains, First, LabelUpdate, Sweep};

/// The most completions to sum over, and the most values in them all. That costs about as much as the chains do.
const MOST_CANDIDATES: usize = 1024;
const MOST_VALUES: usize = 1 << 22;
/// The standard deviations that a grid goes on for, past the farthest mean that its cell can have.
const MARGIN: f32 = 6.0;

/// The grid of a Gaussian cell.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    lowest: f32,
    points: usize,
}

impl Reach {
    /// For each column, from the weights and biases of a model with binary hidden units.
    pub(super) fn of_columns(weights: &[f32], bias: &[f32]) -> Vec<Self> {
        let of_column = |(weights, bias): (&[f32], &f32)| Self {
            lowest: bias + weights.iter().map(|weight| weight.min(0.0)).sum::<f32>() - MARGIN,
            points: (weights.iter().map(|weight| weight.abs()).sum::<f32>() + 2.0 * MARGIN + 2.0) as usize,
        };
        weights.chunks(weights.len() / bias.len()).zip(bias).map(of_column).collect()
    }
}

/// The values that one missing unit may take.
enum Gap {
    /// A column, with values one apart.
    Steps {
        column: usize,
        reach: Reach,
    },
    OneHot(Range<usize>),
}

impl Gap {
    fn values(&self) -> usize {
        match self {
            Self::Steps { reach, .. } => reach.points,
            Self::OneHot(columns) => columns.len(),
        }
    }

    fn fill(&self, value: usize, row: &mut [f32]) {
        match self {
            Self::Steps { column, reach } => row[*column] = reach.lowest + value as f32,
            Self::OneHot(columns) => {
                row[columns.clone()].iter_mut().enumerate().for_each(|(at, state)| *state = f32::from(at == value))
            }
        }
    }
}

/// Every completion of one row.
pub(super) struct Candidates(Points);

impl Candidates {
    /// Those of a row that lacks nothing.
    pub(super) fn only(cells: &[f32]) -> Self {
        Self(Points::from_rows([cells], cells.len()))
    }

    /// Every state of a layer, unless there are too many.
    pub(super) fn new(layer: &Layer, reach: &[Reach]) -> Option<Self> {
        let width = layer.width();
        let most = MOST_CANDIDATES.min(MOST_VALUES / width).max(1);
        let mut gaps = Vec::new();
        let mut count = 1_usize;
        for block in layer.blocks() {
            for column in block.columns.clone().take(block.units()) {
                let gap = gaps.push_mut(match block.unit.support() {
                    Support::Bits => Gap::Steps { column, reach: Reach { lowest: 0.0, points: 2 } },
                    Support::OneHot => Gap::OneHot(block.columns.clone()),
                    Support::Unbounded => {
                        Gap::Steps { column, reach: (block.unit == Unit::Gaussian).then(|| reach[column])? }
                    }
                });
                count = count.checked_mul(gap.values()).filter(|&count| count <= most)?;
            }
        }
        let mut rows = Points { values: vec![0.0; count * width], width };
        for (mut number, row) in rows.rows_mut().enumerate() {
            for gap in &gaps {
                gap.fill(number % gap.values(), row);
                number /= gap.values();
            }
        }
        Some(Self(rows))
    }

    /// Averages over them by their probabilities, given the row's `label` if it has one.
    pub(super) fn sum<B: Backend>(
        &self,
        network: &Network<B>,
        label: Option<u32>,
        draw: Draw,
    ) -> Result<Completion, Error> {
        let data = Dataset::floats(&self.0.values, self.0.width);
        let mut encoder = Encoder::new(network, data.rows);
        let visible = &mut encoder.chains.visible;
        network.backend.gather(visible.part_mut(Role::Features), Rows::new(&data, &Vec::from_iter(0..data.rows)));
        let scores = Scorer::new(network, &network.bias_column(), data.rows).scores(visible);
        let energies = scores.joint_free_energies(std::iter::repeat(label));
        let total = log_sum_exp(energies.iter().map(|energy| -energy));
        let shares: Vec<f32> = energies.iter().map(|energy| (-energy - total).exp() as f32).collect();
        encoder.write_hidden_means(label);

        let mean = |rows: &[f32]| {
            let mut sums = vec![0.0; rows.len() / data.rows];
            for (row, &share) in rows.chunks_exact(sums.len()).zip(&shares) {
                network.cpu().kernels().add_scaled(&mut sums, Write::Add, share, row);
            }
            sums
        };
        let free_energy =
            scores.free_energies().into_iter().zip(&shares).map(|(energy, &share)| energy * f64::from(share));
        let completion = Completion {
            means: mean(&self.0.values),
            hidden: mean(&network.backend.download(encoder.chains.hidden.plain())),
            probabilities: mean(&scores.probabilities()),
            free_energy: free_energy.sum::<f64>() as f32,
            ..Completion::default()
        };
        let mut left = draw.child(u64::MAX).row(0).uniform(0) * shares.iter().sum::<f32>();
        let chosen = shares.iter().position(|share| {
            left -= share;
            left < 0.0
        });
        // A sweep from there keeps the distribution, takes a Gaussian cell off its grid, and draws the label.
        let mut chain = Chains::new(network, 1);
        network.backend.gather(chain.visible.part_mut(Role::Features), Rows::new(&data, &[chosen.unwrap_or(0)]));
        label.inspect(|&class| chain.visible.set_label(network, class));
        let label = LabelUpdate::GivenFeatures.unless_held(label);
        chain.sweep(network, &Sweep { label, ..Sweep::starting_with(First::Hidden) }, draw)?;
        Ok(completion.with_draw(network, &chain))
    }
}
