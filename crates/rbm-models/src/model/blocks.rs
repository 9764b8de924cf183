//! Runs a job on many rows, a block at a time on every thread.

use std::ops::Range;

use rbm_core::{Backend, Dataset, Rows, pages, stop};

use super::network::Network;
use super::parameters::Role;
use crate::error::Error;

/// More shards than threads, so that a slow core holds up less.
const SHARDS_PER_THREAD: usize = 4;

impl<B: Backend> Network<B> {
    /// The rows that it takes at once. A piece of a larger job is best a multiple of this.
    pub fn rows_per_block(&self) -> usize {
        self.backend.blocking().rows.min(self.most_rows())
    }

    /// The chains that it takes at once.
    pub(crate) fn chains_per_block(&self) -> usize {
        self.backend.blocking().chains.min(self.most_rows())
    }

    fn most_rows(&self) -> usize {
        let widest = self.layer(Role::Features).width().max(self.classes()).max(self.hidden());
        let widest =
            self.stack.iter().fold(widest, |widest, member| widest.max(member.hidden()).max(member.visible_width()));
        self.backend.blocking().values.div_ceil(widest.max(1))
    }

    /// Computes `width` values for each of `count` rows. Blocks of one size share a `workspace`.
    pub(crate) fn map_rows<T: Clone + Default + Send, W>(
        &self,
        count: usize,
        width: usize,
        workspace: impl Fn(usize) -> W + Sync,
        job: impl Fn(&mut W, Range<usize>, &mut [T]) -> Result<(), Error> + Sync,
    ) -> Result<Vec<T>, Error> {
        self.map_blocks(count, self.rows_per_block(), width, workspace, |workspace, rows, results| {
            job(workspace, rows, results).inspect(|()| stop::advance(1.0))
        })
    }

    /// Computes `width` values for each of `count` chains, `block` chains at a time. The job counts its own progress.
    ///
    /// It must make its chains afresh, since a backend may remember their last steps, and which block comes before
    /// which depends on the number of threads.
    pub(crate) fn map_chains<T: Clone + Default + Send>(
        &self,
        count: usize,
        block: usize,
        width: usize,
        job: impl Fn(Range<usize>, &mut [T]) -> Result<(), Error> + Sync,
    ) -> Result<Vec<T>, Error> {
        self.map_blocks(count, block, width, |_| (), |(), chains, results| job(chains, results))
    }

    fn map_blocks<T: Clone + Default + Send, W>(
        &self,
        count: usize,
        block: usize,
        width: usize,
        workspace: impl Fn(usize) -> W + Sync,
        job: impl Fn(&mut W, Range<usize>, &mut [T]) -> Result<(), Error> + Sync,
    ) -> Result<Vec<T>, Error> {
        let run_shard = |first: usize, results: &mut [T]| {
            let mut kept = None;
            for (first, results) in (first..).step_by(block).zip(results.chunks_mut(block * width)) {
                self.check()?;
                let rows = results.len() / width;
                kept.take_if(|_| rows < block);
                let workspace = kept.get_or_insert_with(|| workspace(rows));
                stop::part(rows as f64 / count as f64, || job(workspace, first..first + rows, results))?;
            }
            Ok(())
        };
        let mut results = pages::defaults(count * width);
        let rows_per_shard = count.div_ceil(SHARDS_PER_THREAD * self.cpu().threads()).max(1).next_multiple_of(block);
        let shards = (0..).step_by(rows_per_shard).zip(results.chunks_mut(rows_per_shard * width));
        let mut shards: Vec<(_, Result<(), Error>)> = shards.map(|shard| (shard, Ok(()))).collect();
        self.cpu().for_each(&mut shards, |((first, results), outcome)| *outcome = run_shard(*first, results));
        shards.into_iter().try_for_each(|(_, outcome)| outcome)?;
        self.backend.status()?;
        Ok(results)
    }

    /// Copies some rows of any data set into `states`.
    pub(crate) fn gather(&self, states: &mut B::States, data: &Dataset, rows: &[usize]) {
        data.stored(rows, |data, rows| self.backend.gather(states, Rows::new(data, rows)));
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
