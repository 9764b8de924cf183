use super::fixtures::{SHAPES, Table, layers};
use super::rules::{cases, check_parts};
use crate::{
    Backend, Cells, Dataset, Direction, Factor, Form, Key, Layer, Output, Parameter, Propagation, Rule, Scaling,
    Source, Unit, steps,
};

/// Densities, and whether the states are binary.
const STATE_KINDS: [(f64, bool); 5] = [(0.0, true), (0.15, true), (0.3, false), (0.9, true), (1.0, false)];

fn stale<B: Backend>(backend: &B, shape: (usize, usize)) -> B::States {
    Table::nan(shape).on(backend).into()
}

/// Asserts that `states` feed a product as their plain values do, whatever else their form holds.
fn check_as_source<B: Backend>(backend: &B, states: &B::States, what: &str) {
    let (rows, columns) = backend.shape(states.plain());
    let weights = Table::random((columns, 3), 1.0, 8).on(backend).into();
    let (sources, bias, layer) = (
        [Source { states, weights: &weights, direction: Direction::Up }],
        backend.zeros(1, 3),
        Layer::new(Unit::Binary, 3),
    );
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

/// [`Backend::gather`], from bytes, floats and sparse rows, with and without scaling.
pub fn gather<B: Backend>(backend: &B) {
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
                let mut batch = stale(backend, shape);
                backend.gather(&mut batch, &Dataset { scaling, ..Dataset::new(cells, 9, columns) }, &order);
                let wanted = Table::from_fn(shape, |row, column| {
                    let value = f64::from(floats[order[row] * columns + column]);
                    if scaling.is_some() { (value - column as f64) * 0.5 } else { value }
                });
                wanted.check(backend, batch.plain(), 0.0, "gather");
                if let Some(held) = backend.hold(&Dataset { scaling, ..Dataset::new(cells, 9, columns) }) {
                    let mut batch = stale(backend, shape);
                    backend.select(&mut batch, &held, &order);
                    wanted.check(backend, batch.plain(), 0.0, "select");
                }
                if scaling.is_none() {
                    backend.scale(batch.plain_mut(), 1.0 / 255.0);
                    check_as_source(backend, &batch, "an edit");
                }
            }
        }
        let mut batch = stale(backend, shape);
        let unit_values: Vec<f32> = grey.values.iter().map(|&value| value as f32).collect();
        backend.gather(&mut batch, &Dataset::floats(&unit_values, columns), &order);
        check_as_source(backend, &batch, "gather");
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
        backend.gather(&mut found, &data, &rows);
        steps::gather(backend, &mut wanted, &data, &rows);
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
                backend.update(&mut weights, &factors, &rule, &mut None);
                weights.value
            });
            Table::of(backend, wanted.plain()).check(backend, found.plain(), 2e-5, "update from sparse rows");
        }
        check_as_source(backend, &found, "gather from sparse rows");
        Table::of(backend, wanted.plain()).check(backend, found.plain(), 0.0, "gather from sparse rows");
    }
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
                for (variant, layer) in (case + kind..).zip(layers(columns)) {
                    let bias = Table::random((if variant % 5 == 0 { rows } else { 1 }, columns), 1.0, 6).on(backend);
                    let plain = Propagation::new(&sources[..[1, 2, 1, 1, 0, 1, 2][variant % 7]], &bias, &layer);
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
    for (wanted, found) in wanted.iter().zip(&found) {
        Table::of(backend, wanted.plain()).check(backend, found.plain(), 2e-5, what);
    }
    let wanted = Table::of(backend, wanted_samples.plain()).values;
    for samples in &found_samples {
        let found = Table::of(backend, samples.plain()).values;
        // Rounding may tip a rare draw the other way.
        let agreeing = wanted.iter().zip(&found).filter(|(wanted, found)| (*wanted - *found).abs() < 1e-3).count();
        assert!(wanted.len() - agreeing <= wanted.len() / 5000, "{what}: the samples differ");
        check_as_source(backend, samples, what);
    }
}

/// [`Backend::update`] against the provided step, with every rule and mix of factors.
pub fn update<B: Backend>(backend: &B) {
    for (shape @ (visible, hidden), rows) in
        SHAPES.into_iter().chain([(301, 20)]).flat_map(|shape| [1, 70].map(|rows| (shape, rows)))
    {
        let state = |(seed, (density, binary)): (usize, (f64, bool))| -> (B::States, B::States) {
            let (rows, seed) = (rows + seed % 2, seed as u64);
            (
                Table::states((rows, visible), density, binary, seed).on(backend).into(),
                Table::random((rows, hidden), 1.0, !seed).on(backend).into(),
            )
        };
        let sides: Vec<_> = STATE_KINDS.into_iter().enumerate().map(state).collect();
        let factor = |kind: usize| Factor::<B> {
            weight: 0.1 * (kind as f32 - 2.5),
            left: &sides[kind].0,
            right: &sides[kind].1,
        };
        for (rule, mut start) in cases(shape) {
            let mut upload = || start.as_mut().map(|table| B::Weights::from(table.on(backend)));
            let (mut wanted, mut found, mut wanted_scratch, mut found_scratch) = (upload(), upload(), None, None);
            for kinds in [&[1][..], &[0, 1, 1], &[4, 2, 1, 3], &[3]] {
                let factors: Vec<_> = kinds.iter().map(|&kind| factor(kind)).collect();
                steps::update(backend, &mut wanted, &factors, &rule, &mut wanted_scratch);
                backend.update(&mut found, &factors, &rule, &mut found_scratch);
                check_passes_down(backend, &found.value, &sides[4].1);
            }
            let wanted = wanted.as_mut().map(|weights| Table::of(backend, B::Weights::plain(weights)));
            check_parts(
                backend,
                wanted,
                found.as_mut().map(|weights| B::Weights::plain(weights)),
                &format!("update {rule:?}"),
            );
        }
    }
}

/// [`Backend::update_together`], beside a worker with the same gradient, is a step up twice that gradient.
pub fn update_together<B: Backend>(backend: &B) {
    for (shape @ (visible, hidden), rows) in
        [((7, 33), 0), ((7, 33), 5), ((135, 301), 0), ((135, 301), 1), ((135, 301), 70)]
    {
        let right = Table::random((rows, hidden), 1.0, 1).on(backend).into();
        let lefts = [0.1, 0.9].map(|density| Table::states((rows, visible), density, true, 2).on(backend).into());
        let factors = |weight| lefts.each_ref().map(|left| Factor::<B> { weight, left, right: &right });
        for (rule, mut start) in cases(shape) {
            let [mut wanted, mut found] =
                [(); 2].map(|()| start.as_mut().map(|table| B::Weights::from(table.on(backend))));
            let (double, mut scratch) = (|values: &mut [f32]| values.iter_mut().for_each(|value| *value *= 2.0), None);
            for _ in 0..2 {
                steps::update(backend, &mut wanted, &factors(0.2), &rule, &mut None);
                backend.update_together(&mut found, &factors(0.1), &rule, &mut scratch, &double);
            }
            let wanted = wanted.as_mut().map(|weights| Table::of(backend, B::Weights::plain(weights)));
            check_parts(backend, wanted, found.as_mut().map(|weights| B::Weights::plain(weights)), "update_together");
        }
    }
}

/// Updates from one example at a time are all seen by the passes between them.
pub fn online<B: Backend>(backend: &B) {
    let (shape @ (visible, hidden), rule) = ((301, 230), Rule::plain(0.1));
    let [mut wanted, mut found] = [(); 2].map(|()| Parameter::new(Table::random(shape, 1.0, 1).on(backend).into()));
    let (bias, layer) = (backend.zeros(1, hidden), Layer::new(Unit::Binary, hidden));
    for seed in 0..100 {
        let left = Table::states((1, visible), 0.15, seed % 3 == 0, seed).on(backend).into();
        if seed % 7 > 0 {
            let [wanted, found] = [&wanted, &found].map(|weights| {
                let sources = [Source { states: &left, weights: &weights.value, direction: Direction::Up }];
                let mut inputs = stale(backend, (1, hidden));
                backend.propagate(&Propagation::new(&sources, &bias, &layer), Output::Inputs(&mut inputs));
                inputs
            });
            Table::of(backend, wanted.plain()).check(backend, found.plain(), 1e-4, "a pass between updates");
        }
        let right = Table::random((1, hidden), 1.0, !seed).on(backend).into();
        let factors = [Factor { weight: 0.5, left: &left, right: &right }];
        steps::update(backend, &mut wanted, &factors, &rule, &mut None);
        backend.update(&mut found, &factors, &rule, &mut None);
    }
    Table::of(backend, wanted.value.plain()).check(backend, found.value.plain(), 2e-5, "updates from one example");
}

/// Asserts that downward passes see the weights as they are now, not an older transposed copy.
fn check_passes_down<B: Backend>(backend: &B, weights: &B::Weights, hidden: &B::States) {
    let shape @ (_, visible) = (backend.shape(hidden.plain()).0, backend.shape(weights.plain()).0);
    let (sources, bias) = ([Source { states: hidden, weights, direction: Direction::Down }], backend.zeros(1, visible));
    let (layer, mut wanted, mut found) =
        (Layer::new(Unit::Binary, visible), stale(backend, shape), stale(backend, shape));
    let propagation = Propagation::new(&sources, &bias, &layer);
    steps::propagate(backend, &propagation, Output::Inputs(&mut wanted));
    for _ in 0..2 {
        backend.propagate(&propagation, Output::Inputs(&mut found));
        Table::of(backend, wanted.plain()).check(backend, found.plain(), 1e-4, "a downward pass after an update");
    }
}
