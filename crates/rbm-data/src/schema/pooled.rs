//! A column with so many categories that the rare ones share a state.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

/// A column with more categories than this pools those with fewer than so many rows, and any beyond the most states.
const FEW_CATEGORIES: usize = 50;
const FEWEST_ROWS: usize = 10;
const MOST_STATES: usize = 256;

/// Categories, of which the first have a state each, and the rest the last state together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pooled {
    pub(super) words: Vec<String>,
    /// For each of the rest, commonest first: the training rows that have it or one before it.
    ends: Vec<usize>,
}

impl Pooled {
    /// From some categories and their numbers of rows, unless they are few enough.
    pub(super) fn new(words: &[String], counts: &[usize]) -> Option<Self> {
        let mut order = Vec::from_iter(0..words.len());
        order.sort_by_key(|&code| Reverse(counts[code]));
        let kept = order.partition_point(|&code| counts[code] >= FEWEST_ROWS).min(MOST_STATES - 1);
        if words.len() <= FEW_CATEGORIES || kept + 1 >= words.len() {
            return None;
        }
        order[..kept].sort_unstable();
        let ends = order[kept..].iter().scan(0, |rows, &code| {
            *rows += counts[code].max(1);
            Some(*rows)
        });
        Some(Self { words: order.iter().map(|&code| words[code].clone()).collect(), ends: ends.collect() })
    }

    pub(super) fn is_whole(&self) -> bool {
        (1..=self.words.len()).contains(&self.ends.len()) && self.ends.is_sorted() && self.ends.last() > Some(&0)
    }

    /// The number of categories with a state of their own, which is also the state of the rest.
    pub fn kept(&self) -> usize {
        self.words.len().saturating_sub(self.ends.len())
    }

    /// p(category | its state).
    pub(super) fn share(&self, code: usize) -> f64 {
        let before = |rare: usize| rare.checked_sub(1).map_or(0, |last| self.ends[last]) as f64;
        code.checked_sub(self.kept()).map_or(1.0, |rare| (before(rare + 1) - before(rare)) / before(self.ends.len()))
    }

    /// The category of a state, given a uniform `chance`.
    pub(super) fn draw(&self, state: usize, chance: f64) -> usize {
        let row = (chance * self.ends[self.ends.len() - 1] as f64) as usize;
        state
            + if state < self.kept() {
                0
            } else {
                self.ends.partition_point(|&end| end <= row).min(self.ends.len() - 1)
            }
    }

    /// A copy whose pool gives only this category.
    pub(super) fn holding(&self, code: usize) -> Self {
        let ends = (self.kept()..self.words.len()).map(|other| usize::from(other >= code)).collect();
        Self { words: self.words.clone(), ends }
    }
}
