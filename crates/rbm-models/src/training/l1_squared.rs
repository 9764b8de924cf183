//! The L1² penalty of Tubiana, Cocco and Monasson (2019): λ / (2 V) · Σⱼ (Σᵢ |Wᵢⱼ|)², for V visible states.
//!
//! It makes the weights sparse as L1 does, but presses harder on the larger hidden units, and so keeps the small ones alive.

use rbm_core::{Backend, BackendExt, ColumnTerm, Combine, Factor, Form, Parameter, Rule, SumOverWorkers, Write};

/// The room that steps under the penalty need.
pub(super) struct L1Squared<B: Backend> {
    gradient: Parameter<B::Weights>,
    /// For each hidden unit: λ / V times the sum of its weights' magnitudes, and −λ / V.
    norms: B::Matrix,
    minus_strengths: B::Matrix,
    scratch: Option<B::Matrix>,
}

impl<B: Backend> L1Squared<B> {
    pub(super) fn new(backend: &B, lambda: f32, [states, hidden]: [usize; 2]) -> Self {
        let minus_strengths = backend.upload_row(&vec![-lambda / states as f32; hidden]);
        let gradient = Parameter::new(backend.zeros(states, hidden).into());
        Self { gradient, norms: backend.zeros(1, hidden), minus_strengths, scratch: None }
    }

    /// What [`Backend::update`] does without it.
    pub(super) fn update(
        &mut self,
        backend: &B,
        weights: &mut Parameter<B::Weights>,
        factors: &[Factor<B>],
        rule: &Rule,
        workers: Option<SumOverWorkers>,
    ) {
        let values = weights.value.plain();
        let gradient = self.gradient.value.plain_mut();
        backend.combine(gradient, Combine::Replace(1.0), values);
        backend.combine(gradient, Combine::TimesSign, &self.minus_strengths);
        // The gradient now has the opposite sign of each weight, and the size λ / V.
        backend.column_sums(&mut self.norms, Write::Replace, &[(-1.0, ColumnTerm::Products(values, gradient))]);
        backend.combine(gradient, Combine::TimesSign, &self.norms);
        backend.update(&mut self.gradient, factors, &Rule::plain(1.0), &mut self.scratch, workers);
        backend.apply(weights.as_mut().map(Form::plain_mut), self.gradient.value.plain(), rule);
    }
}
