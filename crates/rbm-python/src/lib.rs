//! The native half of the Python package. It converts arguments, and calls the `rbm` crate.

mod calls;
mod engine;
mod model;
mod names;
mod sequences;
mod tables;
mod training;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        engine::Engine,
        model::Model,
        sequences::{contacts, mutations, plot_heat_maps, plot_logos},
        training::{Memory, fit, update},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const MOST_ORDINAL_COLUMNS: usize = rbm::MOST_ORDINAL_COLUMNS;
}
