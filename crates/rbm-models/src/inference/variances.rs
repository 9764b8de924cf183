//! The moments of the hidden units given some rows.

use rbm_core::kernels::{Conversion, LANES};
use rbm_core::{Backend, BackendExt, Dataset, Form, Key, Units};

use crate::error::Error;
use crate::model::network::Network;
use crate::sampling::gibbs::Chains;

impl<B: Backend> Network<B> {
    /// Γ′ and Γ″ of each hidden unit, row by row. Missing cells and any label are drawn.
    pub(crate) fn hidden_moments(&self, data: &Dataset, rows: &[usize], key: Key) -> Result<[Vec<f32>; 2], Error> {
        let backend = &*self.backend;
        let mut chains = Chains::new(self, rows.len());
        chains.load(self, data, rows, key.child(0).rows_from(0))?;
        chains.visible.draw_label(self, key.child(1).rows_from(0));
        let inputs = backend.download(chains.visible.sum_inputs(self).plain());

        let Units { layer, potential } = self.hidden_units();
        let potential = potential.map(|potential| backend.download(potential));
        let units = Units { layer, potential: potential.as_deref() };
        Ok([Conversion::Means, Conversion::Variances].map(|conversion| {
            let mut values = inputs.clone();
            for group in Vec::from_iter(values.chunks_mut(layer.width())).chunks_mut(LANES) {
                self.cpu().kernels().convert(group, units, 0..layer.width(), conversion);
            }
            values
        }))
    }

    /// ⟨Γ″⟩: the variance of each hidden unit given a row, as a mean over some rows.
    pub fn mean_variances(&self, data: &Dataset, rows: &[usize], key: Key) -> Result<Vec<f32>, Error> {
        let [_, variances] = self.hidden_moments(data, rows, key)?;
        let mean = |unit: usize| variances.iter().skip(unit).step_by(self.hidden()).sum::<f32>() / rows.len() as f32;
        Ok((0..self.hidden()).map(mean).collect())
    }
}
