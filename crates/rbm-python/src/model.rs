use std::path::PathBuf;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use rbm::{ByRow, CheckOptions, Column, Gibbs, ImputeOptions, LikelihoodOptions, Question, SampleOptions, Table, Unit};

use crate::calls::{brief, long, value_error, warn};
use crate::engine::Engine;
use crate::tables::{Answer, Cells, answer, weighted};

/// A job of fewer multiplications than this ends within about a second, even if its rows have missing cells.
const BRIEF_TERMS: usize = 1 << 23;

type Vector<'py, T> = Bound<'py, PyArray1<T>>;

/// A trained model.
#[pyclass(frozen, module = "rbm._native")]
pub struct Model(pub rbm::Model);

impl Model {
    /// Answers a question, and raises the notes on how the table was fitted as warnings.
    fn ask<'py>(&self, python: Python<'py>, cells: &Cells, question: Question) -> PyResult<Answer<'py>> {
        self.ask_with(python, cells, question, &[])
    }

    fn ask_with<'py>(
        &self,
        python: Python<'py>,
        cells: &Cells,
        question: Question,
        quantiles: &[f64],
    ) -> PyResult<Answer<'py>> {
        let table = cells.data(Some(self.0.schema()))?.features;
        let steps = match question {
            Question::Transform(gibbs) | Question::Reconstruct(gibbs) | Question::Chains(gibbs) => gibbs.steps,
            _ => 0,
        };
        let weights = self.0.parameters().layers().map(|layer| layer.features.weights.len()).sum();
        let terms = table.rows().saturating_mul(weights).saturating_mul(steps.max(1));
        let job = || {
            let query = self.0.query(&table, question)?.with_quantiles(quantiles)?;
            Ok((query.answer(0..table.rows())?, query.notes().to_vec()))
        };
        let (result, notes) = if terms < BRIEF_TERMS { brief(python, job) } else { long(python, job) }?;
        warn(python, &notes)?;
        answer(python, result)
    }

    fn columns_where(&self, holds: impl Fn(&Column) -> bool) -> Vec<usize> {
        let columns = self.0.schema().columns.iter().enumerate();
        columns.filter(|(_, column)| holds(column)).map(|(place, _)| place).collect()
    }
}

/// Raises the notes as warnings, and hands over the values.
fn by_row(python: Python<'_>, ByRow { values, notes }: ByRow) -> PyResult<Vector<'_, f64>> {
    warn(python, &notes)?;
    Ok(PyArray1::from_vec(python, values))
}

#[pymethods]
impl Model {
    #[new]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        rbm::Model::from_bytes(bytes).map(Self).map_err(value_error)
    }

    fn __getnewargs__(&self) -> (Vec<u8>,) {
        (self.0.to_bytes(),)
    }

    fn save(&self, python: Python, path: PathBuf) -> PyResult<()> {
        python.detach(|| self.0.save(path)).map_err(|cause| PyOSError::new_err(cause.to_string()))
    }

    /// A copy that runs on this engine.
    fn on(&self, engine: &Engine) -> Self {
        Self(self.0.clone().on(&engine.0))
    }

    /// The settings, the epochs and the held-out figures, as JSON.
    fn describe(&self) -> String {
        // Through text, so that 0.1 in single precision does not become 0.10000000149.
        let settings = serde_json::to_string(self.0.settings()).expect("settings are plain data");
        let history = self.0.history();
        let figures =
            serde_json::json!([history.epochs, history.held_out_fit, history.held_out_prediction]).to_string();
        format!("[{settings},{}", &figures[1..])
    }

    #[getter]
    fn names(&self) -> Option<&Vec<String>> {
        self.0.schema().names.as_ref()
    }

    #[getter]
    fn classes(&self) -> &Vec<String> {
        &self.0.schema().classes
    }

    /// For each column, whether it holds words.
    #[getter]
    fn worded(&self) -> Vec<bool> {
        self.0.schema().columns.iter().map(Column::takes_words).collect()
    }

    /// The columns that had no value in training, if `fit` was told of them.
    #[getter]
    fn empty_columns(&self) -> Vec<usize> {
        self.columns_where(|column| matches!(column.words(), Some([word]) if word.is_empty()))
    }

    /// The columns that take only the one word, or the one or two numbers besides 0 and 1, that training saw.
    #[getter]
    fn narrow_columns(&self) -> Vec<usize> {
        self.columns_where(|column| match column {
            Column::Constant(_) => true,
            Column::Pair(ends) => *ends != [0.0, 1.0],
            _ => matches!(column.words(), Some([_])),
        })
    }

    /// The centre and the spread of each column, unless the model takes its numbers unscaled.
    ///
    /// The spread is infinite where no number is too far out, since any unknown one counts as missing.
    fn scales<'py>(&self, python: Python<'py>) -> Option<[Vector<'py, f32>; 2]> {
        let schema = self.0.schema();
        let white = schema.white.unwrap_or(1.0);
        let scales = schema.columns.iter().map(|column| match *column {
            Column::Binary => (0.0, white),
            Column::Range { low, high } => (low * white, (high - low) * white),
            Column::Gaussian { mean, spread, .. } => (mean * white, spread * white),
            _ => (0.0, f32::INFINITY),
        });
        let (centres, spreads) = scales.unzip();
        let scaled = schema.is_standardized() || !schema.layer().has(Unit::Gaussian);
        scaled.then(|| [centres, spreads].map(|values| PyArray1::from_vec(python, values)))
    }

    /// The numbers of columns and of hidden units.
    #[getter]
    fn shape(&self) -> (usize, usize) {
        (self.0.schema().columns.len(), self.0.parameters().top().hidden())
    }

    /// The number of hidden units in each layer.
    #[getter]
    fn layers(&self) -> Vec<usize> {
        self.0.parameters().layers().map(rbm::Rbm::hidden).collect()
    }

    #[getter]
    fn is_stack(&self) -> bool {
        !self.0.parameters().stack.is_empty()
    }

    /// Whether every sample is 0 or 1.
    #[getter]
    fn is_binary(&self) -> bool {
        let schema = self.0.schema();
        schema.white == Some(1.0) && schema.columns.iter().all(|column| *column == Column::Binary)
    }

    #[getter]
    fn is_regressor(&self) -> bool {
        self.0.schema().target.is_some()
    }

    /// The numbers of its positions and the effective number of its sequences, if it was trained on an alignment.
    #[getter]
    fn alignment(&self) -> Option<(Vec<usize>, Option<f64>)> {
        let schema = self.0.schema();
        schema.origin.alignment.as_ref().map(|_| (schema.numbers(), self.0.history().effective_sequences))
    }

    fn export(&self, python: Python, path: PathBuf, spins: bool) -> PyResult<()> {
        python.detach(|| self.0.export(path, spins)).map_err(|cause| match cause {
            rbm::Error::Data(_) => PyOSError::new_err(cause.to_string()),
            _ => value_error(cause),
        })
    }

    /// W, b, c, and the parameters of the hidden units' potentials.
    fn parameters<'py>(&self, python: Python<'py>) -> [Vector<'py, f32>; 4] {
        let rbm = self.0.unscaled_parameters();
        [rbm.features.weights, rbm.features.bias, rbm.hidden_bias, rbm.hidden_potential.unwrap_or_default()]
            .map(|values| PyArray1::from_vec(python, values))
    }

    /// Each row's most probable class, as an index into the classes.
    fn predict<'py>(&self, python: Python<'py>, cells: Cells) -> PyResult<Answer<'py>> {
        self.ask(python, &cells, Question::Class)
    }

    /// Each row's mean, and then its quantiles.
    fn regress<'py>(&self, python: Python<'py>, cells: Cells, quantiles: Vec<f64>) -> PyResult<Answer<'py>> {
        self.ask_with(python, &cells, Question::Class, &quantiles)
    }

    fn probabilities<'py>(&self, python: Python<'py>, cells: Cells) -> PyResult<Answer<'py>> {
        self.ask(python, &cells, Question::Probabilities)
    }

    fn free_energies<'py>(&self, python: Python<'py>, cells: Cells) -> PyResult<Answer<'py>> {
        self.ask(python, &cells, Question::FreeEnergy)
    }

    fn transform<'py>(&self, python: Python<'py>, cells: Cells, layer: Option<usize>) -> PyResult<Answer<'py>> {
        self.ask(python, &cells, layer.map_or(Question::Transform(Gibbs::default()), Question::Layer))
    }

    fn reconstruct<'py>(&self, python: Python<'py>, cells: Cells, steps: usize, seed: u64) -> PyResult<Answer<'py>> {
        self.ask(python, &cells, Question::Reconstruct(Gibbs { steps, seed }))
    }

    fn gibbs<'py>(&self, python: Python<'py>, cells: Cells, steps: usize, seed: u64) -> PyResult<Answer<'py>> {
        self.ask(python, &cells, Question::Chains(Gibbs { steps, seed }))
    }

    fn pseudo_log_likelihoods<'py>(&self, python: Python<'py>, cells: Cells) -> PyResult<Option<Vector<'py, f64>>> {
        let table = cells.data(Some(self.0.schema()))?.features;
        long(python, || self.0.pseudo_log_likelihoods(&table))?.map(|found| by_row(python, found)).transpose()
    }

    fn log_likelihoods<'py>(
        &self,
        python: Python<'py>,
        cells: Cells,
        binarize: bool,
        runs: Option<usize>,
        steps: Option<usize>,
    ) -> PyResult<Vector<'py, f64>> {
        let table = cells.data(Some(self.0.schema()))?.features;
        let usual = LikelihoodOptions::default();
        let options = LikelihoodOptions {
            binarize,
            runs: runs.unwrap_or(usual.runs),
            steps: steps.unwrap_or(usual.steps),
            ..usual
        };
        by_row(python, long(python, || self.0.log_likelihoods(&table, options))?)
    }

    fn impute<'py>(&self, python: Python<'py>, cells: Cells, draw: bool, seed: u64) -> PyResult<Answer<'py>> {
        let data = cells.data(Some(self.0.schema()))?;
        let filled = long(python, || self.0.impute(&data, ImputeOptions { draw, seed }))?;
        warn(python, &filled.notes)?;
        answer(python, filled.features)
    }

    /// How samples compare with some rows, as JSON.
    fn check(
        &self,
        python: Python,
        cells: Cells,
        weights: Option<PyReadonlyArray1<f64>>,
        samples: usize,
        seed: u64,
    ) -> PyResult<String> {
        let data = weighted(cells.data(Some(self.0.schema()))?, weights)?;
        let check = long(python, || self.0.check(&data, CheckOptions { samples, seed }))?;
        warn(python, &check.notes)?;
        serde_json::to_string(&check).map_err(value_error)
    }

    /// Draws rows: their features and, in a classifier, each row's index into the classes.
    fn sample<'py>(
        &self,
        python: Python<'py>,
        count: usize,
        class: Option<&str>,
        given: Vec<(String, String)>,
        chains: (Option<usize>, Option<f32>),
        seed: u64,
    ) -> PyResult<(Answer<'py>, Option<Answer<'py>>)> {
        let (steps, temperature) = chains;
        let given: Vec<_> = given.iter().map(|(column, value)| (&**column, &**value)).collect();
        let data = long(python, || {
            self.0.sample(count, SampleOptions { class, given: &given, temperature, steps, means: false, seed })
        })?;
        let labels = data.labels.map(|labels| answer(python, Table::from_labels(&labels))).transpose()?;
        Ok((answer(python, data.features)?, labels))
    }
}
