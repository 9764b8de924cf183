//! The pairs of positions that a model couples most.

use rbm_data::{GAP, Table};

use crate::{Error, Model, SampleOptions};

/// Past this, the pairs alone would take gigabytes.
const MOST_POSITIONS: usize = 10_000;
/// A model that was not trained on an alignment has its hidden units' variances measured on so many samples.
const SAMPLES: usize = 500;

/// A pair of positions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Contact {
    /// Their [numbers](crate::Schema::numbers), the earlier position first.
    pub positions: [usize; 2],
    /// The strength of their coupling, less what is usual for each of them.
    pub score: f32,
}

/// The scores of all pairs of positions.
#[derive(Clone, Debug)]
pub struct Contacts {
    pub(crate) numbers: Vec<usize>,
    /// [positions, positions].
    pub(crate) scores: Vec<f32>,
}

impl Contacts {
    /// The pairs that are at least so many positions `apart`, best first.
    pub fn ranked(&self, apart: usize) -> Vec<Contact> {
        let count = self.numbers.len();
        let contact = |(i, j): (usize, usize)| Contact {
            positions: [i, j].map(|at| self.numbers[at]),
            score: self.scores[i * count + j],
        };
        let pairs = (0..count).flat_map(|i| (i.saturating_add(apart.max(1))..count).map(move |j| (i, j)));
        let mut pairs = Vec::from_iter(pairs.map(contact));
        pairs.sort_by(|a, b| b.score.total_cmp(&a.score));
        pairs
    }

    /// The same, as the columns `i`, `j` and `score`.
    pub fn table(&self, apart: usize) -> Result<Table<'static>, Error> {
        let row = |Contact { positions: [i, j], score }| [i as f64, j as f64, (f64::from(score) * 1e6).round() / 1e6];
        let mut table = Table::from_doubles(Vec::from_iter(self.ranked(apart).into_iter().map(row)).as_flattened(), 3)?;
        table.names = Some(["i", "j", "score"].map(String::from).into());
        Ok(table)
    }
}

impl Model {
    /// Scores each pair of an alignment's positions, or of any binary or categorical columns. In a protein or RNA, the best are
    /// mostly in contact.
    pub fn contacts(&self) -> Result<Contacts, Error> {
        self.require_generative("score contacts")?;
        let (schema, rbm) = (self.schema(), self.parameters());
        if !rbm.features.layer.is_discrete() || !(2..=MOST_POSITIONS).contains(&schema.columns.len()) {
            return Err(Error::Unsupported(format!(
                "contacts need from 2 to {MOST_POSITIONS} columns, and none that is Gaussian"
            )));
        }
        let variances = match &self.history().hidden_variances {
            stored if stored.len() == rbm.hidden() => stored,
            _ => &self.mean_variances(&self.sample(SAMPLES, SampleOptions::default())?, &[])?,
        };
        let letters =
            schema.columns[0].words().filter(|_| schema.origin.format.is_some_and(|own| own.holds_sequences()));
        let has_gap = matches!(letters, Some([first, _, _, ..]) if first.as_bytes() == [GAP]);
        Ok(Contacts {
            numbers: schema.numbers(),
            scores: rbm.contact_scores(self.network()?.cpu(), variances, has_gap.into())?,
        })
    }
}
