use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::unit::{Support, Unit};

/// Adjacent columns of one unit type. A categorical block is a single unit.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    /// The type of the units.
    pub unit: Unit,
    /// The block's columns in the layer.
    pub columns: Range<usize>,
}

impl Block {
    /// The number of units in it.
    pub fn units(&self) -> usize {
        if self.unit == Unit::Categorical { 1 } else { self.columns.len() }
    }

    /// The first column of the unit that has this one.
    pub fn first_of_unit(&self, column: usize) -> usize {
        if self.unit == Unit::Categorical { self.columns.start } else { column }
    }
}

/// The blocks that make up a layer, left to right.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Vec<(Unit, usize)>", into = "Vec<(Unit, usize)>")]
pub struct Layer {
    blocks: Vec<Block>,
}

impl Layer {
    /// A layer of one block.
    pub fn new(unit: Unit, width: usize) -> Self {
        Self::from(vec![(unit, width)])
    }

    /// The number of columns.
    #[inline]
    pub fn width(&self) -> usize {
        self.blocks.last().map_or(0, |block| block.columns.end)
    }

    /// The number of units: a categorical block is one.
    pub fn units(&self) -> usize {
        self.blocks.iter().map(Block::units).sum()
    }

    /// The blocks, left to right.
    #[inline]
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// Whether any block is of this type.
    pub fn has(&self, unit: Unit) -> bool {
        self.blocks.iter().any(|block| block.unit == unit)
    }

    /// Whether every unit takes one of a few states.
    pub fn is_discrete(&self) -> bool {
        self.blocks.iter().all(|block| block.unit.support() != Support::Unbounded)
    }

    /// Whether every unit is binary.
    #[inline]
    pub fn is_binary(&self) -> bool {
        matches!(self.blocks[..], [] | [Block { unit: Unit::Binary, .. }])
    }

    /// The most parameters that the potential of any of its units has.
    pub fn parameters(&self) -> usize {
        self.blocks.iter().map(|block| block.unit.parameters()).max().unwrap_or(0)
    }

    /// The blocks that meet `columns`, cut to fit and counted from its start.
    pub(crate) fn within(&self, columns: Range<usize>) -> impl Iterator<Item = Block> {
        let Range { start, end } = columns;
        let first = self.blocks.partition_point(|block| block.columns.end <= start);
        self.blocks[first..].iter().take_while(move |block| block.columns.start < end).map(move |block| Block {
            unit: block.unit,
            columns: block.columns.start.max(start) - start..block.columns.end.min(end) - start,
        })
    }
}

/// A layer's units, with the parameters of their potentials in a matrix or a slice `M`.
#[derive(Debug)]
pub struct Units<'a, M: ?Sized> {
    /// The types of the units.
    pub layer: &'a Layer,
    /// One row of [`Layer::parameters`] × [`Layer::width`] values: the first parameter of every column, then the
    /// second, and so on. Without it all are zero, which gives the standard units.
    pub potential: Option<&'a M>,
}

impl<M: ?Sized> Clone for Units<'_, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M: ?Sized> Copy for Units<'_, M> {}

impl<'a, M: ?Sized> From<&'a Layer> for Units<'a, M> {
    /// The standard units of this layer.
    fn from(layer: &'a Layer) -> Self {
        Self { layer, potential: None }
    }
}

impl From<Vec<(Unit, usize)>> for Layer {
    /// Lays blocks of these widths side by side, joining neighbours where that changes nothing.
    fn from(widths: Vec<(Unit, usize)>) -> Self {
        let mut layer = Self::default();
        for (unit, width) in widths.into_iter().filter(|&(_, width)| width > 0) {
            let start = layer.width();
            let end = start.saturating_add(width);
            match layer.blocks.last_mut() {
                Some(last) if last.unit == unit && unit != Unit::Categorical => last.columns.end = end,
                _ => layer.blocks.push(Block { unit, columns: start..end }),
            }
        }
        layer
    }
}

impl From<Layer> for Vec<(Unit, usize)> {
    fn from(layer: Layer) -> Self {
        layer.blocks.into_iter().map(|block| (block.unit, block.columns.len())).collect()
    }
}
