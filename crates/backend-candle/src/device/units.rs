//! The unit types, in tensor operations.

use candle_core::{D, DType, Result, Tensor};
use rbm_core::unit::{Distribution, Parameters};
use rbm_core::{Block, Draw, Unit, Units, by_unit};

use super::random::Tables;
use super::real::{Arena, Whole};

/// Adjacent blocks of one type and width.
struct Run<'a> {
    unit: Unit,
    first_column: usize,
    /// [rows, blocks, width].
    values: Tensor,
    units: Units<'a, Tensor>,
    arena: Arena,
}

impl Run<'_> {
    fn whole(&self) -> Whole<'_> {
        self.arena.keep(Ok(self.values.clone()))
    }

    fn parameters(&self) -> Parameters<Whole<'_>> {
        std::array::from_fn(|parameter| match self.units.potential.filter(|_| parameter < self.unit.parameters()) {
            Some(potential) => {
                let start = parameter * self.units.layer.width() + self.first_column;
                self.arena.keep(potential.narrow(1, start, self.values.dims()[2]))
            }
            None => self.arena.constant(0.0),
        })
    }

    /// The largest input of each block, and the exponentials of the inputs less that.
    fn shifted_odds(&self) -> Result<(Tensor, Tensor)> {
        let largest = self.values.max_keepdim(D::Minus1)?;
        Ok((largest.clone(), self.values.broadcast_sub(&largest)?.exp()?))
    }
}

/// Runs `job` on each run of like blocks, and joins its results along the last dimension.
fn by_run(matrix: &Tensor, units: Units<Tensor>, job: impl Fn(&Run) -> Result<Tensor>) -> Result<Tensor> {
    let rows = matrix.dim(0)?;
    let of_run = |run: &[Block]| {
        let Block { unit, ref columns } = run[0];
        let width = columns.len();
        let values = matrix.narrow(1, columns.start, run.len() * width)?.reshape((rows, run.len(), width))?;
        job(&Run { unit, first_column: columns.start, arena: Arena::like(&values), values, units })?.flatten_from(1)
    };
    let runs = units.layer.blocks().chunk_by(|a, b| (a.unit, a.columns.len()) == (b.unit, b.columns.len()));
    Tensor::cat(&runs.map(of_run).collect::<Result<Vec<_>>>()?, 1)?.contiguous()
}

pub(super) fn means(inputs: &Tensor, units: Units<Tensor>) -> Result<Tensor> {
    by_run(inputs, units, |run| {
        by_unit!(run.unit, U => U::mean(run.parameters(), run.whole()).tensor(), Categorical => {
            let odds = run.shifted_odds()?.1;
            odds.broadcast_div(&odds.sum_keepdim(D::Minus1)?)
        })
    })
}

pub(super) fn sample(inputs: &Tensor, units: Units<Tensor>, tables: &Tables, draw: Draw) -> Result<Tensor> {
    by_run(inputs, units, |run| {
        let (rows, blocks, width) = run.values.dims3()?;
        let uniform = |stream: usize| {
            let draw = draw.child(run.first_column as u64).child(stream as u64);
            tables.uniform(draw, (rows, blocks * width))?.reshape(run.values.shape())
        };
        by_unit!(
            run.unit,
            U => U::draw(run.parameters(), run.whole(), |stream| run.arena.keep(uniform(stream))).tensor(),
            // The largest input, once each has Gumbel noise, is each with its own probability.
            Categorical => {
                let chosen = (&run.values - uniform(0)?.log()?.neg()?.log()?)?.argmax_keepdim(D::Minus1)?;
                chosen.broadcast_eq(&Tensor::arange(0, width as u32, inputs.device())?)?.to_dtype(DType::F32)
            }
        )
    })
}

/// Γ of each unit, in a column of its own.
pub(super) fn cumulants(inputs: &Tensor, units: Units<Tensor>) -> Result<Tensor> {
    by_run(inputs, units, |run| {
        by_unit!(run.unit, U => U::cumulant(run.parameters(), run.whole()).tensor(), Categorical => {
            let (largest, odds) = run.shifted_odds()?;
            largest + odds.sum_keepdim(D::Minus1)?.log()?
        })
    })
}

pub(super) fn potentials(states: &Tensor, units: Units<Tensor>) -> Result<Tensor> {
    by_run(
        states,
        units,
        |run| by_unit!(run.unit, U => U::potential(run.parameters(), run.whole()).tensor(), Categorical => run.values.zeros_like()),
    )
}

/// The derivatives of Γ by the units' parameters. Each row is laid out as [`Units::potential`] is.
pub(super) fn cumulant_gradients(inputs: &Tensor, units: Units<Tensor>) -> Result<Tensor> {
    let by_parameter = (0..units.layer.parameters()).map(|parameter| {
        by_run(inputs, units, |run| {
            by_unit!(
                run.unit,
                U => U::cumulant_gradient(run.parameters(), run.whole())[parameter].tensor(),
                Categorical => run.values.zeros_like()
            )
        })
    });
    Tensor::cat(&by_parameter.collect::<Result<Vec<_>>>()?, 1)
}
