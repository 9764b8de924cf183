//! The provided primitives of a backend: the shared kernels, spread over its threads.
//!
//! A sum over rows is divided by columns, and a sum over columns by rows, so the order of additions
//! is the same at any thread count.

use std::ops::Range;

use crate::kernels::{ClassKernel, Conversion, Kernels, LANES};
use crate::{
    ClassSums, Classes, ColumnTerm, Combine, Cpu, Draw, Layer, Parameter, RowTerm, Rows, Rule, Tile, Units, View,
    ViewMut, Write, split_evenly,
};

/// What the primitives need of a backend: its matrices as slices, and its threads.
pub(crate) trait Host: Sized {
    type Stored;

    fn lend<R>(&self, matrix: &Self::Stored, reader: impl FnOnce(View) -> R) -> R;
    fn lend_mut<R>(&self, matrix: &mut Self::Stored, writer: impl FnOnce(ViewMut) -> R) -> R;
    fn threads(&self) -> &Cpu;
}

/// About how many cycles a vector of these units takes to convert, or to sum the Γ of.
fn cycles_per_vector(layer: &Layer) -> usize {
    if layer.parameters() > 0 { 30 } else { 8 }
}

fn lend_units<H: Host, R>(host: &H, units: Units<H::Stored>, reader: impl FnOnce(Units<[f32]>) -> R) -> R {
    match units.potential {
        Some(potential) => {
            host.lend(potential, |view| reader(Units { layer: units.layer, potential: Some(view.row(0)) }))
        }
        None => reader(units.layer.into()),
    }
}

fn lend_both<H: Host, R>(host: &H, a: &H::Stored, b: &H::Stored, reader: impl FnOnce(View, View) -> R) -> R {
    host.lend(a, |a| host.lend(b, |b| reader(a, b)))
}

fn lend_optional<H: Host>(host: &H, matrix: Option<&mut H::Stored>, writer: impl FnOnce(Option<ViewMut>)) {
    match matrix {
        Some(matrix) => host.lend_mut(matrix, |view| writer(Some(view))),
        None => writer(None),
    }
}

/// Runs `job` on bands of rows, each with the index of its first.
fn map_bands<H: Host>(
    host: &H,
    matrix: &mut H::Stored,
    cycles_per_vector: usize,
    job: impl Fn(Kernels, usize, ViewMut) + Sync,
) {
    let cpu = host.threads();
    host.lend_mut(matrix, |view| {
        let (rows, columns) = view.shape();
        let cycles = rows * columns.div_ceil(LANES) * cycles_per_vector;
        cpu.for_each_band(view, cycles, |top, band| job(cpu.kernels(), top, band))
    });
}

/// Runs `job` on every row, with its index.
fn map_rows<H: Host>(
    host: &H,
    matrix: &mut H::Stored,
    cycles_per_vector: usize,
    job: impl Fn(Kernels, usize, &mut [f32]) + Sync,
) {
    map_bands(host, matrix, cycles_per_vector, |kernels, top, band| {
        band.rows_mut().zip(top..).for_each(|(row, index)| job(kernels, index, row))
    });
}

/// Cuts a matrix into strips of whole columns.
fn strips(view: ViewMut, count: usize) -> Vec<Tile> {
    let (rows, columns) = view.shape();
    view.tiles(&[Range { start: 0, end: rows }], &split_evenly(columns, count, 4 * LANES))
}

/// A row that is laid out as [`Units::potential`] is, as a row for each parameter.
fn by_parameter<'a>(row: ViewMut<'a>, layer: &Layer) -> ViewMut<'a> {
    ViewMut::new(row.rows_mut().next().unwrap_or_default(), layer.parameters(), layer.width())
}

pub(crate) fn gather<H: Host>(host: &H, batch: &mut H::Stored, Rows { data, numbers, .. }: Rows<H::Stored>) {
    map_rows(host, batch, 10, |kernels, index, states| data.expand(kernels, numbers[index], states));
}

pub(crate) fn combine<H: Host>(host: &H, destination: &mut H::Stored, operation: Combine, source: &H::Stored) {
    host.lend(source, |source| {
        map_bands(host, destination, 2, |kernels, top, band| kernels.combine(band, operation, source, top));
    });
}

pub(crate) fn sigmoid<H: Host>(host: &H, matrix: &mut H::Stored) {
    map_rows(host, matrix, 8, |kernels, _, row| kernels.sigmoid(row));
}

pub(crate) fn convert<H: Host>(host: &H, matrix: &mut H::Stored, units: Units<H::Stored>, conversion: Conversion) {
    lend_units(host, units, |units| {
        map_bands(host, matrix, cycles_per_vector(units.layer), |kernels, top, band| {
            let count = band.shape().0;
            let mut rows = band.padded_rows();
            for first in (0..count).step_by(LANES) {
                let mut group: [&mut [f32]; LANES] = std::array::from_fn(|_| rows.next().unwrap_or_default());
                let group = &mut group[..LANES.min(count - first)];
                kernels.convert(group, units, 0..units.layer.width(), conversion.below(top + first));
            }
        })
    });
}

pub(crate) fn row_sums<H: Host>(
    host: &H,
    destination: &mut H::Stored,
    write: Write,
    terms: &[(f32, RowTerm<H::Stored>)],
) {
    if write == Write::Replace {
        host.lend_mut(destination, |sums| sums.rows_mut().for_each(|sum| sum[0] = 0.0));
    }
    for &(scale, ref term) in terms {
        let mut add = |source: View, cycles_per_vector: usize, total: &(dyn Fn(Kernels, &[f32]) -> f32 + Sync)| {
            let cycles_per_row = source.shape().1.div_ceil(LANES) * cycles_per_vector;
            map_rows(host, destination, cycles_per_row, |kernels, index, sum| {
                sum[0] += scale * total(kernels, source.row(index))
            });
        };
        match *term {
            RowTerm::Products(matrix, row) => lend_both(host, matrix, row, |matrix, other| {
                add(matrix, 1, &|kernels, row| kernels.dot(row, other.row(0)))
            }),
            RowTerm::Cumulants { inputs, units, beta } => lend_units(host, units, |units| {
                let cycles = cycles_per_vector(units.layer);
                host.lend(inputs, |inputs| add(inputs, cycles, &|kernels, row| kernels.cumulant(row, units, beta)))
            }),
            RowTerm::Potentials(states, units) => lend_units(host, units, |units| {
                host.lend(states, |states| add(states, 2, &|kernels, row| kernels.potential(row, units)))
            }),
        }
    }
}

/// Runs `job` on pieces of the `sums` of so many `rows`, each with the index of its first column.
fn for_each_piece(cpu: &Cpu, mut sums: ViewMut, rows: usize, job: impl Fn(&mut [f32], usize) + Sync) {
    match cpu.tasks_for(16 * rows * sums.shape().1.div_ceil(LANES)) {
        1 => job(sums.row_mut(0), 0),
        tasks => cpu.for_each(&mut strips(sums, tasks), |strip| job(strip.segments[0], strip.columns.start)),
    }
}

pub(crate) fn column_sums<H: Host>(
    host: &H,
    destination: &mut H::Stored,
    write: Write,
    terms: &[(f32, ColumnTerm<H::Stored>)],
) {
    let cpu = host.threads();
    let kernels = cpu.kernels();
    host.lend_mut(destination, |mut all| {
        if terms.is_empty() && write == Write::Replace {
            all.row_mut(0).fill(0.0);
        }
        for (index, &(scale, ref term)) in terms.iter().enumerate() {
            let sums = all.reborrow();
            // The thread that sums a piece also clears it, so that its lines stay in one cache.
            let start = |sums: &mut [f32]| {
                if index == 0 && write == Write::Replace {
                    sums.fill(0.0);
                }
            };
            match *term {
                ColumnTerm::Values(values) => host.lend(values, |values| {
                    for_each_piece(cpu, sums, values.shape().0, |sums, first| {
                        start(sums);
                        kernels.add_values(sums, scale, values, first);
                    })
                }),
                ColumnTerm::Products(a, b) => lend_both(host, a, b, |a, b| {
                    for_each_piece(cpu, sums, a.shape().0, |sums, first| {
                        start(sums);
                        kernels.add_products(sums, scale, a, b, first);
                    })
                }),
                ColumnTerm::SquaredDifferences(a, b) => lend_both(host, a, b, |a, b| {
                    for_each_piece(cpu, sums, a.shape().0, |sums, first| {
                        start(sums);
                        kernels.add_squared_differences(sums, scale, a, b, first);
                    })
                }),
                ColumnTerm::CumulantGradients(inputs, units) => lend_units(host, units, |units| {
                    host.lend(inputs, |inputs| {
                        let (rows, columns) = inputs.shape();
                        let tasks = cpu.tasks_for(rows * columns.div_ceil(LANES) * cycles_per_vector(units.layer));
                        cpu.for_each(&mut strips(by_parameter(sums, units.layer), tasks), |strip| {
                            strip.segments.iter_mut().for_each(|sums| start(sums));
                            kernels.add_cumulant_gradients(strip, scale, inputs, units);
                        });
                    })
                }),
            }
        }
    });
}

pub(crate) fn exchange<H: Host>(
    host: &H,
    a: &mut H::Stored,
    b: &mut H::Stored,
    log_acceptance: &H::Stored,
    draw: Draw,
) {
    host.lend(log_acceptance, |log_acceptance| {
        host.lend_mut(a, |a| {
            host.lend_mut(b, |b| {
                for (row, (a, b)) in a.rows_mut().zip(b.rows_mut()).enumerate() {
                    if draw.row(row).uniform(0) < log_acceptance.row(row)[0].exp() {
                        a.swap_with_slice(b);
                    }
                }
            });
        });
    });
}

/// Lends all the parts of a parameter at once.
fn lend_parameter<H: Host>(host: &H, parameter: Parameter<&mut H::Stored>, writer: impl FnOnce(Parameter<ViewMut>)) {
    host.lend_mut(parameter.value, |value| {
        lend_optional(host, parameter.velocity, |velocity| {
            lend_optional(host, parameter.square, |square| {
                lend_optional(host, parameter.mean, |mean| writer(Parameter { value, velocity, square, mean }));
            });
        });
    });
}

pub(crate) fn apply<H: Host>(host: &H, parameter: Parameter<&mut H::Stored>, gradient: &H::Stored, rule: &Rule) {
    let cpu = host.threads();
    let step = cpu.kernels().step(rule);
    host.lend(gradient, |gradient| {
        let (rows, columns) = gradient.shape();
        let ranges = split_evenly(rows, cpu.tasks_for(4 * rows * columns.div_ceil(LANES)), 1);
        lend_parameter(host, parameter, |views| {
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

/// Lends the inputs, the weights and the units, with about how many cycles the class kernels take on them.
fn lend_classes<H: Host>(host: &H, classes: Classes<H::Stored>, reader: impl FnOnce(View, View, Units<[f32]>, usize)) {
    lend_units(host, classes.units, |units| {
        lend_both(host, classes.inputs, classes.weights, |inputs, weights| {
            let (rows, hidden) = inputs.shape();
            let per_class = if units.layer.is_binary() { 3 } else { cycles_per_vector(units.layer) };
            reader(inputs, weights, units, rows * hidden.div_ceil(LANES) * (10 + per_class * weights.shape().0))
        })
    });
}

/// Writes Σⱼ Γⱼ(o_yj), without the classes' bias.
pub(crate) fn class_scores<H: Host>(host: &H, scores: &mut H::Stored, classes: Classes<H::Stored>) {
    let cpu = host.threads();
    lend_classes(host, classes, |inputs, weights, units, cycles| {
        let kernel = ClassKernel::new(cpu.kernels(), inputs, weights, units, 0..inputs.shape().1);
        host.lend_mut(scores, |scores| cpu.for_each_band(scores, cycles, |first, band| kernel.scores(band, first)));
    });
}

pub(crate) fn class_gradient<H: Host>(
    host: &H,
    sums: ClassSums<H::Stored>,
    classes: Classes<H::Stored>,
    coefficients: &H::Stored,
) {
    let cpu = host.threads();
    lend_classes(host, classes, |inputs, weights, units, cycles| {
        let count = cpu.tasks_for(cycles * 5 / 4);
        let write = |by_row: ViewMut, by_class: ViewMut, potential: Option<ViewMut>, coefficients: View| {
            let mut potential = potential.into_iter().flat_map(|row| strips(by_parameter(row, units.layer), count));
            let task =
                |(by_row, by_class)| (by_row, by_class, potential.next().map_or(Vec::new(), |strip| strip.segments));
            let mut tasks: Vec<(Tile, Tile, _)> =
                strips(by_row, count).into_iter().zip(strips(by_class, count)).map(task).collect();
            cpu.for_each(&mut tasks, |(by_row, by_class, potential)| {
                let kernel = ClassKernel::new(cpu.kernels(), inputs, weights, units, by_row.columns.clone());
                kernel.gradient(&mut by_row.segments, &mut by_class.segments, potential, coefficients);
            });
        };
        host.lend_mut(sums.by_row, |by_row| {
            host.lend_mut(sums.by_class, |by_class| {
                lend_optional(host, sums.potential, |potential| {
                    host.lend(coefficients, |coefficients| write(by_row, by_class, potential, coefficients))
                })
            })
        });
    });
}
