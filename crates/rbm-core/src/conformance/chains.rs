use super::fixtures::Table;
use crate::{Backend, BackendExt, Combine, Direction, Form, Key, Layer, Output, Propagation, Source, Unit, steps};

/// Pass after pass from samples that change little, much or not at all, each sees its states and weights as they are.
pub fn chains<B: Backend>(backend: &B) {
    const INNER: usize = 200;
    for (rows, columns, level) in [(1, 70, -1.0), (9, 150, 1.5), (140, 270, -1.0)] {
        for (direction, stored) in [(Direction::Up, (INNER, columns)), (Direction::Down, (columns, INNER))] {
            let mut weights = B::Weights::from(Table::random(stored, 0.5, 1).on(backend));
            let inner_layer = Layer::new(Unit::Binary, INNER);
            let layer = Layer::new(Unit::Binary, columns);
            let mut states = backend.states(rows, INNER);
            let bias = Table::random((1, columns), 1.0, 2).on(backend);
            let [mut wanted, mut found] = [(); 2].map(|()| backend.states(rows, columns));
            for step in 0..50 {
                // The same random numbers under another bias change only a few units.
                let shift = Table::random((1, INNER), if step % 10 == 4 { 0.0 } else { 0.4 }, step);
                let odds = Table::from_fn((1, INNER), |_, unit| level + shift.at(0, unit)).on(backend);
                let draw = Key::new(u64::from(step == 3)).rows_from(0);
                backend.propagate(&Propagation::new(&[], &odds, &inner_layer), Output::Samples(&mut states, draw));
                if step == 45 {
                    backend.combine(weights.plain_mut(), Combine::Add(1.0), &Table::random(stored, 0.5, 3).on(backend));
                }
                let sources = [Source { states: &states, weights: &weights, direction }];
                let propagation = Propagation::new(&sources, &bias, &layer);
                steps::propagate(backend, &propagation, Output::Inputs(&mut wanted));
                backend.propagate(&propagation, Output::Inputs(&mut found));
                let what = format!("pass {step} of a chain, {direction:?}");
                Table::of(backend, wanted.plain()).check(backend, found.plain(), 5e-5, &what);
            }
        }
    }
}

/// A pass that may round its weights stays close to one that may not, whatever their size, and leaves no trace in the next.
pub fn rounding<B: Backend>(backend: &B) {
    const INNER: usize = 150;
    for (rows, columns, level, size) in [(20, 70, -1.0, 0.5), (50, 270, 2.0, 0.001), (140, 150, 0.0, 0.5)] {
        for (direction, stored) in [(Direction::Up, (INNER, columns)), (Direction::Down, (columns, INNER))] {
            let random = Table::random(stored, size, 1);
            // One weight is far too large to round those beside it by.
            let table = Table::from_fn(
                stored,
                |row, column| if (row, column) == (65, 66) { 900.0 } else { random.at(row, column) },
            );
            let weights = B::Weights::from(table.on(backend));
            let [inner_layer, layer] = [INNER, columns].map(|width| Layer::new(Unit::Binary, width));
            let mut states = backend.states(rows, INNER);
            let bias = backend.zeros(1, columns);
            let [mut wanted, mut found] = [(); 2].map(|()| backend.states(rows, columns));
            for step in 0..5 {
                let shift = Table::random((1, INNER), 0.4, step);
                let odds = Table::from_fn((1, INNER), |_, unit| {
                    if unit / 2 == 32 || unit == 66 { -50.0 } else { level + shift.at(0, unit) }
                });
                let drawn = Output::Samples(&mut states, Key::new(0).rows_from(0));
                backend.propagate(&Propagation::new(&[], &odds.on(backend), &inner_layer), drawn);
                let sources = [Source { states: &states, weights: &weights, direction }];
                let propagation = Propagation { may_round: step < 4, ..Propagation::new(&sources, &bias, &layer) };
                steps::propagate(backend, &propagation, Output::Inputs(&mut wanted));
                backend.propagate(&propagation, Output::Inputs(&mut found));
                // The errors of the weights are independent, and shrink with them.
                let tolerance = if propagation.may_round { 3e-4 + 0.02 * f64::from(size) } else { 3e-4 };
                let what = format!("pass {step} with rounding, {direction:?}");
                Table::of(backend, wanted.plain()).check(backend, found.plain(), tolerance, &what);
            }
        }
    }
}
