//! The arguments of the methods of a [`Backend`](crate::Backend).

use crate::{Draw, Units};

/// What becomes of a destination's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    /// They are ignored, even if they are NaN.
    Replace,
    /// The result is added to them.
    Add,
}

impl Write {
    /// Replaces with the first term of a sum, and adds the others.
    pub fn term(index: usize) -> Self {
        if index == 0 { Self::Replace } else { Self::Add }
    }
}

/// A side of a matrix product.
#[derive(Debug)]
pub struct Operand<'a, M> {
    /// The matrix as it is stored.
    pub matrix: &'a M,
    /// Whether the product takes its transpose.
    pub transposed: bool,
}

impl<'a, M> Operand<'a, M> {
    /// The matrix as it is.
    pub fn plain(matrix: &'a M) -> Self {
        Self { matrix, transposed: false }
    }

    /// The transpose of a matrix, as an operand.
    pub fn transposed(matrix: &'a M) -> Self {
        Self { matrix, transposed: true }
    }
}

/// Which way states pass through weights of shape [visible, hidden].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Visible to hidden: states · W.
    Up,
    /// Hidden to visible: states · Wᵀ.
    Down,
}

/// What a propagation writes.
#[derive(Debug)]
pub enum Output<'a, S> {
    /// The inputs themselves, which no clamp changes.
    Inputs(&'a mut S),
    /// The units' means.
    Means(&'a mut S),
    /// A sample of the units.
    Samples(&'a mut S, Draw),
    /// The means, and a sample.
    Both {
        /// Receives the means.
        means: &'a mut S,
        /// Receives the sample.
        samples: &'a mut S,
        /// The random numbers.
        draw: Draw,
    },
}

/// What [`combine`](crate::Backend::combine) makes of each value of a destination and that of a source.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Combine {
    /// This multiple of the source, whatever the destination held.
    Replace(f32),
    /// The destination plus this multiple of the source.
    Add(f32),
    /// The source, unless that is NaN.
    Clamp,
    /// The larger of the two.
    Maximum,
    /// The smaller of the two.
    Minimum,
    /// The destination over e to the power of the source, which has one row.
    DivideByExp,
    /// The source times the sign of the destination, which is 0 at 0.
    TimesSign,
    /// The destination times this multiple of the source.
    Times(f32),
    /// The destination times s (1 − k s), for the source s and this k: the slope of a logistic unit whose mean, divided by k, is s.
    TimesSlope(f32),
}

/// What [`column_sums`](crate::Backend::column_sums) sums over the rows.
#[derive(Debug)]
pub enum ColumnTerm<'a, M> {
    /// The values of a matrix.
    Values(&'a M),
    /// The products of two matrices, value by value.
    Products(&'a M, &'a M),
    /// The squared differences of two matrices.
    SquaredDifferences(&'a M, &'a M),
    /// The derivatives of Γ at these inputs by the parameters of the units, laid out as [`Units::potential`] is.
    CumulantGradients(&'a M, Units<'a, M>),
}

/// What [`row_sums`](crate::Backend::row_sums) sums over the columns.
#[derive(Debug)]
pub enum RowTerm<'a, M> {
    /// The products of a matrix with one row, such as of states with their bias.
    Products(&'a M, &'a M),
    /// The cumulant generating function Γ of each unit, at `beta` times its input.
    Cumulants {
        /// The inputs.
        inputs: &'a M,
        /// The units that receive them.
        units: Units<'a, M>,
        /// The inverse temperature.
        beta: f32,
    },
    /// The potential U of each unit, at these states.
    Potentials(&'a M, Units<'a, M>),
}

/// The hidden inputs of a batch under each class: o_y = inputs + U_y.
#[derive(Debug)]
pub struct Classes<'a, M> {
    /// x W + c, [rows, hidden].
    pub inputs: &'a M,
    /// U, [classes, hidden].
    pub weights: &'a M,
    /// The hidden units, which are all of one type, and not categorical.
    pub units: Units<'a, M>,
}

/// What [`class_gradient`](crate::Backend::class_gradient) writes.
#[derive(Debug)]
pub struct ClassSums<'a, M> {
    /// The sum over the classes of coefficient · Γ′(o_y), [rows, hidden].
    pub by_row: &'a mut M,
    /// The sum over the rows of coefficient · Γ′(o_y), [classes, hidden].
    pub by_class: &'a mut M,
    /// The sum over both of coefficient · the derivatives of Γ(o_y) by the parameters of the units, laid out as
    /// [`Units::potential`] is.
    pub potential: Option<&'a mut M>,
}

/// How much work a backend likes to be given at once. No result depends on the number of threads, so neither do these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocking {
    /// The rows in a block of inference.
    pub rows: usize,
    /// The chains in a block of sampling or annealing, which goes through all its steps on one thread.
    pub chains: usize,
    /// About the most values in a matrix of such a block, which so has fewer rows or chains if a layer is very wide.
    pub values: usize,
    /// The most chains in a shard, if the long chains of training gain from running in shards that meet only at their
    /// last step.
    pub training_chains: Option<usize>,
}

impl Default for Blocking {
    /// Blocks that stay in a processor's cache.
    fn default() -> Self {
        Self { rows: 256, chains: 50, values: usize::MAX, training_chains: None }
    }
}

/// Why a device can do no more work, in one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceError(pub String);

impl std::fmt::Display for DeviceError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for DeviceError {}
