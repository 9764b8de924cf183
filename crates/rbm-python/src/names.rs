//! The names of the estimators' parameters, for the keys of a recipe.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rbm::Settings;

/// The parameters that have scikit-learn's name, each with its key. The others have `_` for the key's `-`.
const RENAMED: [(&str, &str); 3] = [("n_components", "hidden"), ("n_iter", "epochs"), ("random_state", "seed")];

/// Reads a JSON object of parameters.
pub fn settings_of(parameters: &str) -> PyResult<Settings> {
    let parameters: serde_json::Map<_, _> = serde_json::from_str(parameters).expect("the package writes JSON");
    let key =
        |name: String| RENAMED.iter().find(|pair| pair.0 == name).map_or(name.replace('_', "-"), |pair| pair.1.into());
    let recipe: serde_json::Map<_, _> = parameters.into_iter().map(|(name, value)| (key(name), value)).collect();
    Settings::from_json(&serde_json::Value::Object(recipe).to_string()).map_err(|error| python_error(error.into()))
}

/// A `ValueError` in which each setting has its parameter's name.
pub fn python_error(error: rbm::Error) -> PyErr {
    let parameter =
        |key: &str| RENAMED.iter().find(|pair| pair.1 == key).map_or(key.replace('-', "_"), |pair| pair.0.into());
    PyValueError::new_err(error.about_settings().map_or_else(|| error.to_string(), |error| error.spelled(parameter)))
}
