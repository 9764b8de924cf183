//! The provided fused steps of [`Backend`], for overrides to fall back on and to be tested against.

use crate::{
    Backend, Dataset, Direction, Factor, Form, Operand, Output, Parameter, Propagation, Rule, Write, primitives,
};

/// See [`Backend::gather`].
pub fn gather<B: Backend>(backend: &B, batch: &mut B::States, data: &Dataset, rows: &[usize]) {
    primitives::map_rows(backend, batch.plain_mut(), 10, |kernels, index, states| {
        data.expand(kernels, rows[index], states)
    });
}

/// See [`Backend::propagate`].
pub fn propagate<B: Backend>(backend: &B, propagation: &Propagation<B>, output: Output<B::States>) {
    let layer = propagation.layer;
    let clamp = |matrix: &mut B::Matrix| {
        if let Some(clamp) = propagation.clamp {
            backend.clamp(matrix, clamp);
        }
    };
    let write_means = |matrix: &mut B::Matrix| {
        write_inputs(backend, propagation, matrix);
        backend.activate(matrix, layer);
    };
    let draw_from = |means: &mut B::Matrix, draw| {
        backend.sample(means, layer, draw);
        clamp(means);
    };
    match output {
        Output::Inputs(inputs) => write_inputs(backend, propagation, inputs.plain_mut()),
        Output::Means(means) => {
            write_means(means.plain_mut());
            clamp(means.plain_mut());
        }
        Output::Samples(samples, draw) => {
            write_means(samples.plain_mut());
            draw_from(samples.plain_mut(), draw);
        }
        Output::Both { means, samples, draw } => {
            write_means(means.plain_mut());
            backend.add_scaled(samples.plain_mut(), Write::Replace, 1.0, B::States::plain(means));
            clamp(means.plain_mut());
            draw_from(samples.plain_mut(), draw);
        }
    }
}

fn write_inputs<B: Backend>(backend: &B, propagation: &Propagation<B>, inputs: &mut B::Matrix) {
    let beta = propagation.beta;
    backend.add_scaled(inputs, Write::Replace, beta, propagation.bias);
    if let Some(base) = propagation.base {
        backend.add_scaled(inputs, Write::Add, 1.0 - beta, base);
    }
    for source in propagation.sources {
        let weights = Operand { matrix: source.weights.plain(), transposed: source.direction == Direction::Down };
        backend.matmul(inputs, Write::Add, beta, Operand::plain(source.states.plain()), weights);
    }
}

/// `gradient` = or += `scale` · the sum of `factors`, of which there is at least one.
fn accumulate<B: Backend>(backend: &B, gradient: &mut B::Matrix, write: Write, scale: f32, factors: &[Factor<B>]) {
    for (index, factor) in factors.iter().enumerate() {
        let (left, right) = (Operand::transposed(factor.left.plain()), Operand::plain(factor.right.plain()));
        backend.matmul(gradient, if index == 0 { write } else { Write::Add }, scale * factor.weight, left, right);
    }
}

/// See [`Backend::update`]: sums the gradient, then calls [`Backend::apply`].
pub fn update<B: Backend>(
    backend: &B,
    weights: &mut Parameter<B::Weights>,
    factors: &[Factor<B>],
    rule: &Rule,
    scratch: &mut Option<B::Matrix>,
) {
    if rule.only_adds(weights) {
        return accumulate(backend, weights.value.plain_mut(), Write::Add, rule.rate, factors);
    }
    apply_gradient(backend, weights, factors, rule, scratch, |_| {});
}

/// See [`Backend::update_together`].
pub fn update_together<B: Backend>(
    backend: &B,
    weights: &mut Parameter<B::Weights>,
    factors: &[Factor<B>],
    rule: &Rule,
    scratch: &mut Option<B::Matrix>,
    sum: &dyn Fn(&mut [f32]),
) {
    apply_gradient(backend, weights, factors, rule, scratch, |gradient| {
        backend.write(gradient, |view| sum(view.into_padded()))
    });
}

fn apply_gradient<B: Backend>(
    backend: &B,
    weights: &mut Parameter<B::Weights>,
    factors: &[Factor<B>],
    rule: &Rule,
    scratch: &mut Option<B::Matrix>,
    amend: impl FnOnce(&mut B::Matrix),
) {
    let weights: Parameter<&mut B::Matrix> = weights.as_mut().map(Form::plain_mut);
    let (rows, columns) = backend.shape(weights.value);
    let gradient = scratch.get_or_insert_with(|| backend.zeros(rows, columns));
    accumulate(backend, gradient, Write::Replace, 1.0, factors);
    amend(gradient);
    backend.apply(weights, gradient, rule);
}
