//! Measures how a model's weight is divided among its basins and within them, beside that of the data.

use rbm_core::kernels::Kernels;
use rbm_core::{Backend, BackendExt, Form, Output, RowTerm, Unit, Write};

use super::couplings::{Coupling, with_couplings};
use super::discriminant::{Shift, Spread};
use crate::error::Error;
use crate::model::network::Network;
use crate::model::rbm::Clusters;
use crate::modes::basins::basins;
use crate::modes::k_means::principal_axes;
use crate::modes::points::Points;
use crate::modes::starts::Condition;
use crate::numbers::{effective_count, log_sum_exp, mean};
use crate::sampling::weighing::Annealing;

/// The rows of data that join the runs in the covariance within basins.
const SPREAD_ROWS: usize = 1000;
/// The directions within the basins along which the model's mean is brought to the data's. Those of most variance are
/// the ones that chains are slowest along.
const AXES: usize = 6;
const POWER_STEPS: usize = 8;
/// A basin without data is lowered by at most so many nats in a round, since a hard push raises others.
const MOST_PUSH: f64 = 4.0;
/// The nats a row that are not worth another round.
const NEGLIGIBLE_LOSS: f64 = 0.002;

/// What a tilt should mend.
pub(super) struct Survey {
    /// The change of each basin's log-weight that gives it the data's share.
    pub shifts: Vec<Shift>,
    /// The gradient of the log-likelihood within the basins, along their main axes.
    pub gradient: Vec<f32>,
    pub spread: Spread,
    /// Those that lower the basins without data. Their values are the last columns of `gradient` and `spread`.
    pub couplings: Vec<Coupling>,
    /// The nats a row that the model loses by both.
    pub loss: f64,
    /// Whether the errors of these measurements alone could account for each of the two losses.
    pub is_within_chance: bool,
    /// The mean log-likelihood of the data.
    pub log_likelihood: f64,
    /// Its standard error, which is that of log Z.
    pub standard_error: f64,
}

/// Each point, followed by the means of the hidden units given it.
fn with_hidden_means<B: Backend>(network: &Network<B>, points: &Points) -> Points {
    let mut chains = network.chains_at(points);
    chains.visible.pass_up(network, 1.0, Output::Means(&mut chains.hidden));
    let hidden = network.part_points(&chains.hidden);
    let parts = points.rows().zip(hidden.rows()).flat_map(<[_; 2]>::from);
    Points::from_rows(parts, points.width + hidden.width)
}

/// The mean of −F over some points.
fn mean_log_weight<B: Backend>(network: &Network<B>, points: &Points) -> f64 {
    let backend = &*network.backend;
    let mut visible = network.chains_at(points).visible;
    visible.sum_inputs(network);
    let inputs = visible.inputs().expect("they were just summed").plain();
    let mut terms = vec![(1.0, RowTerm::Cumulants { inputs, units: network.hidden_units(), beta: 1.0 })];
    for (role, states) in visible.states().iter() {
        terms.push((1.0, RowTerm::Products(states.plain(), network.bias(role))));
        if network.layer(role).has(Unit::Gaussian) {
            terms.push((-1.0, RowTerm::Potentials(states.plain(), network.layer(role).into())));
        }
    }
    let mut log_weights = backend.zeros(points.len(), 1);
    backend.row_sums(&mut log_weights, Write::Replace, &terms);
    mean(backend.download(&log_weights).into_iter().map(f64::from))
}

/// A coupling to each basin that has runs but no rows, from the nearest that has rows. Takes the states of the runs and of
/// the rows, each with its basin.
fn couplings_of_empty_basins(sets: [(&Points, &Vec<usize>); 2], count: usize, visible: usize) -> Vec<Coupling> {
    let [(of_runs, runs), (of_rows, rows)] = sets.map(|(states, basins)| states.group_means(basins, count));
    let with_rows = (0..count).filter(|&basin| rows[basin] > 0.0).map(|basin| of_rows.row(basin));
    let empty = (0..count).filter(|&basin| rows[basin] == 0.0 && runs[basin] > 0.0).map(|basin| of_runs.row(basin));
    let [with_rows, empty] = [Points::from_rows(with_rows, of_rows.width), Points::from_rows(empty, of_rows.width)];
    let nearest = empty.nearest(&with_rows);
    empty.rows().zip(nearest).map(|(to, from)| Coupling::between(with_rows.row(from), to, visible)).collect()
}

impl Survey {
    pub(super) fn new<B: Backend>(
        network: &Network<B>,
        data: &Points,
        clusters: &Clusters,
        annealing: &Annealing,
    ) -> Result<Self, Error> {
        let kernels = Kernels::widest();
        let starts = network.starts(Some(clusters), &Condition::default(), Some(annealing.key.child(u64::MAX - 1)))?;
        let (weighing, ends) = network.weigh_with_ends(&starts, annealing)?;
        let log_likelihood = mean_log_weight(network, data) - weighing.log_z();
        let cells = ends.nearest(&starts.centres);
        let cells_of_rows = data.nearest(&starts.centres);
        let mut has_data = vec![false; starts.centres.len()];
        cells_of_rows.iter().for_each(|&cell| has_data[cell] = true);
        // A mode without data stays apart even if runs drain into it, or its weight would pass for their cluster's.
        let moves = weighing.components().zip(cells.iter().copied());
        let (basin_of, count) = basins(moves.filter(|&(from, to)| has_data[from] && has_data[to]), has_data.len());
        let [of_ends, of_rows] =
            [cells, cells_of_rows].map(|cells| Vec::from_iter(cells.into_iter().map(|cell| basin_of[cell])));
        let [ends, data] = [&ends, data].map(|points| with_hidden_means(network, points));
        let couplings =
            couplings_of_empty_basins([(&ends, &of_ends), (&data, &of_rows)], count, network.visible_width());
        let [ends, data] = [&ends, &data].map(|states| with_couplings(states, &couplings));
        let (data_means, sizes) = data.group_means(&of_rows, count);
        // With both in the covariance, the tilt relies on no direction in which they differ.
        let both = Points::from_rows(ends.rows().chain(data.rows().take(SPREAD_ROWS)), data.width);
        let spread =
            Spread::new(both, &Vec::from_iter(of_ends.iter().chain(of_rows.iter().take(SPREAD_ROWS)).copied()), count);

        let mut survey = Self {
            shifts: Vec::new(),
            gradient: vec![0.0; data.width],
            spread,
            couplings,
            loss: 0.0,
            is_within_chance: true,
            log_likelihood,
            standard_error: weighing.standard_error(),
        };
        let mut gaps = vec![0.0; data.width];
        let mut gap_variance = 0.0;
        let mut share_loss_by_chance = 0.0;
        for (basin, &size) in sizes.iter().enumerate() {
            let runs = ends.rows().zip(&weighing.log_weights).zip(&of_ends).filter(|&(_, &end)| end == basin);
            let (states, log_weights): (Vec<&[f32]>, Vec<f64>) =
                runs.map(|((state, &log_weight), _)| (state, log_weight)).unzip();
            if states.is_empty() {
                continue;
            }
            let log_weight = log_sum_exp(log_weights.iter().copied());
            let share = f64::from(size) / data.len() as f64;
            let found = log_weight - weighing.log_z();
            let nats = share.max(0.5 / data.len() as f64).ln() - found;
            // A basin without data is surely too heavy, by the rows that it would have had.
            let rows = if size > 0.0 { f64::from(size) } else { found.exp() * data.len() as f64 };
            let variance = 1.0 / effective_count(&log_weights) + 1.0 / rows.max(1.0);
            survey.loss += share * (nats - 1.0) + found.exp();
            // The shares are to be those of these rows, however few they are.
            share_loss_by_chance += 0.5 * share * (1.0 - share) / effective_count(&log_weights);
            // A basin without data may weigh as little as it likes.
            if size > 0.0 || nats < 0.0 {
                let nats = if size > 0.0 { nats } else { nats.max(-MOST_PUSH) };
                survey.shifts.push(Shift { basin, nats, precision: 1.0 / variance });
            }
            kernels.add_scaled(&mut gaps, Write::Add, share as f32, data_means.row(basin));
            for (state, own) in states.into_iter().zip(log_weights) {
                kernels.add_scaled(&mut gaps, Write::Add, -(share * (own - log_weight).exp()) as f32, state);
            }
            gap_variance += share * share * variance;
        }
        let share_loss = survey.loss;
        for (axis, places) in principal_axes(survey.spread.deviations().clone(), AXES, POWER_STEPS) {
            let variance = (kernels.dot(&places, &places) / places.len() as f32).max(1e-6);
            let gap = kernels.dot(&axis, &gaps);
            let loss = f64::from(0.5 * gap * gap / variance);
            survey.loss += loss;
            let beyond_chance = (1.0 - 0.5 * gap_variance / loss).max(0.0);
            kernels.add_scaled(&mut survey.gradient, Write::Add, gap * beyond_chance as f32, &axis);
        }
        survey.is_within_chance = share_loss < 2.0 * share_loss_by_chance + NEGLIGIBLE_LOSS
            && survey.loss - share_loss < AXES as f64 * gap_variance + NEGLIGIBLE_LOSS;
        Ok(survey)
    }
}
