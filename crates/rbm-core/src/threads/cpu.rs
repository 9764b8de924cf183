use std::cell::Cell;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::ThreadPool;

use super::pool::{Pool, halve, with_flag, with_pollers};
use crate::kernels::{Kernels, LANES};
use crate::{ViewMut, stop};

/// The least work, in rough processor cycles, that pays for handing a task to another thread.
const CYCLES_PER_TASK: usize = 6000;

thread_local! {
    /// Whether this thread runs one of enough tasks to occupy all, so that dividing it gains nothing.
    static ALL_BUSY: Cell<bool> = const { Cell::new(false) };
}

/// The threads and vector instructions that a backend may use.
#[derive(Debug)]
pub struct Cpu {
    kernels: Kernels,
    threads: usize,
    /// How many of them a job is cut for just now.
    limit: AtomicUsize,
    repeatable: bool,
    // Started on first use, so that a one-row job never waits for threads.
    pool: OnceLock<Pool>,
}

impl Default for Cpu {
    /// Every core, and the widest vectors.
    fn default() -> Self {
        Self::new(0)
    }
}

impl Cpu {
    /// Uses this many threads, or one for each core if it is 0.
    pub fn new(threads: usize) -> Self {
        let threads = if threads == 0 { Self::cores() } else { threads };
        Self { kernels: Kernels::widest(), threads, limit: threads.into(), repeatable: false, pool: OnceLock::new() }
    }

    pub(crate) fn cores() -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }

    /// These threads, with other vector instructions.
    pub fn with_kernels(self, kernels: Kernels) -> Self {
        Self { kernels, ..self }
    }

    /// Starts a pool even for one thread, so that [`Self::enter`] confines a library that uses rayon.
    pub fn with_pool(self) -> Self {
        self.pool.get_or_init(|| Pool::new(self.threads));
        self
    }

    /// Promises that no result depends on how work is divided, so that a [`Pacer`](crate::Pacer) may vary it.
    pub fn with_repeatable_results(self) -> Self {
        Self { repeatable: true, ..self }
    }

    pub(crate) fn may_vary_threads(&self) -> bool {
        self.repeatable && self.threads > 1
    }

    pub(crate) fn limit_threads(&self, threads: usize) {
        self.limit.store(threads, Relaxed);
    }

    /// The vector kernels.
    #[inline]
    pub fn kernels(&self) -> Kernels {
        self.kernels
    }

    /// The number of threads.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Into how many tasks a job of about this many cycles is worth cutting.
    #[inline]
    pub fn tasks_for(&self, cycles: usize) -> usize {
        // Where no pacer can go back to fewer threads, a task must pay even if the other core is far away.
        let least = if self.repeatable { CYCLES_PER_TASK } else { 2 * CYCLES_PER_TASK };
        if ALL_BUSY.get() { 1 } else { (cycles / least).clamp(1, self.limit.load(Relaxed)) }
    }

    /// About how many cycles a dense [rows, inner] · [inner, columns] product takes.
    pub fn cycles_of_product(rows: usize, inner: usize, columns: usize) -> usize {
        rows * inner * columns.div_ceil(LANES) / 2
    }

    /// Runs `job` on one of the threads, from where sharing work costs a microsecond, not a wake-up.
    pub fn enter<R: Send>(&self, job: impl FnOnce() -> R + Send) -> R {
        match (self.pool(), stop::watched()) {
            (Some(pool), watched) => pool.install(|| stop::watching(watched, job)),
            (None, _) => job(),
        }
    }

    /// Runs `job` while the other threads poll for its tasks.
    pub(crate) fn with_threads_awake<R>(&self, job: impl FnOnce() -> R) -> R {
        match (self.limit.load(Relaxed), self.pool()) {
            (limit @ 2.., Some(pool)) => with_pollers(pool, limit - 1, job),
            _ => job(),
        }
    }

    /// Runs `job` on every task, in parallel.
    pub fn for_each<T: Send>(&self, tasks: &mut [T], job: impl Fn(&mut T) + Sync) {
        let limit = self.limit.load(Relaxed);
        match if tasks.len() > 1 && limit > 1 { self.pool() } else { None } {
            Some(pool) => {
                let all_busy = ALL_BUSY.get() || tasks.len() >= limit;
                let watched = stop::watched();
                let marked =
                    |task: &mut T| with_flag(&ALL_BUSY, all_busy, || stop::watching(watched.clone(), || job(task)));
                pool.install(|| halve(tasks, &marked));
            }
            None => tasks.iter_mut().for_each(job),
        }
    }

    /// Runs `job` on the index and values of every row, at about this cost for each vector.
    pub fn for_each_row(&self, matrix: ViewMut, cycles_per_vector: usize, job: impl Fn(usize, &mut [f32]) + Sync) {
        let (rows, columns) = matrix.shape();
        self.for_each_band(matrix, rows * columns.div_ceil(LANES) * cycles_per_vector, |first, band| {
            band.rows_mut().zip(first..).for_each(|(values, row)| job(row, values));
        });
    }

    /// Runs `job` on bands of rows, each with the index of its first; `cycles` is the whole cost.
    pub fn for_each_band(&self, matrix: ViewMut, cycles: usize, job: impl Fn(usize, ViewMut) + Sync) {
        let tasks = self.tasks_for(cycles);
        if tasks == 1 {
            return job(0, matrix);
        }
        let ranges = split_evenly(matrix.shape().0, tasks, 1);
        let mut bands: Vec<_> = ranges.iter().zip(matrix.bands(&ranges)).collect();
        self.for_each(&mut bands, |(rows, band)| job(rows.start, band.reborrow()));
    }

    /// No pool means one thread, with the same results.
    fn pool(&self) -> Option<&ThreadPool> {
        if self.threads > 1 { Some(self.pool.get_or_init(|| Pool::new(self.threads))) } else { self.pool.get() }?
            .threads()
    }
}

/// Cuts `0..length` into at most `parts` near-equal, non-empty ranges that start on multiples of `step`.
pub fn split_evenly(length: usize, parts: usize, step: usize) -> Vec<Range<usize>> {
    if parts == 1 {
        return Vec::from_iter((length > 0).then_some(0..length));
    }
    let edge = |part| if part == parts { length } else { length.min((length * part / parts + step / 2) / step * step) };
    (0..parts).map(|part| edge(part)..edge(part + 1)).filter(|range| !range.is_empty()).collect()
}
