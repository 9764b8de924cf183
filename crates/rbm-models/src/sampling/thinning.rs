//! Many samples can share one annealing, if its chains then move freely: each gives a sample every so many steps.

use std::ops::Range;

use rbm_core::{Backend, Key};

use crate::error::Error;
use crate::model::network::Network;
use crate::modes::points::{Points, squared_distance};
use crate::modes::starts::Condition;

/// The most samples from one chain, and about the most values in all those of a block of chains.
const MOST_ROUNDS: usize = 32;
const MOST_VALUES: usize = 1 << 23;
/// A chain gives about one sample for every so many rounds before it.
const ROUNDS_PER_SHARED: usize = 16;
/// The first gap that is tried is this share of an annealing's steps. Each further one is twice as long, up to a half.
const FIRST_SHARE: usize = 16;
/// A chain has moved enough when this share of the other chains is as near to its start as it is itself.
const NEIGHBOURS: f32 = 0.1;

/// The most samples from one chain, in blocks of so many values. It is a power of two.
pub(super) fn most_rounds(values: usize) -> usize {
    1 << (MOST_VALUES / values).clamp(1, MOST_ROUNDS).ilog2()
}

/// The rounds that share their chains with this one. Each round is one sample from each chain of a block. A chain may never leave
/// its mode, so the sharing grows slowly enough that more samples never give the modes' shares less exactly than the first 1,600 do.
pub(super) fn rounds_with(round: usize, most: usize) -> Range<usize> {
    let count = (1 << (round / ROUNDS_PER_SHARED).max(1).ilog2()).min(most);
    round / count * count..(round / count + 1) * count
}

impl<B: Backend> Network<B> {
    /// The steps after which chains from some `ends` of annealings have left them behind, unless that takes over half the
    /// `steps` of a new one.
    pub(super) fn thinning_gap(
        &self,
        ends: &Points,
        condition: &Condition,
        steps: usize,
        key: Key,
    ) -> Result<Option<usize>, Error> {
        let to_neighbour = |end| {
            let mut distances = Vec::from_iter(ends.rows().map(|other| squared_distance(end, other)));
            *distances.select_nth_unstable_by((NEIGHBOURS * ends.len() as f32) as usize, f32::total_cmp).1
        };
        let enough: f32 = ends.rows().map(to_neighbour).sum();
        let mut now = ends.clone();
        let mut taken = 0;
        for gap in
            std::iter::successors(Some(steps / FIRST_SHARE), |gap| Some(2 * gap)).take_while(|&gap| 2 * gap <= steps)
        {
            now = self.moved(&now, condition, (gap - taken) as u64, key.child(gap as u64))?;
            taken = gap;
            if ends.rows().zip(now.rows()).map(|(end, now)| squared_distance(end, now)).sum::<f32>() > enough {
                return Ok(Some(gap));
            }
        }
        Ok(None)
    }
}
