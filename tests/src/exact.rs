//! A tiny RBM by brute force, in double precision: every figure is a sum of exp(−energy) over states.

use rbm::{Rbm, Unit};

/// A joint state: the features followed by the one-hot label, and the hidden units.
#[derive(Clone)]
pub struct State {
    pub visible: Vec<f64>,
    pub hidden: Vec<f64>,
}

pub fn log_sum_exp(values: impl IntoIterator<Item = f64>) -> f64 {
    let values: Vec<f64> = values.into_iter().collect();
    let largest = values.iter().copied().fold(f64::MIN, f64::max);
    largest + values.iter().map(|value| (value - largest).exp()).sum::<f64>().ln()
}

/// Every parameter: each part's weights, each part's bias, the hidden bias, then any of the hidden units' potentials.
pub fn parameters(rbm: &Rbm) -> Vec<f64> {
    parameters_mut(&mut rbm.clone()).into_iter().map(|value| f64::from(*value)).collect()
}

pub fn parameters_mut(rbm: &mut Rbm) -> Vec<&mut f32> {
    let parts = [&mut rbm.features].into_iter().chain(&mut rbm.labels);
    let (weights, biases): (Vec<_>, Vec<_>) = parts.map(|part| (&mut part.weights, &mut part.bias)).unzip();
    weights.into_iter().chain(biases).chain([&mut rbm.hidden_bias]).chain(&mut rbm.hidden_potential).flatten().collect()
}

/// The rows made of one choice for each block.
fn product(choices: impl Iterator<Item = Vec<Vec<f64>>>) -> Vec<Vec<f64>> {
    choices.fold(vec![Vec::new()], |rows, options| {
        rows.iter().flat_map(|row| options.iter().map(move |option| [&row[..], option].concat())).collect()
    })
}

fn bits(count: usize) -> Vec<Vec<f64>> {
    product((0..count).map(|_| vec![vec![0.0], vec![1.0]]))
}

pub fn one_hot(class: usize, classes: usize) -> Vec<f64> {
    (0..classes).map(|other| f64::from(other == class)).collect()
}

pub struct Exact {
    pub rbm: Rbm,
    parameters: Vec<f64>,
    gaussian: Vec<bool>,
}

impl Exact {
    pub fn new(rbm: &Rbm) -> Self {
        let blocks = rbm.parts().flat_map(|part| part.layer.blocks());
        let gaussian = blocks.flat_map(|block| block.columns.clone().map(|_| block.unit == Unit::Gaussian)).collect();
        Self { rbm: rbm.clone(), parameters: parameters(rbm), gaussian }
    }

    /// What multiplies each parameter in −energy.
    pub fn statistics(State { visible, hidden }: &State) -> Vec<f64> {
        visible
            .iter()
            .flat_map(|v| hidden.iter().map(move |h| v * h))
            .chain(visible.iter().chain(hidden).copied())
            .collect()
    }

    fn log_weight(&self, state: &State) -> f64 {
        let own: f64 =
            state.visible.iter().zip(&self.gaussian).filter(|(_, gaussian)| **gaussian).map(|(x, _)| x * x / 2.0).sum();
        Self::statistics(state).iter().zip(&self.parameters).map(|(a, b)| a * b).sum::<f64>() - own
    }

    /// Every visible state. A Gaussian unit takes the points of a grid that is fine enough to integrate on.
    pub fn all_visible(&self) -> Vec<Vec<f64>> {
        product(self.rbm.parts().flat_map(|part| part.layer.blocks()).map(|block| {
            match (block.unit, block.columns.len()) {
                (Unit::Binary, width) => bits(width),
                (Unit::Categorical, width) => (0..width).map(|class| one_hot(class, width)).collect(),
                (Unit::Relu | Unit::DRelu, _) => unimplemented!("no test has rectified visible units"),
                (Unit::Gaussian, width) => {
                    product((0..width).map(|_| (-12..=12).map(|point| vec![f64::from(point)]).collect()))
                }
            }
        }))
    }

    /// These features with each label.
    pub fn any_label(&self, features: &[f64]) -> Vec<Vec<f64>> {
        (0..self.rbm.classes().max(1)).map(|class| [features, &one_hot(class, self.rbm.classes())].concat()).collect()
    }

    fn with_any_hidden(&self, visible: &[Vec<f64>]) -> Vec<State> {
        let hidden = bits(self.rbm.hidden());
        visible
            .iter()
            .flat_map(|visible| hidden.iter().map(|hidden| State { visible: visible.clone(), hidden: hidden.clone() }))
            .collect()
    }

    /// −log Σ exp(−energy) over the given visible states and every hidden one.
    pub fn free_energy(&self, visible: &[Vec<f64>]) -> f64 {
        -log_sum_exp(self.with_any_hidden(visible).iter().map(|state| self.log_weight(state)))
    }

    /// The mean of `figures`, given that the visible state is one of these.
    pub fn mean(&self, visible: &[Vec<f64>], figures: impl Fn(&State) -> Vec<f64>) -> Vec<f64> {
        let free_energy = self.free_energy(visible);
        weighted_sum(
            self.with_any_hidden(visible)
                .iter()
                .map(|state| ((self.log_weight(state) + free_energy).exp(), figures(state))),
        )
    }
}

pub fn weighted_sum(terms: impl IntoIterator<Item = (f64, Vec<f64>)>) -> Vec<f64> {
    terms.into_iter().fold(Vec::new(), |mut sum, (weight, values)| {
        sum.resize(values.len(), 0.0);
        sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
        sum
    })
}
