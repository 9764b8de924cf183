//! Dropout in a single RBM.

use std::sync::Arc;

use rbm::{Backend, Rbm, Unit};
use rbm_core::Layer;

use crate::exact::{log_sum_exp, parameters, parameters_mut};
use crate::fixtures::{Rows, assert_close, random_rbm};
use crate::gradients::movement;

/// The mean of log p(y | x) over all masks that keep half of two features and of two hidden units.
fn objective(rbm: &Rbm, rows: &Rows) -> f64 {
    let label = rbm.labels.as_ref().unwrap();
    let of_case = |row: usize, mask: usize| {
        let factor = |unit: usize| 2.0 * (mask >> unit & 1) as f64;
        let features = rows.features(row);
        let input = |class: usize, unit: usize| {
            let sum: f64 =
                (0..2).map(|own| factor(own) * features[own] * f64::from(rbm.features.weights[2 * own + unit])).sum();
            sum + f64::from(rbm.hidden_bias[unit]) + f64::from(label.weights[2 * class + unit])
        };
        let score = |class: usize| {
            f64::from(label.bias[class])
                + (0..2).map(|unit| factor(2 + unit) * input(class, unit).exp().ln_1p()).sum::<f64>()
        };
        score(rows.labels[row].unwrap() as usize) - log_sum_exp((0..2).map(score))
    };
    (0..rows.count())
        .flat_map(|row| (0..16).map(move |mask| (row, mask)))
        .map(|(row, mask)| of_case(row, mask))
        .sum::<f64>()
        / (16 * rows.count()) as f64
}

#[test]
fn a_classifier_follows_the_mean_gradient_over_its_masks() {
    fn check<B: Backend>(backend: &Arc<B>) {
        const STEP: f32 = 1.0 / 256.0;
        let rbm = random_rbm(Layer::new(Unit::Binary, 2), 2, 2, 1.5);
        let rows = Rows::new(&[[1., 0.], [1., 1.]], &[0, 1]);
        let at = |place: usize, shift| {
            let mut moved = rbm.clone();
            *parameters_mut(&mut moved)[place] += shift;
            objective(&moved, &rows)
        };
        let wanted = Vec::from_iter(
            (0..parameters(&rbm).len()).map(|place| (at(place, STEP) - at(place, -STEP)) / f64::from(2.0 * STEP)),
        );
        let settings = "objective = 'discriminative'; dropout = 0.5; input-dropout = 0.5";
        assert_close(&movement(backend, &rbm, &rows.repeated(20_000), settings), &wanted, 0.015);
    }
    on_every_backend!(check);
}

/// The mean step of CD-1 from one row, over all such masks and all draws, as the parameters of an RBM.
fn contrastive_step(rbm: &Rbm, row: [f32; 2]) -> Rbm {
    let logistic = |input: f32| 1.0 / (1.0 + (-input).exp());
    let bits = |state: usize| [(state & 1) as f32, (state >> 1 & 1) as f32];
    let masked = |states: [f32; 2], mask: usize| [0, 1].map(|unit| 2.0 * bits(mask)[unit] * states[unit]);
    let chance = |means: [f32; 2], state: usize| {
        (0..2).map(|unit| (1.0 - bits(state)[unit] - means[unit]).abs()).product::<f32>()
    };
    let weights = &rbm.features.weights;
    let up = |x: [f32; 2]| [0, 1].map(|j| logistic(rbm.hidden_bias[j] + x[0] * weights[j] + x[1] * weights[2 + j]));
    let down = |h: [f32; 2]| {
        [0, 1].map(|i| logistic(rbm.features.bias[i] + h[0] * weights[2 * i] + h[1] * weights[2 * i + 1]))
    };
    let mut step = random_rbm(Layer::new(Unit::Binary, 2), 0, 2, 0.0);
    for [of_features, of_hidden, hidden, features] in (0..256).map(|case| [0, 2, 4, 6].map(|shift| case >> shift & 3)) {
        let first = masked(row, of_features);
        let share = chance(up(first), hidden) * chance(down(masked(bits(hidden), of_hidden)), features) / 16.0;
        for (weight, x) in [(share, first), (-share, masked(bits(features), of_features))] {
            let h = masked(up(x), of_hidden);
            for unit in 0..2 {
                step.features.bias[unit] += weight * x[unit];
                step.hidden_bias[unit] += weight * h[unit];
                (0..2).for_each(|j| step.features.weights[2 * unit + j] += weight * x[unit] * h[j]);
            }
        }
    }
    step
}

#[test]
fn a_row_and_its_chain_leave_out_the_same_units() {
    fn check<B: Backend>(backend: &Arc<B>) {
        let rbm = random_rbm(Layer::new(Unit::Binary, 2), 0, 2, 1.5);
        let rows = Rows::new(&[[1., 0.]], &[]).repeated(40_000);
        let settings = "objective = 'generative'; dropout = 0.5; input-dropout = 0.5";
        assert_close(&movement(backend, &rbm, &rows, settings), &parameters(&contrastive_step(&rbm, [1., 0.])), 0.02);
    }
    on_every_backend!(check);
}
