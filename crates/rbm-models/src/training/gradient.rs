//! A gradient, as the list of its terms. The backend sums those of the weights while it takes the step.

use rbm_core::{Backend, ColumnTerm, Factor, Form, Write};

use crate::model::network::Network;
use crate::model::parameters::{ByName, Name, Role, Visible};

/// `weight` · the sum over rows of the derivatives of −F: one phase of a generative gradient.
pub(super) struct Statistics<'a, B: Backend> {
    pub weight: f32,
    pub visible: &'a Visible<B::States>,
    /// The means of the hidden units.
    pub hidden: &'a B::States,
    /// Their inputs, which are needed if their potential has parameters.
    pub inputs: Option<&'a B::States>,
}

/// The terms of the weights' gradients.
pub(super) type Factors<'a, B> = Visible<Vec<Factor<'a, B>>>;

/// Its factors borrow from the phases for `'a`, and its other terms also from the network, for `'n`.
pub(super) struct Gradient<'a, 'n, B: Backend> {
    network: &'n Network<B>,
    factors: Factors<'a, B>,
    sums: ByName<Vec<(f32, ColumnTerm<'n, B::Matrix>)>>,
}

impl<'a: 'n, 'n, B: Backend> Gradient<'a, 'n, B> {
    pub(super) fn new(network: &'n Network<B>) -> Self {
        let factors = network.architecture.visible.map(|_, _| Vec::new());
        Self { network, factors, sums: ByName::from_fn(|_| Some(Vec::new())) }
    }

    /// Adds `weight` · leftᵀ right to the gradient of one part's weights.
    pub(super) fn add_product(&mut self, role: Role, weight: f32, left: &'a B::States, right: &'a B::States) {
        self.factors[role].push(Factor { weight, left, right });
    }

    /// Adds `weight` · the sum of a matrix's rows to the gradient of a parameter that is one row.
    pub(super) fn add_rows(&mut self, name: Name, weight: f32, rows: &'n B::Matrix) {
        self.sums[name].push((weight, ColumnTerm::Values(rows)));
    }

    pub(super) fn add(&mut self, &Statistics { weight, visible, hidden, inputs }: &Statistics<'a, B>) {
        for (role, states) in visible.iter() {
            self.add_product(role, weight, states, hidden);
            self.add_rows(Name::Bias(role), weight, states.plain());
        }
        self.add_rows(Name::HiddenBias, weight, hidden.plain());
        let units = self.network.hidden_units();
        if units.potential.is_some() {
            let inputs = inputs.expect("the phase has summed its inputs").plain();
            self.sums[Name::HiddenPotential].push((weight, ColumnTerm::CumulantGradients(inputs, units)));
        }
    }

    /// Sums the gradient of each parameter in `totals`, and returns the terms of the weights.
    pub(super) fn sum_vectors(self, totals: &mut ByName<B::States>) -> Factors<'a, B> {
        for (name, total) in totals.iter_mut() {
            self.network.backend.column_sums(total.plain_mut(), Write::Replace, &self.sums[name]);
        }
        self.factors
    }
}
