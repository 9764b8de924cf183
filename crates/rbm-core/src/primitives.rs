//! The provided primitives of [`Backend`]: the shared kernels, spread over its threads.
//!
//! A sum over rows is divided by columns, and a sum over columns by rows, so the order of additions
//! is the same at any thread count.

use std::ops::Range;

use crate::kernels::{ClassOdds, Conversion, Kernels, LANES};
use crate::{Backend, Classes, Draw, Layer, Parameter, Rule, Scaling, Tile, View, ViewMut, Write, split_evenly};

pub(crate) fn map_rows<B: Backend>(
    backend: &B,
    matrix: &mut B::Matrix,
    cycles_per_vector: usize,
    job: impl Fn(Kernels, usize, &mut [f32]) + Sync,
) {
    map_bands(backend, matrix, cycles_per_vector, |kernels, top, band| {
        band.rows_mut().zip(top..).for_each(|(row, index)| job(kernels, index, row))
    });
}

/// The same for bands of rows, each with the index of its first.
fn map_bands<B: Backend>(
    backend: &B,
    matrix: &mut B::Matrix,
    cycles_per_vector: usize,
    job: impl Fn(Kernels, usize, ViewMut) + Sync,
) {
    let cpu = backend.cpu();
    backend.write(matrix, |view| {
        let (rows, columns) = view.shape();
        cpu.for_each_band(view, rows * columns.div_ceil(LANES) * cycles_per_vector, |top, band| {
            job(cpu.kernels(), top, band)
        })
    });
}

pub(crate) fn convert<B: Backend>(backend: &B, matrix: &mut B::Matrix, layer: &Layer, conversion: Conversion) {
    map_bands(backend, matrix, 8, |kernels, top, band| {
        let (count, mut rows) = (band.shape().0, band.padded_rows());
        for first in (0..count).step_by(LANES) {
            let mut group: [&mut [f32]; LANES] = std::array::from_fn(|_| rows.next().unwrap_or_default());
            let conversion = Conversion { draw: conversion.draw.map(|draw| draw.below(top + first)), ..conversion };
            kernels.convert(&mut group[..LANES.min(count - first)], layer, 0..layer.width(), conversion);
        }
    });
}

pub(crate) fn add_scaled<B: Backend>(
    backend: &B,
    destination: &mut B::Matrix,
    write: Write,
    scale: f32,
    source: &B::Matrix,
) {
    backend.read(source, |source| {
        map_bands(backend, destination, 2, |kernels, top, band| {
            kernels.add_scaled_rows(band, write, scale, source, top)
        });
    });
}

pub(crate) fn add_row_totals<B: Backend>(
    backend: &B,
    destination: &mut B::Matrix,
    source: &B::Matrix,
    cycles_per_vector: usize,
    total: impl Fn(Kernels, &[f32]) -> f32 + Sync,
) {
    backend.read(source, |source| {
        let cycles_per_row = source.shape().1.div_ceil(LANES) * cycles_per_vector;
        map_rows(backend, destination, cycles_per_row, |kernels, index, row| {
            row[0] += total(kernels, source.row(index))
        });
    });
}

/// Runs `job` on pieces of a one-row `destination` that sums `rows` rows.
fn for_each_piece<B: Backend>(
    backend: &B,
    destination: &mut B::Matrix,
    rows: usize,
    job: impl Fn(Kernels, usize, &mut [f32]) + Sync,
) {
    let cpu = backend.cpu();
    backend.write(destination, |mut view| {
        let columns = view.shape().1;
        match cpu.tasks_for(16 * rows * columns.div_ceil(LANES)) {
            1 => job(cpu.kernels(), 0, view.row_mut(0)),
            tasks => cpu
                .for_each(&mut strips(view, tasks), |strip| job(cpu.kernels(), strip.columns.start, strip.segments[0])),
        }
    });
}

/// Cuts a matrix into strips of whole columns.
fn strips(view: ViewMut, count: usize) -> Vec<Tile> {
    let (rows, columns) = view.shape();
    view.tiles(&[Range { start: 0, end: rows }], &split_evenly(columns, count, 4 * LANES))
}

pub(crate) fn column_sums<B: Backend>(
    backend: &B,
    destination: &mut B::Matrix,
    write: Write,
    scale: f32,
    source: &B::Matrix,
) {
    backend.read(source, |source| {
        for_each_piece(backend, destination, source.shape().0, |kernels, first, sums| {
            kernels.column_sums(sums, write, scale, source, first);
        });
    });
}

/// Lets `add` add what it makes of two matrices to each piece of a one-row `destination`, given its first column.
pub(crate) fn add_column_totals<B: Backend>(
    backend: &B,
    destination: &mut B::Matrix,
    a: &B::Matrix,
    b: &B::Matrix,
    add: impl Fn(Kernels, &mut [f32], View, View, usize) + Sync,
) {
    backend.read(a, |a| {
        backend.read(b, |b| {
            for_each_piece(backend, destination, a.shape().0, |kernels, first, sums| add(kernels, sums, a, b, first));
        });
    });
}

pub(crate) fn shrink_columns<B: Backend>(backend: &B, matrix: &mut B::Matrix, logarithms: &B::Matrix) {
    let mut scaling = Scaling { offsets: Vec::new(), factors: backend.download(logarithms) };
    backend.cpu().kernels().exp_of_negative(&mut scaling.factors);
    map_rows(backend, matrix, 2, |kernels, _, row| kernels.rescale(row, &scaling, 0));
}

pub(crate) fn exchange<B: Backend>(
    backend: &B,
    a: &mut B::Matrix,
    b: &mut B::Matrix,
    log_odds: &B::Matrix,
    draw: Draw,
) {
    backend.read(log_odds, |log_odds| {
        backend.write(a, |a| {
            backend.write(b, |b| {
                for (row, (a, b)) in a.rows_mut().zip(b.rows_mut()).enumerate() {
                    if draw.row(row).uniform(0) < log_odds.row(row)[0].exp() {
                        a.swap_with_slice(b);
                    }
                }
            });
        });
    });
}

fn write_optional<B: Backend>(backend: &B, matrix: Option<&mut B::Matrix>, writer: impl FnOnce(Option<ViewMut>)) {
    match matrix {
        Some(matrix) => backend.write(matrix, |view| writer(Some(view))),
        None => writer(None),
    }
}

/// Lends all the parts of a parameter at once.
fn write_parameter<B: Backend>(
    backend: &B,
    parameter: Parameter<&mut B::Matrix>,
    writer: impl FnOnce(Parameter<ViewMut>),
) {
    backend.write(parameter.value, |value| {
        write_optional(backend, parameter.velocity, |velocity| {
            write_optional(backend, parameter.square, |square| {
                write_optional(backend, parameter.mean, |mean| writer(Parameter { value, velocity, square, mean }));
            });
        });
    });
}

pub(crate) fn apply<B: Backend>(backend: &B, parameter: Parameter<&mut B::Matrix>, gradient: &B::Matrix, rule: &Rule) {
    let cpu = backend.cpu();
    let step = cpu.kernels().step(rule);
    backend.read(gradient, |gradient| {
        let (rows, columns) = gradient.shape();
        let ranges = split_evenly(rows, cpu.tasks_for(4 * rows * columns.div_ceil(LANES)), 1);
        write_parameter(backend, parameter, |views| {
            let mut bands = views.map(|view| view.bands(&ranges));
            let next = |rows| (rows, bands.as_mut().map(|band| band.next().expect("a band for each range")));
            let mut tasks: Vec<_> = ranges.iter().map(next).collect();
            cpu.for_each(&mut tasks, |(rows, band)| {
                // Rows with no gap between them go in one sweep, which narrow ones need.
                if let Some(gradient) = gradient.contiguous(rows.clone()) {
                    return step.apply(
                        band.as_mut().map(|view| view.reborrow().into_contiguous().expect("one layout")),
                        gradient,
                    );
                }
                for (index, row) in rows.clone().enumerate() {
                    step.apply(band.as_mut().map(|view| view.row_mut(index)), gradient.row(row));
                }
            });
        });
    });
}

pub(crate) fn class_scores<B: Backend>(
    backend: &B,
    scores: &mut B::Matrix,
    classes: Classes<B::Matrix>,
    bias: &B::Matrix,
) {
    let cpu = backend.cpu();
    backend.read(classes.inputs, |inputs| {
        backend.read(classes.weights, |weights| {
            let (rows, hidden) = inputs.shape();
            let odds = ClassOdds::new(cpu.kernels(), weights, 0..hidden, rows);
            let cycles = rows * hidden.div_ceil(LANES) * (10 + 3 * weights.shape().0);
            backend.write(scores, |scores| {
                cpu.for_each_band(scores, cycles, |first, band| odds.scores(band, inputs, first))
            });
        });
    });
    backend.add_scaled(scores, Write::Add, 1.0, bias);
}

pub(crate) fn class_gradient<B: Backend>(
    backend: &B,
    by_row: &mut B::Matrix,
    by_class: &mut B::Matrix,
    classes: Classes<B::Matrix>,
    coefficients: &B::Matrix,
) {
    let cpu = backend.cpu();
    let (rows, hidden) = backend.shape(classes.inputs);
    let tasks = cpu.tasks_for(rows * hidden.div_ceil(LANES) * (10 + 4 * backend.shape(classes.weights).0));
    backend.write(by_row, |by_row| {
        backend.write(by_class, |by_class| {
            let mut tasks: Vec<_> = strips(by_row, tasks).into_iter().zip(strips(by_class, tasks)).collect();
            backend.read(classes.inputs, |inputs| {
                backend.read(classes.weights, |weights| {
                    backend.read(coefficients, |coefficients| {
                        cpu.for_each(&mut tasks, |(by_row, by_class)| {
                            let odds = ClassOdds::new(cpu.kernels(), weights, by_row.columns.clone(), rows);
                            odds.gradient(&mut by_row.segments, &mut by_class.segments, inputs, coefficients);
                        });
                    });
                });
            });
        });
    });
}
