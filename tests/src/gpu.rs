//! What training asks of a GPU, and what it gets.

use std::ops::ControlFlow;
use std::sync::Arc;

use backend_gpu::Gpu;
use rbm::{Checkpoint, Cpu, Data, Engine, FitOptions, Gibbs, Model, Observer, Settings, Table};
use rbm_models::{Examples, Job, Trainer};

use crate::fixtures::{assert_close, assert_fails, digits, fit, fit_on, parse, penguins, random, recipe};

fn open() -> Gpu {
    Gpu::open(Cpu::new(1)).unwrap()
}

/// An alignment of 300 sequences with 30 positions.
fn letters() -> Data<'static> {
    let letter = |value: &f32| char::from(b"ACDEFGHIKLMNPQRSTVWY-"[((value + 1.0) * 10.5) as usize]);
    let sequence =
        |(values, number): (&[f32], _)| format!(">{number}\n{}\n", String::from_iter(values.iter().map(letter)));
    parse(String::from_iter(random(9000, 1.0, 1).chunks(30).zip(0..).map(sequence))).unwrap()
}

/// The dispatches of an update, after asserting that updates copy nothing to or from the device.
fn dispatches(gpu: &Gpu, data: &Data, settings: &str) -> usize {
    let settings = recipe(&format!("{settings}; epochs = 3; batch-size = 50; hidden = 20"));
    let schema = Model::schema_for(data, &settings).unwrap();
    let encoded = schema.encode(&data.features).unwrap();
    let layer = schema.layer();
    let labels = data.labels.as_ref().filter(|_| settings.labels != Some(false));
    let examples = Examples::new(encoded.dataset(), labels.map_or(&[], |labels| labels.codes()));
    let classes = labels.map_or(0, |labels| labels.classes().len());
    let job = Job { standardized: true, ..Job::new(examples, &layer, classes, &settings) };
    let mut trainer = Trainer::new(Arc::new(gpu.clone()), &job).unwrap();
    // The first update sends the tables of the layers.
    trainer.step().unwrap();
    let before = gpu.counts();
    (0..2).for_each(|_| trainer.step().unwrap());
    let after = gpu.counts();
    assert_eq!((after.uploads, after.downloads), (before.uploads, before.downloads), "{settings:?}");
    (after.dispatches - before.dispatches) / 2
}

/// The dispatches of a Gibbs step, and the others of an update.
fn dispatches_by_part(gpu: &Gpu, data: &Data, settings: &str) -> (usize, usize) {
    let [one, five] = [1, 5].map(|steps| dispatches(gpu, data, &format!("{settings}; steps = {steps}")));
    let step = (five - one).div_ceil(4);
    (step, one - step)
}

#[test]
fn a_gibbs_step_takes_at_most_3_dispatches_and_an_update_20_more() {
    let gpu = open();
    for (data, settings) in [
        (digits(0..300), ""),
        (digits(0..300), "objective = 'generative'; sampler = 'pcd'; centered = false"),
        (digits(0..300), "labels = false; sampler = 'cd'; momentum = 0.5; l1 = 0.001; sparsity = 0.001"),
        (digits(0..300), "labels = false; sampler = 'pcd'; centered = true; average = 3"),
        (letters(), "sampler = 'pcd'"),
        (letters(), "sampler = 'pcd'; hidden-units = 'drelu'"),
    ] {
        let (step, others) = dispatches_by_part(&gpu, &data, settings);
        assert!(step <= 3 && others <= 20, "{settings}: {step} and {others}");
    }
}

#[test]
fn tempering_and_learning_sigma_stay_on_the_device() {
    let gpu = open();
    let (step, others) = dispatches_by_part(&gpu, &digits(0..300), "labels = false; sampler = 'pt'; temperatures = 10");
    assert!(step <= 6 * 10 && others <= 20, "{step} and {others}");
    let (step, others) =
        dispatches_by_part(&gpu, &penguins(), "objective = 'generative'; sampler = 'pcd'; literal = true");
    assert!(step <= 3 && others <= 48, "{step} and {others}");
}

#[test]
fn stacks_row_weights_and_dropout_copy_no_more_in_more_updates() {
    let gpu = open();
    let engine = Engine::custom(gpu.clone());
    let weighted = digits(0..120).with_weights(&[1.0, 3.0].repeat(60)).unwrap();
    for (data, settings) in [
        (digits(0..120), "layers = [8, 6, 4]; pretrain-epochs = 1; validation = 0"),
        (weighted, "hidden = 8; dropout = 0.2; validation = 0"),
    ] {
        let copies = |batch: usize| {
            let before = gpu.counts();
            fit_on(&engine, &data, &format!("{settings}; epochs = 1; batch-size = {batch}")).unwrap();
            let after = gpu.counts();
            (after.uploads - before.uploads, after.downloads - before.downloads)
        };
        // The first run sends the tables of the layers.
        copies(60);
        assert_eq!(copies(60), copies(10), "{settings}");
    }
}

#[test]
fn the_notebook_recipe_and_a_default_classifier_agree_with_the_default_backend() {
    let engine = Engine::custom(open());
    let data = digits(0..500);
    let notebook = Settings::from_toml(include_str!("../../recipes/notebook.toml")).unwrap();
    let [found, wanted] = [Some(&engine), None].map(|engine| {
        let model = Model::fit_with(&data, &notebook, FitOptions { engine, ..FitOptions::default() }).unwrap();
        Vec::from_iter(model.history().epochs.iter().map(|epoch| epoch.reconstruction_error.unwrap()))
    });
    assert!(found.iter().zip(&wanted).all(|(a, b)| (a - b).abs() < 0.01), "{found:?} {wanted:?}");

    let test = digits(1000..3000);
    let [found, wanted] = [fit_on(&engine, &data, "hidden = 50; epochs = 20"), fit(&data, "hidden = 50; epochs = 20")]
        .map(|model| model.unwrap().evaluate(&test).unwrap().classification.unwrap().error);
    assert!((found - wanted).abs() < 0.01 && found < 0.3, "{found} {wanted}");
}

/// Ends a run at its first report of progress: by losing a device, or else by interrupting it.
struct Ending<'a>(Option<&'a Gpu>);

impl Observer for Ending<'_> {
    fn progress(&mut self, _: u64) -> ControlFlow<()> {
        self.0.inspect(|gpu| gpu.disconnect());
        ControlFlow::Break(())
    }
}

#[test]
fn a_lost_device_is_an_error_and_the_last_checkpoint_goes_on_to_the_same_bits() {
    const SETTINGS: &str = "hidden = 20; epochs = 4; sampler = 'pcd'; steps = 2; labels = false";
    let data = digits(0..200);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("checkpoint");
    let run = |gpu: &Gpu, resume, observer: &mut dyn Observer| {
        let engine = Engine::custom(gpu.clone());
        let checkpoint = Some(Checkpoint { path: &path, resume });
        let options =
            FitOptions { engine: Some(&engine), checkpoint, observer: Some(observer), ..FitOptions::default() };
        Model::fit_with(&data, &recipe(SETTINGS), options)
    };
    let gpu = open();
    assert_fails(run(&gpu, false, &mut Ending(None)), "interrupted");
    let saved = std::fs::read(&path).unwrap();
    let doomed = open();
    assert_fails(run(&doomed, true, &mut Ending(Some(&doomed))), "the GPU was lost");
    assert!(std::fs::read(&path).unwrap() == saved);
    let unbroken = fit_on(&Engine::custom(gpu.clone()), &data, SETTINGS).unwrap();
    assert!(run(&gpu, true, &mut ()).unwrap().to_bytes() == unbroken.to_bytes());
}

/// A block of the usual number of rows would not fit in a buffer of the software device.
#[test]
fn very_wide_rows_go_a_few_at_a_time() {
    const COLUMNS: usize = 140_000;
    let entries = (0..260).map(|row| (row, (row * 499) as u32, 1.0));
    let data = Data::from(Table::from_entries(260, COLUMNS, entries).unwrap());
    let model = fit(&data.select(&[0, 1, 2]), "hidden = 2; epochs = 1; sampler = 'cd'; steps = 1").unwrap();
    let wanted = model.transform(&data.features, Gibbs::default()).unwrap();
    let found = model.on(&Engine::custom(open())).transform(&data.features, Gibbs::default()).unwrap();
    assert_close(&found.to_floats(), &wanted.to_floats(), 1e-5);
}
