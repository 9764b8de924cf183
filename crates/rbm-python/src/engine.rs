use pyo3::prelude::*;

use crate::calls::value_error;

/// A backend with its threads.
#[pyclass(frozen, module = "rbm._native")]
pub struct Engine(pub rbm::Engine);

#[pymethods]
impl Engine {
    #[new]
    fn new(backend: Option<&str>, threads: usize) -> PyResult<Self> {
        rbm::Engine::new(backend, threads).map(Self).map_err(value_error)
    }

    #[staticmethod]
    fn backends() -> Vec<&'static str> {
        rbm::Engine::enabled().collect()
    }
}
