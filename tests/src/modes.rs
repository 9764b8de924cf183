//! Clusters that chains do not cross between, and data too small for its model: judged by enumeration.

use std::sync::Arc;

use rbm::{Backend, CheckOptions, Data, Engine, Labels, LikelihoodOptions, Model, SampleOptions, Sampler, Table, Unit};
use rbm_core::{Dataset, Key, Layer};
use rbm_models::{Annealing, Condition, Network, Purpose, SampleRequest};

use crate::fixtures::{assert_close, assert_fails, fit, fit_on, random, random_rbm};

const COLUMNS: usize = 90;
const SHARES: [f64; 3] = [0.65, 0.3, 0.05];

/// The cluster of a row of [`clustered`] data: the third of the columns that has the most bits on.
fn cluster_of(row: &[f32]) -> usize {
    let bits = |cluster: &usize| row[30 * cluster..][..30].iter().sum::<f32>() as usize;
    (0..3).max_by_key(bits).unwrap()
}

/// Rows of bits in three far clusters with the [`SHARES`].
pub fn clustered(rows: usize, seed: u64) -> Data<'static> {
    let cluster = |row: usize| [13, 19].iter().filter(|&&edge| row % 20 >= edge).count();
    let noise = random(rows * COLUMNS, 1.0, seed);
    let bit = |(at, noise): (usize, f32)| f32::from((at % COLUMNS / 30 == cluster(at / COLUMNS)) != (noise > 0.8));
    Table::from_floats(Vec::from_iter(noise.into_iter().enumerate().map(bit)), COLUMNS).unwrap().into()
}

/// The mean log-likelihood of such rows under the mixture that they are from.
fn true_log_likelihood(data: &Data) -> f64 {
    let of_row = |row: &[f32]| {
        let cluster = cluster_of(row);
        let flips = row.iter().enumerate().filter(|&(column, &bit)| (column / 30 == cluster) != (bit == 1.0)).count();
        SHARES[cluster].ln() + flips as f64 * 0.1_f64.ln() + (COLUMNS - flips) as f64 * 0.9_f64.ln()
    };
    data.features.to_floats().chunks(COLUMNS).map(of_row).sum::<f64>() / data.features.rows() as f64
}

fn shares(rows: &[f32]) -> [f64; 3] {
    let rows = rows.chunks(COLUMNS);
    [0, 1, 2].map(|cluster| rows.clone().filter(|row| cluster_of(row) == cluster).count() as f64 / rows.len() as f64)
}

fn sampled_shares(model: &Model, options: SampleOptions) -> [f64; 3] {
    shares(&model.sample(1000, options).unwrap().features.to_floats())
}

fn log_likelihood(model: &Model, data: &Data) -> f64 {
    model.likelihood(data, LikelihoodOptions::default()).unwrap().log_likelihood
}

#[test]
fn default_training_gives_far_clusters_their_shares_on_every_seed() {
    let test = clustered(1000, 2);
    for seed in 0..3 {
        let model = fit(&clustered(1000, 1), &format!("hidden = 16; seed = {seed}")).unwrap();
        assert_eq!(model.settings().sampler, Some(Sampler::Tilted));
        assert_close(&[log_likelihood(&model, &test)], &[true_log_likelihood(&test)], 0.7);
        assert_close(&sampled_shares(&model, SampleOptions::default()), &SHARES, 0.04);
        assert_eq!(model.history().warning(), None);
    }
}

#[test]
fn the_tilt_works_with_every_backend_and_unit_type_and_with_labels_and_missing_cells() {
    let data = clustered(400, 1);
    let mut cells = data.features.to_floats().into_owned();
    cells.iter_mut().step_by(13).for_each(|cell| *cell = f32::NAN);
    let holed = Data::from(Table::from_floats(cells, COLUMNS).unwrap());
    let labelled = data.clone().with_labels(Labels::new((0..400).map(|row| ["a", "b"][row % 2]))).unwrap();
    let usual = Engine::enabled().next().unwrap();
    let on_each = Engine::enabled().filter(|&name| name != "gpu").map(|name| (name, &data, "seed = 0"));
    let of_each = [
        (usual, &holed, "seed = 0"),
        (usual, &labelled, "objective = 'generative'"),
        (usual, &data, "hidden-units = 'gaussian'"),
        (usual, &data, "hidden-units = 'relu'"),
        (usual, &data, "hidden-units = 'drelu'"),
        (usual, &data, "units = 'gaussian'; sampler = 'tilted'"),
    ];
    for (name, data, settings) in on_each.chain(of_each) {
        println!("{name}: {settings}");
        let settings = format!("{settings}; hidden = 12; epochs = 100; steps = 3");
        let model = fit_on(&Engine::new(Some(name), 1).unwrap(), data, &settings).unwrap();
        let model = model.on(&Engine::new(None, 1).unwrap());
        assert_close(&sampled_shares(&model, SampleOptions::default()), &SHARES, 0.08);
    }
}

/// A model with a mode for each cluster, whose weights are e⁰, e⁻¹ and e⁻²⁰ as nearly as one can tell.
fn planted() -> rbm::Rbm {
    let mut rbm = random_rbm(Layer::new(Unit::Binary, COLUMNS), 0, 3, 0.0);
    let weight = |at: usize| if at / 3 / 30 == at % 3 { 2.0 } else { -2.0 };
    rbm.features.weights = (0..3 * COLUMNS).map(weight).collect();
    rbm.hidden_bias = vec![0.0, -1.0, -20.0];
    // Two units that are on together would otherwise make a fourth mode, and none on a fifth.
    rbm.features.bias.fill(-0.2);
    rbm
}

#[test]
fn annealing_finds_and_weighs_the_modes_of_a_model_that_has_no_clusters() {
    fn check<B: Backend>(backend: &Arc<B>) {
        let network = Network::new(Arc::clone(backend), &planted());
        // The rows are all of the lightest mode, so they show nothing of the others.
        let row: Vec<f32> = (0..COLUMNS).map(|column| f32::from(column >= 60)).collect();
        let annealing = Annealing { runs: 50, steps: 60, key: Key::new(1) };
        let found = network.annealed_log_z(&Dataset::floats(&row, COLUMNS), &[0], &annealing).unwrap();
        assert_close(&[found.forward.value], &[network.exact_log_z().unwrap().unwrap()], 0.1);

        // Holding 8 of the second cluster's bits on, and 2 of the first's, gives it 24 nats more than the first.
        let given = (0..COLUMNS).map(|column| if (28..38).contains(&column) { 1.0 } else { f32::NAN });
        let first = 1.0 / (1.0 + (-1.0_f64).exp());
        for (given, wanted) in [(None, [first, 1.0 - first, 0.0]), (Some(given.collect()), [0.0, 1.0, 0.0])] {
            let condition = Condition { class: None, given, shares: Vec::new() };
            let request =
                SampleRequest { condition, steps: Some(60), contrastive_steps: None, means: false, key: Key::new(1) };
            let rows = network.sample(&network.plan_samples(request).unwrap(), 0..1000).unwrap();
            assert_close(&shares(&rows), &wanted, 0.05);
        }
    }
    on_every_backend!(check);
}

#[test]
fn a_model_that_is_worse_than_independent_columns_says_so() {
    let bits = random(100 * 30, 1.0, 1).into_iter().map(|value| f32::from(value > 0.4));
    let noise = Data::from(Table::from_floats(Vec::from_iter(bits), 30).unwrap());
    let settings = "hidden = 20; epochs = 1500; weight-decay = 0.0; holdout = 'last'; validation = 50";
    let model = fit(&noise, settings).unwrap();
    let found = model.history().held_out_fit.unwrap();
    assert_close(&[found.log_likelihood], &[log_likelihood(&model, &noise.select(&Vec::from_iter(50..100)))], 0.3);
    assert!(model.history().warning().unwrap().contains("worse than independent columns"));
}

#[test]
fn the_check_passes_a_good_model_and_sees_copies() {
    let data = clustered(600, 1);
    let options = CheckOptions { samples: 600, seed: 0 };
    let model = fit(&data, "hidden = 12; epochs = 300").unwrap();
    let check = model.check(&data, options).unwrap();
    assert_eq!(check.comparison.faults, [""; 0]);
    // Three clusters span a plane.
    let [first, second, third, _] = check.comparison.embedding.variance_shares;
    assert!(first > second && second > 3.0 * third);
    assert!(check.plot_embedding().svg().unwrap().contains("PC 1"));
    assert_fails(model.check(&data.select(&[0, 1, 2]), options), "at least 20 rows");

    let bits = random(24 * 60, 1.0, 3).into_iter().map(|value| f32::from(value > 0.0));
    let noise = Data::from(Table::from_floats(Vec::from_iter(bits), 60).unwrap());
    let memory =
        fit(&noise, "hidden = 64; epochs = 3000; weight-decay = 0.0; optimizer = 'adam'; learning-rate = 0.02")
            .unwrap();
    let verdict = memory.check(&noise, options).unwrap().comparison.verdict;
    assert!(verdict.contains("copies of its rows"), "{verdict}");
}

#[test]
fn a_trial_keeps_a_model_of_few_rows_from_learning_their_noise() {
    let bits = |rows: usize, seed| {
        let bits = random(rows * 40, 1.0, seed).into_iter().map(|value| f32::from(value > 0.4));
        Data::from(Table::from_floats(Vec::from_iter(bits), 40).unwrap())
    };
    let truth = 40.0 * (0.3 * 0.3_f64.ln() + 0.7 * 0.7_f64.ln());
    let [chosen, fixed] =
        ["hidden = 20", "hidden = 20; epochs = 2000"].map(|settings| fit(&bits(60, 1), settings).unwrap());
    assert!(log_likelihood(&chosen, &bits(2000, 2)) > truth - 0.8);
    assert!(log_likelihood(&fixed, &bits(2000, 2)) < truth - 2.0);
    // The trial held out a fifth of the rows, and the model then had them all.
    let history = chosen.history();
    assert_eq!([history.held_out_fit, history.training_fit].map(|fit| fit.unwrap().rows), [12, 60]);
    let again = Model::fit(&bits(60, 1), chosen.settings()).unwrap();
    assert!(again.parameters() == chosen.parameters());
}

#[test]
fn a_row_with_most_cells_missing_is_filled_from_each_cluster_by_its_share() {
    let model = fit(&clustered(1000, 1), "hidden = 16").unwrap();
    // The one observed bit is off in the first two clusters alike.
    let row = Vec::from_iter((0..COLUMNS).map(|column| if column == 89 { 0.0 } else { f32::NAN }));
    let gaps = Dataset { incomplete: &[true], ..Dataset::floats(&row, COLUMNS) };
    let network = Network::new(Arc::new(backend_minimal::Minimal), model.parameters());
    let means = &network.complete(&gaps, &[0], &[], Key::new(0), Purpose::Answer).unwrap()[0].means;
    let thirds = [0, 30].map(|first| means[first..][..30].iter().sum::<f32>() / 30.0);
    assert_close(&thirds, &[0.1 + 0.8 * 0.65 / 0.95, 0.1 + 0.8 * 0.3 / 0.95], 0.08);
}

#[test]
fn a_few_rows_are_enough_to_set_the_shares_and_to_check_them() {
    let rows = |of_cluster: [usize; 2]| {
        let of_both = (0..1000).filter(|row| row % 20 < 13).take(of_cluster[0]);
        let of_both = of_both.chain((0..1000).filter(|row| (13..19).contains(&(row % 20))).take(of_cluster[1]));
        clustered(1000, 1).select(&Vec::from_iter(of_both))
    };
    for seed in 0..3 {
        let model = fit(&rows([35, 35]), &format!("hidden = 12; seed = {seed}")).unwrap();
        assert_close(&sampled_shares(&model, SampleOptions::default()), &[0.5, 0.5, 0.0], 0.06);
        let check = model.check(&rows([66, 4]), CheckOptions { samples: 300, seed }).unwrap();
        assert!(check.comparison.verdict.contains("wrong cluster"), "{}", check.comparison.verdict);
    }
}

#[test]
fn a_class_too_rare_for_a_cluster_is_sampled_from_its_own_mode() {
    let data = clustered(160, 1);
    let labels = Labels::new(data.features.to_floats().chunks(COLUMNS).map(|row| ["a", "b", "c"][cluster_of(row)]));
    let model = fit(&data.with_labels(labels).unwrap(), "hidden = 16").unwrap();
    assert_eq!(model.settings().sampler, Some(Sampler::Cd));
    let options = SampleOptions { class: Some("c"), ..SampleOptions::default() };
    assert_close(&sampled_shares(&model, options), &[0.0, 0.0, 1.0], 0.05);
}

#[test]
fn the_tilt_does_no_harm_to_a_model_whose_chains_mix() {
    let data = clustered(400, 1);
    for seed in 0..3 {
        let settings = format!("hidden = 9; epochs = 1; optimizer = 'adam'; learning-rate = 0.004; seed = {seed}");
        let [tilted, plain] =
            ["tilted", "pcd"].map(|name| fit(&data, &format!("{settings}; sampler = '{name}'")).unwrap());
        assert!(log_likelihood(&tilted, &data) > log_likelihood(&plain, &data) - 0.1);
    }
}

#[test]
fn a_check_finds_copies_of_any_row_of_a_long_table() {
    // The samples are among the rows, but mostly not among the 10,000 that the other figures use.
    let model = rbm::Model::import(&Table::from_floats(vec![0.0; 60], 1).unwrap(), None, None, Unit::Binary).unwrap();
    let rows = model.sample(40_000, SampleOptions { steps: Some(0), seed: 1, ..Default::default() }).unwrap().features;
    let samples = model.sample(100, SampleOptions::default()).unwrap().features;
    let table = Table::from_floats([rows.to_floats(), samples.to_floats()].concat(), 60).unwrap();
    let neighbours = model.check(&table.into(), CheckOptions { samples: 100, seed: 0 }).unwrap().comparison.neighbours;
    assert!(neighbours.copies > 0.95 && neighbours.duplicates == 0.0, "{neighbours:?}");
}

#[test]
fn a_check_counts_rows_by_their_weights() {
    let even = clustered(1000, 1);
    let weight = |row| if cluster_of(&even.features.row(row)) == 0 { 1.0 } else { 4.0 };
    let weighted = even.clone().with_weights(&Vec::from_iter((0..1000).map(weight))).unwrap();
    let model = fit(&weighted, "hidden = 12; epochs = 100; steps = 3").unwrap();
    let verdict = |data| model.check(data, CheckOptions { samples: 300, seed: 0 }).unwrap().comparison.verdict;
    assert!(verdict(&even).contains("wrong cluster") && !verdict(&weighted).contains("wrong cluster"));
}
