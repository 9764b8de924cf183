//! The types of unit, each in a module of its own.
//!
//! A unit with the potential U(h) and the input I, bias included, has p(h) ∝ exp(I h − U(h)). Its cumulant
//! generating function is Γ(I) = log ∫ exp(I h − U(h)) dh, its mean Γ′(I) and its variance Γ″(I).
//!
//! Each type but the categorical is a [`Distribution`] of one number, written in [`Real`](crate::Real) arithmetic, so
//! that it runs in vector registers, in tensors and in GPU kernels alike. A categorical unit spans several columns,
//! and is a kernel of each backend.

mod binary;
mod distribution;
mod drelu;
mod gaussian;
mod relu;
mod truncated_normal;

use serde::{Deserialize, Serialize};

pub use binary::Binary;
pub use distribution::{Distribution, MAX_PARAMETERS, Parameters, Support};
pub use drelu::DRelu;
pub use gaussian::Gaussian;
pub use relu::Relu;

/// A type of unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    /// 0 or 1: see [`Binary`].
    Binary,
    /// A real number: see [`Gaussian`].
    Gaussian,
    /// One-hot over the columns of its block, with mean softmax(I).
    Categorical,
    /// A positive number: see [`Relu`].
    Relu,
    /// A real number with a potential of its own on each side of zero: see [`DRelu`].
    DRelu,
}

/// Matches on a [`Unit`], and names its [`Distribution`] in an expression that is compiled for each type.
///
/// ```
/// use rbm_core::unit::Distribution;
///
/// let unit = rbm_core::Unit::Binary;
/// let mean = rbm_core::by_unit!(unit, D => D::mean([0.0; 3], 0.0), Categorical => 1.0);
/// assert_eq!(mean, 0.5);
/// ```
#[macro_export]
macro_rules! by_unit {
    ($unit:expr, $name:ident => $elementwise:expr, Categorical => $categorical:expr) => {
        $crate::by_unit!($unit, $name => $elementwise, $categorical; Binary Gaussian Relu DRelu)
    };
    ($unit:expr, $name:ident => $elementwise:expr, $categorical:expr; $($kind:ident)*) => {
        match $unit {
            $($crate::Unit::$kind => {
                use $crate::unit::$kind as $name;
                $elementwise
            })*
            $crate::Unit::Categorical => $categorical,
        }
    };
}

impl Unit {
    /// The values that it takes.
    pub fn support(self) -> Support {
        by_unit!(self, D => D::SUPPORT, Categorical => Support::OneHot)
    }

    /// The number of its potential's parameters.
    pub fn parameters(self) -> usize {
        by_unit!(self, D => D::PARAMETERS, Categorical => 0)
    }

    /// The input that gives it about this `mean` of so many `rows`, when its parameters are zero.
    pub fn input_for_mean(self, mean: f32, rows: f32) -> f32 {
        use binary::log_count;
        by_unit!(self, D => D::input_for_mean(mean, rows), Categorical => log_count(mean, rows) - log_count(1.0, rows))
    }
}
