use std::ops::ControlFlow;
use std::sync::Arc;

use backend_minimal::Minimal;
use rbm::{Data, Engine, Epoch, FitOptions, Gibbs, Labels, Model, Observer, Settings, Table};

use crate::exact::{parameters, parameters_mut, weighted_sum};
use crate::fixtures::{assert_close, assert_fails, digits, fit, fit_on, random, recipe};
use crate::gradients::{classifier, enumerated};

fn error(model: &Model, data: &Data) -> f64 {
    model.evaluate(data).unwrap().classification.unwrap().error
}

#[test]
fn momentum_annealing_decay_and_averaging_follow_their_formulas() {
    let (mut rbm, rows) = classifier();
    let settings = "objective = 'discriminative'; epochs = 6; learning-rate = 0.5; schedule = 'anneal'; anneal-time = 2.0;
        initial-momentum = 0.3; momentum = 0.8; momentum-from = 3; weight-decay = 0.1; l1 = 0.01; sparsity = 0.02; average = 3";
    let found = parameters(&rows.train(&Arc::new(Minimal), &rbm, settings).rbm);
    let mut velocity = vec![0.0; found.len()];
    let mut last_three = Vec::new();
    for epoch in 1..=6 {
        let rate = 0.5 / (1.0 + f64::from(epoch - 1) / 2.0);
        let momentum = if epoch < 3 { 0.3 } else { 0.8 };
        let gradient = enumerated(&rbm, &rows, 1.0, 0.0);
        for (at, value) in parameters_mut(&mut rbm).into_iter().enumerate() {
            let is_weight = at < 7 * 3;
            let is_hidden_bias = at >= 7 * 3 + 7;
            let penalty = if is_weight { f64::from(0.1 * *value + 0.01 * value.signum()) } else { 0.0 };
            velocity[at] = momentum * velocity[at] + rate * (gradient[at] - penalty);
            *value += velocity[at] as f32 - if is_hidden_bias { 0.02 } else { 0.0 };
        }
        last_three.extend((epoch > 3).then(|| (1.0 / 3.0, parameters(&rbm))));
    }
    assert_close(&found, &weighted_sum(last_three), 1e-5);
}

#[test]
fn the_linear_schedule_falls_with_each_update() {
    let backend = Arc::new(Minimal);
    let (rbm, rows) = classifier();
    let step = |rbm, rate: f32| {
        rows.train(&backend, &rbm, &format!("objective = 'discriminative'; learning-rate = {rate:?}")).rbm
    };
    let found = rows.train(&backend, &rbm, "objective = 'discriminative'; epochs = 4; schedule = 'linear'").rbm;
    assert_close(&parameters(&found), &parameters(&[1.0, 0.75, 0.5, 0.25].into_iter().fold(rbm, step)), 1e-5);
}

#[test]
fn every_objective_learns_digits_on_every_backend() {
    let training = digits(0..1000);
    let test = digits(1000..2000);
    let engines = Engine::enabled().map(|name| Engine::new(Some(name), 2).unwrap());
    // A software GPU would take minutes.
    for engine in engines.filter(|engine| !engine.device().is_some_and(|device| device.is_software)) {
        for objective in ["generative", "discriminative", "hybrid"] {
            let model = fit_on(
                &engine,
                &training,
                &format!("objective = '{objective}'; hidden = 100; epochs = 20; batch-size = 20; optimizer = 'adam'; learning-rate = 0.005"),
            )
            .unwrap();
            assert!(error(&model, &test) < 0.25, "{objective}: {}", error(&model, &test));
        }
    }
}

#[test]
fn a_backend_from_outside_trains_a_model() {
    let model = fit_on(&Engine::custom(Minimal), &digits(0..500), "hidden = 20; epochs = 30; batch-size = 20").unwrap();
    assert!(error(&model, &digits(500..1000)) < 0.35);
}

#[test]
#[cfg(feature = "simd")]
fn a_seed_repeats_the_file_bit_for_bit_at_any_thread_count() {
    let data = digits(0..1150);
    for settings in [
        "objective = 'hybrid'; batch-size = 100; validation = 300; average = 1",
        "objective = 'generative'; batch-size = 300; sampler = 'pcd'; steps = 2; centered = true; optimizer = 'adam'",
        "labels = false; units = 'gaussian'; batch-size = 2; learning-rate = 0.0001; sampler = 'cd'; validation = 1000",
        "objective = 'discriminative'; batch-size = 1; learning-rate = 0.01; validation = 900",
        "batch-size = 200; sampler = 'pt'; temperatures = 3; chains = 50; steps = 1",
    ] {
        let file = |threads, seed| {
            let settings = format!("{settings}; hidden = 300; epochs = 2; seed = {seed}");
            fit_on(&Engine::new(Some("simd"), threads).unwrap(), &data, &settings).unwrap().to_bytes()
        };
        let wanted = file(1, 5);
        assert!([1, 2, 3, 16].into_iter().all(|threads| file(threads, 5) == wanted), "{settings}");
        assert!(
            Model::from_bytes(&file(1, 6)).unwrap().parameters() != Model::from_bytes(&wanted).unwrap().parameters()
        );
    }
}

/// A backend may remember the last steps of a chain, and threads take the blocks of chains in different orders.
#[test]
#[cfg(feature = "simd")]
fn chains_end_on_the_same_bits_at_any_thread_count() {
    let data = Data::from(digits(0..600).features);
    let model = fit(&data, "hidden = 130; epochs = 3; learning-rate = 0.1; sampler = 'pcd'; steps = 1").unwrap();
    let answers = |threads| {
        let model = model.clone().on(&Engine::new(Some("simd"), threads).unwrap());
        let annealing = rbm::LikelihoodOptions { runs: 300, steps: 20, binarize: true, ..Default::default() };
        let sampling = rbm::SampleOptions { steps: Some(20), means: true, ..Default::default() };
        (
            model.log_likelihoods(&data.features, annealing).unwrap().values,
            model.sample(300, sampling).unwrap().features,
            model.transform(&data.features, Gibbs { steps: 6, seed: 1 }).unwrap(),
        )
    };
    assert!(answers(1) == answers(7));
}

/// Training never divides a step among more threads than there are cores, so this steps by hand.
#[test]
fn a_step_divided_for_many_cores_gives_the_same_bits() {
    struct Steps<'a>(&'a str);
    impl rbm::BackendVisitor for Steps<'_> {
        type Output = rbm::Rbm;

        fn visit<B: rbm::Backend + 'static>(self, backend: B) -> rbm::Rbm {
            let data = digits(0..400);
            let states: Vec<f32> = data.features.to_floats().iter().map(|pixel| pixel / 255.0).collect();
            let examples = rbm_models::Examples::new(
                rbm_core::Dataset::floats(&states, 784),
                data.labels.as_ref().unwrap().codes(),
            );
            let layer = rbm_core::Layer::new(rbm::Unit::Binary, 784);
            let settings = recipe(self.0);
            let job = rbm_models::Job::new(examples, &layer, 10, &settings);
            let mut trainer = rbm_models::Trainer::new(backend.into(), &job).unwrap();
            (0..4).for_each(|_| trainer.step().unwrap());
            trainer.model().unwrap()
        }
    }
    for settings in [
        "hidden = 700; batch-size = 100",
        "hidden = 300; batch-size = 30; objective = 'generative'; sampler = 'pcd'; steps = 3",
        "hidden = 130; batch-size = 30; sampler = 'pcd'; chains = 300; steps = 6",
        "hidden = 40; batch-size = 200; learning-rate = 0.1",
        "hidden = 3000; batch-size = 1; objective = 'discriminative'; learning-rate = 0.1",
    ] {
        let model = |threads| Engine::visit("simd", rbm::Cpu::new(threads), Steps(settings)).unwrap();
        let wanted = model(1);
        assert!([2, 3, 16, 64].into_iter().all(|threads| model(threads) == wanted), "{settings}");
    }
}

#[test]
fn early_stopping_returns_the_model_that_validated_best() {
    let training = digits(0..300);
    let validation = digits(300..800);
    for (average, patience) in [(0, 3), (200, 3)] {
        let settings = recipe(&format!(
            "hidden = 30; epochs = 200; schedule = 'constant'; patience = {patience}; average = {average}"
        ));
        let model = Model::fit_with(
            &training,
            &settings,
            FitOptions { validation: Some(&validation), ..FitOptions::default() },
        )
        .unwrap();
        let history = model.history();
        let errors =
            history.epochs.iter().flat_map(|epoch| [epoch.validation_error, epoch.averaged_validation_error]).flatten();
        assert_eq!(error(&model, &validation), errors.fold(1.0, f64::min));
        assert_eq!(Some(error(&model, &validation)), history.validation_error());
        assert_eq!(history.epochs.len(), history.kept_epoch + patience);
    }
}

#[test]
fn held_out_rows_are_not_trained_on() {
    let settings = "hidden = 10; epochs = 2";
    let split = fit(&digits(0..400), &format!("{settings}; validation = 0.25; holdout = 'last'")).unwrap();
    let apart = digits(300..400);
    let whole = Model::fit_with(
        &digits(0..300),
        &recipe(settings),
        FitOptions { validation: Some(&apart), ..FitOptions::default() },
    )
    .unwrap();
    assert!(split.parameters() == whole.parameters());
    assert_eq!(split.history().validation_error(), Some(error(&split, &apart)));
}

#[test]
fn an_epoch_reports_the_reconstruction_error_and_free_energy() {
    // With no weights, every reconstruction is σ(b) = 0.5, and F(x) = −2 ln 2.
    let mut rbm = classifier().0;
    rbm.labels = None;
    rbm.hidden_bias.pop();
    rbm.features.weights.truncate(8);
    parameters_mut(&mut rbm).into_iter().for_each(|value| *value = 0.0);
    let rows = crate::fixtures::Rows { labels: Vec::new(), ..classifier().1 };
    for sampler in ["cd", "pcd"] {
        let settings = format!("objective = 'generative'; sampler = '{sampler}'; batch-size = 2; learning-rate = 1e-9");
        let epoch = &rows.train(&Arc::new(Minimal), &rbm, &settings).history.epochs[0];
        assert_close(&[epoch.reconstruction_error.unwrap(), epoch.free_energy], &[1.0, -2.0 * 2_f64.ln()], 1e-5);
    }
}

#[test]
fn training_goes_on_from_a_given_model() {
    let data = digits(0..300);
    let first = fit(&data, "labels = false; hidden = 12; epochs = 3").unwrap();
    let resume = |settings| {
        Model::fit_with(&data, &recipe(settings), FitOptions { initial: Some(&first), ..FitOptions::default() })
    };
    let classifier = resume("epochs = 1; learning-rate = 1e-9").unwrap();
    assert_close(&classifier.parameters().features.weights, &first.parameters().features.weights, 1e-6);
    assert_eq!(classifier.parameters().classes(), 10);
    assert_fails(resume("hidden = 13"), "the initial model has 12 hidden units");
}

#[test]
fn an_observer_can_end_or_interrupt_training() {
    struct Impatient(bool);
    impl Observer for Impatient {
        fn progress(&mut self, _: u64) -> ControlFlow<()> {
            if self.0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }

        fn epoch(&mut self, epoch: &Epoch) -> ControlFlow<()> {
            if epoch.epoch == 2 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }
    }
    let run = |interrupt| {
        let options = FitOptions { observer: Some(&mut Impatient(interrupt)), ..FitOptions::default() };
        Model::fit_with(&digits(0..50), &recipe("hidden = 4; epochs = 9"), options)
    };
    assert_eq!(run(false).unwrap().history().epochs.len(), 2);
    assert_fails(run(true), "interrupted");
}

#[test]
fn unscaled_measurements_and_a_constant_column_train_with_no_settings() {
    let noise = random(400, 30.0, 1);
    let row = |at: usize| [noise[at] + if at.is_multiple_of(2) { 70.0 } else { -70.0 }, 5.0, noise[399 - at]];
    let features = Table::from_floats((0..200).flat_map(row).collect::<Vec<_>>(), 3).unwrap();
    let data = Data::from(features).with_labels(Labels::new((0..200).map(|at| [12, 5][at % 2]))).unwrap();
    let model = Model::fit(&data, &Settings::default()).unwrap();
    assert_eq!(Some(model.predict(&data.features).unwrap()), data.labels);
    let again = model.reconstruct(&data.features, Gibbs::default()).unwrap();
    assert!(again.to_floats().chunks(3).all(|row| row[0].abs() < 110.0 && row[1] == 5.0));
}

#[test]
fn divergence_is_an_error_that_names_the_learning_rate() {
    for settings in [
        "units = 'gaussian'; learning-rate = 10.0",
        "learning-rate = 1e6",
        "objective = 'discriminative'; learning-rate = 1e30",
    ] {
        assert_fails(fit(&digits(0..300), &format!("{settings}; hidden = 70; epochs = 5")), "learning rate");
    }
}

#[test]
fn training_that_ends_worse_than_it_began_is_an_error() {
    for objective in [
        "objective = 'hybrid'",
        "objective = 'discriminative'",
        "labels = false",
        "hidden-units = 'relu'",
        "hidden-units = 'drelu'",
    ] {
        for seed in 0..3 {
            let settings = format!(
                "{objective}; optimizer = 'adam'; learning-rate = 10.0; hidden = 70; epochs = 3; seed = {seed}"
            );
            assert_fails(fit(&digits(0..1000), &settings), "the learning rate of 10 is too high");
        }
    }
}

#[test]
fn plain_ascent_learns_at_its_default_rate_with_every_type_of_hidden_unit() {
    let data = digits(0..2000);
    for units in ["binary", "gaussian", "relu", "drelu"] {
        let settings =
            format!("hidden-units = '{units}'; optimizer = 'sgd'; hidden = 100; batch-size = 20; epochs = 15");
        assert!(error(&fit(&data, &settings).unwrap(), &data) < 0.25, "{units}");
        let history = fit(&data, &format!("{settings}; labels = false; sampler = 'cd'")).unwrap().history().clone();
        assert!(history.epochs[14].reconstruction_error < Some(40.0), "{units}: {history:?}");
    }
}

#[test]
fn a_step_past_the_planned_ones_is_refused() {
    let (rbm, rows) = classifier();
    rows.with_job(&rbm, "objective = 'discriminative'; epochs = 2; schedule = 'linear'", |job| {
        let mut trainer = rbm_models::Trainer::new(Arc::new(Minimal), job).unwrap();
        (0..2).for_each(|_| trainer.step().unwrap());
        assert_fails(trainer.step(), "all 2 planned updates are done");
    });
}

#[test]
fn too_few_labels_are_refused_by_every_call() {
    let mut data = digits(0..20);
    let model = fit(&data, "hidden = 2; epochs = 1").unwrap();
    data.labels = digits(0..15).labels;
    let cause = "there are 20 rows, but 15 labels";
    assert_fails(fit(&data, ""), cause);
    assert_fails(model.evaluate(&data), cause);
    assert_fails(model.impute(&data, Default::default()), cause);
    assert_fails(model.likelihood(&data, Default::default()), cause);
    assert_fails(model.report("", &data, ""), cause);
}

#[test]
fn a_wrong_or_idle_setting_is_refused_by_name() {
    for (settings, cause) in [
        ("hidden = 0", "hidden must be from 1"),
        ("hidden = 100000000", "hidden is too large"),
        ("learning-rate = nan", "learning-rate must be"),
        ("momentum = 1.0", "momentum must be"),
        ("validation = 1.5", "validation must be"),
        ("validation = 50", "leaves none"),
        ("validation = 0; patience = 2", "patience needs validation rows"),
        ("holdout = 'last'", "holdout needs rows to hold out"),
        ("standardize = false", "standardize needs Gaussian columns"),
        ("labels = false; objective = 'hybrid'", "needs labels"),
        ("objective = 'generative'; alpha = 0.1", "alpha needs the hybrid objective"),
        ("objective = 'discriminative'; steps = 2", "steps needs an objective that runs Gibbs chains"),
        ("sampler = 'pcd'; negative = 'means'", "negative needs the cd sampler"),
        ("optimizer = 'adam'; momentum = 0.5", "momentum needs the sgd optimizer"),
        ("schedule = 'linear'; anneal-time = 2.0", "anneal-time needs"),
    ] {
        assert_fails(fit(&digits(0..50), settings), cause);
    }
    let error = fit(&digits(0..50), "initial-momentum = 0.5").unwrap_err();
    assert_eq!(Vec::from_iter(error.about_settings().unwrap().keys()), ["initial-momentum", "momentum-from"]);
    assert_fails(Settings::from_toml("epochs = 2\nhiden = 3"), "line 2 (`hiden = 3`): unknown field");
}

#[test]
fn a_table_far_wider_than_long_is_classified_with_no_settings() {
    const COLUMNS: usize = 5000;
    // A strong factor that says nothing of the class lies over every column, and the class shifts one column in ten.
    let rows = |count: usize, seed: u64| {
        let [noise, factors, loadings] = [(count * COLUMNS, seed), (count, seed + 1), (COLUMNS, 0)]
            .map(|(count, seed)| crate::fixtures::random(count, 1.0, seed));
        let cell = |at: usize| {
            let [row, column] = [at / COLUMNS, at % COLUMNS];
            noise[at] + 2.0 * factors[row] * loadings[column] + 0.5 * f32::from(row % 2 == 1 && column % 10 == 0)
        };
        let mut data = Data::from(Table::from_floats(Vec::from_iter((0..count * COLUMNS).map(cell)), COLUMNS).unwrap());
        data.labels = Some(Labels::new((0..count).map(|row| row % 2)));
        data
    };
    let model = fit(&rows(30, 1), "").unwrap();
    let error = model.evaluate(&rows(100, 3)).unwrap().classification.unwrap().error;
    assert!(error < 0.1, "{error}");
}
