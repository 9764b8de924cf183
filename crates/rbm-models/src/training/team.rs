//! Synchronous data parallelism: each worker takes a share of every batch and of the chains.

use std::ops::Range;

use rbm_core::{Backend, BackendExt};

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

/// What a worker may ask of the whole team.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Requests {
    pub halt: bool,
    /// To write a checkpoint.
    pub save: bool,
}

/// Requests ride on the message of an update, so that all workers act on them after the same one.
#[derive(Default)]
pub(super) struct Votes {
    /// This worker's, which the next update will send.
    pub pending: Requests,
    /// Those that the whole team has heard.
    pub carried: Requests,
}

impl Votes {
    pub(super) fn has_carried(&self) -> bool {
        self.carried != Requests::default()
    }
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

    /// Sums some matrices in one message, and says what any worker has asked for.
    pub(super) fn sum_matrices<'m, B: Backend<Matrix: 'm>>(
        self,
        backend: &B,
        matrices: impl Iterator<Item = &'m mut B::Matrix>,
        requests: Requests,
    ) -> Requests {
        let Some(workers) = self.0 else { return requests };
        let matrices: Vec<_> = matrices.collect();
        let mut values: Vec<f32> = matrices.iter().flat_map(|matrix| backend.download(matrix)).collect();
        values.extend([requests.halt, requests.save].map(f32::from));
        workers.sum(&mut values);
        let mut rest = &values[..];
        for matrix in matrices {
            backend.write(matrix, |view| {
                view.rows_mut().for_each(|row| row.copy_from_slice(rest.split_off(..row.len()).expect("it was packed")))
            });
        }
        Requests { halt: rest[0] > 0.0, save: rest[1] > 0.0 }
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
