//! A model's answers for rows of data, in the user's own units and labels.

use rbm_core::Key;
use rbm_data::{Data, Labels, Table};
use rbm_models::{Sampling, Scores};

use crate::{Error, Model};

/// The most values in one call's samples: 4 GB.
const MAX_SAMPLE_VALUES: usize = 1_000_000_000;

/// Gibbs steps to run from each row first, which clean up noisy input. There are none by default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gibbs {
    /// How many.
    pub steps: usize,
    /// The seed of their random numbers.
    pub seed: u64,
}

/// How to draw samples.
#[derive(Clone, Copy, Debug)]
pub struct SampleOptions<'a> {
    /// The class to draw from, instead of all.
    pub class: Option<&'a str>,
    /// The Gibbs steps behind each sample.
    pub steps: usize,
    /// Whether to give the means behind the last draw, which make smoother pictures.
    pub means: bool,
    /// The seed of the random numbers.
    pub seed: u64,
}

impl Default for SampleOptions<'_> {
    fn default() -> Self {
        Self { class: None, steps: 1000, means: false, seed: 0 }
    }
}

pub(crate) fn all_rows(table: &Table) -> Vec<usize> {
    (0..table.rows()).collect()
}

impl Model {
    pub(crate) fn scores(&self, table: &Table) -> Result<Scores, Error> {
        let scores = self.network()?.scores(&self.schema().encode(table)?.dataset(), &all_rows(table));
        let overflow = || rbm_data::Error::about(&table.source, "some values are too large for this model to score");
        Ok(scores.are_finite().then_some(scores).ok_or_else(overflow)?)
    }

    /// The most probable class of each row.
    pub fn predict(&self, table: &Table) -> Result<Labels, Error> {
        let classes = self.require_classifier()?.to_vec();
        Ok(Labels::from_codes(classes, self.scores(table)?.predictions().into_iter().map(Some).collect()))
    }

    /// p(y | x): a column for each class, named after it.
    pub fn probabilities(&self, table: &Table) -> Result<Table<'static>, Error> {
        let classes = self.require_classifier()?;
        let mut probabilities = Table::from_floats(self.scores(table)?.probabilities(), classes.len())?;
        probabilities.names = Some(classes.to_vec());
        Ok(probabilities)
    }

    /// The free energy F(x) of each row. The higher it is, the more unusual the row.
    pub fn free_energies(&self, table: &Table) -> Result<Vec<f64>, Error> {
        Ok(self.scores(table)?.free_energies())
    }

    /// p(h | x): a column for each hidden unit.
    pub fn transform(&self, table: &Table, gibbs: Gibbs) -> Result<Table<'static>, Error> {
        let (features, key) = (self.schema().encode(table)?, self.key_for(gibbs)?);
        let means = self.network()?.transform(&features.dataset(), &all_rows(table), gibbs.steps, key);
        Ok(Table::from_floats(means, self.parameters().hidden())?)
    }

    /// The mean of the features given p(h | x).
    pub fn reconstruct(&self, table: &Table, gibbs: Gibbs) -> Result<Table<'static>, Error> {
        let (features, key) = (self.schema().encode(table)?, self.key_for(gibbs)?);
        let means = self.network()?.reconstruct(&features.dataset(), &all_rows(table), gibbs.steps, key);
        Ok(self.schema().decode(means, features.white))
    }

    fn key_for(&self, gibbs: Gibbs) -> Result<Key, Error> {
        if gibbs.steps > 0 {
            self.require_generative("run Gibbs steps")?;
        }
        Ok(Key::new(gibbs.seed))
    }

    /// Draws new rows, with their labels in a classifier.
    pub fn sample(&self, count: usize, options: SampleOptions) -> Result<Data<'static>, Error> {
        self.require_generative("sample")?;
        let (visible, classes) = (self.parameters().visible(), &self.schema().classes);
        if count.saturating_mul(visible) > MAX_SAMPLE_VALUES {
            return Err(Error::Unsupported(format!(
                "{count} samples of {visible} values are over the limit of {MAX_SAMPLE_VALUES} values"
            )));
        }
        let find = |name: &str| {
            let place = self.require_classifier()?.iter().position(|class| class == name).map(|place| place as u32);
            place.ok_or_else(|| {
                Error::Unsupported(format!("the model has no class `{name}`: choose from {}", classes.join(", ")))
            })
        };
        let SampleOptions { class, steps, means, seed } = options;
        let rows = self.network()?.sample(&Sampling {
            count,
            steps,
            class: class.map(find).transpose()?,
            means,
            key: Key::new(seed),
        });
        let rows = rows.chunks_exact(visible + classes.len()).map(|row| row.split_at(visible));
        let states = rows.clone().flat_map(|(features, _)| features).copied().collect();
        let data = Data::from(self.schema().decode(states, self.schema().white.unwrap_or(1.0)));
        let codes = rows.map(|(_, label)| label.iter().position(|&state| state == 1.0).map(|class| class as u32));
        Ok(if classes.is_empty() {
            data
        } else {
            data.with_labels(Labels::from_codes(classes.clone(), codes.collect()))?
        })
    }
}
