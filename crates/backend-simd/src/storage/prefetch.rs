//! Loads the next batch a little at a time, while the arithmetic of this one goes on.
//!
//! Shuffled rows come from main memory, and a core can wait for only a few lines of it at once.

use std::cell::RefCell;

use fearless_simd::{Level, Simd};

const LINE_BYTES: usize = 64;
/// The most lines to prefetch. Any more would leave the cache again before they are read.
const MOST_LINES: usize = 1 << 14;

/// The addresses that a thread has yet to load. They are only ever hints, so they need not stay valid.
#[derive(Default)]
pub(crate) struct Ahead(Vec<usize>);

thread_local! {
    static AHEAD: RefCell<Ahead> = RefCell::default();
}

/// Replaces what this thread is to load.
pub(crate) fn want<'a>(level: Level, pieces: impl Iterator<Item = &'a [u8]>) {
    along(|Ahead(lines)| {
        lines.clear();
        for bytes in pieces {
            let start = bytes.as_ptr().addr();
            let count = (start % LINE_BYTES + bytes.len()).div_ceil(LINE_BYTES).min(MOST_LINES - lines.len());
            // A hint waits for its page's translation, and only neighbouring hints wait together.
            [start, start + bytes.len().saturating_sub(1)].into_iter().for_each(|address| hint(level, address, false));
            lines.extend((0..count).rev().map(|line| start + line * LINE_BYTES));
        }
    });
}

/// Lends this thread's addresses to a loop.
pub(crate) fn along(job: impl FnOnce(&mut Ahead)) {
    AHEAD.with_borrow_mut(job);
}

impl Ahead {
    /// Starts to load so many more lines.
    #[inline(always)]
    pub(crate) fn load<S: Simd>(&mut self, simd: S, lines: usize) {
        for _ in 0..lines {
            let Some(address) = self.0.pop() else { return };
            hint(simd.level(), address, false);
        }
    }
}

/// Starts to load so many lines from any address into the nearest cache.
#[inline(always)]
pub(crate) fn near<S: Simd>(simd: S, address: usize, count: usize) {
    (0..count).for_each(
        #[inline(always)]
        |line| hint(simd.level(), address + line * LINE_BYTES, true),
    );
}

/// Starts to load the line at any address, valid or not.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn hint(level: Level, address: usize, nearest: bool) {
    use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
    fearless_simd::kernel!(
        #[inline(always)]
        fn prefetch(_sse2: Sse2, address: usize, nearest: bool) {
            let line = std::ptr::without_provenance(address);
            if nearest { _mm_prefetch::<_MM_HINT_T0>(line) } else { _mm_prefetch::<_MM_HINT_T1>(line) }
        }
    );
    if let Some(sse2) = level.as_sse2() {
        prefetch(sse2, address, nearest);
    }
}

/// Does nothing, since stable Rust has a prefetch instruction only on x86.
#[cfg(not(target_arch = "x86_64"))]
fn hint(_: Level, _: usize, _: bool) {}
