//! Threads that poll for tasks rather than sleep, since waking one takes longer than most tasks do.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::LocalKey;

use rayon::{ThreadPool, ThreadPoolBuilder, Yield};

/// Idle rounds before a polling thread offers its core to others.
const SPINS: u32 = 50;

thread_local! {
    /// Whether other threads may be waiting for this one, so that it must not start to wait for them.
    static NEEDED: Cell<bool> = const { Cell::new(false) };
}

#[derive(Debug)]
pub(crate) struct Pool {
    threads: Option<ThreadPool>,
    process: u32,
}

impl Pool {
    pub(crate) fn new(threads: usize) -> Self {
        Self { threads: ThreadPoolBuilder::new().num_threads(threads).build().ok(), process: std::process::id() }
    }

    /// There are none if the system refused them, or in the child of a fork.
    pub(crate) fn threads(&self) -> Option<&ThreadPool> {
        self.threads.as_ref().filter(|pool| pool.current_thread_index().is_some() || self.process == std::process::id())
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // In the child of a fork, a lock may be held by a thread that no longer exists.
        if self.process != std::process::id() {
            std::mem::forget(self.threads.take());
        }
    }
}

/// Runs `job` while so many other threads poll for its tasks.
pub(crate) fn with_pollers<R>(pool: &ThreadPool, count: usize, job: impl FnOnce() -> R) -> R {
    let started = AtomicUsize::new(0);
    let done = AtomicBool::new(false);
    pool.in_place_scope(|scope| {
        scope.spawn_broadcast(|_, _| {
            if !NEEDED.get() && started.fetch_add(1, Relaxed) < count {
                work_until(&done);
            }
        });
        let _done = OnDrop(|| done.store(true, Relaxed));
        with_flag(&NEEDED, true, job)
    })
}

/// Runs `job` on every task. The calling thread keeps the left half, so a core meets the same weights step after step.
pub(crate) fn halve<T: Send>(tasks: &mut [T], job: &(dyn Fn(&mut T) + Sync)) {
    if let [task] = tasks {
        return job(task);
    }
    let (left, right) = tasks.split_at_mut(tasks.len() / 2);
    let done = AtomicBool::new(false);
    let own_half = || {
        halve(left, job);
        work_until(&done);
    };
    let other_half = || {
        let _done = OnDrop(|| done.store(true, Relaxed));
        with_flag(&NEEDED, true, || halve(right, job));
    };
    with_flag(&NEEDED, true, || rayon::join(own_half, other_half));
}

/// Takes on the pool's tasks until the flag is set.
fn work_until(done: &AtomicBool) {
    let mut idle_rounds = 0_u32;
    while !done.load(Relaxed) {
        idle_rounds = if rayon::yield_now() == Some(Yield::Executed) { 0 } else { idle_rounds.saturating_add(1) };
        if idle_rounds > SPINS { std::thread::yield_now() } else { std::hint::spin_loop() }
    }
}

/// Runs `job` with one of this thread's flags at `value`.
pub(crate) fn with_flag<R>(flag: &'static LocalKey<Cell<bool>>, value: bool, job: impl FnOnce() -> R) -> R {
    let before = flag.replace(value);
    let _restore = OnDrop(|| flag.set(before));
    job()
}

/// Runs even if its owner unwinds.
pub(crate) struct OnDrop<F: Fn()>(pub F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}
