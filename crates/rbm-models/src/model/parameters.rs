//! The one list of a model's parameters. The optimiser, averaging, workers, checkpoints and the model file go by it.

use std::ops::{Index, IndexMut, Range};

use rbm_core::Layer;
use serde::{Deserialize, Serialize};

/// What a part of the visible layer stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The columns of the data, x.
    Features,
    /// The class of a row, y.
    Label,
}

/// Something for each part of the visible layer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Visible<T> {
    pub features: T,
    pub label: Option<T>,
}

impl<T> Visible<T> {
    pub(crate) fn iter(&self) -> impl Iterator<Item = (Role, &T)> + Clone {
        [(Role::Features, &self.features)].into_iter().chain(self.label.as_ref().map(|label| (Role::Label, label)))
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (Role, &mut T)> {
        [(Role::Features, &mut self.features)].into_iter().chain(self.label.as_mut().map(|label| (Role::Label, label)))
    }

    pub(crate) fn map<'a, U>(&'a self, mut convert: impl FnMut(Role, &'a T) -> U) -> Visible<U> {
        Visible {
            features: convert(Role::Features, &self.features),
            label: self.label.as_ref().map(|label| convert(Role::Label, label)),
        }
    }
}

impl<T> Index<Role> for Visible<T> {
    type Output = T;

    fn index(&self, role: Role) -> &T {
        match role {
            Role::Features => &self.features,
            Role::Label => self.label.as_ref().expect("the model has a label"),
        }
    }
}

impl<T> IndexMut<Role> for Visible<T> {
    fn index_mut(&mut self, role: Role) -> &mut T {
        match role {
            Role::Features => &mut self.features,
            Role::Label => self.label.as_mut().expect("the model has a label"),
        }
    }
}

/// A parameter of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    /// W or U.
    Weights(Role),
    /// b or d.
    Bias(Role),
    /// c.
    HiddenBias,
    /// The parameters of the hidden units' potentials.
    HiddenPotential,
    /// The logarithm of each Gaussian feature's noise σ.
    LogSigma,
}

impl Name {
    /// Every parameter that a model may have.
    pub const ALL: [Self; 7] = [
        Self::Weights(Role::Features),
        Self::Bias(Role::Features),
        Self::Weights(Role::Label),
        Self::Bias(Role::Label),
        Self::HiddenBias,
        Self::HiddenPotential,
        Self::LogSigma,
    ];

    /// The name of its tensor in a model file.
    pub fn tensor(self) -> &'static str {
        match self {
            Self::Weights(Role::Features) => "weights",
            Self::Bias(Role::Features) => "visible_bias",
            Self::Weights(Role::Label) => "label_weights",
            Self::Bias(Role::Label) => "label_bias",
            Self::HiddenBias => "hidden_bias",
            Self::HiddenPotential => "hidden_potential",
            Self::LogSigma => "visible_log_sigma",
        }
    }

    fn place(self) -> usize {
        Self::ALL.iter().position(|&name| name == self).expect("every name is listed")
    }
}

/// Something for each of some parameters.
pub(crate) struct ByName<T>([Option<T>; Name::ALL.len()]);

impl<T> ByName<T> {
    pub(crate) fn from_fn(make: impl FnMut(Name) -> Option<T>) -> Self {
        Self(Name::ALL.map(make))
    }

    pub(crate) fn get(&self, name: Name) -> Option<&T> {
        self.0[name.place()].as_ref()
    }

    pub(crate) fn get_mut(&mut self, name: Name) -> Option<&mut T> {
        self.0[name.place()].as_mut()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Name, &T)> {
        Name::ALL.into_iter().zip(&self.0).filter_map(|(name, entry)| Some((name, entry.as_ref()?)))
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (Name, &mut T)> {
        Name::ALL.into_iter().zip(&mut self.0).filter_map(|(name, entry)| Some((name, entry.as_mut()?)))
    }
}

impl<T> Index<Name> for ByName<T> {
    type Output = T;

    fn index(&self, name: Name) -> &T {
        self.get(name).expect("the model has this parameter")
    }
}

impl<T> IndexMut<Name> for ByName<T> {
    fn index_mut(&mut self, name: Name) -> &mut T {
        self.get_mut(name).expect("the model has this parameter")
    }
}

/// The units of a model, which settle the parameters that it has and their shapes.
#[derive(Clone, Debug)]
pub(crate) struct Architecture {
    pub visible: Visible<Layer>,
    pub hidden: Layer,
    /// Whether the features have a σ of their own, rather than 1.
    pub has_sigma: bool,
    /// See [`Rbm::ordinal`](super::rbm::Rbm::ordinal).
    pub ordinal: Vec<Range<usize>>,
}

impl Architecture {
    /// The shape of a parameter's tensor, if the model has that parameter.
    pub(crate) fn shape(&self, name: Name) -> Option<Vec<usize>> {
        let hidden = self.hidden.width();
        let width = |wanted| self.visible.iter().find(|&(role, _)| role == wanted).map(|(_, layer)| layer.width());
        match name {
            Name::Weights(role) => Some(vec![width(role)?, hidden]),
            Name::Bias(role) => Some(vec![width(role)?]),
            Name::HiddenBias => Some(vec![hidden]),
            Name::HiddenPotential => (self.hidden.parameters() > 0).then(|| vec![self.hidden.parameters(), hidden]),
            Name::LogSigma => self.has_sigma.then(|| vec![self.visible.features.width()]),
        }
    }

    /// Whether Z is finite whatever the weights. Unbounded units on both sides can feed each other without limit.
    pub(crate) fn is_normalisable(&self) -> bool {
        self.hidden.is_discrete() || self.visible.features.is_discrete()
    }
}
