use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use fearless_simd::Level;
use rbm_core::kernels::Kernels;
use rbm_core::{Direction, Form};

use super::deferred::Deferred;
use super::derived::Derived;
use crate::storage::line::Line;
use crate::storage::matrix::Matrix;
use crate::storage::panels::{PANEL, Panel, Panels, panel_width};
use crate::storage::rounded::Rounded;
use crate::storage::transpose::{transpose_band, transpose_panel};

/// Weights in panels. Their other forms are made when they are first asked for after a change.
#[derive(Debug)]
pub struct Weights {
    rows: usize,
    pub(crate) columns: usize,
    version: Version,
    // At least one of these three is set, and the last only alone.
    panels: OnceLock<Panels>,
    plain: OnceLock<Matrix>,
    deferred: Mutex<Option<Deferred>>,
    transposed: Derived<Line>,
    /// For passes up and down: each panel with the next, a word at a time.
    rounded: [Derived<Rounded>; 2],
    /// The number of downward passes since the weights last changed, counted up to about 2.
    passes_down: AtomicUsize,
    /// Whether there were several downward passes before the last change.
    passed_down_again: bool,
}

/// Identifies the values of some weights: it differs between matrices, and after every change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Version {
    weights: u64,
    changes: u64,
}

impl From<Matrix> for Weights {
    fn from(matrix: Matrix) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self {
            version: Version { weights: MADE.fetch_add(1, Ordering::Relaxed), changes: 0 },
            rows: matrix.rows,
            columns: matrix.columns,
            panels: OnceLock::new(),
            plain: matrix.into(),
            deferred: None.into(),
            transposed: Derived::new(),
            rounded: [Derived::new(), Derived::new()],
            passes_down: 0.into(),
            passed_down_again: false,
        }
    }
}

impl Form<Matrix> for Weights {
    fn plain(&self) -> &Matrix {
        self.plain.get_or_init(|| match self.deferred().take() {
            Some(deferred) => deferred.into_matrix(),
            None => self.panels.get().expect("one form is set").to_matrix(),
        })
    }

    fn plain_mut(&mut self) -> &mut Matrix {
        <Self as Form<Matrix>>::plain(self);
        self.panels.take();
        self.note_change();
        self.plain.get_mut().expect("it was just made")
    }
}

impl Weights {
    /// Whether whole products cost less than finding out what to leave out of them.
    pub(crate) fn is_tiny(&self) -> bool {
        self.rows.max(self.columns) <= 2 * PANEL && self.rows * self.columns <= PANEL * PANEL
    }

    pub(crate) fn version(&self) -> Version {
        self.version
    }

    pub(crate) fn panels(&self) -> &Panels {
        self.panels.get_or_init(|| Panels::new(<Self as Form<Matrix>>::plain(self)))
    }

    /// The deferred form, which has updates pending, if the weights are in it.
    pub(crate) fn deferred(&self) -> MutexGuard<'_, Option<Deferred>> {
        self.deferred.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Puts the weights into the deferred form, in which updates may be left pending.
    pub(crate) fn deferred_mut(&mut self, kernels: Kernels) -> &mut Deferred {
        if self.deferred().is_none() {
            <Self as Form<Matrix>>::plain_mut(self);
        }
        self.version.changes += 1;
        let deferred = self.deferred.get_mut().unwrap_or_else(PoisonError::into_inner);
        deferred.get_or_insert_with(|| Deferred::new(kernels, self.plain.take().expect("it was just made")))
    }

    pub(crate) fn panels_mut(&mut self) -> &mut Panels {
        self.panels();
        self.plain.take();
        self.note_change();
        self.panels.get_mut().expect("they were just made")
    }

    /// The plain form, if no panels have been asked for since the last change.
    pub(crate) fn only_plain(&self) -> Option<&Matrix> {
        self.plain.get().filter(|_| self.panels.get().is_none())
    }

    /// Notes a downward pass, and says whether it is likely to be the only one before the weights change.
    pub(crate) fn note_pass_down(&self) -> bool {
        self.passes_down.load(Ordering::Relaxed) < 2
            && self.passes_down.fetch_add(1, Ordering::Relaxed) == 0
            && !self.passed_down_again
    }

    /// A panel of the transposed weights, kept until they change.
    pub(crate) fn transposed_panel(&self, level: Level, panel: usize) -> Panel<'_> {
        let panels = self.panels();
        let make = |lines: &mut _| _ = transpose_panel(level, panels, panel, lines);
        Panel {
            lines: self.transposed.get([panel, panels.rows.div_ceil(PANEL)], make),
            width: panel_width(panels.rows, panel),
        }
    }

    /// The number of panels that a pass writes.
    pub(crate) fn panels_in(&self, direction: Direction) -> usize {
        if direction == Direction::Up { self.columns } else { self.rows }.div_ceil(PANEL)
    }

    /// One word's rows of a panel of the weights, or for a pass down of their transpose, which then goes into `buffer`.
    pub(crate) fn word_of_panel<'a>(
        &'a self,
        level: Level,
        direction: Direction,
        [panel, word]: [usize; 2],
        buffer: &'a mut Vec<Line>,
    ) -> Panel<'a> {
        match direction {
            Direction::Up => self.panels().panel(panel).rows(word * PANEL..(word + 1) * PANEL),
            Direction::Down => transpose_band(level, self.panels(), panel, word..word + 1, buffer),
        }
    }

    /// Rounds one word's rows of the `first` panel of a pass, and of any next one.
    pub(crate) fn round(
        &self,
        level: Level,
        direction: Direction,
        [first, word]: [usize; 2],
        buffer: &mut Vec<Line>,
        rounded: &mut Rounded,
    ) {
        for (place, panel) in (first..self.panels_in(direction)).take(2).enumerate() {
            rounded.set(level, place, self.word_of_panel(level, direction, [panel, word], buffer));
        }
    }

    /// What [`Self::round`] makes of each word, kept until the weights change.
    pub(crate) fn rounded(
        &self,
        level: Level,
        direction: Direction,
        first: usize,
        buffer: &mut Vec<Line>,
    ) -> &[Rounded] {
        let is_up = direction == Direction::Up;
        self.rounded[usize::from(is_up)].get([first, self.panels_in(direction)], |words| {
            words.resize(if is_up { self.rows } else { self.columns }.div_ceil(PANEL), Rounded::EMPTY);
            for (word, rounded) in words.iter_mut().enumerate() {
                self.round(level, direction, [first, word], buffer, rounded);
            }
        })
    }

    fn note_change(&mut self) {
        self.version.changes += 1;
        self.transposed.discard();
        self.rounded.iter_mut().for_each(Derived::discard);
        self.passed_down_again = std::mem::take(self.passes_down.get_mut()) > 1;
    }
}
