//! What the pictures of a model show.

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

    /// The weights of the `count` hidden units that have the largest.
    pub fn plot_filters(&self, count: usize) -> Grid {
        let (weights, hidden) = (&self.parameters().features.weights, self.parameters().hidden());
        let filter = |unit: usize| weights[unit..].iter().step_by(hidden).copied();
        let mut units: Vec<(f32, usize)> =
            (0..hidden).map(|unit| (filter(unit).map(|weight| weight * weight).sum(), unit)).collect();
        units.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.grid(units.iter().take(count).flat_map(|&(_, unit)| filter(unit)).collect(), Shading::Signed, 1)
    }

    /// The first `count` rows, each beside its reconstruction.
    pub fn plot_reconstructions(&self, table: &Table, count: usize, gibbs: Gibbs) -> Result<Grid, Error> {
        let originals = table.select(&(0..count.min(table.rows())).collect::<Vec<_>>());
        let reconstructions = self.reconstruct(&originals, gibbs)?;
        let pairs = (0..originals.rows()).flat_map(|row| [originals.row(row), reconstructions.row(row)].concat());
        Ok(self.grid(pairs.collect(), Shading::Grey, 2))
    }

    /// The rows of a table that has the model's columns, such as samples or reconstructions.
    pub fn plot_rows(&self, table: &Table) -> Grid {
        self.grid(table.to_floats().into_owned(), Shading::Grey, 1)
    }

    /// The means behind `count` samples.
    pub fn plot_samples(&self, count: usize, options: SampleOptions) -> Result<Grid, Error> {
        Ok(self.plot_rows(&self.sample(count, SampleOptions { means: true, ..options })?.features))
    }

    /// The learning curves.
    pub fn plot_curves(&self) -> Result<Curves, Error> {
        let curve = |name, figure: fn(&Epoch) -> Option<f64>| {
            let points: Vec<_> =
                self.history().epochs.iter().filter_map(|epoch| Some((epoch.epoch, figure(epoch)?))).collect();
            (!points.is_empty()).then_some(Curve { name, points })
        };
        let chart = |title, curves: [Option<Curve>; 2]| Chart { title, curves: curves.into_iter().flatten().collect() };
        let mut charts = vec![
            chart(
                "Validation error (%)",
                [
                    curve("latest", |epoch| Some(100.0 * epoch.validation_error?)),
                    curve("averaged", |epoch| Some(100.0 * epoch.averaged_validation_error?)),
                ],
            ),
            chart("Reconstruction error", [curve("training", |epoch| epoch.reconstruction_error), None]),
            chart("Free energy", [curve("training", |epoch| Some(epoch.free_energy)), None]),
            chart("Free energy: validation − training", [curve("gap", |epoch| epoch.free_energy_gap), None]),
        ];
        charts.retain(|chart| !chart.curves.is_empty());
        match charts.is_empty() {
            true => Err(Error::Unsupported("the model was imported, so it has no learning curves".into())),
            false => Ok(Curves(charts)),
        }
    }
}
