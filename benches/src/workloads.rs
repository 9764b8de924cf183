//! The workloads of `workloads.toml`, run through the public library.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use rbm::{
    Amount, Data, Engine, FitOptions, Gibbs, InitialBiases, Model, Negative, Objective, Optimizer, Sampler, Schedule,
    Settings, Split, Table, VisibleUnits, Workers,
};
use serde::Deserialize;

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
}

/// One entry of `workloads.toml`, which explains the fields.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
#[expect(missing_docs)]
pub struct Workload {
    pub name: String,
    pub task: Task,
    pub hidden: usize,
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
    /// Loads the workload's images as floats from 0 to 1, as the peers have them.
    pub fn load(&self, folder: &Path) -> Result<Data<'static>> {
        let data = Data::open(folder, Split::Train)?;
        let pixel = |&value: &f32| if self.thresholded { f32::from(value > 127.5) } else { value / 255.0 };
        // NumPy asks for huge pages too.
        let mut pixels = rbm_core::pages::with_room(data.features.rows() * data.features.columns());
        pixels.extend(data.features.to_floats().iter().map(pixel));
        let features = Table::from_floats(pixels, data.features.columns())?;
        let labels = data.labels.filter(|_| matches!(self.task, Task::Classify | Task::Predict));
        let mut data = Data::from(features);
        data.labels = labels;
        Ok(data)
    }

    /// The workload's training settings.
    pub fn settings(&self) -> Settings {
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
            steps: chains.then_some(self.steps.filter(|_| self.task != Task::Gibbs).unwrap_or(1)),
            negative: self.linear.then_some(Negative::Means),
            centered: chains.then_some(false),
            validation: Some(Amount::Count(0)),
            initial_scale: Some(0.01),
            initial_biases: Some(InitialBiases::Zero),
            ..Settings::default()
        }
    }

    /// The best time of several runs, each of which must give a right answer.
    pub fn seconds(&self, all: &Data, engine: &Engine, workers: Option<&dyn Workers>, repeats: usize) -> Result<f64> {
        let pixels = all.features.to_floats();
        // A fresh table for each run, so that none gains from what an earlier one found out about it.
        let first = |count: usize| {
            let rows: Vec<usize> = (0..count.min(all.features.rows())).collect();
            let mut data =
                Data::from(Table::from_floats(&pixels[..rows.len() * all.features.columns()], all.features.columns())?);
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
        let trained =
            if matches!(self.task, Task::Generative | Task::Classify) { Vec::new() } else { fit(all)?.to_bytes() };
        let mut best = f64::INFINITY;
        for _ in 0..repeats {
            let data = first(self.rows.unwrap_or(usize::MAX))?;
            let model = || Model::from_bytes(&trained).map(|model| model.on(engine));
            let (seconds, error) = match self.task {
                Task::Generative | Task::Classify => {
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
