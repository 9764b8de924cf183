//! The size and the kind of a job's data, which the defaults follow from.

use rbm_core::Unit;

/// Fewer units are no image.
const FEW_UNITS: usize = 64;
/// With so many, each pass through all the weights takes milliseconds.
const MANY_UNITS: usize = 5000;
pub(super) const COLUMNS_PER_ROW: usize = 10;
/// With fewer rows, those that a trial could hold out would show nothing.
pub(super) const FEWEST_ROWS_FOR_TRIAL: usize = 20;

/// What the defaults may know of a job.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    /// Training rows; in a classifier, those with a label.
    pub rows: usize,
    pub unlabelled_rows: usize,
    pub validation_rows: usize,
    /// Columns of states, and the units that they make up.
    pub visible: usize,
    pub units: usize,
    pub ordinal_units: usize,
    /// The weights that a hidden unit learns for them: one for each state, but for each ramp of an ordinal unit.
    pub inputs: usize,
    /// In an alignment, the effective number of sequences.
    pub sequences: Option<f32>,
    pub classes: usize,
    /// Whether the classes are the bins of a quantity.
    pub is_regression: bool,
    pub gaussian: bool,
    /// Whether there are Gaussian units whose noise may be learned.
    pub standardized: bool,
    /// The mean number of a row's states that are not zero.
    pub nonzeros: f32,
    /// The mean sum of their squares.
    pub square_norm: f32,
    /// The number and type of the hidden units of the model to start from.
    pub initial: Option<(usize, Unit)>,
    /// Whether that model is a stack to fine-tune.
    pub is_stack: bool,
    /// The number of its hidden layers, or 1 without it.
    pub layers: usize,
    /// The number of units in its widest hidden layer.
    pub widest: usize,
    /// Whether the rows are only the first batch of a stream, which never ends and so is never tilted.
    pub is_stream: bool,
}

impl Shape {
    /// The training rows, with a label or without.
    pub(super) fn all_rows(&self) -> usize {
        self.rows + self.unlabelled_rows
    }

    /// The epochs that suit batches of this size.
    pub(super) fn usual_epochs(&self, batch_size: usize) -> usize {
        let rows = self.all_rows();
        let rows_seen = match self.ordinal_units {
            1.. if self.classes == 0 => (200 * rows).clamp(400_000, 1_500_000),
            _ => (100 * rows).clamp(600_000, 1_500_000),
        };
        // A tiny table has few updates in an epoch, and needs more epochs to make up for them.
        let most = (8000 / self.rows.div_ceil(batch_size)).max(2000);
        rows_seen.div_ceil(self.rows.max(batch_size.min(32))).clamp(3, most)
    }

    pub(super) fn is_mostly_categorical(&self) -> bool {
        self.ordinal_units == 0 && self.visible > 4 * self.units
    }

    /// Whether it has a label, the columns of a table and not pixels or counts, and rows enough to choose a decay on.
    pub(super) fn is_labelled_table(&self) -> bool {
        let is_table = self.ordinal_units > 0 || self.is_regression || self.units < FEW_UNITS && !self.gaussian;
        is_table && self.classes > 0 && self.rows >= FEWEST_ROWS_FOR_TRIAL
    }

    /// The weakest default weight decay. The many weights of rare categories need one, however many rows there are.
    pub(super) fn least_decay(&self) -> f32 {
        if self.is_mostly_categorical() { 0.002 } else { 0.0 }
    }

    /// Whether it has thousands of dense columns, and ten or more for each row, as a table of gene expression has.
    pub(super) fn is_far_wider_than_long(&self) -> bool {
        self.units >= MANY_UNITS.max(COLUMNS_PER_ROW * self.all_rows()) && !self.is_wide_and_sparse() && !self.is_stream
    }

    /// Whether anything that touches every weight would cost far more than the data's own values.
    pub(super) fn is_wide_and_sparse(&self) -> bool {
        self.units >= MANY_UNITS && self.nonzeros < 0.02 * self.units as f32
    }
}
