//! Which rows are trained on, and which validate.

use rbm_core::Key;

use super::job::{Examples, Job};
use crate::error::{Error, SettingError};
use crate::numbers::shuffled;
use crate::sampling::population::parents;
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
    /// A batch with any missing cell costs many Gibbs steps, so the rows that have one go into few batches of any given size.
    pub(super) fn of_round(&mut self, subset: &Subset, batch_size: Option<usize>, round: u64, key: Key) -> &[usize] {
        if self.round.replace(round) != Some(round) {
            self.rows = subset.drawn(key.child(round));
            let data = &subset.examples.features;
            if let Some(batch_size) = batch_size.filter(|_| !data.incomplete.is_empty()) {
                let whole = self.rows.len() / batch_size * batch_size;
                let rows = &mut self.rows[..whole];
                rows.sort_by_key(|&row| data.is_incomplete(row));
                let batches = shuffled(&Vec::from_iter(0..whole / batch_size), key.child(round).child(1));
                let mixed = Vec::from_iter(
                    batches.into_iter().flat_map(|batch| &rows[batch * batch_size..][..batch_size]).copied(),
                );
                rows.copy_from_slice(&mixed);
            }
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
    fn partition(examples: Examples<'a>) -> (Self, Self) {
        let (rows, others) = (0..examples.features.rows).partition(|&row| examples.labels.get(row) != Some(&None));
        (Self { examples, rows }, Self { examples, rows: others })
    }

    /// As many rows, in random order. With weights, each comes as often as its weight says, give or take once.
    pub(super) fn drawn(&self, key: Key) -> Vec<usize> {
        let rows = shuffled(&self.rows, key);
        if self.examples.weights.is_empty() {
            return rows;
        }
        let log_weights = Vec::from_iter(rows.iter().map(|&row| f64::from(self.examples.weights[row]).ln()));
        parents(&log_weights, rows.len(), key.child(0).rows_from(0)).into_iter().map(|place| rows[place]).collect()
    }

    /// Its rows, or with weights one draw of them.
    pub(super) fn typical(&self, key: Key) -> Vec<usize> {
        if self.examples.weights.is_empty() { self.rows.clone() } else { self.drawn(key) }
    }

    /// Its typical rows, which then all count alike.
    pub(super) fn unweighted(&self, key: Key) -> Self {
        Self { rows: self.typical(key), examples: Examples { weights: &[], ..self.examples } }
    }

    /// Takes out a random `count` of its rows. Where they have families it takes whole ones, so that no row that is held out
    /// has a near copy that stays, and then may take as few as a quarter.
    pub(super) fn hold_out(&mut self, count: usize, key: Key) -> Vec<usize> {
        self.rows = shuffled(&self.rows, key);
        let families = self.examples.families;
        let mut sizes = vec![0; families.len()];
        self.rows.iter().filter_map(|&row| families.get(row)).for_each(|&family| sizes[family as usize] += 1);
        let mut room = count;
        let mut is_held = vec![false; families.len()];
        for family in shuffled(&Vec::from_iter(0..families.len()), key.child(2)) {
            is_held[family] = sizes[family] <= room;
            room -= if is_held[family] { sizes[family] } else { 0 };
        }
        match 4 * (count - room) >= count && !families.is_empty() {
            true => self.rows.extract_if(.., |&mut row| is_held[families[row] as usize]).collect(),
            false => self.rows.split_off(self.rows.len() - count),
        }
    }

    pub(super) fn labels(&self) -> impl Iterator<Item = Option<u32>> {
        self.rows.iter().map(|&row| self.examples.labels.get(row).copied().flatten())
    }
}

/// The rows of a job, by their use.
pub(super) struct Split<'a> {
    pub training: Subset<'a>,
    /// A classifier's training rows that have no label.
    pub unlabelled: Subset<'a>,
    /// Its rows all count alike.
    pub validation: Subset<'a>,
}

impl<'a> Split<'a> {
    /// Divides the rows, and notes in `settings` how.
    pub(super) fn new(job: &Job<'a>, settings: &mut Settings, key: Key) -> Result<Self, Error> {
        [job.examples].iter().chain(&job.validation).try_for_each(|examples| check(job, examples))?;
        let (mut training, unlabelled) = Subset::partition(job.examples);
        let held_out = job
            .held_out
            .map(|held| Vec::from_iter(training.rows.extract_if(.., |row| held.binary_search(row).is_ok())));
        let available = training.rows.len();
        if available == 0 {
            return Err(Error::Data(format!(
                "there are no {}rows to train on",
                if job.classes > 0 { "labelled " } else { "" }
            )));
        }
        if let Some(rows) = held_out.filter(|_| job.validation.is_none()) {
            let validation = Subset { examples: job.examples, rows }.unweighted(key.child(1));
            return Ok(Self { training, unlabelled, validation });
        }
        if let Some(examples) = job.validation {
            settings.validation = None;
            return match Subset::partition(examples).0 {
                validation if validation.rows.is_empty() => {
                    Err(Error::Data("the validation data has no rows with a label".into()))
                }
                validation => Ok(Self { training, unlabelled, validation: validation.unweighted(key.child(1)) }),
            };
        }
        let usual = defaults::validation(
            settings,
            available,
            job.classes > 0,
            !job.ordinal.is_empty(),
            job.sequences.is_some(),
        );
        let count = match *settings.validation.get_or_insert(usual) {
            Amount::Count(count) => count,
            Amount::Fraction(share) => ((share * available as f64).round() as usize).max(usize::from(share > 0.0)),
        };
        if count >= available {
            return Err(SettingError::new(&format!(
                "<validation> takes {count} rows of {available}, which leaves none to train on"
            ))
            .into());
        }
        let usual = if job.shuffled { Holdout::Last } else { Holdout::Random };
        let rows = match count > 0 && *settings.holdout.get_or_insert(usual) == Holdout::Random {
            true => training.hold_out(count, key),
            false => training.rows.split_off(available - count),
        };
        let validation = Subset { examples: job.examples, rows };
        Ok(Self { training, unlabelled, validation: validation.unweighted(key.child(1)) })
    }
}

fn check(job: &Job, Examples { features, labels, targets, weights, families }: &Examples) -> Result<(), Error> {
    let fault = if features.columns != job.layer.width() || features.columns == 0 {
        format!("the data has {} columns, and the model {} visible units", features.columns, job.layer.width())
    } else if labels.len() != if job.classes > 0 { features.rows } else { 0 } {
        format!("there are {} labels for {} rows and {} classes", labels.len(), features.rows, job.classes)
    } else if [targets.len(), weights.len()].iter().any(|count| ![0, features.rows].contains(count)) {
        format!("there are {} targets and {} weights for {} rows", targets.len(), weights.len(), features.rows)
    } else if ![0, features.rows].contains(&families.len()) || families.iter().any(|&own| own as usize >= features.rows)
    {
        "each row's family must be the number of a row".into()
    } else if let Some(label) = labels.iter().flatten().find(|&&label| label as usize >= job.classes) {
        format!("there is no class {label} among {}", job.classes)
    } else {
        return Ok(());
    };
    Err(Error::Data(fault))
}
