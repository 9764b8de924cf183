//! Runs a job on many rows, a block at a time on every thread.

use std::ops::Range;

use rbm_core::{Backend, stop};

use crate::Network;

/// Rows handled at once. It is fixed, so that no result depends on the number of threads.
pub const BLOCK: usize = 256;
/// More shards than threads, so that a slow core holds up less.
const SHARDS_PER_THREAD: usize = 4;

impl<B: Backend> Network<B> {
    /// Computes `width` values for each of `count` rows, `block` rows at a time on every thread.
    pub(crate) fn map_blocks<T: Clone + Default + Send, W>(
        &self,
        count: usize,
        block: usize,
        width: usize,
        workspace: impl Fn(usize) -> W + Sync,
        job: impl Fn(&mut W, Range<usize>, &mut [T]) + Sync,
    ) -> Vec<T> {
        let mut results = rbm_core::pages::defaults(count * width);
        let rows_per_shard =
            count.div_ceil(SHARDS_PER_THREAD * self.backend.cpu().threads()).max(1).next_multiple_of(block);
        let mut shards: Vec<_> =
            (0..).step_by(rows_per_shard).zip(results.chunks_mut(rows_per_shard * width)).collect();
        self.backend.shards(&mut shards, |(first, results)| {
            let mut kept = None;
            for (first, results) in (*first..).step_by(block).zip(results.chunks_mut(block * width)) {
                stop::check();
                let rows = results.len() / width;
                kept.take_if(|_| rows < block);
                job(kept.get_or_insert_with(|| workspace(rows)), first..first + rows, results);
            }
        });
        results
    }

    /// The same with a new workspace for each block, since a backend may remember the last steps of a chain, and
    /// which block comes before which depends on the number of threads.
    pub(crate) fn map_chains<T: Clone + Default + Send, W>(
        &self,
        count: usize,
        block: usize,
        width: usize,
        workspace: impl Fn(usize) -> W + Sync,
        job: impl Fn(&mut W, Range<usize>, &mut [T]) + Sync,
    ) -> Vec<T> {
        self.map_blocks(count, block, width, |_| (), |(), rows, results| job(&mut workspace(rows.len()), rows, results))
    }

    /// Copies a matrix into the given columns of rows that are `width` wide.
    pub(crate) fn copy_out(&self, matrix: &B::Matrix, results: &mut [f32], width: usize, first_column: usize) {
        self.backend.read(matrix, |view| {
            for (row, results) in view.rows().zip(results.chunks_exact_mut(width)) {
                results[first_column..][..row.len()].copy_from_slice(row);
            }
        });
    }
}
