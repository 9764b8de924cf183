use super::fixtures::{SHAPES, STATE_KINDS, Table, layers, stale};
use crate::{Backend, Direction, Form, Key, Layer, Output, Propagation, Source, Unit, steps};

/// Asserts that `states` feed a product as their plain values do, whatever else their form holds.
pub(super) fn check_as_source<B: Backend>(backend: &B, states: &B::States, what: &str) {
    let (rows, columns) = backend.shape(states.plain());
    let weights = Table::random((columns, 3), 1.0, 8).on(backend).into();
    let sources = [Source { states, weights: &weights, direction: Direction::Up }];
    let bias = backend.zeros(1, 3);
    let layer = Layer::new(Unit::Binary, 3);
    let (mut wanted, mut found) = (stale(backend, (rows, 3)), stale(backend, (rows, 3)));
    steps::propagate(backend, &Propagation::new(&sources, &bias, &layer), Output::Inputs(&mut wanted));
    backend.propagate(&Propagation::new(&sources, &bias, &layer), Output::Inputs(&mut found));
    Table::of(backend, wanted.plain()).check(
        backend,
        found.plain(),
        1e-4,
        &format!("a product with the result of {what}"),
    );
}

/// [`Backend::propagate`] against the provided step.
pub fn propagate<B: Backend>(backend: &B) {
    for (case, (shape @ (rows, columns), inner)) in
        SHAPES.into_iter().flat_map(|shape| [1, 150].map(|inner| (shape, inner))).enumerate()
    {
        for (direction, stored) in [(Direction::Up, (inner, columns)), (Direction::Down, (columns, inner))] {
            let weights = Table::random(stored, 0.5, 1).on(backend).into();
            let label_weights = Table::random((4, columns), 1.0, 2).on(backend).into();
            let labels = Table::states((rows, 4), 0.25, true, 3).on(backend).into();
            let base = Table::random((1, columns), 1.0, 4).on(backend);
            let clamp =
                Table::from_fn(shape, |row, column| if (row + column) % 3 == 0 { 1.0 } else { f64::NAN }).on(backend);
            for (kind, (density, binary)) in STATE_KINDS.into_iter().enumerate() {
                let states = Table::states((rows, inner), density, binary, 5).on(backend).into();
                let sources = [
                    Source { states: &states, weights: &weights, direction },
                    Source { states: &labels, weights: &label_weights, direction: Direction::Up },
                ];
                for (variant, layer) in (case + kind..).zip(layers(backend, columns)) {
                    let bias = Table::random((if variant % 5 == 0 { rows } else { 1 }, columns), 1.0, 6).on(backend);
                    let plain = Propagation::new(&sources[..[1, 2, 1, 1, 0, 1, 2][variant % 7]], &bias, layer.units());
                    let propagation = match variant % 3 {
                        0 => plain,
                        1 => Propagation { beta: 0.4, base: Some(&base), ..plain },
                        _ => Propagation { clamp: Some(&clamp), ..plain },
                    };
                    check_outputs(
                        backend,
                        &propagation,
                        shape,
                        &format!("propagate {direction:?} from {inner} at density {density}"),
                    );
                }
            }
        }
    }
}

fn check_outputs<B: Backend>(backend: &B, propagation: &Propagation<B>, shape: (usize, usize), what: &str) {
    let draw = Key::new(7).rows_from(11);
    let run = |step: &dyn Fn(Output<B::States>)| {
        let [mut inputs, mut means, mut samples, mut both_means, mut both_samples] =
            [(); 5].map(|()| stale(backend, shape));
        step(Output::Inputs(&mut inputs));
        step(Output::Means(&mut means));
        step(Output::Samples(&mut samples, draw));
        step(Output::Both { means: &mut both_means, samples: &mut both_samples, draw });
        ([inputs, means, both_means], [samples, both_samples])
    };
    let (wanted, [wanted_samples, _]) = run(&|output| steps::propagate(backend, propagation, output));
    let (found, found_samples) = run(&|output| backend.propagate(propagation, output));
    // The mean of an unbounded unit may change faster than its input.
    let tolerance = if propagation.units.potential.is_some() { 2e-4 } else { 2e-5 };
    for (wanted, found) in wanted.iter().zip(&found) {
        Table::of(backend, wanted.plain()).check(backend, found.plain(), tolerance, what);
    }
    let wanted = Table::of(backend, wanted_samples.plain()).values;
    for samples in &found_samples {
        let found = Table::of(backend, samples.plain()).values;
        // Rounding may tip a rare draw the other way.
        let agreeing = wanted.iter().zip(&found).filter(|(wanted, found)| (*wanted - *found).abs() < 1e-3).count();
        assert!(
            wanted.len() - agreeing <= wanted.len() / 5000 + usize::from(propagation.units.potential.is_some()),
            "{what}: the samples differ"
        );
        check_as_source(backend, samples, what);
    }
}
