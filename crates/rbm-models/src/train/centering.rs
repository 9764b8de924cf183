//! The centred gradient (Melchior, Fischer and Wiskott 2016), in the plain parametrisation.
//!
//! With offsets μ and λ, and Δ for the data's mean less the model's:
//! ∇W = Δ⟨xᵀh⟩ − μᵀ Δ⟨h⟩ − Δ⟨x⟩ᵀ λ, ∇b = Δ⟨x⟩ − ∇W λ and ∇c = Δ⟨h⟩ − μ ∇W.
//! Those are two more rank-one factors, so sparse states stay sparse.

use std::collections::HashMap;

use rbm_core::{Backend, Factor, Form, Operand, Write};

use super::gradient::{Gradient, Statistics, add_up};
use super::start::BaseRates;
use crate::network::{Network, upload_row};

/// The share of each batch in the running means.
const SLIDE: f32 = 0.01;

/// One layer's rows.
struct Side<B: Backend> {
    /// μ or λ.
    offset: B::States,
    /// Δ⟨x⟩ or Δ⟨h⟩.
    difference: B::States,
    /// ∇W λ or μ ∇W.
    correction: B::Matrix,
}

pub(super) struct Centering<B: Backend> {
    visible: Vec<Side<B>>,
    hidden: Side<B>,
    /// A column for each number of rows that a factor has.
    columns: HashMap<usize, B::Matrix>,
}

impl<B: Backend> Side<B> {
    fn new(backend: &B, means: &[f32]) -> Self {
        let zeros = || backend.zeros(1, means.len());
        Self { offset: upload_row(backend, means).into(), difference: zeros().into(), correction: zeros() }
    }

    /// `phases` starts with the data's.
    fn observe(&mut self, backend: &B, phases: &[(f32, &B::Matrix)]) {
        let (data, offset): (_, &mut B::Matrix) = (phases[0].1, self.offset.plain_mut());
        backend.scale(offset, 1.0 - SLIDE);
        backend.column_sums(offset, Write::Add, SLIDE / backend.shape(data).0 as f32, data);
        add_up(backend, self.difference.plain_mut(), phases.iter().copied());
    }
}

fn rank_one_factors<'a, B: Backend>(visible: [&'a B::States; 2], hidden: [&'a B::States; 2]) -> [Factor<'a, B>; 2] {
    let ([mu, visible_difference], [lambda, hidden_difference]) = (visible, hidden);
    [
        Factor { weight: -1.0, left: mu, right: hidden_difference },
        Factor { weight: -1.0, left: visible_difference, right: lambda },
    ]
}

impl<B: Backend> Centering<B> {
    pub(super) fn new(network: &Network<B>, rates: &[BaseRates]) -> Self {
        let backend = &*network.backend;
        let visible = rates.iter().map(|rates| Side::new(backend, &rates.means)).collect();
        Self { visible, hidden: Side::new(backend, &vec![0.5; network.hidden.width()]), columns: HashMap::new() }
    }

    /// Adds what centring changes in the gradient of `phases`, of which the first is the data's.
    pub(super) fn add_to<'a>(&'a mut self, gradient: &mut Gradient<'a, B>, backend: &B, phases: &[Statistics<B>]) {
        let hidden = &mut self.hidden;
        hidden.observe(backend, &phases.iter().map(|phase| (phase.weight, phase.hidden.plain())).collect::<Vec<_>>());
        // correction += weight · (near · offsetᵀ)ᵀ · far
        let mut project =
            |correction: &mut B::Matrix, write, weight, near: &B::States, offset: &B::States, far: &B::States| {
                let rows = backend.shape(near.plain()).0;
                let column = self.columns.entry(rows).or_insert_with(|| backend.zeros(rows, 1));
                backend.matmul(
                    column,
                    Write::Replace,
                    1.0,
                    Operand::plain(near.plain()),
                    Operand::transposed(offset.plain()),
                );
                backend.matmul(correction, write, weight, Operand::transposed(column), Operand::plain(far.plain()));
            };
        for (part, side) in self.visible.iter_mut().enumerate() {
            side.observe(
                backend,
                &phases.iter().map(|phase| (phase.weight, phase.visible[part].plain())).collect::<Vec<_>>(),
            );
            let plain = phases.iter().map(|phase| Factor::<B> {
                weight: phase.weight,
                left: &phase.visible[part],
                right: phase.hidden,
            });
            let factors =
                plain.chain(rank_one_factors([&side.offset, &side.difference], [&hidden.offset, &hidden.difference]));
            for (index, Factor { weight, left, right }) in factors.enumerate() {
                project(&mut side.correction, Write::term(index), weight, right, &hidden.offset, left);
                project(&mut hidden.correction, Write::term(index + part), weight, left, &side.offset, right);
            }
        }
        let hidden = &self.hidden;
        for (part, side) in self.visible.iter().enumerate() {
            gradient.weights[part]
                .extend(rank_one_factors([&side.offset, &side.difference], [&hidden.offset, &hidden.difference]));
            gradient.biases[part].push((-1.0, &side.correction));
        }
        gradient.hidden_bias.push((-1.0, &hidden.correction));
    }
}
