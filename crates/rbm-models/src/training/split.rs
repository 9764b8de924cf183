//! Which rows are trained on, and which validate.

use rbm_core::Key;

use super::job::{Examples, Job};
use crate::error::{Error, SettingError};
use crate::numbers::shuffled;
use crate::settings::choices::{Amount, Holdout};
use crate::settings::defaults;
use crate::settings::fields::Settings;

/// Rows that are shuffled anew for each round through them.
#[derive(Default)]
pub(super) struct Order {
    pub rows: Vec<usize>,
    round: Option<u64>,
}

impl Order {
    pub(super) fn of_round(&mut self, rows: &[usize], round: u64, key: Key) -> &[usize] {
        if self.round.replace(round) != Some(round) {
            self.rows = shuffled(rows, key.child(round));
        }
        &self.rows
    }
}

/// Some rows of a data set.
#[derive(Clone)]
pub(super) struct Subset<'a> {
    pub examples: Examples<'a>,
    pub rows: Vec<usize>,
}

impl<'a> Subset<'a> {
    /// The rows that have a label, or all of them in a model without labels; then the others.
    fn partition(examples: Examples<'a>) -> (Self, Vec<usize>) {
        let (rows, others) = (0..examples.features.rows).partition(|&row| examples.labels.get(row) != Some(&None));
        (Self { examples, rows }, others)
    }

    pub(super) fn labels(&self) -> impl Iterator<Item = Option<u32>> {
        self.rows.iter().map(|&row| self.examples.labels.get(row).copied().flatten())
    }
}

/// The rows of a job, by their use.
pub(super) struct Split<'a> {
    pub training: Subset<'a>,
    /// A classifier's training rows that have no label.
    pub unlabelled: Vec<usize>,
    pub validation: Subset<'a>,
}

impl<'a> Split<'a> {
    /// Divides the rows, and notes in `settings` how.
    pub(super) fn new(job: &Job<'a>, settings: &mut Settings, key: Key) -> Result<Self, Error> {
        [job.examples].iter().chain(&job.validation).try_for_each(|examples| check(job, examples))?;
        let (mut training, unlabelled) = Subset::partition(job.examples);
        let available = training.rows.len();
        if available == 0 {
            return Err(Error::Data(format!(
                "there are no {}rows to train on",
                if job.classes > 0 { "labelled " } else { "" }
            )));
        }
        if let Some(examples) = job.validation {
            settings.validation = None;
            return match Subset::partition(examples).0 {
                validation if validation.rows.is_empty() => {
                    Err(Error::Data("the validation data has no rows with a label".into()))
                }
                validation => Ok(Self { training, unlabelled, validation }),
            };
        }
        let count = match *settings.validation.get_or_insert(defaults::validation(
            available,
            job.classes > 0,
            settings.patience.is_some(),
        )) {
            Amount::Count(count) => count,
            Amount::Fraction(share) => ((share * available as f64).round() as usize).max(usize::from(share > 0.0)),
        };
        if count >= available {
            return Err(SettingError::new(&format!(
                "<validation> takes {count} rows of {available}, which leaves none to train on"
            ))
            .into());
        }
        if count > 0
            && *settings.holdout.get_or_insert(if job.shuffled { Holdout::Last } else { Holdout::Random })
                == Holdout::Random
        {
            training.rows = shuffled(&training.rows, key);
        }
        let validation = Subset { examples: job.examples, rows: training.rows.split_off(available - count) };
        Ok(Self { training, unlabelled, validation })
    }
}

fn check(job: &Job, Examples { features, labels }: &Examples) -> Result<(), Error> {
    let fault = if features.columns != job.layer.width() || features.columns == 0 {
        format!("the data has {} columns, and the model {} visible units", features.columns, job.layer.width())
    } else if labels.len() != if job.classes > 0 { features.rows } else { 0 } {
        format!("there are {} labels for {} rows and {} classes", labels.len(), features.rows, job.classes)
    } else if let Some(label) = labels.iter().flatten().find(|&&label| label as usize >= job.classes) {
        format!("there is no class {label} among {}", job.classes)
    } else {
        return Ok(());
    };
    Err(Error::Data(fault))
}
