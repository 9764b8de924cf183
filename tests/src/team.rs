//! Several workers, as threads of this process.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Barrier, Mutex};

use rbm::{Checkpoint, Data, Engine, FitOptions, Model, Name, Observer, Workers};

use crate::fixtures::{assert_close, assert_fails, digits, fit_on, penguins, recipe};
use crate::modes::clustered;
use crate::stacks::parameters;

struct Worker<'a> {
    rank: usize,
    barrier: &'a Barrier,
    offers: &'a [Mutex<Vec<f32>>],
    /// Whether it interrupts at its first report of progress.
    interrupts: bool,
}

impl Workers for Worker<'_> {
    fn rank(&self) -> usize {
        self.rank
    }

    fn count(&self) -> usize {
        self.offers.len()
    }

    fn sum(&self, values: &mut [f32]) {
        *self.offers[self.rank].lock().unwrap() = values.to_vec();
        self.barrier.wait();
        values.fill(0.0);
        for offer in self.offers {
            values.iter_mut().zip(&*offer.lock().unwrap()).for_each(|(sum, value)| *sum += value);
        }
        self.barrier.wait();
    }
}

impl Observer for &Worker<'_> {
    fn progress(&mut self, _: u64) -> ControlFlow<()> {
        if self.interrupts { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

fn on_each_worker<R: Send>(count: usize, work: impl Fn(Worker) -> R + Sync) -> Vec<R> {
    let barrier = Barrier::new(count);
    let offers = Vec::from_iter((0..count).map(|_| Mutex::default()));
    let work = |rank| work(Worker { rank, barrier: &barrier, offers: &offers, interrupts: false });
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|rank| scope.spawn(move || work(rank))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[derive(Clone, Copy)]
struct Run<'a> {
    backend: Option<&'a str>,
    settings: &'a str,
    checkpoint: Option<Checkpoint<'a>>,
    interrupted: bool,
}

impl<'a> Run<'a> {
    fn new(settings: &'a str) -> Self {
        Self { backend: None, settings, checkpoint: None, interrupted: false }
    }

    /// Trains with a worker for each of the data sets, all of which must end alike.
    fn by(self, data: &[&Data]) -> Result<Model, rbm::Error> {
        let mut results = on_each_worker(data.len(), |mut worker| {
            worker.interrupts = self.interrupted && worker.rank == 1;
            let options = FitOptions {
                engine: Some(&Engine::new(self.backend, 1)?),
                checkpoint: self.checkpoint,
                observer: Some(&mut &worker),
                workers: Some(&worker),
                ..FitOptions::default()
            };
            Model::fit_with(data[worker.rank], &recipe(self.settings), options)
        });
        let outcome =
            |result: &Result<Model, rbm::Error>| result.as_ref().map(Model::to_bytes).map_err(ToString::to_string);
        assert!(results.iter().all(|result| outcome(result) == outcome(&results[0])));
        results.remove(0)
    }
}

/// They draw the same random numbers, so short runs agree to rounding under every objective.
#[test]
fn a_team_takes_the_steps_that_one_worker_takes() {
    let mut digits = digits(0..47);
    let penguins = penguins().select(&Vec::from_iter((4..344).step_by(10)));
    digits.labels = digits
        .labels
        .map(|labels| rbm::Labels::partial(labels.iter().zip(0..).map(|(label, row)| label.filter(|_| row % 5 > 0))));
    for (data, settings) in [
        (&digits, "objective = 'discriminative'; batch-size = 12; momentum = 0.5"),
        (&digits, "objective = 'discriminative'; batch-size = 2; learning-rate = 0.05"),
        (&digits, "objective = 'hybrid'; batch-size = 12; learning-rate = 0.05; weight-decay = 0.1"),
        (&digits, "hidden-units = 'drelu'; batch-size = 12; learning-rate = 0.001"),
        (&digits, "hidden-units = 'relu'; sampler = 'pcd'; steps = 1; batch-size = 12; learning-rate = 0.001"),
        (&penguins, "sampler = 'cd'; batch-size = 11; learning-rate = 0.05; average = 1"),
        (&penguins, "sampler = 'pcd'; steps = 2; chains = 2; batch-size = 11; learning-rate = 0.05"),
        // One worker runs these in shards, and a third of them are too few for that.
        (&penguins, "sampler = 'pcd'; steps = 5; chains = 90; batch-size = 17; learning-rate = 0.05"),
        (
            &penguins.select(&Vec::from_iter((0..90).map(|row| row % 34))),
            "sampler = 'cd'; steps = 5; batch-size = 90; learning-rate = 0.05",
        ),
        (&penguins, "sampler = 'pt'; temperatures = 3; batch-size = 11; learning-rate = 0.05"),
    ] {
        let settings = &format!("{settings}; hidden = 70; epochs = 1");
        for backend in Engine::enabled().map(Some) {
            let alone = fit_on(&Engine::new(backend, 1).unwrap(), data, settings).unwrap();
            let together = Run { backend, ..Run::new(settings) }.by(&[data; 3]).unwrap();
            for (found, wanted) in together.parameters().parts().zip(alone.parameters().parts()) {
                assert_close(&found.weights, &wanted.weights, 1e-5);
                assert_close(&found.bias, &wanted.bias, 1e-5);
            }
            for name in [Name::HiddenPotential, Name::LogSigma] {
                let [found, wanted] = [&together, &alone].map(|model| model.parameters().get(name).unwrap_or_default());
                assert_close(found, wanted, 1e-5);
            }
            let error = |model: &Model| [model.history().epochs[0].reconstruction_error.unwrap_or(0.0)];
            assert_close(&error(&together), &error(&alone), 1e-3);
        }
    }
}

#[test]
fn a_team_trains_the_stack_that_one_worker_does() {
    let data = digits(0..47);
    for kind in ["classifier", "autoencoder", "none"] {
        let settings = &format!(
            "layers = [20, 9]; fine-tune = '{kind}'; dropout = 0.2; pretrain-epochs = 2; epochs = 2; batch-size = 12; learning-rate = 0.05"
        );
        let alone = fit_on(&Engine::new(None, 1).unwrap(), &data, settings).unwrap();
        let together = Run::new(settings).by(&[&data; 3]).unwrap();
        assert_close(&parameters(together.parameters()), &parameters(alone.parameters()), 1e-4);
    }
}

#[test]
fn a_team_ends_with_one_model_through_a_trial_and_its_tilts() {
    let data = clustered(60, 1);
    let model = Run::new("hidden = 6; steps = 1").by(&[&data; 2]).unwrap();
    let found = model.history().held_out_fit.unwrap();
    assert!(found.log_likelihood > found.independent + 15.0);
}

#[test]
fn one_worker_interrupts_all_and_any_team_can_resume() {
    fn checkpoint(path: &Path, resume: bool) -> Option<Checkpoint<'_>> {
        Some(Checkpoint { path, resume })
    }
    let data = penguins();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("checkpoint");
    let run = Run::new("epochs = 3; chains = 7; temperatures = 3");
    let interrupt = || Run { checkpoint: checkpoint(&path, false), interrupted: true, ..run }.by(&[&data; 2]);
    let resume = Run { checkpoint: checkpoint(&path, true), ..run };
    let unbroken = run.by(&[&data; 2]).unwrap();
    assert_fails(interrupt(), "interrupted");
    assert!(resume.by(&[&data; 2]).unwrap().to_bytes() == unbroken.to_bytes());
    assert_fails(interrupt(), "interrupted");
    assert_close(&resume.by(&[&data; 3]).unwrap().parameters().hidden_bias, &unbroken.parameters().hidden_bias, 1e-2);
}

#[test]
fn workers_with_different_data_are_refused() {
    assert_fails(Run::new("hidden = 5; epochs = 1").by(&[&digits(0..60), &digits(1..61)]), "the workers differ");
}
