//! The product of plain matrices.

use std::cell::RefCell;

use rbm_core::kernels::LANES;
use rbm_core::{Cpu, Operand, Write, split_evenly};

use super::dense::{Dense, Target, add_dense};
use crate::storage::line::{Line, PANEL_LINES};
use crate::storage::matrix::Matrix;
use crate::storage::panels::{PANEL, Panel, Panels, grid, pack, panels_of};
use crate::storage::transpose::{transpose, transpose_panel};

thread_local! {
    static PACKED: RefCell<Vec<Line>> = RefCell::default();
}

pub(crate) fn matmul(
    cpu: &Cpu,
    destination: &mut Matrix,
    write: Write,
    scale: f32,
    left: Operand<Matrix>,
    right: Operand<Matrix>,
) {
    let kernels = cpu.kernels();
    let (rows, columns) = (destination.rows, destination.columns);
    let inner = if left.transposed { left.matrix.rows } else { left.matrix.columns };
    if write == Write::Replace {
        cpu.for_each_row(destination.padded_view_mut(), 1, |_, row| row.fill(0.0));
    }
    if inner == 0 || columns == 0 {
        return;
    }
    let dense = |first| Dense::new(left.matrix, left.transposed, first);
    let tasks = cpu.tasks_for(Cpu::cycles_of_product(rows, inner, columns));
    // Narrow matrices are panels as they are.
    if let Some(panel) = right.matrix.as_panel().filter(|_| columns <= PANEL && tasks == 1) {
        return PACKED.with_borrow_mut(|buffer| {
            let panel = match right.transposed {
                true => transpose(kernels.level(), [panel].into_iter(), [columns, inner], 0, buffer),
                false => panel,
            };
            add_dense(
                kernels.level(),
                &mut Target::Panel(destination.lines_mut().0, 0),
                (Write::Add, scale),
                0..rows,
                dense(0),
                panel,
            );
        });
    }
    // One row does not repay packing the other side.
    if rows == 1 && !right.transposed {
        let mut sums = destination.view_mut();
        let factors = left.matrix.view().rows().flatten();
        let add = |(factor, row)| kernels.add_scaled(sums.row_mut(0), Write::Add, scale * factor, row);
        return factors.zip(right.matrix.view().rows()).for_each(add);
    }
    let panels = right.transposed.then(|| Panels::new(right.matrix));
    let [row_ranges, column_ranges] = match rows >= columns {
        true => [split_evenly(rows, tasks, 1), split_evenly(columns.next_multiple_of(LANES), 1, 1)],
        false => grid(rows, 1, columns, tasks),
    };
    cpu.for_each(&mut destination.padded_view_mut().tiles(&row_ranges, &column_ranges), |tile| {
        PACKED.with_borrow_mut(|buffer| {
            for number in panels_of(&tile.columns) {
                let panel = match &panels {
                    Some(panels) => transpose_panel(kernels.level(), panels, number, buffer),
                    None => {
                        buffer.resize(buffer.len().max(inner * PANEL_LINES), Line::ZERO);
                        let length = pack(kernels.level(), buffer, right.matrix, number, 1.0);
                        Panel { lines: &buffer[..length], width: length / inner }
                    }
                };
                let target = &mut Target::Segments(&mut tile.segments, number * PANEL - tile.columns.start);
                add_dense(
                    kernels.level(),
                    target,
                    (Write::Add, scale),
                    0..tile.rows.len(),
                    dense(tile.rows.start),
                    panel,
                );
            }
        });
    });
}
