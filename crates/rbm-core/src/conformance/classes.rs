use super::fixtures::{SHAPES, Table, TestLayer, layers};
use super::units::cumulant_gradient;
use crate::unit::Distribution;
use crate::{Backend, ClassSums, Classes, Unit, by_unit};

/// Runs `check` on hidden inputs, label weights and hidden layers. The values are ordinary and extreme.
fn for_each_case<B: Backend>(backend: &B, check: impl Fn(&Table, &Table, &TestLayer<B>)) {
    for shape @ (_, hidden) in SHAPES {
        let mut layers = layers(backend, hidden);
        layers.retain(|layer| layer.layer.blocks().len() <= 1 && !layer.layer.has(Unit::Categorical));
        for (inputs, weights, classes) in [(3.0, 1.0, 10), (1000.0, 19.9, 3), (3.0, 21.0, 2), (1000.0, 1000.0, 3)] {
            let tables = [Table::random(shape, inputs, 1), Table::random((classes, hidden), weights, 2)];
            // The terms of unbounded units grow with their inputs, and so does the rounding of sums that cancel.
            for layer in layers.iter().filter(|layer| layer.layer.is_binary() || inputs < 10.0) {
                check(&tables[0], &tables[1], layer);
            }
        }
    }
}

/// [`Backend::class_scores`].
pub fn class_scores<B: Backend>(backend: &B) {
    for_each_case(backend, |inputs, weights, layer| {
        let shape = (inputs.rows, weights.rows);
        let bias = Table::random((1, weights.rows), 1.0, 3);
        let mut scores = Table::nan(shape).on(backend);
        let classes = Classes { inputs: &inputs.on(backend), weights: &weights.on(backend), units: layer.units() };
        backend.class_scores(&mut scores, classes, &bias.on(backend));
        let wanted = Table::from_fn(shape, |row, class| {
            let cumulant = |unit| {
                let input = inputs.at(row, unit) + weights.at(class, unit);
                by_unit!(layer.unit(unit), D => D::cumulant(layer.parameters(unit), input), Categorical => unreachable!())
            };
            bias.at(0, class) + (0..inputs.columns).map(cumulant).sum::<f64>()
        });
        wanted.check(backend, &scores, layer.tolerance(3e-6), "class_scores");
    });
}

/// [`Backend::class_gradient`].
pub fn class_gradient<B: Backend>(backend: &B) {
    for_each_case(backend, |inputs, weights, layer| {
        let Table { rows, columns: hidden, .. } = *inputs;
        let count = weights.rows;
        let coefficients = Table::random((rows, count), 1.0, 3);
        let potential_shape = (1, layer.layer.parameters() * hidden);
        let mut by_row = Table::nan((rows, hidden)).on(backend);
        let mut by_class = Table::nan((count, hidden)).on(backend);
        let mut potential = layer.units().potential.map(|_| Table::nan(potential_shape).on(backend));
        let sums = ClassSums { by_row: &mut by_row, by_class: &mut by_class, potential: potential.as_mut() };
        let classes = Classes { inputs: &inputs.on(backend), weights: &weights.on(backend), units: layer.units() };
        backend.class_gradient(sums, classes, &coefficients.on(backend));

        let input = |row, class, unit| inputs.at(row, unit) + weights.at(class, unit);
        let term = |row, class, unit| {
            let input = input(row, class, unit);
            let mean =
                by_unit!(layer.unit(unit), D => D::mean(layer.parameters(unit), input), Categorical => unreachable!());
            coefficients.at(row, class) * mean
        };
        // A sum that cancels is rounded as its largest terms are.
        let largest = weights.values.iter().fold(1.0, |largest, weight| weight.abs().max(largest));
        let size = if layer.layer.is_binary() { 1.0 } else { 3.0 * largest };
        let wanted = Table::from_fn((rows, hidden), |row, unit| (0..count).map(|class| term(row, class, unit)).sum());
        wanted.check(backend, &by_row, 1e-5 * size, "class_gradient by row");
        let wanted = Table::from_fn((count, hidden), |class, unit| (0..rows).map(|row| term(row, class, unit)).sum());
        wanted.check(backend, &by_class, 1e-5 * size, "class_gradient by class");
        if let Some(potential) = potential {
            let wanted = Table::from_fn(potential_shape, |_, at| {
                let term = |(row, class)| {
                    coefficients.at(row, class) * cumulant_gradient(layer, at, |unit| input(row, class, unit))
                };
                (0..rows).flat_map(|row| (0..count).map(move |class| (row, class))).map(term).sum()
            });
            wanted.check(backend, &potential, 1e-5 * size * size, "class_gradient of the potential");
        }
    });
}
