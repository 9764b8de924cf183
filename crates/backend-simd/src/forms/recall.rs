//! A step of a chain changes fewer units than are on, so the next input is the last one plus the changed units' rows.

use rbm_core::Direction;

use super::weights::Version;
use crate::storage::index::Index;
use crate::storage::line::Line;

/// The sums are made afresh this often, so that their rounding errors stay those of any long sum.
const MOST_PASSES_FROM_CHANGES: usize = 32;

/// What is to be summed in a pass, and where.
#[derive(Clone, Copy)]
pub(crate) enum Pass<'a> {
    /// Sum the products of the sources' states, and keep nothing.
    Forgotten,
    /// Sum the products of the sources' states, and keep the sums.
    Afresh,
    /// Add to the kept sums only the units that have changed since the sources had these bits.
    Changes(&'a [Vec<u64>]),
}

/// What a [`Recall`] must know of a source.
pub(crate) struct Recalled<'a> {
    pub version: Version,
    pub direction: Direction,
    pub may_round: bool,
    /// The index of its states, if they are a sample of binary or categorical units.
    pub sample: Option<&'a Index>,
}

/// The sums of the last pass into a layer, kept if it came from samples of binary units.
#[derive(Debug, Default)]
pub(crate) struct Recall {
    /// For each source, the version of its weights, and whether they may have been rounded.
    weights: Vec<(Version, Direction, bool)>,
    /// For each source, the bits that `sums` is the product of. Empty if no sums are kept.
    bits: Vec<Vec<u64>>,
    /// The kept products, laid out in panels and without the bias.
    sums: Vec<Line>,
    passes_from_changes: usize,
}

impl Recall {
    pub(crate) fn forget(&mut self) {
        self.weights.clear();
        self.bits.clear();
    }

    /// Lets `run` make a pass from `sources`, with so many lines of sums if they are to be kept.
    ///
    /// Sums are kept only from the second pass through the same weights, so one-step training never pays for them.
    pub(crate) fn pass<'a>(
        &mut self,
        sources: impl ExactSizeIterator<Item = Recalled<'a>> + Clone,
        rows: usize,
        lines: usize,
        run: impl FnOnce(Pass, &mut [Line]),
    ) {
        let weights = sources.clone().map(|source| (source.version, source.direction, source.may_round));
        let samples = || sources.clone().filter_map(|source| source.sample);
        let is_chain = sources.len() > 0 && samples().count() == sources.len();
        if !is_chain || !weights.clone().eq(self.weights.iter().copied()) {
            self.forget();
            self.weights.extend(weights);
            return run(Pass::Forgotten, &mut []);
        }
        // A term costs a quarter more where few rows share its weights, and a list has two parts.
        let cost_of_changes = || {
            let changes: usize = samples().zip(&self.bits).map(|(index, bits)| index.changes_since(bits)).sum();
            changes * 5 / 4 + 6 * rows
        };
        let from_changes = !self.bits.is_empty()
            && self.passes_from_changes < MOST_PASSES_FROM_CHANGES
            && cost_of_changes() < samples().map(Index::terms).sum();
        self.passes_from_changes = if from_changes { self.passes_from_changes + 1 } else { 0 };
        self.sums.resize(lines, Line::ZERO);
        run(if from_changes { Pass::Changes(&self.bits) } else { Pass::Afresh }, &mut self.sums);
        self.bits.resize_with(sources.len(), Vec::new);
        samples().zip(&mut self.bits).for_each(|(index, bits)| index.copy_into(bits));
    }
}
