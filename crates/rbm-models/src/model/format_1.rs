//! Migrates the files of release 0.1.0, whose models and checkpoints both have format 1.
//!
//! Their hidden units are binary, σ is among their metadata, and their checksums cover only the tensors.

use std::collections::HashMap;

use rbm_core::Unit;
use serde::Deserialize;
use serde_json::{Value, json};

use super::container::{Container, digest, float_tensor};
use super::parameters::Name;
use super::rbm::Rbm;

fn model_checksum(rbm: &Rbm) -> String {
    let of_parts = rbm.parts().flat_map(|part| [&part.weights, &part.bias].into_iter().chain(&part.base_bias));
    let of_clusters = rbm.clusters.iter().flat_map(|clusters| [&clusters.means, &clusters.sizes]);
    let tensors = of_parts.chain([&rbm.hidden_bias]).chain(of_clusters);
    format!("{:016x}", digest(tensors.map(|values| bytemuck::cast_slice(values))))
}

/// The logarithm whose exponential is exactly `sigma`, so that the model's answers do not change in any bit.
fn exact_logarithm(sigma: f32) -> f32 {
    let nearest = sigma.ln();
    [nearest, nearest.next_up(), nearest.next_down()].into_iter().find(|near| near.exp() == sigma).unwrap_or(nearest)
}

/// Verifies a model file, and gives `rbm` the σ that it holds.
pub(crate) fn migrate_model(file: &Container, rbm: &mut Rbm) -> Result<(), String> {
    #[derive(Deserialize)]
    struct Header {
        checksum: String,
        /// A saved model has σ in its Gaussian columns.
        schema: Option<Schema>,
        /// The best model within a checkpoint has σ of every unit.
        noise: Option<Vec<f32>>,
    }
    #[derive(Deserialize)]
    struct Schema {
        columns: Vec<Value>,
    }
    let header: Header = file.header()?;
    if header.checksum != model_checksum(rbm) {
        return Err(file.wrong_checksum());
    }
    let mut sigma = header.noise.unwrap_or_else(|| vec![1.0; rbm.visible()]);
    let gaussians = rbm.features.layer.blocks().iter().filter(|block| block.unit == Unit::Gaussian);
    let columns = header.schema.iter().flat_map(|schema| &schema.columns);
    let stored = columns.filter_map(|column| column["gaussian"]["noise"].as_f64());
    for (unit, stored) in gaussians.flat_map(|block| block.columns.clone()).zip(stored) {
        sigma.get_mut(unit).into_iter().for_each(|sigma| *sigma = stored as f32);
    }
    if sigma.iter().any(|&sigma| sigma != 1.0) {
        rbm.log_sigma = Some(sigma.into_iter().map(exact_logarithm).collect());
    }
    rbm.check().map_err(|cause| file.format.damaged(cause))
}

/// The bytes by which a checkpoint knows the model that its run started from, given that model's `tensors`.
pub(crate) fn initial_model_bytes(rbm: &Rbm, tensors: Vec<(&str, Vec<usize>, &[f32])>) -> Vec<u8> {
    let tensors = tensors.into_iter().filter(|&(name, ..)| name != Name::LogSigma.tensor());
    let tensors = tensors.map(|(name, shape, values)| (name, float_tensor(shape, values)));
    let header = json!({ "format_version": 1, "units": rbm.features.layer, "checksum": model_checksum(rbm) });
    safetensors::serialize(tensors, Some(HashMap::from([("rbm".into(), header.to_string())]))).unwrap_or_default()
}

/// Verifies a checkpoint, and gives the names of its tensors, which are numbered in the order of the trainer's slots.
pub(crate) fn checkpoint_tensors(file: &Container, slots: usize, best: &str) -> Result<Vec<String>, String> {
    #[derive(Deserialize)]
    struct Header {
        contents: u64,
    }
    let names: Vec<String> = (0..slots).map(|place| place.to_string()).collect();
    let tensors: Vec<_> =
        names.iter().map(String::as_str).chain([best]).map(|name| file.bytes(name)).collect::<Result<_, _>>()?;
    if digest(tensors) == file.header::<Header>()?.contents { Ok(names) } else { Err(file.wrong_checksum()) }
}
