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

/// Two rounds' log-likelihoods may differ by this much through the error of log Z alone.
const LIKELIHOOD_ERROR: f64 = 0.5;

/// How hard to try.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    pub runs: usize,
    pub steps: usize,
    /// The most times that the basins are weighed and the biases changed.
    pub rounds: u64,
    /// Whether no training follows, so that only a tilt that has been weighed will do.
    pub is_last: bool,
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
        let change = survey.spread.gentlest_change(&survey.shifts, &survey.gradient);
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
        effort: Effort,
        key: Key,
    ) -> Result<Self, Error> {
        let start = model.download(false);
        let mut tilt = Self::none(model);
        let mut kept: Option<Round> = None;
        let mut step = Vec::new();
        let mut untilted_likelihood = None;
        let mut is_on_course = true;
        for round in 0..effort.rounds {
            let mut network = Network::new(Arc::clone(&model.backend), &start);
            tilt.apply(&mut network);
            let annealing = Annealing { runs: effort.runs, steps: effort.steps, key: key.child(round) };
            let survey = Survey::new(&network, points, clusters, &annealing)?;
            // The loss is the finer measure, but only the likelihood shows what a tilt does to the basins' shapes.
            let gain = kept.as_ref().map_or(0.0, |kept| survey.log_likelihood - kept.log_likelihood);
            let least = *untilted_likelihood.get_or_insert(survey.log_likelihood - 2.0 * survey.standard_error);
            let is_harmless = gain > -LIKELIHOOD_ERROR && survey.log_likelihood >= least;
            if is_harmless && survey.is_within_chance && survey.loss < MOST_TOLERATED_LOSS {
                return Ok(tilt);
            }
            // A small loss may grow just because a further mode has come to light.
            let most_loss = kept.as_ref().map_or(0.0, |kept| kept.loss.max(MOST_TOLERATED_LOSS));
            is_on_course = kept.is_none() || gain > LIKELIHOOD_ERROR || (is_harmless && survey.loss < most_loss);
            if is_on_course {
                step = Self::for_survey(model, &survey).0;
                kept = Some(Round { tilt, loss: survey.loss, log_likelihood: survey.log_likelihood });
            } else {
                // The step went too far for its linear estimate.
                step.iter_mut().for_each(|change| *change *= 0.5);
            }
            let from = &kept.as_ref().expect("the first round is kept").tilt;
            tilt = Self(from.0.iter().zip(&step).map(|(from, change)| from + change).collect());
        }
        Ok(kept.filter(|_| effort.is_last || !is_on_course).map_or(tilt, |kept| kept.tilt))
    }
}
