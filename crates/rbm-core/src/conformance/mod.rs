//! The checks that every backend must pass. [`conformance_tests!`](crate::conformance_tests) runs them all.
//!
//! Each primitive is compared with a double-precision reference, and each fused step with the
//! provided one. They cover empty, single-row, odd and vector-tail shapes, extreme inputs, and
//! destinations full of NaN.

mod chains;
mod fixtures;
mod fused;
mod linear;
mod rules;
mod units;

pub use chains::chains;
pub use fused::{gather, online, propagate, update, update_together, wide_sparse};
pub use linear::{columns, elementwise, exchange, matmul, storage, sums};
pub use rules::apply;
pub use units::{activate, class_gradient, class_scores, energies, sample};

/// Defines a test for each check of the [conformance suite](crate::conformance).
///
/// The argument gives the backends to check, such as one for each thread count:
/// `rbm_core::conformance_tests!([MyBackend::new()]);`
#[macro_export]
macro_rules! conformance_tests {
    ($backends:expr) => {
        $crate::conformance_tests!($backends;
            storage matmul elementwise sums columns exchange activate sample energies apply class_scores class_gradient
            gather propagate chains update update_together online wide_sparse);
    };
    ($backends:expr; $($check:ident)*) => {$(
        #[test]
        fn $check() {
            for backend in $backends {
                $crate::conformance::$check(&backend);
            }
        }
    )*};
}
