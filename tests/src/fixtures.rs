//! Seeded models and data.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use rbm::{Backend, Data, Engine, FitOptions, Model, Part, Rbm, Settings, Split, Unit};
use rbm_core::{Dataset, Key, Layer};
use rbm_models::{Examples, Job, Trained};

use crate::exact::one_hot;

/// Uniform in ±`spread`.
pub fn random(count: usize, spread: f32, seed: u64) -> Vec<f32> {
    let row = Key::new(seed).rows_from(0).row(0);
    (0..count).map(|column| spread * (2.0 * row.uniform(column) - 1.0)).collect()
}

pub fn random_rbm(layer: Layer, classes: usize, hidden: usize, spread: f32) -> Rbm {
    let part = |layer: Layer, seed| {
        let units = layer.width();
        Part {
            layer,
            weights: random(units * hidden, spread, seed),
            bias: random(units, spread, seed + 1),
            base_bias: None,
        }
    };
    let labels = (classes > 0).then(|| part(Layer::new(Unit::Categorical, classes), 3));
    Rbm::new(part(layer, 1), labels, Unit::Binary, random(hidden, spread, 5))
}

/// Settings from the text of a recipe, with `;` between lines.
pub fn recipe(text: &str) -> Settings {
    Settings::from_toml(&text.replace(';', "\n").replace('\'', "\"")).unwrap()
}

/// Rows of unit states, with their labels.
#[derive(Clone)]
pub struct Rows {
    pub features: Vec<f32>,
    pub columns: usize,
    pub labels: Vec<Option<u32>>,
}

impl Rows {
    pub fn new<const N: usize>(rows: &[[f32; N]], labels: &[u32]) -> Self {
        Self { features: rows.concat(), columns: N, labels: labels.iter().copied().map(Some).collect() }
    }

    pub fn count(&self) -> usize {
        self.features.len() / self.columns
    }

    pub fn dataset(&self) -> Dataset<'_> {
        Dataset::floats(&self.features, self.columns)
    }

    pub fn repeated(&self, times: usize) -> Self {
        Self { features: self.features.repeat(times), columns: self.columns, labels: self.labels.repeat(times) }
    }

    pub fn features(&self, row: usize) -> Vec<f64> {
        self.features[row * self.columns..][..self.columns].iter().copied().map(f64::from).collect()
    }

    /// The features, followed by the one-hot label if there is one.
    pub fn visible(&self, row: usize, classes: usize) -> Vec<f64> {
        let label =
            self.labels.get(row).copied().flatten().map_or(Vec::new(), |class| one_hot(class as usize, classes));
        [self.features(row), label].concat()
    }

    /// Trains on from `initial`, with plain gradient ascent on all the rows at once unless `settings` differ.
    pub fn train<B: Backend>(&self, backend: &Arc<B>, initial: &Rbm, settings: &str) -> Trained {
        self.with_job(initial, settings, |job| rbm_models::train(Arc::clone(backend), job, &mut ()).unwrap())
    }

    pub fn with_job<R>(&self, initial: &Rbm, settings: &str, run: impl FnOnce(&Job) -> R) -> R {
        let mut settings = recipe(settings);
        if settings.optimizer.is_none() {
            settings = settings.or(&recipe("optimizer = 'sgd'; momentum = 0.0"));
        }
        if settings.is_generative() {
            settings = settings.or(&recipe("sampler = 'cd'; centered = false"));
        }
        let plain = "epochs = 1; batch-size = 1000000; learning-rate = 1.0; schedule = 'constant'; weight-decay = 0.0; validation = 0";
        let incomplete: Vec<bool> =
            self.features.chunks(self.columns).map(|row| row.iter().any(|state| state.is_nan())).collect();
        let features =
            Dataset { incomplete: if incomplete.contains(&true) { &incomplete } else { &[] }, ..self.dataset() };
        let settings = settings.or(&recipe(plain));
        let job = Job {
            initial: Some(initial),
            ..Job::new(Examples::new(features, &self.labels), &initial.features.layer, initial.classes(), &settings)
        };
        run(&job)
    }
}

#[track_caller]
pub fn assert_close<A: Copy + Into<f64>, B: Copy + Into<f64>>(found: &[A], wanted: &[B], tolerance: f64) {
    assert_eq!(found.len(), wanted.len());
    for (at, (&found, &wanted)) in found.iter().zip(wanted).enumerate() {
        let (found, wanted) = (found.into(), wanted.into());
        assert!((found - wanted).abs() <= tolerance, "value {at} is {found}, not within {tolerance} of {wanted}");
    }
}

/// Some of MNIST's test images.
pub fn digits(rows: std::ops::Range<usize>) -> Data<'static> {
    static ALL: LazyLock<Data> = LazyLock::new(|| {
        Data::open(Path::new(env!("CARGO_MANIFEST_DIR")).join("../datasets/mnist"), Split::Test).unwrap()
    });
    ALL.select(&rows.collect::<Vec<_>>())
}

/// 1,000 rows of 48 bits. A tenth of the bits are on, but all of those in the first two rows.
pub fn with_a_rare_mode() -> Data<'static> {
    let bits = random(48_000, 1.0, 1).into_iter().zip(0..).map(|(value, at)| u8::from(at < 96 || value > 0.8));
    rbm::Table::from_bytes(Vec::from_iter(bits), 48).unwrap().into()
}

pub fn fit_on(engine: &Engine, data: &Data, settings: &str) -> Result<Model, rbm::Error> {
    Model::fit_with(data, &recipe(settings), FitOptions { engine: Some(engine), ..FitOptions::default() })
}

pub fn fit(data: &Data, settings: &str) -> Result<Model, rbm::Error> {
    Model::fit(data, &recipe(settings))
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug, E: std::fmt::Display>(result: Result<T, E>, cause: &str) {
    let message = result.map_err(|error| error.to_string()).unwrap_err();
    assert!(message.contains(cause) && !message.contains('\n'), "`{message}` should be one line that says `{cause}`");
}

pub fn penguins() -> Data<'static> {
    let options = rbm::ReadOptions { label: rbm::LabelColumn::Named("species".into()), ..rbm::ReadOptions::default() };
    Data::open_with(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../datasets/penguins/penguins.csv"),
        Split::Train,
        &options,
    )
    .unwrap()
}

pub fn parse(text: impl AsRef<[u8]>) -> Result<Data<'static>, rbm::Error> {
    Ok(Data::parse(text.as_ref().to_vec(), &rbm::ReadOptions::default())?)
}

/// Reads text as it would be read for this model.
pub fn parse_for(model: &Model, text: impl AsRef<[u8]>) -> Result<Data<'static>, rbm::Error> {
    Ok(Data::parse(
        text.as_ref().to_vec(),
        &rbm::ReadOptions { schema: Some(model.schema()), ..rbm::ReadOptions::default() },
    )?)
}

/// A table of so many rows, each made of three uniform numbers in 0 to 1.
pub fn table_of(header: &str, rows: usize, seed: u64, row: impl Fn([f64; 3]) -> String) -> String {
    let chances = Vec::from_iter(random(3 * rows, 0.5, seed).into_iter().map(|value| f64::from(value) + 0.5));
    chances.as_chunks().0.iter().fold(format!("{header}\n"), |text, &chances| text + &row(chances) + "\n")
}

/// A table as CSV.
pub fn text_of(table: &rbm::Table) -> String {
    let mut bytes = Vec::new();
    table.write(rbm::Format::CSV, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// The share of some values that pass a test.
pub fn share_of(values: &[f64], holds: impl Fn(f64) -> bool) -> f64 {
    values.iter().filter(|&&value| holds(value)).count() as f64 / values.len() as f64
}
