//! What the pictures of a model show.

use rbm_core::kernels::Kernels;
use rbm_data::Table;
use rbm_models::Epoch;
use rbm_report::{Chart, Curve, Curves, Grid, Shading};

use crate::{Error, Gibbs, Model, SampleOptions};

impl Model {
    /// Images go in a square; other rows are stacked into one heat map.
    fn grid(&self, values: Vec<f32>, shading: Shading, group: usize) -> Grid {
        let columns = self.parameters().visible();
        let count = values.len() / columns;
        match self.schema().image {
            Some(tile) => {
                Grid { values, tile, across: ((count as f64).sqrt().ceil() as usize).next_multiple_of(group), shading }
            }
            None => Grid { values, tile: [count, columns], across: 1, shading },
        }
    }

    pub(crate) fn filter(&self, unit: usize) -> impl Iterator<Item = f32> {
        self.parameters().features.weights[unit..].iter().step_by(self.parameters().hidden()).copied()
    }

    /// So many hidden units with the largest weights, in that order, counted from 0.
    pub fn strongest_units(&self, count: usize) -> Vec<usize> {
        let strength = |unit| (self.filter(unit).map(|weight| weight * weight).sum(), unit);
        let mut units: Vec<(f32, usize)> = (0..self.parameters().hidden()).map(strength).collect();
        units.sort_by(|a, b| b.0.total_cmp(&a.0));
        units.into_iter().take(count).map(|(_, unit)| unit).collect()
    }

    /// The weights of the `count` hidden units that have the largest.
    pub fn plot_filters(&self, count: usize) -> Grid {
        let weights = self.strongest_units(count).into_iter().flat_map(|unit| self.filter(unit)).collect();
        self.grid(weights, Shading::Signed, 1)
    }

    /// Images as they are; other rows as unit states, so that columns of any scale can be seen side by side.
    fn shades(&self, table: &Table) -> Result<Vec<f32>, Error> {
        if self.schema().image.is_some() {
            return Ok(table.to_floats().into_owned());
        }
        let encoded = self.schema().encode(table)?;
        let width = self.parameters().visible();
        let mut states = vec![0.0; table.rows() * width];
        states
            .chunks_exact_mut(width)
            .enumerate()
            .for_each(|(row, states)| encoded.dataset().expand(Kernels::widest(), row, states));
        Ok(states)
    }

    /// The first `count` rows, each beside its reconstruction.
    pub fn plot_reconstructions(&self, table: &Table, count: usize, gibbs: Gibbs) -> Result<Grid, Error> {
        let originals = table.select(&(0..count.min(table.rows())).collect::<Vec<_>>());
        let reconstructions = self.reconstruct(&originals, gibbs)?;
        let originals = self.shades(&originals)?;
        let reconstructions = self.shades(&reconstructions)?;
        let width = self.parameters().visible();
        let pairs = originals.chunks(width).zip(reconstructions.chunks(width)).flat_map(|(a, b)| [a, b].concat());
        Ok(self.grid(pairs.collect(), Shading::Grey, 2))
    }

    /// The rows of a table that has the model's columns, such as samples or reconstructions.
    pub fn plot_rows(&self, table: &Table) -> Result<Grid, Error> {
        Ok(self.grid(self.shades(table)?, Shading::Grey, 1))
    }

    /// The means behind `count` samples.
    pub fn plot_samples(&self, count: usize, options: SampleOptions) -> Result<Grid, Error> {
        self.plot_rows(&self.sample(count, SampleOptions { means: true, ..options })?.features)
    }

    /// The learning curves.
    pub fn plot_curves(&self) -> Result<Curves, Error> {
        let curve = |name, figure: fn(&Epoch) -> Option<f64>| {
            let points: Vec<_> =
                self.history().epochs.iter().filter_map(|epoch| Some((epoch.epoch, figure(epoch)?))).collect();
            (!points.is_empty()).then_some(Curve { name, points })
        };
        let chart = |title, curves: [Option<Curve>; 2]| Chart { title, curves: curves.into_iter().flatten().collect() };
        let [figure, gap] = match self.parameters().stack.is_fine_tuned() {
            true => ["Loss", "Loss: validation − training"],
            false => ["Free energy", "Free energy: validation − training"],
        };
        let mut charts = vec![
            chart(
                "Validation error (%)",
                [
                    curve("latest", |epoch| Some(100.0 * epoch.validation_error?)),
                    curve("averaged", |epoch| Some(100.0 * epoch.averaged_validation_error?)),
                ],
            ),
            chart("Reconstruction error", [curve("training", |epoch| epoch.reconstruction_error), None]),
            chart(figure, [curve("training", |epoch| Some(epoch.free_energy)), None]),
            chart(gap, [curve("gap", |epoch| epoch.free_energy_gap), None]),
        ];
        charts.retain(|chart| !chart.curves.is_empty());
        match charts.is_empty() {
            true => Err(Error::Unsupported("the model was imported, so it has no learning curves".into())),
            false => Ok(Curves(charts)),
        }
    }
}
