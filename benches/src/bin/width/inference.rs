//! Times the uses of a trained model.

use anyhow::Result;
use rbm::{Data, Gibbs, ImputeOptions, LikelihoodOptions, Model, SampleOptions, Settings};

use crate::Bench;
use crate::data::{Kind, data};

#[derive(Clone, Copy, Debug)]
enum Job {
    Predict,
    Transform,
    Impute,
    Sample,
    Ais,
    Exact,
}

const STEPS: usize = 1000;

/// The job, then rows, columns, their kind, classes and hidden units.
const CASES: [(Job, usize, usize, Kind, u64, usize); 15] = [
    (Job::Predict, 1, 784, Kind::Binary(0.2), 10, 1024),
    (Job::Predict, 500_000, 16, Kind::Real, 2, 7),
    (Job::Predict, 10_000, 300, Kind::Real, 100, 1000),
    (Job::Predict, 20_000, 50_000, Kind::Sparse(0.001), 5, 256),
    (Job::Transform, 3000, 2000, Kind::Binary(0.9), 0, 6000),
    (Job::Transform, 50_000, 50, Kind::Words(21), 0, 100),
    (Job::Impute, 300, 16, Kind::Gaps, 0, 32),
    (Job::Impute, 1000, 200, Kind::Gaps, 0, 200),
    (Job::Sample, 1000, 16, Kind::Binary(0.3), 0, 32),
    (Job::Sample, 200, 500, Kind::Binary(0.2), 0, 500),
    (Job::Ais, 100, 60, Kind::Binary(0.3), 0, 40),
    (Job::Ais, 100, 1000, Kind::Binary(0.1), 0, 300),
    (Job::Exact, 100, 16, Kind::Binary(0.3), 0, 500),
    (Job::Exact, 100, 200, Kind::Binary(0.3), 0, 21),
    (Job::Exact, 100, 40, Kind::Words(4), 0, 18),
];

impl Job {
    /// The command, and the rows that a dense implementation would pass through the weights.
    fn describe(self, rows: usize, smaller_layer: usize) -> (String, usize) {
        let runs = LikelihoodOptions::default().runs;
        match self {
            Self::Predict => ("predict model DATA -o out.npy".into(), rows),
            Self::Transform => ("transform model DATA -o out.npy".into(), rows),
            // 16 chains of 64 steps.
            Self::Impute => ("impute model DATA -o out.npy".into(), rows * 2 * 16 * 64),
            Self::Sample => (format!("sample model -n {rows} --steps {STEPS} -o out.npy"), rows * 2 * STEPS),
            Self::Ais => (format!("evaluate model DATA --likelihood --steps {STEPS}"), 3 * runs * 2 * STEPS),
            Self::Exact => ("evaluate model DATA --likelihood".into(), 1 << smaller_layer),
        }
    }

    fn run(self, model: &Model, data: &Data) -> Result<(), rbm::Error> {
        match self {
            Self::Predict => model.predict(&data.features).map(drop),
            Self::Transform => model.transform(&data.features, Gibbs::default()).map(drop),
            Self::Impute => model.impute(data, ImputeOptions::default()).map(drop),
            Self::Sample => {
                model.sample(data.features.rows(), SampleOptions { steps: Some(STEPS), ..Default::default() }).map(drop)
            }
            Self::Ais | Self::Exact => {
                model.likelihood(data, LikelihoodOptions { steps: STEPS, ..Default::default() }).map(drop)
            }
        }
    }
}

pub fn run(bench: &Bench) -> Result<()> {
    for (job, rows, columns, kind, classes, hidden) in CASES {
        if !bench
            .wants(&format!("{job:?} {rows} × {columns} {kind:?}, {classes} classes, {hidden} hidden").to_lowercase())
        {
            continue;
        }
        let settings = Settings { hidden: Some(hidden), epochs: Some(1), ..Settings::default() };
        let model = Model::fit(&data(1000, columns, kind, classes)?, &settings)?;
        model.save(bench.path("model"))?;
        let data = data(rows, columns, kind, 0)?;
        let states = model.parameters().visible();
        let (command, passes) = job.describe(rows, hidden.min(states));
        let bytes = model.to_bytes();
        let command = command.replace("DATA", &bench.save(&data, kind)?);
        bench.compare((2 * passes * states * hidden, "GFLOP/s"), &command, |engine| {
            job.run(&Model::from_bytes(&bytes)?.on(engine), &data)
        })?;
    }
    Ok(())
}
