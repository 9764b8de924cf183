//! Updates from one example at a time, which reach each row of the weights only when it is next read.
//!
//! Such training is bound by moving rows through the cache, and this moves each once a step instead of twice.
//! A row owes at most one update, and gets the same bits as if it had been made at once.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};

use crate::lists::Lists;
use crate::matrix::{Line, Matrix};
use crate::panels::{PANEL_LINES, Panels, pack};
use crate::product::{Target, add_row_sums, by_width};

/// How many updates are remembered. Rows that still owe the oldest have to catch up.
pub(crate) const KEPT_UPDATES: usize = 32;

/// What a row has yet to gain: `share` times the right side of an update. It is nothing if that is 0.
#[derive(Clone, Copy, Debug, Default)]
struct Debt {
    update: u8,
    share: f32,
}

#[derive(Debug)]
pub(crate) struct Deferred {
    panels: Panels,
    /// For each panel, its part of the right side of each update.
    rights: Vec<[[Line; PANEL_LINES]; KEPT_UPDATES]>,
    /// The rows that each update was for.
    debtors: [Vec<u32>; KEPT_UPDATES],
    debts: Vec<Debt>,
    next: usize,
}

impl Deferred {
    pub(crate) fn new(panels: Panels) -> Self {
        let rights = vec![[[Line::ZERO; PANEL_LINES]; KEPT_UPDATES]; panels.iter().count()];
        Self { rights, debtors: Default::default(), debts: vec![Debt::default(); panels.rows], next: 0, panels }
    }

    /// The weights, with every update made.
    pub(crate) fn into_panels(mut self, level: Level) -> Panels {
        self.catch_up(level, 0..self.panels.rows as u32);
        self.panels
    }

    /// Notes that `scale` times one listed row, transposed, times `right` is to be added.
    pub(crate) fn add(&mut self, level: Level, left: &Lists, right: &Matrix, scale: f32) {
        let (update, rows) = (self.next, left.all_indices());
        let mut due = std::mem::take(&mut self.debtors[update]);
        due.retain(|&row| usize::from(self.debts[row as usize].update) == update);
        self.catch_up(level, due.iter().chain(rows).copied());
        for (panel, rights) in self.rights.iter_mut().enumerate() {
            pack(level, &mut rights[update], right, panel, scale);
        }
        for (entry, &row) in rows.iter().enumerate() {
            self.debts[row as usize] =
                Debt { update: update as u8, share: if left.binary { 1.0 } else { left.values[entry] } };
        }
        rows.clone_into(&mut due);
        (self.debtors[update], self.next) = (due, (update + 1) % KEPT_UPDATES);
    }

    /// Adds one listed row times the weights to `sums`.
    pub(crate) fn pass_up(&mut self, level: Level, left: &Lists, sums: &mut [f32]) {
        let sums = &mut [sums];
        for ((first_column, lines, width), rights) in self.panels.iter_mut().zip(&self.rights) {
            let target = &mut Target::Segments(sums, first_column);
            by_width!(width, level, sum_up_to_date(lines, rights, &self.debts, left, target));
        }
        left.all_indices().iter().for_each(|&row| self.debts[row as usize].share = 0.0);
    }

    fn catch_up(&mut self, level: Level, rows: impl Iterator<Item = u32>) {
        for row in rows.map(|row| row as usize) {
            if self.debts[row].share != 0.0 {
                let debt = std::mem::take(&mut self.debts[row]);
                dispatch!(level, simd => for ((_, lines, width), rights) in self.panels.iter_mut().zip(&self.rights) {
                    for (line, right) in lines[row * width..][..width].iter_mut().zip(&rights[usize::from(debt.update)]) {
                        pay(simd, line, right, debt);
                    }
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

#[inline(always)]
fn sum_up_to_date<S: Simd, const WIDTH: usize>(
    simd: S,
    panel: &mut [Line],
    rights: &[[Line; PANEL_LINES]; KEPT_UPDATES],
    debts: &[Debt],
    left: &Lists,
    target: &mut Target,
) {
    let panel = &mut panel.as_chunks_mut::<WIDTH>().0[..debts.len()];
    add_row_sums(
        simd,
        target,
        left,
        &left.spans,
        #[inline(always)]
        |row| {
            let (mut lines, debt) = ([f32x16::splat(simd, 0.0); WIDTH], debts[row]);
            for line in 0..WIDTH {
                lines[line] =
                    pay(simd, &mut panel[row][line], &rights[usize::from(debt.update) % KEPT_UPDATES][line], debt);
            }
            lines
        },
    );
}
