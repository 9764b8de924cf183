//! Writes WGSL by running the arithmetic of rbm-core on names in place of numbers.

use std::cell::RefCell;
use std::fmt;
use std::ops::{Add, Div, Mul, Neg, Sub};

use rbm_core::Real;

/// The statements that some arithmetic has come to.
pub(super) struct Trace {
    /// The WGSL type of its values.
    kind: &'static str,
    expressions: RefCell<Vec<String>>,
}

/// A value of a [`Trace`], which prints as its name.
#[derive(Clone, Copy)]
pub(super) struct Traced<'a> {
    trace: &'a Trace,
    index: usize,
}

impl Trace {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, expressions: RefCell::default() }
    }

    /// Names a WGSL expression.
    pub fn value(&self, expression: String) -> Traced<'_> {
        let mut expressions = self.expressions.borrow_mut();
        expressions.push(expression);
        Traced { trace: self, index: expressions.len() - 1 }
    }

    /// A `let` for each value so far.
    pub fn statements(&self) -> String {
        let statement = |(index, expression)| format!("    let {} = {expression};\n", Traced { trace: self, index });
        self.expressions.borrow().iter().enumerate().map(statement).collect()
    }
}

impl fmt::Display for Traced<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "v{}", self.index)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $sign:literal),*) => {$(
        impl $operator for Traced<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.trace.value(format!("{self} {} {other}", $sign))
            }
        }
    )*};
}

operators!(Add add '+', Sub sub '-', Mul mul '*', Div div '/');

impl Neg for Traced<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.trace.value(format!("-{self}"))
    }
}

impl Real for Traced<'_> {
    type Mask = Self;

    fn constant(self, value: f32) -> Self {
        self.trace.value(format!("{}({value:e}f)", self.trace.kind))
    }

    fn mul_add(self, factor: Self, term: Self) -> Self {
        self.trace.value(format!("fma({self}, {factor}, {term})"))
    }

    /// Drivers may assume that no number is infinite.
    fn exp(self) -> Self {
        self.trace.value(format!("exp({})", self.min(self.constant(60.0))))
    }

    fn ln(self) -> Self {
        self.trace.value(format!("log({self})"))
    }

    fn sqrt(self) -> Self {
        self.trace.value(format!("sqrt({self})"))
    }

    fn abs(self) -> Self {
        self.trace.value(format!("abs({self})"))
    }

    fn max(self, other: Self) -> Self {
        self.trace.value(format!("max({self}, {other})"))
    }

    fn min(self, other: Self) -> Self {
        self.trace.value(format!("min({self}, {other})"))
    }

    fn less(self, other: Self) -> Self {
        self.trace.value(format!("{self} < {other}"))
    }

    fn select(mask: Self, chosen: Self, otherwise: Self) -> Self {
        mask.trace.value(format!("select({otherwise}, {chosen}, {mask})"))
    }
}
