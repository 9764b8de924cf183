//! The hidden means of rows of data, and what the rows are reconstructed as.

use rbm_core::{Backend, BackendExt, ColumnTerm, Combine, Dataset, Form, Key, Output, RowTerm, Write};

use super::completion::cap_probabilities;
use super::encoder::Encoder;
use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::Role;
use crate::sampling::gibbs::Chains;

impl<B: Backend> Network<B> {
    /// The mean of h given x, row after row, after `steps` Gibbs steps from each row.
    pub fn transform(&self, data: &Dataset, rows: &[usize], steps: usize, key: Key) -> Result<Vec<f32>, Error> {
        let width = self.hidden();
        let quick = || {
            self.map_rows(
                rows.len(),
                width,
                |rows| Encoder::new(self, rows),
                |encoder, block, results| {
                    encoder.encode(data, &rows[block], steps, key)?;
                    self.copy_out(encoder.chains.hidden.plain(), results, width, 0);
                    if self.classes() > 0 {
                        cap_probabilities(results, &self.architecture.hidden);
                    }
                    Ok(())
                },
            )
        };
        if steps > 0 {
            quick()
        } else {
            self.refined(data, rows, quick, |completion, row| row.copy_from_slice(&completion.hidden))
        }
    }

    /// The features after `steps` Gibbs steps from each row, row after row.
    pub fn gibbs(&self, data: &Dataset, rows: &[usize], steps: usize, key: Key) -> Result<Vec<f32>, Error> {
        self.map_rows(
            rows.len(),
            data.columns,
            |rows| Encoder::new(self, rows),
            |encoder, block, results| {
                encoder.run_chains(data, &rows[block], steps, key)?;
                self.copy_out(encoder.chains.visible.states().features.plain(), results, data.columns, 0);
                Ok(())
            },
        )
    }

    /// The mean of the features given [`Self::transform`], row after row.
    pub fn reconstruct(&self, data: &Dataset, rows: &[usize], steps: usize, key: Key) -> Result<Vec<f32>, Error> {
        if !self.stack.is_empty() {
            return self.reconstruct_by_stack(data, rows);
        }
        let write_means = |hidden: &B::States, means: &mut B::States, results: &mut [f32]| {
            self.down(Role::Features, hidden, 1.0, Output::Means(means));
            self.copy_out(B::States::plain(means), results, data.columns, 0);
        };
        let quick = || {
            self.map_rows(
                rows.len(),
                data.columns,
                |rows| Encoder::new(self, rows),
                |encoder, block, results| {
                    encoder.encode(data, &rows[block], steps, key)?;
                    let Chains { visible, hidden, .. } = &mut encoder.chains;
                    write_means(hidden, visible.part_mut(Role::Features), results);
                    Ok(())
                },
            )
        };
        if steps > 0 {
            return quick();
        }
        self.refined(data, rows, quick, |completion, row| {
            write_means(
                &self.backend.upload_row(&completion.hidden).into(),
                &mut self.backend.states(1, row.len()),
                row,
            )
        })
    }

    /// The squared distance of each row from its reconstruction. Missing cells are drawn first.
    ///
    /// A Gaussian column counts in units of its spread, whatever σ was learned for it.
    pub fn reconstruction_errors(&self, data: &Dataset, rows: &[usize]) -> Result<Vec<f32>, Error> {
        if !self.stack.is_empty() {
            return self.errors_of_stack(data, rows);
        }
        let backend = &*self.backend;
        let sigma = self.sigma();
        let workspace = |rows| (Encoder::new(self, rows), backend.states(rows, data.columns));
        self.map_rows(rows.len(), 1, workspace, |(encoder, means), block, errors| {
            encoder.encode(data, &rows[block], 0, Key::new(0))?;
            self.down(Role::Features, &encoder.chains.hidden, 1.0, Output::Means(means));
            let differences: &mut B::Matrix = means.plain_mut();
            backend.combine(differences, Combine::Add(-1.0), encoder.chains.visible.states().features.plain());
            backend.read(differences, |differences| {
                for (error, row) in errors.iter_mut().zip(differences.rows()) {
                    *error = match &sigma {
                        Some(sigma) => {
                            row.iter().zip(sigma).map(|(difference, sigma)| (difference * sigma).powi(2)).sum()
                        }
                        None => self.cpu().kernels().dot(row, row),
                    };
                }
            });
            Ok(())
        })
    }

    /// The mean of −log p(x | h) over one block of rows, where h is their hidden means and Gaussian columns count in units
    /// of their spread. At `beta` = 0 it is the loss of the base rates.
    pub(crate) fn reconstruction_loss(&self, data: &Dataset, rows: &[usize], beta: f32) -> Result<f64, Error> {
        let backend = &*self.backend;
        let mut encoder = Encoder::new(self, rows.len());
        encoder.encode(data, rows, 0, Key::new(0))?;
        let mut inputs = backend.states(rows.len(), data.columns);
        self.down(Role::Features, &encoder.chains.hidden, beta, Output::Inputs(&mut inputs));
        let inputs = inputs.plain();
        let states = encoder.chains.visible.states().features.plain();
        let units = self.layer(Role::Features).into();

        let mut by_row = backend.zeros(rows.len(), 1);
        let terms = [(1.0, RowTerm::Cumulants { inputs, units, beta: 1.0 }), (1.0, RowTerm::Potentials(states, units))];
        backend.row_sums(&mut by_row, Write::Add, &terms);
        let mut by_column = backend.zeros(1, data.columns);
        backend.column_sums(&mut by_column, Write::Add, &[(-1.0, ColumnTerm::Products(states, inputs))]);
        let total: f64 = [by_row, by_column].iter().flat_map(|sums| backend.download(sums)).map(f64::from).sum();
        let log_volume: f32 = self.sigma().into_iter().flatten().map(f32::ln).sum();
        Ok(total / rows.len() as f64 + f64::from(log_volume))
    }
}
