//! A missing cell is a latent unit: Gibbs sweeps run over it while the observed cells are clamped.

use rbm_core::{Backend, BackendExt, Dataset, Draw, Form, Key, Output, Propagation, Rows};

use super::gibbs::{Chains, First, LabelUpdate, Sweep, Update};
use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::{Role, Visible};

/// The sweeps behind a single completion of a row.
const SWEEPS: u64 = 8;

/// Rows of features to hold chains at, with NaN where they are free.
pub(crate) struct Clamp<B: Backend> {
    pub cells: B::States,
}

impl<B: Backend> Clamp<B> {
    pub(crate) fn new(network: &Network<B>, rows: usize) -> Self {
        Self { cells: network.backend.states(rows, network.layer(Role::Features).width()) }
    }

    /// A sweep over the free features and the hidden units.
    pub(crate) fn sweep(&self, label: LabelUpdate) -> Sweep<'_, B> {
        Sweep { clamp: Some(self.cells.plain()), label, ..Sweep::starting_with(First::Hidden) }
    }

    /// Sets the chains' features to the cells, and the free ones to their base rates.
    fn start(&self, network: &Network<B>, chains: &mut Chains<B>) {
        let base_rates = Propagation::new(&[], network.base_bias(Role::Features), network.layer(Role::Features));
        let propagation = Propagation { clamp: Some(self.cells.plain()), ..base_rates };
        network.backend.propagate(&propagation, Output::Means(chains.visible.part_mut(Role::Features)));
    }

    /// Gives each row's free cells their mean-field values, which take no random numbers.
    pub(crate) fn fill_with_means(&self, network: &Network<B>, chains: &mut Chains<B>) -> Result<(), Error> {
        self.start(network, chains);
        let sweep = Sweep { hidden: Update::Mean, features: Update::Mean, ..self.sweep(LabelUpdate::Clamped) };
        (0..SWEEPS).try_for_each(|_| chains.sweep(network, &sweep, Key::new(0).rows_from(0)))
    }

    /// Draws one completion of each row.
    pub(crate) fn complete(
        &self,
        network: &Network<B>,
        chains: &mut Chains<B>,
        label: LabelUpdate,
        draw: Draw,
    ) -> Result<(), Error> {
        self.start(network, chains);
        (0..SWEEPS).try_for_each(|step| chains.sweep(network, &self.sweep(label), draw.child(step)))
    }
}

impl<B: Backend> Chains<B> {
    /// Sets the features to some rows of data, with one completion for those that need it.
    pub(crate) fn load(
        &mut self,
        network: &Network<B>,
        data: &Dataset,
        rows: &[usize],
        draw: Draw,
    ) -> Result<(), Error> {
        if !rows.iter().any(|&row| data.is_incomplete(row)) {
            network.gather(self.visible.part_mut(Role::Features), data, rows);
            return Ok(());
        }
        let mut clamp = Clamp::new(network, rows.len());
        network.backend.gather(&mut clamp.cells, Rows::new(data, rows));
        clamp.complete(network, self, LabelUpdate::GivenFeatures, draw)
    }

    /// [`Self::load`], and sets the labels: to those of the `data`, or if it has none to a draw.
    pub(crate) fn load_with_labels(
        &mut self,
        network: &Network<B>,
        data: &Visible<Dataset>,
        rows: &[usize],
        draw: Draw,
    ) -> Result<(), Error> {
        self.load(network, &data.features, rows, draw)?;
        match &data.label {
            Some(labels) => network.backend.gather(self.visible.part_mut(Role::Label), Rows::new(labels, rows)),
            None => self.visible.draw_label(network, draw.child(SWEEPS)),
        }
        Ok(())
    }
}
