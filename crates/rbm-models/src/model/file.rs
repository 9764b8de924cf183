//! The model file: safetensors, with one JSON object under the metadata key `rbm`.

use rbm_core::{Layer, Unit};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::container::{Container, Format, float_tensor};
use super::format_1;
use super::parameters::{Architecture, Name, Role, Visible};
use super::rbm::{Clusters, Rbm};
use super::stack::{OUTPUT_PREFIX, decoder_prefix, layer_prefix};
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
    /// In a stack, the hidden units of the second layer and of those above it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    upper_units: Vec<Unit>,
    #[serde(flatten)]
    about: T,
}

/// Every tensor of one RBM, with its name and shape.
pub(crate) fn tensors(rbm: &Rbm) -> Vec<(&'static str, Vec<usize>, &[f32])> {
    let architecture = rbm.architecture();
    let parameter = |name: Name| Some((name.tensor(), architecture.shape(name)?, rbm.get(name)?));
    let mut tensors: Vec<_> = Name::ALL.into_iter().filter_map(parameter).collect();
    for (role, &part) in rbm.by_role().iter() {
        tensors.extend(part.base_bias.as_deref().map(|bias| (base_bias_tensor(role), vec![bias.len()], bias)));
    }
    if let Some(Clusters { means, sizes }) = &rbm.clusters {
        tensors.push((CLUSTER_MEANS, vec![sizes.len(), means.len() / sizes.len().max(1)], means));
        tensors.push((CLUSTER_SIZES, vec![sizes.len()], sizes));
    }
    tensors
}

/// The bytes of a model file. The fields of `about` join its metadata.
pub fn encode(rbm: &Rbm, about: &impl Serialize) -> Vec<u8> {
    let upper_units = rbm.stack.above.iter().map(|layer| layer.hidden_unit).collect();
    let header = Header { units: rbm.features.layer.clone(), hidden_units: Some(rbm.hidden_unit), upper_units, about };
    let members = [(String::new(), rbm)].into_iter().chain(rbm.stack.prefixes().into_iter().zip(rbm.stack.iter()));
    let tensors = members.flat_map(|(prefix, member)| {
        tensors(member)
            .into_iter()
            .map(move |(name, shape, values)| (format!("{prefix}{name}"), float_tensor(shape, values)))
    });
    FORMAT.write(&header, tensors.collect())
}

/// Reads what [`encode`] wrote, in this release or an earlier one.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<(Rbm, T), Error> {
    let read = || {
        let file = FORMAT.open(bytes)?;
        let header: Header<T> = file.header()?;
        let mut rbm = read_tensors(&file, "", header.units, header.hidden_units.unwrap_or(Unit::Binary))?;
        read_stack(&file, &mut rbm, &header.upper_units)?;
        rbm.check().map_err(|cause| FORMAT.damaged(cause))?;
        match file.version {
            1 => format_1::migrate_model(&file, &mut rbm)?,
            // No mutated input would get past the checksum.
            _ if cfg!(fuzzing) => {}
            _ => file.verify()?,
        }
        Ok((rbm, header.about))
    };
    read().map_err(Error::ModelFile)
}

fn read_stack(file: &Container, rbm: &mut Rbm, upper_units: &[Unit]) -> Result<(), String> {
    for (number, &unit) in (2..).zip(upper_units) {
        let layer = read_tensors(file, &layer_prefix(number), Layer::new(Unit::Binary, rbm.top().hidden()), unit)?;
        rbm.stack.above.push(layer);
    }
    let visible = |prefix: &str| file.length(&format!("{prefix}{}", Name::Bias(Role::Features).tensor()));
    if let Some(classes) = visible(OUTPUT_PREFIX) {
        let label = Layer::new(Unit::Categorical, classes);
        rbm.stack.output = Some(Box::new(read_tensors(file, OUTPUT_PREFIX, label, Unit::Binary)?));
    }
    if visible(&decoder_prefix(1)).is_some() {
        let mirror = |(number, layer): (usize, &Rbm)| {
            read_tensors(file, &decoder_prefix(number), layer.features.layer.clone(), layer.hidden_unit)
        };
        rbm.stack.decoder = (1..).zip(rbm.layers()).map(mirror).collect::<Result<_, _>>()?;
    }
    Ok(())
}

/// The RBM whose tensors' names start with `prefix`.
fn read_tensors(file: &Container, prefix: &str, features: Layer, hidden_unit: Unit) -> Result<Rbm, String> {
    let count = |name: &str| file.length(&format!("{prefix}{name}"));
    let floats = |name: &str, shape: &[usize]| file.floats(&format!("{prefix}{name}"), shape);
    let length = |name: Name| count(name.tensor());
    let label = length(Name::Bias(Role::Label)).map(|classes| Layer::new(Unit::Categorical, classes));
    let architecture = Architecture {
        visible: Visible { features, label },
        hidden: Layer::new(hidden_unit, length(Name::HiddenBias).unwrap_or(0)),
        has_sigma: length(Name::LogSigma).is_some(),
        ordinal: Vec::new(),
    };
    let mut rbm = Rbm::try_from_fn(&architecture, |name, shape| floats(name.tensor(), shape))?;
    for (role, layer) in architecture.visible.iter() {
        if let Some((_, part)) = count(base_bias_tensor(role)).zip(rbm.part_mut(role)) {
            part.base_bias = Some(floats(base_bias_tensor(role), &[layer.width()])?);
        }
    }
    if let Some(clusters) = count(CLUSTER_SIZES) {
        let means = floats(CLUSTER_MEANS, &[clusters, rbm.visible() + rbm.classes()])?;
        rbm.clusters = Some(Clusters { means, sizes: floats(CLUSTER_SIZES, &[clusters])? });
    }
    Ok(rbm)
}

/// The error for a model file whose contents contradict themselves.
pub fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::ModelFile(FORMAT.damaged(cause))
}
