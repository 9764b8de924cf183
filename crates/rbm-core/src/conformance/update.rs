use super::fixtures::{SHAPES, STATE_KINDS, Table, stale};
use super::rules::{cases, check_parts};
use crate::{Backend, Direction, Factor, Form, Layer, Output, Parameter, Propagation, Rule, Source, Unit, steps};

/// [`Backend::update`] against the provided step, with every rule and mix of factors.
pub fn update<B: Backend>(backend: &B) {
    for (shape @ (visible, hidden), rows) in
        SHAPES.into_iter().chain([(301, 20)]).flat_map(|shape| [1, 70].map(|rows| (shape, rows)))
    {
        let state = |(seed, (density, binary)): (usize, (f64, bool))| -> (B::States, B::States) {
            let rows = rows + seed % 2;
            let seed = seed as u64;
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
            let mut wanted = upload();
            let mut found = upload();
            let mut wanted_scratch = None;
            let mut found_scratch = None;
            for kinds in [&[1][..], &[0, 1, 1], &[4, 2, 1, 3], &[3]] {
                let factors: Vec<_> = kinds.iter().map(|&kind| factor(kind)).collect();
                steps::update(backend, &mut wanted, &factors, &rule, &mut wanted_scratch, None);
                backend.update(&mut found, &factors, &rule, &mut found_scratch, None);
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

/// [`Backend::update`], beside a worker with the same gradient, is a step up twice that gradient.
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
            let double = |values: &mut [f32]| values.iter_mut().for_each(|value| *value *= 2.0);
            let mut scratch = None;
            for _ in 0..2 {
                steps::update(backend, &mut wanted, &factors(0.2), &rule, &mut None, None);
                backend.update(&mut found, &factors(0.1), &rule, &mut scratch, Some(&double));
            }
            let wanted = wanted.as_mut().map(|weights| Table::of(backend, B::Weights::plain(weights)));
            check_parts(
                backend,
                wanted,
                found.as_mut().map(|weights| B::Weights::plain(weights)),
                "update with workers",
            );
        }
    }
}

/// Updates from one example at a time are all seen by the passes between them.
pub fn online<B: Backend>(backend: &B) {
    let shape @ (visible, hidden) = (301, 230);
    let rule = Rule::plain(0.1);
    let [mut wanted, mut found] = [(); 2].map(|()| Parameter::new(Table::random(shape, 1.0, 1).on(backend).into()));
    let bias = backend.zeros(1, hidden);
    let layer = Layer::new(Unit::Binary, hidden);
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
        steps::update(backend, &mut wanted, &factors, &rule, &mut None, None);
        backend.update(&mut found, &factors, &rule, &mut None, None);
    }
    Table::of(backend, wanted.value.plain()).check(backend, found.value.plain(), 2e-5, "updates from one example");
}

/// Asserts that downward passes see the weights as they are now, not an older transposed copy.
fn check_passes_down<B: Backend>(backend: &B, weights: &B::Weights, hidden: &B::States) {
    let shape @ (_, visible) = (backend.shape(hidden.plain()).0, backend.shape(weights.plain()).0);
    let sources = [Source { states: hidden, weights, direction: Direction::Down }];
    let bias = backend.zeros(1, visible);
    let layer = Layer::new(Unit::Binary, visible);
    let mut wanted = stale(backend, shape);
    let mut found = stale(backend, shape);
    let propagation = Propagation::new(&sources, &bias, &layer);
    steps::propagate(backend, &propagation, Output::Inputs(&mut wanted));
    for _ in 0..2 {
        backend.propagate(&propagation, Output::Inputs(&mut found));
        Table::of(backend, wanted.plain()).check(backend, found.plain(), 1e-4, "a downward pass after an update");
    }
}
