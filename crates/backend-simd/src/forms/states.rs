use std::sync::OnceLock;

use rbm_core::kernels::LANES;
use rbm_core::{Cpu, Dataset, Form, Tile, ViewMut, split_evenly};

use super::recall::Recall;
use crate::storage::index::{Index, Indexed};
use crate::storage::lists::Entry;
use crate::storage::matrix::Matrix;
use crate::storage::panels::{PANEL, grid};
use crate::storage::prefetch;

/// The density up to which summing chosen weight rows beats a dense product, whose terms each cost less.
const INDEXED_BELOW_PERCENT: usize = 70;
/// A term takes at least as long as this many lines do, however narrow it is.
const LINES_TO_FILL_A_TERM: usize = 8;
/// States with this many cells for each stored value are kept as a list, since even clearing a matrix costs more.
const CELLS_PER_LISTED_VALUE: usize = 50;

/// Unit states, with what is known of where they are zero.
#[derive(Debug)]
pub struct States {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    knowledge: Knowledge,
    /// The dense values. They are made when first needed, which for listed states may be never.
    matrix: OnceLock<Matrix>,
    index: Option<Index>,
    entries: Vec<Entry>,
    pub(crate) recall: Recall,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Knowledge {
    Nothing,
    Index,
    /// The index is up to date, and the states are a sample.
    Drawn,
    Entries,
}

/// The cheapest form of some states to multiply by.
#[derive(Clone, Copy)]
pub(crate) enum Left<'a> {
    /// The entries that are not zero, in order of row and then column.
    Listed(&'a [Entry]),
    Indexed(Indexed<'a>),
    Dense(&'a Matrix),
}

fn is_sparse(matrix: &Matrix, terms: usize) -> bool {
    terms * 100 < matrix.rows * matrix.columns * INDEXED_BELOW_PERCENT
}

impl From<Matrix> for States {
    fn from(matrix: Matrix) -> Self {
        let mut states = Self::empty(matrix.rows, matrix.columns);
        states.matrix = matrix.into();
        states.for_each_tile(&Cpu::new(1), false, |_| {});
        states
    }
}

impl Form<Matrix> for States {
    fn plain(&self) -> &Matrix {
        self.matrix()
    }

    fn plain_mut(&mut self) -> &mut Matrix {
        self.matrix();
        self.knowledge = Knowledge::Nothing;
        self.recall.forget();
        self.matrix.get_mut().expect("it was just made")
    }

    fn zeros(rows: usize, columns: usize, _: impl FnOnce() -> Matrix) -> Self {
        Self::empty(rows, columns)
    }
}

impl States {
    fn empty(rows: usize, columns: usize) -> Self {
        Self {
            rows,
            columns,
            knowledge: Knowledge::Entries,
            matrix: OnceLock::new(),
            index: None,
            entries: Vec::new(),
            recall: Recall::default(),
        }
    }

    pub(crate) fn matrix(&self) -> &Matrix {
        self.matrix.get_or_init(|| {
            let mut matrix = Matrix::zeros(self.rows, self.columns);
            let mut view = matrix.view_mut();
            self.entries.iter().for_each(|entry| view.row_mut(entry.row as usize)[entry.column as usize] = entry.value);
            matrix
        })
    }

    pub(crate) fn left(&self) -> Left<'_> {
        match (self.knowledge, self.index()) {
            (Knowledge::Entries, _) => Left::Listed(&self.entries),
            (_, Some(index)) if is_sparse(self.matrix(), index.nonzeros()) => {
                Left::Indexed(Indexed { matrix: self.matrix(), index, earlier: None })
            }
            _ => Left::Dense(self.matrix()),
        }
    }

    /// The cheapest form to multiply by, for a pass into so many columns.
    pub(crate) fn left_for(&self, columns: usize) -> Left<'_> {
        let lines = columns.div_ceil(LANES).clamp(1, LINES_TO_FILL_A_TERM);
        match self.index() {
            Some(index) if is_sparse(self.matrix(), index.terms() * LINES_TO_FILL_A_TERM / lines) => {
                Left::Indexed(Indexed { matrix: self.matrix(), index, earlier: None })
            }
            Some(_) => Left::Dense(self.matrix()),
            None => self.left(),
        }
    }

    /// The index, if it is up to date.
    pub(crate) fn index(&self) -> Option<&Index> {
        self.index.as_ref().filter(|_| matches!(self.knowledge, Knowledge::Index | Knowledge::Drawn))
    }

    /// The index, if these are a sample of binary or categorical units.
    pub(crate) fn binary_sample(&self) -> Option<&Index> {
        self.index.as_ref().filter(|index| self.knowledge == Knowledge::Drawn && index.binary())
    }

    /// The changes in a [`Self::binary_sample`] since it had these words.
    pub(crate) fn changes<'a>(&'a self, earlier: &'a [u64]) -> Left<'a> {
        let index = self.binary_sample().expect("only samples are recalled");
        Left::Indexed(Indexed { matrix: self.matrix(), index, earlier: Some(earlier) })
    }

    /// About how many cycles a product with these states takes for each vector of its other side.
    pub(crate) fn cost(&self) -> usize {
        match self.left() {
            // Wide weights are seldom in a near cache.
            Left::Listed(entries) => 4 * entries.len(),
            // In a small batch, few rows share the weights that are in cache.
            Left::Indexed(Indexed { index, .. }) => index.nonzeros() * if self.rows < 8 { 3 } else { 1 },
            Left::Dense(_) => self.rows * self.columns / 2,
        }
    }

    /// The padded rows for writing, and an empty index in which all of them must be recorded.
    pub(crate) fn rewrite(&mut self, knowledge: Knowledge) -> (ViewMut<'_>, &Index) {
        self.matrix();
        self.knowledge = knowledge;
        let index = self.index.get_or_insert_with(|| Index::new(self.rows, self.columns));
        index.restart();
        (self.matrix.get_mut().expect("it was just made").padded_view_mut(), index)
    }

    /// Copies these rows of the data. Each thread then starts to prefetch its own part of the `next` rows.
    pub(crate) fn gather(&mut self, cpu: &Cpu, data: &Dataset, rows: &[usize], next: &[usize]) {
        self.recall.forget();
        let stored: Option<usize> = rows.iter().map(|&row| data.entries(row).map(|entries| entries.len())).sum();
        if stored.is_some_and(|stored| stored.max(rows.len() * 8) * CELLS_PER_LISTED_VALUE < rows.len() * data.columns)
        {
            (self.knowledge, self.matrix) = (Knowledge::Entries, OnceLock::new());
            self.entries.clear();
            for (row, entries) in (0..).zip(rows.iter().flat_map(|&row| data.entries(row))) {
                self.entries.extend(entries.map(|(column, value)| Entry { row, column, value }));
            }
            return prefetch::want(
                cpu.kernels().level(),
                next.iter().map(|&row| data.stored_bytes(row, 0..data.columns)),
            );
        }
        self.for_each_tile(cpu, data.has_separate_columns(), |tile| {
            let columns = tile.columns.start..tile.columns.end.min(data.columns);
            for (states, &row) in tile.segments.iter_mut().zip(&rows[tile.rows.clone()]) {
                data.expand_from(cpu.kernels(), row, columns.start, &mut states[..columns.len()]);
            }
            if let Some(next) = next.get(tile.rows.clone()).filter(|_| data.columns > PANEL) {
                prefetch::want(cpu.kernels().level(), next.iter().map(|&row| data.stored_bytes(row, columns.clone())));
            }
        });
    }

    /// Lets `job` write tiles of the padded rows, and indexes them. Threads that divide the columns meet the
    /// same ones again in later steps.
    fn for_each_tile(&mut self, cpu: &Cpu, by_columns: bool, job: impl Fn(&mut Tile) + Sync) {
        // Rows come from main memory at about a cycle a value.
        let tasks = cpu.tasks_for(self.rows * self.columns);
        let (view, index) = self.rewrite(Knowledge::Index);
        let (rows, columns) = view.shape();
        let [row_ranges, column_ranges] = match by_columns {
            true => grid(rows, 1, columns, tasks),
            false => [split_evenly(rows, tasks, 1), split_evenly(columns, 1, 1)],
        };
        cpu.for_each(&mut view.tiles(&row_ranges, &column_ranges), |tile| {
            job(tile);
            index.record(cpu.kernels().level(), &tile.segments, [tile.rows.start, tile.columns.start]);
        });
    }
}
