//! Updates from one example at a time, which reach each row of the weights only when it is next read.
//!
//! Such training is bound by moving rows through the cache, and this moves each once a step instead of twice.
//! A row has at most one update pending, and gets the same bits as if the update had been made at once.

use fearless_simd::{dispatch, f32x16, prelude::*};
use rbm_core::kernels::{Kernels, LANES};

use crate::products::sparse::add_row_sum;
use crate::storage::line::{Line, PANEL_LINES};
use crate::storage::lists::Lists;
use crate::storage::matrix::Matrix;
use crate::storage::panels::{blocks, by_width};
use crate::storage::prefetch;

/// How many updates are remembered. Before the oldest is dropped, it is applied to the rows that still lack it.
pub(crate) const KEPT_UPDATES: usize = 32;
const PAIR_LINES: usize = 2 * PANEL_LINES;

/// A row's pending update: `share` times the right side of `update`. None is pending if `share` is 0.
#[derive(Clone, Copy, Debug, Default)]
struct Debt {
    update: u8,
    share: f32,
}

#[derive(Debug)]
pub(crate) struct Deferred {
    kernels: Kernels,
    weights: Matrix,
    /// For each pair of panels, its part of the right side of each update.
    rights: Vec<[[Line; PAIR_LINES]; KEPT_UPDATES]>,
    /// The rows that each update was for.
    debtors: [Vec<u32>; KEPT_UPDATES],
    debts: Vec<Debt>,
    next: usize,
}

impl Deferred {
    pub(crate) fn new(kernels: Kernels, weights: Matrix) -> Self {
        let rights = vec![[[Line::ZERO; PAIR_LINES]; KEPT_UPDATES]; weights.width().div_ceil(PAIR_LINES)];
        let debts = vec![Debt::default(); weights.rows];
        Self { kernels, rights, debtors: Default::default(), debts, next: 0, weights }
    }

    /// The weights, with every update made.
    pub(crate) fn into_matrix(mut self) -> Matrix {
        self.catch_up(&Vec::from_iter(0..self.weights.rows as u32), |_| true);
        self.weights
    }

    /// Notes that `scale` times one listed row, transposed, times `right` is to be added.
    pub(crate) fn add(&mut self, left: &Lists, right: &Matrix, scale: f32) {
        let update = self.next;
        let rows = left.all_indices();
        let mut debtors = std::mem::take(&mut self.debtors[update]);
        self.catch_up(&debtors, |debt| usize::from(debt.update) == update);
        self.catch_up(rows, |_| true);
        for (rights, piece) in self.rights.iter_mut().zip(right.row(0).chunks(PAIR_LINES)) {
            rights[update][..piece.len()].copy_from_slice(piece);
        }
        for (entry, &row) in rows.iter().enumerate() {
            self.debts[row as usize] = Debt { update: update as u8, share: scale * left.value(entry) };
        }
        rows.clone_into(&mut debtors);
        (self.debtors[update], self.next) = (debtors, (update + 1) % KEPT_UPDATES);
    }

    /// Multiplies one row of states, given as a list, by the weights.
    pub(crate) fn pass_up(&mut self, left: &Lists) -> Vec<f32> {
        let level = self.kernels.level();
        let width = self.weights.width();
        let mut product = Vec::with_capacity(width * LANES);
        for (pair, lines) in blocks(0..width, PAIR_LINES).enumerate() {
            prefetch::along(|ahead| dispatch!(level, simd => ahead.load(simd, 16)));
            let sums = &mut [Line::ZERO; PAIR_LINES][..lines.len()];
            if sums.len() == PAIR_LINES {
                dispatch!(level, simd => sum_up_to_date::<_, PAIR_LINES>(simd, self, left, [pair, 0], sums));
            } else {
                for (first, sums) in (0..).step_by(PANEL_LINES).zip(sums.chunks_mut(PANEL_LINES)) {
                    by_width!(sums.len(), level, sum_up_to_date(self, left, [pair, first], sums));
                }
            }
            product.extend_from_slice(bytemuck::cast_slice(sums));
        }
        left.all_indices().iter().for_each(|&row| self.debts[row as usize].share = 0.0);
        product
    }

    fn catch_up(&mut self, rows: &[u32], is_due: impl Fn(Debt) -> bool) {
        for row in rows.iter().map(|&row| row as usize) {
            if is_due(self.debts[row]) && self.debts[row].share != 0.0 {
                let debt = std::mem::take(&mut self.debts[row]);
                let width = self.weights.width();
                let (lines, stride) = self.weights.lines_mut();
                let rights = self.rights.iter().flat_map(|rights| &rights[usize::from(debt.update)]);
                dispatch!(self.kernels.level(), simd => for (line, right) in lines[row * stride..][..width].iter_mut().zip(rights) {
                    pay(simd, line, right, debt);
                });
            }
        }
    }
}

#[inline(always)]
fn pay<S: Simd>(simd: S, line: &mut Line, right: &Line, debt: Debt) -> f32x16<S> {
    let paid = right.load(simd).mul_add(debt.share, line.load(simd));
    paid.store_array(&mut line.0);
    paid
}

/// Brings some lines of the listed rows up to date, from the `first` of a pair of panels, and adds them to `sums`.
#[inline(always)]
fn sum_up_to_date<S: Simd, const WIDTH: usize>(
    simd: S,
    Deferred { weights, rights, debts, .. }: &mut Deferred,
    left: &Lists,
    [pair, first]: [usize; 2],
    sums: &mut [Line],
) {
    let Some(span) = left.spans.first() else { return };
    let (lines, stride) = weights.lines_mut();
    let rights = &rights[pair];
    let debts = &debts[..];
    let lines = &mut lines[pair * PAIR_LINES + first..];
    add_row_sum(
        simd,
        sums,
        left,
        span,
        #[inline(always)]
        |row| {
            let mut paid = [f32x16::splat(simd, 0.0); WIDTH];
            let debt = debts[row];
            let rights = &rights[usize::from(debt.update) % KEPT_UPDATES][first..][..WIDTH];
            for ((paid, line), right) in paid.iter_mut().zip(&mut lines[row * stride..][..WIDTH]).zip(rights) {
                *paid = pay(simd, line, right, debt);
            }
            paid
        },
    );
}
