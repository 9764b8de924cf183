use std::sync::OnceLock;

use rbm_core::{Cpu, Dataset, Form, Tile, ViewMut, split_evenly};

use crate::index::Index;
use crate::matrix::Matrix;

/// A sum of chosen rows costs about twice as much a term as a dense product, so it stops paying here.
const INDEXED_BELOW_PERCENT: usize = 52;
/// With this many cells for each stored value, even clearing a matrix costs more than listing them.
const CELLS_PER_LISTED_VALUE: usize = 50;

/// Unit states, with what is known of where they are zero.
#[derive(Debug)]
pub struct States {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    knowledge: Knowledge,
    /// Made when it is first needed, which for listed states may be never.
    matrix: OnceLock<Matrix>,
    index: Option<Index>,
    entries: Vec<Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Knowledge {
    Nothing,
    Index,
    Entries,
}

/// A value that is not zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub row: u32,
    pub column: u32,
    pub value: f32,
}

/// The cheapest form of some states to multiply by.
#[derive(Clone, Copy)]
pub(crate) enum Left<'a> {
    /// In order of row, then column.
    Listed(&'a [Entry]),
    Indexed(&'a Matrix, &'a Index),
    Dense(&'a Matrix),
}

impl From<Matrix> for States {
    fn from(matrix: Matrix) -> Self {
        let mut states = Self::zeros(matrix.rows, matrix.columns);
        states.matrix = matrix.into();
        states.for_each_band(&Cpu::new(1), 0, |_| {});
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
        self.matrix.get_mut().expect("it was just made")
    }
}

impl States {
    pub(crate) fn zeros(rows: usize, columns: usize) -> Self {
        Self { rows, columns, knowledge: Knowledge::Entries, matrix: OnceLock::new(), index: None, entries: Vec::new() }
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
        match (self.knowledge, &self.index) {
            (Knowledge::Entries, _) => Left::Listed(&self.entries),
            (Knowledge::Index, Some(index))
                if index.nonzeros() * 100 < self.rows * self.columns * INDEXED_BELOW_PERCENT =>
            {
                Left::Indexed(self.matrix(), index)
            }
            _ => Left::Dense(self.matrix()),
        }
    }

    /// About how many cycles a product with these states takes for each vector of its other side.
    pub(crate) fn cost(&self) -> usize {
        match self.left() {
            // Wide weights are seldom in a near cache.
            Left::Listed(entries) => 4 * entries.len(),
            Left::Indexed(_, index) => index.nonzeros(),
            Left::Dense(_) => self.rows * self.columns / 2,
        }
    }

    /// The padded rows for writing, and an empty index that must [`Index::record`] all of them.
    pub(crate) fn rewrite(&mut self) -> (ViewMut<'_>, &Index) {
        self.matrix();
        self.knowledge = Knowledge::Index;
        let index = self.index.get_or_insert_with(|| Index::new(self.rows, self.columns));
        index.restart();
        (self.matrix.get_mut().expect("it was just made").padded_view_mut(), index)
    }

    pub(crate) fn gather(&mut self, cpu: &Cpu, data: &Dataset, rows: &[usize]) {
        let stored: Option<usize> = rows.iter().map(|&row| data.entries(row).map(|entries| entries.len())).sum();
        if stored.is_some_and(|stored| stored.max(rows.len() * 8) * CELLS_PER_LISTED_VALUE < rows.len() * data.columns)
        {
            (self.knowledge, self.matrix) = (Knowledge::Entries, OnceLock::new());
            self.entries.clear();
            for (row, entries) in (0..).zip(rows.iter().flat_map(|&row| data.entries(row))) {
                self.entries.extend(entries.map(|(column, value)| Entry { row, column, value }));
            }
            return;
        }
        self.for_each_band(cpu, 12, |band| {
            for (states, &row) in band.segments.iter_mut().zip(&rows[band.rows.clone()]) {
                data.expand(cpu.kernels(), row, &mut states[..data.columns]);
            }
        });
    }

    /// Lets `job` write bands of padded rows, and indexes them.
    fn for_each_band(&mut self, cpu: &Cpu, cycles_per_vector: usize, job: impl Fn(&mut Tile) + Sync) {
        let tasks = cpu.tasks_for(self.rows * self.matrix().width() * cycles_per_vector);
        let (view, index) = self.rewrite();
        let (rows, columns) = view.shape();
        let mut bands = view.tiles(&split_evenly(rows, tasks, 1), &split_evenly(columns, 1, 1));
        cpu.for_each(&mut bands, |band| {
            job(band);
            index.record(cpu.kernels().level(), band);
        });
    }
}
