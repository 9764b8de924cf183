use super::fixtures::{SHAPES, Table};
use crate::{Backend, Key, Operand, Write};

/// A destination for `write`, and what it contributes to the result.
fn destination(shape: (usize, usize), write: Write) -> (Table, Table) {
    match write {
        Write::Replace => (Table::nan(shape), Table::from_fn(shape, |_, _| 0.0)),
        Write::Add => (Table::random(shape, 1.0, 9), Table::random(shape, 1.0, 9)),
    }
}

/// New matrices are zero and independent, and values come back as they went in.
pub fn storage<B: Backend>(backend: &B) {
    for shape @ (rows, columns) in SHAPES {
        let (mut written, untouched) = (backend.zeros(rows, columns), backend.zeros(rows, columns));
        backend.write(&mut written, |view| view.rows_mut().for_each(|row| row.fill(2.0)));
        Table::from_fn(shape, |_, _| 2.0).check(backend, &written, 0.0, "write");
        Table::from_fn(shape, |_, _| 0.0).check(backend, &untouched, 0.0, "zeros");
        let table = Table::random(shape, 1e6, 1);
        table.check(backend, &table.on(backend), 0.0, "upload");
    }
}

/// [`Backend::matmul`], with every transpose and both ways to write.
pub fn matmul<B: Backend>(backend: &B) {
    let thin = [(9, 1), (1, 9)];
    for (shape @ (rows, columns), inner) in
        SHAPES.into_iter().chain(thin).flat_map(|shape| [0, 1, 5, 67].map(|inner| (shape, inner)))
    {
        let (left, right) = (Table::random((rows, inner), 1.0, 1), Table::random((inner, columns), 1.0, 2));
        let product =
            Table::from_fn(shape, |row, column| (0..inner).map(|at| left.at(row, at) * right.at(at, column)).sum());
        let stored = |table: &Table, transposed| match transposed {
            true => Table::from_fn((table.columns, table.rows), |row, column| table.at(column, row)).on(backend),
            false => table.on(backend),
        };
        for (left_transposed, right_transposed) in [(false, false), (false, true), (true, false), (true, true)] {
            let (left, right) = (stored(&left, left_transposed), stored(&right, right_transposed));
            for (write, scale) in [(Write::Replace, 1.0), (Write::Replace, 2.0), (Write::Add, -0.5)] {
                let (start, kept) = destination(shape, write);
                let mut result = start.on(backend);
                let left = Operand { matrix: &left, transposed: left_transposed };
                backend.matmul(
                    &mut result,
                    write,
                    scale,
                    left,
                    Operand { matrix: &right, transposed: right_transposed },
                );
                let wanted = Table::from_fn(shape, |row, column| {
                    kept.at(row, column) + f64::from(scale) * product.at(row, column)
                });
                let what =
                    format!("matmul over {inner}, transposed ({left_transposed}, {right_transposed}), {write:?}");
                wanted.check(backend, &result, 1e-5, &what);
            }
        }
    }
}

/// [`Backend::add_scaled`], [`Backend::scale`] and [`Backend::clamp`].
pub fn elementwise<B: Backend>(backend: &B) {
    for shape @ (rows, columns) in SHAPES {
        for (write, source_rows) in [(Write::Replace, rows), (Write::Add, rows), (Write::Replace, 1), (Write::Add, 1)] {
            let ((start, kept), source) = (destination(shape, write), Table::random((source_rows, columns), 3.0, 1));
            let mut result = start.on(backend);
            backend.add_scaled(&mut result, write, -1.5, &source.on(backend));
            let wanted =
                Table::from_fn(shape, |row, column| kept.at(row, column) - 1.5 * source.at(row % source_rows, column));
            wanted.check(backend, &result, 1e-6, "add_scaled");
        }
        let start = Table::random(shape, 1.0, 2);
        let clamp = Table::from_fn(shape, |row, column| if (row + column) % 3 == 0 { 7.0 } else { f64::NAN });
        let mut result = start.on(backend);
        backend.scale(&mut result, 0.25);
        backend.clamp(&mut result, &clamp.on(backend));
        let wanted = Table::from_fn(shape, |row, column| clamp.at(row, column).max(0.25 * start.at(row, column)));
        wanted.check(backend, &result, 0.0, "scale and clamp");
    }
}

/// [`Backend::column_sums`] and [`Backend::add_squared_differences`].
pub fn sums<B: Backend>(backend: &B) {
    for shape @ (rows, columns) in SHAPES.into_iter().chain([(400, 301)]) {
        let (a, b) = (Table::random(shape, 1.0, 1), Table::random(shape, 1.0, 2));
        for write in [Write::Replace, Write::Add] {
            let (start, kept) = destination((1, columns), write);
            let mut sums = start.on(backend);
            backend.column_sums(&mut sums, write, 0.5, &a.on(backend));
            backend.add_squared_differences(&mut sums, &a.on(backend), &b.on(backend));
            let term = |row, column| 0.5 * a.at(row, column) + (a.at(row, column) - b.at(row, column)).powi(2);
            let wanted = Table::from_fn((1, columns), |_, column| {
                kept.at(0, column) + (0..rows).map(|row| term(row, column)).sum::<f64>()
            });
            wanted.check(backend, &sums, 1e-5, "column_sums and add_squared_differences");
        }
    }
}

/// [`Backend::shrink_columns`], [`Backend::bound`] and [`Backend::add_products`].
pub fn columns<B: Backend>(backend: &B) {
    for shape @ (rows, columns) in SHAPES {
        let (a, b, row) =
            (Table::random(shape, 2.0, 1), Table::random(shape, 2.0, 2), Table::random((1, columns), 2.0, 3));
        let mut result = a.on(backend);
        backend.shrink_columns(&mut result, &row.on(backend));
        let wanted = Table::from_fn(shape, |at, column| a.at(at, column) / row.at(0, column).exp());
        wanted.check(backend, &result, 1e-6, "shrink_columns");

        let (mut result, floors) = (a.on(backend), Table::from_fn(shape, |at, column| -b.at(at, column).abs()));
        backend.bound(&mut result, &floors.on(backend));
        let wanted = Table::from_fn(shape, |at, column| a.at(at, column).clamp(floors.at(at, column), 0.0));
        wanted.check(backend, &result, 0.0, "bound");

        let mut sums = row.on(backend);
        backend.add_products(&mut sums, 0.25, &a.on(backend), &b.on(backend));
        let wanted = Table::from_fn((1, columns), |_, column| {
            row.at(0, column) + (0..rows).map(|at| 0.25 * a.at(at, column) * b.at(at, column)).sum::<f64>()
        });
        wanted.check(backend, &sums, 1e-5, "add_products");
    }
}

/// [`Backend::exchange`] swaps whole rows, as often as their odds say.
pub fn exchange<B: Backend>(backend: &B) {
    const EACH: usize = 2000;
    let (chances, draw) = ([0.0, 0.3, 1.0, 1e30_f64], Key::new(1).rows_from(5));
    let log_odds = Table::from_fn((4 * EACH, 1), |row, _| chances[row / EACH].ln()).on(backend);
    let [narrow, wide] = [1, 19].map(|columns| {
        let [mut a, mut b] = [0.0, 1.0].map(|value| Table::from_fn((4 * EACH, columns), |_, _| value).on(backend));
        backend.exchange(&mut a, &mut b, &log_odds, draw);
        let a = Table::of(backend, &a);
        Table::from_fn((4 * EACH, columns), |row, _| 1.0 - a.at(row, 0)).check(backend, &b, 0.0, "exchange");
        (0..a.rows).map(|row| a.at(row, columns - 1)).collect::<Vec<_>>()
    });
    assert_eq!(narrow, wide, "exchange: one draw chooses other rows");
    for (swapped, chance) in narrow.chunks(EACH).zip(chances) {
        let share = swapped.iter().sum::<f64>() / EACH as f64;
        assert!((share - chance.min(1.0)).abs() <= if chance == 0.3 { 0.05 } else { 0.0 }, "exchange: {share} of rows");
    }
}
