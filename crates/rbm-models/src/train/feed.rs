//! Where the rows of a batch come from.

use rbm_core::{Backend, Cells, Dataset, Form, Scaling};

use super::Job;
use crate::network::FEATURES;

/// Labels as sparse one-hot rows, for a backend to gather.
struct OneHot {
    classes: usize,
    starts: Vec<usize>,
    columns: Vec<u32>,
    ones: Vec<f32>,
}

/// The training data, as a data set for each part of the network.
pub(super) struct Feed<'a, B: Backend> {
    features: Dataset<'a>,
    /// In place of the data's own, while the noise is learned.
    scaling: Option<Scaling>,
    labels: OneHot,
    /// For each part: the backend's own copy, if it keeps one.
    held: Vec<Option<B::Matrix>>,
}

impl<'a, B: Backend> Feed<'a, B> {
    pub(super) fn new(job: &Job<'a>) -> Self {
        let (mut starts, mut columns) = (vec![0], Vec::new());
        for label in job.examples.labels {
            columns.extend(label);
            starts.push(columns.len());
        }
        let labels = OneHot { classes: job.classes, starts, ones: vec![1.0; columns.len()], columns };
        Self { features: job.examples.features, scaling: None, labels, held: Vec::new() }
    }

    /// The features, then any labels.
    pub(super) fn parts(&self) -> impl Iterator<Item = Dataset<'_>> {
        let OneHot { classes, starts, columns, ones } = &self.labels;
        let labels = Dataset::new(Cells::Sparse { starts, columns, values: ones }, starts.len() - 1, *classes);
        let features = Dataset { scaling: self.scaling.as_ref().or(self.features.scaling), ..self.features };
        [features].into_iter().chain((*classes > 0).then_some(labels))
    }

    /// Readies it to [`Self::load`], with the features under another scaling if one is given.
    pub(super) fn open(mut self, backend: &B, scaling: Option<Scaling>) -> Self {
        self.scaling = scaling;
        self.held = self.parts().map(|data| backend.hold(&data)).collect();
        self
    }

    pub(super) fn has_missing_cells(&self, rows: &[usize]) -> bool {
        rows.iter().any(|&row| self.features.is_incomplete(row))
    }

    /// Writes some rows of the first parts, given those that come next. The features are divided by their `noise`, given as its logarithm.
    pub(super) fn load(
        &self,
        backend: &B,
        visible: &mut [B::States],
        [rows, next]: [&[usize]; 2],
        noise: Option<&B::Matrix>,
    ) {
        for ((states, data), held) in visible.iter_mut().zip(self.parts()).zip(&self.held) {
            match held {
                Some(held) => backend.select(states, held, rows),
                None => backend.gather_ahead(states, &data, rows, next),
            }
        }
        noise.inspect(|logarithms| backend.shrink_columns(visible[FEATURES].plain_mut(), logarithms));
    }
}
