//! The further RBMs of a deep belief network (Hinton, Osindero and Teh 2006).

use std::ops::Range;

use rbm_core::{Layer, Unit};

use super::rbm::{Part, Rbm};

/// What stands on a first RBM. For a single RBM it is empty.
///
/// Every member is an RBM, of which a fine-tuned network uses the pass in one direction.
#[derive(Clone, Debug, PartialEq)]
pub struct Stack<T> {
    /// The second layer and those above it. The visible units of each are the hidden units of the one below.
    pub above: Vec<T>,
    /// In a fine-tuned classifier: the RBM whose hidden units are the top layer, and whose one visible unit is the label.
    pub output: Option<Box<T>>,
    /// In an autoencoder: for each layer from the first, the RBM that passes down through it.
    pub decoder: Vec<T>,
}

impl<T> Default for Stack<T> {
    fn default() -> Self {
        Self { above: Vec::new(), output: None, decoder: Vec::new() }
    }
}

impl<T> Stack<T> {
    /// Whether there is only the first RBM.
    pub fn is_empty(&self) -> bool {
        self.above.is_empty() && !self.is_fine_tuned()
    }

    /// Whether it is a classifier or an autoencoder, and so no longer a model of p(x).
    pub fn is_fine_tuned(&self) -> bool {
        self.output.is_some() || !self.decoder.is_empty()
    }

    /// Its members, in the order in which a row passes through them.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.above.iter().chain(self.output.as_deref()).chain(self.decoder.iter().rev())
    }

    /// Its members for writing, in the order in which a row passes through them.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.above.iter_mut().chain(self.output.as_deref_mut()).chain(self.decoder.iter_mut().rev())
    }

    pub(crate) fn map<U>(&self, convert: impl Fn(&T) -> U) -> Stack<U> {
        Stack {
            above: self.above.iter().map(&convert).collect(),
            output: self.output.as_deref().map(|output| Box::new(convert(output))),
            decoder: self.decoder.iter().map(&convert).collect(),
        }
    }

    /// What the names of each member's tensors start with.
    pub(crate) fn prefixes(&self) -> Vec<String> {
        let above = (0..self.above.len()).map(|place| layer_prefix(place + 2));
        let decoder = (1..=self.decoder.len()).rev().map(decoder_prefix);
        above.chain(self.output.as_ref().map(|_| OUTPUT_PREFIX.into())).chain(decoder).collect()
    }
}

pub(super) const OUTPUT_PREFIX: &str = "output.";

pub(super) fn layer_prefix(number: usize) -> String {
    format!("layer_{number}.")
}

pub(super) fn decoder_prefix(number: usize) -> String {
    format!("decoder_{number}.")
}

impl Rbm {
    /// Itself, and then each layer above it.
    pub fn layers(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.stack.above)
    }

    /// Its top layer, which is itself unless it is a stack.
    pub fn top(&self) -> &Self {
        self.stack.above.last().unwrap_or(self)
    }

    /// Says which states are ordered bins, counted through the features and then the label.
    pub fn set_ordinal(&mut self, mut states: Vec<Range<usize>>) {
        let visible = self.visible();
        if let Some(top) = self.stack.above.last_mut().filter(|top| top.labels.is_some()) {
            let of_label = states.extract_if(.., |own| own.start >= visible);
            top.ordinal = of_label.map(|own| top.visible()..top.visible() + own.len()).collect();
        }
        states.retain(|own| own.start < visible || self.labels.is_some());
        self.ordinal = states;
    }

    /// A copy with only what a pass between its layers needs.
    pub(crate) fn bare(&self) -> Self {
        Self { labels: None, clusters: None, stack: Stack::default(), ..self.clone() }
    }

    /// An RBM of so many binary `hidden` units, whose parameters are all zero.
    pub(crate) fn zeros(layer: Layer, hidden: usize) -> Self {
        let part =
            Part { weights: vec![0.0; layer.width() * hidden], bias: vec![0.0; layer.width()], base_bias: None, layer };
        Self::new(part, None, Unit::Binary, vec![0.0; hidden])
    }

    /// Moves the precision γ of Gaussian hidden units into the weights, so that their means are their inputs.
    pub(crate) fn make_linear(&mut self) {
        let Some(log_gammas) = self.hidden_potential.as_mut().filter(|_| self.hidden_unit == Unit::Gaussian) else {
            return;
        };
        for row in self.features.weights.chunks_mut(log_gammas.len()).chain([&mut self.hidden_bias[..]]) {
            row.iter_mut().zip(&*log_gammas).for_each(|(value, log_gamma)| *value /= log_gamma.exp());
        }
        log_gammas.fill(0.0);
    }

    /// Says what is wrong, unless the members of its stack fit each other.
    pub(super) fn check_stack(&self) -> Result<(), String> {
        let Stack { above, output, decoder } = &self.stack;
        self.stack.iter().try_for_each(Self::check)?;
        let holds = |(lower, upper): (&Self, &Self)| {
            lower.labels.is_none() && upper.features.layer == Layer::new(lower.hidden_unit, lower.hidden())
        };
        let mirrors =
            |(up, down): (&Self, &Self)| up.features.layer == down.features.layer && up.hidden() == down.hidden();
        let fits = self.layers().zip(above).all(holds)
            && self.layers().zip(decoder).all(mirrors)
            && (decoder.is_empty() || decoder.len() == above.len() + 1 && output.is_none())
            && output.as_ref().is_none_or(|output| output.hidden() == self.top().hidden())
            && (!self.stack.is_fine_tuned() || self.stack.iter().chain([self]).all(|member| member.labels.is_none()));
        if fits { Ok(()) } else { Err("the layers of the stack do not fit each other".into()) }
    }
}
