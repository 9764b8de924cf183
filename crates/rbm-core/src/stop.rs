//! Ends a long job from another thread.
//!
//! The job unwinds from its next [`check`], so no half-made result is ever seen.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

thread_local! {
    static WATCHED: RefCell<Option<Stop>> = const { RefCell::new(None) };
}

struct Stopped;

/// A request that some jobs end early. Clones share it. It needs panics to unwind, as they do by default.
#[derive(Clone, Debug, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    /// Asks the jobs to end.
    pub fn request(&self) {
        self.0.store(true, Relaxed);
    }

    /// Runs `job`, and returns `None` if it was ended early.
    pub fn watch<R>(&self, job: impl FnOnce() -> R) -> Option<R> {
        match catch_unwind(AssertUnwindSafe(|| watching(Some(self.clone()), job))) {
            Ok(result) => Some(result),
            Err(cause) if cause.is::<Stopped>() => None,
            Err(cause) => resume_unwind(cause),
        }
    }
}

/// What this thread's job is watched by, for the threads that help it.
pub(crate) fn watched() -> Option<Stop> {
    WATCHED.with_borrow(Clone::clone)
}

pub(crate) fn watching<R>(stop: Option<Stop>, job: impl FnOnce() -> R) -> R {
    struct Restore(Option<Stop>);
    impl Drop for Restore {
        fn drop(&mut self) {
            WATCHED.set(self.0.take());
        }
    }
    let _restore = Restore(WATCHED.replace(stop));
    job()
}

/// Ends this thread's job here, if that has been asked for.
pub fn check() {
    if WATCHED.with_borrow(|stop| stop.as_ref().is_some_and(|stop| stop.0.load(Relaxed))) {
        resume_unwind(Box::new(Stopped));
    }
}
