//! An open GPU: its memory, its queue of dispatches, and its failure.

mod adapter;
mod call;
mod matrix;
mod pipelines;
mod queue;

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rbm_core::DeviceError;

pub use adapter::Description;
pub(crate) use call::Call;
pub use matrix::Matrix;
pub(crate) use matrix::{Contents, PIECE_VALUES};
pub use queue::Counts;
pub(crate) use queue::MOST_STAGED_WORDS;

use pipelines::Pipelines;
use queue::Recording;

/// The first failure of a device.
#[derive(Clone, Debug, Default)]
struct Failure(Arc<OnceLock<DeviceError>>);

impl Failure {
    fn report(&self, cause: impl std::fmt::Display) {
        let words: Vec<_> = cause.to_string().split_whitespace().map(str::to_owned).collect();
        _ = self.0.set(DeviceError(words.join(" ")));
    }
}

#[derive(Debug)]
pub(crate) struct Device {
    pub description: Description,
    /// The size of the largest matrix.
    pub most_bytes: u64,
    handle: wgpu::Device,
    queue: wgpu::Queue,
    failure: Failure,
    pipelines: Pipelines,
    recording: Mutex<Recording>,
    /// The number of submissions that the GPU has not finished.
    unfinished: Arc<AtomicUsize>,
    /// Holds the words that go with the dispatches of one submission.
    staged: wgpu::Buffer,
    /// Stand in for an absent matrix that a kernel would read, and for one that it would write.
    unread: wgpu::Buffer,
    unwritten: wgpu::Buffer,
}

impl Device {
    pub fn open() -> Result<Self, DeviceError> {
        let (description, handle, queue) = adapter::open()?;
        let failure = Failure::default();
        let on_error = failure.clone();
        handle.on_uncaptured_error(Arc::new(move |error| match error {
            wgpu::Error::OutOfMemory { .. } => on_error.report(matrix::OUT_OF_MEMORY),
            other => on_error.report(format_args!("the GPU failed: {other}")),
        }));
        let on_loss = failure.clone();
        handle.set_device_lost_callback(move |_, cause| match cause.is_empty() {
            true => on_loss.report("the GPU was lost"),
            false => on_loss.report(format_args!("the GPU was lost: {cause}")),
        });
        let limits = handle.limits();
        let storage = |words: usize| matrix::storage(&handle, 4 * words as u64);
        Ok(Self {
            description,
            // Kernels count cells in 32 bits.
            most_bytes: limits.max_buffer_size.min(limits.max_storage_buffer_binding_size).min(1 << 33),
            staged: storage(MOST_STAGED_WORDS),
            unread: storage(4),
            unwritten: storage(4),
            handle,
            queue,
            failure,
            pipelines: Pipelines::default(),
            recording: Mutex::default(),
            unfinished: Arc::default(),
        })
    }

    pub fn status(&self) -> Result<(), DeviceError> {
        self.failure.0.get().cloned().map_or(Ok(()), Err)
    }

    /// Gives the device up, as its driver does when it resets.
    pub fn disconnect(&self) {
        self.handle.destroy();
    }

    fn has_failed(&self) -> bool {
        self.failure.0.get().is_some()
    }
}

/// Locks state that is whole between any two statements, so that another thread's panic does not matter.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
