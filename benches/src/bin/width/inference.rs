//! Times the uses of a trained model.

use anyhow::Result;
use rbm::{
    CheckOptions, Data, Gibbs, ImputeOptions, LikelihoodOptions, Model, MutationOptions, SampleOptions, Settings,
};

use crate::Bench;
use crate::data::{Kind, data};

#[derive(Clone, Copy, Debug)]
enum Job {
    Predict,
    Probabilities,
    Evaluate,
    Score,
    Transform,
    Reconstruct,
    Impute,
    Sample,
    Check,
    Mutations,
    Contacts,
    Ais,
    Exact,
}

const STEPS: usize = 1000;

/// The job, then rows, columns, their kind, classes and hidden units.
const CASES: [(Job, usize, usize, Kind, u64, usize); 31] = [
    (Job::Predict, 1, 784, Kind::Binary(0.2), 10, 1024),
    (Job::Predict, 500_000, 16, Kind::Real, 2, 7),
    (Job::Predict, 10_000, 300, Kind::Real, 100, 1000),
    (Job::Predict, 20_000, 50_000, Kind::Sparse(0.001), 5, 256),
    (Job::Probabilities, 10, 30, Kind::Real, 3, 50),
    (Job::Probabilities, 100_000, 30, Kind::Real, 20, 50),
    (Job::Evaluate, 100, 300, Kind::Binary(0.2), 5, 200),
    (Job::Evaluate, 50_000, 300, Kind::Binary(0.2), 5, 200),
    (Job::Score, 100, 30, Kind::Real, 0, 64),
    (Job::Score, 100_000, 30, Kind::Real, 0, 64),
    (Job::Reconstruct, 100, 300, Kind::Binary(0.2), 0, 200),
    (Job::Reconstruct, 50_000, 300, Kind::Binary(0.2), 0, 200),
    (Job::Reconstruct, 20_000, 30, Kind::Real, 0, 64),
    (Job::Transform, 100, 30, Kind::Real, 0, 64),
    (Job::Transform, 3000, 2000, Kind::Binary(0.9), 0, 6000),
    (Job::Transform, 50_000, 50, Kind::Words(21), 0, 100),
    (Job::Impute, 300, 16, Kind::Gaps, 0, 32),
    (Job::Impute, 1000, 200, Kind::Gaps, 0, 200),
    (Job::Sample, 1000, 16, Kind::Binary(0.3), 0, 32),
    (Job::Sample, 200, 500, Kind::Binary(0.2), 0, 500),
    (Job::Check, 100, 20, Kind::Binary(0.3), 0, 16),
    (Job::Check, 20_000, 100, Kind::Binary(0.3), 0, 32),
    (Job::Mutations, 1, 30, Kind::Words(20), 0, 32),
    (Job::Mutations, 1, 400, Kind::Words(20), 0, 128),
    (Job::Contacts, 1, 30, Kind::Words(20), 0, 32),
    (Job::Contacts, 1, 400, Kind::Words(20), 0, 128),
    (Job::Ais, 100, 60, Kind::Binary(0.3), 0, 40),
    (Job::Ais, 100, 1000, Kind::Binary(0.1), 0, 300),
    (Job::Exact, 100, 16, Kind::Binary(0.3), 0, 500),
    (Job::Exact, 100, 200, Kind::Binary(0.3), 0, 21),
    (Job::Exact, 100, 40, Kind::Words(4), 0, 18),
];

impl Job {
    /// The command, less its model; the Python estimator, and its call; and the rows that a dense implementation would pass
    /// through the weights.
    fn describe(self, rows: usize, smaller_layer: usize) -> ([String; 3], usize) {
        let runs = LikelihoodOptions::default().runs;
        let (command, estimator, call, passes) = match self {
            Self::Predict => ("predict DATA -o out.npy", "RBMClassifier", "predict(X)", rows),
            Self::Probabilities => {
                ("predict DATA --probabilities -o out.npy", "RBMClassifier", "predict_proba(X)", rows)
            }
            Self::Evaluate => ("evaluate DATA", "RBMClassifier", "score(X, y)", 3 * rows),
            Self::Score => ("score DATA -o out.npy", "RBM", "free_energy(X)", rows),
            Self::Transform => ("transform DATA -o out.npy", "RBM", "transform(X)", rows),
            Self::Reconstruct => ("reconstruct DATA -o out.npy", "RBM", "reconstruct(X)", 2 * rows),
            // 16 chains of at least 16 steps.
            Self::Impute => ("impute DATA -o out.npy", "RBMImputer", "transform(X)", rows * 2 * 16 * 16),
            Self::Sample => {
                ("sample -n ROWS --steps STEPS -o out.npy", "RBM", "sample(ROWS, n_steps=STEPS)", rows * 2 * STEPS)
            }
            Self::Check => ("check DATA", "RBM", "check(X)", 2 * CheckOptions::default().samples),
            Self::Mutations => ("mutations -o out.csv", "RBM", "mutations()", 1),
            Self::Contacts => ("contacts -o out.csv", "RBM", "contacts()", 1),
            Self::Ais => (
                "evaluate DATA --likelihood --steps STEPS",
                "RBM",
                "log_likelihood(X, n_steps=STEPS)",
                6 * runs * STEPS,
            ),
            Self::Exact => ("evaluate DATA --likelihood", "RBM", "log_likelihood(X)", 1 << smaller_layer),
        };
        let filled = |text: &str| text.replace("ROWS", &rows.to_string()).replace("STEPS", &STEPS.to_string());
        ([&command.replacen(' ', " model ", 1), estimator, call].map(filled), passes)
    }

    fn run(self, model: &Model, data: &Data) -> Result<(), rbm::Error> {
        match self {
            Self::Predict => model.predict(&data.features).map(drop),
            Self::Probabilities => model.probabilities(&data.features).map(drop),
            Self::Evaluate => model.evaluate(data).map(drop),
            Self::Score => model.free_energies(&data.features).map(drop),
            Self::Reconstruct => model.reconstruct(&data.features, Gibbs::default()).map(drop),
            Self::Check => model.check(data, CheckOptions::default()).map(drop),
            Self::Mutations => model.mutations(MutationOptions::default())?.table().map(drop),
            Self::Contacts => model.contacts()?.table(1).map(drop),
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
        let model = Model::fit(&bench.as_read(data(1000, columns, kind, classes)?, kind)?, &settings)?;
        model.save(bench.path("model"))?;
        let data = data(rows, columns, kind, if let Job::Evaluate = job { classes } else { 0 })?;
        let states = model.parameters().visible();
        let ([command, estimator, call], passes) = job.describe(rows, hidden.min(states));
        let bytes = model.to_bytes();
        let command = command.replace("DATA", &bench.save(&data, kind)?);
        bench.compare((2 * passes * states * hidden, "GFLOP/s"), &command, |engine| {
            job.run(&Model::from_bytes(&bytes)?.on(engine), &data)
        })?;
        bench.time_python(&estimator, &call)?;
    }
    Ok(())
}
