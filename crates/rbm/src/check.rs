//! Whether a model's samples are like some data.

use rbm_core::{Key, stop};
use rbm_data::Data;
use rbm_models::{Agreement, Comparison, FEWEST_COMPARED, MAX_VALUES};
use rbm_report::{Plane, Scatter};
use serde::Serialize;

use crate::sequences::weights::thinned;
use crate::{Error, Model, SampleOptions};

/// How to check a model.
#[derive(Clone, Copy, Debug)]
pub struct CheckOptions {
    /// The number of samples to draw.
    pub samples: usize,
    /// The seed of the random numbers.
    pub seed: u64,
}

impl Default for CheckOptions {
    fn default() -> Self {
        Self { samples: 2000, seed: 0 }
    }
}

/// What [`Model::check`] found.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// The figures, and the verdict.
    #[serde(flatten)]
    pub comparison: Comparison,
    /// What the user should know of how the data was fitted to the model.
    #[serde(skip)]
    pub notes: Vec<String>,
}

impl Model {
    /// Draws samples, and compares their features with some rows, by any weights of those. Only training rows can show copying.
    pub fn check(&self, data: &Data, options: CheckOptions) -> Result<Check, Error> {
        let table = &data.features;
        let samples = self.samples(SampleOptions { seed: options.seed, ..SampleOptions::default() })?;
        let most = MAX_VALUES / self.parameters().visible();
        if !(FEWEST_COMPARED..=most).contains(&options.samples) {
            return Err(Error::Unsupported(format!("a check needs from {FEWEST_COMPARED} to {most} samples")));
        }
        if table.rows() < FEWEST_COMPARED {
            let cause = format!("a check needs at least {FEWEST_COMPARED} rows, and there are {}", table.rows());
            return Err(rbm_data::Error::about(&table.source, cause).into());
        }
        // The model has learned the weighted rows.
        let mut weights = self.sequence_weights(table)?;
        weights.iter_mut().zip(data.weights()).for_each(|(weight, own)| *weight *= own);
        let rows = thinned(&weights, usize::MAX);
        let is_too_uneven = rows.len() < FEWEST_COMPARED;
        let weighted = (!is_too_uneven && rows.len() < table.rows()).then(|| table.select(&rows));
        let encoded = self.schema().encode_states(weighted.as_ref().unwrap_or(table))?;
        let states = stop::part(0.9, || samples.states(0..options.samples))?;
        let rbm = self.parameters();
        // In a stack the label belongs to the top layer, and the first compares the features.
        let states = match rbm.stack.is_empty() {
            true => states,
            false => {
                states.chunks(rbm.visible() + rbm.classes()).flat_map(|row| &row[..rbm.visible()]).copied().collect()
            }
        };
        let key = Key::new(options.seed).child(u64::MAX);
        let comparison =
            stop::part(0.1, || self.network()?.compare(&encoded.dataset(), states, key).map_err(Error::from))?;
        let mut notes = encoded.notes;
        notes
            .extend(is_too_uneven.then(|| "the weights leave too few rows to compare, so all rows count alike".into()));
        Ok(Check { comparison, notes })
    }
}

impl Check {
    /// The figures in words, each with its name.
    pub fn figures(&self) -> Vec<(String, String)> {
        let Comparison { rows, samples, clusters, means, correlations, neighbours, .. } = &self.comparison;
        let percents =
            |shares: &[f64]| Vec::from_iter(shares.iter().map(|share| format!("{:4.1}%", 100.0 * share))).join(" ");
        let agreement = |Agreement { gap, by_chance, pearson, .. }: &Agreement, unit: &str| {
            let pearson = pearson.map_or(String::new(), |pearson| format!(", Pearson's r {pearson:.3}"));
            format!("off by {gap:.3}{unit} ({by_chance:.3} by chance){pearson}")
        };
        let figures = [
            ("compared", format!("{rows} rows and {samples} samples")),
            ("cluster shares of the data", percents(&clusters.data)),
            ("cluster shares of the samples", percents(&clusters.samples)),
            ("total variation", format!("{:.3} ({:.3} by chance)", clusters.total_variation, clusters.by_chance)),
            ("means", agreement(means, " standard deviations")),
            ("correlations", agreement(correlations, "")),
            (
                "distance to the nearest row",
                format!(
                    "{:.2} from a sample, {:.2} from another row",
                    neighbours.samples_to_data, neighbours.data_to_data
                ),
            ),
            (
                "copies of a row",
                format!(
                    "{:.1}% of the samples, {:.1}% of the rows",
                    100.0 * neighbours.copies,
                    100.0 * neighbours.duplicates
                ),
            ),
        ];
        let variety = neighbours.variety.map(|variety| ("variety", format!("{variety:.2} times the data's")));
        figures.into_iter().chain(variety).map(|(name, text)| (name.into(), text)).collect()
    }

    /// The data and the samples on the data's first principal components.
    pub fn plot_embedding(&self) -> Scatter {
        let embedding = &self.comparison.embedding;
        let plane = |first: usize| {
            let pairs =
                |places: &[[f32; _]]| places.iter().map(|place: &[f32; 4]| [place[first], place[first + 1]]).collect();
            let axis = |component: usize| {
                format!("PC {} ({:.1}%)", component + 1, 100.0 * embedding.variance_shares[component])
            };
            Plane {
                axes: [axis(first), axis(first + 1)],
                sets: [("data", pairs(&embedding.data)), ("samples", pairs(&embedding.samples))],
            }
        };
        Scatter(
            [0, 2]
                .into_iter()
                .filter(|&first| first == 0 || embedding.variance_shares[first] > 0.0)
                .map(plane)
                .collect(),
        )
    }
}
