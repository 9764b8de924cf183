//! Unbounded hidden units by numerical integration, in double precision. Nothing here uses their closed forms.

use rbm::{Rbm, Unit};

use crate::exact::{Exact, log_sum_exp};

/// Points of Simpson's rule on each side of zero.
const INTERVALS: usize = 400;

/// One unit under one input: its density ∝ exp(I h − U(h)), on a grid that covers all of its mass.
pub struct Density {
    sides: Vec<Side>,
}

/// The density on one side of zero, as a function of |h|.
#[derive(Clone, Copy)]
struct Side {
    sign: f64,
    slope: f64,
    gamma: f64,
}

impl Side {
    /// log ∫ |h|^`power` exp(slope · |h| − γ h²/2) over |h| from `start` on.
    fn log_integral(self, start: f64, power: i32) -> f64 {
        let peak = (self.slope / self.gamma).max(start);
        // Where the exponent has fallen by 50 or more, to each side of the peak.
        let width = 10.0 / self.gamma.sqrt();
        let reach = width.min(50.0 / (self.gamma * peak - self.slope).abs());
        let low = (peak - width).max(start);
        let step = (peak + reach - low) / INTERVALS as f64;
        log_sum_exp((0..=INTERVALS).map(|point| {
            let size = low + step * point as f64;
            let weight = if point % INTERVALS == 0 { 1.0 } else { [2.0, 4.0][point % 2] };
            (weight * step / 3.0 * size.powi(power)).ln() + self.slope * size - 0.5 * self.gamma * size * size
        }))
    }
}

impl Density {
    pub fn new(unit: Unit, parameters: [f64; 3], input: f64) -> Self {
        let side =
            |sign: f64, log_gamma: f64, delta: f64| Side { sign, slope: sign * input + delta, gamma: log_gamma.exp() };
        let [first, second, delta] = parameters;
        let sides = match unit {
            Unit::Gaussian => vec![side(1.0, first, 0.0), side(-1.0, first, 0.0)],
            Unit::Relu => vec![side(1.0, first, 0.0)],
            Unit::DRelu => vec![side(1.0, first, delta), side(-1.0, second, delta)],
            Unit::Binary | Unit::Categorical => panic!("a discrete unit has no density"),
        };
        Self { sides }
    }

    pub fn cumulant(&self) -> f64 {
        log_sum_exp(self.sides.iter().map(|side| side.log_integral(0.0, 0)))
    }

    /// The mean of h to this power.
    pub fn moment(&self, power: i32) -> f64 {
        self.sides
            .iter()
            .map(|side| side.sign.powi(power) * (side.log_integral(0.0, power) - self.cumulant()).exp())
            .sum()
    }

    /// The probability that h is on the side of `state`, and at least as far from zero.
    pub fn beyond(&self, state: f64) -> f64 {
        let side = self.sides.iter().find(|side| (side.sign < 0.0) == state.is_sign_negative());
        side.map_or(0.0, |side| (side.log_integral(state.abs(), 0) - self.cumulant()).exp())
    }

    /// The probability that h is at least `state`.
    pub fn above(&self, state: f64) -> f64 {
        if state < 0.0 { 1.0 - self.beyond(state) } else { self.beyond(state.abs()) }
    }
}

/// A tiny RBM with discrete visible units and unbounded hidden ones.
pub struct Integrated {
    rbm: Rbm,
    /// Every visible state: the features, then the one-hot label.
    pub states: Vec<Vec<f64>>,
    /// −F of each.
    log_weights: Vec<f64>,
}

impl Integrated {
    /// For [`Self::hidden`] alone, in a model that is too large to enumerate.
    pub fn without_states(rbm: &Rbm) -> Self {
        Self { rbm: rbm.clone(), states: Vec::new(), log_weights: Vec::new() }
    }

    pub fn new(rbm: &Rbm) -> Self {
        let mut model = Self { states: Exact::new(rbm).all_visible(), ..Self::without_states(rbm) };
        let log_weight = |state: &Vec<f64>| {
            let biases =
                rbm.parts().flat_map(|part| &part.bias).zip(state).map(|(&bias, state)| f64::from(bias) * state);
            biases.sum::<f64>() + model.hidden(state).iter().map(Density::cumulant).sum::<f64>()
        };
        model.log_weights = model.states.iter().map(log_weight).collect();
        model
    }

    /// Each hidden unit, given a visible state.
    pub fn hidden(&self, state: &[f64]) -> Vec<Density> {
        let rbm = &self.rbm;
        let potential = rbm.hidden_potential.as_deref().unwrap();
        let density = |unit: usize| {
            let weights = rbm.parts().flat_map(|part| part.weights[unit..].iter().step_by(rbm.hidden()));
            let input: f64 = weights.zip(state).map(|(&weight, state)| f64::from(weight) * state).sum();
            let parameters =
                [0, 1, 2].map(|row| potential.get(row * rbm.hidden() + unit).map_or(0.0, |&value| value.into()));
            Density::new(rbm.hidden_unit, parameters, input + f64::from(rbm.hidden_bias[unit]))
        };
        (0..rbm.hidden()).map(density).collect()
    }

    /// log Σ exp(−F) over the states that start with the `known` values, of which NaN matches anything.
    pub fn log_weight(&self, known: &[f64]) -> f64 {
        let matches = |state: &[f64]| state.iter().zip(known).all(|(state, known)| known.is_nan() || state == known);
        log_sum_exp(
            self.states.iter().zip(&self.log_weights).filter(|(state, _)| matches(state)).map(|(_, &weight)| weight),
        )
    }

    /// The probability of the states that start with the `known` values.
    pub fn probability(&self, known: &[f64]) -> f64 {
        (self.log_weight(known) - self.log_weight(&[])).exp()
    }
}
