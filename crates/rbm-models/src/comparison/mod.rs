//! Whether a model's samples are like some data.

mod components;
mod moments;
mod neighbours;
mod shares;

use rbm_core::{Backend, Dataset, Key, stop};
use serde::Serialize;

pub use self::components::Embedding;
pub use self::moments::Agreement;
pub use self::neighbours::Neighbours;
pub use self::shares::ClusterShares;
use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::Visible;
use crate::modes::points::Points;
use crate::numbers::shuffled;

/// With fewer rows or samples, chance would hide any difference.
pub const FEWEST_COMPARED: usize = 20;

/// Samples beside data. A Gaussian column counts in units of its spread, an ordinal one by its rank, and a category as a
/// column of its own.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// The rows of data that were compared.
    pub rows: usize,
    /// The samples that were.
    pub samples: usize,
    /// The shares of the data's clusters.
    pub clusters: ClusterShares,
    /// The columns' means, with gaps in standard deviations of the column.
    pub means: Agreement,
    /// The correlations of pairs of columns.
    pub correlations: Agreement,
    /// The distances to the nearest rows.
    pub neighbours: Neighbours,
    /// Both on the data's first principal components.
    pub embedding: Embedding,
    /// The ways in which the samples differ by more than chance and a small allowance, in words.
    pub faults: Vec<String>,
    /// One sentence that sums it up.
    pub verdict: String,
}

impl<B: Backend> Network<B> {
    /// Compares the features of some `samples` from [`Self::sample`] with a random choice of the data's rows, and
    /// seeks their neighbours among all. Both have at least [`FEWEST_COMPARED`].
    pub fn compare(&self, data: &Dataset, samples: Vec<f32>, key: Key) -> Result<Comparison, Error> {
        let rows = shuffled(&Vec::from_iter(0..data.rows), key.child(0));
        let visible = Visible { features: *data, label: None };
        let pieces = rows.chunks(Points::most_rows(self.visible_width()).max(FEWEST_COMPARED)).zip(0..);
        let mut pieces = pieces.map(|(piece, number)| {
            let share = piece.len() as f64 / rows.len() as f64;
            let points = stop::part(share, || self.points(&visible, piece, key.child(1).child(number)))?;
            Ok(self.comparable(&points, key.child(2).child(number)))
        });
        let data = pieces.next().unwrap_or_else(|| Err(Error::Data("there are no rows".into())))?;
        let samples = self.comparable(&Points { values: samples, width: self.visible_width() }, key.child(3));
        let clusters = ClusterShares::new(&data, &samples);
        let means = Agreement::of_means(&data, &samples);
        self.check()?;
        let correlations = Agreement::of_correlations(&data, &samples, &self.ranked_layer());
        self.check()?;
        let neighbours = Neighbours::new(self.cpu(), &data, pieces, &samples)?;
        self.check()?;
        let faults = [clusters.fault(), means.fault_of_means(), correlations.fault_of_correlations()];
        let faults: Vec<String> = faults.into_iter().flatten().chain(neighbours.faults()).collect();
        let verdict = match &faults[..] {
            [] => "The samples are like the data in their clusters, means and correlations, and no nearer to its rows than those are to each other.".into(),
            faults => format!("The samples differ from the data: {}.", faults.join("; ")),
        };
        let embedding = Embedding::new(&data, &samples);
        Ok(Comparison {
            rows: data.len(),
            samples: samples.len(),
            clusters,
            means,
            correlations,
            neighbours,
            embedding,
            faults,
            verdict,
        })
    }

    /// The features alone, with σ taken out and ranks for bins.
    fn comparable(&self, points: &Points, key: Key) -> Points {
        let mut features = self.drawn_features(points, key);
        if let Some(sigma) = self.sigma() {
            features.rows_mut().for_each(|row| row.iter_mut().zip(&sigma).for_each(|(state, sigma)| *state *= sigma));
        }
        self.ranked(&features).into_owned()
    }
}
