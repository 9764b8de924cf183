use super::fixtures::{SHAPES, Table};
use crate::{Backend, Method, Parameter, Rule};

/// Each method, bare and with every extra, and a parameter that has what it needs.
pub(super) fn cases(shape: (usize, usize)) -> impl Iterator<Item = (Rule, Parameter<Table>)> {
    let extras = [(0.0, 0.0, 0.0, false), (0.01, 0.1, 0.0, true), (0.0, 0.0, 0.02, false)];
    [Method::Plain, Method::Momentum(0.7), Method::Adam { update: 3 }].into_iter().flat_map(move |method| {
        extras.map(|(l1, l2, shift, averaged)| {
            let square = Table::from_fn(shape, |row, column| 0.5 + ((row + column) % 4) as f64);
            let parameter = Parameter {
                value: Table::states(shape, 0.9, false, 1),
                velocity: (method != Method::Plain).then(|| Table::random(shape, 0.1, 2)),
                square: matches!(method, Method::Adam { .. }).then_some(square),
                mean: averaged.then(|| Table::random(shape, 1.0, 3)),
            };
            (Rule { method, rate: 0.05, l1, l2, shift, mean_share: 0.25 }, parameter)
        })
    })
}

pub(super) fn check_parts<B: Backend>(backend: &B, wanted: Parameter<Table>, found: Parameter<&B::Matrix>, what: &str) {
    for (wanted, found) in wanted.into_iter().zip(found) {
        wanted.check(backend, found, 2e-5, what);
    }
}

fn reference_step(rule: &Rule, parameter: Parameter<&mut f64>, gradient: f64) {
    let [rate, l1, l2, shift, share] = [rule.rate, rule.l1, rule.l2, rule.shift, rule.mean_share].map(f64::from);
    let value = parameter.value;
    let slope = gradient - l2 * *value - if *value == 0.0 { 0.0 } else { l1 * value.signum() };
    let step = match (rule.method, parameter.velocity, parameter.square) {
        (Method::Momentum(momentum), Some(velocity), _) => {
            *velocity = f64::from(momentum) * *velocity + rate * slope;
            *velocity
        }
        (Method::Adam { update }, Some(first), Some(second)) => {
            (*first, *second) = (0.9 * *first + 0.1 * slope, 0.999 * *second + 0.001 * slope * slope);
            let unbiased = |mean: f64, beta: f64| mean / (1.0 - beta.powi(update as i32));
            rate * unbiased(*first, 0.9) / (unbiased(*second, 0.999).sqrt() + 1e-8)
        }
        _ => rate * slope,
    };
    *value += step - shift;
    if let Some(mean) = parameter.mean {
        *mean += share * (*value - *mean);
    }
}

/// [`Backend::apply`], with every rule.
pub fn apply<B: Backend>(backend: &B) {
    for shape in SHAPES.into_iter().chain([(400, 301)]) {
        let gradient = Table::random(shape, 1.0, 4);
        for (rule, mut wanted) in cases(shape) {
            let mut found = wanted.as_mut().map(|table| table.on(backend));
            backend.apply(found.as_mut(), &gradient.on(backend), &rule);
            for (at, &gradient) in gradient.values.iter().enumerate() {
                reference_step(&rule, wanted.as_mut().map(|table| &mut table.values[at]), gradient);
            }
            check_parts(backend, wanted, found.as_mut().map(|matrix| &*matrix), &format!("apply {rule:?}"));
        }
    }
}
