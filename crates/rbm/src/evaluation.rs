use rbm_data::{Data, Labels};
use serde::Serialize;

use crate::apply::all_rows;
use crate::{Error, Model, Question};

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
    pub confusion: Vec<Vec<usize>>,
}

impl Classification {
    fn new(known: &[String], truth: &Labels, predictions: &[u32]) -> Result<Self, &'static str> {
        let truth = truth.in_terms_of(known);
        if !truth.codes().iter().flatten().any(|&class| (class as usize) < known.len()) {
            return Err("none of the labels is a class of the model");
        }
        let mut confusion = vec![vec![0; known.len()]; truth.classes().len()];
        for (class, &predicted) in truth.codes().iter().zip(predictions) {
            class.inspect(|&class| confusion[class as usize][predicted as usize] += 1);
        }
        let (total, right): (usize, usize) =
            (confusion.iter().flatten().sum(), (0..known.len()).map(|class| confusion[class][class]).sum());
        Ok(Self { error: (total - right) as f64 / total as f64, classes: truth.classes().to_vec(), confusion })
    }
}

impl Model {
    /// Measures the model on some data.
    pub fn evaluate(&self, data: &Data) -> Result<Evaluation, Error> {
        let (table, classes) = (&data.features, &self.schema().classes);
        let fault = |cause| rbm_data::Error::about(&table.source, cause);
        if table.rows() == 0 {
            return Err(fault("there are no rows").into());
        }
        let (query, rows) = (self.query(table, Question::FreeEnergy)?, table.rows());
        let scores = query.scores(0..rows)?;
        let classify = |labels| Classification::new(classes, labels, &scores.predictions()).map_err(fault);
        let reconstruct = || {
            let noise = self.schema().is_standardized().then(|| self.schema().noise());
            let errors =
                self.network()?.reconstruction_errors(&query.encoded.dataset(), &all_rows(table), noise.as_deref());
            Ok::<_, Error>(errors.into_iter().map(f64::from).sum::<f64>() / rows as f64)
        };
        Ok(Evaluation {
            rows,
            notes: query.notes().to_vec(),
            classification: data.labels.as_ref().filter(|_| !classes.is_empty()).map(classify).transpose()?,
            free_energy: scores.free_energies().iter().sum::<f64>() / rows as f64,
            reconstruction_error: self.is_generative().then(reconstruct).transpose()?,
        })
    }
}
