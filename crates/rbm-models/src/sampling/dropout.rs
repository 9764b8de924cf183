//! Dropout (Srivastava and others 2014): each row leaves out a random choice of a layer's units.
//!
//! The units that stay are divided by their share, so that the trained model needs no change.

use rbm_core::{Backend, BackendExt, Combine, Draw, Form, Layer, Output, Propagation, Unit};

/// The shares of the units that are left out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Dropout {
    pub input: f32,
    pub hidden: f32,
}

/// No binary unit is on with this much less input.
const OFF: f32 = 64.0;

/// Which units of a layer each of some rows keeps.
pub(crate) struct Mask<B: Backend> {
    /// The share that is kept.
    pub kept: f32,
    bits: B::States,
    layer: Layer,
    log_odds: B::Matrix,
    ones: B::Matrix,
}

impl<B: Backend> Mask<B> {
    /// A mask for `rows` of `width` units, unless the share that is `dropped` is zero.
    pub(crate) fn new(backend: &B, dropped: f32, rows: usize, width: usize) -> Option<Self> {
        let kept = 1.0 - dropped;
        (dropped > 0.0).then(|| Self {
            kept,
            bits: backend.states(rows, width),
            layer: Layer::new(Unit::Binary, width),
            log_odds: backend.upload_row(&vec![(kept / dropped).ln(); width]),
            ones: backend.upload_row(&vec![1.0; width]),
        })
    }

    pub(crate) fn draw(&mut self, backend: &B, draw: Draw) {
        backend.propagate(&Propagation::new(&[], &self.log_odds, &self.layer), Output::Samples(&mut self.bits, draw));
    }

    pub(crate) fn apply(&self, backend: &B, states: &mut B::States) {
        backend.combine(states.plain_mut(), Combine::Times(1.0 / self.kept), self.bits.plain());
    }

    /// Divides a value for each unit by the share that is kept.
    pub(crate) fn enlarge(&self, backend: &B, values: &mut B::Matrix) {
        backend.combine(values, Combine::Times(1.0 / self.kept), &self.ones);
    }

    /// Lowers the `inputs` of the binary units that are left out, until they are never on.
    pub(crate) fn switch_off(&self, backend: &B, inputs: &mut B::Matrix) {
        backend.combine(inputs, Combine::Times(1.0), self.bits.plain());
        backend.combine(inputs, Combine::Add(OFF), self.bits.plain());
        backend.combine(inputs, Combine::Add(-OFF), &self.ones);
    }
}

/// The masks of an RBM's features and hidden units. A row and the chain that starts from it have the same ones.
pub(crate) struct Masks<B: Backend> {
    pub features: Option<Mask<B>>,
    pub hidden: Option<Mask<B>>,
}

impl<B: Backend> Masks<B> {
    pub(crate) const NONE: Self = Self { features: None, hidden: None };

    pub(crate) fn new(backend: &B, dropout: Dropout, rows: usize, [visible, hidden]: [usize; 2]) -> Self {
        Self {
            features: Mask::new(backend, dropout.input, rows, visible),
            hidden: Mask::new(backend, dropout.hidden, rows, hidden),
        }
    }

    pub(crate) fn draw(&mut self, backend: &B, draw: Draw) {
        for (mask, stream) in [(&mut self.features, 0), (&mut self.hidden, 1)] {
            mask.iter_mut().for_each(|mask| mask.draw(backend, draw.child(stream)));
        }
    }
}
