//! How well a model fills cells that are hidden from it.

use rbm_core::{Backend, BackendExt, Combine, Dataset, Draw, Form, Key, Layer};

use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::Role;
use crate::sampling::clamped::Clamp;
use crate::sampling::gibbs::{Chains, LabelUpdate, Sweep, Update};

/// The share of a row's units that are hidden.
const HIDDEN_SHARE: f32 = 0.2;
/// The sweeps whose means make the filling.
const SWEEPS: u64 = 24;
/// So few sweeps cannot tell a smaller probability from this.
const LEAST_PROBABILITY: f32 = 1e-4;

impl<B: Backend> Network<B> {
    /// The squared error of each row when a fixed share of its units is hidden and filled again, with Gaussian
    /// columns in units of their spread. An ordinal unit adds −log p(its bin) instead. Unlike a reconstruction, this gains nothing from copying.
    pub(crate) fn filling_errors(&self, data: &Dataset, rows: &[usize]) -> Result<Vec<f32>, Error> {
        let backend = &*self.backend;
        let sigma = self.sigma().unwrap_or_else(|| vec![1.0; data.columns]);
        let workspace = |rows| (Clamp::new(self, rows), Chains::new(self, rows));
        self.map_rows(rows.len(), 1, workspace, |(clamp, chains), block, errors| {
            let draw = Key::new(0).rows_from(block.start);
            self.gather(&mut clamp.cells, data, &rows[block]);
            let truth = backend.download(clamp.cells.plain());
            backend.write(clamp.cells.plain_mut(), |cells| {
                cells
                    .rows_mut()
                    .enumerate()
                    .for_each(|(row, cells)| hide_units(cells, self.layer(Role::Features), draw.below(row)))
            });
            clamp.complete(self, chains, LabelUpdate::GivenFeatures, draw.child(0))?;
            let sweep = Sweep { features: Update::SampleAndMean, ..clamp.sweep(LabelUpdate::GivenFeatures) };
            let mut means = backend.zeros(errors.len(), data.columns);
            for step in 1..=SWEEPS {
                chains.sweep(self, &sweep, draw.child(step))?;
                backend.combine(&mut means, Combine::Add(1.0 / SWEEPS as f32), chains.visible_means().features.plain());
            }
            let mut means = backend.download(&means);
            for (error, (means, truth)) in
                errors.iter_mut().zip(means.chunks_mut(data.columns).zip(truth.chunks(data.columns)))
            {
                *error = 0.0;
                for states in self.architecture.ordinal.iter().filter(|states| states.end <= data.columns) {
                    let [found, wanted] = [&means[states.clone()], &truth[states.clone()]];
                    // This is 0 for a missing cell.
                    *error += (-self.cpu().kernels().dot(found, wanted).clamp(LEAST_PROBABILITY, 1.0).ln()).max(0.0);
                    means[states.clone()].fill(f32::NAN);
                }
                let gaps = means.iter().zip(truth).zip(&sigma).map(|((mean, truth), sigma)| (mean - truth) * sigma);
                *error += gaps.filter(|gap| !gap.is_nan()).map(|gap| gap * gap).sum::<f32>();
            }
            Ok(())
        })
    }
}

/// Sets a random [`HIDDEN_SHARE`] of the units of one row to NaN.
fn hide_units(cells: &mut [f32], layer: &Layer, draw: Draw) {
    for block in layer.blocks() {
        for column in
            block.columns.clone().filter(|&column| draw.row(0).uniform(block.first_of_unit(column)) < HIDDEN_SHARE)
        {
            cells[column] = f32::NAN;
        }
    }
}
