//! The likelihood that a finished model gives some rows, beside that of independent columns.

use rbm_core::{Backend, BackendExt, Dataset, Key, RowTerm, Unit, Write};

use super::history::Fit;
use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::{Role, Visible};
use crate::model::rbm::Clusters;
use crate::modes::points::Points;
use crate::modes::starts::Condition;
use crate::numbers::{mean, mean_and_error};
use crate::sampling::weighing::Annealing;

const MOST_ROWS: usize = 2000;
/// Brief annealing errs in the model's favour, so it calls no good model bad.
const RUNS: usize = 50;
const STEPS: usize = 150;
/// A model is worse if it is behind by so many standard errors, and this share of a nat for each unit.
const WORSE_BY: [f64; 2] = [3.0, 0.002];

impl Fit {
    /// On those of some rows that are complete, if any are. A grey value on a binary unit is drawn as 0 or 1.
    pub(super) fn measure<B: Backend>(
        network: &Network<B>,
        clusters: Option<&Clusters>,
        data: &Dataset,
        rows: &[usize],
        key: Key,
    ) -> Result<Option<Self>, Error> {
        let most = MOST_ROWS.min(Points::most_rows(network.visible_width()));
        let rows: Vec<usize> = rows.iter().copied().filter(|&row| !data.is_incomplete(row)).take(most).collect();
        if rows.is_empty() {
            return Ok(None);
        }
        let points = network.points(&Visible { features: *data, label: None }, &rows, key.child(0))?;
        let states = network.drawn_features(&points, key.child(1));
        let scores =
            network.quick_scores(&Dataset::floats(&states.values, states.width), &Vec::from_iter(0..rows.len()))?;
        let starts = network.starts(clusters, &Condition::default(), Some(key.child(2)))?;
        let annealing = Annealing { runs: RUNS, steps: STEPS, key: key.child(3) };
        let log_z = network.weigh(&starts, &Condition::default(), &annealing)?.log_z();
        let of_model: Vec<f64> = scores.free_energies().into_iter().map(|energy| -energy - log_z).collect();
        let independent = independent_log_likelihoods(network, &states);
        let (gain, error) =
            mean_and_error(&Vec::from_iter(of_model.iter().zip(&independent).map(|(own, other)| own - other)));
        let [errors, per_unit] = WORSE_BY;
        Ok(Some(Self {
            rows: rows.len(),
            log_likelihood: mean(of_model),
            independent: mean(independent),
            is_worse: gain < -errors * error - per_unit * network.layer(Role::Features).units() as f64 - 0.1,
        }))
    }
}

/// Under the base rates. A Gaussian column has its whole spread there, and so a variance of 1 / σ² as a state.
fn independent_log_likelihoods<B: Backend>(network: &Network<B>, states: &Points) -> Vec<f64> {
    let backend = &*network.backend;
    let layer = network.layer(Role::Features);
    let sigma = network.sigma().unwrap_or_else(|| vec![1.0; layer.width()]);
    let mut unscaled = states.clone();
    unscaled.rows_mut().for_each(|row| row.iter_mut().zip(&sigma).for_each(|(state, sigma)| *state *= sigma));
    let unscaled = backend.upload(rbm_core::View::new(&unscaled.values, states.len(), states.width));
    let bias = network.base_bias(Role::Features);
    let mut log_weights = backend.zeros(states.len(), 1);
    backend.row_sums(&mut log_weights, Write::Replace, &[(1.0, RowTerm::Products(&unscaled, bias))]);
    if layer.has(Unit::Gaussian) {
        backend.row_sums(&mut log_weights, Write::Add, &[(-1.0, RowTerm::Potentials(&unscaled, layer.into()))]);
    }
    let mut log_z = backend.zeros(1, 1);
    backend.row_sums(
        &mut log_z,
        Write::Replace,
        &[(1.0, RowTerm::Cumulants { inputs: bias, units: layer.into(), beta: 1.0 })],
    );
    let offset = sigma.iter().map(|&sigma| f64::from(sigma).ln()).sum::<f64>() - f64::from(backend.download(&log_z)[0]);
    backend.download(&log_weights).into_iter().map(|log_weight| f64::from(log_weight) + offset).collect()
}
