//! The weights of an alignment's rows.

use rbm_core::{Cpu, Key};
use rbm_data::{Data, Table};
use rbm_models::{Kinship, Reweight, Settings};

use crate::{Error, Model};

/// The identity of near copies, unless the user chooses another.
pub(crate) const USUAL_REWEIGHT: Reweight = Reweight::Identity(0.8);
/// The rows on which the hidden units' variances are measured.
const MEASURED_ROWS: usize = 2000;

/// That of a table's sequences, if the settings ask for it.
pub(crate) fn kinship(cpu: &Cpu, table: &Table, settings: &Settings) -> Result<Option<Kinship>, Error> {
    let Some(Reweight::Identity(identity)) = settings.reweight else { return Ok(None) };
    let code = |code: f32| if code.is_nan() { u8::MAX } else { code as u8 };
    let letters = Vec::from_iter((0..table.rows()).flat_map(|row| table.row(row)).map(code));
    Ok(Some(Kinship::new(cpu, &letters, table.columns(), identity)?))
}

/// Some rows, of which each is kept with a chance in proportion to its weight, and about `most` at most.
pub(crate) fn thinned(weights: &[f32], most: usize) -> Vec<usize> {
    let largest = weights.iter().copied().fold(weights.iter().sum::<f32>() / most as f32, f32::max);
    let chances = Key::new(0).rows_from(0);
    (0..weights.len()).filter(|&row| chances.row(row).uniform(0) * largest < weights[row]).collect()
}

impl Model {
    /// The weight of each sequence of an alignment, as training would give it.
    pub fn sequence_weights(&self, table: &Table) -> Result<Vec<f32>, Error> {
        let kinship = kinship(self.network()?.cpu(), table, self.settings())?;
        Ok(kinship.map_or_else(|| vec![1.0; table.rows()], |kinship| kinship.weights))
    }

    /// ⟨Γ″⟩ over some data, whose rows have these weights if there are any.
    pub(crate) fn mean_variances(&self, data: &Data, weights: &[f32]) -> Result<Vec<f32>, Error> {
        let even = vec![1.0; data.features.rows()];
        let rows = data.features.select(&thinned(if weights.is_empty() { &even } else { weights }, MEASURED_ROWS));
        let encoded = self.schema().encode(&rows)?;
        Ok(self.network()?.mean_variances(&encoded.dataset(), &crate::apply::all_rows(&rows), Key::new(0))?)
    }
}
