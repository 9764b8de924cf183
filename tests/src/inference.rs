use std::sync::Arc;

use rbm::{Backend, Gibbs, Question, SampleOptions, Table, Unit};
use rbm_core::{Key, Layer};
use rbm_models::{Condition, Network, SampleRequest};

use crate::exact::Exact;
use crate::fixtures::{Rows, assert_close, assert_fails, digits, fit, parse_for, penguins, random_rbm};
use crate::gradients::classifier;

#[test]
fn probabilities_free_energies_and_hidden_means_match_enumeration() {
    fn check<B: Backend>(backend: &Arc<B>) {
        let rows = Rows::new(&[[1., 0., 0.7, -2.], [0., 0., 0., 0.], [1., 1., 3., 0.25]], &[2, 0, 1]);
        let layer = Layer::from(vec![(Unit::Binary, 2), (Unit::Gaussian, 2)]);
        for (classes, spread) in [(0, 1.0), (3, 1.0), (3, 100.0), (0, 1000.0), (3, 1000.0)] {
            let rbm = random_rbm(layer.clone(), classes, 5, spread);
            let network = Network::new(Arc::clone(backend), &rbm);
            let exact = Exact::new(&rbm);
            let tolerance = 3e-6 * f64::from(spread);
            for row in 0..3 {
                let scores = network.scores(&rows.dataset(), &[row]).unwrap();
                let labelled = exact.any_label(&rows.features(row));
                assert_close(&scores.free_energies(), &[exact.free_energy(&labelled)], tolerance);
                let hidden = network.transform(&rows.dataset(), &[row], 0, Key::new(0)).unwrap();
                assert_close(&hidden, &exact.mean(&labelled, |state| state.hidden.clone()), tolerance);
                if classes > 0 {
                    assert_close(
                        &scores.probabilities(),
                        &exact.mean(&labelled, |state| state.visible[4..].to_vec()),
                        tolerance,
                    );
                    assert_close(
                        &scores.joint_free_energies([rows.labels[row]]),
                        &[exact.free_energy(&[rows.visible(row, 3)])],
                        tolerance,
                    );
                }
                let input = |unit: usize| {
                    rbm.features.bias[unit]
                        + (0..5).map(|j| hidden[j] * rbm.features.weights[5 * unit + j]).sum::<f32>()
                };
                let wanted = [1.0 / (1.0 + (-input(0)).exp()), 1.0 / (1.0 + (-input(1)).exp()), input(2), input(3)];
                assert_close(
                    &network.reconstruct(&rows.dataset(), &[row], 0, Key::new(0)).unwrap(),
                    &wanted,
                    tolerance,
                );
            }
        }
    }
    on_every_backend!(check);
}

/// So many samples of 24 steps.
pub fn samples<B: Backend>(network: &Network<B>, class: Option<u32>, count: usize) -> Vec<f32> {
    let condition = Condition { class, given: None, shares: Vec::new() };
    let request = SampleRequest { condition, steps: Some(24), contrastive_steps: None, means: false, key: Key::new(1) };
    network.sample(&network.plan_samples(request).unwrap(), 0..count).unwrap()
}

/// The share of `rows` that is in each of `states`.
pub fn shares(rows: &[f32], states: &[Vec<f64>]) -> Vec<f64> {
    let rows = rows.chunks_exact(states[0].len());
    let count =
        |state: &Vec<f64>| rows.clone().filter(|row| row.iter().zip(state).all(|(&a, &b)| f64::from(a) == b)).count();
    states.iter().map(|state| count(state) as f64 / rows.len() as f64).collect()
}

#[test]
fn samples_follow_the_model_overall_and_within_a_class() {
    fn check<B: Backend>(backend: &Arc<B>) {
        let rbm = classifier().0;
        let network = Network::new(Arc::clone(backend), &rbm);
        let exact = Exact::new(&rbm);
        for class in [None, Some(1)] {
            let mut states = exact.all_visible();
            states.retain(|state| class.is_none() || state[5] == 1.0);
            let wanted =
                exact.mean(&states, |state| states.iter().map(|other| f64::from(*other == state.visible)).collect());
            let rows = samples(&network, class, 20_000);
            assert_close(&shares(&rows, &states), &wanted, 0.012);
        }
    }
    on_every_backend!(check);
}

#[test]
fn samples_of_a_default_classifier_look_like_their_class() {
    let model = fit(&digits(0..2000), "epochs = 15").unwrap();
    let ink = |table: &Table| table.to_floats().iter().sum::<f32>() / (255.0 * table.rows() as f32);
    let judge = fit(&digits(2000..4000), "objective = 'discriminative'; epochs = 10").unwrap();
    for class in [None, Some("7")] {
        let samples = model.sample(300, SampleOptions { class, ..SampleOptions::default() }).unwrap();
        assert!(
            judge.evaluate(&samples).unwrap().classification.unwrap().error < 0.3
                && (60.0..130.0).contains(&ink(&samples.features))
        );
        let seen: std::collections::HashSet<_> = samples.labels.as_ref().unwrap().iter().collect();
        assert_eq!(seen.len(), if class.is_some() { 1 } else { 10 });
    }
}

#[test]
fn a_sample_does_not_depend_on_where_its_range_starts() {
    for hidden in [8, 50] {
        let model = fit(&digits(0..100), &format!("labels = false; hidden = {hidden}; epochs = 5")).unwrap();
        let samples = model.samples(SampleOptions { steps: Some(40), ..SampleOptions::default() }).unwrap();
        for part in [10..20, 0..1, 45..110, 7..7] {
            let all = samples.rows(0..if hidden == 8 { 130 } else { part.end }).unwrap().features;
            assert!(
                samples.rows(part.clone()).unwrap().features.to_floats()
                    == all.select(&Vec::from_iter(part)).to_floats()
            );
        }
    }
}

#[test]
fn samples_that_share_a_chain_keep_their_numbers_and_are_not_alike() {
    let model = fit(&digits(0..100), "labels = false; hidden = 8; epochs = 5; sampler = 'pcd'").unwrap();
    let samples = model.samples(SampleOptions::default()).unwrap();
    // The later range comes first, and so cannot go on from states that were kept.
    let part = samples.rows(3230..3310).unwrap().features;
    let all = samples.rows(0..3350).unwrap().features;
    assert!(part.to_floats() == all.select(&Vec::from_iter(3230..3310)).to_floats());
    // A chain gives a sample in every 1,600.
    let differences = |offset: usize| {
        let of_row = |row| all.row(row).iter().zip(all.row(row + offset)).filter(|&(&a, b)| a != b).count();
        (0..200).map(of_row).sum::<usize>() as f64
    };
    assert!(differences(1600) > 0.9 * differences(200));
}

#[test]
fn an_extreme_cell_is_named_and_hidden_means_are_at_most_one() {
    let model = fit(&penguins(), "epochs = 20; units = 'gaussian'").unwrap();
    let rows = |mass: &str| {
        parse_for(&model, format!("Biscoe,46,15,215,5000,male,2008\nDream,46,-3e38,200,{mass},NA,2008")).unwrap()
    };
    assert_fails(model.predict(&rows("4000").features), "row 2, column 3 is -3e38");
    assert_fails(model.impute(&rows("NA"), Default::default()), "row 2, column 3 is -3e38");
    let masses: String = (1..300)
        .map(|step| format!("Dream,46,NA,{},{},NA,2008\nDream,46,15,{0},{1},male,2008\n", 7 * step, 90 * step))
        .collect();
    let hidden = model.transform(&parse_for(&model, masses).unwrap().features, Gibbs::default()).unwrap();
    assert!(hidden.to_floats().contains(&1.0) && hidden.to_floats().iter().all(|mean| (0.0..=1.0).contains(mean)));
}

#[test]
fn a_row_scores_the_same_alone_and_in_a_batch() {
    let data = digits(0..600);
    let model = fit(&data, "hidden = 70; epochs = 2").unwrap();
    let together = model.free_energies(&data.features).unwrap();
    for row in [0, 255, 256, 599] {
        assert_close(&model.free_energies(&data.features.select(&[row])).unwrap(), &[together[row]], 1e-3);
    }
}

#[test]
fn pixels_may_come_as_bytes_or_from_zero_to_one() {
    let bytes = digits(0..200);
    let floats =
        Table::from_floats(bytes.features.to_floats().iter().map(|value| value / 255.0).collect::<Vec<_>>(), 784)
            .unwrap();
    for training in [bytes.features.clone(), floats.clone()] {
        let model = fit(&training.into(), "hidden = 20; epochs = 2").unwrap();
        assert_close(&model.free_energies(&floats).unwrap(), &model.free_energies(&bytes.features).unwrap(), 1e-3);
        let reconstruct = |table| model.reconstruct(table, Gibbs::default()).unwrap().row(0);
        assert_close(
            &reconstruct(&floats).iter().map(|value| 255.0 * value).collect::<Vec<_>>(),
            &reconstruct(&bytes.features),
            1e-2,
        );
    }
}

#[test]
fn gibbs_steps_differ_from_each_other_and_repeat_under_a_seed() {
    let data = digits(0..100);
    let model = fit(&data, "hidden = 20; epochs = 2").unwrap();
    let run = |steps, seed| model.reconstruct(&data.features, Gibbs { steps, seed }).unwrap();
    assert!(run(2, 0) == run(2, 0) && run(2, 0) != run(3, 0) && run(2, 0) != run(2, 1));
}

#[test]
fn a_model_refuses_what_it_cannot_answer() {
    let data = digits(0..100);
    let discriminative = fit(&data, "objective = 'discriminative'; hidden = 5; epochs = 1").unwrap();
    assert_fails(discriminative.sample(1, SampleOptions::default()), "hybrid objective");
    assert_fails(
        discriminative.predict(&Table::from_floats(vec![0.0; 10], 10).unwrap()),
        "10 columns, but the model has 784",
    );
    assert_fails(discriminative.predict(&Table::from_floats(vec![-3.0; 784], 784).unwrap()), "row 1, column 1 is -3");
    assert_fails(
        fit(&data, "labels = false; hidden = 5; epochs = 1").unwrap().predict(&data.features),
        "without labels",
    );
    let hybrid = fit(&data, "hidden = 5; epochs = 1").unwrap();
    assert_fails(hybrid.sample(1, SampleOptions { class: Some("cat"), ..SampleOptions::default() }), "no class `cat`");
}

#[test]
fn a_model_that_only_predicts_says_that_its_scores_and_reconstructions_mean_little() {
    let data = digits(0..100);
    for (objective, is_noted) in [("discriminative", true), ("hybrid", false)] {
        let model = fit(&data, &format!("objective = '{objective}'; hidden = 5; epochs = 1")).unwrap();
        let has_note =
            |question| model.query(&data.features, question).unwrap().notes().concat().contains("says little");
        let questions = [Question::FreeEnergy, Question::Reconstruct(Gibbs::default()), Question::Class];
        assert_eq!(questions.map(has_note), [is_noted, is_noted, false]);
    }
}
