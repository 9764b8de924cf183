//! The model file: safetensors, with one JSON object under the metadata key `rbm`.

use std::collections::HashMap;

use rbm_core::{Layer, Unit};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Clusters, Error, Part, Rbm};

/// The version of the format that this release writes.
const FORMAT_VERSION: u64 = 1;

const METADATA_KEY: &str = "rbm";
const HIDDEN_BIAS: &str = "hidden_bias";
const CLUSTER_MEANS: &str = "cluster_means";
const CLUSTER_SIZES: &str = "cluster_sizes";
/// The names of the weights, the bias and the base bias, of the features and then of the label.
const PART_TENSORS: [[&str; 3]; 2] =
    [["weights", "visible_bias", "visible_base_bias"], ["label_weights", "label_bias", "label_base_bias"]];

#[derive(Serialize, Deserialize)]
struct Header<T> {
    format_version: u64,
    units: Layer,
    /// A hash of the tensors' bytes, in hexadecimal.
    checksum: String,
    #[serde(flatten)]
    about: T,
}

fn checksum(rbm: &Rbm) -> String {
    let of_parts = rbm.parts().flat_map(|part| [&part.weights, &part.bias].into_iter().chain(&part.base_bias));
    let of_clusters = rbm.clusters.iter().flat_map(|clusters| [&clusters.means, &clusters.sizes]);
    format!(
        "{:016x}",
        digest(of_parts.chain([&rbm.hidden_bias]).chain(of_clusters).map(|values| bytemuck::cast_slice(values)))
    )
}

/// XXH3 of some bytes, end to end.
pub(crate) fn digest<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> u64 {
    let mut hash = xxhash_rust::xxh3::Xxh3::new();
    pieces.for_each(|bytes| hash.update(bytes));
    hash.digest()
}

/// The bytes of a model file. The fields of `about` join its metadata.
pub fn encode(rbm: &Rbm, about: &impl Serialize) -> Vec<u8> {
    fn tensor(shape: Vec<usize>, values: &[f32]) -> TensorView<'_> {
        TensorView::new(Dtype::F32, shape, bytemuck::cast_slice(values)).expect("the shapes of a model fit")
    }
    const { assert!(cfg!(target_endian = "little"), "safetensors are little-endian") };
    let mut tensors = vec![(HIDDEN_BIAS, tensor(vec![rbm.hidden()], &rbm.hidden_bias))];
    for (part, [weights, bias, base_bias]) in rbm.parts().zip(PART_TENSORS) {
        let units = part.layer.width();
        tensors.extend([
            (weights, tensor(vec![units, rbm.hidden()], &part.weights)),
            (bias, tensor(vec![units], &part.bias)),
        ]);
        tensors.extend(part.base_bias.as_ref().map(|values| (base_bias, tensor(vec![units], values))));
    }
    if let Some(Clusters { means, sizes }) = &rbm.clusters {
        tensors.push((CLUSTER_MEANS, tensor(vec![sizes.len(), rbm.visible() + rbm.classes()], means)));
        tensors.push((CLUSTER_SIZES, tensor(vec![sizes.len()], sizes)));
    }
    let header =
        Header { format_version: FORMAT_VERSION, units: rbm.features.layer.clone(), checksum: checksum(rbm), about };
    let metadata =
        HashMap::from([(METADATA_KEY.to_owned(), serde_json::to_string(&header).expect("metadata is plain data"))]);
    safetensors::serialize(tensors, Some(metadata)).expect("the tensors are whole")
}

/// Why a file's metadata cannot be used.
pub(crate) enum BadHeader {
    Unreadable(safetensors::SafeTensorError),
    Foreign,
    Newer(u64),
    Damaged(serde_json::Error),
}

impl BadHeader {
    pub(crate) fn describe(&self, kind: &str) -> String {
        match self {
            Self::Unreadable(cause) => format!("not a {kind}, or one that is cut short ({cause})"),
            Self::Foreign => format!("a safetensors file, but not a {kind} of rbm"),
            Self::Newer(version) => {
                format!("the {kind} has format {version}, which is newer than this release: upgrade rbm")
            }
            Self::Damaged(cause) => format!("the {kind} is damaged: {cause}"),
        }
    }
}

/// Reads the JSON object under `key`. Its version is checked first, since a newer one may have other fields.
pub(crate) fn read_header<T: DeserializeOwned>(bytes: &[u8], key: &str, newest: u64) -> Result<T, BadHeader> {
    #[derive(Deserialize)]
    struct Version {
        format_version: u64,
    }
    let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(BadHeader::Unreadable)?;
    let json = metadata.metadata().as_ref().and_then(|entries| entries.get(key)).ok_or(BadHeader::Foreign)?;
    match serde_json::from_str::<Version>(json).map_err(BadHeader::Damaged)?.format_version {
        version if version > newest => Err(BadHeader::Newer(version)),
        _ => serde_json::from_str(json).map_err(BadHeader::Damaged),
    }
}

/// Reads what [`encode`] wrote.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<(Rbm, T), Error> {
    let header: Header<T> = read_header(bytes, METADATA_KEY, FORMAT_VERSION)
        .map_err(|cause| Error::ModelFile(cause.describe("model file")))?;
    let tensors = SafeTensors::deserialize(bytes).map_err(damaged)?;
    let length = |name| tensors.tensor(name).map(|tensor| tensor.data().len() / size_of::<f32>());
    let values = |name: &str, shape: &[usize]| match tensors.tensor(name).map_err(damaged)? {
        tensor if tensor.dtype() == Dtype::F32 && tensor.shape() == shape => {
            Ok(bytemuck::pod_collect_to_vec(tensor.data()))
        }
        _ => Err(damaged(format!("`{name}` is not an f32 tensor of shape {shape:?}"))),
    };
    let hidden = length(HIDDEN_BIAS).map_err(damaged)?;
    let part = |layer: Layer, [weights, bias, base_bias]: [&'static str; 3]| {
        let units = layer.width();
        let base_bias = length(base_bias).is_ok().then(|| values(base_bias, &[units])).transpose()?;
        Ok::<_, Error>(Part {
            layer,
            weights: values(weights, &[units, hidden])?,
            bias: values(bias, &[units])?,
            base_bias,
        })
    };
    let labels =
        length(PART_TENSORS[1][1]).ok().map(|classes| part(Layer::new(Unit::Categorical, classes), PART_TENSORS[1]));
    let mut rbm = Rbm {
        clusters: None,
        features: part(header.units, PART_TENSORS[0])?,
        labels: labels.transpose()?,
        hidden_bias: values(HIDDEN_BIAS, &[hidden])?,
    };
    if let Ok(count) = length(CLUSTER_SIZES) {
        let means = values(CLUSTER_MEANS, &[count, rbm.visible() + rbm.classes()])?;
        rbm.clusters = Some(Clusters { means, sizes: values(CLUSTER_SIZES, &[count])? });
    }
    rbm.check().map_err(damaged)?;
    if checksum(&rbm) != header.checksum {
        return Err(damaged("its weights do not match their checksum"));
    }
    Ok((rbm, header.about))
}

/// The error for a model file whose contents contradict themselves.
pub fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::ModelFile(format!("the model file is damaged: {cause}"))
}
