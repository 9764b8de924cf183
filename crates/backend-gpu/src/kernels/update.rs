//! A matrix product, and a gradient with its step, each in one kernel.

use rbm_core::{Ascent, Parameter, Rule, Write};

use super::product::Product;
use super::trace::Trace;
use super::{Kernels, Term, assert_shape};
use crate::device::{Call, Matrix};

/// All that the source of a step depends on.
#[derive(Clone, Copy, Hash)]
struct Step {
    /// Whether the parameter has a velocity, a square and a mean.
    parts: [bool; 3],
    is_penalised: bool,
}

impl Step {
    /// Passes a parameter of some `shape`, and the coefficients of its rule.
    fn pass<'a>(call: &mut Call<'a>, shape: (usize, usize), parameter: Parameter<&'a mut Matrix>, rule: &Rule) -> Self {
        let parts = [&parameter.velocity, &parameter.square, &parameter.mean].map(Option::is_some);
        for (index, part) in parameter.into_iter().enumerate() {
            assert_shape(part, shape);
            call.term = index;
            call.writes("part_#", part);
        }
        call.term = 0;
        Ascent::new(rule).coefficients().map(|coefficient| {
            call.number("coefficient_#", coefficient);
            call.term += 1;
        });
        Self { parts, is_penalised: rule.has_penalties() }
    }

    /// The statements that take the quad at `row` and `column` up a `gradient`.
    fn statements(self, gradient: &str, rule: &Rule) -> String {
        let trace = Trace::new("vec4f");
        let [velocity, square, mean] = self.parts.map(|is_there| is_there.then_some(()));
        let mut parts = (0..).map(|index| trace.value(format!("part_{index}[at]")));
        let mut coefficients = (0..).map(|index| trace.value(format!("vec4f(arguments.coefficient_{index})")));
        let new = Ascent::step_by(
            &Ascent::new(rule).coefficients().map(|_| coefficients.next().expect("there is no last one")),
            self.is_penalised,
            Parameter { value: (), velocity, square, mean }.map(|()| parts.next().expect("there is no last one")),
            trace.value(gradient.into()),
        );
        let store = |(index, value)| format!("    part_{index}[at] = padded({value}, column);\n");
        let stores: String = new.into_iter().enumerate().map(store).collect();
        format!("    let at = quad_at(row, column, arguments.columns);\n{}{stores}", trace.statements())
    }
}

impl Kernels {
    /// The most factors that an update has arguments for.
    pub const MOST_FACTORS: usize = 8;

    pub fn matmul(&self, destination: &mut Matrix, write: Write, terms: &[Term]) {
        const FINISH: &str = "
            let at = quad_at(row, column, arguments.columns);
            var sum = product;
            if arguments.adds != 0 {
                sum += destination[at];
            }
            destination[at] = padded(sum, column);";
        let product = Product::plain(self.tiling, destination.shape(), terms, 4);
        let mut call = product.call();
        call.writes("destination", destination).flag("adds", write == Write::Add);
        let source = || product.source_with(FINISH);
        self.device.dispatch(("matmul", product.variant()), call, product.groups(), source);
    }

    /// Takes one step up the sum of `terms`, which is never stored.
    pub fn update(&self, parameter: Parameter<&mut Matrix>, terms: &[Term], rule: &Rule) {
        let product = Product::plain(self.tiling, parameter.value.shape(), terms, 4);
        let mut call = product.call();
        let step = Step::pass(&mut call, product.shape, parameter, rule);
        let source = || product.source_with(&step.statements("product", rule));
        self.device.dispatch(("update", product.variant(), step), call, product.groups(), source);
    }

    pub fn apply(&self, parameter: Parameter<&mut Matrix>, gradient: &Matrix, rule: &Rule) {
        let shape = gradient.shape();
        let mut call = Call::new(shape);
        call.reads("gradient", gradient);
        let step = Step::pass(&mut call, shape, parameter, rule);
        self.each_quad(("apply", step), call, shape, "", || step.statements("gradient[at]", rule));
    }
}
