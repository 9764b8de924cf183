//! What model files and checkpoints share: safetensors with one JSON object, a version, and a checksum of it all.

use std::collections::HashMap;
use std::fmt::Display;

use rbm_core::pages;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

/// A longer object is a tensor of bytes instead, since safetensors refuses a header of over 100 MB.
const LONGEST_METADATA: usize = 32_000_000;

/// A kind of file.
pub(crate) struct Format {
    /// What messages call it.
    pub name: &'static str,
    /// The metadata key of its JSON object.
    pub key: &'static str,
    /// The version that this release writes.
    pub version: u64,
}

/// XXH3 of some bytes, end to end.
pub(crate) fn digest<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> u64 {
    let mut hash = Xxh3::new();
    pieces.into_iter().for_each(|bytes| hash.update(bytes));
    hash.digest()
}

pub(crate) fn float_tensor(shape: Vec<usize>, values: &[f32]) -> TensorView<'_> {
    const { assert!(cfg!(target_endian = "little"), "safetensors are little-endian") };
    TensorView::new(Dtype::F32, shape, bytemuck::cast_slice(values)).expect("the shape fits the values")
}

pub(crate) fn byte_tensor(bytes: &[u8]) -> TensorView<'_> {
    TensorView::new(Dtype::U8, vec![bytes.len()], bytes).expect("the shape fits the bytes")
}

/// The start of the JSON object: its version, and a checksum of the `rest` of it and of the tensors.
fn preamble(version: u64, rest: &str, tensors: &[(String, TensorView)]) -> String {
    let mut sorted: Vec<_> = tensors.iter().collect();
    sorted.sort_by_key(|(name, _)| name);
    let tensors = sorted.into_iter().flat_map(|(name, tensor)| [name.as_bytes(), tensor.data()]);
    let checksum = digest([rest.as_bytes()].into_iter().chain(tensors));
    format!(r#"{{"format_version":{version},"checksum":"{checksum:016x}","#)
}

impl Format {
    /// The bytes of a file with the fields of `header`, of which there is at least one.
    pub(crate) fn write(&self, header: &impl Serialize, tensors: Vec<(String, TensorView)>) -> Vec<u8> {
        let fields = serde_json::to_string(header).expect("a header is plain data");
        let json = preamble(self.version, &fields[1..], &tensors) + &fields[1..];
        let mut tensors: Vec<(String, TensorView)> = tensors;
        let metadata = if json.len() > LONGEST_METADATA {
            tensors.push((self.key.into(), byte_tensor(json.as_bytes())));
            format!(r#"{{"format_version":{}}}"#, self.version)
        } else {
            json.clone()
        };
        safetensors::serialize(tensors, Some(HashMap::from([(self.key.into(), metadata)])))
            .expect("the header is short")
    }

    /// Opens a file of this version or an older one. Its errors are whole messages.
    pub(crate) fn open<'a>(&'static self, bytes: &'a [u8]) -> Result<Container<'a>, String> {
        #[derive(Deserialize)]
        struct Version {
            format_version: u64,
        }
        let name = self.name;
        let unreadable = |cause| format!("not a {name}, or one that is cut short ({cause})");
        let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
        let json = metadata.metadata().as_ref().and_then(|entries| entries.get(self.key));
        let json = json.ok_or_else(|| format!("a safetensors file, but not a {name} of rbm"))?;
        let version = serde_json::from_str::<Version>(json).map_err(|cause| self.damaged(cause))?.format_version;
        if version > self.version {
            return Err(format!("the {name} has format {version}, which is newer than this release: upgrade rbm"));
        }
        let tensors = SafeTensors::deserialize(bytes).map_err(unreadable)?;
        let json = match tensors.tensor(self.key) {
            Ok(tensor) => str::from_utf8(tensor.data()).map_err(|cause| self.damaged(cause))?.to_owned(),
            Err(_) => json.clone(),
        };
        Ok(Container { format: self, version, json, tensors })
    }

    /// The message for a file whose contents contradict themselves.
    pub(crate) fn damaged(&self, cause: impl Display) -> String {
        format!("the {} is damaged: {cause}", self.name)
    }
}

/// An open file, whose checksum is yet to be verified.
pub(crate) struct Container<'a> {
    pub format: &'static Format,
    pub version: u64,
    json: String,
    tensors: SafeTensors<'a>,
}

impl<'a> Container<'a> {
    /// Some of the fields of the JSON object.
    pub(crate) fn header<T: DeserializeOwned>(&self) -> Result<T, String> {
        serde_json::from_str(&self.json).map_err(|cause| self.format.damaged(cause))
    }

    /// The number of values in a tensor, if the file has it.
    pub(crate) fn length(&self, name: &str) -> Option<usize> {
        self.tensors.tensor(name).ok().map(|tensor| tensor.shape().iter().product())
    }

    pub(crate) fn bytes(&self, name: &str) -> Result<&'a [u8], String> {
        Ok(self.tensors.tensor(name).map_err(|cause| self.format.damaged(cause))?.data())
    }

    pub(crate) fn floats(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>, String> {
        match self.tensors.tensor(name).map_err(|cause| self.format.damaged(cause))? {
            tensor if tensor.dtype() == Dtype::F32 && tensor.shape() == shape => {
                let mut values = pages::defaults(shape.iter().product());
                bytemuck::cast_slice_mut(&mut values).copy_from_slice(tensor.data());
                Ok(values)
            }
            _ => Err(self.format.damaged(format!("`{name}` is not an f32 tensor of shape {shape:?}"))),
        }
    }

    /// Fails unless the JSON object and the tensors are as they were written.
    pub(crate) fn verify(&self) -> Result<(), String> {
        let mut tensors = self.tensors.tensors();
        tensors.retain(|(name, _)| name != self.format.key);
        match self.json.split_at_checked(preamble(self.version, "", &[]).len()) {
            Some((start, rest)) if start == preamble(self.version, rest, &tensors) => Ok(()),
            _ => Err(self.wrong_checksum()),
        }
    }

    pub(crate) fn wrong_checksum(&self) -> String {
        self.format.damaged("its contents do not match their checksum")
    }
}
