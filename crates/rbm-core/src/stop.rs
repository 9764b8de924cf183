//! Follows a long job from another thread, and ends it.
//!
//! A job that runs under a [`Stop`] calls [`check`] every so often and returns its error, so nothing unwinds and no
//! half-made result is seen. The threads that help it run under the same token.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// Progress is counted in so many parts of the whole.
const WHOLE: f64 = (1_u64 << 52) as f64;

thread_local! {
    static WATCHED: RefCell<Option<Watched>> = const { RefCell::new(None) };
}

/// A token that ends the jobs that run under it, and tells how far they are. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Stop(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    requested: AtomicBool,
    done: AtomicU64,
}

/// The error of a job that was asked to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stopped;

/// A thread's token, and the share of the whole job that its present task is.
#[derive(Clone)]
pub(crate) struct Watched {
    stop: Stop,
    share: f64,
}

impl Stop {
    /// Asks the jobs to end.
    pub fn request(&self) {
        self.0.requested.store(true, Relaxed);
    }

    /// Whether the jobs have been asked to end.
    pub fn is_requested(&self) -> bool {
        self.0.requested.load(Relaxed)
    }

    /// Runs `job` under this token. After a request, its long calls return an error that is an interruption, and
    /// training writes its checkpoint first.
    pub fn run<R>(&self, job: impl FnOnce() -> R) -> R {
        self.0.done.store(0, Relaxed);
        watching(Some(Watched { stop: self.clone(), share: 1.0 }), job)
    }

    /// Runs `job` under this token, and returns `None` if it was asked to end.
    pub fn watch<R>(&self, job: impl FnOnce() -> R) -> Option<R> {
        let result = self.run(job);
        (!self.is_requested()).then_some(result)
    }

    /// How much of the latest job is done, from 0 to 1, if that is one call that applies a model.
    pub fn progress(&self) -> f64 {
        (self.0.done.load(Relaxed) as f64 / WHOLE).min(1.0)
    }
}

/// What this thread's job is watched by, for the threads that help it.
pub(crate) fn watched() -> Option<Watched> {
    WATCHED.with_borrow(Clone::clone)
}

pub(crate) fn watching<R>(watched: Option<Watched>, job: impl FnOnce() -> R) -> R {
    struct Restore(Option<Watched>);
    impl Drop for Restore {
        fn drop(&mut self) {
            WATCHED.set(self.0.take());
        }
    }
    let _restore = Restore(WATCHED.replace(watched));
    job()
}

/// Fails if this thread's job has been asked to end.
pub fn check() -> Result<(), Stopped> {
    let requested = WATCHED.with_borrow(|watched| watched.as_ref().is_some_and(|watched| watched.stop.is_requested()));
    if requested { Err(Stopped) } else { Ok(()) }
}

/// Runs `job` to its end, whatever is requested, and leaves it out of the progress.
pub fn shield<R>(job: impl FnOnce() -> R) -> R {
    watching(None, job)
}

/// Runs `job` as a task that is this `share` of the present one.
pub fn part<R>(share: f64, job: impl FnOnce() -> R) -> R {
    watching(watched().map(|whole| Watched { share: whole.share * share, ..whole }), job)
}

/// Counts a further `share` of the present task as done.
pub fn advance(share: f64) {
    WATCHED.with_borrow(|watched| {
        if let Some(watched) = watched {
            watched.stop.0.done.fetch_add((watched.share * share * WHOLE) as u64, Relaxed);
        }
    });
}
