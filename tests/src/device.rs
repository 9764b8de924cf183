//! The path that a GPU takes, on candle's CPU device.

use std::sync::Arc;

use backend_candle::Tensors;
use rbm::{Engine, Model};
use rbm_core::Layer;
use rbm_models::{Examples, Job, Trainer};

use crate::fixtures::{digits, fit, fit_on, penguins, recipe};

#[test]
fn a_training_step_copies_no_matrix_to_or_from_the_device() {
    let (data, backend) = (penguins(), Arc::new(Tensors::on_cpu()));
    let schema = Model::schema_for(&data, &recipe("")).unwrap();
    let encoded = schema.encode(&data.features).unwrap();
    let layer: Layer = schema.layer();
    let codes = data.labels.as_ref().unwrap().codes().iter().zip(0..);
    let labels: Vec<_> = codes.map(|(code, row)| code.filter(|_| row % 4 > 0)).collect();
    for settings in [
        "objective = 'discriminative'; learning-rate = 0.01",
        "objective = 'hybrid'; sampler = 'cd'; steps = 2; momentum = 0.5; l1 = 0.001; sparsity = 0.001",
        "objective = 'generative'; sampler = 'pcd'; centered = true; average = 1",
        "objective = 'generative'; sampler = 'pt'",
    ] {
        let settings = recipe(&format!("{settings}; epochs = 3"));
        let examples = Examples::new(encoded.dataset(), &labels);
        let job = Job { standardized: true, ..Job::new(examples, &layer, 3, &settings) };
        let mut trainer = Trainer::new(Arc::clone(&backend), &job).unwrap();
        let (start, before) = (trainer.model().unwrap(), backend.transfers());
        (0..16).for_each(|_| trainer.step().unwrap());
        assert_eq!(backend.transfers(), before, "{settings:?}");
        assert!(trainer.model().unwrap() != start && backend.transfers().downloads > before.downloads);
    }
}

#[test]
fn it_learns_as_well_as_the_default_backend() {
    let engine = Engine::custom(Tensors::on_cpu());
    for (data, settings) in [
        (penguins(), "epochs = 60; temperatures = 3"),
        (digits(0..500), "hidden = 30; epochs = 10; objective = 'generative'; sampler = 'pcd'; steps = 1"),
        (digits(0..500), "hidden = 30; epochs = 10"),
    ] {
        let [found, wanted] = [fit_on(&engine, &data, settings), fit(&data, settings)]
            .map(|model| model.unwrap().evaluate(&data).unwrap())
            .map(|found| (found.classification.unwrap().error, found.reconstruction_error.unwrap()));
        assert!(
            found.0 < wanted.0 + 0.05 && (found.1 / wanted.1 - 1.0).abs() < 0.1,
            "{settings}: {found:?} {wanted:?}"
        );
    }
}

#[test]
fn its_chains_anneal_to_the_exact_log_z() {
    let (data, engine) = (penguins(), Engine::custom(Tensors::on_cpu()));
    let model = fit(&data, "hidden = 10; epochs = 100").unwrap().on(&engine);
    let [exact, annealed] = [false, true].map(|always_anneal| {
        model.likelihood(&data, rbm::LikelihoodOptions { always_anneal, steps: 500, ..Default::default() }).unwrap()
    });
    let margin = annealed.log_z_margin.unwrap();
    assert!((annealed.log_z - exact.log_z).abs() < margin && margin < 0.3, "{annealed:?} {exact:?}");
}
