//! log Z by annealing between the base rates and the model.

use rbm_core::{Backend, BackendExt, Dataset, Draw, Key, RowTerm, Units, Write, stop};

use super::estimate::Estimate;
use crate::error::Error;
use crate::model::network::Network;
use crate::sampling::gibbs::{Chains, First, Sweep};

/// So many steps' log-weights are summed on the backend, in single precision, before they are read.
const STEPS_PER_READING: usize = 128;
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

impl<B: Backend> Network<B> {
    /// log Z at β = 0, where every unit is independent and the hidden ones have no input.
    fn base_log_z(&self) -> f64 {
        let log_z = |inputs: &B::Matrix, units: Units<B::Matrix>, beta| {
            let mut total = self.backend.zeros(1, 1);
            self.backend.row_sums(&mut total, Write::Add, &[(1.0, RowTerm::Cumulants { inputs, units, beta })]);
            f64::from(self.backend.download(&total)[0])
        };
        let visible =
            self.architecture.visible.iter().map(|(role, layer)| log_z(self.base_bias(role), layer.into(), 1.0));
        visible.sum::<f64>() + log_z(self.hidden_bias(), self.hidden_units(), 0.0)
    }

    /// Takes chains along the path, and adds to their `log_weights`. Each of the `moves` sweeps at one step of the path,
    /// and goes on to another.
    fn anneal(
        &self,
        annealing: &Annealing,
        mut chains: Chains<B>,
        moves: impl Iterator<Item = [usize; 2]>,
        draw: Draw,
        log_weights: &mut [f64],
    ) -> Result<(), Error> {
        let mut unread = self.backend.zeros(log_weights.len(), 1);
        for (done, [from, to]) in moves.enumerate() {
            let betas = [from, to].map(|step| annealing.beta(step));
            chains.sweep(
                self,
                &Sweep { beta: betas[0], ..Sweep::starting_with(First::Hidden) },
                draw.child(from as u64),
            )?;
            chains.visible.log_ratios(self, betas, &mut unread, Write::term(done % STEPS_PER_READING));
            if (done + 1) % STEPS_PER_READING == 0 || done + 1 == annealing.steps {
                log_weights
                    .iter_mut()
                    .zip(self.backend.download(&unread))
                    .for_each(|(sum, new)| *sum += f64::from(new));
            }
            stop::advance(1.0 / annealing.steps as f64);
        }
        Ok(())
    }

    /// Annealed importance sampling (Salakhutdinov and Murray 2008). It tends to understate log Z.
    pub fn ais(&self, annealing: &Annealing) -> Result<Estimate, Error> {
        let base = self.base_log_z();
        let log_weights = self.map_chains(annealing.runs, self.chains_per_block(), 1, |runs, log_weights| {
            let moves = (0..annealing.steps).map(|step| [step, step + 1]);
            let draw = annealing.key.child(0).rows_from(runs.start);
            self.anneal(annealing, Chains::new(self, runs.len()), moves, draw, log_weights)
        })?;
        let ratio = Estimate::log_mean(&log_weights);
        Ok(Estimate { value: base + ratio.value, ..ratio })
    }

    /// Reverse AIS (Burda, Grosse and Salakhutdinov 2015), from an even spread of the given rows.
    /// It tends to overstate log Z.
    pub fn reverse_ais(&self, data: &Dataset, rows: &[usize], annealing: &Annealing) -> Result<Estimate, Error> {
        let base = self.base_log_z();
        let starts = (2 * annealing.runs).div_ceil(RUNS_PER_ROW).max(2);
        let rows: Vec<usize> =
            (0..starts * RUNS_PER_ROW).map(|run| rows[run / RUNS_PER_ROW * rows.len() / starts]).collect();
        let log_weights = self.map_chains(rows.len(), self.chains_per_block(), 1, |runs, log_weights| {
            let draw = annealing.key.child(1).rows_from(runs.start);
            let mut chains = Chains::new(self, runs.len());
            chains.load(self, data, &rows[runs], draw.child(u64::MAX))?;
            chains.visible.draw_label(self, draw.child(0));
            let moves = (1..=annealing.steps).rev().map(|step| [step, step - 1]);
            self.anneal(annealing, chains, moves, draw, log_weights)
        })?;
        let by_row: Vec<_> =
            log_weights.chunks(RUNS_PER_ROW).map(|runs| base - Estimate::log_mean(runs).value).collect();
        Ok(Estimate::mean(&by_row))
    }
}
