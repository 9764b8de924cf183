//! The model file: safetensors, with one JSON object under the metadata key `rbm`.

use rbm_core::{Layer, Unit};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::container::{Container, Format, float_tensor};
use super::format_1;
use super::parameters::{Architecture, Name, Role, Visible};
use super::rbm::{Clusters, Rbm};
use crate::error::Error;

static FORMAT: Format = Format { name: "model file", key: "rbm", version: 2 };

const CLUSTER_MEANS: &str = "cluster_means";
const CLUSTER_SIZES: &str = "cluster_sizes";

fn base_bias_tensor(role: Role) -> &'static str {
    match role {
        Role::Features => "visible_base_bias",
        Role::Label => "label_base_bias",
    }
}

#[derive(Serialize, Deserialize)]
struct Header<T> {
    units: Layer,
    /// Format 1 has none.
    hidden_units: Option<Unit>,
    #[serde(flatten)]
    about: T,
}

/// Every tensor of a model, with its name and shape.
pub(crate) fn tensors(rbm: &Rbm) -> Vec<(&'static str, Vec<usize>, &[f32])> {
    let architecture = rbm.architecture();
    let parameter = |name: Name| Some((name.tensor(), architecture.shape(name)?, rbm.get(name)?));
    let mut tensors: Vec<_> = Name::ALL.into_iter().filter_map(parameter).collect();
    for (role, &part) in rbm.by_role().iter() {
        tensors.extend(part.base_bias.as_deref().map(|bias| (base_bias_tensor(role), vec![bias.len()], bias)));
    }
    if let Some(Clusters { means, sizes }) = &rbm.clusters {
        tensors.push((CLUSTER_MEANS, vec![sizes.len(), rbm.visible() + rbm.classes()], means));
        tensors.push((CLUSTER_SIZES, vec![sizes.len()], sizes));
    }
    tensors
}

/// The bytes of a model file. The fields of `about` join its metadata.
pub fn encode(rbm: &Rbm, about: &impl Serialize) -> Vec<u8> {
    let header = Header { units: rbm.features.layer.clone(), hidden_units: Some(rbm.hidden_unit), about };
    let tensors = tensors(rbm).into_iter().map(|(name, shape, values)| (name.into(), float_tensor(shape, values)));
    FORMAT.write(&header, tensors.collect())
}

/// Reads what [`encode`] wrote, in this release or an earlier one.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<(Rbm, T), Error> {
    let read = || {
        let file = FORMAT.open(bytes)?;
        let header: Header<T> = file.header()?;
        let mut rbm = read_tensors(&file, header.units, header.hidden_units.unwrap_or(Unit::Binary))?;
        rbm.check().map_err(|cause| FORMAT.damaged(cause))?;
        match file.version {
            1 => format_1::migrate_model(&file, &mut rbm)?,
            _ => file.verify()?,
        }
        Ok((rbm, header.about))
    };
    read().map_err(Error::ModelFile)
}

fn read_tensors(file: &Container, features: Layer, hidden_unit: Unit) -> Result<Rbm, String> {
    let length = |name: Name| file.length(name.tensor());
    let label = length(Name::Bias(Role::Label)).map(|classes| Layer::new(Unit::Categorical, classes));
    let architecture = Architecture {
        visible: Visible { features, label },
        hidden: Layer::new(hidden_unit, length(Name::HiddenBias).unwrap_or(0)),
        has_sigma: length(Name::LogSigma).is_some(),
        ordinal: Vec::new(),
    };
    let mut rbm = Rbm::try_from_fn(&architecture, |name, shape| file.floats(name.tensor(), shape))?;
    for (role, layer) in architecture.visible.iter() {
        if let Some((_, part)) = file.length(base_bias_tensor(role)).zip(rbm.part_mut(role)) {
            part.base_bias = Some(file.floats(base_bias_tensor(role), &[layer.width()])?);
        }
    }
    if let Some(count) = file.length(CLUSTER_SIZES) {
        let means = file.floats(CLUSTER_MEANS, &[count, rbm.visible() + rbm.classes()])?;
        rbm.clusters = Some(Clusters { means, sizes: file.floats(CLUSTER_SIZES, &[count])? });
    }
    Ok(rbm)
}

/// The error for a model file whose contents contradict themselves.
pub fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::ModelFile(FORMAT.damaged(cause))
}
