use crate::real::Real;

/// The most parameters that a unit's potential has.
pub const MAX_PARAMETERS: usize = 3;

/// The parameters of a unit's potential, followed by zeros. They are unconstrained, and all zeros is the standard unit.
pub type Parameters<R> = [R; MAX_PARAMETERS];

/// The values that a type of unit takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    /// 0 and 1.
    Bits,
    /// One 1 among the zeros of its block.
    OneHot,
    /// Real numbers, without a bound on at least one side.
    Unbounded,
}

/// A type of unit whose state is one number.
///
/// Every function is a pure expression, so a loop over inputs computes what depends on the parameters only once.
pub trait Distribution {
    /// The values that it takes.
    const SUPPORT: Support;
    /// The number of its potential's parameters.
    const PARAMETERS: usize;

    /// The potential U(h).
    fn potential<R: Real>(parameters: Parameters<R>, state: R) -> R;

    /// The cumulant generating function Γ(I).
    fn cumulant<R: Real>(parameters: Parameters<R>, input: R) -> R;

    /// Γ′(I).
    fn mean<R: Real>(parameters: Parameters<R>, input: R) -> R;

    /// Γ″(I).
    fn variance<R: Real>(parameters: Parameters<R>, input: R) -> R;

    /// The derivative of Γ(I) by each parameter.
    fn cumulant_gradient<R: Real>(parameters: Parameters<R>, input: R) -> Parameters<R>;

    /// A state, given the input. `uniform` gives the cell's random numbers 0 and 1, which are multiples of 2⁻²⁴ below 1.
    fn draw<R: Real>(parameters: Parameters<R>, input: R, uniform: impl Fn(usize) -> R) -> R;

    /// The parameters of the unit h / s, whose input is s times that of h.
    fn rescaled(parameters: Parameters<f32>, log_s: f32) -> Parameters<f32>;

    /// The parameters of the potential β U(h). Unless a unit says otherwise, its potential is a square.
    fn times(parameters: Parameters<f32>, beta: f32) -> Parameters<f32> {
        Self::rescaled(parameters, 0.5 * beta.ln())
    }

    /// The input that gives the standard unit about this `mean` of so many `rows`.
    fn input_for_mean(mean: f32, rows: f32) -> f32;
}
