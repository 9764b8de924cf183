use crate::real::Real;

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

    /// Whether the step has a penalty or a shift.
    pub fn has_penalties(&self) -> bool {
        [self.l1, self.l2, self.shift] != [0.0; 3]
    }
}

/// The numbers of one step.
#[derive(Clone, Copy, Debug)]
pub struct Coefficients<T> {
    /// The learning rate, with Adam's correction for the zero start of its mean of gradients.
    pub rate: T,
    /// See [`Rule::l1`].
    pub l1: T,
    /// See [`Rule::l2`].
    pub l2: T,
    /// See [`Rule::shift`].
    pub shift: T,
    /// How much of the last step is kept, under [`Method::Momentum`].
    pub momentum: T,
    /// Adam's correction for the zero start of its mean of squares.
    pub square_correction: T,
    /// See [`Rule::mean_share`].
    pub mean_share: T,
}

impl<T> Coefficients<T> {
    /// Converts each number, in the order of the fields.
    #[inline(always)]
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Coefficients<U> {
        Coefficients {
            rate: convert(self.rate),
            l1: convert(self.l1),
            l2: convert(self.l2),
            shift: convert(self.shift),
            momentum: convert(self.momentum),
            square_correction: convert(self.square_correction),
            mean_share: convert(self.mean_share),
        }
    }
}

/// A [`Rule`] made ready to run.
#[derive(Clone, Copy, Debug)]
pub struct Ascent {
    pub(crate) rule: Rule,
    coefficients: Coefficients<f32>,
}

impl Ascent {
    /// Readies `rule`.
    pub fn new(rule: &Rule) -> Self {
        let Rule { method, rate, l1, l2, shift, mean_share } = *rule;
        let plain = Coefficients { rate, l1, l2, shift, momentum: 0.0, square_correction: 1.0, mean_share };
        let coefficients = match method {
            Method::Plain => plain,
            Method::Momentum(momentum) => Coefficients { momentum, ..plain },
            Method::Adam { update } => {
                let correction = |beta: f32| (1.0 - f64::from(beta).powf(update as f64)).recip() as f32;
                let rate = rate * correction(Method::ADAM_BETA_1);
                Coefficients { rate, square_correction: correction(Method::ADAM_BETA_2), ..plain }
            }
        };
        Self { rule: *rule, coefficients }
    }

    /// The numbers that [`Self::step_by`] takes. A device kernel gets them as arguments, so that one serves every update.
    #[inline]
    pub fn coefficients(&self) -> Coefficients<f32> {
        self.coefficients
    }

    /// The parameter after one step up `gradient`. It must have just the parts that the method needs, and any mean.
    pub fn step<R: Real>(&self, parameter: Parameter<R>, gradient: R) -> Parameter<R> {
        let coefficients = self.coefficients.map(|value| gradient.constant(value));
        Self::step_by(&coefficients, self.rule.has_penalties(), parameter, gradient)
    }

    /// One step up `gradient`, by the method that the parts of `parameter` imply.
    /// Unless it is `penalised`, the penalties and the shift are left out.
    #[inline(always)]
    pub fn step_by<R: Real>(
        coefficients: &Coefficients<R>,
        penalised: bool,
        parameter: Parameter<R>,
        gradient: R,
    ) -> Parameter<R> {
        let Coefficients { rate, l1, l2, shift, momentum, square_correction, mean_share } = *coefficients;
        let Parameter { value, velocity, square, mean } = parameter;
        let slope = if penalised { value.sign().mul_add(-l1, value.mul_add(-l2, gradient)) } else { gradient };
        let (value, velocity, square) = match (velocity, square) {
            (None, _) => (slope.mul_add(rate, value), None, None),
            (Some(velocity), None) => {
                let velocity = velocity.mul_add(momentum, slope * rate).flushed();
                (value + velocity, Some(velocity), None)
            }
            (Some(first), Some(second)) => {
                let first = slope.times(1.0 - Method::ADAM_BETA_1).plus_times(Method::ADAM_BETA_1, first).flushed();
                let second =
                    (slope * slope).times(1.0 - Method::ADAM_BETA_2).plus_times(Method::ADAM_BETA_2, second).flushed();
                let spread = (second * square_correction).sqrt().plus(Method::ADAM_EPSILON);
                ((first / spread).mul_add(rate, value), Some(first), Some(second))
            }
        };
        let value = if penalised { (value - shift).flushed() } else { value };
        let mean = mean.map(
            #[inline(always)]
            |mean| Self::averaged(mean, value, mean_share),
        );
        Parameter { value, velocity, square, mean }
    }

    #[inline(always)]
    pub(crate) fn averaged<R: Real>(mean: R, value: R, share: R) -> R {
        (value - mean).mul_add(share, mean)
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

    /// Borrows each part for reading.
    #[inline]
    pub fn as_ref(&self) -> Parameter<&T> {
        Parameter {
            value: &self.value,
            velocity: self.velocity.as_ref(),
            square: self.square.as_ref(),
            mean: self.mean.as_ref(),
        }
    }

    /// Borrows each part for writing.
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
