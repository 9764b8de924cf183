//! The terms that make up a layer's input.

use rbm_core::kernels::LANES;
use rbm_core::{Direction, Propagation, Source, split_evenly};

use super::term::{DOT_PRODUCT_ROWS, ROW_BLOCK, Term};
use crate::forms::recall::Pass;
use crate::simd::Simd;
use crate::storage::panels::PANEL;

/// The terms of an input, besides its bias.
pub(crate) struct Inputs<'a> {
    pub terms: Vec<Term<'a>>,
    /// Whether the terms are the two halves of the hidden units, which are summed separately.
    pub has_halves: bool,
}

impl<'a> Inputs<'a> {
    pub(crate) fn new(propagation: &'a Propagation<'a, Simd>, pass: Pass<'a>) -> Self {
        let term = |(place, source)| Term::new(source, pass, place, propagation);
        let mut terms: Vec<_> = propagation.sources.iter().enumerate().map(term).collect();
        // This split sets the order of summation, so it must not depend on the number of threads.
        if let ([Source { direction: Direction::Down, states, .. }], Pass::Forgotten) = (propagation.sources, pass)
            && (DOT_PRODUCT_ROWS + 1..=ROW_BLOCK.min(states.columns / 2)).contains(&states.rows)
            && propagation.units.layer.width() > PANEL
            && let [_, second] = &split_evenly(states.columns.next_multiple_of(LANES), 2, PANEL)[..]
        {
            terms.push(terms[0].clone());
            (terms[0].words.end, terms[1].words.start) = (second.start / PANEL, second.start / PANEL);
        }
        Self { has_halves: terms.len() > propagation.sources.len(), terms }
    }

    /// About how many cycles of work threads could share, for each vector of the layer.
    pub(crate) fn cost(&self) -> usize {
        match self.has_halves {
            true => self.terms[0].cost(),
            false => self.terms.iter().map(|term| term.cost().saturating_sub(term.cost_of_sharing())).sum(),
        }
    }
}
