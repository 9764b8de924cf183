//! Times the uses of a trained model.

use anyhow::Result;
use rbm::{Model, Settings};

use crate::Bench;
use crate::data::Kind::{self, Binary, Gaps, Real, Sparse, Words};
use crate::data::{NUMBER, data};
use crate::jobs::*;

/// A job with its name, then rows, columns, their kind, classes and hidden units.
type Case = (&'static str, Job, usize, usize, Kind, u64, usize);

macro_rules! cases {
    ($($job:ident: $($sizes:expr),*;)*) => { &[$((stringify!($job), $job, $($sizes),*)),*] };
}

const CASES: &[Case] = cases![
    PREDICT: 1, 784, Binary(0.2), 10, 1024;
    PREDICT: 500_000, 16, Real, 2, 7;
    PREDICT: 10_000, 300, Real, 100, 1000;
    PREDICT: 20_000, 50_000, Sparse(0.001), 5, 256;
    PROBABILITIES: 10, 30, Real, 3, 50;
    PROBABILITIES: 100_000, 30, Real, 20, 50;
    REGRESS: 10, 12, Real, NUMBER, 64;
    REGRESS: 100_000, 12, Real, NUMBER, 64;
    QUANTILES: 10, 12, Real, NUMBER, 64;
    QUANTILES: 100_000, 12, Real, NUMBER, 64;
    EVALUATE: 100, 300, Binary(0.2), 5, 200;
    EVALUATE: 50_000, 300, Binary(0.2), 5, 200;
    SCORE: 100, 30, Real, 0, 64;
    SCORE: 100_000, 30, Real, 0, 64;
    PSEUDO_LIKELIHOOD: 10, 100, Binary(0.3), 0, 64;
    PSEUDO_LIKELIHOOD: 5000, 300, Binary(0.2), 0, 200;
    RECONSTRUCT: 100, 300, Binary(0.2), 0, 200;
    RECONSTRUCT: 50_000, 300, Binary(0.2), 0, 200;
    RECONSTRUCT: 20_000, 30, Real, 0, 64;
    TRANSFORM: 100, 30, Real, 0, 64;
    TRANSFORM: 3000, 2000, Binary(0.9), 0, 6000;
    TRANSFORM: 50_000, 50, Words(21), 0, 100;
    GIBBS: 10, 100, Binary(0.3), 0, 64;
    GIBBS: 50_000, 300, Binary(0.2), 0, 200;
    UPDATE: 20, 100, Binary(0.3), 0, 64;
    UPDATE: 5000, 600, Binary(0.2), 0, 400;
    IMPUTE: 300, 16, Gaps, 0, 32;
    IMPUTE: 1000, 200, Gaps, 0, 200;
    SAMPLE: 0, 16, Binary(0.3), 0, 32;
    SAMPLE: 0, 500, Binary(0.2), 0, 500;
    SAMPLE_CLASSES: 0, 16, Binary(0.3), 3, 32;
    SAMPLE_CLASSES: 0, 300, Binary(0.2), 10, 200;
    SAMPLE_NUMBERS: 0, 3, Real, NUMBER, 32;
    SAMPLE_NUMBERS: 0, 12, Real, NUMBER, 128;
    CHECK: 100, 20, Binary(0.3), 0, 16;
    CHECK: 20_000, 100, Binary(0.3), 0, 32;
    LIKELIHOOD: 100, 60, Binary(0.3), 0, 40;
    LIKELIHOOD: 100, 1000, Binary(0.1), 0, 300;
    LIKELIHOOD: 100, 16, Binary(0.3), 0, 500;
    LIKELIHOOD: 100, 200, Binary(0.3), 0, 21;
    LIKELIHOOD: 100, 40, Words(4), 0, 18;
    MUTATIONS: 0, 30, Words(20), 0, 32;
    MUTATIONS: 0, 400, Words(20), 0, 128;
    CONTACTS: 0, 30, Words(20), 0, 32;
    CONTACTS: 0, 400, Words(20), 0, 128;
    PLOT_FILTERS: 0, 64, Binary(0.3), 0, 16;
    PLOT_FILTERS: 0, 4096, Binary(0.2), 0, 200;
    PLOT_RECONSTRUCTIONS: 50, 64, Binary(0.3), 0, 16;
    PLOT_RECONSTRUCTIONS: 5000, 4096, Binary(0.2), 0, 200;
    PLOT_SAMPLES: 0, 64, Binary(0.3), 0, 16;
    PLOT_SAMPLES: 0, 400, Binary(0.2), 0, 200;
    PLOT_EMBEDDING: 100, 20, Binary(0.3), 0, 16;
    PLOT_EMBEDDING: 5000, 100, Binary(0.3), 0, 32;
    PLOT_CURVES: 0, 20, Binary(0.3), 0, 16;
    PLOT_CURVES: 0, 2000, Binary(0.2), 0, 1000;
    PLOT_LOGOS: 0, 30, Words(20), 0, 32;
    PLOT_LOGOS: 0, 400, Words(20), 0, 128;
    PLOT_CONTACTS: 0, 30, Words(20), 0, 32;
    PLOT_CONTACTS: 0, 400, Words(20), 0, 128;
    PLOT_MUTATIONS: 0, 30, Words(20), 0, 32;
    PLOT_MUTATIONS: 0, 400, Words(20), 0, 128;
    SAVE: 0, 20, Binary(0.3), 0, 16;
    SAVE: 0, 2000, Binary(0.2), 0, 1000;
    EXPORT: 0, 20, Binary(0.3), 0, 16;
    EXPORT: 0, 2000, Binary(0.2), 0, 1000;
    IMPORT: 20, 16, Real, 0, 1;
    IMPORT: 20_000, 200, Real, 0, 1;
    INFO: 0, 20, Binary(0.3), 0, 16;
    INFO: 0, 2000, Binary(0.2), 0, 1000;
];

pub fn run(bench: &Bench) -> Result<()> {
    for &(name, ref job, rows, columns, kind, classes, hidden) in CASES {
        let label = if classes == NUMBER { "a numeric label".into() } else { format!("{classes} classes") };
        if !bench.wants(&format!("{name} {rows} × {columns} {kind:?}, {label}, {hidden} hidden").to_lowercase()) {
            continue;
        }
        let settings = Settings { hidden: Some(hidden), epochs: Some(2), ..Settings::default() };
        let model = Model::fit(&bench.as_read(data(1000, columns, kind, classes)?, kind)?, &settings)?;
        model.save(bench.path("model"))?;
        let data = &data(rows.max(1), columns, kind, classes)?;
        let (features, labels) = bench.save(data, kind)?;
        let bytes = model.to_bytes();
        let command =
            job.command.map(|command| with_constants(command).replace("DATA", features).replace(" LABELS", labels));
        let library = bench.compare(None, command.as_deref(), |engine| {
            (job.library)(Given { model: Model::from_bytes(&bytes)?.on(engine), engine, data, bench })
        })?;
        job.python.map_or(Ok(()), |[estimator, call]| bench.time_python(estimator, &with_constants(call), library))?;
    }
    Ok(())
}
