//! Synchronous data parallelism: each worker takes a share of every batch and of the chains.

use std::ops::Range;

use rbm_core::Backend;

/// Processes that train one model together. Each runs the same job, on the same type of backend.
pub trait Workers: Sync {
    /// This one's number, from 0.
    fn rank(&self) -> usize;

    /// How many there are.
    fn count(&self) -> usize;

    /// Replaces each value by its sum over the workers, who all call this in turn with as many values.
    /// The calls may come from different threads, but never at once.
    fn sum(&self, values: &mut [f32]);
}

/// The workers of a job, if there are several.
#[derive(Clone, Copy)]
pub(super) struct Team<'a>(pub Option<&'a dyn Workers>);

/// One worker's part of some rows or chains.
#[derive(Clone, Debug)]
pub(super) struct Share {
    pub own: Range<usize>,
    pub all: usize,
}

impl Team<'_> {
    pub(super) fn is_first(self) -> bool {
        self.0.is_none_or(|workers| workers.rank() == 0)
    }

    pub(super) fn share(self, all: usize) -> Share {
        let (rank, count) = self.0.map_or((0, 1), |workers| (workers.rank(), workers.count()));
        Share { own: all * rank / count..all * (rank + 1) / count, all }
    }

    pub(super) fn sum(self, values: &mut [f32]) {
        self.0.inspect(|workers| workers.sum(values));
    }

    /// Sums some matrices in one message, and says whether any worker's `flag` is set.
    pub(super) fn sum_matrices<'m, B: Backend<Matrix: 'm>>(
        self,
        backend: &B,
        matrices: impl Iterator<Item = &'m mut B::Matrix>,
        flag: bool,
    ) -> bool {
        let Some(workers) = self.0 else { return flag };
        let matrices: Vec<_> = matrices.collect();
        let mut values: Vec<f32> = matrices.iter().flat_map(|matrix| backend.download(matrix)).collect();
        values.push(flag.into());
        workers.sum(&mut values);
        let mut rest = &values[..];
        for matrix in matrices {
            backend.write(matrix, |view| {
                view.rows_mut().for_each(|row| row.copy_from_slice(rest.split_off(..row.len()).expect("it was packed")))
            });
        }
        rest[0] > 0.0
    }

    /// Whether any worker says so.
    pub(super) fn any(self, flag: bool) -> bool {
        let mut votes = [f32::from(flag)];
        self.sum(&mut votes);
        votes[0] > 0.0
    }

    /// Whether every worker has the same number.
    pub(super) fn agrees_on(self, number: impl FnOnce() -> u64) -> bool {
        let Some(workers) = self.0 else { return true };
        let own = number().to_le_bytes().map(f32::from);
        let mut first = if self.is_first() { own } else { [0.0; 8] };
        workers.sum(&mut first);
        !self.any(first != own)
    }
}
