//! Notices parameters that run away, and training that ends worse than it began.

use rbm_core::unit::Distribution;
use rbm_core::{Backend, BackendExt, Form, Key, by_unit};

use super::candidate::Candidate;
use super::split::Subset;
use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::Name;
use crate::sampling::gibbs::Chains;
use crate::settings::plan::Plan;

/// No working model's weights, or other parameters, grow by these factors, and a diverging one's may never overflow.
const RUNAWAY_GROWTH: [f32; 2] = [1e3, 1e6];
/// Rows enough to show a loss that has grown severalfold.
const ROWS_FOR_LOSS: usize = 100;
/// The share, and the further nats, by which a loss may rise with no fault, on data that has nothing to learn.
const HARMLESS_RISE: [f64; 2] = [0.25, 0.5];
/// No gradient can take a binary unit's input this far for every row, since it vanishes long before: only steps that
/// overshoot can.
const STUCK_INPUT: f32 = 30.0;
/// A model that has brought its loss under this share of the first has units enough, however many are stuck.
const POOR_LOSS_SHARE: f64 = 0.4;

/// The largest weight, and the largest of the other parameters. NaN counts as larger than any number.
#[derive(Clone, Copy)]
pub(super) struct Magnitudes([f32; 2]);

impl Magnitudes {
    pub(super) fn of<B: Backend>(network: &Network<B>) -> Self {
        let bits = |row: &[f32]| row.iter().fold(0, |largest, value| value.abs().to_bits().max(largest));
        let mut largest = [0; 2];
        for (name, parameter) in network.parameters.iter() {
            let own = network.backend.read(parameter.parts().value.matrix(), |view| view.rows().map(bits).max());
            let kind = &mut largest[usize::from(!matches!(name, Name::Weights(_)))];
            *kind = own.unwrap_or(0).max(*kind);
        }
        Self(largest.map(f32::from_bits))
    }

    /// Fails if a network's parameters have run away from these.
    pub(super) fn check_growth<B: Backend>(self, network: &Network<B>, plan: &Plan, epoch: usize) -> Result<(), Error> {
        let mut growth = Self::of(network).0.into_iter().zip(self.0).zip(RUNAWAY_GROWTH);
        let steady = growth.all(|((now, initial), limit)| now < initial.max(1.0) * limit);
        if steady { Ok(()) } else { Err(Error::Diverged { epoch, rate: plan.rate }) }
    }
}

/// What training must not end far behind: its own start, or a model that knows nothing.
pub(super) struct Baseline<'a> {
    rows: Subset<'a>,
    /// −log p(y | x) if the objective has that term, and otherwise −log p(x | h) given the rows' hidden means.
    loss: f64,
    stuck_units: usize,
}

impl<'a> Baseline<'a> {
    /// From the model at the start, and training rows in random order.
    pub(super) fn new<B: Backend>(start: &Candidate<B>, plan: &Plan, rows: &Subset<'a>) -> Result<Self, Error> {
        let rows = Subset { examples: rows.examples, rows: rows.rows.iter().copied().take(ROWS_FOR_LOSS).collect() };
        let trivial = match plan.is_discriminative {
            _ if plan.is_fine_tuning => (start.network.predicted_classes() as f64).ln(),
            true => (start.network.classes() as f64).ln(),
            false => start.with_states(&rows, |data| start.network.reconstruction_loss(data, &rows.rows, 0.0))?,
        };
        Ok(Self { loss: loss(start, plan, &rows)?.max(trivial), stuck_units: stuck_units(start, plan, &rows)?, rows })
    }

    pub(super) fn check<B: Backend>(&self, end: &Candidate<B>, plan: &Plan) -> Result<(), Error> {
        let first = self.loss;
        let last = loss(end, plan, &self.rows)?;
        let stuck = stuck_units(end, plan, &self.rows)?;
        let [share, nats] = HARMLESS_RISE;
        let symptom = if last > first + share * first.abs() + nats {
            format!("ended worse than it began, with a loss of {last:.1} nats a row against {first:.1}")
        } else if 2 * stuck.saturating_sub(self.stuck_units) > plan.hidden.width() && last > POOR_LOSS_SHARE * first {
            // The biases alone can bring the loss of such a model back to where it began.
            format!("left {stuck} of {} hidden units stuck on or off", plan.hidden.width())
        } else {
            return Ok(());
        };
        Err(Error::Worsened { symptom, rate: plan.rate })
    }
}

/// The number of hidden units whose input is beyond [`STUCK_INPUT`] on one side, for every row.
fn stuck_units<B: Backend>(model: &Candidate<B>, plan: &Plan, rows: &Subset) -> Result<usize, Error> {
    let network = model.network;
    let potential =
        network.hidden_units().potential.map_or(Vec::new(), |potential| network.backend.download(potential));
    // The input that moves a unit as far as 1 moves a binary one, by their standard deviations with no input.
    let unit_input = |unit: usize| {
        let parameters = std::array::from_fn(|row| {
            potential.get(row * network.hidden() + unit).map_or(0.0, |&value| f64::from(value))
        });
        0.5 / by_unit!(plan.hidden.blocks()[0].unit, D => D::variance(parameters, 0.0), Categorical => 0.25).sqrt()
            as f32
    };
    let mut chains = Chains::new(network, rows.rows.len());
    model.with_states(rows, |data| chains.load(network, data, &rows.rows, Key::new(0).rows_from(0)))?;
    // The sparsity shift may take a unit down on purpose.
    let shift = plan.sparsity * plan.updates() as f32;
    Ok(network.backend.read(chains.visible.sum_feature_inputs(network).plain(), |inputs| {
        let always = |unit: usize, holds: &dyn Fn(f32) -> bool| inputs.rows().all(|row| holds(row[unit]));
        let is_stuck = |&unit: &usize| {
            let limit = STUCK_INPUT * unit_input(unit);
            always(unit, &|input| input > limit) || always(unit, &|input| input < -limit - shift)
        };
        (0..network.hidden()).filter(is_stuck).count()
    }))
}

fn loss<B: Backend>(model: &Candidate<B>, plan: &Plan, rows: &Subset) -> Result<f64, Error> {
    match plan.is_discriminative {
        _ if plan.is_fine_tuning => Ok(model.fit(rows)?.free_energy),
        true => Ok(model.fit(rows)?.loss),
        false => model.with_states(rows, |data| model.network.reconstruction_loss(data, &rows.rows, 1.0)),
    }
}
