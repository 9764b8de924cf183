//! A model's weights and fields as plain arrays, for other software.

use std::path::Path;

use rbm_core::Unit;
use rbm_data::{NamedArray, OutputFile, write_arrays};
use rbm_models::{Name, Rbm};

use crate::{Error, Model};

/// The array whose presence says that the others are for spins.
pub(crate) const SPINS: &str = "spins";

impl Model {
    /// The arrays that [`Self::export`] writes.
    fn arrays(&self, spins: bool) -> Result<Vec<NamedArray>, Error> {
        self.require_single_rbm("be exported")?;
        let layer = &self.parameters().features.layer;
        if spins && !layer.is_binary() {
            return Err(Error::Unsupported("spins need columns that are all binary".into()));
        }
        let rbm = Rbm { log_sigma: None, ..self.parameters().clone() };
        let rbm = if spins { rbm.to_spins() } else { rbm };
        let array = |name: Name| {
            let values = rbm.get(name)?.to_vec();
            let shape = match name {
                Name::Weights(_) | Name::HiddenPotential => vec![values.len() / rbm.hidden(), rbm.hidden()],
                Name::Bias(_) | Name::HiddenBias | Name::LogSigma => vec![values.len()],
            };
            Some(NamedArray { name: name.tensor(), shape, values })
        };
        let mut arrays = Vec::from_iter(Name::ALL.into_iter().filter_map(array));
        let mut add = |name, values: Vec<f32>| arrays.push(NamedArray { name, shape: vec![values.len()], values });
        if spins {
            add(SPINS, vec![1.0]);
        }
        if layer.has(Unit::Categorical) {
            let states = |block: &rbm_core::Block| vec![(block.columns.len() / block.units()) as f32; block.units()];
            add("states", layer.blocks().iter().flat_map(states).collect());
        }
        if layer.has(Unit::Gaussian) {
            let (offsets, factors) = self.schema().axes(self.schema().white.unwrap_or(1.0)).unzip();
            add("offsets", offsets);
            add("factors", factors);
        }
        Ok(arrays)
    }

    /// Writes the parameters as an NPZ file, under the names that the model file has for them. With `spins`, they are those of
    /// the same distribution with binary units of −1 and 1.
    pub fn export(&self, path: impl AsRef<Path>, spins: bool) -> Result<(), Error> {
        let arrays = self.arrays(spins)?;
        Ok(OutputFile::new(path)?.write(|to| write_arrays(&arrays, to))?)
    }
}
