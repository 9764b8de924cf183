//! A model's answers for rows of data, in the user's own units and labels.

use std::io::{self, Write};
use std::ops::Range;

use rbm_core::Key;
use rbm_data::{Document, Encoded, Format, Ids, Labels, Table};
use rbm_models::Scores;

use crate::pieces::stream;
use crate::{Error, Model};

/// Gibbs steps to run from each row first, which clean up noisy input. There are none by default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gibbs {
    /// How many.
    pub steps: usize,
    /// The seed of their random numbers.
    pub seed: u64,
}

/// What a model can say of each row.
#[derive(Clone, Copy, Debug)]
pub enum Question {
    /// See [`Model::predict`].
    Class,
    /// See [`Model::probabilities`].
    Probabilities,
    /// See [`Model::free_energies`].
    FreeEnergy,
    /// See [`Model::transform`].
    Transform(Gibbs),
    /// See [`Model::reconstruct`].
    Reconstruct(Gibbs),
    /// See [`Model::gibbs`].
    Chains(Gibbs),
}

/// A question about a table that is known to fit the model. It can be answered piece by piece.
pub struct Query<'a> {
    model: &'a Model,
    table: &'a Table<'a>,
    pub(crate) encoded: Encoded<'a>,
    question: Question,
}

impl Query<'_> {
    /// What the user should know of how the table was fitted to the model.
    pub fn notes(&self) -> &[String] {
        &self.encoded.notes
    }

    pub(crate) fn scores(&self, rows: Range<usize>) -> Result<Scores, Error> {
        let scores = self.model.network()?.scores(&self.encoded.dataset(), &Vec::from_iter(rows.clone()))?;
        scores.first_overflow().map_or(Ok(scores), |place| Err(self.encoded.overflow(rows.start + place).into()))
    }

    /// The `width` values of each of some rows, unless any has overflowed.
    fn finite(&self, values: Vec<f32>, rows: &Range<usize>, width: usize) -> Result<Vec<f32>, Error> {
        // Only Gaussian columns can hold a value that overflows.
        let is_bounded = self.model.parameters().features.layer.is_discrete();
        let overflows = |row: &[f32]| !row.iter().fold(true, |finite, value| finite & value.is_finite());
        match if is_bounded { None } else { values.chunks(width).position(overflows) } {
            Some(place) => Err(self.encoded.overflow(rows.start + place).into()),
            None => Ok(values),
        }
    }

    /// The answers for some of the rows. Their columns have names if the table's have.
    pub fn answer(&self, rows: Range<usize>) -> Result<Table<'static>, Error> {
        let model = self.model;
        let data = &self.encoded.dataset();
        let schema = model.schema();
        let (visible, hidden) = (model.parameters().visible(), model.parameters().hidden());
        let named = |mut table: Table<'static>, name: &dyn Fn(usize) -> String| {
            table.names = (self.table.names.is_some()).then(|| (0..table.columns()).map(name).collect());
            table
        };
        Ok(match self.question {
            Question::Class => {
                let name = schema.origin.label.as_ref().and_then(|place| place.name.as_deref()).unwrap_or("label");
                named(Table::from_labels(&model.labels_of(&self.scores(rows)?)), &|_| name.into())
            }
            Question::Probabilities => {
                let mut probabilities = Table::from_floats(self.scores(rows)?.probabilities(), schema.classes.len())?;
                probabilities.names = Some(schema.classes.clone());
                probabilities
            }
            Question::FreeEnergy => {
                let energies: Vec<f32> =
                    self.scores(rows)?.free_energies().into_iter().map(|energy| energy as f32).collect();
                named(Table::from_floats(energies, 1)?, &|_| "free_energy".into())
            }
            Question::Transform(Gibbs { steps, seed }) => {
                let means = model.network()?.transform(data, &Vec::from_iter(rows.clone()), steps, Key::new(seed))?;
                named(Table::from_floats(self.finite(means, &rows, hidden)?, hidden)?, &|unit| {
                    format!("hidden_{}", unit + 1)
                })
            }
            Question::Reconstruct(Gibbs { steps, seed }) => {
                let means = model.network()?.reconstruct(data, &Vec::from_iter(rows.clone()), steps, Key::new(seed))?;
                schema.decode(self.finite(means, &rows, visible)?, self.encoded.white, false)
            }
            Question::Chains(Gibbs { steps, seed }) => {
                let states = model.network()?.gibbs(data, &Vec::from_iter(rows.clone()), steps, Key::new(seed))?;
                schema.decode(self.finite(states, &rows, visible)?, self.encoded.white, true)
            }
        })
    }

    /// Writes every answer after its row's `ids`, holding only a few megabytes at a time.
    pub fn write(&self, format: Format, ids: &[Ids], to: &mut dyn Write) -> io::Result<()> {
        let rbm = self.model.parameters();
        let (key, width) = match self.question {
            Question::Class => ("predictions", None),
            Question::FreeEnergy => ("free_energy", None),
            Question::Probabilities => ("probabilities", Some(rbm.classes())),
            Question::Transform(_) => ("hidden", Some(rbm.hidden())),
            Question::Reconstruct(_) => ("reconstructions", Some(rbm.visible())),
            Question::Chains(_) => ("samples", Some(rbm.visible())),
        };
        let document = Document { key, rows: self.table.rows(), flat: width.is_none(), labelled: false, ids };
        let block = self.model.network().map_err(io::Error::other)?.rows_per_block();
        stream(format, document, to, [block, width.unwrap_or(1 + rbm.classes())], |rows| self.answer(rows))
    }
}

pub(crate) fn all_rows(table: &Table) -> Vec<usize> {
    (0..table.rows()).collect()
}

impl Model {
    /// Checks that the model can answer a question about a table.
    pub fn query<'a>(&'a self, table: &'a Table, question: Question) -> Result<Query<'a>, Error> {
        match question {
            Question::Class | Question::Probabilities => drop(self.require_classifier()?),
            Question::Transform(gibbs) | Question::Reconstruct(gibbs) | Question::Chains(gibbs) if gibbs.steps > 0 => {
                self.require_generative("run Gibbs steps")?
            }
            _ => {}
        }
        table.prepare(self.network()?.cpu());
        Ok(Query { model: self, table, encoded: self.schema().encode(table)?, question })
    }

    fn scores(&self, table: &Table, question: Question) -> Result<Scores, Error> {
        self.query(table, question)?.scores(0..table.rows())
    }

    fn labels_of(&self, scores: &Scores) -> Labels {
        Labels::from_codes(self.schema().classes.clone(), scores.predictions().into_iter().map(Some).collect())
    }

    /// The most probable class of each row.
    pub fn predict(&self, table: &Table) -> Result<Labels, Error> {
        Ok(self.labels_of(&self.scores(table, Question::Class)?))
    }

    /// p(y | x): a column for each class, named after it.
    pub fn probabilities(&self, table: &Table) -> Result<Table<'static>, Error> {
        self.query(table, Question::Probabilities)?.answer(0..table.rows())
    }

    /// The free energy F(x) of each row. The higher it is, the more unusual the row.
    pub fn free_energies(&self, table: &Table) -> Result<Vec<f64>, Error> {
        Ok(self.scores(table, Question::FreeEnergy)?.free_energies())
    }

    /// The mean of h given x: a column for each hidden unit.
    pub fn transform(&self, table: &Table, gibbs: Gibbs) -> Result<Table<'static>, Error> {
        self.query(table, Question::Transform(gibbs))?.answer(0..table.rows())
    }

    /// Where a Gibbs chain from each row is after some steps.
    pub fn gibbs(&self, table: &Table, gibbs: Gibbs) -> Result<Table<'static>, Error> {
        self.query(table, Question::Chains(gibbs))?.answer(0..table.rows())
    }

    /// The mean of the features given [`Self::transform`]. A column of words gets its likeliest one.
    pub fn reconstruct(&self, table: &Table, gibbs: Gibbs) -> Result<Table<'static>, Error> {
        self.query(table, Question::Reconstruct(gibbs))?.answer(0..table.rows())
    }
}
