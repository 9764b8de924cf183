//! Many samples can share one annealing, if its chains then move freely: each gives a sample every so many steps.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use rbm_core::{Backend, Key};

use crate::error::Error;
use crate::model::network::Network;
use crate::modes::points::{Points, squared_distance};
use crate::modes::starts::Condition;

/// So many chains take turns. Even if none leaves its mode, the modes' shares are as exact as in so many independent samples.
const CHAINS: usize = 1600;
/// The samples from one chain. New chains then take over.
const ROUNDS: usize = 32;
/// The most values that the states of all the chains may have.
const MOST_VALUES: usize = 1 << 25;
/// The first gap that is tried is this share of an annealing's steps. Each further one is twice as long, up to a half.
const FIRST_SHARE: usize = 16;
/// A chain has moved enough when this share of the other chains is as near to its start as it is itself.
const NEIGHBOURS: f32 = 0.1;

/// Chains that take turns. A round is one sample from each.
#[derive(Debug)]
pub(super) struct Thinning {
    pub chains: usize,
    /// Measured when a second round is first wanted.
    gap: OnceLock<Option<usize>>,
    /// For the place of each block in a round: the number of its latest first sample, and its states. They only save time.
    latest: Mutex<HashMap<usize, (usize, Points)>>,
}

impl Thinning {
    /// For blocks of so many chains, unless their states are too wide to keep.
    pub(super) fn new(block: usize, width: usize) -> Option<Self> {
        let chains = CHAINS.next_multiple_of(block);
        (chains * width <= MOST_VALUES).then(|| Self { chains, gap: OnceLock::new(), latest: Mutex::default() })
    }

    /// What `measure` gave the first time.
    pub(super) fn gap(&self, measure: impl FnOnce() -> Result<Option<usize>, Error>) -> Result<Option<usize>, Error> {
        let gap = self.gap.get().copied().map_or_else(measure, Ok)?;
        Ok(*self.gap.get_or_init(|| gap))
    }

    /// The number of the sample that a chain gave before this one, unless this is its first.
    pub(super) fn before(&self, number: usize) -> Option<usize> {
        (!(number / self.chains).is_multiple_of(ROUNDS)).then(|| number - self.chains)
    }

    /// Keeps the states of a block whose first sample has this number.
    pub(super) fn keep(&self, first: usize, states: &Points) {
        self.latest().insert(first % self.chains, (first, states.clone()));
    }

    /// The first `count` states of the block from the number `first`, if they were kept.
    pub(super) fn take(&self, first: usize, count: usize) -> Option<Points> {
        let (kept, states) = self.latest().remove(&(first % self.chains))?;
        (kept == first && states.len() >= count).then(|| Points::from_rows(states.rows().take(count), states.width))
    }

    fn latest(&self) -> MutexGuard<'_, HashMap<usize, (usize, Points)>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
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
        // A step to the next bin is as far as any between states, and yet leaves a number nearly as it was.
        let places = self.ranked(ends);
        let to_neighbour = |end| {
            let mut distances = Vec::from_iter(places.rows().map(|other| squared_distance(end, other)));
            *distances.select_nth_unstable_by((NEIGHBOURS * ends.len() as f32) as usize, f32::total_cmp).1
        };
        let enough: f32 = places.rows().map(to_neighbour).sum();
        let mut now = ends.clone();
        let mut taken = 0;
        for gap in
            std::iter::successors(Some(steps / FIRST_SHARE), |gap| Some(2 * gap)).take_while(|&gap| 2 * gap <= steps)
        {
            now = self.moved(&now, condition, (gap - taken) as u64, key.child(gap as u64))?;
            taken = gap;
            if places.rows().zip(self.ranked(&now).rows()).map(|(end, now)| squared_distance(end, now)).sum::<f32>()
                > enough
            {
                return Ok(Some(gap));
            }
        }
        Ok(None)
    }
}
