use std::f64::consts::TAU;

use super::fixtures::{SHAPES, Table, layers};
use crate::{Backend, Block, Classes, Key, Layer, Unit};

/// Ordinary inputs, and ones that overflow a careless exponential.
const SPREADS: [f32; 4] = [3.0, 19.0, 100.0, 1000.0];

fn sigmoid(z: f64) -> f64 {
    1.0 / (1.0 + (-z).exp())
}

fn softplus(z: f64) -> f64 {
    z.max(0.0) + (-z.abs()).exp().ln_1p()
}

fn log_sum_exp(values: &[f64]) -> f64 {
    let largest = values.iter().copied().fold(f64::MIN, f64::max);
    largest + values.iter().map(|value| (value - largest).exp()).sum::<f64>().ln()
}

fn means(inputs: &Table, layer: &Layer) -> Table {
    let of_block = |row: usize, block: &Block| {
        let (inputs, unit) = (&inputs.row(row)[block.columns.clone()], block.unit);
        let normaliser = log_sum_exp(inputs);
        inputs.iter().map(move |&input| match unit {
            Unit::Binary => sigmoid(input),
            Unit::Gaussian => input,
            Unit::Categorical => (input - normaliser).exp(),
        })
    };
    let values =
        (0..inputs.rows).flat_map(|row| layer.blocks().iter().flat_map(move |block| of_block(row, block))).collect();
    Table { values, ..*inputs }
}

/// [`Backend::sigmoid`] and [`Backend::activate`].
pub fn activate<B: Backend>(backend: &B) {
    for (shape, spread) in SHAPES.into_iter().flat_map(|shape| SPREADS.map(|spread| (shape, spread))) {
        let inputs = Table::random(shape, spread, 1);
        let mut result = inputs.on(backend);
        backend.sigmoid(&mut result);
        Table::from_fn(shape, |row, column| sigmoid(inputs.at(row, column))).check(backend, &result, 2e-7, "sigmoid");
        for layer in layers(shape.1) {
            let mut result = inputs.on(backend);
            backend.activate(&mut result, &layer);
            means(&inputs, &layer).check(backend, &result, 5e-7, "activate");
        }
    }
}

/// [`Backend::sample`]: states are valid, have the right moments, and depend on the key and row alone.
pub fn sample<B: Backend>(backend: &B) {
    const ROWS: usize = 4000;
    for layer in layers(1).into_iter().chain(layers(70)) {
        let mean = means(&Table::random((1, layer.width()), 2.0, 1), &layer);
        let draw = |rows, key: Key, first_row| {
            let mut states = Table::from_fn((rows, mean.columns), |_, column| mean.at(0, column)).on(backend);
            backend.sample(&mut states, &layer, key.rows_from(first_row));
            Table::of(backend, &states)
        };
        let states = draw(ROWS, Key::new(1), 0);
        assert_eq!(draw(3, Key::new(1), 100).row(2), states.row(102), "sample: a row's draw depends on its batch");
        if layer != Layer::new(Unit::Categorical, 1) {
            assert_ne!(draw(ROWS, Key::new(2), 0).values, states.values, "sample: the key is ignored");
        }
        for Block { unit, columns } in layer.blocks() {
            for column in columns.clone() {
                let mean = mean.at(0, column);
                let moment =
                    |power| (0..ROWS).map(|row| (states.at(row, column) - mean).powi(power)).sum::<f64>() / ROWS as f64;
                let variance = if *unit == Unit::Gaussian { 1.0 } else { mean * (1.0 - mean) };
                assert!(
                    moment(1).abs() <= 5.0 * (variance / ROWS as f64).sqrt(),
                    "sample: the mean of a {unit:?} unit is off"
                );
                match unit {
                    Unit::Gaussian => {
                        assert!((moment(2) - 1.0).abs() < 0.11 && (moment(4) - 3.0).abs() < 0.8, "sample: not normal")
                    }
                    _ => {
                        assert!((0..ROWS).all(|row| [0.0, 1.0].contains(&states.at(row, column))), "sample: not 0 or 1")
                    }
                }
            }
            let one_hot = |row| states.row(row)[columns.clone()].iter().sum::<f64>() == 1.0;
            assert!(*unit != Unit::Categorical || (0..ROWS).all(one_hot), "sample: not one-hot");
        }
    }
}

/// [`Backend::add_log_normalisers`] and [`Backend::add_own_energies`].
pub fn energies<B: Backend>(backend: &B) {
    for (shape, spread) in SHAPES.into_iter().chain([(2, 2100)]).flat_map(|shape| SPREADS.map(|spread| (shape, spread)))
    {
        let (inputs, start) = (Table::random(shape, spread, 1), Table::random((shape.0, 1), 1.0, 2));
        for (layer, beta) in
            layers(shape.1).into_iter().flat_map(|layer| [0.0, 0.25, 1.0].map(|beta| (layer.clone(), beta)))
        {
            let total = |of_block: &dyn Fn(Unit, &[f64]) -> f64| {
                let of_row = |row| {
                    layer
                        .blocks()
                        .iter()
                        .map(|block| of_block(block.unit, &inputs.row(row)[block.columns.clone()]))
                        .sum::<f64>()
                };
                Table::from_fn((shape.0, 1), |row, _| start.at(row, 0) + of_row(row))
            };
            let mut result = start.on(backend);
            backend.add_log_normalisers(&mut result, -1.0, &inputs.on(backend), &layer, beta as f32);
            let wanted = total(&|unit, inputs| {
                let inputs = inputs.iter().map(|input| beta * input);
                -match unit {
                    Unit::Binary => inputs.map(softplus).sum(),
                    Unit::Gaussian => inputs.map(|input| 0.5 * (input * input + TAU.ln())).sum(),
                    Unit::Categorical => log_sum_exp(&inputs.collect::<Vec<_>>()),
                }
            });
            wanted.check(backend, &result, 1e-5, "add_log_normalisers");

            let mut result = start.on(backend);
            backend.add_own_energies(&mut result, &inputs.on(backend), &layer);
            let wanted =
                total(&|unit, states| states.iter().filter(|_| unit == Unit::Gaussian).map(|x| 0.5 * x * x).sum());
            wanted.check(backend, &result, 1e-5, "add_own_energies");
        }
    }
}

/// Hidden inputs and label weights, each ordinary and extreme.
fn class_cases() -> impl Iterator<Item = (Table, Table)> {
    let spreads = [(3.0, 1.0, 10), (1000.0, 19.9, 3), (3.0, 21.0, 2), (1000.0, 1000.0, 3)];
    SHAPES.into_iter().flat_map(move |shape| {
        spreads.map(|(inputs, weights, classes)| {
            (Table::random(shape, inputs, 1), Table::random((classes, shape.1), weights, 2))
        })
    })
}

/// [`Backend::class_scores`].
pub fn class_scores<B: Backend>(backend: &B) {
    for (inputs, weights) in class_cases() {
        let (shape, bias) = ((inputs.rows, weights.rows), Table::random((1, weights.rows), 1.0, 3));
        let mut scores = Table::nan(shape).on(backend);
        backend.class_scores(
            &mut scores,
            Classes { inputs: &inputs.on(backend), weights: &weights.on(backend) },
            &bias.on(backend),
        );
        let wanted = Table::from_fn(shape, |row, class| {
            bias.at(0, class)
                + inputs.row(row).iter().zip(weights.row(class)).map(|(a, u)| softplus(a + u)).sum::<f64>()
        });
        wanted.check(backend, &scores, 3e-6, "class_scores");
    }
}

/// [`Backend::class_gradient`].
pub fn class_gradient<B: Backend>(backend: &B) {
    for (inputs, weights) in class_cases() {
        let (rows, classes, hidden) = (inputs.rows, weights.rows, inputs.columns);
        let coefficients = Table::random((rows, classes), 1.0, 3);
        let (mut by_row, mut by_class) =
            (Table::nan((rows, hidden)).on(backend), Table::nan((classes, hidden)).on(backend));
        let operands = Classes { inputs: &inputs.on(backend), weights: &weights.on(backend) };
        backend.class_gradient(&mut by_row, &mut by_class, operands, &coefficients.on(backend));
        let term =
            |row, class, unit| coefficients.at(row, class) * sigmoid(inputs.at(row, unit) + weights.at(class, unit));
        let wanted = Table::from_fn((rows, hidden), |row, unit| (0..classes).map(|class| term(row, class, unit)).sum());
        wanted.check(backend, &by_row, 1e-5, "class_gradient by row");
        let wanted = Table::from_fn((classes, hidden), |class, unit| (0..rows).map(|row| term(row, class, unit)).sum());
        wanted.check(backend, &by_class, 1e-5, "class_gradient by class");
    }
}
