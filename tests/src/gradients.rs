//! One plain update at a rate of 1 moves the parameters by the gradient, which is checked here.

use std::sync::Arc;

use rbm::{Backend, Rbm, Unit};
use rbm_core::{Dataset, Layer};
use rbm_models::Network;

use crate::exact::{Exact, log_sum_exp, parameters, parameters_mut, weighted_sum};
use crate::fixtures::{Rows, assert_close, random_rbm};

/// Copies of the rows, so that the mean of the sampled gradients is close to its expectation.
pub const COPIES: usize = 8000;
/// Five standard errors of that mean.
pub const SAMPLING_ERROR: f64 = 0.013;

pub fn classifier() -> (Rbm, Rows) {
    let rows = [[1., 0., 1., 0.], [0., 0., 1., 1.], [1., 1., 0., 0.], [0., 0., 0., 0.], [1., 1., 1., 0.]];
    (random_rbm(Layer::new(Unit::Binary, 4), 3, 3, 1.0), Rows::new(&rows, &[0, 2, 1, 2, 0]))
}

pub fn movement<B: Backend>(backend: &Arc<B>, rbm: &Rbm, rows: &Rows, settings: &str) -> Vec<f64> {
    weighted_sum([(1.0, parameters(&rows.train(backend, rbm, settings).rbm)), (-1.0, parameters(rbm))])
}

/// The gradient of `discriminative` · log p(y | x) + `generative` · log p(x, y), by enumeration.
pub fn enumerated(rbm: &Rbm, rows: &Rows, discriminative: f64, generative: f64) -> Vec<f64> {
    let exact = Exact::new(rbm);
    let share = 1.0 / rows.count() as f64;
    let mean = |visible: &[Vec<f64>]| exact.mean(visible, Exact::statistics);
    let of_rows = (0..rows.count()).flat_map(|row| {
        let given_features = mean(&exact.any_label(&rows.features(row)));
        [
            ((discriminative + generative) * share, mean(&[rows.visible(row, rbm.classes())])),
            (-discriminative * share, given_features),
        ]
    });
    weighted_sum(of_rows.chain([(-generative, mean(&exact.all_visible()))]))
}

/// The objective's gradient, by central differences of the backend's own free energies.
fn differenced<B: Backend>(backend: &Arc<B>, rbm: &Rbm, rows: &Rows, discriminative: f64, generative: f64) -> Vec<f64> {
    const STEP: f32 = 0.01;
    let every_row: Vec<f32> = (0..16).flat_map(|state| (0..4).map(move |bit| (state >> bit & 1) as f32)).collect();
    let objective = |index: usize, shift: f32| {
        let mut moved = rbm.clone();
        *parameters_mut(&mut moved)[index] += shift;
        let network = Network::new(Arc::clone(backend), &moved);
        let scores = |data: &Dataset| network.scores(data, &(0..data.rows).collect::<Vec<_>>()).unwrap();
        let log_z = log_sum_exp(scores(&Dataset::floats(&every_row, 4)).free_energies().iter().map(|energy| -energy));
        let mean = |energies: Vec<f64>| energies.iter().sum::<f64>() / energies.len() as f64;
        let joint = mean(scores(&rows.dataset()).joint_free_energies(rows.labels.iter().copied()));
        discriminative * (mean(scores(&rows.dataset()).free_energies()) - joint) - generative * (joint + log_z)
    };
    (0..parameters(rbm).len())
        .map(|index| (objective(index, STEP) - objective(index, -STEP)) / f64::from(2.0 * STEP))
        .collect()
}

#[test]
fn each_objective_climbs_its_enumerated_and_its_differenced_gradient() {
    fn check<B: Backend>(backend: &Arc<B>) {
        let (rbm, rows) = classifier();
        for (settings, discriminative, generative) in [
            ("objective = 'discriminative'", 1.0, 0.0),
            ("objective = 'hybrid'; alpha = 0.0", 1.0, 0.0),
            ("objective = 'hybrid'; alpha = 0.5; steps = 15", 1.0, 0.5),
            ("objective = 'generative'; steps = 15", 0.0, 1.0),
        ] {
            let found = movement(backend, &rbm, &rows.repeated(if generative > 0.0 { COPIES } else { 1 }), settings);
            assert_close(
                &found,
                &enumerated(&rbm, &rows, discriminative, generative),
                1e-6 + generative * SAMPLING_ERROR,
            );
            assert_close(
                &found,
                &differenced(backend, &rbm, &rows, discriminative, generative),
                2e-4 + generative * SAMPLING_ERROR,
            );
        }
    }
    on_every_backend!(check);
}

#[test]
fn without_labels_every_unit_type_climbs_its_enumerated_gradient() {
    fn check<B: Backend>(backend: &Arc<B>) {
        let binary = (Layer::new(Unit::Binary, 4), Rows { labels: Vec::new(), ..classifier().1 }, 1.0);
        let mixed_rows = Rows::new(&[[1., 0.5, 0., 0., 1.], [0., -1.5, 1., 0., 0.], [1., 2., 0., 1., 0.]], &[]);
        let mixed = (vec![(Unit::Binary, 1), (Unit::Gaussian, 1), (Unit::Categorical, 3)].into(), mixed_rows, 3.0);
        for (layer, rows, spread) in [binary, mixed] {
            let rbm = random_rbm(layer, 0, 3, 1.0);
            let found = movement(backend, &rbm, &rows.repeated(COPIES), "objective = 'generative'; steps = 15");
            assert_close(&found, &enumerated(&rbm, &rows, 0.0, 1.0), spread * SAMPLING_ERROR);
        }
    }
    on_every_backend!(check);
}

#[test]
fn awkward_sizes_and_extreme_inputs_give_the_exact_discriminative_gradient() {
    fn check<B: Backend>(backend: &Arc<B>) {
        let all = classifier().1;
        for (count, hidden, spread) in
            [(1, 3, 1.0), (4, 4, 1.0), (3, 3, 1.0), (5, 1, 1.0), (5, 3, 100.0), (5, 3, 1000.0)]
        {
            let rows =
                Rows { features: all.features[..4 * count].to_vec(), columns: 4, labels: all.labels[..count].to_vec() };
            let rbm = random_rbm(Layer::new(Unit::Binary, 4), 3, hidden, spread);
            let found = movement(backend, &rbm, &rows, "objective = 'discriminative'");
            assert_close(&found, &enumerated(&rbm, &rows, 1.0, 0.0), 1e-6 * f64::from(spread));
        }
    }
    on_every_backend!(check);
}

#[test]
fn the_short_last_batch_is_used_with_its_own_labels_and_count() {
    let backend = Arc::new(backend_minimal::Minimal);
    let (rbm, rows) = classifier();
    // At a small rate, an epoch in batches of 4 and 1 moves by the sum of the two means.
    let found = movement(&backend, &rbm, &rows, "objective = 'discriminative'; batch-size = 4; learning-rate = 0.001");
    let distance_if_last = |last: usize| {
        let alone =
            Rows { features: rows.features[4 * last..][..4].to_vec(), columns: 4, labels: vec![rows.labels[last]] };
        let wanted =
            weighted_sum([(0.00125, enumerated(&rbm, &rows, 1.0, 0.0)), (0.00075, enumerated(&rbm, &alone, 1.0, 0.0))]);
        found.iter().zip(wanted).map(|(found, wanted)| (found - wanted).abs()).fold(0.0, f64::max)
    };
    assert_eq!((0..5).filter(|&last| distance_if_last(last) < 2e-6).count(), 1);
}

#[test]
fn the_negative_variants_differ_in_what_they_pass_up_and_count() {
    // With one saturated hidden unit, h⁰ = 1 and the mean of x¹ is σ(0.5), whatever is drawn.
    let mut rbm = random_rbm(Layer::new(Unit::Binary, 1), 0, 1, 0.0);
    (rbm.features.weights[0], rbm.features.bias[0], rbm.hidden_bias[0]) = (40.0, -39.5, -24.0);
    let sigmoid = |z: f64| 1.0 / (1.0 + (-z).exp());
    let rows = Rows::new(&[[1.0]], &[]).repeated(40_000);
    let mean = sigmoid(0.5);
    let from_mean = sigmoid(40.0 * mean - 24.0);
    for (variant, product, hidden) in
        [("samples", mean, mean), ("means", mean * from_mean, from_mean), ("mixed", mean * mean, mean)]
    {
        let settings = format!("objective = 'generative'; steps = 1; negative = '{variant}'");
        let found = movement(&Arc::new(backend_minimal::Minimal), &rbm, &rows, &settings);
        assert_close(&found, &[1.0 - product, 1.0 - mean, 1.0 - hidden], SAMPLING_ERROR);
    }
}
