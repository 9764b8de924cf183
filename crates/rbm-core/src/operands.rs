//! The arguments of [`Backend`]'s methods.

use crate::{Backend, Draw, Layer};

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

    /// Its transpose.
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

/// States that feed a layer, and the weights that they pass through.
pub struct Source<'a, B: Backend> {
    /// One row for each example or chain.
    pub states: &'a B::States,
    /// [visible, hidden].
    pub weights: &'a B::Weights,
    /// Which way they pass.
    pub direction: Direction,
}

/// A layer's input: β · (Σ sources + bias) + (1 − β) · base.
pub struct Propagation<'a, B: Backend> {
    /// What feeds the layer. There may be none, when `bias` is an input computed earlier.
    pub sources: &'a [Source<'a, B>],
    /// One row, or a row for each example.
    pub bias: &'a B::Matrix,
    /// The units that receive the input.
    pub layer: &'a Layer,
    /// The inverse temperature β.
    pub beta: f32,
    /// One row: the bias at β = 0. Zero if absent.
    pub base: Option<&'a B::Matrix>,
    /// Values that replace the means and samples, with NaN where a unit is free.
    pub clamp: Option<&'a B::Matrix>,
}

impl<'a, B: Backend> Propagation<'a, B> {
    /// At β = 1, with every unit free.
    pub fn new(sources: &'a [Source<'a, B>], bias: &'a B::Matrix, layer: &'a Layer) -> Self {
        Self { sources, bias, layer, beta: 1.0, base: None, clamp: None }
    }
}

/// What a propagation writes.
#[derive(Debug)]
pub enum Output<'a, S> {
    /// The inputs themselves.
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

/// One term of a weight gradient: `weight` · leftᵀ · right.
pub struct Factor<'a, B: Backend> {
    /// The term's weight, with any averaging over rows.
    pub weight: f32,
    /// [rows, visible].
    pub left: &'a B::States,
    /// [rows, hidden].
    pub right: &'a B::States,
}

/// The hidden inputs of a batch under each class: o_y = inputs + U_y.
#[derive(Debug)]
pub struct Classes<'a, M> {
    /// x W + c, [rows, hidden].
    pub inputs: &'a M,
    /// U, [classes, hidden].
    pub weights: &'a M,
}
