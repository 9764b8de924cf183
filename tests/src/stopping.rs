//! A `Stop` ends any long call with an error, and tells how far it is.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use backend_minimal::{Grid, Minimal};
use rbm::{
    Backend, Checkpoint, Engine, FitOptions, Gibbs, ImputeOptions, LikelihoodOptions, Model, SampleOptions, Stop,
};
use rbm_core::{DeviceError, Operand, View, ViewMut, Write};

use crate::fixtures::{assert_close, assert_fails, fit, fit_on, penguins, recipe, with_a_rare_mode};

/// The minimal backend, on which something happens at a chosen matrix product.
struct Tripwire {
    products_left: AtomicUsize,
    /// What is then requested. Without it, the device fails.
    stop: Option<Stop>,
    has_failed: AtomicBool,
}

fn engine(products: usize, stop: Option<&Stop>) -> Engine {
    Engine::custom(Tripwire { products_left: products.into(), stop: stop.cloned(), has_failed: false.into() })
}

impl Backend for Tripwire {
    type Matrix = Grid;
    type Weights = Grid;
    type States = Grid;

    fn zeros(&self, rows: usize, columns: usize) -> Grid {
        Minimal.zeros(rows, columns)
    }

    fn read<R>(&self, grid: &Grid, reader: impl FnOnce(View) -> R) -> R {
        let (rows, columns) = Minimal.shape(grid);
        if self.has_failed.load(Relaxed) {
            Minimal.read(&self.zeros(rows, columns), reader)
        } else {
            Minimal.read(grid, reader)
        }
    }

    fn write<R>(&self, grid: &mut Grid, writer: impl FnOnce(ViewMut) -> R) -> R {
        Minimal.write(grid, writer)
    }

    fn matmul(&self, destination: &mut Grid, write: Write, scale: f32, left: Operand<Grid>, right: Operand<Grid>) {
        Minimal.matmul(destination, write, scale, left, right);
        match (self.products_left.fetch_sub(1, Relaxed), &self.stop) {
            (0, Some(stop)) => stop.request(),
            (0, None) => self.has_failed.store(true, Relaxed),
            _ => {}
        }
    }

    fn status(&self) -> Result<(), DeviceError> {
        if self.has_failed.load(Relaxed) { Err(DeviceError("the device is lost".into())) } else { Ok(()) }
    }
}

type Call = fn(&Model) -> Result<(), rbm::Error>;

const LONG_CALLS: [Call; 6] = [
    |model| model.sample(120, SampleOptions { steps: Some(30), ..SampleOptions::default() }).map(drop),
    |model| model.transform(&penguins().features, Gibbs { steps: 9, seed: 0 }).map(drop),
    |model| model.predict(&penguins().features).map(drop),
    |model| model.impute(&penguins(), ImputeOptions::default()).map(drop),
    |model| model.evaluate(&penguins()).map(drop),
    |model| {
        model
            .log_likelihoods(
                &penguins().features,
                LikelihoodOptions { always_anneal: true, steps: 30, ..Default::default() },
            )
            .map(drop)
    },
];

#[test]
fn a_long_call_counts_its_progress_and_ends_with_an_error_when_it_is_stopped_or_its_device_fails() {
    let model = fit(&penguins(), "hidden = 4; epochs = 2").unwrap();
    for call in LONG_CALLS {
        let stop = Stop::default();
        stop.watch(|| call(&model)).unwrap().unwrap();
        assert_close(&[stop.progress()], &[1.0], 1e-6);

        let stopped = model.clone().on(&engine(12, Some(&stop)));
        assert!(stop.run(|| call(&stopped)).unwrap_err().is_interruption() && stop.progress() < 0.9);
        assert!(stop.watch(|| call(&model)).is_none());
        assert_fails(call(&model.clone().on(&engine(12, None))), "the device is lost");
    }
}

#[test]
fn training_that_is_stopped_anywhere_resumes_to_the_same_bits() {
    let data = with_a_rare_mode().select(&Vec::from_iter(0..8));
    let folder = tempfile::tempdir().unwrap();
    let path = &folder.path().join("checkpoint");
    // An update of the second is so long that it is dropped, and its chains are put back.
    for (settings, places) in [
        ("epochs = 4; temperatures = 2; validation = 2; patience = 9", Vec::from_iter((0..90).step_by(5))),
        ("epochs = 1; sampler = 'pcd'; chains = 1; steps = 20000", vec![30_000, 50_000]),
    ] {
        let settings = format!("{settings}; hidden = 2; batch-size = 4");
        let run = |engine: &Engine, settings: &str, resume| {
            let options = FitOptions {
                engine: Some(engine),
                checkpoint: Some(Checkpoint { path, resume }),
                ..FitOptions::default()
            };
            Model::fit_with(&data, &recipe(settings), options)
        };
        let unbroken = fit_on(&Engine::custom(Minimal), &data, &settings).unwrap().to_bytes();
        for place in places {
            let stop = Stop::default();
            assert!(stop.run(|| run(&engine(place, Some(&stop)), &settings, false)).unwrap_err().is_interruption());
            let checkpoint = std::fs::read(path).unwrap();
            assert_fails(run(&engine(9, None), "", true), "the device is lost");
            assert!(std::fs::read(path).unwrap() == checkpoint);
            assert!(run(&Engine::custom(Minimal), "", true).unwrap().to_bytes() == unbroken, "{settings}: {place}");
        }
    }
}
