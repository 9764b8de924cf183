use std::ops::ControlFlow;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use rbm::{Column, Data, Epoch, FitOptions, Labels, Observer, Settings, VisibleUnits};

use crate::calls::{brief, long, value_error, warn};
use crate::engine::Engine;
use crate::model::Model;
use crate::names::settings_of;
use crate::tables::{Cells, weighted};

/// What one `partial_fit` hands to the next.
#[pyclass(module = "rbm._native")]
pub struct Memory(rbm::Memory);

#[pymethods]
impl Memory {
    #[new]
    #[pyo3(signature = (updates = 0, first_rows = 0, values = Vec::new(), summary = "{}"))]
    fn new(updates: u64, first_rows: usize, values: Vec<PyReadonlyArray1<f32>>, summary: &str) -> PyResult<Self> {
        let values = values.iter().map(|values| values.as_array().to_vec()).collect();
        Ok(Self(rbm::Memory {
            updates,
            first_rows,
            values,
            summary: serde_json::from_str(summary).map_err(value_error)?,
        }))
    }

    fn __getnewargs__<'py>(&self, python: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let values: Vec<_> = self.0.values.iter().map(|values| PyArray1::from_slice(python, values)).collect();
        let summary = serde_json::to_string(&self.0.summary).map_err(value_error)?;
        (self.0.updates, self.0.first_rows, values, summary).into_pyobject(python)
    }
}

/// Hands notes, and each epoch's figures as JSON, to Python functions.
struct Reporter {
    functions: Option<[Py<PyAny>; 2]>,
    failure: Option<PyErr>,
}

impl Reporter {
    fn call(&mut self, which: usize, text: impl FnOnce() -> String) {
        if let (Some(functions), None) = (&self.functions, &self.failure) {
            self.failure = Python::try_attach(|python| functions[which].call1(python, (text(),)).err()).flatten();
        }
    }
}

impl Observer for Reporter {
    fn note(&mut self, note: &str) {
        self.call(0, || note.into());
    }

    fn epoch(&mut self, epoch: &Epoch) -> ControlFlow<()> {
        self.call(1, || serde_json::to_string(epoch).expect("an epoch is plain data"));
        if self.failure.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

/// Marks columns that had no value as columns of words, with no words, so that a model and its file can tell them from
/// columns of 0.
fn mark_empty<'a>(mut data: Data<'a>, columns: &[usize], settings: &mut Settings) -> Result<Data<'a>, rbm::Error> {
    // Beside a column of words, intensities would be taken for measurements.
    if rbm::Model::schema_for(&data, settings)?.white.is_some() {
        settings.units.get_or_insert(VisibleUnits::Binary);
    }
    let no_words: &[String] = &[];
    data.features = columns.iter().fold(data.features, |table, &column| table.with_words(column, no_words));
    Ok(data)
}

/// The features; the classes and each row's place in them, or −1; and each row's weight.
type Rows<'py> = (Cells<'py>, Option<(Vec<String>, PyReadonlyArray1<'py, i64>)>, Option<PyReadonlyArray1<'py, f64>>);

/// Warns of the columns that a new model leaves out.
fn warn_of_text(python: Python, model: &rbm::Model) -> PyResult<()> {
    let schema = model.schema();
    let name = |place: usize| {
        schema.names.as_ref().map_or_else(|| (place + 1).to_string(), |names| format!("`{}`", names[place]))
    };
    let places = (0..schema.columns.len()).filter(|&place| schema.columns[place] == Column::Text);
    let note =
        |place| format!("X: column {} is free text or IDs, and is left out: a categorical type keeps it", name(place));
    warn(python, &Vec::from_iter(places.map(note)))
}

/// Trains a model. `recipe` is a JSON object of parameters.
#[pyfunction]
pub fn fit(
    python: Python,
    rows: Rows,
    recipe: &str,
    engine: &Engine,
    empty_columns: Vec<usize>,
    report: Option<[Py<PyAny>; 2]>,
) -> PyResult<Model> {
    let (cells, labels, weights) = rows;
    let mut data = cells.data(None)?;
    let mut settings = settings_of(recipe)?;
    if !empty_columns.is_empty() {
        data = brief(python, || mark_empty(data, &empty_columns, &mut settings))?;
    }
    if let Some((classes, codes)) = labels {
        let codes = codes.as_array().iter().map(|&code| u32::try_from(code).ok()).collect();
        data = data.with_labels(Labels::from_codes(classes, codes)).map_err(value_error)?;
    }
    let data = weighted(data, weights)?;
    let mut reporter = Reporter { functions: report, failure: None };
    let model = long(python, || {
        let observer: Option<&mut dyn Observer> = Some(&mut reporter);
        let options = FitOptions { engine: Some(&engine.0), observer, ..FitOptions::default() };
        rbm::Model::fit_with(&data, &settings, options)
    })?;
    warn_of_text(python, &model)?;
    warn(python, model.history().warning().as_slice())?;
    reporter.failure.map_or(Ok(Model(model)), Err)
}

/// Makes one update with all the rows as its batch, and gives the new model.
#[pyfunction]
pub fn update(
    python: Python,
    cells: Cells,
    recipe: &str,
    engine: &Engine,
    initial: Option<&Model>,
    memory: &mut Memory,
) -> PyResult<Model> {
    let initial = initial.map(|model| &model.0);
    let data = cells.data(initial.map(rbm::Model::schema))?;
    let settings = settings_of(recipe)?;
    if let Some(initial) = initial {
        // The warnings come first, so that one that is raised as an error leaves the estimator as it was.
        warn(python, &brief(python, || Ok(initial.schema().encode(&data.features)?.notes))?)?;
    }
    let model = long(python, || {
        let one_update = Some(&mut memory.0);
        let options = FitOptions { engine: Some(&engine.0), initial, one_update, ..FitOptions::default() };
        rbm::Model::fit_with(&data, &settings, options)
    })?;
    if initial.is_none() {
        warn_of_text(python, &model)?;
    }
    Ok(Model(model))
}
