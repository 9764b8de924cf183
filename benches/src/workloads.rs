//! The workloads of `workloads.toml`, run through the public library.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use rbm::{
    Amount, BackendVisitor, Cpu, Data, Engine, FitOptions, Gibbs, HiddenUnits, ImputeOptions, InitialBiases, Layers,
    Model, Negative, Objective, Optimizer, Sampler, Schedule, Settings, Split, Table, VisibleUnits, Workers,
};
use rbm_core::{Backend, Key};
use rbm_models::{Annealing, Network, Rbm};
use serde::Deserialize;

use crate::planted;

/// The rows of a workload that gives no number.
const ROWS: usize = 60_000;
/// Rows on which a result is checked.
const CHECKED_ROWS: usize = 2000;

/// What a workload does.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Task {
    /// One epoch without labels.
    Generative,
    /// One epoch of a classifier.
    Classify,
    /// p(h | x) of every row.
    Transform,
    /// The class of every row.
    Predict,
    /// Gibbs steps from every row.
    Gibbs,
    /// log Z by annealed importance sampling.
    Ais,
    /// The means of missing cells.
    Fill,
    /// One epoch of backpropagation through a stack, with dropout.
    FineTune,
}

/// What a workload's rows are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    /// Pixels.
    #[default]
    Images,
    /// See [`planted::sequences`].
    Sequences,
    /// See [`planted::quantities`].
    Quantities,
}

/// One entry of `workloads.toml`, which explains the fields.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
#[expect(missing_docs)]
pub struct Workload {
    pub name: String,
    pub task: Task,
    #[serde(default)]
    pub further: bool,
    #[serde(default)]
    pub source: Source,
    pub hidden: usize,
    pub hidden_units: Option<HiddenUnits>,
    #[serde(default)]
    pub below: Vec<usize>,
    pub dropout: Option<f32>,
    pub rows: Option<usize>,
    pub batch: Option<usize>,
    pub steps: Option<usize>,
    pub rate: Option<f32>,
    pub momentum: Option<f32>,
    pub alpha: Option<f32>,
    #[serde(default)]
    pub fashion: bool,
    #[serde(default)]
    pub thresholded: bool,
    #[serde(default)]
    pub linear: bool,
    #[serde(default)]
    pub persistent: bool,
    pub error_below: f64,
}

/// Every workload.
pub fn all() -> Vec<Workload> {
    #[derive(Deserialize)]
    struct File {
        workload: Vec<Workload>,
    }
    toml::from_str::<File>(include_str!("../workloads.toml")).expect("the workloads are valid").workload
}

fn mean_square_distance(a: &Table, b: &Table) -> f64 {
    a.to_floats().iter().zip(&*b.to_floats()).map(|(a, b)| f64::from(a - b).powi(2)).sum::<f64>() / b.rows() as f64
}

impl Workload {
    /// The workload's rows as floats, as the peers have them. Images come from the `folder`, and run from 0 to 1.
    pub fn load(&self, folder: &Path) -> Result<Data<'static>> {
        match self.source {
            Source::Images => {}
            Source::Sequences => return Ok(planted::sequences(self.rows.unwrap_or(ROWS)).into()),
            Source::Quantities => return Ok(planted::quantities(ROWS).into()),
        }
        let data = Data::open(folder, Split::Train)?;
        let pixel = |&value: &f32| if self.thresholded { f32::from(value > 127.5) } else { value / 255.0 };
        // NumPy asks for huge pages too.
        let mut pixels = rbm_core::pages::with_room(data.features.rows() * data.features.columns());
        pixels.extend(data.features.to_floats().iter().map(pixel));
        let features = Table::from_floats(pixels, data.features.columns())?;
        let labels = data.labels.filter(|_| matches!(self.task, Task::Classify | Task::Predict | Task::FineTune));
        let mut data = Data::from(features);
        data.labels = labels;
        Ok(data)
    }

    /// The workload's training settings.
    pub fn settings(&self) -> Settings {
        if self.task == Task::FineTune {
            return Settings {
                layers: Some(Layers([&self.below[..], &[self.hidden]].concat())),
                pretrain_epochs: Some(0),
                epochs: Some(1),
                dropout: self.dropout,
                input_dropout: self.dropout,
                validation: Some(Amount::Count(0)),
                ..Settings::default()
            };
        }
        let objective = match (self.task, self.alpha) {
            (Task::Classify | Task::Predict, None) => Objective::Discriminative,
            (Task::Classify | Task::Predict, Some(_)) => Objective::Hybrid,
            _ => Objective::Generative,
        };
        let chains = objective != Objective::Discriminative;
        Settings {
            objective: Some(objective),
            alpha: self.alpha,
            hidden: Some(self.hidden),
            hidden_units: self.hidden_units,
            units: self.linear.then_some(VisibleUnits::Gaussian),
            standardize: self.linear.then_some(false),
            epochs: Some(1),
            batch_size: self.batch.or(Some(100)),
            optimizer: Some(Optimizer::Sgd),
            learning_rate: self.rate.or(Some(0.05)),
            schedule: Some(Schedule::Constant),
            momentum: self.momentum.or(Some(0.0)),
            weight_decay: Some(0.0),
            sampler: chains.then_some(if self.persistent { Sampler::Pcd } else { Sampler::Cd }),
            chains: self.batch.filter(|_| self.persistent),
            steps: chains.then_some(self.steps.filter(|_| !matches!(self.task, Task::Gibbs | Task::Ais)).unwrap_or(1)),
            negative: self.linear.then_some(Negative::Means),
            centered: chains.then_some(false),
            validation: Some(Amount::Count(0)),
            initial_scale: Some(0.01),
            initial_biases: Some(InitialBiases::Zero),
            ..Settings::default()
        }
    }

    /// The best time of several runs on a backend with so many threads. Each must give a right answer.
    pub fn seconds(
        &self,
        all: &Data,
        (backend, threads): (&str, usize),
        workers: Option<&dyn Workers>,
        repeats: usize,
    ) -> Result<f64> {
        let engine = &Engine::new(Some(backend), threads)?;
        let pixels = all.features.to_floats();
        // A fresh table for each run, so that none gains from what an earlier one found out about it.
        let first = |count: usize| {
            let rows: Vec<usize> = (0..count.min(all.features.rows())).collect();
            let table = Table::from_floats(&pixels[..rows.len() * all.features.columns()], all.features.columns())?;
            let mut data =
                Data::from(if self.source == Source::Sequences { planted::with_letters(table) } else { table });
            data.labels = all.labels.as_ref().map(|labels| labels.select(&rows));
            Ok::<_, rbm::Error>(data)
        };
        let checked = first(CHECKED_ROWS)?;
        let fit = |data: &Data| {
            Model::fit_with(
                data,
                &self.settings(),
                FitOptions { engine: Some(engine), workers, ..FitOptions::default() },
            )
        };
        let trains = matches!(self.task, Task::Generative | Task::Classify | Task::FineTune);
        let trained = if trains { Vec::new() } else { fit(all)?.to_bytes() };
        let mut best = f64::INFINITY;
        for _ in 0..repeats {
            let data = first(self.rows.unwrap_or(usize::MAX))?;
            let model = || Model::from_bytes(&trained).map(|model| model.on(engine));
            let (seconds, error) = match self.task {
                Task::Generative | Task::Classify | Task::FineTune => {
                    let (seconds, model) = timed(|| fit(&data))?;
                    let evaluation = model.evaluate(&checked)?;
                    (
                        seconds,
                        evaluation
                            .classification
                            .map(|classes| classes.error)
                            .or(evaluation.reconstruction_error)
                            .unwrap_or(f64::NAN),
                    )
                }
                Task::Transform => {
                    let model = model()?;
                    let (seconds, hidden) = timed(|| model.transform(&data.features, Gibbs::default()))?;
                    (seconds, largest_transform_error(&model, &data.features, &hidden))
                }
                Task::Predict => {
                    let model = model()?;
                    let (seconds, predicted) = timed(|| model.predict(&data.features))?;
                    let wrong = predicted
                        .iter()
                        .zip(data.labels.iter().flat_map(|labels| labels.iter()))
                        .filter(|(a, b)| a != b);
                    (seconds, wrong.count() as f64 / data.features.rows() as f64)
                }
                Task::Ais => {
                    let model = model()?;
                    let annealing =
                        Annealing { runs: data.features.rows(), steps: self.steps.unwrap_or(1), key: Key::new(0) };
                    let run = Anneal { rbm: model.parameters(), annealing };
                    let (seconds, log_z) = timed(|| Ok(Engine::visit(backend, Cpu::new(threads), run)??))?;
                    let loss = log_z + model.evaluate(&checked)?.free_energy;
                    ensure!(loss > 0.8 * self.error_below, "{}: a loss of {loss} is too good to be true", self.name);
                    (seconds, loss)
                }
                Task::Fill => {
                    let model = model()?;
                    let holes = with_holes(&data.features)?.into();
                    let (seconds, filled) = timed(|| model.impute(&holes, ImputeOptions::default()))?;
                    (seconds, mean_square_distance(&filled.features, &data.features))
                }
                Task::Gibbs => {
                    let model = model()?;
                    let gibbs = Gibbs { steps: self.steps.unwrap_or(1), seed: 0 };
                    let (seconds, ends) = timed(|| model.reconstruct(&data.features, gibbs))?;
                    ensure!(
                        mean_square_distance(&ends, &data.features) > 2.0 * self.error_below,
                        "{}: the chains did not move",
                        self.name
                    );
                    (seconds, mean_square_distance(&model.reconstruct(&ends, Gibbs::default())?, &ends))
                }
            };
            ensure!(
                error < self.error_below,
                "{}: the result has an error of {error}, over {}",
                self.name,
                self.error_below
            );
            best = best.min(seconds);
        }
        Ok(best)
    }
}

/// A table in which a fifth of the cells are missing.
pub fn with_holes(table: &Table) -> Result<Table<'static>> {
    let columns = table.columns();
    let cell = |(at, &value)| if planted::is_hidden(at / columns, at % columns) { f32::NAN } else { value };
    Ok(Table::from_floats(Vec::from_iter(table.to_floats().iter().enumerate().map(cell)), columns)?)
}

/// One forward annealing, which `Model::likelihood` would surround with trials and reverse runs.
struct Anneal<'a> {
    rbm: &'a Rbm,
    annealing: Annealing,
}

impl BackendVisitor for Anneal<'_> {
    type Output = Result<f64, rbm_models::Error>;

    fn visit<B: Backend + 'static>(self, backend: B) -> Self::Output {
        Network::new(backend.into(), self.rbm).forward_log_z(&self.annealing)
    }
}

fn timed<T>(job: impl FnOnce() -> Result<T, rbm::Error>) -> Result<(f64, T)> {
    let start = Instant::now();
    let result = job()?;
    Ok((start.elapsed().as_secs_f64(), result))
}

/// The largest distance from σ(x W + c) in double precision, over a spread of rows.
fn largest_transform_error(model: &Model, features: &Table, hidden: &Table) -> f64 {
    let rbm = model.parameters();
    let mut largest = 0.0_f64;
    for row in (0..features.rows()).step_by(997) {
        let values = features.row(row);
        for (unit, found) in hidden.row(row).into_iter().enumerate() {
            let weights = rbm.features.weights[unit..].iter().step_by(rbm.hidden());
            let input = f64::from(rbm.hidden_bias[unit])
                + values.iter().zip(weights).map(|(&x, &w)| f64::from(x) * f64::from(w)).sum::<f64>();
            largest = largest.max((f64::from(found) - 1.0 / (1.0 + (-input).exp())).abs());
        }
    }
    largest
}
