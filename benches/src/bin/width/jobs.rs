//! Each use of a trained model, as the library, the command and Python spell it.

use anyhow::Result;
use rbm::{
    CheckOptions, Data, FitOptions, Gibbs, ImportOptions, ImputeOptions, LikelihoodOptions, Memory, Model,
    MutationOptions, SampleOptions, Settings,
};

use crate::Bench;

const STEPS: usize = 1000;
const SAMPLES: usize = 200;

/// A command or a call, with the values of the constants that it names.
pub fn with_constants(text: &str) -> String {
    text.replace("STEPS", &STEPS.to_string()).replace("SAMPLES", &SAMPLES.to_string())
}

/// What a job is run on.
pub struct Given<'a> {
    pub model: Model,
    pub engine: &'a rbm::Engine,
    pub data: &'a Data<'a>,
    pub bench: &'a Bench,
}

pub struct Job {
    /// With `DATA` for the file of the rows, and `LABELS` for the flag that names their labels.
    pub command: Option<&'static str>,
    /// The estimator, and the call of its method.
    pub python: Option<[&'static str; 2]>,
    pub library: fn(Given) -> Result<()>,
}

fn done<T, E: Into<anyhow::Error>>(result: Result<T, E>) -> Result<()> {
    result.map(drop).map_err(Into::into)
}

pub const PREDICT: Job = Job {
    command: Some("predict model DATA -o out.npy"),
    python: Some(["RBMClassifier", "predict(X)"]),
    library: |Given { model, data, .. }| done(model.predict(&data.features)),
};
pub const PROBABILITIES: Job = Job {
    command: Some("predict model DATA --probabilities -o out.npy"),
    python: Some(["RBMClassifier", "predict_proba(X)"]),
    library: |Given { model, data, .. }| done(model.probabilities(&data.features)),
};
pub const REGRESS: Job = Job {
    command: Some("predict model DATA -o out.npy"),
    python: Some(["RBMRegressor", "predict(X)"]),
    library: |Given { model, data, .. }| done(model.regress(&data.features, &[])),
};
pub const QUANTILES: Job = Job {
    command: Some("predict model DATA --quantiles 0.1,0.9 -o out.npy"),
    python: Some(["RBMRegressor", "predict_quantiles(X, [0.1, 0.9])"]),
    library: |Given { model, data, .. }| done(model.regress(&data.features, &[0.1, 0.9])),
};
pub const EVALUATE: Job = Job {
    command: Some("evaluate model DATA LABELS"),
    python: Some(["RBMClassifier", "score(X, y)"]),
    library: |Given { model, data, .. }| done(model.evaluate(data)),
};
pub const SCORE: Job = Job {
    command: Some("score model DATA -o out.npy"),
    python: Some(["RBM", "free_energy(X)"]),
    library: |Given { model, data, .. }| done(model.free_energies(&data.features)),
};
pub const PSEUDO_LIKELIHOOD: Job = Job {
    command: None,
    python: Some(["RBM", "score_samples(X)"]),
    library: |Given { model, data, .. }| done(model.pseudo_log_likelihoods(&data.features)),
};
pub const TRANSFORM: Job = Job {
    command: Some("transform model DATA -o out.npy"),
    python: Some(["RBM", "transform(X)"]),
    library: |Given { model, data, .. }| done(model.transform(&data.features, Gibbs::default())),
};
pub const RECONSTRUCT: Job = Job {
    command: Some("reconstruct model DATA -o out.npy"),
    python: Some(["RBM", "reconstruct(X)"]),
    library: |Given { model, data, .. }| done(model.reconstruct(&data.features, Gibbs::default())),
};
pub const GIBBS: Job = Job {
    command: None,
    python: Some(["RBM", "gibbs(X)"]),
    library: |Given { model, data, .. }| done(model.gibbs(&data.features, Gibbs { steps: 1, seed: 0 })),
};
pub const UPDATE: Job = Job {
    command: None,
    python: Some(["RBM", "partial_fit(X)"]),
    library: |Given { model, engine, data, .. }| {
        let one_update = Some(&mut Memory::default());
        let options = FitOptions { engine: Some(engine), initial: Some(&model), one_update, ..FitOptions::default() };
        done(Model::fit_with(data, &Settings::default(), options))
    },
};
pub const IMPUTE: Job = Job {
    command: Some("impute model DATA -o out.npy"),
    python: Some(["RBMImputer", "transform(X)"]),
    library: |Given { model, data, .. }| done(model.impute(data, ImputeOptions::default())),
};
pub const SAMPLE: Job = Job {
    command: Some("sample model -n SAMPLES --steps STEPS -o out.npy"),
    python: Some(["RBM", "sample(SAMPLES, n_steps=STEPS)"]),
    library: |Given { model, .. }| done(model.sample(SAMPLES, SampleOptions { steps: Some(STEPS), ..<_>::default() })),
};
pub const SAMPLE_CLASSES: Job = Job { python: Some(["RBMClassifier", "sample(SAMPLES, n_steps=STEPS)"]), ..SAMPLE };
pub const SAMPLE_NUMBERS: Job = Job { python: Some(["RBMRegressor", "sample(SAMPLES, n_steps=STEPS)"]), ..SAMPLE };
pub const CHECK: Job = Job {
    command: Some("check model DATA"),
    python: Some(["RBM", "check(X)"]),
    library: |Given { model, data, .. }| done(model.check(data, CheckOptions::default())),
};
pub const LIKELIHOOD: Job = Job {
    command: Some("evaluate model DATA --likelihood --steps STEPS"),
    python: Some(["RBM", "log_likelihood(X, n_steps=STEPS)"]),
    library: |Given { model, data, .. }| {
        done(model.likelihood(data, LikelihoodOptions { steps: STEPS, ..<_>::default() }))
    },
};
pub const MUTATIONS: Job = Job {
    command: Some("mutations model -o out.csv"),
    python: Some(["RBM", "mutations()"]),
    library: |Given { model, .. }| done(model.mutations(MutationOptions::default())?.table()),
};
pub const CONTACTS: Job = Job {
    command: Some("contacts model -o out.csv"),
    python: Some(["RBM", "contacts()"]),
    library: |Given { model, .. }| done(model.contacts()?.table(1)),
};

pub const PLOT_FILTERS: Job = Job {
    command: Some("plot filters model -n 100 -o out.png"),
    python: None,
    library: |Given { model, .. }| done(model.plot_filters(100).png()),
};
pub const PLOT_RECONSTRUCTIONS: Job = Job {
    command: Some("plot reconstructions model DATA -n 50 -o out.png"),
    python: None,
    library: |Given { model, data, .. }| done(model.plot_reconstructions(&data.features, 50, Gibbs::default())?.png()),
};
pub const PLOT_SAMPLES: Job = Job {
    command: Some("plot samples model -n SAMPLES --steps STEPS -o out.png"),
    python: None,
    library: |Given { model, .. }| {
        done(model.plot_samples(SAMPLES, SampleOptions { steps: Some(STEPS), ..<_>::default() })?.png())
    },
};
pub const PLOT_EMBEDDING: Job = Job {
    command: Some("plot embedding model DATA -o out.png"),
    python: None,
    library: |Given { model, data, .. }| done(model.check(data, CheckOptions::default())?.plot_embedding().png()),
};
pub const PLOT_CURVES: Job = Job {
    command: Some("plot curves model -o out.png"),
    python: None,
    library: |Given { model, .. }| done(model.plot_curves()?.png()),
};
pub const PLOT_LOGOS: Job = Job {
    command: Some("plot logos model -n 10 -o out.png"),
    python: Some(["RBM", "plot_logos('out.png', 10)"]),
    library: |Given { model, .. }| done(model.plot_logos(&model.strongest_units(10))?.png()),
};
pub const PLOT_CONTACTS: Job = Job {
    command: Some("plot contacts model -o out.png"),
    python: Some(["RBM", "plot_contacts('out.png')"]),
    library: |Given { model, .. }| done(model.contacts()?.plot().png()),
};
pub const PLOT_MUTATIONS: Job = Job {
    command: Some("plot mutations model -o out.png"),
    python: Some(["RBM", "plot_mutations('out.png')"]),
    library: |Given { model, .. }| done(model.mutations(MutationOptions::default())?.plot().png()),
};

pub const SAVE: Job = Job {
    command: None,
    python: Some(["RBM", "save('saved')"]),
    library: |Given { model, bench, .. }| done(model.save(bench.path("saved"))),
};
pub const EXPORT: Job = Job {
    command: Some("export model -o out.npz"),
    python: Some(["RBM", "export('out.npz')"]),
    library: |Given { model, bench, .. }| done(model.export(bench.path("out.npz"), false)),
};
/// The rows serve as the weights.
pub const IMPORT: Job = Job {
    command: Some("import --weights DATA -o imported"),
    python: None,
    library: |Given { data, .. }| {
        done(Model::import_with(&data.features, ImportOptions::default()).map(|model| model.to_bytes()))
    },
};
/// The library only loads the model, as it does for every job.
pub const INFO: Job = Job { command: Some("info model"), python: Some(["RBM", "settings_"]), library: |_| Ok(()) };
