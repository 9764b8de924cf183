//! Loads the next batch a little at a time, while the arithmetic of this one goes on.
//!
//! Shuffled rows come from main memory, and a core can wait for only a few lines of it at once.

use std::cell::RefCell;
use std::ops::Range;

use fearless_simd::Level;

/// About as many as a core can wait for.
const LINES_AT_ONCE: usize = 14;
const LINE_BYTES: usize = 64;

thread_local! {
    /// The addresses that are wanted. They are only ever hints, so they need not stay valid.
    static WANTED: RefCell<Vec<Range<usize>>> = RefCell::default();
}

/// Replaces what this thread is to load.
pub(crate) fn want<'a>(pieces: impl Iterator<Item = &'a [u8]>) {
    WANTED.with_borrow_mut(|wanted| {
        wanted.clear();
        wanted.extend(pieces.map(|bytes| bytes.as_ptr().addr()..bytes.as_ptr().addr() + bytes.len()));
    });
}

/// Starts to load a few more lines.
pub(crate) fn some(level: Level) {
    WANTED.with_borrow_mut(|wanted| {
        let Some(piece) = wanted.last_mut() else { return };
        let lines = piece.start..piece.end.min(piece.start + LINES_AT_ONCE * LINE_BYTES);
        piece.start = lines.end;
        if piece.start == piece.end {
            wanted.pop();
        }
        lines.step_by(LINE_BYTES).for_each(|address| hint(level, address));
    });
}

/// Starts to load the line at any address, valid or not.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn hint(level: Level, address: usize) {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
    fearless_simd::kernel!(
        #[inline(always)]
        fn prefetch(_sse2: Sse2, address: usize) {
            _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(address));
        }
    );
    if let Some(sse2) = level.as_sse2() {
        prefetch(sse2, address);
    }
}

/// Stable Rust has the instruction only on x86.
#[cfg(not(target_arch = "x86_64"))]
fn hint(_: Level, _: usize) {}
