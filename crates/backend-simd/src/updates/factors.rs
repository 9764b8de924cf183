//! The factors of a gradient, sorted by how their left sides are best read.

use std::ops::Range;

use fearless_simd::Level;
use rbm_core::Factor;
use rbm_core::kernels::LANES;

use super::columns::Strips;
use super::gradient::Lefts;
use crate::forms::states::Left;
use crate::products::dense::{Dense, Layout};
use crate::simd::Simd;
use crate::storage::index::{Index, Indexed};
use crate::storage::line::{Line, PANEL_LINES};
use crate::storage::lists::{Entry, Lists};
use crate::storage::matrix::Matrix;
use crate::storage::panels::{PANEL, pack, panel_width};

/// About what it costs to start on a word of an index, since the end of its loop cannot be predicted.
const CYCLES_PER_WORD: usize = 12;

pub(crate) struct Factors<'a> {
    strips: Strips<'a>,
    /// The dense left sides, each with a bit for every column that it uses, if those are known.
    dense: Vec<(&'a Matrix, Vec<u64>)>,
    /// The listed left sides, each with its number of rows.
    listed: Vec<(&'a [Entry], usize)>,
    /// Every factor (indexed, then dense, then listed), each with the row at which its packed right side starts.
    packed: Vec<(&'a Factor<'a, Simd>, usize)>,
    packed_rows: usize,
}

impl<'a> Factors<'a> {
    pub(crate) fn new(factors: &'a [Factor<'a, Simd>]) -> Self {
        let mut sorted: Vec<_> = factors.iter().map(|factor| (cheapest_left(factor), factor)).collect();
        sorted.sort_by_key(|(left, _)| match left {
            Left::Indexed(left) => usize::from(left.index.binary()),
            Left::Dense(_) => 2,
            Left::Listed(_) => 3,
        });
        let strips = Strips::new(
            sorted.iter().map_while(|(left, _)| if let Left::Indexed(left) = left { Some(*left) } else { None }),
        );
        let mut dense = Vec::new();
        let mut listed = Vec::new();
        let mut packed = Vec::new();
        let mut packed_rows = strips.count * PANEL;
        for (place, (left, factor)) in sorted.into_iter().enumerate() {
            match left {
                Left::Indexed(_) => {
                    packed.push((factor, strips.factors[place].1));
                    continue;
                }
                Left::Dense(matrix) => {
                    dense.push((matrix, factor.left.index().map(Index::used_columns).unwrap_or_default()))
                }
                Left::Listed(entries) => listed.push((entries, factor.left.rows)),
            }
            packed.push((factor, packed_rows));
            packed_rows += factor.left.rows;
        }
        Self { strips, dense, listed, packed, packed_rows }
    }

    /// The left sides for some rows of the weights. `words` and `lists` are room for them.
    pub(crate) fn lefts<'b>(
        &'b self,
        level: Level,
        rows: &Range<usize>,
        words: &'b mut Vec<u64>,
        lists: &'b mut Vec<Lists>,
    ) -> Lefts<'b> {
        self.strips.index_columns(level, rows, words);
        lists.resize_with(lists.len().max(self.listed.len()), Lists::default);
        let listed = lists.iter_mut().zip(&self.listed).map(|(lists, &(entries, count))| {
            lists.by_listed_column(entries, rows.clone());
            (&*lists, count)
        });
        let dense = self.dense.iter().map(|(matrix, used)| Dense {
            matrix,
            layout: Layout::Columns { used },
            first: rows.start,
        });
        Lefts { rows: rows.clone(), strips: &self.strips, words, dense: dense.collect(), listed: listed.collect() }
    }

    /// Writes a panel of every right side, times `scale` and its weight.
    pub(crate) fn pack_rights(&self, level: Level, panel: usize, scale: f32, rights: &mut Vec<Line>) {
        rights.resize(rights.len().max(self.packed_rows * PANEL_LINES), Line::ZERO);
        for (Factor { weight, right, .. }, top) in &self.packed {
            pack(level, &mut rights[top * panel_width(right.columns, panel)..], right.matrix(), panel, scale * weight);
        }
    }
}

/// The cheapest form of a factor's left side. Indexed states count as dense if that costs less at this width.
fn cheapest_left<'a>(factor: &Factor<'a, Simd>) -> Left<'a> {
    let left @ Left::Indexed(Indexed { matrix, index, .. }) = factor.left.left() else { return factor.left.left() };
    let panels = factor.right.columns.div_ceil(PANEL);
    let lines = factor.right.columns.div_ceil(LANES);
    let words = index.nonzeros().min(matrix.columns * matrix.rows.div_ceil(PANEL));
    // In cycles for each vector. A narrow panel waits for its additions as if it were three lines wide.
    let sparse = if index.binary() { 1.0 } else { 1.25 };
    let dense = 0.55;
    let terms = (index.nonzeros() * lines.max(3 * panels)) as f64 * sparse;
    let pays =
        (CYCLES_PER_WORD * words * panels) as f64 + terms < (matrix.rows * matrix.columns * lines) as f64 * dense;
    if pays { left } else { Left::Dense(matrix) }
}
