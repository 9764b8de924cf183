//! How well a model fills cells that are hidden from it.

use rbm_core::unit::Support;
use rbm_core::{Backend, BackendExt, Block, Dataset, Draw, Form, Key, Layer, Rows};

use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::Role;
use crate::sampling::clamped::Clamp;
use crate::sampling::gibbs::{Chains, LabelUpdate, Sweep, Update};

/// The share of a row's units that are hidden.
const HIDDEN_SHARE: f32 = 0.2;

impl<B: Backend> Network<B> {
    /// The squared error of each row when a fixed share of its units is hidden and filled again, with Gaussian
    /// columns in units of their spread. Unlike a reconstruction, this gains nothing from copying.
    pub(crate) fn filling_errors(&self, data: &Dataset, rows: &[usize]) -> Result<Vec<f32>, Error> {
        let backend = &*self.backend;
        let sigma = self.sigma().unwrap_or_else(|| vec![1.0; data.columns]);
        let workspace = |rows| (Clamp::new(self, rows), Chains::new(self, rows));
        self.map_rows(rows.len(), 1, workspace, |(clamp, chains), block, errors| {
            let draw = Key::new(0).rows_from(block.start);
            backend.gather(&mut clamp.cells, Rows::new(data, &rows[block]));
            let truth = backend.download(clamp.cells.plain());
            backend.write(clamp.cells.plain_mut(), |cells| {
                cells
                    .rows_mut()
                    .enumerate()
                    .for_each(|(row, cells)| hide_units(cells, self.layer(Role::Features), draw.below(row)))
            });
            clamp.complete(self, chains, LabelUpdate::GivenFeatures, draw.child(0))?;
            let last = Sweep { features: Update::Mean, ..clamp.sweep(LabelUpdate::GivenFeatures) };
            chains.sweep(self, &last, draw.child(1))?;
            let found = backend.download(chains.visible.states().features.plain());
            for (error, (found, truth)) in
                errors.iter_mut().zip(found.chunks(data.columns).zip(truth.chunks(data.columns)))
            {
                let squared = |unit: usize| ((found[unit] - truth[unit]) * sigma[unit]).powi(2);
                *error = (0..data.columns).filter(|&unit| !truth[unit].is_nan()).map(squared).sum();
            }
            Ok(())
        })
    }
}

/// Sets a random [`HIDDEN_SHARE`] of the units of one row to NaN.
fn hide_units(cells: &mut [f32], layer: &Layer, draw: Draw) {
    for Block { unit, columns } in layer.blocks() {
        let first_of_unit = |column: usize| if unit.support() == Support::OneHot { columns.start } else { column };
        for column in columns.clone().filter(|&column| draw.row(0).uniform(first_of_unit(column)) < HIDDEN_SHARE) {
            cells[column] = f32::NAN;
        }
    }
}
