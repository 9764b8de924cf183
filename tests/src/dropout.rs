//! Dropout in a single RBM.

use std::sync::Arc;

use rbm::{Backend, Rbm, Unit};
use rbm_core::Layer;

use crate::exact::{log_sum_exp, parameters, parameters_mut};
use crate::fixtures::{Rows, assert_close, digits, fit, random_rbm};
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

#[test]
fn a_generative_model_learns_to_do_without_any_one_unit() {
    let data = digits(0..600);
    // The reconstruction error with all hidden units, and with every other one doubled and the rest left out.
    let errors = |settings: &str| {
        let model = fit(
            &data,
            &format!("labels = false; hidden = 64; epochs = 60; batch-size = 20; sampler = 'cd'; {settings}"),
        )
        .unwrap();
        let means = model.transform(&data.features, rbm::Gibbs::default()).unwrap().to_floats().into_owned();
        let (part, pixels) = (&model.parameters().features, data.features.to_floats());
        [[1.0, 1.0], [2.0, 0.0]].map(|factors: [f32; 2]| {
            let error = |(at, pixel): (usize, &f32)| {
                let (means, weights) = (&means[at / 784 * 64..], &part.weights[at % 784 * 64..]);
                let input = part.bias[at % 784]
                    + (0..64).map(|unit| factors[unit % 2] * means[unit] * weights[unit]).sum::<f32>();
                (pixel / 255.0 - 1.0 / (1.0 + (-input).exp())).powi(2)
            };
            pixels.iter().enumerate().map(error).sum::<f32>() / 600.0
        })
    };
    let [plain, dropped, noisy] = ["", "dropout = 0.5", "input-dropout = 0.2"].map(errors);
    assert!(
        dropped[1] < 0.85 * plain[1] && dropped[0] < 40.0 && noisy[0] < 1.3 * plain[0],
        "{plain:?} {dropped:?} {noisy:?}"
    );
}
