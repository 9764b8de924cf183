//! The model that training starts from.

use rand::RngExt;
use rand_distr::StandardNormal;
use rbm_core::{Key, Layer, Unit, pages};

use super::job::Job;
use crate::error::Error;
use crate::model::base_rates::BaseRates;
use crate::model::ordinal::Bins;
use crate::model::parameters::{Role, Visible};
use crate::model::rbm::{Part, Rbm};
use crate::numbers::generator;
use crate::settings::choices::{InitialBiases, InitialWeights};
use crate::settings::plan::Plan;

/// There are no `rates` when nothing is ever drawn.
pub(super) fn initial_model(
    job: &Job,
    plan: &Plan,
    rates: Option<&Visible<BaseRates>>,
    key: Key,
) -> Result<Rbm, Error> {
    if let Some(stack) = job.initial.filter(|_| plan.is_fine_tuning) {
        return Ok(stack.clone());
    }
    let start = plan.start;
    let hidden = plan.hidden.width();
    let mut generator = generator(key);
    let mut weight = || match start.weights {
        InitialWeights::Uniform => start.scale * generator.random_range(-1.0..1.0),
        InitialWeights::Normal => start.scale * generator.sample::<f32, _>(StandardNormal),
    };
    let mut part = |role: Role, layer: Layer, given: Option<&Part>| {
        let base_bias = rates.map(|rates| rates[role].biases(&layer));
        match given {
            Some(given) if given.layer == layer => Ok(Part { base_bias, ..given.clone() }),
            Some(_) => Err(Error::Data("the initial model has other columns or classes than the data".into())),
            None => {
                let from_data = base_bias.clone().filter(|_| start.biases == InitialBiases::Data);
                let mut weights = pages::with_room(layer.width() * hidden);
                weights.resize_with(layer.width() * hidden, &mut weight);
                Ok(Part { weights, bias: from_data.unwrap_or_else(|| vec![0.0; layer.width()]), base_bias, layer })
            }
        }
    };
    let features = part(Role::Features, job.layer.clone(), job.initial.map(|rbm| &rbm.features))?;
    let given_labels = job.initial.and_then(|rbm| rbm.labels.as_ref());
    let labels = (job.classes > 0).then(|| part(Role::Label, Layer::new(Unit::Categorical, job.classes), given_labels));
    let mut rbm =
        Rbm::new(features, labels.transpose()?, plan.hidden.blocks()[0].unit, vec![start.hidden_bias; hidden]);
    rbm.ordinal = job.ordinal.iter().map(Bins::states).collect();
    if let Some(initial) = job.initial {
        rbm.hidden_bias.clone_from(&initial.hidden_bias);
        rbm.hidden_potential.clone_from(&initial.hidden_potential);
        rbm.log_sigma.clone_from(&initial.log_sigma);
    }
    if plan.sigma_floor.is_some() {
        rbm.log_sigma.get_or_insert_with(|| vec![0.0; job.layer.width()]);
    }
    Ok(rbm)
}
