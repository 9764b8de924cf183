//! Keyed random numbers in tensor operations, which have neither shifts nor exclusive or.
//!
//! A number is the sum, modulo 1, of an entry from each of three tables of random numbers (tabulation hashing).
//! A key chooses where each table is first read, and a matrix reads on from there. The tables' lengths are
//! coprime, so that the sum does not repeat within 10¹⁸ numbers.

use candle_core::{Device, Result, Tensor};
use rbm_core::{Draw, Key};

const LENGTHS: [usize; 3] = [(1 << 21) - 1, 1 << 21, (1 << 21) + 1];
/// The sum of three multiples of 2⁻²² is exact in single precision.
const BITS: u32 = 22;
const STEP: f32 = 1.0 / (1 << BITS) as f32;

#[derive(Debug)]
pub(super) struct Tables([Tensor; 3]);

impl Tables {
    pub(super) fn new(device: &Device) -> Result<Self> {
        let table = |number: usize| {
            let key = Key::new(number as u64);
            let entry = |place| (key.child(place as u64).bits() >> (u64::BITS - BITS)) as f32 * STEP;
            Tensor::from_iter((0..LENGTHS[number]).map(entry), device)
        };
        Ok(Self([table(0)?, table(1)?, table(2)?]))
    }

    /// Uniform numbers strictly between 0 and 1.
    pub(super) fn uniform(&self, draw: Draw, (rows, columns): (usize, usize)) -> Result<Tensor> {
        let read = |number: usize| {
            let (length, mut left, mut pieces) = (LENGTHS[number], rows * columns, Vec::new());
            let first = u128::from(draw.key.child(number as u64).bits()) + draw.first_row as u128 * columns as u128;
            let mut start = (first % length as u128) as usize;
            while left > 0 {
                let count = left.min(length - start);
                pieces.push(self.0[number].narrow(0, start, count)?);
                (start, left) = (0, left - count);
            }
            Tensor::cat(&pieces, 0)
        };
        let sum = ((read(0)? + read(1)?)? + read(2)?)?;
        ((&sum - sum.floor()?)? + f64::from(STEP / 2.0))?.reshape((rows, columns))
    }
}
