//! A backend from another crate trains a model.

use backend_minimal::Minimal;
use rbm::{Data, Engine, FitOptions, Labels, Model, Settings, Table};

#[test]
fn learns_exclusive_or() -> Result<(), rbm::Error> {
    let features = Table::from_bytes(vec![0, 0, 0, 1, 1, 0, 1, 1], 2)?;
    let data = Data::from(features).with_labels(Labels::new([0, 1, 1, 0]))?;
    let engine = Engine::custom(Minimal);
    let options = FitOptions { engine: Some(&engine), ..FitOptions::default() };
    let model = Model::fit_with(&data, &Settings::default(), options)?;
    assert_eq!(Some(model.predict(&data.features)?), data.labels);
    Ok(())
}
