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
    pub(crate) const ADAM_BETA_1: f32 = 0.9;
    /// The decay of its running mean of their squares.
    pub(crate) const ADAM_BETA_2: f32 = 0.999;
    /// What it adds to the root of the latter.
    pub(crate) const ADAM_EPSILON: f32 = 1e-8;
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
        self.method == Method::Plain && !self.has_penalties() && parameter.mean.is_none()
    }

    pub(crate) fn has_penalties(&self) -> bool {
        [self.l1, self.l2, self.shift] != [0.0; 3]
    }
}

/// The elementwise arithmetic that a [`Rule`] is written in: that of a vector register, or of a whole tensor.
pub trait Values: Clone {
    /// `self` · `factor`.
    fn times(self, factor: f32) -> Self;
    /// `self` + `term`.
    fn plus(self, term: f32) -> Self;
    /// `self` + `factor` · `other`.
    fn plus_times(self, factor: f32, other: Self) -> Self;
    /// `self` / `divisor`.
    fn over(self, divisor: Self) -> Self;
    /// `self`².
    fn squared(self) -> Self;
    /// √`self`.
    fn root(self) -> Self;
    /// −1, 0 or 1.
    fn signs(self) -> Self;
    /// The same, but what decays towards the subnormal numbers may become 0 where those are slow.
    fn flushed(self) -> Self;
}

/// A [`Rule`] made ready to run.
#[derive(Clone, Copy, Debug)]
pub struct Ascent {
    pub(crate) rule: Rule,
    /// How much of the velocity is kept.
    momentum: f32,
    /// What undoes the pull of Adam's two means towards their zero start.
    corrections: [f32; 2],
}

impl Ascent {
    /// Readies `rule`.
    pub fn new(rule: &Rule) -> Self {
        let (momentum, corrections) = match rule.method {
            Method::Plain => (0.0, [1.0; 2]),
            Method::Momentum(momentum) => (momentum, [1.0; 2]),
            Method::Adam { update } => {
                let correction = |beta: f32| (1.0 - f64::from(beta).powf(update as f64)).recip() as f32;
                (Method::ADAM_BETA_1, [Method::ADAM_BETA_1, Method::ADAM_BETA_2].map(correction))
            }
        };
        Self { rule: *rule, momentum, corrections }
    }

    /// The parameter after one step up `gradient`. It must have just the parts that the method needs, and any mean.
    pub fn step<V: Values>(&self, parameter: Parameter<V>, gradient: V) -> Parameter<V> {
        self.step_with(self.rule.has_penalties(), parameter, gradient)
    }

    /// The same, for loops in which `penalised` and the parts that there are are constants.
    #[inline(always)]
    pub(crate) fn step_with<V: Values>(&self, penalised: bool, parameter: Parameter<V>, gradient: V) -> Parameter<V> {
        let (Rule { rate, l1, l2, shift, .. }, Parameter { value, velocity, square, mean }) = (self.rule, parameter);
        let slope = match penalised {
            true => gradient.plus_times(-l2, value.clone()).plus_times(-l1, value.clone().signs()),
            false => gradient,
        };
        let (value, velocity, square) = match (velocity, square) {
            (None, _) => (value.plus_times(rate, slope), None, None),
            (Some(velocity), None) => {
                let velocity = slope.times(rate).plus_times(self.momentum, velocity).flushed();
                (value.plus_times(1.0, velocity.clone()), Some(velocity), None)
            }
            (Some(first), Some(second)) => {
                let ([first_correction, second_correction], beta_2) = (self.corrections, Method::ADAM_BETA_2);
                let first = slope.clone().times(1.0 - self.momentum).plus_times(self.momentum, first).flushed();
                let second = slope.squared().times(1.0 - beta_2).plus_times(beta_2, second).flushed();
                let spread = second.clone().times(second_correction).root().plus(Method::ADAM_EPSILON);
                (value.plus_times(rate * first_correction, first.clone().over(spread)), Some(first), Some(second))
            }
        };
        let value = if penalised { value.plus(-shift).flushed() } else { value };
        let mean = mean.map(|mean| self.averaged(mean, value.clone()));
        Parameter { value, velocity, square, mean }
    }

    #[inline(always)]
    pub(crate) fn averaged<V: Values>(&self, mean: V, value: V) -> V {
        mean.clone().plus_times(self.rule.mean_share, value.plus_times(-1.0, mean))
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
