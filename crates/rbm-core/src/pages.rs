//! Room for many values. Touching it one small page at a time would take as long as computing them.

/// An empty vector with room for `count` values, on huge pages where the system has them.
pub fn with_room<T>(count: usize) -> Vec<T> {
    advised(Vec::with_capacity(count))
}

/// `count` default values. Zeros are left for the threads that write over them to touch.
pub fn defaults<T: Clone + Default>(count: usize) -> Vec<T> {
    advised(vec![T::default(); count])
}

fn advised<T>(values: Vec<T>) -> Vec<T> {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let start = values.as_ptr().cast::<u8>();
        let bytes = values.capacity() * size_of::<T>();
        let skipped = start.align_offset(HUGE_PAGE);
        if let length @ 1.. = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE {
            #[expect(unsafe_code, reason = "std has no `madvise`; this advice changes no contents, and may be refused")]
            unsafe {
                libc::madvise(start.wrapping_add(skipped).cast_mut().cast(), length, libc::MADV_HUGEPAGE);
            }
        }
    }
    values
}
