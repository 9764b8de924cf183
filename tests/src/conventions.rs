//! Gauges, spins, temperatures and the L1² penalty, against their definitions.

use std::sync::Arc;

use rbm::{Backend, HiddenUnits, ImportOptions, LikelihoodOptions, Model, Rbm, SampleOptions, Table, Unit};
use rbm_core::Layer;

use crate::exact::{parameters, weighted_sum};
use crate::fixtures::{assert_close, assert_fails, fit, parse, random, random_rbm};
use crate::gradients::{classifier, movement};
use crate::quadrature::Integrated;

/// Each state of so many units, with the value `off` for 0.
fn all_states(units: usize, off: f32) -> Vec<f32> {
    (0..1 << units)
        .flat_map(|state| (0..units).map(move |unit| if state >> unit & 1 == 1 { 1.0 } else { off }))
        .collect()
}

fn imported(hidden_units: HiddenUnits) -> Model {
    let table = |count, columns, seed| Table::from_floats(random(count, 0.8, seed), columns).unwrap();
    let [visible_bias, hidden_bias, potential] = [table(4, 1, 2), table(3, 1, 3), table(9, 3, 4)];
    let options = ImportOptions {
        hidden_units: Some(hidden_units),
        visible_bias: Some(&visible_bias),
        hidden_bias: Some(&hidden_bias),
        hidden_potential: (hidden_units == HiddenUnits::Drelu).then_some(&potential),
        ..ImportOptions::default()
    };
    Model::import_with(&table(12, 3, 1), options).unwrap()
}

fn probabilities(model: &Model, off: f32) -> Vec<f64> {
    let states = Table::from_floats(all_states(4, off), 4).unwrap();
    model.log_likelihoods(&states, LikelihoodOptions::default()).unwrap().values.into_iter().map(f64::exp).collect()
}

fn normalised(weights: Vec<f64>) -> Vec<f64> {
    weights.iter().map(|weight| weight / weights.iter().sum::<f64>()).collect()
}

#[test]
fn spins_have_the_same_distribution_there_and_back() {
    let model = imported(HiddenUnits::Binary);
    let Rbm { features, hidden_bias, .. } = model.parameters().clone().to_spins();
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| f64::from(a * b)).sum::<f64>();
    let weight = |spins: &[f32]| {
        let column = |unit: usize| Vec::from_iter(features.weights[unit..].iter().step_by(3).copied());
        let of_hidden = (0..3).map(|unit| (dot(spins, &column(unit)) + f64::from(hidden_bias[unit])).cosh());
        dot(spins, &features.bias).exp() * of_hidden.product::<f64>()
    };
    assert_close(&normalised(all_states(4, -1.0).chunks(4).map(weight).collect()), &probabilities(&model, 0.0), 1e-5);

    let file = tempfile::NamedTempFile::new().unwrap();
    for (units, spins) in
        [HiddenUnits::Binary, HiddenUnits::Drelu].into_iter().flat_map(|units| [(units, false), (units, true)])
    {
        let model = imported(units);
        model.export(&file, spins).unwrap();
        let again =
            Model::import_file(&file, ImportOptions { hidden_units: Some(units), ..ImportOptions::default() }).unwrap();
        let off = if spins { -1.0 } else { 0.0 };
        assert_close(&probabilities(&again, off), &probabilities(&model, 0.0), 1e-5);
        assert!(again.sample(20, SampleOptions::default()).unwrap().features.to_floats().contains(&off));
    }
    let letters = fit(&parse("MKWDE\nMRFDQ").unwrap(), "epochs = 1; hidden = 2; sampler = 'cd'").unwrap();
    assert_fails(letters.export(&file, true), "spins need columns that are all binary");
    letters.export(&file, false).unwrap();
    assert_fails(Model::import_file(&file, ImportOptions::default()), "its array `states` cannot be imported");
}

#[test]
fn a_temperature_divides_the_energy() {
    // With Gaussian hidden units, that raises p(x) to a power.
    let model = imported(HiddenUnits::Gaussian);
    let options = SampleOptions { temperature: Some(0.5), steps: Some(20), ..SampleOptions::default() };
    let samples = model.sample(8000, options).unwrap().features.into_floats();
    let share = |state: &[f32]| samples.chunks(4).filter(|&sample| sample == state).count() as f64 / 8000.0;
    let wanted = normalised(probabilities(&model, 0.0).into_iter().map(|own| own * own).collect());
    assert_close(&Vec::from_iter(all_states(4, 0.0).chunks(4).map(share)), &wanted, 0.02);

    let warm = imported(HiddenUnits::Drelu).parameters().clone();
    let [old, new] = [warm.clone(), warm.cooled(2.0)].map(|rbm| rbm.hidden_potential.unwrap());
    let linear = |own: &[f32]| Vec::from_iter(own[..6].iter().map(|log| log.exp()).chain(own[6..].iter().copied()));
    assert_close(&linear(&new), &Vec::from_iter(linear(&old).into_iter().map(|value| 2.0 * value)), 1e-5);
}

#[test]
fn the_zero_sum_gauge_leaves_the_distribution_as_it_is() {
    let layer = Layer::from(vec![(Unit::Categorical, 3), (Unit::Binary, 1), (Unit::Categorical, 2)]);
    let Rbm { features, hidden_bias, .. } = random_rbm(layer, 0, 2, 1.0);
    let rbm = Rbm::new(features, None, Unit::DRelu, hidden_bias);
    let gauged = rbm.clone().with_zero_sums();
    assert_close(&[gauged.features.weights[8] + gauged.features.weights[10]], &[0.0], 1e-6);
    let found = |rbm| {
        [[1., 0., 0., 1., 0., 1.], [0., 0., 1., 0., 1., 0.]].map(|state| Integrated::new(rbm).probability(&state))
    };
    assert_close(&found(&gauged), &found(&rbm), 1e-5);
}

#[test]
fn the_squared_l1_penalty_adds_its_gradient_to_the_features_weights_alone() {
    fn check<B: Backend>(backend: &Arc<B>) {
        let (rbm, rows) = classifier();
        let moved = |penalty: f32| {
            movement(backend, &rbm, &rows, &format!("objective = 'discriminative'; l1-squared = {penalty:?}"))
        };
        let mut wanted = rbm.clone();
        let weights = &rbm.features.weights;
        for (at, weight) in wanted.features.weights.iter_mut().enumerate() {
            let norm: f32 = weights[at % 3..].iter().step_by(3).map(|weight| weight.abs()).sum();
            *weight -= 0.3 / 4.0 * norm * weight.signum();
        }
        let change = weighted_sum([(1.0, parameters(&wanted)), (-1.0, parameters(&rbm))]);
        assert_close(&weighted_sum([(1.0, moved(0.3)), (-1.0, moved(0.0))]), &change, 1e-5);
    }
    on_every_backend!(check);
}
