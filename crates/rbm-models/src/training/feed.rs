//! Where the rows of a batch come from.

use rbm_core::{Backend, Cells, Dataset, Rows, Scaling};

use super::job::Job;
use crate::model::one_hot::OneHot;
use crate::model::parameters::{Role, Visible};

/// The training data, as a data set for each part of the visible layer.
pub(super) struct Feed<'a, B: Backend> {
    features: Dataset<'a>,
    /// In place of the data's own, while σ is learned.
    scaling: Option<Scaling>,
    labels: Option<OneHot>,
    /// The backend's own copies, if it keeps any.
    held: Option<Visible<Option<B::Matrix>>>,
}

impl<'a, B: Backend> Feed<'a, B> {
    pub(super) fn new(job: &Job<'a>) -> Self {
        let labels = (job.classes > 0).then(|| OneHot::new(job.examples.labels.iter().copied(), job.classes));
        Self { features: job.examples.features, scaling: None, labels, held: None }
    }

    pub(super) fn parts(&self) -> Visible<Dataset<'_>> {
        let features = Dataset { scaling: self.scaling.as_ref().or(self.features.scaling), ..self.features };
        Visible { features, label: self.labels.as_ref().map(OneHot::dataset) }
    }

    /// Readies it for many batches, with the features under another scaling if one is given.
    pub(super) fn open(mut self, backend: &B, scaling: Option<Scaling>) -> Self {
        self.scaling = scaling;
        self.held = Some(
            self.parts()
                .map(|_, data| if matches!(data.cells, Cells::Computed(_)) { None } else { backend.hold(data) }),
        );
        self
    }

    pub(super) fn has_missing_cells(&self, rows: &[usize]) -> bool {
        rows.iter().any(|&row| self.features.is_incomplete(row))
    }

    /// Writes one part of some rows, given the rows that come next.
    pub(super) fn load(&self, backend: &B, role: Role, states: &mut B::States, [numbers, next]: [&[usize]; 2]) {
        let held = self.held.as_ref().and_then(|held| held[role].as_ref());
        let all = &self.parts()[role];
        let next = if matches!(all.cells, Cells::Computed(_)) { &[] } else { next };
        all.stored(numbers, |data, numbers| backend.gather(states, Rows { data, numbers, next, held }));
    }
}
