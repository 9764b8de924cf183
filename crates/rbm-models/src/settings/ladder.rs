//! The penalties that a trial goes through.

/// The first rung's weight decay is this times 2 √(u / n) + u / n, for n rows of u units. That is how far chance alone
/// lifts the top of their spectrum (Marchenko and Pastur), so only the patterns that stand out from it are learned.
const DECAY_OF_NOISE: f32 = 0.028;
/// Each further rung's weight decay times n, and its L1 penalty times √n.
///
/// The first of them lets features form, which an L1 penalty would keep at zero from the start. The rest prune them
/// ever harder.
const RUNGS: [[f32; 2]; 5] = [[0.2, 0.0], [0.4, 0.025], [0.4, 0.05], [0.4, 0.1], [0.4, 0.18]];

/// With fewer visible units, a hidden one may well need them all, and L1 is weaker in proportion.
const UNITS_TO_PRUNE: f32 = 64.0;

/// The rung that only lets features form. It is never chosen, since a longer run would overfit under it.
pub(crate) const FREE_RUNG: usize = 1;
/// The cycles of a trial: one for each rung.
pub(crate) const CYCLES: usize = 1 + RUNGS.len();
/// So many cycles are as long as a usual run.
pub(crate) const CYCLES_PER_RUN: usize = 5;

/// The strengths of the penalties on the weights.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Penalties {
    pub l1: f32,
    pub l2: f32,
}

/// What the penalties follow from, besides the number of rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ladder {
    pub units: usize,
    pub least_decay: f32,
    pub has_gaussian_units: bool,
}

impl Ladder {
    pub(crate) fn penalties(&self, rung: usize, rows: usize) -> Penalties {
        let rows = rows as f32;
        let ratio = self.units as f32 / rows;
        let narrowness = (self.units as f32 / UNITS_TO_PRUNE).min(1.0);
        // The error in filling cells does not show that a strong decay has widened a few Gaussian columns.
        let first_decay = DECAY_OF_NOISE * if self.has_gaussian_units { narrowness } else { 1.0 };
        let [l2, l1] = match rung.checked_sub(1).map(|further| RUNGS[further]) {
            None => [first_decay * (2.0 * ratio.sqrt() + ratio), 0.0],
            Some([l2, l1]) => [l2 / rows, l1 / rows.sqrt() * narrowness],
        };
        Penalties { l1, l2: l2.max(self.least_decay) }
    }
}
