//! Values that one update hands to the next.

use rbm_core::{Backend, BackendExt, View};

use super::team::{Share, Team};
use crate::model::network::{AnyForm, Stored};

/// A matrix that outlives an update.
pub(super) struct Slot<'a, B: Backend> {
    /// Its name in a checkpoint.
    pub name: String,
    /// Whether it is a parameter of the model itself.
    pub is_model: bool,
    form: &'a mut dyn AnyForm<B::Matrix>,
    /// For chains, this worker's share. Their values are those of all, so that any team can go on from them.
    share: Option<Share>,
}

impl<'a, B: Backend> Slot<'a, B> {
    /// A matrix that every worker has the whole of.
    pub(super) fn new(name: String, form: &'a mut dyn AnyForm<B::Matrix>) -> Self {
        Self { name, is_model: false, form, share: None }
    }

    pub(super) fn of_chains(name: String, states: &'a mut B::States, share: Share) -> Self {
        Self { share: Some(share), ..Self::new(name, states) }
    }

    /// The value of a parameter, which `is_model` or not, and then whatever is remembered about it.
    pub(super) fn of_parameter(name: &str, parameter: &'a mut Stored<B>, is_model: bool) -> Vec<Self> {
        let parts = parameter.parts_mut();
        let others = [("velocity", parts.velocity), ("square", parts.square), ("mean", parts.mean)];
        let others = others.into_iter().filter_map(|(part, form)| Some(Self::new(format!("{name}.{part}"), form?)));
        [Self { is_model, ..Self::new(name.into(), parts.value) }].into_iter().chain(others).collect()
    }

    /// Which of its rows this worker holds, and their width.
    fn layout(&self, backend: &B) -> (Share, usize) {
        let (rows, columns) = backend.shape(self.form.matrix());
        (self.share.clone().unwrap_or(Share { own: 0..rows, all: rows }), columns)
    }

    pub(super) fn len(&self, backend: &B) -> usize {
        let (share, columns) = self.layout(backend);
        share.all * columns
    }

    /// The whole team must ask at once.
    pub(super) fn get(&self, backend: &B, team: Team) -> Vec<f32> {
        let own = backend.download(self.form.matrix());
        if self.share.is_none() {
            return own;
        }
        let (share, columns) = self.layout(backend);
        let mut all = vec![0.0; share.all * columns];
        all[share.own.start * columns..][..own.len()].copy_from_slice(&own);
        team.sum(&mut all);
        all
    }

    /// Takes as many values as [`Self::len`] says.
    pub(super) fn set(self, backend: &B, values: &[f32]) {
        let (Share { own, .. }, columns) = self.layout(backend);
        self.form.replace(backend.upload(View::new(
            &values[own.start * columns..own.end * columns],
            own.len(),
            columns,
        )));
    }
}
