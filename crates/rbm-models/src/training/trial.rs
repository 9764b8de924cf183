//! A trial run, which chooses the penalties and the length of training on held-out rows.
//!
//! It trains one model through a ladder of penalties, a cycle for each, and judges it at the end of every cycle.

use serde::{Deserialize, Serialize};

use super::history::History;
use crate::numbers::{mean_and_error, tidy};
use crate::settings::fields::Settings;
use crate::settings::ladder;
use crate::settings::plan::Plan;

/// The share of the real run over which its L1 penalty rises. With none, features would never form; with a long one,
/// they would spread over many columns before it acts.
const L1_RAMP: f32 = 0.05;
/// The real run has twice the updates that the trial took to its best, within these multiples of the usual number.
const LENGTH_LIMITS: [f64; 2] = [0.5, 1.5];

/// The best model of a trial so far.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Standing {
    /// Its loss on each held-out row.
    losses: Vec<f64>,
}

impl Standing {
    /// Takes in the `losses` at the end of a cycle, and says whether they are the new best. They must gain more than
    /// chance would, so that a few rows cannot favour a freer model.
    pub(super) fn challenge(&mut self, losses: Vec<f64>) -> bool {
        let gains = self.losses.iter().zip(&losses).map(|(best, new)| best - new);
        let (gain, error) = mean_and_error(&Vec::from_iter(gains));
        // The standard error of a few rows is itself unsure.
        let is_best = self.losses.is_empty() || gain > error * (1.0 + 10.0 / losses.len() as f64);
        if is_best {
            self.losses = losses;
        }
        is_best
    }
}

/// The settings of the real run on so many `rows`, after a trial with this `plan`.
pub(super) fn chosen_settings(plan: &Plan, history: &History, rows: usize) -> Settings {
    let cycles = history.kept_epoch / plan.epochs_per_cycle();
    let ladder::Penalties { l1, l2 } = plan.ladder.penalties(cycles - 1, rows);
    let [shortest, longest] = LENGTH_LIMITS;
    let length = (2.0 * cycles as f64 / ladder::CYCLES_PER_RUN as f64).clamp(shortest, longest);
    let settings = plan.settings().clone();
    Settings {
        epochs: settings.epochs.map(|usual| (length * usual as f64).ceil() as usize),
        weight_decay: Some(tidy(l2)),
        l1: (l1 > 0.0).then(|| tidy(l1)),
        l1_ramp: (l1 > 0.0).then_some(L1_RAMP),
        ..settings
    }
}
