/// How a gradient becomes a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// θ ← θ + rate · gradient.
    Plain,
    /// Δ ← momentum · Δ + rate · gradient; θ ← θ + Δ. Needs [`Parameter::velocity`].
    Momentum(f32),
    /// Adam (Kingma and Ba 2015). Needs [`Parameter::velocity`] and [`Parameter::square`].
    Adam {
        /// The number of this update, from 1.
        update: u64,
    },
}

impl Method {
    /// The decay of Adam's running mean of gradients.
    pub const ADAM_BETA_1: f32 = 0.9;
    /// The decay of its running mean of their squares.
    pub const ADAM_BETA_2: f32 = 0.999;
    /// What it adds to the root of the latter.
    pub const ADAM_EPSILON: f32 = 1e-8;
}

/// One step of gradient ascent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rule {
    /// How the gradient becomes a step.
    pub method: Method,
    /// The learning rate.
    pub rate: f32,
    /// The gradient loses `l1` · sign(θ).
    pub l1: f32,
    /// The gradient loses `l2` · θ.
    pub l2: f32,
    /// Subtracted from θ after the step.
    pub shift: f32,
    /// The share that the new θ takes in [`Parameter::mean`], if there is one.
    pub mean_share: f32,
}

impl Rule {
    /// θ ← θ + rate · gradient, and nothing else.
    pub fn plain(rate: f32) -> Self {
        Self { method: Method::Plain, rate, l1: 0.0, l2: 0.0, shift: 0.0, mean_share: 0.0 }
    }

    /// Whether the step only adds a multiple of the gradient, so that zeros in it need no work.
    pub fn only_adds<T>(&self, parameter: &Parameter<T>) -> bool {
        self.method == Method::Plain && [self.l1, self.l2, self.shift] == [0.0; 3] && parameter.mean.is_none()
    }
}

/// A trained value, and what a [`Rule`] remembers about it. All have one shape.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parameter<T> {
    /// θ.
    pub value: T,
    /// The last step, or Adam's mean of gradients.
    pub velocity: Option<T>,
    /// Adam's mean of squared gradients.
    pub square: Option<T>,
    /// The running mean of θ.
    pub mean: Option<T>,
}

impl<T> Parameter<T> {
    /// A value with nothing remembered.
    pub fn new(value: T) -> Self {
        Self { value, velocity: None, square: None, mean: None }
    }

    /// Borrows each part.
    #[inline]
    pub fn as_mut(&mut self) -> Parameter<&mut T> {
        Parameter {
            value: &mut self.value,
            velocity: self.velocity.as_mut(),
            square: self.square.as_mut(),
            mean: self.mean.as_mut(),
        }
    }

    /// Converts each part.
    #[inline]
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Parameter<U> {
        Parameter {
            value: convert(self.value),
            velocity: self.velocity.map(&mut convert),
            square: self.square.map(&mut convert),
            mean: self.mean.map(&mut convert),
        }
    }
}

impl<T> IntoIterator for Parameter<T> {
    type Item = T;
    type IntoIter = std::iter::Flatten<std::array::IntoIter<Option<T>, 4>>;

    /// The parts that it has, in the order of its fields.
    fn into_iter(self) -> Self::IntoIter {
        [Some(self.value), self.velocity, self.square, self.mean].into_iter().flatten()
    }
}
