//! Running out of memory is a failure like any other: one line, exit status 1, and no temporary file left.

#![expect(unsafe_code, reason = "only an allocator can see a failed allocation in stable Rust")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use indicatif::DecimalBytes;
use rbm::OutputFile;

use crate::printing::note;

struct ExitWhenFull;

#[global_allocator]
static ALLOCATOR: ExitWhenFull = ExitWhenFull;

// SAFETY: every call goes to the system's allocator unchanged, and `out_of_memory` never unwinds.
unsafe impl GlobalAlloc for ExitWhenFull {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        checked(unsafe { System.realloc(block, layout, new_size) }, new_size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}

fn checked(block: *mut u8, size: usize) -> *mut u8 {
    if block.is_null() { out_of_memory(size) } else { block }
}

/// Reports the failed allocation and ends the process. It is `extern "C"` so that a panic cannot unwind out of it.
#[cold]
extern "C" fn out_of_memory(size: usize) -> ! {
    static REPORTED: AtomicBool = AtomicBool::new(false);
    if REPORTED.swap(true, Relaxed) {
        // Threads tend to run out together. The first needs a moment to end the process.
        std::thread::sleep(Duration::from_secs(5));
    } else {
        note(format_args!("error: out of memory: cannot allocate another {}", DecimalBytes(size as u64)));
        OutputFile::abandon_all();
    }
    // Exit handlers are skipped, since they may allocate or wait for threads that are still at work.
    unsafe { libc::_exit(1) }
}
