//! The model that training starts from.

use rand::RngExt;
use rand_distr::StandardNormal;
use rbm_core::kernels::Kernels;
use rbm_core::{Cpu, Dataset, Key, Layer, Unit, Write, pages};

use super::Job;
use super::split::generator;
use crate::{Error, InitialBiases, InitialWeights, Part, Plan, Rbm};

/// Rows enough for a column's mean to serve as a start.
const ROWS_FOR_MEANS: usize = 10_000;
const ROWS_FOR_SIZE: usize = 100;
/// Fewer are not worth a thread.
const VALUES_PER_PIECE: usize = 1 << 19;

/// The means of a layer's columns in some data.
pub(crate) struct BaseRates {
    pub means: Vec<f32>,
    rows: f32,
}

/// An even spread of at most `most` of the rows, in runs that are quick to read if they are in order.
fn spread(rows: &[usize], most: usize, run: usize) -> Vec<usize> {
    rows.chunks(run).step_by(rows.len().div_ceil(most).max(1)).flatten().copied().collect()
}

/// Runs `visit` on the states of each row.
fn visit_rows(data: &Dataset, rows: &[usize], mut visit: impl FnMut(usize, &mut [f32])) {
    let mut states = vec![0.0; data.columns];
    for &row in rows {
        data.expand(Kernels::widest(), row, &mut states);
        visit(row, &mut states);
    }
}

/// The mean number of a row's states that are not zero, and the mean sum of their squares.
pub(super) fn row_size(data: &Dataset, rows: &[usize]) -> (f32, f32) {
    let (mut nonzeros, mut squares, rows) = (0.0, 0.0, spread(rows, ROWS_FOR_SIZE, 1));
    visit_rows(data, &rows, |_, states| {
        for state in states.iter().filter(|state| state.abs() > 0.0) {
            (nonzeros, squares) = (nonzeros + 1.0, squares + state * state);
        }
    });
    (nonzeros / rows.len() as f32, squares / rows.len() as f32)
}

impl BaseRates {
    pub(crate) fn new(cpu: &Cpu, data: &Dataset, rows: &[usize]) -> Self {
        let (rows, kernels) = (spread(rows, ROWS_FOR_MEANS, 8), cpu.kernels());
        // The pieces do not depend on the number of threads, so neither do their sums.
        let piece = (VALUES_PER_PIECE / data.columns).max(ROWS_FOR_MEANS / 8);
        let zeros = || [(); 2].map(|()| vec![0.0; data.columns]);
        let mut pieces: Vec<_> = rows.chunks(piece).map(|rows| (rows, zeros())).collect();
        cpu.for_each(&mut pieces, |(rows, [sums, missing])| {
            visit_rows(data, rows, |row, states| {
                if data.is_incomplete(row) {
                    let gaps = states.iter_mut().zip(&mut *missing).filter(|(state, _)| state.is_nan());
                    gaps.for_each(|(state, missing)| (*state, *missing) = (0.0, *missing + 1.0));
                }
                kernels.add_scaled(sums, Write::Add, 1.0, states);
            })
        });
        let ([mut means, mut missing], rows) = (zeros(), rows.len() as f32);
        for (_, [sums, gaps]) in &pieces {
            kernels.add_scaled(&mut means, Write::Add, 1.0, sums);
            kernels.add_scaled(&mut missing, Write::Add, 1.0, gaps);
        }
        means.iter_mut().zip(missing).for_each(|(sum, missing)| *sum /= f32::max(rows - missing, 1.0));
        Self { means, rows }
    }

    /// The biases that give independent units these means, as if each value had been seen once more.
    pub(crate) fn biases(&self, layer: &Layer) -> Vec<f32> {
        let log_count = |share: f32| (share.clamp(0.0, 1.0) * self.rows + 1.0).ln();
        let bias = |unit, mean: f32| match unit {
            Unit::Binary => log_count(mean) - log_count(1.0 - mean),
            Unit::Gaussian => mean,
            Unit::Categorical => log_count(mean) - log_count(1.0),
        };
        layer
            .blocks()
            .iter()
            .flat_map(|block| self.means[block.columns.clone()].iter().map(|&mean| bias(block.unit, mean)))
            .collect()
    }
}

/// `rates` has an entry for each part, or none when nothing is ever drawn.
pub(super) fn initial_model(job: &Job, plan: &Plan, rates: &[BaseRates], key: Key) -> Result<Rbm, Error> {
    let (settings, mut generator) = (plan.settings(), generator(key));
    let scale = settings.initial_scale.unwrap_or(0.01);
    let mut weight = || match settings.initial_weights {
        Some(InitialWeights::Uniform) => scale * generator.random_range(-1.0..1.0),
        _ => scale * generator.sample::<f32, _>(StandardNormal),
    };
    let mut part = |layer: Layer, given: Option<&Part>, rates: Option<&BaseRates>| {
        let base_bias = rates.map(|rates| rates.biases(&layer));
        match given {
            Some(given) if given.layer == layer => Ok(Part { base_bias, ..given.clone() }),
            Some(_) => Err(Error::Data("the initial model has other columns or classes than the data".into())),
            None => {
                let from_data = base_bias.clone().filter(|_| settings.initial_biases != Some(InitialBiases::Zero));
                let mut weights = pages::with_room(layer.width() * plan.hidden);
                weights.resize_with(layer.width() * plan.hidden, &mut weight);
                Ok(Part { weights, bias: from_data.unwrap_or_else(|| vec![0.0; layer.width()]), base_bias, layer })
            }
        }
    };
    let features = part(job.layer.clone(), job.initial.map(|rbm| &rbm.features), rates.first())?;
    let given_labels = job.initial.and_then(|rbm| rbm.labels.as_ref());
    let labels =
        (job.classes > 0).then(|| part(Layer::new(Unit::Categorical, job.classes), given_labels, rates.get(1)));
    let hidden_bias = job
        .initial
        .map_or_else(|| vec![settings.initial_hidden_bias.unwrap_or(0.0); plan.hidden], |rbm| rbm.hidden_bias.clone());
    Ok(Rbm { features, labels: labels.transpose()?, hidden_bias, clusters: None })
}
