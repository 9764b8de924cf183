//! Other parameters for the same distribution, and the same model at another temperature.

use rbm_core::unit::{Distribution, Parameters};
use rbm_core::{Layer, Unit, by_unit};

use super::rbm::{Part, Rbm};

/// Makes the weights of each categorical unit sum to zero over its states. `hidden_bias` takes what they lose.
pub(crate) fn make_zero_sum<'a>(layer: &Layer, weights: impl Iterator<Item = &'a mut [f32]>, hidden_bias: &mut [f32]) {
    let mut weights = Vec::from_iter(weights);
    let mut means = vec![0.0; hidden_bias.len()];
    for block in layer.blocks().iter().filter(|block| block.unit == Unit::Categorical) {
        let rows = &mut weights[block.columns.clone()];
        let share = 1.0 / rows.len() as f32;
        means.fill(0.0);
        rows.iter().for_each(|row| means.iter_mut().zip(&**row).for_each(|(mean, weight)| *mean += share * weight));
        rows.iter_mut().for_each(|row| row.iter_mut().zip(&means).for_each(|(weight, mean)| *weight -= mean));
        hidden_bias.iter_mut().zip(&means).for_each(|(bias, mean)| *bias += mean);
    }
}

/// Changes the parameters of each of so many `hidden` units, in a potential that has a row for each parameter.
pub(crate) fn change_potential(
    values: &mut [f32],
    hidden: usize,
    change: impl Fn(usize, Parameters<f32>) -> Parameters<f32>,
) {
    for unit in 0..hidden {
        let old = std::array::from_fn(|row| values.get(row * hidden + unit).copied().unwrap_or(0.0));
        values.iter_mut().skip(unit).step_by(hidden).zip(change(unit, old)).for_each(|(value, new)| *value = new);
    }
}

impl Rbm {
    fn parts_mut(&mut self) -> impl Iterator<Item = &mut Part> {
        std::iter::once(&mut self.features).chain(&mut self.labels)
    }

    /// The same model in the zero-sum gauge of its categorical features.
    pub fn with_zero_sums(mut self) -> Self {
        let Self { features: Part { layer, weights, .. }, hidden_bias, .. } = &mut self;
        make_zero_sum(layer, weights.chunks_mut(hidden_bias.len()), hidden_bias);
        self
    }

    /// The model whose energy is this one's times `beta`. Its features must be discrete.
    pub fn cooled(mut self, beta: f32) -> Self {
        let (unit, hidden) = (self.hidden_unit, self.hidden());
        self.parts_mut()
            .flat_map(|part| part.weights.iter_mut().chain(&mut part.bias))
            .for_each(|value| *value *= beta);
        self.hidden_bias.iter_mut().for_each(|value| *value *= beta);
        if let Some(potential) = &mut self.hidden_potential {
            change_potential(potential, hidden, |_, old| by_unit!(unit, D => D::times(old, beta), Categorical => old));
        }
        self
    }

    /// The parameters for new states s of the features, and of the hidden units if they are binary, where an old state is
    /// `scale` · s + `shift`.
    fn with_states(mut self, scale: f32, shift: f32) -> Self {
        let hidden = self.hidden();
        let Self { features: Part { weights, bias, .. }, hidden_bias, .. } = &mut self;
        for (row, bias) in weights.chunks_mut(hidden).zip(bias) {
            hidden_bias.iter_mut().zip(&*row).for_each(|(own, weight)| *own += shift * weight);
            row.iter_mut().chain([bias]).for_each(|value| *value *= scale);
        }
        if self.hidden_unit == Unit::Binary {
            for (row, bias) in self.parts_mut().flat_map(|part| part.weights.chunks_mut(hidden).zip(&mut part.bias)) {
                *bias += shift * row.iter().sum::<f32>();
                row.iter_mut().for_each(|weight| *weight *= scale);
            }
            self.hidden_bias.iter_mut().for_each(|bias| *bias *= scale);
        }
        self
    }

    /// Its weights and fields if its binary units were −1 and 1. The features must all be binary.
    pub fn to_spins(self) -> Self {
        self.with_states(0.5, 0.5)
    }

    /// The model that has these weights and fields of [spins](Self::to_spins).
    pub fn of_spins(spins: Self) -> Self {
        spins.with_states(2.0, -1.0)
    }
}
