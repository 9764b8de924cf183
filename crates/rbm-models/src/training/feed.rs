//! Where the rows of a batch come from.

use rbm_core::{Backend, Dataset, Rows, Scaling};

use super::job::Job;
use crate::error::Error;
use crate::inference::passes::LayerMeans;
use crate::model::one_hot::OneHot;
use crate::model::parameters::{Role, Visible};

/// The training data, as a data set for each part of the visible layer.
pub(super) struct Feed<'a, B: Backend> {
    features: Dataset<'a>,
    /// In an upper layer of a stack, what the features are computed from.
    below: Option<&'a LayerMeans<'a, B>>,
    /// In place of the data's own, while σ is learned.
    scaling: Option<Scaling>,
    labels: Option<OneHot>,
    /// The backend's own copies of the stored rows, if it keeps any.
    held: Option<Visible<Option<B::Matrix>>>,
}

impl<'a, B: Backend> Feed<'a, B> {
    pub(super) fn new(job: &Job<'a>, below: Option<&'a LayerMeans<'a, B>>) -> Self {
        let labels = (job.classes > 0).then(|| OneHot::new(job.examples.labels.iter().copied(), job.classes));
        Self { features: job.examples.features, below, scaling: None, labels, held: None }
    }

    pub(super) fn parts(&self) -> Visible<Dataset<'_>> {
        let features = Dataset { scaling: self.scaling.as_ref().or(self.features.scaling), ..self.features };
        Visible { features, label: self.labels.as_ref().map(OneHot::dataset) }
    }

    /// The stored rows, which in a stack are those of its first layer.
    fn stored(&self) -> Visible<Dataset<'_>> {
        let parts = self.parts();
        Visible { features: self.below.map_or(parts.features, |below| below.data), ..parts }
    }

    /// Readies it for many batches, with the features under another scaling if one is given.
    pub(super) fn open(mut self, backend: &B, scaling: Option<Scaling>) -> Self {
        self.scaling = scaling;
        self.held = Some(self.stored().map(|_, data| backend.hold(data)));
        self
    }

    pub(super) fn has_missing_cells(&self, rows: &[usize]) -> bool {
        rows.iter().any(|&row| self.features.is_incomplete(row))
    }

    /// Room for so many rows in each of the layers below.
    pub(super) fn room_below(&self, rows: usize) -> Vec<B::States> {
        self.below.map_or(Vec::new(), |below| below.room(rows))
    }

    /// Writes one part of some rows, given the rows that come next.
    pub(super) fn load(&self, backend: &B, role: Role, states: &mut B::States, [numbers, next]: [&[usize]; 2]) {
        let held = self.held.as_ref().and_then(|held| held[role].as_ref());
        backend.gather(states, Rows { data: &self.stored()[role], numbers, next, held });
    }

    /// Writes the features of some rows, by way of their [`Self::room_below`].
    pub(super) fn load_features(
        &self,
        backend: &B,
        (states, room): (&mut B::States, &mut [B::States]),
        rows: [&[usize]; 2],
    ) -> Result<(), Error> {
        self.load(backend, Role::Features, room.first_mut().unwrap_or(states), rows);
        self.below.map_or(Ok(()), |below| below.pass_up(rows[0], room, states))
    }
}
