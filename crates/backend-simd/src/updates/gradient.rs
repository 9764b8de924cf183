//! One panel of a weight gradient. A few rows are summed at a time and take their step at once, so that
//! its loads overlap the next sums.

use std::ops::Range;

use fearless_simd::{Level, f32x16, prelude::*};
use rbm_core::kernels::{LANES, Step};
use rbm_core::{Parameter, Write};

use super::columns::Strips;
use crate::products::dense::{Dense, MOST_ROWS, Target, add_products};
use crate::products::sparse::add_row_sum;
use crate::storage::line::{Line, accumulate, load_lines, put};
use crate::storage::lists::Lists;
use crate::storage::panels::{PANEL, blocks, by_width};
use crate::storage::prefetch::{self, Ahead};

/// Lines of slopes that are summed before they take their step: whole tiles at every width.
const BLOCK_LINES: usize = 12 * MOST_ROWS;

/// What becomes of the gradient.
#[derive(Clone, Copy)]
pub(crate) enum Outcome {
    Step(Step),
    /// The gradient is added to the values, or replaces them.
    Put(Write),
}

/// The left sides of the factors, for some rows of the weights, in the order in which their right sides are packed.
pub(crate) struct Lefts<'a> {
    pub rows: Range<usize>,
    pub strips: &'a Strips<'a>,
    /// For each row, a word for each strip.
    pub words: &'a [u64],
    pub dense: Vec<Dense<'a>>,
    /// The listed left sides, each with its number of rows.
    pub listed: Vec<(&'a Lists, usize)>,
}

/// Sums one panel of the gradient, and applies `outcome` to it. `rights` holds this panel of every right side.
pub(crate) fn update_panel(
    level: Level,
    parameter: Parameter<&mut [Line]>,
    lefts: &Lefts,
    rights: &[Line],
    outcome: Outcome,
) {
    let width = parameter.value.len() / lefts.rows.len();
    let parameter = parameter.map(bytemuck::cast_slice_mut);
    prefetch::along(|ahead| {
        by_width!(width, level, update_rows(parameter, lefts, rights.as_chunks().0, outcome, ahead))
    });
}

#[inline(always)]
fn update_rows<S: Simd, const WIDTH: usize>(
    simd: S,
    mut parameter: Parameter<&mut [[f32; LANES]]>,
    &Lefts { ref rows, strips, words, ref dense, ref listed }: &Lefts,
    rights: &[[Line; WIDTH]],
    outcome: Outcome,
    ahead: &mut Ahead,
) {
    let (stacked, mut others) = rights.split_at(strips.count * PANEL);
    let mut next = |rows| others.split_off(..rows).expect("every factor is packed");
    let dense: Vec<_> = dense.iter().map(|&left| (left, next(left.matrix.rows))).collect();
    let mut listed: Vec<_> = listed.iter().map(|&(lists, rows)| (lists, &lists.spans[..], next(rows))).collect();
    let mut slopes = [Line::ZERO; BLOCK_LINES];
    let slopes = slopes.as_chunks_mut::<WIDTH>().0;
    // Without a step to interleave, the rows need no blocks.
    let height = if let Outcome::Step(_) = outcome { slopes.len() } else { PANEL * MOST_ROWS };
    for block in blocks(0..rows.len(), height) {
        let (target, mut write) = match outcome {
            Outcome::Step(_) => (&mut slopes[..block.len()], Write::Replace),
            Outcome::Put(write) => (
                bytemuck::cast_slice_mut(&mut parameter.value[block.start * WIDTH..block.end * WIDTH])
                    .as_chunks_mut()
                    .0,
                write,
            ),
        };
        if !dense.is_empty() {
            let target = &mut Target::Panel(target.as_flattened_mut(), block.start);
            add_products(simd, target, (write, 1.0), block.clone(), &dense, ahead);
            write = Write::Add;
        }
        if strips.count > 0 {
            ahead.load(simd, block.len() / MOST_ROWS);
            let words = words[block.start * strips.count..].chunks_exact(strips.count);
            for ((target, words), column) in target.iter_mut().zip(words).zip(rows.start + block.start..) {
                add_strips(simd, target, write, words, &strips.grey, stacked.as_chunks().0, column);
            }
        } else if write == Write::Replace {
            target.fill([Line::ZERO; WIDTH]);
        }
        for (lists, spans, right) in &mut listed {
            while let Some((span, rest)) = spans.split_first().filter(|(span, _)| span.target < block.end) {
                let target = &mut target[span.target - block.start];
                add_row_sum::<S, WIDTH>(
                    simd,
                    target,
                    lists,
                    span,
                    #[inline(always)]
                    |row| load_lines(simd, &right[row]),
                );
                *spans = rest;
            }
        }
        if let Outcome::Step(step) = &outcome {
            let slopes = bytemuck::cast_slice(slopes[..block.len()].as_flattened());
            step.apply_from(simd, &mut parameter, block.start * WIDTH, slopes);
        }
    }
}

/// Sums the rows of each strip that its word names, times any grey values in this column.
#[inline(always)]
fn add_strips<S: Simd, const WIDTH: usize>(
    simd: S,
    target: &mut [Line; WIDTH],
    write: Write,
    words: &[u64],
    grey: &[(&[f32], usize)],
    rights: &[[[Line; WIDTH]; PANEL]],
    column: usize,
) {
    let mut sums = [f32x16::splat(simd, 0.0); WIDTH];
    let mut any = 0;
    for (strip, (&(mut bits), right)) in words.iter().zip(rights).enumerate() {
        any |= bits;
        if let Some(&(values, stride)) = grey.get(strip) {
            let values = &values[column..];
            while bits != 0 {
                let bit = bits.trailing_zeros() as usize;
                accumulate(simd, &mut sums, &right[bit], Some(values[bit * stride]));
                bits &= bits - 1;
            }
        }
        while bits != 0 {
            accumulate(simd, &mut sums, &right[bits.trailing_zeros() as usize], None);
            bits &= bits - 1;
        }
    }
    if any != 0 || write == Write::Replace {
        put(target, write, sums);
    }
}
