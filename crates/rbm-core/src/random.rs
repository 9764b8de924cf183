/// A counter-based random key.
///
/// A draw is a pure function of its key, row and column, so results do not depend on how the work
/// is divided, and a run can be resumed without any generator state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(u64);

impl Key {
    /// The root key of a run.
    pub fn new(seed: u64) -> Self {
        Self(0).child(seed)
    }

    /// An independent key for a step, a stream, or any other counter.
    #[inline]
    pub fn child(self, counter: u64) -> Self {
        // SplitMix64's increment and finaliser.
        let mut z = self.0.wrapping_add(counter.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(z ^ (z >> 31))
    }

    /// The key as 64 well-mixed bits, to seed another generator with.
    pub fn bits(self) -> u64 {
        self.0
    }

    /// The draws for a matrix whose top row is row or chain `first_row` of the whole job.
    pub fn rows_from(self, first_row: usize) -> Draw {
        Draw { key: self, first_row }
    }
}

/// The random numbers for one matrix of samples.
#[derive(Clone, Copy, Debug)]
pub struct Draw {
    /// The key of this step and stream.
    pub key: Key,
    /// The place of the matrix's top row in the whole job.
    pub first_row: usize,
}

impl Draw {
    /// An independent stream of random numbers for these rows, chosen by `counter`.
    pub fn child(self, counter: u64) -> Self {
        self.key.child(counter).rows_from(self.first_row)
    }

    /// The draws of the rows from `top` down.
    pub fn below(self, top: usize) -> Self {
        self.key.rows_from(self.first_row + top)
    }

    /// The key of a row of the matrix.
    #[inline]
    pub fn row(self, row: usize) -> RowKey {
        let bits = self.key.child((self.first_row + row) as u64).0;
        RowKey { low: bits as u32, high: (bits >> 32) as u32 }
    }
}

/// The random numbers of one row.
#[derive(Clone, Copy, Debug)]
pub struct RowKey {
    /// The low half of the row's [`Key`].
    pub low: u32,
    /// The high half of the row's [`Key`].
    pub high: u32,
}

/// Odd multipliers of the column hash, which the vector kernels share.
pub(crate) const MULTIPLIERS: [u32; 3] = [0x9e37_79b9, 0x21f0_aaad, 0x735a_2d97];
/// Turns 24 random bits into [0, 1).
pub(crate) const UNIT_STEP: f32 = 1.0 / (1 << 24) as f32;

impl RowKey {
    /// The key of the row's second stream, for units that need two numbers in a draw.
    pub fn twin(self) -> Self {
        Self { low: self.high, high: !self.low }
    }

    /// The uniform number in [0, 1) of a column.
    #[inline]
    pub fn uniform(self, column: usize) -> f32 {
        let mut x = (column as u32).wrapping_mul(MULTIPLIERS[0]).wrapping_add(self.low);
        x = (x ^ (x >> 16)).wrapping_mul(MULTIPLIERS[1]);
        x = (x ^ (x >> 15) ^ self.high).wrapping_mul(MULTIPLIERS[2]);
        ((x ^ (x >> 15)) >> 8) as f32 * UNIT_STEP
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// χ² of pairs of uniform numbers on a 16 × 16 grid: 255 ± 23 when they are independent.
    pub(crate) fn assert_independent(pair: impl Fn(usize, usize) -> (f32, f32)) {
        let mut counts = [0.0_f64; 256];
        for row in 0..512 {
            for column in 0..512 {
                let (a, b) = pair(row, column);
                counts[(a * 16.0) as usize * 16 + (b * 16.0) as usize] += 1.0;
            }
        }
        let statistic: f64 = counts.iter().map(|count| (count - 1024.0).powi(2) / 1024.0).sum();
        assert!((165.0..345.0).contains(&statistic), "χ² = {statistic}");
    }

    #[test]
    fn neighbouring_columns_rows_and_steps_are_independent() {
        let draw = Key::new(1).rows_from(0);
        let at = |row, column| draw.row(row).uniform(column);
        assert_independent(|r, c| (at(r, 2 * c), at(r, 2 * c + 1)));
        assert_independent(|r, c| (at(r, c), at(r, c + 512)));
        assert_independent(|r, c| (at(2 * r, c), at(2 * r + 1, c)));
        assert_independent(|r, c| (draw.child(0).row(r).uniform(c), draw.child(1).row(r).uniform(c)));
    }
}
