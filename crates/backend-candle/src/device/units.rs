//! The unit types, in tensor operations.

use std::f64::consts::TAU;

use candle_core::{D, DType, Result, Tensor};
use rbm_core::{Block, Draw, Layer, Unit};

use super::random::Tables;

pub(super) fn sigmoid(inputs: &Tensor) -> Result<Tensor> {
    (inputs.neg()?.exp()? + 1.0)?.recip()
}

pub(super) fn softplus(inputs: &Tensor) -> Result<Tensor> {
    inputs.relu()? + (inputs.abs()?.neg()?.exp()? + 1.0)?.log()?
}

/// Runs `job` on each run of like blocks, as a tensor [rows, blocks, width], and joins its results side by side.
fn by_run(matrix: &Tensor, layer: &Layer, job: impl Fn(&Block, Tensor) -> Result<Tensor>) -> Result<Tensor> {
    let rows = matrix.dim(0)?;
    let of_run = |run: &[Block]| {
        let (first, width) = (&run[0], run[0].columns.len());
        let values = matrix.narrow(1, first.columns.start, run.len() * width)?.reshape((rows, run.len(), width))?;
        job(first, values)?.flatten_from(1)
    };
    let runs = layer.blocks().chunk_by(|a, b| (a.unit, a.columns.len()) == (b.unit, b.columns.len()));
    Tensor::cat(&runs.map(of_run).collect::<Result<Vec<_>>>()?, 1)?.contiguous()
}

/// The largest input of each block, and the exponentials of the inputs less that.
fn shifted_odds(inputs: &Tensor) -> Result<(Tensor, Tensor)> {
    let largest = inputs.max_keepdim(D::Minus1)?;
    Ok((largest.clone(), inputs.broadcast_sub(&largest)?.exp()?))
}

pub(super) fn means(inputs: &Tensor, layer: &Layer) -> Result<Tensor> {
    by_run(inputs, layer, |block, inputs| match block.unit {
        Unit::Binary => sigmoid(&inputs),
        Unit::Gaussian => Ok(inputs),
        Unit::Categorical => {
            let odds = shifted_odds(&inputs)?.1;
            odds.broadcast_div(&odds.sum_keepdim(D::Minus1)?)
        }
    })
}

pub(super) fn sample(means: &Tensor, layer: &Layer, tables: &Tables, draw: Draw) -> Result<Tensor> {
    by_run(means, layer, |block, means| {
        let (rows, blocks, width) = means.dims3()?;
        let (draw, shape) = (draw.child(block.columns.start as u64), (rows, blocks * width));
        let uniform = || tables.uniform(draw, shape)?.reshape(means.shape());
        match block.unit {
            Unit::Binary => uniform()?.lt(&means)?.to_dtype(DType::F32),
            Unit::Gaussian => tables.normal(draw, shape)?.reshape(means.shape())? + &means,
            // Of exponential clocks with these rates, each rings first with its own probability.
            Unit::Categorical => {
                let chosen = (&means / uniform()?.log()?.neg()?)?.argmax_keepdim(D::Minus1)?;
                chosen.broadcast_eq(&Tensor::arange(0, width as u32, means.device())?)?.to_dtype(DType::F32)
            }
        }
    })
}

/// One column.
pub(super) fn log_normalisers(inputs: &Tensor, layer: &Layer) -> Result<Tensor> {
    let terms = by_run(inputs, layer, |block, inputs| match block.unit {
        Unit::Binary => softplus(&inputs),
        Unit::Gaussian => inputs.sqr()?.affine(0.5, 0.5 * TAU.ln()),
        Unit::Categorical => {
            let (largest, odds) = shifted_odds(&inputs)?;
            largest + odds.sum_keepdim(D::Minus1)?.log()?
        }
    });
    terms?.sum_keepdim(1)
}

/// One column.
pub(super) fn own_energies(states: &Tensor, layer: &Layer) -> Result<Tensor> {
    let terms = by_run(states, layer, |block, states| match block.unit {
        Unit::Gaussian => states.sqr()? * 0.5,
        _ => states.zeros_like(),
    });
    terms?.sum_keepdim(1)
}
