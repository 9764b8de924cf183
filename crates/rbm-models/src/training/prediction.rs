//! How well a model predicts the labels of held-out rows, beside a trivial one.

use rbm_core::{Backend, Key};

use super::candidate::Candidate;
use super::history::Prediction;
use super::split::{Split, Subset};
use crate::error::Error;
use crate::numbers::mean;

/// A row has a probability for every class, so only about so many are held at a time.
const PROBABILITIES_AT_ONCE: usize = 1 << 22;
/// A calibration has so many steps, and counts the model's own quantiles as so many rows.
const CALIBRATION_STEPS: usize = 40;
const ROWS_OF_PRIOR: f64 = 50.0;

/// What the training labels alone say: each class's share, and in a regressor its mean.
struct Classes {
    shares: Vec<f32>,
    means: Option<Vec<f64>>,
}

impl Classes {
    fn of(training: &Subset, count: usize) -> Self {
        let examples = &training.examples;
        // Half a row keeps a class possible that only held-out rows have.
        let least = 0.5 * examples.weights.first().map_or(1.0, |_| mean(examples.weights.iter().copied()));
        let mut weights = vec![least; count];
        training.rows.iter().zip(training.labels().flatten()).for_each(|(&row, class)| {
            weights[class as usize] += examples.weights.get(row).map_or(1.0, |&weight| f64::from(weight))
        });
        let total: f64 = weights.iter().sum();
        let mut sums = vec![[0.0; 2]; count];
        for (class, target) in
            examples.labels.iter().zip(examples.targets).filter_map(|(class, target)| Some(((*class)?, target)))
        {
            sums[class as usize] = [sums[class as usize][0] + target, sums[class as usize][1] + 1.0];
        }
        let means =
            (!examples.targets.is_empty()).then(|| sums.iter().map(|[sum, rows]| sum / rows.max(1.0)).collect());
        Self { shares: weights.iter().map(|weight| (weight / total) as f32).collect(), means }
    }

    /// The error, squared in a regressor, and the log loss of some `probabilities` for a row.
    fn losses(&self, probabilities: &[f32], class: usize, target: Option<&f64>) -> [f64; 2] {
        let error = match self.means.as_ref().zip(target) {
            Some((means, target)) => means
                .iter()
                .zip(probabilities)
                .map(|(mean, &share)| (mean - target) * f64::from(share))
                .sum::<f64>()
                .powi(2),
            None if probabilities.iter().any(|&other| other > probabilities[class]) => 1.0,
            // A tie is a guess among its classes.
            None => {
                1.0 - 1.0 / probabilities.iter().filter(|&&other| other == probabilities[class]).count().max(1) as f64
            }
        };
        [error, -f64::from(probabilities[class].max(f32::MIN_POSITIVE)).ln()]
    }
}

/// What is known of one validation row.
struct Outcome {
    /// The error and the log loss: of the model, and of the trivial one.
    losses: [[f64; 2]; 2],
    /// The share of p(y | x) below its label, which lies anywhere in its bin.
    rank: f64,
}

/// The quantiles of some ranks, which lean towards those of even ones if they are few.
fn calibration(mut ranks: Vec<f64>) -> Vec<f64> {
    ranks.sort_by(f64::total_cmp);
    let trust = ranks.len() as f64 / (ranks.len() as f64 + ROWS_OF_PRIOR);
    let quantile = |step: usize| {
        let share = step as f64 / CALIBRATION_STEPS as f64;
        let found =
            if step.is_multiple_of(CALIBRATION_STEPS) { share } else { ranks[(share * ranks.len() as f64) as usize] };
        share + trust * (found - share)
    };
    (0..=CALIBRATION_STEPS).map(quantile).collect()
}

impl<B: Backend> Candidate<'_, B> {
    fn outcomes(&self, split: &Split) -> Result<Vec<Outcome>, Error> {
        let count = self.network.predicted_classes();
        let classes = Classes::of(&split.training, count);
        let Subset { examples, rows } = &split.validation;
        let mut outcomes = Vec::with_capacity(rows.len());
        for rows in rows.chunks(PROBABILITIES_AT_ONCE.div_ceil(count)) {
            let scores = self.with_states(&split.validation, |data| self.network.scores(data, rows))?.probabilities();
            for (&row, probabilities) in rows.iter().zip(scores.chunks(count)) {
                let class = examples.labels[row].expect("validation rows have labels") as usize;
                let within = Key::new(0).rows_from(0).row(row).uniform(0);
                outcomes.push(Outcome {
                    losses: [probabilities, &classes.shares]
                        .map(|own| classes.losses(own, class, examples.targets.get(row))),
                    rank: (probabilities[..class].iter().sum::<f32>() + within * probabilities[class]).min(1.0).into(),
                });
            }
        }
        Ok(outcomes)
    }

    /// −log p(y | x) of each validation row.
    pub(super) fn log_losses(&self, split: &Split) -> Result<Vec<f64>, Error> {
        Ok(self.outcomes(split)?.into_iter().map(|outcome| outcome.losses[0][1]).collect())
    }

    /// On the validation rows, if there are any and the model has a label.
    pub(super) fn prediction(&self, split: &Split) -> Result<Option<Prediction>, Error> {
        if self.network.predicted_classes() == 0 || split.validation.rows.is_empty() {
            return Ok(None);
        }
        let outcomes = self.outcomes(split)?;
        let [[error, log_loss], [trivial_error, trivial_log_loss]] =
            [0, 1].map(|model| [0, 1].map(|kind| mean(outcomes.iter().map(|outcome| outcome.losses[model][kind]))));
        let is_regression = !split.validation.examples.targets.is_empty();
        let [error, trivial_error] =
            [error, trivial_error].map(|error| if is_regression { error.sqrt() } else { error });
        let ranks = is_regression.then(|| outcomes.iter().map(|outcome| outcome.rank).collect());
        let calibration = ranks.map_or(Vec::new(), calibration);
        Ok(Some(Prediction { rows: outcomes.len(), error, trivial_error, log_loss, trivial_log_loss, calibration }))
    }
}
