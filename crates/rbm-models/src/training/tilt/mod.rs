//! Gives each cluster of the data its right share of the model, mostly by a change of the biases.
//!
//! Annealing from the data's clusters and the model's own peaks shows which of them form one basin, and weighs the
//! basins. A change δ of the biases of both layers multiplies a basin's weight by about exp(δ·m), where m is its mean
//! state. Of the changes that bring the weights to the data's shares, the tilt is the one that disturbs the basins'
//! shapes least. It also brings the model's mean to the data's along the main axes within the basins.

mod couplings;
mod discriminant;
mod survey;

use std::sync::Arc;

use rbm_core::{Backend, Combine, Key, View};

use self::survey::Survey;
use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::Name;
use crate::model::rbm::Clusters;
use crate::modes::points::Points;
use crate::sampling::weighing::Annealing;

/// A loss of more nats a row is mended even if the measurement is too rough to be sure of it.
const MOST_TOLERATED_LOSS: f64 = 0.3;

/// Below this loss, a round that does not halve it has stalled.
const SMALL_LOSS: f64 = 2.0;

/// Two rounds' log-likelihoods may differ by this much through the error of log Z alone.
const LIKELIHOOD_ERROR: f64 = 0.5;

/// However rough its measurement, a tilt may not seem to cost more than this against no tilt.
const MOST_ALLOWANCE: f64 = 0.1;

/// Runs whose log-weights have a larger variance than this gain more from further steps than from further runs.
const ROUGH_VARIANCE: f64 = 1.0;

/// The most rounds at the greatest effort that bring little gain.
const FINEST_ROUNDS: u64 = 4;

/// How hard to try.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    /// Those of the first survey.
    pub runs: usize,
    pub steps: usize,
    /// The most runs times steps in a later one.
    pub most_work: usize,
    /// The most surveys.
    pub rounds: u64,
    /// Whether no training follows, so that only a tilt that has been weighed will do.
    pub is_last: bool,
}

impl Effort {
    /// The effort of a finer survey than one whose log-weights had this variance, unless that is too much.
    fn finer(self, variance: f64, most_runs: usize) -> Option<Self> {
        let longer = if variance > ROUGH_VARIANCE { 2 } else { 1 };
        let steps = longer * self.steps;
        let runs = (4 / longer * self.runs).min(self.most_work / steps).min(most_runs);
        (2 * runs * steps >= 3 * self.runs * self.steps).then_some(Self { runs, steps, ..self })
    }
}

/// A change of the biases of the features, the label and the hidden units, and then of the weights, row by row.
pub(super) struct Tilt(pub Vec<f32>);

/// A tilt that has been weighed.
struct Round {
    tilt: Tilt,
    loss: f64,
    log_likelihood: f64,
}

impl Tilt {
    pub(super) fn none<B: Backend>(network: &Network<B>) -> Self {
        Self(vec![0.0; (network.visible_width() + 1) * (network.hidden() + 1) - 1])
    }

    pub(super) fn apply<B: Backend>(&self, network: &mut Network<B>) {
        let hidden = network.hidden();
        let visible = network.architecture.visible.iter().map(|(role, layer)| (role, layer.width()));
        let visible: Vec<_> = visible.collect();
        let biases = visible.iter().map(|&(role, width)| (Name::Bias(role), 1, width));
        let weights = visible.iter().map(|&(role, width)| (Name::Weights(role), width, hidden));
        let mut rest = &self.0[..];
        for (name, rows, columns) in biases.chain([(Name::HiddenBias, 1, hidden)]).chain(weights) {
            let change = rest.split_off(..rows * columns).expect("it covers every bias and weight");
            let change = network.backend.upload(View::new(change, rows, columns));
            network.backend.combine(
                network.parameters[name].parts_mut().value.matrix_mut(),
                Combine::Add(1.0),
                &change,
            );
        }
    }

    /// The gentlest one that mends what a survey found.
    fn for_survey<B: Backend>(network: &Network<B>, survey: &Survey) -> Self {
        let change = survey.spread.gentlest_change(&survey.shifts, &survey.ceilings, &survey.gradient);
        let (of_biases, strengths) = change.split_at(network.visible_width() + network.hidden());
        let mut tilt = Self::none(network);
        let (biases, weights) = tilt.0.split_at_mut(of_biases.len());
        biases.copy_from_slice(of_biases);
        survey
            .couplings
            .iter()
            .zip(strengths)
            .for_each(|(coupling, &strength)| coupling.add_to(strength, biases, weights));
        tilt
    }

    /// The tilt of a model towards the shares that some `points` of its data have.
    pub(super) fn find<B: Backend>(
        model: &Network<B>,
        points: &Points,
        clusters: &Clusters,
        mut effort: Effort,
        key: Key,
    ) -> Result<Self, Error> {
        let most_runs = Points::most_rows(points.width);
        effort.runs = effort.runs.min(most_runs);
        let start = model.download(false);
        let mut tilt = Self::none(model);
        let mut kept: Option<Round> = None;
        let mut step = Vec::new();
        let mut untilted_likelihood = None;
        let mut is_on_course = true;
        let mut finest_rounds = 0;
        let mut halvings = 0;
        let mut stalls = 0;
        for round in 0..effort.rounds {
            let mut network = Network::new(Arc::clone(&model.backend), &start);
            tilt.apply(&mut network);
            let annealing = Annealing { runs: effort.runs, steps: effort.steps, key: key.child(round) };
            let survey = Survey::new(&network, points, clusters, &annealing)?;
            // The loss is the finer measure, but only the likelihood shows what a tilt does to the basins' shapes.
            let gain = kept.as_ref().map_or(0.0, |kept| survey.log_likelihood - kept.log_likelihood);
            let allowance = (2.0 * survey.standard_error).min(MOST_ALLOWANCE);
            let least = *untilted_likelihood.get_or_insert(survey.log_likelihood - allowance);
            let is_harmless = gain > -LIKELIHOOD_ERROR && survey.log_likelihood >= least;
            let is_near = survey.loss < MOST_TOLERATED_LOSS;
            let is_mended = is_harmless && is_near && survey.is_within_chance;
            let finer = effort.finer(survey.log_weight_variance, most_runs);
            let is_done = is_harmless && survey.is_within_chance && survey.loss < SMALL_LOSS;
            if is_done && finer.is_none() {
                return Ok(tilt);
            }
            // A small loss may grow just because a further mode has come to light.
            let last_loss = kept.as_ref().map_or(f64::INFINITY, |kept| kept.loss);
            // After two halvings the model is all but the kept one, whose own figures may have been lucky.
            let is_no_worse = is_near || survey.loss < last_loss || halvings >= 2;
            is_on_course = kept.is_none() || gain > LIKELIHOOD_ERROR || (is_harmless && is_no_worse);
            halvings = if is_on_course { 0 } else { halvings + 1 };
            let has_stalled = survey.loss < SMALL_LOSS && survey.loss > 0.5 * last_loss;
            if is_on_course {
                // Near the goal much of a step is noise or overshoots, which ever shorter steps average out.
                stalls += u32::from(has_stalled && effort.is_last);
                let share = if is_mended { 0.0 } else { 2.0 / (2 + stalls) as f32 };
                step = Self::for_survey(model, &survey).0.into_iter().map(|change| share * change).collect();
                kept = Some(Round { tilt, loss: survey.loss, log_likelihood: survey.log_likelihood });
            } else {
                // The step went too far for its linear estimate.
                step.iter_mut().for_each(|change| *change *= 0.5);
            }
            let from = &kept.as_ref().expect("the first round is kept").tilt;
            tilt = Self(from.0.iter().zip(&step).map(|(from, change)| from + change).collect());
            // A survey that finds nothing, or little gain, may be too rough to.
            if is_mended || !is_on_course || has_stalled {
                effort = finer.unwrap_or(effort);
                finest_rounds += u64::from(finer.is_none() && survey.loss < SMALL_LOSS);
            }
            if finest_rounds == FINEST_ROUNDS {
                break;
            }
        }
        Ok(kept.filter(|_| effort.is_last || !is_on_course).map_or(tilt, |kept| kept.tilt))
    }
}
