use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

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
    /// For a regressor, on data with labels.
    #[serde(flatten)]
    pub regression: Option<Regression>,
    /// The mean of F(x). A stack has none, and gives NaN.
    #[serde(skip_serializing_if = "is_nan")]
    pub free_energy: f64,
    /// The squared error of a row's reconstruction, summed over the units and averaged over the rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reconstruction_error: Option<f64>,
    /// What the user should know of how the data was fitted to the model.
    #[serde(skip)]
    pub notes: Vec<String>,
}

fn is_nan(figure: &f64) -> bool {
    figure.is_nan()
}

/// How well the rows that have a numeric label are predicted.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Regression {
    /// The root mean square error.
    pub rmse: f64,
    /// R²: one less the share of the labels' variance that is left. There is none if they do not vary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r2: Option<f64>,
}

/// The mean of the values of some rows, given the `weights` of all rows if they have any.
pub(crate) fn weighted_mean(values: impl IntoIterator<Item = (usize, f64)>, weights: &[f32]) -> Option<f64> {
    let add = |(total, sum): (f64, f64), (row, value): (usize, f64)| {
        let weight = weights.get(row).map_or(1.0, |&weight| weight.into());
        (total + weight, if weight > 0.0 { sum + weight * value } else { sum })
    };
    let (total, sum) = values.into_iter().fold((0.0, 0.0), add);
    (total > 0.0).then(|| sum / total)
}

impl Regression {
    /// `None` if no row has a label.
    fn new(targets: &[f64], predictions: &[f64], weights: &[f32]) -> Option<Self> {
        let known = || targets.iter().copied().enumerate().filter(|(_, target)| !target.is_nan());
        let mean = weighted_mean(known(), weights)?;
        let variance = weighted_mean(known().map(|(row, target)| (row, (target - mean).powi(2))), weights)?;
        let error = weighted_mean(known().map(|(row, target)| (row, (target - predictions[row]).powi(2))), weights)?;
        Some(Self { rmse: error.sqrt(), r2: (variance > 0.0).then(|| 1.0 - error / variance) })
    }
}

/// How well the rows that have a label are classified.
#[derive(Clone, Debug, Serialize)]
pub struct Classification {
    /// The share that is wrong, by weight if the rows have weights.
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

    fn new(known: &[String], truth: &Labels, predictions: &[u32], weights: &[f32]) -> Result<Self, &'static str> {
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
        let labelled = truth.codes().iter().enumerate().filter_map(|(row, actual)| Some((row, (*actual)?)));
        let error = weighted_mean(labelled.map(|(row, actual)| (row, f64::from(actual != predictions[row]))), weights);
        Ok(Self {
            error: error.ok_or("every row with a label has a weight of zero")?,
            classes,
            confusion,
            confused_pairs,
        })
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
        let query = self.any_query(table, Question::FreeEnergy)?;
        let rows = table.rows();
        let mut predictions = Vec::with_capacity(rows);
        let mut free_energies = Vec::with_capacity(rows);
        // A row has a score for every class, so only a few rows' are held at a time.
        let cut = [self.network()?.rows_per_block(), 1 + classes.len()];
        let target = self.schema().target.as_ref();
        let mut means = Vec::new();
        let score = |piece: Range<usize>| {
            let scores = query.scores(piece.clone())?;
            match target {
                Some(target) => means.extend(scores.probabilities().chunks(classes.len()).map(|own| target.mean(own))),
                None => predictions.extend(scores.predictions()),
            }
            free_energies.extend(query.free_energies(piece, &scores));
            Ok::<_, Error>(())
        };
        stop::part(0.5, || for_each_piece(rows, cut, score))?;
        let classify = |labels| Classification::new(classes, labels, &predictions, data.weights()).map_err(fault);
        let mean = |values: Vec<f64>| weighted_mean(values.into_iter().enumerate(), data.weights()).unwrap_or(f64::NAN);
        let score = mean(free_energies);
        let reconstruct = || {
            // An autoencoder's score is that error.
            if !self.parameters().stack.decoder.is_empty() {
                return Ok(score);
            }
            let errors = self.network()?.reconstruction_errors(&query.encoded.dataset(), &all_rows(table))?;
            Ok::<_, Error>(mean(errors.into_iter().map(f64::from).collect()))
        };
        Ok(Evaluation {
            rows,
            notes: query.notes().to_vec(),
            classification: data
                .labels
                .as_ref()
                .filter(|_| !classes.is_empty() && target.is_none())
                .map(classify)
                .transpose()?,
            regression: self
                .schema()
                .targets(data)?
                .and_then(|targets| Regression::new(&targets, &means, data.weights())),
            free_energy: if self.parameters().stack.is_empty() { score } else { f64::NAN },
            reconstruction_error: self
                .has_learned_to_reconstruct()
                .then(|| stop::part(0.5, reconstruct))
                .transpose()?,
        })
    }
}
