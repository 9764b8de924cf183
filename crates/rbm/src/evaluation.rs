use std::cmp::Reverse;
use std::collections::BTreeMap;

use rbm_core::stop;
use rbm_data::{Data, Labels};
use serde::Serialize;

use crate::apply::all_rows;
use crate::pieces::for_each_piece;
use crate::{Error, Model, Question};

/// The largest confusion matrix that is built: that of 1,000 classes.
const MAX_MATRIX_CELLS: usize = 1_000_000;

/// How a model does on some data. Figures that do not apply are `None`.
#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    /// The number of rows.
    pub rows: usize,
    /// For a classifier, on data with labels.
    #[serde(flatten)]
    pub classification: Option<Classification>,
    /// The mean of F(x).
    pub free_energy: f64,
    /// The squared error of a row's reconstruction, summed over the units and averaged over the rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reconstruction_error: Option<f64>,
    /// What the user should know of how the data was fitted to the model.
    #[serde(skip)]
    pub notes: Vec<String>,
}

/// How well the rows that have a label are classified.
#[derive(Clone, Debug, Serialize)]
pub struct Classification {
    /// The share that is wrong.
    pub error: f64,
    /// The model's classes, then any others that the data has.
    pub classes: Vec<String>,
    /// For each true class, how many rows were put in each of the model's classes.
    ///
    /// It is empty if it would have more than a million cells, as with more than 1,000 classes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub confusion: Vec<Vec<usize>>,
    /// Every way in which rows were misclassified, the commonest first.
    pub confused_pairs: Vec<ConfusedPair>,
}

/// Rows of one class that were put in another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ConfusedPair {
    /// Their true class.
    pub actual: String,
    /// The class that they were put in.
    pub predicted: String,
    /// How many they are.
    pub rows: usize,
}

impl Classification {
    /// The confusion matrix, if it has few enough classes to be read. Otherwise, show [`Self::commonest_confusions`].
    pub fn readable_matrix(&self) -> Option<&[Vec<usize>]> {
        (self.classes.len() <= 50).then_some(&self.confusion)
    }

    /// The first 20 of [`Self::confused_pairs`].
    pub fn commonest_confusions(&self) -> &[ConfusedPair] {
        &self.confused_pairs[..self.confused_pairs.len().min(20)]
    }

    fn new(known: &[String], truth: &Labels, predictions: &[u32]) -> Result<Self, &'static str> {
        let truth = truth.in_terms_of(known);
        if !truth.codes().iter().flatten().any(|&class| (class as usize) < known.len()) {
            return Err("none of the labels is a class of the model");
        }
        let mut counts = BTreeMap::new();
        for (actual, &predicted) in truth.codes().iter().zip(predictions) {
            actual.inspect(|&actual| *counts.entry((actual as usize, predicted as usize)).or_insert(0) += 1);
        }
        let classes = truth.classes().to_vec();
        let mut confusion = Vec::new();
        if classes.len() * known.len() <= MAX_MATRIX_CELLS {
            confusion = vec![vec![0; known.len()]; classes.len()];
            counts.iter().for_each(|(&(actual, predicted), &rows)| confusion[actual][predicted] = rows);
        }
        let mut confused_pairs: Vec<_> = (counts.iter())
            .filter(|((actual, predicted), _)| actual != predicted)
            .map(|(&(actual, predicted), &rows)| ConfusedPair {
                actual: classes[actual].clone(),
                predicted: classes[predicted].clone(),
                rows,
            })
            .collect();
        confused_pairs.sort_by_key(|pair| Reverse(pair.rows));
        let wrong: usize = confused_pairs.iter().map(|pair| pair.rows).sum();
        let labelled: usize = counts.values().sum();
        Ok(Self { error: wrong as f64 / labelled as f64, classes, confusion, confused_pairs })
    }
}

impl Model {
    /// Measures the model on some data.
    pub fn evaluate(&self, data: &Data) -> Result<Evaluation, Error> {
        let table = &data.features;
        let classes = &self.schema().classes;
        let fault = |cause| rbm_data::Error::about(&table.source, cause);
        if table.rows() == 0 {
            return Err(fault("there are no rows").into());
        }
        data.check_labels()?;
        let query = self.query(table, Question::FreeEnergy)?;
        let rows = table.rows();
        let mut predictions = Vec::with_capacity(rows);
        let mut free_energies = Vec::with_capacity(rows);
        // A row has a score for every class, so only a few rows' are held at a time.
        let cut = [self.network()?.rows_per_block(), 1 + classes.len()];
        let score = |piece| {
            let scores = query.scores(piece)?;
            predictions.extend(scores.predictions());
            free_energies.extend(scores.free_energies());
            Ok::<_, Error>(())
        };
        stop::part(0.5, || for_each_piece(rows, cut, score))?;
        let classify = |labels| Classification::new(classes, labels, &predictions).map_err(fault);
        let reconstruct = || {
            let errors = self.network()?.reconstruction_errors(&query.encoded.dataset(), &all_rows(table))?;
            Ok::<_, Error>(errors.into_iter().map(f64::from).sum::<f64>() / rows as f64)
        };
        Ok(Evaluation {
            rows,
            notes: query.notes().to_vec(),
            classification: data.labels.as_ref().filter(|_| !classes.is_empty()).map(classify).transpose()?,
            free_energy: free_energies.iter().sum::<f64>() / rows as f64,
            reconstruction_error: self.is_generative().then(|| stop::part(0.5, reconstruct)).transpose()?,
        })
    }
}
