use std::sync::Arc;

use rbm::{Backend, Data, LikelihoodMethod, LikelihoodOptions, Table, Unit};
use rbm_core::Layer;
use rbm_models::Network;

use crate::exact::{Exact, log_sum_exp, one_hot};
use crate::fixtures::{Rows, assert_close, assert_fails, digits, fit, random, random_rbm};

#[test]
fn the_exact_log_z_matches_brute_force_whichever_layer_is_smaller() {
    fn check<B: Backend>(backend: &Arc<B>) {
        let discrete = vec![(Unit::Binary, 2), (Unit::Categorical, 3), (Unit::Binary, 1)];
        let with_gaussian = vec![(Unit::Binary, 2), (Unit::Gaussian, 1), (Unit::Categorical, 2)];
        for (blocks, classes, hidden) in
            [(&discrete, 0, 2), (&discrete, 3, 4), (&discrete, 0, 6), (&discrete, 2, 7), (&with_gaussian, 2, 3)]
        {
            let rbm = random_rbm(blocks.clone().into(), classes, hidden, 1.0);
            let exact = Exact::new(&rbm);
            let found = Network::new(Arc::clone(backend), &rbm).exact_log_z().unwrap().unwrap();
            assert_close(&[found], &[-exact.free_energy(&exact.all_visible())], 1e-5);
        }
        assert_eq!(
            Network::new(Arc::clone(backend), &random_rbm(Layer::new(Unit::Binary, 26), 0, 26, 1.0))
                .exact_log_z()
                .unwrap(),
            None
        );
    }
    on_every_backend!(check);
}

#[test]
fn the_exact_log_z_of_millions_of_states_is_that_of_independent_units() {
    let mut rbm = random_rbm(Layer::new(Unit::Binary, 22), 0, 21, 2.0);
    rbm.features.weights.fill(0.0);
    let wanted: f64 = rbm.features.bias.iter().chain(&rbm.hidden_bias).map(|&bias| f64::from(bias).exp().ln_1p()).sum();
    let weights = Table::from_floats(&rbm.features.weights, 21).unwrap();
    let [visible, hidden] = [&rbm.features.bias, &rbm.hidden_bias].map(|bias| Table::from_floats(bias, 1).unwrap());
    let model = rbm::Model::import(&weights, Some(&visible), Some(&hidden), Unit::Binary).unwrap();
    let row = Table::from_bytes(vec![1; 22], 22).unwrap().into();
    assert_close(&[model.likelihood(&row, LikelihoodOptions::default()).unwrap().log_z], &[wanted], 1e-5);
}

#[test]
fn the_pseudo_likelihood_matches_brute_force() {
    fn check<B: Backend>(backend: &Arc<B>) {
        let rows = Rows::new(&[[1., 0., 0., 0., 1., 1.], [0., 0., 1., 0., 0., 0.], [1., 1., 0., 1., 0., 1.]], &[]);
        for (classes, spread) in [(0, 1.0), (3, 1.0), (0, 30.0)] {
            let rbm = random_rbm(
                vec![(Unit::Binary, 2), (Unit::Categorical, 3), (Unit::Binary, 1)].into(),
                classes,
                4,
                spread,
            );
            let exact = Exact::new(&rbm);
            let of_row = |row| {
                let (features, log_weight) =
                    (rows.features(row), |features: &[f64]| -exact.free_energy(&exact.any_label(features)));
                let given_rest = |(first, options): (usize, Vec<Vec<f64>>)| {
                    let with = |option: &Vec<f64>| {
                        log_weight(&[&features[..first], option, &features[first + option.len()..]].concat())
                    };
                    log_weight(&features) - log_sum_exp(options.iter().map(with))
                };
                let bit = vec![vec![0.0], vec![1.0]];
                let category = (0..3).map(|class| one_hot(class, 3)).collect();
                [(0, bit.clone()), (1, bit.clone()), (2, category), (5, bit)].map(given_rest).iter().sum::<f64>()
            };
            let found = Network::new(Arc::clone(backend), &rbm)
                .pseudo_log_likelihoods(&rows.dataset(), &[0, 1, 2])
                .unwrap()
                .unwrap();
            assert_close(&found, &[0, 1, 2].map(of_row), 1e-5 * f64::from(spread));
        }
    }
    on_every_backend!(check);
}

#[test]
fn ais_and_its_reverse_come_within_a_tenth_of_a_nat_of_the_exact_value() {
    let grey = digits(0..300);
    // The central 8 × 8 of every second pixel.
    let pixel = |(row, at): (Vec<f32>, usize)| u8::from(row[(6 + at / 8 * 2) * 28 + 6 + at % 8 * 2] > 127.0);
    let pixels: Vec<u8> =
        (0..300).flat_map(|row| std::iter::repeat_n(grey.features.row(row), 64).zip(0..).map(pixel)).collect();
    let data = Data::from(Table::from_bytes(pixels, 64).unwrap()).with_labels(grey.labels.unwrap()).unwrap();
    for settings in ["labels = false", "objective = 'generative'", "labels = false; units = 'gaussian'"] {
        let model = fit(&data, &format!("{settings}; hidden = 12; epochs = 40")).unwrap();
        let exact = model.likelihood(&data, LikelihoodOptions::default()).unwrap();
        assert_eq!(exact.method, LikelihoodMethod::Exact);
        for seed in 0..4 {
            let options = LikelihoodOptions { always_anneal: true, steps: 3000, seed, ..LikelihoodOptions::default() };
            let annealed = model.likelihood(&data, options).unwrap();
            assert_close(
                &[annealed.log_likelihood, annealed.reverse_log_likelihood.unwrap()],
                &[exact.log_likelihood; 2],
                0.1,
            );
            assert_close(&[annealed.log_z], &[exact.log_z], annealed.log_z_margin.unwrap());
            assert!(!annealed.in_doubt);
        }
        assert!(!exact.in_doubt);
        for (runs, steps) in [(100, 1), (3, 3000), (20, 3000)] {
            let options = LikelihoodOptions { always_anneal: true, runs, steps, ..LikelihoodOptions::default() };
            let hasty = model.likelihood(&data, options).unwrap();
            assert!(hasty.in_doubt || (hasty.log_z - exact.log_z).abs() < hasty.log_z_margin.unwrap());
        }
    }
}

#[test]
fn annealing_that_stays_too_brief_for_a_model_is_in_doubt() {
    let model = fit(&digits(0..500), "labels = false; hidden = 20; epochs = 20").unwrap();
    let rows = digits(500..520);
    for (steps, in_doubt) in [(1, true), (1000, false)] {
        let options = LikelihoodOptions { always_anneal: true, binarize: true, runs: 20, steps, seed: 0 };
        assert_eq!(model.likelihood(&rows, options).unwrap().in_doubt, in_doubt, "{steps} steps");
        let notes = model.log_likelihoods(&rows.features, options).unwrap().notes;
        assert_eq!(notes.iter().any(|note| note.contains("not settled")), in_doubt, "{steps} steps");
    }
}

#[test]
fn the_density_of_a_gaussian_column_integrates_to_one_in_its_own_units() {
    let values: Vec<f32> = random(200, 40.0, 1).into_iter().map(|value| 500.0 + value).collect();
    let model =
        fit(&Table::from_floats(values, 1).unwrap().into(), "hidden = 3; epochs = 20; units = 'gaussian'").unwrap();
    let density = |value: u16| {
        let row = Table::from_floats(vec![f32::from(value)], 1).unwrap().into();
        model.likelihood(&row, LikelihoodOptions::default()).unwrap().log_likelihood.exp()
    };
    assert_close(&[(300..700).step_by(2).map(|value| 2.0 * density(value)).sum::<f64>()], &[1.0], 1e-3);
}

#[test]
fn grey_values_have_no_likelihood_until_they_are_binarised() {
    let data = digits(0..100);
    let model = fit(&data, "hidden = 6; epochs = 3").unwrap();
    assert_fails(model.likelihood(&data, LikelihoodOptions::default()), "--binarize");
    let found = model.likelihood(&data, LikelihoodOptions { binarize: true, ..LikelihoodOptions::default() }).unwrap();
    assert!(
        found.joint_log_likelihood.unwrap() < found.log_likelihood && (-300.0..-100.0).contains(&found.log_likelihood)
    );
    let discriminative = fit(&data, "objective = 'discriminative'; hidden = 6; epochs = 1").unwrap();
    assert_fails(discriminative.likelihood(&data, LikelihoodOptions::default()), "hybrid objective");
}
