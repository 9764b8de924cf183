use std::ops::ControlFlow;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use rbm::{Data, Epoch, FitOptions, Labels, Observer, Settings};

use crate::calls::{long, value_error};
use crate::engine::Engine;
use crate::model::Model;
use crate::tables::Cells;

/// What one `partial_fit` hands to the next.
#[pyclass(module = "rbm._native")]
pub struct Memory(rbm::Memory);

#[pymethods]
impl Memory {
    #[new]
    #[pyo3(signature = (updates = 0, first_rows = 0, values = Vec::new()))]
    fn new(updates: u64, first_rows: usize, values: Vec<PyReadonlyArray1<f32>>) -> Self {
        Self(rbm::Memory {
            updates,
            first_rows,
            values: values.iter().map(|values| values.as_array().to_vec()).collect(),
        })
    }

    fn __getnewargs__<'py>(&self, python: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let values: Vec<_> = self.0.values.iter().map(|values| PyArray1::from_slice(python, values)).collect();
        (self.0.updates, self.0.first_rows, values).into_pyobject(python)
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

/// Trains a model. `recipe` is a JSON object, and `labels` are the classes and each row's place in them, or −1.
#[pyfunction]
#[pyo3(signature = (cells, recipe, engine, *, labels = None, report = None, initial = None, memory = None))]
pub fn fit(
    cells: Cells,
    recipe: &str,
    engine: &Bound<Engine>,
    labels: Option<(Vec<String>, PyReadonlyArray1<i64>)>,
    report: Option<[Py<PyAny>; 2]>,
    initial: Option<&Model>,
    mut memory: Option<PyRefMut<Memory>>,
) -> PyResult<Model> {
    let table = if initial.is_some() { cells.table() } else { cells.training_table() };
    let (mut data, settings) = (Data::from(table?), Settings::from_json(recipe).map_err(value_error)?);
    if let Some((classes, codes)) = labels {
        let codes = codes.as_array().iter().map(|&code| u32::try_from(code).ok()).collect();
        data = data.with_labels(Labels::from_codes(classes, codes)).map_err(value_error)?;
    }
    let (python, engine, mut reporter) = (engine.py(), &engine.get().0, Reporter { functions: report, failure: None });
    let (initial, one_update) = (initial.map(|model| &model.0), memory.as_mut().map(|memory| &mut memory.0));
    let model = long(python, || {
        let observer: Option<&mut dyn Observer> = Some(&mut reporter);
        let options = FitOptions { engine: Some(engine), observer, initial, one_update, ..FitOptions::default() };
        rbm::Model::fit_with(&data, &settings, options)
    })?;
    reporter.failure.map_or(Ok(Model(model)), Err)
}
