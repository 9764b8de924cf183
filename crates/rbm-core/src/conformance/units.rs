//! The reference for each unit type is its [`Distribution`] in double precision, which is tested by quadrature.

use super::fixtures::{SHAPES, Table, TestLayer, layers};
use crate::unit::{Distribution, Support};
use crate::{Backend, Block, ColumnTerm, Key, Layer, RowTerm, Unit, Write, by_unit};

/// Ordinary inputs, and ones that overflow a careless exponential.
const SPREADS: [f32; 4] = [3.0, 19.0, 100.0, 1000.0];

fn log_sum_exp(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = values.clone().fold(f64::MIN, f64::max);
    largest + values.map(|value| (value - largest).exp()).sum::<f64>().ln()
}

fn means<B: Backend>(inputs: &Table, layer: &TestLayer<B>) -> Table {
    let mut values = Vec::new();
    for inputs in (0..inputs.rows).map(|row| inputs.row(row)) {
        for Block { unit, columns } in layer.layer.blocks() {
            by_unit!(
                unit,
                D => values.extend(columns.clone().map(|column| D::mean(layer.parameters(column), inputs[column]))),
                Categorical => {
                    let cumulant = log_sum_exp(inputs[columns.clone()].iter().copied());
                    values.extend(inputs[columns.clone()].iter().map(|input| (input - cumulant).exp()));
                }
            );
        }
    }
    Table { values, ..*inputs }
}

fn cases() -> impl Iterator<Item = Table> {
    SHAPES.into_iter().flat_map(|shape| SPREADS.map(|spread| Table::random(shape, spread, 1)))
}

/// [`Backend::sigmoid`] and [`Backend::activate`].
pub fn activate<B: Backend>(backend: &B) {
    for inputs in cases() {
        let mut result = inputs.on(backend);
        backend.sigmoid(&mut result);
        Table::from_fn((inputs.rows, inputs.columns), |row, column| 1.0 / (1.0 + (-inputs.at(row, column)).exp()))
            .check(backend, &result, 2e-7, "sigmoid");
        for layer in layers(backend, inputs.columns) {
            let mut result = inputs.on(backend);
            backend.activate(&mut result, layer.units());
            means(&inputs, &layer).check(backend, &result, layer.tolerance(5e-7), "activate");
        }
    }
}

/// [`Backend::sample`]: states are valid, have the right moments, and depend on the key and row alone.
pub fn sample<B: Backend>(backend: &B) {
    const ROWS: usize = 4000;
    for (width, spread) in [(1, 2.0), (70, 2.0), (70, 40.0)] {
        let inputs = Table::random((1, width), spread, 1);
        for layer in layers(backend, width) {
            let draw = |rows, key: Key, first_row| {
                let mut states = Table::from_fn((rows, width), |_, column| inputs.at(0, column)).on(backend);
                backend.sample(&mut states, layer.units(), key.rows_from(first_row));
                Table::of(backend, &states)
            };
            let states = draw(ROWS, Key::new(1), 0);
            assert_eq!(draw(3, Key::new(1), 100).row(2), states.row(102), "sample: a row's draw depends on its batch");
            if layer.layer != Layer::new(Unit::Categorical, 1) && spread < 10.0 {
                assert_ne!(draw(ROWS, Key::new(2), 0).values, states.values, "sample: the key is ignored");
            }
            check_moments(&states, &inputs, &layer);
        }
    }
}

fn check_moments<B: Backend>(states: &Table, inputs: &Table, layer: &TestLayer<B>) {
    let means = means(inputs, layer);
    let rows = states.rows as f64;
    for Block { unit, columns } in layer.layer.blocks() {
        for column in columns.clone() {
            let values = || (0..states.rows).map(|row| states.at(row, column));
            let mean = means.at(0, column);
            let moment = |power| values().map(|value| (value - mean).powi(power)).sum::<f64>() / rows;
            let variance = by_unit!(
                unit,
                D => D::variance(layer.parameters(column), inputs.at(0, column)),
                Categorical => mean * (1.0 - mean)
            );
            match unit.support() {
                Support::Bits | Support::OneHot => {
                    assert!(values().all(|value| value == 0.0 || value == 1.0), "sample: not 0 or 1");
                    // A rare state may come up once or twice.
                    assert!(moment(1).abs() <= 5.0 * (variance / rows).sqrt() + 2.0 / rows, "sample: a mean is off");
                }
                Support::Unbounded => {
                    assert!(
                        moment(1).abs() <= 5.0 * (variance / rows).sqrt(),
                        "sample: the mean of a {unit:?} unit is off"
                    );
                    let margin = 5.0 * ((moment(4) - moment(2).powi(2)) / rows).sqrt();
                    assert!((moment(2) - variance).abs() <= margin, "sample: the variance of a {unit:?} unit is off");
                    assert!(*unit != Unit::Relu || values().all(|value| value >= 0.0), "sample: a ReLU is negative");
                    let kurtosis = moment(4) / variance.powi(2);
                    assert!(*unit != Unit::Gaussian || (kurtosis - 3.0).abs() < 0.8, "sample: not normal");
                }
            }
        }
        let one_hot = |row| states.row(row)[columns.clone()].iter().sum::<f64>() == 1.0;
        assert!(unit.support() != Support::OneHot || (0..states.rows).all(one_hot), "sample: not one-hot");
    }
}

/// [`Backend::row_sums`] of cumulant generating functions and of potentials.
pub fn energies<B: Backend>(backend: &B) {
    for inputs in cases().chain([Table::random((2, 2100), 3.0, 1), Table::random((2, 2100), 1000.0, 1)]) {
        let start = Table::random((inputs.rows, 1), 1.0, 2);
        let matrix = inputs.on(backend);
        for layer in layers(backend, inputs.columns) {
            let check = |term, what, of_block: &dyn Fn(&Block, &[f64]) -> f64| {
                let mut result = start.on(backend);
                backend.row_sums(&mut result, Write::Add, &[(-1.0, term)]);
                let total =
                    |row| layer.layer.blocks().iter().map(|block| of_block(block, inputs.row(row))).sum::<f64>();
                Table::from_fn((inputs.rows, 1), |row, _| start.at(row, 0) - total(row))
                    .check(backend, &result, 1e-5, what);
            };
            for beta in [0.0, 0.25, 1.0] {
                let term = RowTerm::Cumulants { inputs: &matrix, units: layer.units(), beta: beta as f32 };
                check(term, "row_sums of cumulants", &|Block { unit, columns }, inputs| {
                    by_unit!(
                        unit,
                        D => columns.clone().map(|at| D::cumulant(layer.parameters(at), beta * inputs[at])).sum(),
                        Categorical => log_sum_exp(columns.clone().map(|at| beta * inputs[at]))
                    )
                });
            }
            check(
                RowTerm::Potentials(&matrix, layer.units()),
                "row_sums of potentials",
                &|Block { unit, columns }, states| {
                    by_unit!(
                        unit,
                        D => columns.clone().map(|at| D::potential(layer.parameters(at), states[at])).sum(),
                        Categorical => 0.0
                    )
                },
            );
        }
    }
}

/// The derivative of Γ by the entry `at` of a layer's potential, given the input of that entry's column.
pub(super) fn cumulant_gradient<B: Backend>(layer: &TestLayer<B>, at: usize, input: impl Fn(usize) -> f64) -> f64 {
    let parameter = at / layer.layer.width();
    let column = at % layer.layer.width();
    by_unit!(
        layer.unit(column),
        D => D::cumulant_gradient(layer.parameters(column), input(column))[parameter],
        Categorical => 0.0
    )
}

/// [`Backend::column_sums`] of the derivatives of Γ by the units' parameters.
pub fn cumulant_gradients<B: Backend>(backend: &B) {
    for inputs in cases() {
        let matrix = inputs.on(backend);
        for layer in layers(backend, inputs.columns).iter().filter(|layer| layer.units().potential.is_some()) {
            let shape = (1, layer.layer.parameters() * inputs.columns);
            let mut sums = Table::nan(shape).on(backend);
            let terms = [0.75, -0.25].map(|weight| (weight, ColumnTerm::CumulantGradients(&matrix, layer.units())));
            backend.column_sums(&mut sums, Write::Replace, &terms);
            let wanted = Table::from_fn(shape, |_, at| {
                (0..inputs.rows).map(|row| 0.5 * cumulant_gradient(layer, at, |column| inputs.at(row, column))).sum()
            });
            wanted.check(backend, &sums, 2e-5, "column_sums of the derivatives of cumulants");
        }
    }
}
