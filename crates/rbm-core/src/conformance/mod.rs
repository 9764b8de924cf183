//! The checks that every backend must pass. [`conformance_tests!`](crate::conformance_tests) runs them all.
//!
//! Each primitive is compared with a double-precision reference, and each fused step with the
//! provided one. They cover empty, single-row, odd and vector-tail shapes, extreme inputs, and
//! destinations full of NaN.

mod chains;
mod classes;
mod fixtures;
mod gather;
mod linear;
mod propagate;
mod rules;
mod units;
mod update;

pub use chains::{chains, rounding};
pub use classes::{class_gradient, class_scores};
pub use gather::{gather, wide_sparse};
pub use linear::{column_sums, combine, exchange, matmul, row_sums, storage};
pub use propagate::propagate;
pub use rules::apply;
pub use units::{activate, cumulant_gradients, energies, sample};
pub use update::{online, update, update_together};

/// Defines a test for each check of the [conformance suite](crate::conformance).
///
/// The argument gives the backends to check, such as one for each thread count:
/// `rbm_core::conformance_tests!([MyBackend::new()]);`
#[macro_export]
macro_rules! conformance_tests {
    ($backends:expr) => {
        $crate::conformance_tests!($backends;
            storage matmul combine column_sums row_sums exchange activate sample energies cumulant_gradients apply
            class_scores class_gradient gather propagate chains rounding update update_together online wide_sparse);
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
