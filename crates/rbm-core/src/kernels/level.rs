//! The choice of vector instructions.

use std::sync::LazyLock;

use fearless_simd::Level;

/// The number of values in a vector. Narrower instruction sets use several registers for one.
pub const LANES: usize = 16;

/// The kernels for one instruction set.
#[derive(Clone, Copy, Debug)]
pub struct Kernels(pub(super) Level);

impl Kernels {
    /// The widest instruction set of this processor, or no wider than the environment variable
    /// `RBM_VECTORS` says: `avx2`, `sse4_2` or `sse2`.
    pub fn widest() -> Self {
        static CHOSEN: LazyLock<Kernels> = LazyLock::new(|| {
            let wanted = std::env::var("RBM_VECTORS").map(|name| format!("{name}("));
            let named = |kernels: &Kernels| {
                wanted.as_ref().is_ok_and(|name| format!("{:?}", kernels.0).to_lowercase().starts_with(name))
            };
            Kernels::available().into_iter().find(named).unwrap_or(Kernels(Level::new()))
        });
        *CHOSEN
    }

    /// Every instruction set of this processor, widest first.
    pub fn available() -> Vec<Self> {
        let widest = Level::new();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        let levels = [
            widest.as_avx512().map(Level::Avx512),
            widest.as_avx2().map(Level::Avx2),
            widest.as_sse4_2().map(Level::Sse4_2),
            widest.as_sse2().map(Level::Sse2),
        ];
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
        let levels = [Some(widest)];
        levels.into_iter().flatten().map(Self).collect()
    }

    /// The instruction set, for a backend's own kernels to dispatch on.
    #[inline]
    pub fn level(self) -> Level {
        self.0
    }
}
