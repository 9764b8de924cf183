use rbm_core::{Cells, Dataset};

/// Rows with at most one 1 each, in sparse form, for a backend to gather.
pub(crate) struct OneHot {
    classes: usize,
    starts: Vec<usize>,
    columns: Vec<u32>,
    ones: Vec<f32>,
}

impl OneHot {
    pub(crate) fn new(labels: impl Iterator<Item = Option<u32>>, classes: usize) -> Self {
        let mut starts = vec![0];
        let mut columns = Vec::new();
        for label in labels {
            columns.extend(label);
            starts.push(columns.len());
        }
        Self { classes, starts, ones: vec![1.0; columns.len()], columns }
    }

    pub(crate) fn dataset(&self) -> Dataset<'_> {
        let Self { classes, starts, columns, ones } = self;
        Dataset::new(Cells::Sparse { starts, columns, values: ones }, starts.len() - 1, *classes)
    }
}
