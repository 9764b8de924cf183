use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use fearless_simd::Level;
use rbm_core::Form;

use crate::matrix::{Line, Matrix};
use crate::panels::{PANEL, Panel, Panels, panel_width};
use crate::transpose::transpose_panel;

/// Weights in panels. Their other forms are made when they are first asked for after a change.
#[derive(Debug)]
pub struct Weights {
    // At least one of these two is set.
    panels: OnceLock<Panels>,
    plain: OnceLock<Matrix>,
    transposed: OnceLock<Vec<OnceLock<Vec<Line>>>>,
    passed_down: AtomicBool,
}

impl From<Matrix> for Weights {
    fn from(matrix: Matrix) -> Self {
        Self { panels: OnceLock::new(), plain: matrix.into(), transposed: OnceLock::new(), passed_down: false.into() }
    }
}

impl Form<Matrix> for Weights {
    fn plain(&self) -> &Matrix {
        self.plain.get_or_init(|| self.panels.get().expect("one form is set").to_matrix())
    }

    fn plain_mut(&mut self) -> &mut Matrix {
        <Self as Form<Matrix>>::plain(self);
        self.panels.take();
        self.forget_transposed();
        self.plain.get_mut().expect("it was just made")
    }
}

impl Weights {
    pub(crate) fn panels(&self) -> &Panels {
        self.panels.get_or_init(|| Panels::new(self.plain.get().expect("one form is set"), 1.0))
    }

    pub(crate) fn panels_mut(&mut self) -> &mut Panels {
        self.panels();
        self.plain.take();
        self.forget_transposed();
        self.panels.get_mut().expect("they were just made")
    }

    /// Notes a downward pass, and says whether it is the first since the weights changed.
    pub(crate) fn first_pass_down(&self) -> bool {
        !self.passed_down.load(Ordering::Relaxed) && !self.passed_down.swap(true, Ordering::Relaxed)
    }

    /// A panel of the transposed weights, kept until they change.
    pub(crate) fn transposed_panel(&self, level: Level, panel: usize) -> Panel<'_> {
        let panels = self.panels();
        let slots = self.transposed.get_or_init(|| vec![OnceLock::new(); panels.rows.div_ceil(PANEL)]);
        let lines = slots[panel].get_or_init(|| {
            let mut lines = Vec::new();
            transpose_panel(level, panels, panel, &mut lines);
            lines
        });
        Panel { lines, width: panel_width(panels.rows, panel) }
    }

    fn forget_transposed(&mut self) {
        self.transposed.take();
        *self.passed_down.get_mut() = false;
    }
}
