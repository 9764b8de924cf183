//! Measures how a model's weight is divided among its basins and within them, beside that of the data.

use rbm_core::kernels::Kernels;
use rbm_core::{Backend, Output, Unit, Write};

use super::couplings::{Coupling, with_couplings};
use super::discriminant::{Shift, Spread};
use crate::error::Error;
use crate::inference::scorer::Scorer;
use crate::model::network::Network;
use crate::model::parameters::Role;
use crate::model::rbm::Clusters;
use crate::modes::basins::Basins;
use crate::modes::k_means::principal_axes;
use crate::modes::points::Points;
use crate::modes::starts::Condition;
use crate::numbers::{effective_count, log_sum_exp, mean};
use crate::sampling::weighing::{Annealing, Weighing};

/// The rows of data that join the runs in the covariance within basins.
const SPREAD_ROWS: usize = 1000;
/// The directions within the basins along which the model's mean is brought to the data's. Those of most variance are
/// the ones that chains are slowest along.
const AXES: usize = 6;
const POWER_STEPS: usize = 8;
/// A basin without data is lowered by at most so many nats in a round, since a hard push raises others.
const MOST_PUSH: f64 = 4.0;
/// Such a push gains no more than the basin's share. With this precision for each share, it is given up where it would cost
/// the other basins' shapes several times that.
const PRECISION_OF_PUSH: f64 = 8.0;
/// A basin with less than this share of the rows has only strays if the model gives it so many times as much.
const STRAY_SHARE: f64 = 0.01;
const STRAY_EXCESS: f64 = 8.0;
/// This share of the runs is spread evenly over the components, since a mode without data may hold any weight.
const EVEN_SHARE: f64 = 0.3;
/// The nats a row that are not worth another round.
const NEGLIGIBLE_LOSS: f64 = 0.0005;

/// What a tilt should mend.
pub(super) struct Survey {
    /// The change of each basin's log-weight that gives it the data's share.
    pub shifts: Vec<Shift>,
    /// How far each light basin without data may rise.
    pub ceilings: Vec<Shift>,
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
    /// The variance of the runs' log-weights, which is large if they were too short.
    pub log_weight_variance: f64,
}

/// Each point, followed by the means of the hidden units given it, and the mean of −F over the points.
fn with_hidden_means<B: Backend>(network: &Network<B>, points: &Points) -> (Points, f64) {
    let mut chains = network.chains_at(points);
    let scores = Scorer::new(network, &network.bias_column(), points.len()).scores(&mut chains.visible);
    let first_class = points.width - network.classes();
    let labels = points.rows().map(|row| row[first_class..].iter().position(|&state| state > 0.5).map(|at| at as u32));
    chains.visible.pass_up(network, 1.0, Output::Means(&mut chains.hidden));
    let hidden = network.part_points(&chains.hidden);
    let parts = points.rows().zip(hidden.rows()).flat_map(<[_; 2]>::from);
    (Points::from_rows(parts, points.width + hidden.width), -mean(scores.joint_free_energies(labels)))
}

/// A coupling to each basin that `is_spurious`, from the nearest other that has rows. Takes the states of the runs and of
/// the rows, each with its basin.
fn couplings_of_spurious_basins(
    sets: [(&Points, &Vec<usize>); 2],
    is_spurious: &[bool],
    visible: usize,
) -> Vec<Coupling> {
    let count = is_spurious.len();
    let [(of_runs, _), (of_rows, rows)] = sets.map(|(states, basins)| states.group_means(basins, count));
    let sound = (0..count).filter(|&basin| rows[basin] > 0.0 && !is_spurious[basin]).map(|basin| of_rows.row(basin));
    let spurious = (0..count).filter(|&basin| is_spurious[basin]).map(|basin| of_runs.row(basin));
    let [sound, spurious] = [Points::from_rows(sound, of_rows.width), Points::from_rows(spurious, of_rows.width)];
    let nearest = spurious.nearest(&sound);
    spurious.rows().zip(nearest).map(|(to, from)| Coupling::between(sound.row(from), to, visible)).collect()
}

/// Whether each basin has runs but no rows, or only the few rows that stray into a basin which is far too heavy.
fn spurious_basins(weighing: &Weighing, [of_ends, of_rows]: [&[usize]; 2], count: usize) -> Vec<bool> {
    let mut shares = vec![[0.0; 2]; count];
    let log_z = weighing.log_z();
    of_ends.iter().zip(&weighing.log_weights).for_each(|(&basin, own)| shares[basin][0] += (own - log_z).exp());
    of_rows.iter().for_each(|&basin| shares[basin][1] += 1.0 / of_rows.len() as f64);
    shares.into_iter().map(|[of_model, of_data]| of_data < STRAY_SHARE && of_model > STRAY_EXCESS * of_data).collect()
}

/// The states of the features' categorical units that are not ordinal.
fn unordered_categories<B: Backend>(network: &Network<B>) -> impl Iterator<Item = usize> {
    let blocks = network.layer(Role::Features).blocks().iter().filter(|block| block.unit == Unit::Categorical);
    blocks.map(|block| block.columns.clone()).filter(|states| !network.architecture.ordinal.contains(states)).flatten()
}

impl Survey {
    pub(super) fn new<B: Backend>(
        network: &Network<B>,
        data: &Points,
        clusters: &Clusters,
        annealing: &Annealing,
    ) -> Result<Self, Error> {
        let kernels = Kernels::widest();
        let mut starts =
            network.starts(Some(clusters), &Condition::default(), Some(annealing.key.child(u64::MAX - 1)))?;
        let even = EVEN_SHARE / starts.log_shares.len() as f64;
        starts.log_shares.iter_mut().for_each(|own| *own = ((1.0 - EVEN_SHARE) * own.exp() + even).ln());
        let (weighing, ends) = network.weigh_with_ends(&starts, &Condition::default(), annealing)?;
        let Basins { count, of_cells, of_rows } =
            network.basins(data, &starts.centres, annealing.key.child(u64::MAX - 2))?;
        let of_ends = Vec::from_iter(network.nearest(&ends, &starts.centres).into_iter().map(|cell| of_cells[cell]));
        let [(ends, _), (data, log_weight)] = [&ends, data].map(|points| with_hidden_means(network, points));
        let is_spurious = spurious_basins(&weighing, [&of_ends, &of_rows], count);
        let sets = [(&ends, &of_ends), (&data, &of_rows)];
        let couplings = couplings_of_spurious_basins(sets, &is_spurious, network.visible_width());
        let [ends, data] = [&ends, &data].map(|states| with_couplings(states, &couplings));
        let (data_means, sizes) = data.group_means(&of_rows, count);
        // With both in the covariance, the tilt relies on no direction in which they differ.
        let both = Points::from_rows(ends.rows().chain(data.rows().take(SPREAD_ROWS)), data.width);
        let basins = Vec::from_iter(of_ends.iter().chain(of_rows.iter().take(SPREAD_ROWS)).copied());
        let spread = Spread::new(both, &basins, count, unordered_categories(network));

        let mut survey = Self {
            shifts: Vec::new(),
            ceilings: Vec::new(),
            gradient: vec![0.0; data.width],
            spread,
            couplings,
            loss: 0.0,
            is_within_chance: true,
            log_likelihood: log_weight - weighing.log_z(),
            log_weight_variance: weighing.log_weight_variance(),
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
            let runs = effective_count(&log_weights);
            // The variance of a few weights is itself unsure.
            let error = weighing.variance_of_mean(|run| f64::from(of_ends[run] == basin) * (-found).exp() - 1.0);
            let error = error.max(0.0).min(1.0 / runs) + 1.0 / (runs * runs);
            let precision = match is_spurious[basin] {
                true => PRECISION_OF_PUSH * found.exp().max(STRAY_SHARE),
                false => 1.0 / (error + 1.0 / f64::from(size).max(1.0)),
            };
            survey.loss += share * (nats - 1.0) + found.exp();
            // The shares are to be those of these rows, however few they are.
            share_loss_by_chance += 0.5 * share * error;
            let nats = if is_spurious[basin] { nats.max(-MOST_PUSH) } else { nats };
            // A basin without data may weigh as little as it likes.
            let list = if size > 0.0 || nats < 0.0 { &mut survey.shifts } else { &mut survey.ceilings };
            list.push(Shift { basin, nats, precision });
            kernels.add_scaled(&mut gaps, Write::Add, share as f32, data_means.row(basin));
            for (state, own) in states.into_iter().zip(log_weights) {
                kernels.add_scaled(&mut gaps, Write::Add, -(share * (own - log_weight).exp()) as f32, state);
            }
            gap_variance += share * share / runs;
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
        let are_gaps_chance = survey.loss - share_loss < 2.0 * AXES as f64 * gap_variance + NEGLIGIBLE_LOSS;
        if are_gaps_chance {
            survey.gradient.fill(0.0);
        }
        survey.is_within_chance = are_gaps_chance && share_loss < 2.0 * share_loss_by_chance + NEGLIGIBLE_LOSS;
        Ok(survey)
    }
}
