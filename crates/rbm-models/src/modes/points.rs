//! Rows of states on the host, for the geometry of clusters.

use rbm_core::kernels::Kernels;
use rbm_core::{Backend, BackendExt, Dataset, Form, Key, Rows, Unit, Write};

use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::{Role, Visible};
use crate::sampling::gibbs::Chains;

/// The most rows, and the most values, that stand for a data set.
const MOST_ROWS: usize = 10_000;
const MOST_VALUES: usize = 1 << 23;

/// Rows of equal width. Those of a visible layer have the features, and then any one-hot label.
#[derive(Clone, Debug)]
pub(crate) struct Points {
    pub values: Vec<f32>,
    pub width: usize,
}

impl Points {
    /// How many rows of this width are enough to stand for a data set.
    pub(crate) fn most_rows(width: usize) -> usize {
        (MOST_VALUES / width).clamp(1, MOST_ROWS)
    }

    pub(crate) fn from_rows<'a>(rows: impl IntoIterator<Item = &'a [f32]>, width: usize) -> Self {
        let mut values = Vec::new();
        rows.into_iter().for_each(|row| values.extend_from_slice(row));
        Self { values, width }
    }

    pub(crate) fn len(&self) -> usize {
        self.values.len() / self.width
    }

    pub(crate) fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.width..][..self.width]
    }

    pub(crate) fn rows(&self) -> impl ExactSizeIterator<Item = &[f32]> + Clone {
        self.values.chunks_exact(self.width)
    }

    pub(crate) fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        self.values.chunks_exact_mut(self.width)
    }

    /// The first half of the rows, and the rest.
    pub(crate) fn halves(&self) -> [Self; 2] {
        let halves: [&[f32]; 2] = self.values.split_at(self.len() / 2 * self.width).into();
        halves.map(|values| Self { values: values.to_vec(), width: self.width })
    }

    pub(crate) fn mean(&self) -> Vec<f32> {
        self.group_means(&vec![0; self.len()], 1).0.values
    }

    /// The root mean square of the distances to the mean.
    pub(crate) fn spread(&self) -> f32 {
        let mean = self.mean();
        (self.rows().map(|row| squared_distance(row, &mean)).sum::<f32>() / self.len() as f32).sqrt()
    }

    /// The mean and the size of each of `count` groups, given the group of each row. An empty one has zeros.
    pub(crate) fn group_means(&self, groups: &[usize], count: usize) -> (Self, Vec<f32>) {
        let kernels = Kernels::widest();
        let mut means = Self { values: vec![0.0; count * self.width], width: self.width };
        let mut sizes = vec![0.0; count];
        for (row, &group) in self.rows().zip(groups) {
            kernels.add_scaled(&mut means.values[group * self.width..][..self.width], Write::Add, 1.0, row);
            sizes[group] += 1.0;
        }
        means.rows_mut().zip(&sizes).for_each(|(mean, &size)| kernels.scale(mean, 1.0 / f32::max(size, 1.0)));
        (means, sizes)
    }

    /// For each row, the number of the nearest of some `centres`.
    pub(crate) fn nearest(&self, centres: &Self) -> Vec<usize> {
        let kernels = Kernels::widest();
        let halves: Vec<f32> = centres.rows().map(|centre| 0.5 * kernels.dot(centre, centre)).collect();
        let nearest = |row| {
            let closeness = centres.rows().zip(&halves).map(|(centre, half)| kernels.dot(row, centre) - half);
            closeness.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(nearest, _)| nearest)
        };
        self.rows().map(nearest).collect()
    }
}

pub(crate) fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).fold(0.0, f32::algebraic_add)
}

impl<B: Backend> Network<B> {
    /// The columns of the features and of the label.
    pub(crate) fn visible_width(&self) -> usize {
        self.layer(Role::Features).width() + self.classes()
    }

    /// Copies visible states into the columns from `first_column` on of rows that are `width` wide.
    pub(crate) fn copy_visible(&self, states: &Visible<B::States>, rows: &mut [f32], width: usize, first: usize) {
        for ((_, states), first) in states.iter().zip([first, first + self.layer(Role::Features).width()]) {
            self.copy_out(states.plain(), rows, width, first);
        }
    }

    /// The values of some states.
    pub(crate) fn part_points(&self, states: &B::States) -> Points {
        Points { values: self.backend.download(states.plain()), width: self.backend.shape(states.plain()).1 }
    }

    /// The features of some points, with a draw of 0 or 1 for each grey value on a binary unit.
    pub(crate) fn drawn_features(&self, points: &Points, key: Key) -> Points {
        let layer = self.layer(Role::Features);
        let mut features = Points::from_rows(points.rows().map(|row| &row[..layer.width()]), layer.width());
        for (number, row) in features.rows_mut().enumerate() {
            let chance = key.rows_from(0).row(number);
            let blocks = layer.blocks().iter().filter(|block| block.unit == Unit::Binary);
            blocks
                .flat_map(|block| block.columns.clone())
                .for_each(|unit| row[unit] = (chance.uniform(unit) < row[unit]).into());
        }
        features
    }

    /// Chains whose visible states are some points.
    pub(crate) fn chains_at(&self, points: &Points) -> Chains<B> {
        let mut chains = Chains::new(self, points.len());
        let mut first = 0;
        for (role, layer) in self.architecture.visible.iter() {
            let part = Points::from_rows(points.rows().map(|row| &row[first..][..layer.width()]), layer.width());
            let data = Dataset::floats(&part.values, part.width);
            self.backend.gather(chains.visible.part_mut(role), Rows::new(&data, &Vec::from_iter(0..data.rows)));
            first += layer.width();
        }
        chains
    }

    /// The visible states of some rows. Missing cells are drawn, and so are the labels unless `data` has them.
    pub(crate) fn points(&self, data: &Visible<Dataset>, rows: &[usize], key: Key) -> Result<Points, Error> {
        let width = self.visible_width();
        let values = self.map_chains(rows.len(), self.rows_per_block(), width, |block, results| {
            let mut chains = Chains::new(self, block.len());
            chains.load_with_labels(self, data, &rows[block.clone()], key.rows_from(block.start))?;
            self.copy_visible(chains.visible.states(), results, width, 0);
            Ok(())
        })?;
        Ok(Points { values, width })
    }
}
