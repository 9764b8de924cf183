use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A type of unit. `I` below is its input, bias included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unit {
    /// 0 or 1, with mean σ(I).
    Binary,
    /// A real number with mean I and variance 1. Its own energy is x²/2.
    Gaussian,
    /// One-hot over the columns of its block, with mean softmax(I).
    Categorical,
}

/// Adjacent columns of one unit type. A categorical block is a single unit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// The type of the units.
    pub unit: Unit,
    /// Their columns in the layer.
    pub columns: Range<usize>,
}

impl Block {
    /// The number of units in it.
    pub fn units(&self) -> usize {
        if self.unit == Unit::Categorical { 1 } else { self.columns.len() }
    }
}

/// The blocks that make up a layer, left to right.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
