use super::fixtures::{SHAPES, Table};
use crate::{Backend, ColumnTerm, Combine, Key, Operand, RowTerm, Write};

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
        let mut written = backend.zeros(rows, columns);
        let untouched = backend.zeros(rows, columns);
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

/// [`Backend::combine`], with every operation.
pub fn combine<B: Backend>(backend: &B) {
    for (shape @ (rows, columns), is_one_row) in SHAPES.into_iter().flat_map(|shape| [(shape, false), (shape, true)]) {
        let source_rows = if is_one_row { 1 } else { rows };
        let start = Table::random(shape, 2.0, 2);
        let source = Table::random((source_rows, columns), 3.0, 1);
        let check = |operation, start: &Table, source: &Table, tolerance, wanted: fn(f64, f64) -> f64| {
            let mut result = start.on(backend);
            backend.combine(&mut result, operation, &source.on(backend));
            Table::from_fn(shape, |row, column| wanted(start.at(row, column), source.at(row % source_rows, column)))
                .check(backend, &result, tolerance, &format!("combine by {operation:?}"));
        };
        check(Combine::Replace(-1.5), &Table::nan(shape), &source, 1e-6, |_, new| -1.5 * new);
        check(Combine::Add(-1.5), &start, &source, 1e-6, |old, new| old - 1.5 * new);
        check(Combine::Maximum, &start, &source, 0.0, f64::max);
        let signs = Table::from_fn(shape, |row, column| ((row + column) % 3) as f64 * 0.5 - 0.5);
        check(Combine::TimesSign, &signs, &source, 0.0, |old, size| 2.0 * old * size);
        check(Combine::Times(1.5), &start, &source, 1e-5, |old, factor| 1.5 * old * factor);
        check(Combine::TimesSlope(0.5), &start, &source, 1e-5, |old, state| old * state * (1.0 - 0.5 * state));
        check(Combine::Minimum, &start, &source, 0.0, f64::min);
        let clamp =
            Table::from_fn((source_rows, columns), |row, column| if (row + column) % 3 == 0 { 7.0 } else { f64::NAN });
        check(Combine::Clamp, &start, &clamp, 0.0, f64::max);
        if is_one_row {
            check(Combine::DivideByExp, &start, &source, 1e-6, |old, logarithm| old / logarithm.exp());
        }
    }
}

/// [`Backend::column_sums`], of no term and of every arithmetic one.
pub fn column_sums<B: Backend>(backend: &B) {
    for shape @ (rows, columns) in SHAPES.into_iter().chain([(400, 301)]) {
        let tables @ [a, b] = &[1, 2].map(|seed| Table::random(shape, 1.0, seed));
        let [on_a, on_b] = tables.each_ref().map(|table| table.on(backend));
        let one_row = Table::random((1, columns), 1.0, 3);
        for write in [Write::Replace, Write::Add] {
            let (start, kept) = destination((1, columns), write);
            let mut sums = start.on(backend);
            backend.column_sums(&mut sums, write, &[]);
            kept.check(backend, &sums, 0.0, "column_sums of no term");

            let mut sums = start.on(backend);
            let terms = [
                (0.5, ColumnTerm::Values(&on_a)),
                (2.0, ColumnTerm::SquaredDifferences(&on_a, &on_b)),
                (-0.25, ColumnTerm::Products(&on_a, &on_b)),
                (3.0, ColumnTerm::Values(&one_row.on(backend))),
            ];
            backend.column_sums(&mut sums, write, &terms);
            let term = |a: f64, b: f64| 0.5 * a + 2.0 * (a - b).powi(2) - 0.25 * a * b;
            let wanted = Table::from_fn((1, columns), |_, column| {
                let total: f64 = (0..rows).map(|row| term(a.at(row, column), b.at(row, column))).sum();
                kept.at(0, column) + total + 3.0 * one_row.at(0, column)
            });
            wanted.check(backend, &sums, 1e-5, "column_sums");
        }
    }
}

/// [`Backend::row_sums`], of no term and of products.
pub fn row_sums<B: Backend>(backend: &B) {
    for shape @ (rows, columns) in SHAPES {
        let matrix = Table::random(shape, 1.0, 1);
        let biases @ [a, b] = &[2, 3].map(|seed| Table::random((1, columns), 1.0, seed));
        let on_matrix = matrix.on(backend);
        let [on_a, on_b] = biases.each_ref().map(|table| table.on(backend));
        for write in [Write::Replace, Write::Add] {
            let (start, kept) = destination((rows, 1), write);
            let mut sums = start.on(backend);
            backend.row_sums(&mut sums, write, &[]);
            kept.check(backend, &sums, 0.0, "row_sums of no term");

            let mut sums = start.on(backend);
            let terms = [(0.5, RowTerm::Products(&on_matrix, &on_a)), (-2.0, RowTerm::Products(&on_matrix, &on_b))];
            backend.row_sums(&mut sums, write, &terms);
            let wanted = Table::from_fn((rows, 1), |row, _| {
                let term = |column| matrix.at(row, column) * (0.5 * a.at(0, column) - 2.0 * b.at(0, column));
                kept.at(row, 0) + (0..columns).map(term).sum::<f64>()
            });
            wanted.check(backend, &sums, 2e-5, "row_sums");
        }
    }
}

/// [`Backend::exchange`] swaps whole rows, as often as their probabilities say.
pub fn exchange<B: Backend>(backend: &B) {
    const EACH: usize = 2000;
    let chances = [0.0, 0.3, 1.0, 1e30_f64];
    let draw = Key::new(1).rows_from(5);
    let log_acceptance = Table::from_fn((4 * EACH, 1), |row, _| chances[row / EACH].ln()).on(backend);
    let [narrow, wide] = [1, 19].map(|columns| {
        let [mut a, mut b] = [0.0, 1.0].map(|value| Table::from_fn((4 * EACH, columns), |_, _| value).on(backend));
        backend.exchange(&mut a, &mut b, &log_acceptance, draw);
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
