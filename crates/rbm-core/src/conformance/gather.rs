use super::fixtures::{SHAPES, Table, stale};
use super::propagate::check_as_source;
use super::rules::cases;
use crate::{Backend, BackendExt, Cells, Combine, Dataset, Factor, Form, Layer, Rows, Scaling, Unit, steps};

/// [`Backend::gather`], from bytes, floats, sparse rows and categories' numbers, with and without scaling.
pub fn gather<B: Backend>(backend: &B) {
    gather_categories(backend);
    for shape @ (rows, columns) in SHAPES {
        let grey = Table::states((9, columns), 0.2, false, 1);
        let bytes: Vec<u8> = grey.values.iter().map(|value| (value.abs() * 255.0) as u8).collect();
        let floats: Vec<f32> = bytes.iter().map(|&byte| f32::from(byte)).collect();
        let stored: Vec<usize> = (0..floats.len()).filter(|&at| floats[at] != 0.0).collect();
        let starts: Vec<usize> = (0..=9).map(|row| stored.partition_point(|&at| at < row * columns)).collect();
        let (indices, values): (Vec<u32>, Vec<f32>) =
            stored.iter().map(|&at| ((at % columns) as u32, floats[at])).unzip();
        let scaling =
            Scaling { offsets: (0..columns).map(|column| column as f32).collect(), factors: vec![0.5; columns] };
        let order: Vec<usize> = (0..rows).map(|row| row * 4 % 9).collect();
        for cells in [
            Cells::Bytes(&bytes),
            Cells::Floats(&floats),
            Cells::Sparse { starts: &starts, columns: &indices, values: &values },
        ] {
            for scaling in [None, Some(&scaling)] {
                let data = Dataset { scaling, ..Dataset::new(cells, 9, columns) };
                let mut batch = stale(backend, shape);
                backend.gather(&mut batch, Rows { next: &order, ..Rows::new(&data, &order) });
                let wanted = Table::from_fn(shape, |row, column| {
                    let value = f64::from(floats[order[row] * columns + column]);
                    if scaling.is_some() { (value - column as f64) * 0.5 } else { value }
                });
                wanted.check(backend, batch.plain(), 0.0, "gather");
                if let Some(held) = backend.hold(&data) {
                    let mut batch = stale(backend, shape);
                    backend.gather(&mut batch, Rows { held: Some(&held), ..Rows::new(&data, &order) });
                    wanted.check(backend, batch.plain(), 0.0, "gather from a held copy");
                }
                if scaling.is_none() {
                    backend.combine(batch.plain_mut(), Combine::DivideByExp, &backend.upload_row(&vec![5.5; columns]));
                    check_as_source(backend, &batch, "an edit");
                }
            }
        }
        let mut batch = stale(backend, shape);
        let unit_values: Vec<f32> = grey.values.iter().map(|&value| value as f32).collect();
        backend.gather(&mut batch, Rows::new(&Dataset::floats(&unit_values, columns), &order));
        check_as_source(backend, &batch, "gather");
    }
}

fn gather_categories<B: Backend>(backend: &B) {
    let layer = Layer::from(vec![(Unit::Categorical, 3), (Unit::Gaussian, 1), (Unit::Categorical, 2)]);
    let cells = [2.0, -1.5, 0.0, 0.25, 7.0, 1.0];
    let data = Dataset { coded: Some(&layer), ..Dataset::new(Cells::Floats(&cells), 2, 6) };
    let wanted = [[0.75, 0.25, 0.0, 7.0, 0.0, 1.0], [0.0, 0.0, 1.0, -1.5, 1.0, 0.0]];
    for held in [None, backend.hold(&data).as_ref()] {
        let mut batch = stale(backend, (2, 6));
        backend.gather(&mut batch, Rows { held, ..Rows::new(&data, &[1, 0]) });
        Table::from_fn((2, 6), |row, column| wanted[row][column]).check(backend, batch.plain(), 0.0, "categories");
    }
}

/// Very sparse rows, gathered from sparse storage, pass up and update as their dense copy does.
pub fn wide_sparse<B: Backend>(backend: &B) {
    const COLUMNS: usize = 3001;
    let columns: Vec<u32> = (0..140).flat_map(|row| (0..row % 9).map(move |at| row % 7 + at * 371)).collect();
    let starts: Vec<usize> = (0..=140).map(|row| (0..row).map(|row| row % 9).sum()).collect();
    let values: Vec<f32> = columns.iter().map(|column| 1.0 + (column % 3) as f32).collect();
    let scaling = Scaling { offsets: Vec::new(), factors: vec![0.25; COLUMNS] };
    let data = Dataset {
        scaling: Some(&scaling),
        ..Dataset::new(Cells::Sparse { starts: &starts, columns: &columns, values: &values }, 140, COLUMNS)
    };
    for rows in [vec![0], vec![8], (0..140).rev().collect()] {
        let (mut found, mut wanted) = (backend.states(rows.len(), COLUMNS), backend.states(rows.len(), COLUMNS));
        backend.gather(&mut found, Rows::new(&data, &rows));
        steps::gather(backend, &mut wanted, Rows::new(&data, &rows));
        let right = Table::random((rows.len(), 70), 1.0, 1).on(backend).into();
        let other = Table::states((rows.len(), COLUMNS), 0.1, true, 2).on(backend).into();
        for (rule, mut start) in cases((COLUMNS, 70)).step_by(4) {
            let [wanted, found] = [&wanted, &found].map(|left| {
                let mut weights = start.as_mut().map(|table| B::Weights::from(table.on(backend)));
                let factors = [(0.1, left), (-0.2, &other), (0.3, left)].map(|(weight, left)| Factor {
                    weight,
                    left,
                    right: &right,
                });
                backend.update(&mut weights, &factors, &rule, &mut None, None);
                weights.value
            });
            Table::of(backend, wanted.plain()).check(backend, found.plain(), 2e-5, "update from sparse rows");
        }
        check_as_source(backend, &found, "gather from sparse rows");
        Table::of(backend, wanted.plain()).check(backend, found.plain(), 0.0, "gather from sparse rows");
    }
}
