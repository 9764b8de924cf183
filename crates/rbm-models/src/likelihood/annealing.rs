//! log Z by annealing between the base rates and the model.

use std::f64::consts::LN_2;

use rbm_core::{Backend, Dataset, Key};

use super::Estimate;
use crate::Network;
use crate::chains::Tempered;
use crate::network::FEATURES;

/// Runs that one thread takes through the whole path.
const RUNS_PER_SHARD: usize = 50;
/// Reverse runs from each row. Their mean weight is far less biased than a single one.
const RUNS_PER_ROW: usize = 4;
/// Salakhutdinov and Murray's schedule: the step at which each β is reached.
const SCHEDULE: [(f64, f64); 4] = [(0.0, 0.0), (500.0, 0.5), (4500.0, 0.9), (14_500.0, 1.0)];

/// How long to anneal.
#[derive(Clone, Copy, Debug)]
pub struct Annealing {
    /// The number of forward runs. There are twice as many reverse ones.
    pub runs: usize,
    /// The number of temperatures on the way.
    pub steps: usize,
    /// The random numbers.
    pub key: Key,
}

impl Annealing {
    /// β after this many steps: [`SCHEDULE`], stretched to fit.
    fn beta(&self, step: usize) -> f32 {
        let place = step as f64 / self.steps as f64 * SCHEDULE[3].0;
        let &[(start, low), (end, high)] =
            SCHEDULE.array_windows().find(|[_, (end, _)]| place <= *end).expect("the step is on the path");
        (low + (high - low) * (place - start) / (end - start)) as f32
    }
}

fn add(log_weights: &mut [f64], log_ratios: Vec<f32>) {
    log_weights.iter_mut().zip(log_ratios).for_each(|(weight, ratio)| *weight += f64::from(ratio));
}

impl<B: Backend> Network<B> {
    /// log Z at β = 0.
    fn base_log_z(&self) -> f64 {
        self.parts.iter().map(|part| self.independent_log_z(part.base(), &part.layer)).sum::<f64>()
            + self.hidden.width() as f64 * LN_2
    }

    /// Annealed importance sampling (Salakhutdinov and Murray 2008). It tends to understate log Z.
    pub fn ais(&self, annealing: &Annealing) -> Estimate {
        let log_weights = self.map_chains(
            annealing.runs,
            RUNS_PER_SHARD,
            1,
            |runs| Tempered::new(self, runs),
            |chains, runs, log_weights| {
                for step in 0..annealing.steps {
                    let (beta, draw) =
                        (annealing.beta(step), annealing.key.child(0).child(step as u64).rows_from(runs.start));
                    chains.draw_hidden(self, beta, draw);
                    chains.draw_visible(self, beta, draw);
                    add(log_weights, chains.log_ratios(self, beta, annealing.beta(step + 1)));
                }
            },
        );
        let ratio = Estimate::log_mean(&log_weights);
        Estimate { value: self.base_log_z() + ratio.value, ..ratio }
    }

    /// Reverse AIS (Burda, Grosse and Salakhutdinov 2015), from an even spread of the given rows.
    /// It tends to overstate log Z.
    pub fn reverse_ais(&self, data: &Dataset, rows: &[usize], annealing: &Annealing) -> Estimate {
        let starts = (2 * annealing.runs).div_ceil(RUNS_PER_ROW).max(2);
        let rows: Vec<usize> =
            (0..starts * RUNS_PER_ROW).map(|run| rows[run / RUNS_PER_ROW * rows.len() / starts]).collect();
        let log_weights = self.map_chains(
            rows.len(),
            RUNS_PER_SHARD,
            1,
            |runs| Tempered::new(self, runs),
            |chains, runs, log_weights| {
                let draw = |step: usize| annealing.key.child(1).child(step as u64).rows_from(runs.start);
                self.backend.gather(&mut chains.chains.visible[FEATURES], data, &rows[runs.clone()]);
                chains.chains.infer_label(self, draw(0));
                chains.sum_inputs(self);
                for step in (1..=annealing.steps).rev() {
                    let beta = annealing.beta(step);
                    chains.draw_hidden(self, beta, draw(step));
                    chains.draw_visible(self, beta, draw(step));
                    add(log_weights, chains.log_ratios(self, beta, annealing.beta(step - 1)));
                }
            },
        );
        let base = self.base_log_z();
        Estimate::mean(
            &log_weights.chunks(RUNS_PER_ROW).map(|runs| base - Estimate::log_mean(runs).value).collect::<Vec<_>>(),
        )
    }
}
