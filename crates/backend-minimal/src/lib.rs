//! The smallest backend: its own storage, and the four required methods.

use rbm_core::{Backend, Operand, View, ViewMut, Write};

/// A backend of plain loops.
#[derive(Debug)]
pub struct Minimal;

/// Values, row after row.
#[derive(Debug)]
pub struct Grid {
    rows: usize,
    columns: usize,
    values: Vec<f32>,
}

impl Backend for Minimal {
    type Matrix = Grid;
    type Weights = Grid;
    type States = Grid;

    fn zeros(&self, rows: usize, columns: usize) -> Grid {
        Grid { rows, columns, values: vec![0.0; rows * columns] }
    }

    fn read<R>(&self, grid: &Grid, reader: impl FnOnce(View) -> R) -> R {
        reader(View::new(&grid.values, grid.rows, grid.columns))
    }

    fn write<R>(&self, grid: &mut Grid, writer: impl FnOnce(ViewMut) -> R) -> R {
        writer(ViewMut::new(&mut grid.values, grid.rows, grid.columns))
    }

    fn matmul(&self, destination: &mut Grid, write: Write, scale: f32, left: Operand<Grid>, right: Operand<Grid>) {
        let inner = if left.transposed { left.matrix.rows } else { left.matrix.columns };
        for (at, value) in destination.values.iter_mut().enumerate() {
            let (row, column) = (at / destination.columns, at % destination.columns);
            let sum: f32 = (0..inner).map(|k| entry(&left, row, k) * entry(&right, k, column)).sum();
            *value = scale * sum + if write == Write::Add { *value } else { 0.0 };
        }
    }
}

fn entry(operand: &Operand<Grid>, row: usize, column: usize) -> f32 {
    let (row, column) = if operand.transposed { (column, row) } else { (row, column) };
    operand.matrix.values[row * operand.matrix.columns + column]
}
