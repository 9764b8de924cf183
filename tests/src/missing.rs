//! Missing cells as latent units, and the learned noise of Gaussian columns.

use std::sync::Arc;

use rbm::{Backend, Column, ImputeOptions, LikelihoodOptions, SampleOptions, Table, Unit, Value};
use rbm_core::{Dataset, Key, Layer};
use rbm_models::{Job, Network, Purpose};

use crate::exact::{Exact, weighted_sum};
use crate::fixtures::{Rows, assert_close, fit, penguins, random, random_rbm};
use crate::gradients::{COPIES, SAMPLING_ERROR, classifier, movement};

const GAP: f32 = f32::NAN;

fn with_gaps() -> Rows {
    Rows::new(
        &[[1., GAP, 1., GAP], [0., 0., 1., 1.], [GAP, 1., 0., 0.], [GAP, GAP, GAP, GAP], [1., 1., GAP, 0.]],
        &[0, 2, 1, 2, 0],
    )
}

/// The visible states that agree with a row's observed cells, and with its label if that is `given`.
fn completions(exact: &Exact, rows: &Rows, row: usize, given: bool) -> Vec<Vec<f64>> {
    let known = if given { rows.visible(row, 3) } else { rows.features(row) };
    exact
        .all_visible()
        .into_iter()
        .filter(|state| state.iter().zip(&known).all(|(a, b)| b.is_nan() || a == b))
        .collect()
}

#[test]
fn the_gradient_with_missing_cells_is_the_enumerated_one() {
    fn check<B: Backend>(backend: &Arc<B>) {
        let rbm = classifier().0;
        let rows = with_gaps();
        let exact = Exact::new(&rbm);
        let mean = |given| {
            weighted_sum(
                (0..5).map(|row| (0.2, exact.mean(&completions(&exact, &rows, row, given), Exact::statistics))),
            )
        };
        for (settings, discriminative, generative) in [
            ("objective = 'discriminative'", 1.0, 0.0),
            ("objective = 'hybrid'; alpha = 0.5; steps = 15", 1.0, 0.5),
            ("objective = 'generative'; steps = 15", 0.0, 1.0),
        ] {
            let model = exact.mean(&exact.all_visible(), Exact::statistics);
            let wanted = weighted_sum([
                (discriminative + generative, mean(true)),
                (-discriminative, mean(false)),
                (-generative, model),
            ]);
            assert_close(&movement(backend, &rbm, &rows.repeated(COPIES), settings), &wanted, SAMPLING_ERROR);
        }
    }
    on_every_backend!(check);
}

#[test]
fn answers_for_incomplete_rows_average_over_their_completions_wherever_they_stand() {
    fn check<B: Backend>(backend: &Arc<B>) {
        let rbm = classifier().0;
        let rows = with_gaps().repeated(2);
        let network = Network::new(Arc::clone(backend), &rbm);
        let exact = Exact::new(&rbm);
        let data = Dataset { incomplete: &[true; 10], ..rows.dataset() };
        for row in 0..5 {
            let blind = completions(&exact, &rows, row, false);
            let scores = network.scores(&data, &[row]).unwrap();
            assert_close(&scores.probabilities(), &exact.mean(&blind, |state| state.visible[4..].to_vec()), 1e-5);
            assert_close(
                &scores.free_energies(),
                &exact.mean(&blind, |state| vec![exact.free_energy(&exact.any_label(&state.visible[..4]))]),
                1e-5,
            );
            assert_close(
                &network.transform(&data, &[row], 0, Key::new(0)).unwrap(),
                &exact.mean(&blind, |state| state.hidden.clone()),
                1e-5,
            );
            let given_label = exact.mean(&completions(&exact, &rows, row, true), |state| state.visible[..4].to_vec());
            assert_close(
                &network.complete(&data, &[row], &rows.labels, Key::new(0), Purpose::Answer).unwrap()[0].means,
                &given_label,
                1e-5,
            );
            assert_eq!(network.scores(&data, &[1, 0, row + 5]).unwrap().free_energies()[2], scores.free_energies()[0]);
        }
    }
    on_every_backend!(check);
}

#[test]
fn missing_cells_that_are_too_many_to_sum_over_are_averaged_by_chains() {
    fn check<B: Backend>(backend: &Arc<B>) {
        let rbm = random_rbm(Layer::new(Unit::Binary, 12), 2, 2, 1.0);
        let exact = Exact::new(&rbm);
        let mut states = exact.all_visible();
        states.retain(|state| state[0] == 1.0);
        let wanted = exact.mean(&states, |state| state.visible.clone());
        let cells = [vec![1.0], vec![GAP; 11]].concat();
        let data = Dataset { incomplete: &[true], ..Dataset::floats(&cells, 12) };
        let found = &Network::new(Arc::clone(backend), &rbm)
            .complete(&data, &[0], &[], Key::new(0), Purpose::Answer)
            .unwrap()[0];
        assert_close(&[&found.means[..], &found.probabilities].concat(), &wanted, 0.05);
    }
    on_every_backend!(check);
}

#[test]
fn a_few_missing_cells_of_any_type_are_summed_exactly_and_drawn_in_their_shares() {
    fn check<B: Backend>(backend: &Arc<B>) {
        let rbm = random_rbm(vec![(Unit::Binary, 2), (Unit::Gaussian, 1), (Unit::Categorical, 3)].into(), 2, 3, 1.5);
        let network = Network::new(Arc::clone(backend), &rbm);
        let exact = Exact::new(&rbm);
        let cells = [1.0, GAP, GAP, GAP, GAP, GAP].repeat(400);
        let data = Dataset { incomplete: &[true; 400], ..Dataset::floats(&cells, 6) };
        for label in [None, Some(1)] {
            let mut states = exact.all_visible();
            states.retain(|state| state[0] == 1.0 && (label.is_none() || state[7] == 1.0));
            let rows = Vec::from_iter(0..400);
            let completions = network.complete(&data, &rows, &[label; 400], Key::new(0), Purpose::Draw).unwrap();
            let wanted = exact.mean(&states, |state| state.visible.clone());
            assert_close(&completions[0].means, &wanted[..6], 1e-5);
            assert_close(&completions[0].hidden, &exact.mean(&states, |state| state.hidden.clone()), 1e-5);
            let drawn = |one: &rbm_models::Completion| {
                one.draw.iter().chain(&one.drawn_label).map(|&state| f64::from(state)).collect()
            };
            let mean_draw = weighted_sum(completions.iter().map(|one| (1.0 / 400.0, drawn(one))));
            assert_close(&mean_draw[2..3], &wanted[2..3], 0.3);
            assert_close(&mean_draw[3..], &wanted[3..], 0.1);
        }
    }
    on_every_backend!(check);
}

#[test]
fn a_sensor_is_filled_at_the_level_of_the_others() {
    let model = fit(&crate::fixtures::parse(crate::readers::input("sensors.csv")).unwrap(), "").unwrap();
    let holes = crate::fixtures::parse_for(&model, "20.1,19.8,,20.2,19.9\n30.1,29.8,,30.2,29.9").unwrap();
    let filled = model.impute(&holes, ImputeOptions::default()).unwrap().features;
    assert_close(&[0, 1].map(|row| filled.row(row)[2]), &[20.0, 30.0], 0.7);
}

#[test]
fn the_noise_climbs_the_gradient_of_the_likelihood() {
    fn check<B: Backend>(backend: &Arc<B>) {
        let sigma = [0.5, 0.8_f64];
        let mut rbm = random_rbm(Layer::new(Unit::Gaussian, 2), 0, 3, 0.5);
        rbm.log_sigma = Some(sigma.iter().map(|sigma| sigma.ln() as f32).collect());
        let states = Rows::new(&[[1.5, -0.5], [-2.0, 0.25], [0.5, 1.0], [-1.0, 0.0]], &[]);
        // Z of the states does not depend on σ, so log p(x) is −F(x / σ) − log σ, less a constant.
        let log_density = |column: usize, shift: f64| {
            let of_row = |row| {
                let mut state = states.features(row);
                state[column] /= shift.exp();
                -Exact::new(&rbm).free_energy(&[state]) - shift
            };
            (0..4).map(of_row).sum::<f64>() / 4.0
        };
        let wanted = [0, 1].map(|column| (log_density(column, 1e-4) - log_density(column, -1e-4)) / 2e-4);
        for (sampler, copies, tolerance) in [("sampler = 'pcd'", 1, 1e-4), ("sampler = 'cd'; steps = 15", COPIES, 0.04)]
        {
            let trained =
                states.repeated(copies).with_job(&rbm, &format!("objective = 'generative'; {sampler}"), |job| {
                    rbm_models::train(Arc::clone(backend), &Job { standardized: true, ..*job }, &mut ()).unwrap().rbm
                });
            // Plain ascent moves log σ at a tenth of the rate.
            let moved =
                trained.log_sigma.unwrap().into_iter().zip(sigma).map(|(new, old)| 10.0 * (f64::from(new) - old.ln()));
            assert_close(&Vec::from_iter(moved), &wanted, tolerance);
        }
    }
    on_every_backend!(check);
}

#[test]
fn the_noise_of_a_hybrid_model_climbs_the_gradient_of_its_whole_objective() {
    fn check<B: Backend>(backend: &Arc<B>) {
        let sigma = [0.5, 0.8_f64];
        let mut rbm = random_rbm(Layer::new(Unit::Gaussian, 2), 3, 3, 0.9);
        rbm.log_sigma = Some(sigma.iter().map(|sigma| sigma.ln() as f32).collect());
        let exact = Exact::new(&rbm);
        let states = Rows::new(&[[1.5, -0.5], [-2.0, 0.25], [0.5, 1.0], [-1.0, 0.0]], &[0, 2, 1, 2]);
        // log p(y | x) + 0.25 log p(x, y), less a constant.
        let objective = |column: usize, shift: f64| {
            let of_row = |row| {
                let mut state = states.visible(row, 3);
                state[column] /= shift.exp();
                let of_features = -exact.free_energy(&exact.any_label(&state[..2]));
                let joint = -exact.free_energy(&[state]);
                joint - of_features + 0.25 * (joint - shift)
            };
            (0..4).map(of_row).sum::<f64>() / 4.0
        };
        let wanted = [0, 1].map(|column| (objective(column, 1e-4) - objective(column, -1e-4)) / 2e-4);
        let trained = states.with_job(&rbm, "objective = 'hybrid'; alpha = 0.25; sampler = 'pcd'", |job| {
            rbm_models::train(Arc::clone(backend), &Job { standardized: true, ..*job }, &mut ()).unwrap().rbm
        });
        let moved =
            trained.log_sigma.unwrap().into_iter().zip(sigma).map(|(new, old)| 10.0 * (f64::from(new) - old.ln()));
        assert_close(&Vec::from_iter(moved), &wanted, 1e-4);
    }
    on_every_backend!(check);
}

#[test]
fn the_noise_of_a_column_is_learned() {
    // Two clusters at ±10 with noise of 3.5, beside a column that is all noise.
    let normal = |seed| random(12 * 600, 0.5, seed).chunks(12).map(|chunk| chunk.iter().sum()).collect::<Vec<f32>>();
    let rows = normal(1)
        .into_iter()
        .zip(normal(2))
        .zip([10.0, -10.0].into_iter().cycle())
        .flat_map(|((a, b), centre)| [centre + 3.5 * a, b]);
    let model = fit(
        &Table::from_floats(rows.collect::<Vec<_>>(), 2).unwrap().into(),
        "units = 'gaussian'; hidden = 1; epochs = 1000; temperatures = 3",
    )
    .unwrap();
    let scale =
        |column: &Column| if let Column::Gaussian { spread, noise, .. } = column { spread * noise } else { f32::NAN };
    assert_close(&model.schema().columns.iter().map(scale).collect::<Vec<_>>(), &[3.5, 1.0], 0.25);
}

#[test]
fn penguins_are_classified_filled_sampled_and_scored() {
    let data = penguins();
    let model = fit(&data, "epochs = 300").unwrap();
    assert!(model.evaluate(&data).unwrap().classification.unwrap().error < 0.02);
    assert_eq!(
        model
            .likelihood(&data, LikelihoodOptions { steps: 100, ..LikelihoodOptions::default() })
            .unwrap()
            .incomplete_rows,
        11
    );

    let filled = model.impute(&data, ImputeOptions::default()).unwrap().features;
    for (before, after) in (0..344).flat_map(|row| data.features.values(row).into_iter().zip(filled.values(row))) {
        assert!(after != Value::Missing && (before == after || before == Value::Missing));
    }
    // The two rows with no measurements are an Adelie and a Gentoo, which is far heavier.
    assert!((3300.0..4100.0).contains(&filled.row(3)[4]) && (4600.0..5500.0).contains(&filled.row(271)[4]));

    let options = SampleOptions {
        given: &[("species", "Gentoo"), ("sex", "male"), ("year", "2008")],
        steps: Some(500),
        ..SampleOptions::default()
    };
    let males = model.sample(200, options).unwrap().features;
    assert!((0..200).all(|row| males.values(row)[5..] == [Value::Word("male"), Value::Number(2008.0)]));
    assert_close(&[(0..200).map(|row| males.row(row)[4] / 200.0).sum::<f32>()], &[5485.0], 250.0);

    let odd =
        crate::fixtures::parse_for(&model, "Biscoe,46,22,172,6200,male,2008\nBiscoe,46,NA,215,5000,NA,2008").unwrap();
    let usual = model.free_energies(&data.features).unwrap();
    let scores = model.free_energies(&odd.features).unwrap();
    let highest = usual.into_iter().fold(f64::MIN, f64::max);
    assert!(scores[0] > highest && scores[1] < highest);
}

#[test]
fn learned_noise_goes_with_early_stopping_averaging_and_a_restart() {
    let data = penguins();
    let likelihood = |model: &rbm::Model| model.likelihood(&data, LikelihoodOptions::default()).unwrap().log_likelihood;
    let train = |settings: &str| {
        fit(&data, &format!("units = 'gaussian'; labels = false; hidden = 12; epochs = 300; {settings}")).unwrap()
    };
    let plain = train("");
    let averaged = train("average = 300");
    for seed in 0..3 {
        // Early stopping returns the weights and the noise of one and the same epoch.
        let settings = format!(
            "units = 'gaussian'; labels = false; hidden = 12; sampler = 'pt'; schedule = 'constant'; validation = 50; seed = {seed}"
        );
        let best = fit(&data, &format!("{settings}; epochs = 300; patience = 5")).unwrap();
        let until_then = fit(&data, &format!("{settings}; epochs = {}", best.history().kept_epoch)).unwrap();
        assert!(best.history().kept_epoch < best.history().epochs.len() && best.parameters().log_sigma.is_some());
        assert!(best.parameters() == until_then.parameters() && best.schema() == until_then.schema());
    }
    assert!(
        averaged
            .parameters()
            .sigma()
            .unwrap()
            .iter()
            .zip(plain.parameters().sigma().unwrap())
            .any(|(mean, last)| *mean > 1.05 * last)
    );
    // Contrastive divergence does not weigh the modes, so it gains in its reconstructions and not always in likelihood.
    let error = |settings| train(settings).evaluate(&data).unwrap().reconstruction_error.unwrap();
    assert!(error("sampler = 'cd'") < 0.9 * error("sampler = 'cd'; noise-floor = 1.0"));

    let options = rbm::FitOptions { initial: Some(&plain), ..rbm::FitOptions::default() };
    let restarted =
        rbm::Model::fit_with(&data, &crate::fixtures::recipe("labels = false; epochs = 1; noise-floor = 0.9"), options)
            .unwrap();
    assert_close(&[likelihood(&restarted)], &[likelihood(&plain)], 0.3);
}

#[test]
fn short_chains_keep_the_share_of_a_rare_class_and_of_one_with_gaps() {
    let class = |row: usize| usize::from(row >= 50) + usize::from(row >= 95);
    let values = random(300, 1.0, 1)
        .into_iter()
        .enumerate()
        .map(|(at, value)| if at % 3 == 0 && (50..90).contains(&(at / 3)) { GAP } else { value });
    let data = rbm::Data::from(Table::from_floats(values.collect::<Vec<_>>(), 3).unwrap())
        .with_labels(rbm::Labels::new((0..100).map(class)))
        .unwrap();
    let labels = fit(&data, "sampler = 'cd'; epochs = 50")
        .unwrap()
        .sample(4000, SampleOptions::default())
        .unwrap()
        .labels
        .unwrap();
    let share = |class| labels.codes().iter().filter(|&&code| code == Some(class)).count() as f64 / 4000.0;
    assert_close(&[0, 1, 2].map(share), &[0.5, 0.45, 0.05], 0.03);
}

#[test]
fn a_few_rows_without_a_label_count_as_their_share() {
    let data = crate::fixtures::digits(0..200);
    let beta = |unlabelled: usize| {
        let labels = (0..200).map(|row| (row >= unlabelled).then_some(row % 2));
        let data = data.clone().with_labels(rbm::Labels::partial(labels)).unwrap();
        fit(&data, "alpha = 0.5; epochs = 1; hidden = 4").unwrap().settings().beta.unwrap()
    };
    assert_close(&[beta(40), beta(100), beta(150)], &[0.125, 0.5, 0.5], 0.006);
}

#[test]
fn chains_that_mix_slowly_go_on_after_those_that_agree_have_stopped() {
    // One hidden unit sets all twelve cells, so the chains start with it off, and take tens of sweeps to settle.
    let mut rbm = random_rbm(Layer::new(Unit::Binary, 12), 0, 1, 0.0);
    rbm.features.weights.fill(2.4);
    rbm.features.bias.fill(-1.2);
    rbm.hidden_bias = vec![-11.4];
    let exact = Exact::new(&rbm);
    let wanted = exact.mean(&exact.all_visible(), |state| state.hidden.clone());
    let cells = [GAP; 12 * 50];
    let data = Dataset { incomplete: &[true; 50], ..Dataset::floats(&cells, 12) };
    let network = Network::new(Arc::new(backend_minimal::Minimal), &rbm);
    let completions = network.complete(&data, &Vec::from_iter(0..50), &[], Key::new(0), Purpose::Draw).unwrap();
    assert_close(&[completions.iter().map(|one| one.hidden[0] / 50.0).sum::<f32>()], &wanted, 0.04);
}
