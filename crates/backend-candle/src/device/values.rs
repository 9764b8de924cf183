//! The arithmetic of the update rules, on whole tensors.

use candle_core::Tensor;
use rbm_core::Values;

use super::done;

#[derive(Clone)]
pub(super) struct Whole(pub Tensor);

impl Values for Whole {
    fn times(self, factor: f32) -> Self {
        if factor == 1.0 { self } else { Self(done(self.0 * f64::from(factor))) }
    }

    fn plus(self, term: f32) -> Self {
        if term == 0.0 { self } else { Self(done(self.0 + f64::from(term))) }
    }

    fn plus_times(self, factor: f32, other: Self) -> Self {
        if factor == 0.0 { self } else { Self(done(self.0 + other.times(factor).0)) }
    }

    fn over(self, divisor: Self) -> Self {
        Self(done(self.0 / divisor.0))
    }

    fn squared(self) -> Self {
        Self(done(self.0.sqr()))
    }

    fn root(self) -> Self {
        Self(done(self.0.sqrt()))
    }

    fn signs(self) -> Self {
        Self(done(self.0.sign()))
    }

    fn flushed(self) -> Self {
        self
    }
}
