//! Kernels with a thread for each quad of their result.

use std::hash::Hash;

use rbm_core::{Combine, Draw};

use super::{Kernels, THREADS, assert_shape, has_rows, pass_draw, wgsl};
use crate::device::{Call, Contents, Matrix};

impl Kernels {
    /// Runs `statements` on the quad at each `row` and `column` of a result. They may call the functions of a `library`.
    pub(super) fn each_quad(
        &self,
        variant: impl Hash,
        call: Call,
        (rows, columns): (usize, usize),
        library: &str,
        statements: impl FnOnce() -> String,
    ) {
        let source = || {
            let start = [wgsl!("common"), wgsl!("each_quad"), library].concat();
            format!("{start}fn finish(row: u32, column: u32) {{\n{}\n}}\n", statements())
        };
        self.device.dispatch(variant, call, (rows * columns.div_ceil(4)).div_ceil(THREADS), source);
    }

    pub fn combine(&self, destination: &mut Matrix, operation: Combine, source: &Matrix) {
        let (result, scale) = match operation {
            Combine::Replace(scale) => ("arguments.scale * other", scale),
            Combine::Add(scale) => ("destination[at] + arguments.scale * other", scale),
            Combine::Clamp => ("clamped(destination[at], other)", 1.0),
            Combine::Maximum => ("max(destination[at], other)", 1.0),
            Combine::Minimum => ("min(destination[at], other)", 1.0),
            Combine::TimesSign => ("sign(destination[at]) * other", 1.0),
            Combine::Times(scale) => ("destination[at] * other * arguments.scale", scale),
            Combine::TimesSlope(kept) => ("destination[at] * other * (1.0 - arguments.scale * other)", kept),
            Combine::DivideByExp => ("destination[at] * exp(-other)", 1.0),
        };
        let shape = destination.shape();
        let mut call = Call::new(shape);
        call.writes("destination", destination).reads("source", source);
        call.flag("has_source_rows", has_rows(source, shape)).number("scale", scale);
        self.each_quad(("combine", result), call, shape, "", || {
            format!(
                "let at = quad_at(row, column, arguments.columns);
                let other = source[quad_at(row * arguments.has_source_rows, column, arguments.columns)];
                destination[at] = padded({result}, column);"
            )
        });
    }

    pub fn exchange(&self, a: &mut Matrix, b: &mut Matrix, log_acceptance: &Matrix, draw: Draw) {
        const STATEMENTS: &str = "
            if uniform_number(row_key(row), 0) < exp(clamp(log_acceptance[cell_at(row, 0, 1)], -200, 1)) {
                let at = quad_at(row, column, arguments.columns);
                let kept = a[at];
                a[at] = b[at];
                b[at] = kept;
            }";
        let shape = a.shape();
        assert_shape(b, shape);
        assert_shape(log_acceptance, (shape.0, 1));
        let contents = a.contents.min(b.contents).min(Contents::Bits);
        let mut call = Call::new(shape);
        call.writes("a", &mut *a).writes("b", &mut *b).reads_cells("log_acceptance", log_acceptance);
        pass_draw(&mut call, Some(draw));
        self.each_quad("exchange", call, shape, wgsl!("random"), || STATEMENTS.into());
        (a.contents, b.contents) = (contents, contents);
    }
}
