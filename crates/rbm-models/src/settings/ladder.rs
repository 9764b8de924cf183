//! The settings that a trial goes through, a rung for each of its cycles.

use serde::{Deserialize, Serialize};

/// The first rung's weight decay is this times 2 √(u / n) + u / n, for n rows of u units. That is how far chance alone
/// lifts the top of their spectrum (Marchenko and Pastur), so only the patterns that stand out from it are learned.
const DECAY_OF_NOISE: f32 = 0.028;
/// Each further rung's weight decay times n, and its L1 penalty times √n.
///
/// The first of them lets features form, which an L1 penalty would keep at zero from the start. The rest prune them
/// ever harder.
const PRUNING: [[f32; 2]; 5] = [[0.2, 0.0], [0.4, 0.025], [0.4, 0.05], [0.4, 0.1], [0.4, 0.18]];
/// With fewer visible units, a hidden one may well need them all, and L1 is weaker in proportion.
const UNITS_TO_PRUNE: f32 = 64.0;
/// Each rung's weight decay times n, for ordinal units.
const LOOSENING: [f32; 5] = [10.0, 3.0, 1.0, 0.3, 0.08];
/// That is at least this times the weights for each cell. With less, a small table gets modes so narrow that held-out
/// cells are filled well, and yet no sampler finds its way among them.
const DECAY_OF_FREEDOM: f32 = 0.8;
/// Each rung's weight decay times n, and its weight of the generative term. The least weight still leaves a model that can
/// sample and fill.
const SHARPENING: [[f32; 2]; 5] = [[6.0, 1.0], [2.5, 0.3], [1.6, 0.1], [1.0, 0.03], [0.5, 0.01]];
/// Fewer rows get no stronger decay than so many. It would hold the weights at zero where the label depends on columns only jointly.
const ROWS_OF_STRONGEST_DECAY: f32 = 200.0;

/// The share of an RBM's weight decay that suits so many hidden layers. A signal must pass through them all, so the full
/// decay can pull every weight to zero, where the gradient vanishes too.
pub(super) fn share_of_decay(layers: usize) -> f32 {
    (layers as f32).powi(-2)
}

/// The strengths of the penalties on the weights.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Penalties {
    pub l1: f32,
    pub l2: f32,
}

/// The settings of one cycle. Those that it lacks are the run's own.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rung {
    pub penalties: Option<Penalties>,
    pub alpha: Option<f32>,
}

/// The kinds of trial.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Ladder {
    /// For a generative model of so many binary or categorical units.
    Pruning { units: usize, least_decay: f32 },
    /// For a generative model with ordinal units, which has so many weights for each of them.
    Loosening { weights_per_unit: usize },
    /// For a table with a label, and so many hidden layers. It leaves `alpha` as it is if that was given.
    Sharpening { chooses_alpha: bool, layers: usize },
    /// One cycle that chooses nothing, and only gives a held-out figure. It is one of so many parts of a usual run.
    Rehearsal { parts: usize },
}

impl Ladder {
    pub(crate) fn rungs(self) -> usize {
        match self {
            Self::Pruning { .. } => 1 + PRUNING.len(),
            Self::Loosening { .. } => LOOSENING.len(),
            Self::Sharpening { .. } => SHARPENING.len(),
            Self::Rehearsal { .. } => 1,
        }
    }

    /// So many cycles are as long as a usual run.
    pub(crate) fn cycles_per_run(self) -> usize {
        match self {
            Self::Pruning { .. } | Self::Sharpening { .. } => 5,
            Self::Loosening { .. } => 8,
            Self::Rehearsal { parts } => parts.max(1),
        }
    }

    /// Whether a rung may be chosen. One that only lets features form may not, since a longer run would overfit under it.
    pub(crate) fn may_choose(self, rung: usize) -> bool {
        !matches!((self, rung), (Self::Pruning { .. }, 1))
    }

    /// The standard errors that a rung must gain to be chosen. Pruning may go far on a few lucky rows. The others go towards
    /// a weaker decay, which the real run favours anyway with its further rows.
    pub(crate) fn margin(self) -> f64 {
        if matches!(self, Self::Pruning { .. }) { 1.0 } else { 0.0 }
    }

    /// The length of the real run if this rung is the best, as a share of the usual one.
    pub(crate) fn length(self, rung: usize) -> f64 {
        let so_far = (rung + 1) as f64 / self.cycles_per_run() as f64;
        match self {
            Self::Pruning { .. } | Self::Loosening { .. } => (2.0 * so_far).clamp(0.5, 1.5),
            Self::Sharpening { .. } => so_far,
            Self::Rehearsal { .. } => 1.0,
        }
    }

    /// A rung, for so many rows.
    pub(crate) fn rung(self, rung: usize, rows: usize) -> Rung {
        let rows = rows as f32;
        let decay = |l2: f32| Some(Penalties { l1: 0.0, l2: l2 / rows });
        match self {
            Self::Pruning { units, least_decay } => {
                let ratio = units as f32 / rows;
                let [l2, l1] = match rung.checked_sub(1).map(|further| PRUNING[further]) {
                    None => [DECAY_OF_NOISE * (2.0 * ratio.sqrt() + ratio), 0.0],
                    Some([l2, l1]) => [l2 / rows, l1 / rows.sqrt() * (units as f32 / UNITS_TO_PRUNE).min(1.0)],
                };
                Rung { penalties: Some(Penalties { l1, l2: l2.max(least_decay) }), alpha: None }
            }
            Self::Loosening { weights_per_unit } => {
                let least = DECAY_OF_FREEDOM * weights_per_unit as f32 / rows;
                Rung { penalties: decay(LOOSENING[rung].max(least)), alpha: None }
            }
            Self::Sharpening { chooses_alpha, layers } => {
                let [l2, alpha] = SHARPENING[rung];
                Rung {
                    penalties: decay(l2 * (rows / ROWS_OF_STRONGEST_DECAY).min(1.0) * share_of_decay(layers)),
                    alpha: chooses_alpha.then_some(alpha),
                }
            }
            Self::Rehearsal { .. } => Rung::default(),
        }
    }
}
