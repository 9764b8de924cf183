//! A model's answers for rows of data, in the user's own units and labels.

use std::io::{self, Write};
use std::ops::Range;

use rbm_core::{Draw, Key};
use rbm_data::{Decoding, Document, Encoded, Format, Ids, Labels, Ordinal, Table};
use rbm_models::{Rbm, Scores};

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
    /// See [`Model::predict`], or for a regressor [`Model::regress`].
    Class,
    /// See [`Model::probabilities`].
    Probabilities,
    /// See [`Model::free_energies`].
    FreeEnergy,
    /// See [`Model::transform`].
    Transform(Gibbs),
    /// See [`Model::transform_to`].
    Layer(usize),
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
    /// For a free energy: what [`rbm_data::Schema::log_densities`] gives.
    log_densities: Vec<f64>,
    /// For a regressor's prediction: those to give after the mean.
    quantiles: Vec<f64>,
}

impl Query<'_> {
    /// What the user should know of how the table was fitted to the model.
    pub fn notes(&self) -> &[String] {
        &self.encoded.notes
    }

    /// Lets a regressor's predictions give these quantiles too, each between 0 and 1.
    pub fn with_quantiles(self, quantiles: &[f64]) -> Result<Self, Error> {
        match quantiles.iter().find(|share| !(0.0..=1.0).contains(*share)) {
            Some(share) => Err(Error::Unsupported(format!("a quantile must be from 0 to 1, not {share}"))),
            None if !quantiles.is_empty() && self.model.schema().target.is_none() => Err(no_regressor()),
            None => Ok(Self { quantiles: quantiles.to_vec(), ..self }),
        }
    }

    /// F(x) of some rows, from their `scores`, with numbers in their own units.
    pub(crate) fn free_energies(&self, rows: Range<usize>, scores: &Scores) -> Vec<f64> {
        let mut energies = scores.free_energies();
        energies
            .iter_mut()
            .zip(self.log_densities.get(rows).unwrap_or_default())
            .for_each(|(energy, within)| *energy -= within);
        energies
    }

    /// The mean of each row's label, and then its quantiles.
    fn regression(&self, target: &Ordinal, name: &str, rows: Range<usize>) -> Result<Table<'static>, Error> {
        let held_out = self.model.history().held_out_prediction.as_ref();
        let calibrated = |share| held_out.map_or(share, |held_out| held_out.calibrated(share));
        let mut values = Vec::new();
        for probabilities in self.scores(rows)?.probabilities().chunks(target.bins().len()) {
            values.push(target.mean(probabilities));
            values.extend(self.quantiles.iter().map(|&share| target.quantile(probabilities, calibrated(share))));
        }
        let mut table = target.table(&values, 1 + self.quantiles.len())?;
        let names = [name.into()].into_iter().chain(self.quantiles.iter().map(|share| format!("quantile_{share}")));
        table.names = (self.table.names.is_some() || !self.quantiles.is_empty()).then(|| names.collect());
        Ok(table)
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

    fn name_of_score(&self) -> &'static str {
        if self.model.parameters().stack.decoder.is_empty() { "free_energy" } else { "squared_error" }
    }

    /// The number and the width of the hidden layer that is asked for, and the steps before that.
    fn hidden_layer(&self) -> (usize, usize, Gibbs) {
        let widths = Vec::from_iter(self.model.parameters().layers().map(Rbm::hidden));
        let (layer, gibbs) = match self.question {
            Question::Layer(layer) => (layer, Gibbs::default()),
            Question::Transform(gibbs) => (widths.len(), gibbs),
            _ => (widths.len(), Gibbs::default()),
        };
        (layer, widths[layer - 1], gibbs)
    }

    /// The answers for some of the rows. Their columns have names if the table's have.
    pub fn answer(&self, rows: Range<usize>) -> Result<Table<'static>, Error> {
        let model = self.model;
        let data = &self.encoded.dataset();
        let schema = model.schema();
        let visible = model.parameters().visible();
        let named = |mut table: Table<'static>, name: &dyn Fn(usize) -> String| {
            table.names = (self.table.names.is_some()).then(|| (0..table.columns()).map(name).collect());
            table
        };
        Ok(match self.question {
            Question::Class => {
                let name = schema.origin.label.as_ref().and_then(|place| place.name.as_deref()).unwrap_or("label");
                match &schema.target {
                    Some(target) => self.regression(target, name, rows)?,
                    None => named(Table::from_labels(&model.labels_of(&self.scores(rows)?)), &|_| name.into()),
                }
            }
            Question::Probabilities => {
                let mut probabilities = Table::from_floats(self.scores(rows)?.probabilities(), schema.classes.len())?;
                probabilities.names = Some(schema.classes.clone());
                probabilities
            }
            Question::FreeEnergy => {
                let energies = self.free_energies(rows.clone(), &self.scores(rows)?);
                let energies = Vec::from_iter(energies.into_iter().map(|energy| energy as f32));
                named(Table::from_floats(energies, 1)?, &|_| self.name_of_score().into())
            }
            Question::Transform(_) | Question::Layer(_) => {
                let (layer, hidden, Gibbs { steps, seed }) = self.hidden_layer();
                let means =
                    model.network()?.transform_to(layer, data, &Vec::from_iter(rows.clone()), steps, Key::new(seed))?;
                named(Table::from_floats(self.finite(means, &rows, hidden)?, hidden)?, &|unit| {
                    format!("hidden_{}", unit + 1)
                })
            }
            Question::Reconstruct(Gibbs { steps, seed }) => {
                let means = model.network()?.reconstruct(data, &Vec::from_iter(rows.clone()), steps, Key::new(seed))?;
                schema.decode(self.finite(means, &rows, visible)?, self.encoded.white, Decoding::Mean)
            }
            Question::Chains(Gibbs { steps, seed }) => {
                let states = model.network()?.gibbs(data, &Vec::from_iter(rows.clone()), steps, Key::new(seed))?;
                let within = Decoding::Draw(within_bins(seed, rows.start));
                schema.decode(self.finite(states, &rows, visible)?, self.encoded.white, within)
            }
        })
    }

    /// Writes every answer after its row's `ids`, holding only a few megabytes at a time.
    pub fn write(&self, format: Format, ids: &[Ids], to: &mut dyn Write) -> io::Result<()> {
        let rbm = self.model.parameters();
        let (key, width) = match self.question {
            Question::Class => ("predictions", (!self.quantiles.is_empty()).then(|| rbm.classes())),
            Question::FreeEnergy => (self.name_of_score(), None),
            Question::Probabilities => ("probabilities", Some(rbm.classes())),
            Question::Transform(_) | Question::Layer(_) => ("hidden", Some(self.hidden_layer().1)),
            Question::Reconstruct(_) => ("reconstructions", Some(rbm.visible())),
            Question::Chains(_) => ("samples", Some(rbm.visible())),
        };
        let document = Document { key, rows: self.table.rows(), flat: width.is_none(), ids, ..Document::default() };
        let block = self.model.network().map_err(io::Error::other)?.rows_per_block();
        stream(format, document, to, [block, width.unwrap_or(1 + rbm.classes())], |rows| self.answer(rows))
    }
}

fn no_regressor() -> Error {
    Error::Unsupported("the model has no numeric label, so it has no mean or quantiles to give".into())
}

/// The random numbers that choose values within bins, from this row on.
pub(crate) fn within_bins(seed: u64, first_row: usize) -> Draw {
    Key::new(seed).child(u64::MAX - 1).rows_from(first_row)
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
            Question::Chains(_) => self.require_single_rbm("run Gibbs steps")?,
            // An autoencoder's squared error takes the place of a free energy.
            Question::FreeEnergy if self.parameters().stack.decoder.is_empty() => {
                self.require_single_rbm("give a free energy")?
            }
            Question::Layer(layer)
                if let count = self.parameters().layers().count()
                    && !(1..=count).contains(&layer) =>
            {
                return Err(Error::Unsupported(format!("the layer must be from 1 to {count}, not {layer}")));
            }
            _ => {}
        }
        let mut query = self.any_query(table, question)?;
        let is_about_features = matches!(question, Question::FreeEnergy | Question::Reconstruct(_));
        if is_about_features && !self.has_learned_to_reconstruct() {
            let note = "this model has only learned to predict its label, so its answer says little about a row";
            query.encoded.notes.push(note.into());
        }
        Ok(query)
    }

    pub(crate) fn any_query<'a>(&'a self, table: &'a Table, question: Question) -> Result<Query<'a>, Error> {
        table.prepare(self.network()?.cpu());
        let encoded = self.schema().encode(table)?;
        let has_densities = matches!(question, Question::FreeEnergy) && self.parameters().stack.is_empty();
        let log_densities = has_densities.then(|| self.schema().log_densities(table)).transpose()?.unwrap_or_default();
        Ok(Query { model: self, table, encoded, question, log_densities, quantiles: Vec::new() })
    }

    fn labels_of(&self, scores: &Scores) -> Labels {
        Labels::from_codes(self.schema().classes.clone(), scores.predictions().into_iter().map(Some).collect())
    }

    /// The most probable class of each row. A regressor gives its mean, as text.
    pub fn predict(&self, table: &Table) -> Result<Labels, Error> {
        let scores = self.query(table, Question::Class)?.scores(0..table.rows())?;
        let Some(target) = &self.schema().target else { return Ok(self.labels_of(&scores)) };
        Ok(Labels::new(scores.probabilities().chunks(target.bins().len()).map(|own| target.spell(target.mean(own)))))
    }

    /// A regressor's mean of each row's label, and then a column for each of some `quantiles` of it.
    pub fn regress(&self, table: &Table, quantiles: &[f64]) -> Result<Table<'static>, Error> {
        self.schema().target.as_ref().ok_or_else(no_regressor)?;
        self.query(table, Question::Class)?.with_quantiles(quantiles)?.answer(0..table.rows())
    }

    /// p(y | x): a column for each class or bin, named after it.
    pub fn probabilities(&self, table: &Table) -> Result<Table<'static>, Error> {
        self.query(table, Question::Probabilities)?.answer(0..table.rows())
    }

    /// The free energy F(x) of each row. The higher it is, the more unusual the row. An autoencoder gives its squared error.
    pub fn free_energies(&self, table: &Table) -> Result<Vec<f64>, Error> {
        let query = self.query(table, Question::FreeEnergy)?;
        Ok(query.free_energies(0..table.rows(), &query.scores(0..table.rows())?))
    }

    /// The mean of h given x: a column for each hidden unit, in a stack of the top layer.
    pub fn transform(&self, table: &Table, gibbs: Gibbs) -> Result<Table<'static>, Error> {
        self.query(table, Question::Transform(gibbs))?.answer(0..table.rows())
    }

    /// The means of one hidden layer of a stack, counted from 1.
    pub fn transform_to(&self, table: &Table, layer: usize) -> Result<Table<'static>, Error> {
        self.query(table, Question::Layer(layer))?.answer(0..table.rows())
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
