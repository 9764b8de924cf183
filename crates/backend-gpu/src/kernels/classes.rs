//! Class scores and their gradient, with no rows × classes × hidden temporary.
//!
//! In each kernel `a_0` is the inputs, `b_0` the classes' weights, and `c_0` the bias or the coefficients.

use rbm_core::{ClassSums, Classes, Write};

use super::sums::{Lanes, Summand};
use super::{Kernels, assert_shape};
use crate::device::Matrix;

const SCORE: &str = "
    let input = a_0[cell_at(row, index, arguments.width_0)] + b_0[cell_at(column, index, arguments.width_0)];
    sum += unit_cumulant(unit_type_0(index), parameters_0(index), input);";

const BIAS: &str = "sum += a_#[column];";

const BY_ROW: &str = "
    let input = a_0[cell_at(row, column, arguments.width_0)] + b_0[cell_at(index, column, arguments.width_0)];
    sum += c_0[cell_at(row, index, arguments.items_0)] * unit_mean(unit_type_0(column), parameters_0(column), input);";

const BY_CLASS: &str = "
    let input = a_0[cell_at(index, column, arguments.width_0)] + b_0[cell_at(row, column, arguments.width_0)];
    sum += c_0[cell_at(index, row, arguments.rows)] * unit_mean(unit_type_0(column), parameters_0(column), input);";

const POTENTIAL: &str = "
    let own = column % arguments.width_0;
    for (var category = 0u; category < arguments.extent_0; category++) {
        let input = a_0[cell_at(index, own, arguments.width_0)] + b_0[cell_at(category, own, arguments.width_0)];
        let slopes = unit_cumulant_gradient(unit_type_0(own), parameters_0(own), input);
        sum += c_0[cell_at(index, category, arguments.extent_0)] * slopes[column / arguments.width_0];
    }";

fn summand<'a>(
    item: &'static str,
    items: usize,
    classes: &Classes<'a, Matrix>,
    coefficients: Option<&'a Matrix>,
) -> Summand<'a> {
    assert_shape(classes.weights, (classes.weights.rows, classes.inputs.columns));
    Summand {
        matrices: [Some(classes.inputs), Some(classes.weights), coefficients],
        units: Some(classes.units),
        extent: classes.weights.rows,
        ..Summand::new(1.0, item, items, classes.inputs)
    }
}

impl Kernels {
    pub fn class_scores(&self, scores: &mut Matrix, classes: Classes<Matrix>, bias: &Matrix) {
        assert_shape(scores, (classes.inputs.rows, classes.weights.rows));
        assert_shape(bias, (1, scores.columns));
        let summands = [summand(SCORE, classes.inputs.columns, &classes, None), Summand::new(1.0, BIAS, 1, bias)];
        self.sums(scores, Write::Replace, Lanes::AlongRows, &summands);
    }

    pub fn class_gradient(&self, sums: ClassSums<Matrix>, classes: Classes<Matrix>, coefficients: &Matrix) {
        let (rows, hidden) = classes.inputs.shape();
        let count = classes.weights.rows;
        assert_shape(coefficients, (rows, count));
        let write = |destination: &mut Matrix, shape, lanes, item, items| {
            assert_shape(destination, shape);
            self.sums(destination, Write::Replace, lanes, &[summand(item, items, &classes, Some(coefficients))]);
        };
        write(sums.by_row, (rows, hidden), Lanes::One, BY_ROW, count);
        write(sums.by_class, (count, hidden), Lanes::DownColumns, BY_CLASS, rows);
        if let Some(potential) = sums.potential {
            write(potential, (1, classes.units.layer.parameters() * hidden), Lanes::DownColumns, POTENTIAL, rows);
        }
    }
}
