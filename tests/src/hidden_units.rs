//! Models with Gaussian, ReLU and dReLU hidden units, against enumeration and quadrature.

use std::sync::{Arc, LazyLock};

use rbm::{Backend, Data, Gibbs, HiddenUnits, ImportOptions, LikelihoodOptions, Model, Name, Rbm, Table, Unit};
use rbm_core::{Dataset, Key};
use rbm_models::{Annealing, Network, Purpose, Trainer};

use crate::exact::{parameters, parameters_mut, weighted_sum};
use crate::fixtures::{Rows, assert_close, assert_fails, digits, fit, penguins, random, random_rbm};
use crate::gradients::{COPIES, classifier};
use crate::inference::{samples, shares};
use crate::quadrature::Integrated;
use crate::unit_types::UNBOUNDED;

const NAMES: [&str; 3] = ["gaussian", "relu", "drelu"];

/// A classifier of 4 bits and 3 classes, whose potentials are far from the standard ones.
fn model(unit: Unit) -> Rbm {
    let Rbm { features, labels, hidden_bias, .. } = random_rbm(classifier().0.features.layer, 3, 2, 0.6);
    let potential = random(2 * unit.parameters(), 0.5, 9);
    Rbm { hidden_potential: Some(potential), ..Rbm::new(features, labels, unit, hidden_bias) }
}

/// The gradient of `discriminative` · log p(y | x) + `generative` · log p(x, y), by central differences.
fn differenced(rbm: &Rbm, rows: &Rows, discriminative: f64, generative: f64) -> Vec<f64> {
    const STEP: f32 = 1.0 / 256.0;
    let objective = |index: usize, shift: f32| {
        let mut moved = rbm.clone();
        *parameters_mut(&mut moved)[index] += shift;
        let model = Integrated::new(&moved);
        let of_row = |row| {
            (discriminative + generative) * model.log_weight(&rows.visible(row, 3))
                - discriminative * model.log_weight(&rows.features(row))
                - generative * model.log_weight(&[])
        };
        (0..rows.count()).map(of_row).sum::<f64>() / rows.count() as f64
    };
    (0..parameters(rbm).len())
        .map(|index| (objective(index, STEP) - objective(index, -STEP)) / f64::from(2.0 * STEP))
        .collect()
}

/// The gradient that one update climbs.
fn climbed<B: Backend>(backend: &Arc<B>, rbm: &Rbm, rows: &Rows, settings: &str) -> Vec<f64> {
    let moved = rows.with_job(rbm, settings, |job| {
        let mut trainer = Trainer::new(Arc::clone(backend), job).unwrap();
        trainer.step().unwrap();
        trainer.model().unwrap()
    });
    let mut gradient = weighted_sum([(1.0, parameters(&moved)), (-1.0, parameters(rbm))]);
    // Plain ascent moves a potential at a tenth of the rate.
    gradient.iter_mut().rev().take(rbm.get(Name::HiddenPotential).unwrap().len()).for_each(|slope| *slope *= 10.0);
    gradient
}

#[test]
fn every_objective_and_sampler_climbs_its_gradient_with_missing_cells_too() {
    /// Five standard errors of the mean over the copies.
    const SAMPLING_ERROR: f64 = 0.025;
    /// A model, its rows and settings, the gradient, and the tolerance.
    type Case = (Rbm, Rows, &'static str, Vec<f64>, f64);
    static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
        let complete = classifier().1;
        let mut with_gaps = complete.clone();
        with_gaps.features.iter_mut().step_by(3).for_each(|cell| *cell = f32::NAN);
        let choices = [
            (&complete, "objective = 'discriminative'", [1.0, 0.0]),
            (&complete, "objective = 'hybrid'; alpha = 0.5; steps = 15", [1.0, 0.5]),
            (&complete, "objective = 'generative'; sampler = 'pcd'; chains = 40000; steps = 15", [0.0, 1.0]),
            (
                &complete,
                "objective = 'generative'; sampler = 'pt'; chains = 40000; temperatures = 2; steps = 12",
                [0.0, 1.0],
            ),
            (&with_gaps, "objective = 'hybrid'; alpha = 0.5; steps = 15", [1.0, 0.5]),
        ];
        let case = |unit, (rows, settings, [discriminative, generative]): (&Rows, _, [f64; 2])| {
            let wanted = differenced(&model(unit), rows, discriminative, generative);
            let (copies, tolerance) = if generative > 0.0 { (COPIES, SAMPLING_ERROR) } else { (1, 2e-5) };
            (model(unit), rows.repeated(copies), settings, wanted, tolerance)
        };
        UNBOUNDED.into_iter().flat_map(|unit| choices.map(|choice| case(unit, choice))).collect()
    });
    fn check<B: Backend>(backend: &Arc<B>) {
        for (rbm, rows, settings, wanted, tolerance) in CASES.iter() {
            println!("{:?}: {settings}", rbm.hidden_unit);
            assert_close(&climbed(backend, rbm, rows, settings), wanted, *tolerance);
        }
    }
    on_every_backend!(check);
}

#[test]
fn scores_features_likelihoods_and_fillings_match_quadrature() {
    fn check<B: Backend>(backend: &Arc<B>) {
        let rows = classifier().1;
        for rbm in UNBOUNDED.map(model) {
            let network = Network::new(Arc::clone(backend), &rbm);
            let model = Integrated::new(&rbm);
            assert_close(&[network.exact_log_z().unwrap().unwrap()], &[model.log_weight(&[])], 1e-5);
            for row in 0..rows.count() {
                let features = rows.features(row);
                let with_class = |class| [&features[..], &crate::exact::one_hot(class, 3)].concat();
                let posterior =
                    [0, 1, 2].map(|class| model.probability(&with_class(class)) / model.probability(&features));
                let scores = network.scores(&rows.dataset(), &[row]).unwrap();
                assert_close(&scores.free_energies(), &[-model.log_weight(&features)], 1e-5);
                assert_close(&scores.probabilities(), &posterior, 1e-5);

                let means = |class| model.hidden(&with_class(class)).iter().map(|unit| unit.moment(1)).collect();
                let hidden = weighted_sum((0..3).map(|class| (posterior[class], means(class))));
                assert_close(&network.transform(&rows.dataset(), &[row], 0, Key::new(0)).unwrap(), &hidden, 1e-5);

                let without = |unit: usize| [&features[..unit], &[f64::NAN], &features[unit + 1..]].concat();
                let pseudo: f64 =
                    (0..4).map(|unit| model.log_weight(&features) - model.log_weight(&without(unit))).sum();
                assert_close(
                    &network.pseudo_log_likelihoods(&rows.dataset(), &[row]).unwrap().unwrap(),
                    &[pseudo],
                    2e-5,
                );
            }
            let gaps = Dataset { incomplete: &[true], ..Dataset::floats(&[1.0, f32::NAN, 0.0, f32::NAN], 4) };
            let filled = &network.complete(&gaps, &[0], &[], Key::new(0), Purpose::Answer).unwrap()[0].means;
            let wanted = model.probability(&[1.0, 1.0, 0.0]) / model.probability(&[1.0, f64::NAN, 0.0]);
            assert_close(&filled[..3], &[1.0, wanted, 0.0], 1e-5);
        }
    }
    on_every_backend!(check);
}

#[test]
fn samples_follow_the_model_and_annealing_is_within_its_margin() {
    fn check<B: Backend>(backend: &Arc<B>) {
        for mut rbm in UNBOUNDED.map(model) {
            rbm.features.base_bias = Some(vec![0.5, -1.0, 0.0, 1.5]);
            let network = Network::new(Arc::clone(backend), &rbm);
            let model = Integrated::new(&rbm);
            let key = Key::new(1);
            let wanted: Vec<_> = model.states.iter().map(|state| model.probability(state)).collect();
            assert_close(&shares(&samples(&network, None, 10_000), &model.states), &wanted, 0.015);

            let annealing = Annealing { runs: 100, steps: 300, key };
            let found = network.annealed_log_z(&classifier().1.dataset(), &[0, 1, 2, 3, 4], &annealing).unwrap();
            for estimate in [found.forward, found.reverse] {
                assert_close(&[estimate.value], &[model.log_weight(&[])], estimate.margin);
                assert!(estimate.margin < 0.1);
            }
        }
    }
    on_every_backend!(check);
}

/// 600 rows of 16 bits: the central 4 × 4 of every third pixel.
fn small_digits() -> Data<'static> {
    let grey = digits(0..600).features;
    let bits = |row| {
        (0..16)
            .map(move |at| (9 + at / 4 * 3) * 28 + 9 + at % 4 * 3)
            .map(|place| u8::from(grey.row(row)[place] > 127.0))
            .collect::<Vec<_>>()
    };
    Table::from_bytes(Vec::from_iter((0..600).flat_map(bits)), 16).unwrap().into()
}

#[test]
fn a_trained_model_rivals_a_binary_one_has_units_of_variance_one_and_is_saved_whole() {
    let data = small_digits();
    let exact = |model: &Model| model.likelihood(&data, LikelihoodOptions::default()).unwrap();
    let independent = exact(&fit(&data, "hidden = 1; epochs = 1; learning-rate = 1e-9").unwrap()).log_likelihood;
    let train =
        |name| fit(&data, &format!("hidden-units = '{name}'; hidden = 8; epochs = 129; temperatures = 3")).unwrap();
    let gain = |model: &Model| exact(model).log_likelihood - independent;
    let binary_gain = gain(&train("binary"));
    for name in NAMES {
        let model = train(name);
        assert!(
            gain(&model) > 0.8 * binary_gain && binary_gain > 0.5,
            "{name}: {} against {binary_gain}",
            gain(&model)
        );
        let annealed = model
            .likelihood(&data, LikelihoodOptions { always_anneal: true, steps: 2000, ..Default::default() })
            .unwrap();
        assert_close(&[annealed.log_z], &[exact(&model).log_z], annealed.log_z_margin.unwrap());

        let reference = Integrated::without_states(model.parameters());
        let moments = |row| reference.hidden(&Vec::from_iter(data.features.row(row).into_iter().map(f64::from)));
        let moment = |power| {
            weighted_sum(
                (0..600)
                    .step_by(2)
                    .map(|row| (1.0 / 300.0, moments(row).iter().map(|unit| unit.moment(power)).collect())),
            )
        };
        let variances: Vec<_> = moment(2).iter().zip(moment(1)).map(|(square, mean)| square - mean * mean).collect();
        assert_close(&variances, &[1.0; 8], 0.25);

        let loaded = Model::from_bytes(&model.to_bytes()).unwrap();
        assert!(loaded.parameters() == model.parameters());
        assert!(
            loaded.transform(&data.features, Gibbs::default()).unwrap()
                == model.transform(&data.features, Gibbs::default()).unwrap()
        );
    }
}

#[test]
fn fixing_the_scales_leaves_the_distribution_as_it_is() {
    let rows = classifier().1;
    for rbm in UNBOUNDED.map(model) {
        // The scales are first fixed after 20 updates of this size.
        let settings = "objective = 'discriminative'; learning-rate = 1e-9; epochs = 30; average = 15";
        let trained = rows.repeated(40).train(&Arc::new(backend_minimal::Minimal), &rbm, settings).rbm;
        assert!((trained.features.weights[0] / rbm.features.weights[0] - 1.0).abs() > 0.01);
        let [before, after] = [&rbm, &trained]
            .map(Integrated::new)
            .map(|model| Vec::from_iter(model.states.iter().map(|state| model.probability(state))));
        assert_close(&after, &before, 1e-6);
    }
}

#[test]
fn a_model_that_may_have_no_finite_z_is_neither_trained_nor_imported() {
    let weights = Table::from_floats(vec![2.0; 6], 2).unwrap();
    for (name, units) in NAMES.into_iter().zip([HiddenUnits::Gaussian, HiddenUnits::Relu, HiddenUnits::Drelu]) {
        assert_fails(fit(&penguins(), &format!("units = 'gaussian'; hidden-units = '{name}'")), "Z may be infinite");
        let options = ImportOptions { hidden_units: Some(units), ..ImportOptions::default() };
        assert_fails(
            Model::import_with(&weights, ImportOptions { units: Some(Unit::Gaussian), ..options }),
            "Z may be infinite",
        );

        let imported = Model::import_with(&weights, options).unwrap();
        let row = Table::from_bytes(vec![1, 0, 1], 3).unwrap().into();
        let found = imported.likelihood(&row, LikelihoodOptions::default()).unwrap().log_likelihood;
        assert_close(&[found], &[Integrated::new(imported.parameters()).probability(&[1.0, 0.0, 1.0]).ln()], 1e-4);
        let wrong_shape = Table::from_floats(vec![0.0; 4], 2).unwrap();
        assert_fails(
            Model::import_with(&weights, ImportOptions { hidden_potential: Some(&wrong_shape), ..options }),
            "the potential has shape [2, 2]",
        );
    }
    assert_fails(Model::import(&weights, None, None, Unit::Categorical), "only binary and Gaussian");
}
