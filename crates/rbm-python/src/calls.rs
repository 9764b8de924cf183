//! Runs Rust for Python: without the GIL, and until Ctrl-C.

use std::ffi::CString;
use std::fmt::Display;
use std::panic::resume_unwind;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use pyo3::exceptions::{PyUserWarning, PyValueError};
use pyo3::prelude::*;
use rbm::Stop;

use crate::names::python_error;

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

pub fn value_error(cause: impl Display) -> PyErr {
    PyValueError::new_err(cause.to_string())
}

pub fn warn(python: Python, notes: &[String]) -> PyResult<()> {
    let category = python.get_type::<PyUserWarning>();
    notes.iter().try_for_each(|note| PyErr::warn(python, &category, &CString::new(note.replace('\0', " "))?, 3))
}

/// Runs a job that is too short to be worth interrupting.
pub fn brief<R: Send>(python: Python, job: impl FnOnce() -> Result<R, rbm::Error> + Send) -> PyResult<R> {
    python.detach(job).map_err(python_error)
}

/// Runs a job on a thread of its own, since only this one hears of signals.
pub fn long<R: Send>(python: Python, job: impl FnOnce() -> Result<R, rbm::Error> + Send) -> PyResult<R> {
    python.detach(|| {
        let stop = Stop::default();
        let (running, ended) = channel::<()>();
        std::thread::scope(|scope| {
            let worker = std::thread::Builder::new().spawn_scoped(scope, || {
                let _running = running;
                stop.run(job)
            })?;
            while ended.recv_timeout(SIGNAL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                // An interpreter that is shutting down has no signals to give.
                Python::try_attach(|python| python.check_signals()).transpose().inspect_err(|_| stop.request())?;
            }
            worker.join().unwrap_or_else(|panic| resume_unwind(panic)).map_err(python_error)
        })
    })
}
