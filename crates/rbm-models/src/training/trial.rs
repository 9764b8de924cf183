//! A trial run, which chooses the penalties, the weight of the generative term and the length of training on held-out rows.
//!
//! It trains one model through a ladder of those, a cycle for each rung, and judges it at the end of every cycle.

use serde::{Deserialize, Serialize};

use super::history::History;
use crate::numbers::{mean_and_error, tidy};
use crate::settings::fields::Settings;
use crate::settings::ladder::{Ladder, Rung};
use crate::settings::plan::Plan;

/// The share of the real run over which its L1 penalty rises. With none, features would never form; with a long one,
/// they would spread over many columns before it acts.
const L1_RAMP: f32 = 0.05;

/// The best model of a trial so far.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Standing {
    pub ladder: Ladder,
    /// Its loss on each held-out row.
    losses: Vec<f64>,
}

impl Standing {
    pub(super) fn new(ladder: Ladder) -> Self {
        Self { ladder, losses: Vec::new() }
    }

    /// Takes in the `losses` at the end of a cycle, and says whether they are the new best.
    pub(super) fn challenge(&mut self, losses: Vec<f64>) -> bool {
        let gains = self.losses.iter().zip(&losses).map(|(best, new)| best - new);
        let (gain, error) = mean_and_error(&Vec::from_iter(gains));
        // The standard error of a few rows is itself unsure.
        let is_best =
            self.losses.is_empty() || gain > self.ladder.margin() * error * (1.0 + 10.0 / losses.len() as f64);
        if is_best {
            self.losses = losses;
        }
        is_best
    }
}

/// The settings of the real run on so many `rows`, after a trial with this `plan`.
pub(super) fn chosen_settings(plan: &Plan, ladder: Ladder, history: &History, rows: usize) -> Settings {
    let best = history.kept_epoch / plan.epochs_per_cycle() - 1;
    let Rung { penalties, alpha } = ladder.rung(best, rows);
    let l1 = penalties.map(|penalties| tidy(penalties.l1)).filter(|&l1| l1 > 0.0);
    let chosen = Settings {
        epochs: plan.settings().epochs.map(|usual| (ladder.length(best) * usual as f64).ceil() as usize),
        weight_decay: penalties.map(|penalties| tidy(penalties.l2)),
        l1_ramp: l1.map(|_| L1_RAMP),
        l1,
        alpha,
        ..Settings::default()
    };
    chosen.or(plan.settings())
}
