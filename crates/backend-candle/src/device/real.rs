//! The arithmetic of unit types and update rules, on whole tensors.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};

use candle_core::{Device, Result, Shape, Tensor};
use rbm_core::Real;

/// Holds the tensors of one formula, so that their handles can be `Copy`. They all broadcast to one shape.
pub(super) struct Arena {
    device: Device,
    shape: Shape,
    /// The tensors so far, or the first failure.
    tensors: RefCell<Result<Vec<Tensor>>>,
}

/// A tensor in an [`Arena`], or one number for all its entries.
#[derive(Clone, Copy)]
pub(super) struct Whole<'a> {
    arena: &'a Arena,
    value: Value,
}

#[derive(Clone, Copy)]
enum Value {
    /// Arithmetic on constants needs no device, and the standard units have many.
    Constant(f32),
    Tensor(usize),
}

impl Arena {
    /// For results of the shape and device of `model`.
    pub(super) fn like(model: &Tensor) -> Self {
        Self { device: model.device().clone(), shape: model.shape().clone(), tensors: RefCell::new(Ok(Vec::new())) }
    }

    pub(super) fn constant(&self, value: f32) -> Whole<'_> {
        Whole { arena: self, value: Value::Constant(value) }
    }

    /// Keeps a tensor. A failure waits for [`Whole::tensor`].
    pub(super) fn keep(&self, tensor: Result<Tensor>) -> Whole<'_> {
        let mut tensors = self.tensors.borrow_mut();
        match (&mut *tensors, tensor) {
            (Ok(kept), Ok(tensor)) => {
                kept.push(tensor);
                return Whole { arena: self, value: Value::Tensor(kept.len() - 1) };
            }
            (Ok(_), Err(cause)) => *tensors = Err(cause),
            (Err(_), _) => {}
        }
        self.constant(0.0)
    }
}

impl Whole<'_> {
    /// The values, in the shape of their arena.
    pub(super) fn tensor(self) -> Result<Tensor> {
        self.stored()?.broadcast_as(&self.arena.shape)
    }

    fn stored(self) -> Result<Tensor> {
        match (&*self.arena.tensors.borrow(), self.value) {
            (Err(cause), _) => Err(candle_core::Error::msg(cause.to_string())),
            (Ok(_), Value::Constant(value)) => Tensor::new(value, &self.arena.device),
            (Ok(tensors), Value::Tensor(index)) => Ok(tensors[index].clone()),
        }
    }

    fn unary(self, of_number: impl FnOnce(f32) -> f32, of_tensor: impl FnOnce(&Tensor) -> Result<Tensor>) -> Self {
        match self.value {
            Value::Constant(value) => self.constant(of_number(value)),
            Value::Tensor(_) => self.arena.keep(self.stored().and_then(|tensor| of_tensor(&tensor))),
        }
    }

    fn binary(
        self,
        other: Self,
        of_numbers: fn(f32, f32) -> f32,
        of_tensors: fn(&Tensor, &Tensor) -> Result<Tensor>,
    ) -> Self {
        match (self.value, other.value) {
            (Value::Constant(a), Value::Constant(b)) => self.constant(of_numbers(a, b)),
            _ => self.arena.keep(self.stored().and_then(|a| of_tensors(&a, &other.stored()?))),
        }
    }

    /// `self` · `factor` + `term`, in at most one operation that sends no tensor to the device.
    fn affine(self, factor: f32, term: f32) -> Self {
        if (factor, term) == (1.0, 0.0) {
            return self;
        }
        self.unary(|value| value * factor + term, |tensor| tensor.affine(factor.into(), term.into()))
    }
}

impl Add for Whole<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        match (self.value, other.value) {
            (_, Value::Constant(term)) => self.affine(1.0, term),
            (Value::Constant(term), _) => other.affine(1.0, term),
            _ => self.binary(other, f32::add, Tensor::broadcast_add),
        }
    }
}

impl Sub for Whole<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        match (self.value, other.value) {
            (_, Value::Constant(term)) => self.affine(1.0, -term),
            (Value::Constant(term), _) => other.affine(-1.0, term),
            _ => self.binary(other, f32::sub, Tensor::broadcast_sub),
        }
    }
}

impl Mul for Whole<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        match (self.value, other.value) {
            (_, Value::Constant(factor)) => self.affine(factor, 0.0),
            (Value::Constant(factor), _) => other.affine(factor, 0.0),
            _ => self.binary(other, f32::mul, Tensor::broadcast_mul),
        }
    }
}

impl Div for Whole<'_> {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        self.binary(other, f32::div, Tensor::broadcast_div)
    }
}

impl Neg for Whole<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.affine(-1.0, 0.0)
    }
}

impl Real for Whole<'_> {
    /// A tensor of bytes, or the constant 0 or 1.
    type Mask = Self;

    fn constant(self, value: f32) -> Self {
        self.arena.constant(value)
    }

    fn mul_add(self, factor: Self, term: Self) -> Self {
        self * factor + term
    }

    fn exp(self) -> Self {
        self.unary(f32::exp, Tensor::exp)
    }

    fn ln(self) -> Self {
        self.unary(f32::ln, Tensor::log)
    }

    fn sqrt(self) -> Self {
        self.unary(f32::sqrt, Tensor::sqrt)
    }

    fn abs(self) -> Self {
        self.unary(f32::abs, Tensor::abs)
    }

    fn max(self, other: Self) -> Self {
        self.binary(other, f32::max, Tensor::broadcast_maximum)
    }

    fn min(self, other: Self) -> Self {
        self.binary(other, f32::min, Tensor::broadcast_minimum)
    }

    fn less(self, other: Self) -> Self {
        self.binary(other, |a, b| f32::from(a < b), Tensor::broadcast_lt)
    }

    fn select(mask: Self, chosen: Self, otherwise: Self) -> Self {
        match (mask.value, chosen.value, otherwise.value) {
            (Value::Constant(0.0), ..) => otherwise,
            (Value::Constant(_), ..) => chosen,
            (_, Value::Constant(1.0), Value::Constant(0.0)) => {
                mask.unary(|bit| bit, |mask| mask.to_dtype(candle_core::DType::F32))
            }
            _ => {
                mask.arena.keep(mask.tensor().and_then(|mask| mask.where_cond(&chosen.tensor()?, &otherwise.tensor()?)))
            }
        }
    }

    fn sign(self) -> Self {
        self.unary(|value| f64::from(value).sign() as f32, Tensor::sign)
    }

    fn recip(self) -> Self {
        self.unary(f32::recip, Tensor::recip)
    }
}
