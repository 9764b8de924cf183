use std::ops::Range;

use rbm_core::unit::Support;
use rbm_core::{Layer, Unit};

use super::parameters::{Architecture, Name, Role, Visible};
use super::stack::Stack;

/// A part of the visible layer, the features or the label, with its parameters.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// Its units.
    pub layer: Layer,
    /// [units, hidden], row after row.
    pub weights: Vec<f32>,
    /// One for each unit.
    pub bias: Vec<f32>,
    /// The biases of independent units that match the training data.
    pub base_bias: Option<Vec<f32>>,
}

/// A coarse summary of the training data.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Clusters {
    /// For each cluster: the mean of its features, then its one-hot label.
    pub means: Vec<f32>,
    /// The number of rows in each.
    pub sizes: Vec<f32>,
}

/// The parameters of an RBM, the same on every backend.
#[derive(Clone, Debug, PartialEq)]
pub struct Rbm {
    /// W and b.
    pub features: Part,
    /// U and d, in a classifier.
    pub labels: Option<Part>,
    /// The type of the hidden units.
    pub hidden_unit: Unit,
    /// c.
    pub hidden_bias: Vec<f32>,
    /// The parameters of the hidden units' potentials, [parameters, hidden], if their type has any.
    pub hidden_potential: Option<Vec<f32>>,
    /// For each feature column, the logarithm of its learned noise σ: 0 unless it is Gaussian.
    /// The state of such a unit is its standardised value over σ.
    pub log_sigma: Option<Vec<f32>>,
    /// Where annealing starts, in a model that has learned p(x).
    pub clusters: Option<Clusters>,
    /// The states of each categorical unit that are ordered bins, counted through the features and then the label. They
    /// follow from the schema, and only distances between rows depend on them.
    pub ordinal: Vec<Range<usize>>,
    /// In a deep belief network, all that stands on this first layer.
    pub stack: Stack<Self>,
}

impl Rbm {
    /// A model with standard hidden units of this type, one for each bias.
    pub fn new(features: Part, labels: Option<Part>, hidden_unit: Unit, hidden_bias: Vec<f32>) -> Self {
        let count = hidden_unit.parameters() * hidden_bias.len();
        let hidden_potential = (count > 0).then(|| vec![0.0; count]);
        Self {
            features,
            labels,
            hidden_unit,
            hidden_bias,
            hidden_potential,
            log_sigma: None,
            clusters: None,
            ordinal: Vec::new(),
            stack: Stack::default(),
        }
    }

    /// A model without base biases, from the `values` of each parameter, given its name and shape.
    pub(crate) fn try_from_fn<E>(
        architecture: &Architecture,
        values: impl Fn(Name, &[usize]) -> Result<Vec<f32>, E>,
    ) -> Result<Self, E> {
        let part =
            |layer: &Layer| Part { layer: layer.clone(), weights: Vec::new(), bias: Vec::new(), base_bias: None };
        let Visible { features, label } = architecture.visible.map(|_, layer| part(layer));
        let mut rbm = Self {
            hidden_potential: architecture.shape(Name::HiddenPotential).map(|_| Vec::new()),
            log_sigma: architecture.has_sigma.then(Vec::new),
            ordinal: architecture.ordinal.clone(),
            ..Self::new(
                features,
                label,
                architecture.hidden.blocks().first().map_or(Unit::Binary, |block| block.unit),
                Vec::new(),
            )
        };
        for name in Name::ALL {
            if let Some((shape, parameter)) = architecture.shape(name).zip(rbm.get_mut(name)) {
                *parameter = values(name, &shape)?;
            }
        }
        Ok(rbm)
    }

    /// The number of feature columns.
    pub fn visible(&self) -> usize {
        self.features.bias.len()
    }

    /// The number of hidden units.
    pub fn hidden(&self) -> usize {
        self.hidden_bias.len()
    }

    /// The number of classes: 0 without labels.
    pub fn classes(&self) -> usize {
        let output = self.stack.output.as_ref().map(|output| &output.features);
        output.or(self.top().labels.as_ref()).map_or(0, |labels| labels.bias.len())
    }

    /// The features, then the label.
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        std::iter::once(&self.features).chain(&self.labels)
    }

    pub(crate) fn by_role(&self) -> Visible<&Part> {
        Visible { features: &self.features, label: self.labels.as_ref() }
    }

    pub(crate) fn part_mut(&mut self, role: Role) -> Option<&mut Part> {
        match role {
            Role::Features => Some(&mut self.features),
            Role::Label => self.labels.as_mut(),
        }
    }

    /// The values of a parameter, if the model has it.
    pub fn get(&self, name: Name) -> Option<&[f32]> {
        match name {
            Name::Weights(Role::Features) => Some(&self.features.weights),
            Name::Bias(Role::Features) => Some(&self.features.bias),
            Name::Weights(Role::Label) => Some(&self.labels.as_ref()?.weights),
            Name::Bias(Role::Label) => Some(&self.labels.as_ref()?.bias),
            Name::HiddenBias => Some(&self.hidden_bias),
            Name::HiddenPotential => self.hidden_potential.as_deref(),
            Name::LogSigma => self.log_sigma.as_deref(),
        }
    }

    /// The values of a parameter for writing, if the model has it.
    pub fn get_mut(&mut self, name: Name) -> Option<&mut Vec<f32>> {
        match name {
            Name::Weights(role) => Some(&mut self.part_mut(role)?.weights),
            Name::Bias(role) => Some(&mut self.part_mut(role)?.bias),
            Name::HiddenBias => Some(&mut self.hidden_bias),
            Name::HiddenPotential => self.hidden_potential.as_mut(),
            Name::LogSigma => self.log_sigma.as_mut(),
        }
    }

    /// The model given that each visible state is accepted with its share: of the features, and then of the label.
    pub fn narrowed(&self, shares: &[f32]) -> Self {
        // No input comes near this, and annealing can still subtract it from itself.
        const NEVER: f32 = -1e4;
        let mut rbm = self.clone();
        let biases = rbm.features.bias.iter_mut().chain(rbm.labels.iter_mut().flat_map(|labels| &mut labels.bias));
        biases.zip(shares).for_each(|(bias, share)| *bias += share.ln().max(NEVER));
        rbm
    }

    /// σ of each feature column, if it was learned.
    pub fn sigma(&self) -> Option<Vec<f32>> {
        self.log_sigma.as_ref().map(|logarithms| logarithms.iter().map(|logarithm| logarithm.exp()).collect())
    }

    pub(crate) fn architecture(&self) -> Architecture {
        Architecture {
            visible: self.by_role().map(|_, part| part.layer.clone()),
            hidden: Layer::new(self.hidden_unit, self.hidden()),
            has_sigma: self.log_sigma.is_some(),
            ordinal: self.ordinal.clone(),
        }
    }

    /// Says what is wrong, unless the shapes fit each other, every value is finite, and so is Z.
    pub fn check(&self) -> Result<(), String> {
        let architecture = self.architecture();
        if self.hidden() == 0 || self.parts().any(|part| part.layer.width() == 0) {
            return Err("a layer has no units".into());
        }
        if self.hidden_unit.support() == Support::OneHot {
            return Err("hidden units cannot be categorical".into());
        }
        if !architecture.is_normalisable() {
            return Err("Gaussian columns need binary hidden units: with unbounded ones, Z may be infinite".into());
        }
        let parameters = Name::ALL.map(|name| (name, self.get(name)));
        let base_biases = self.by_role().map(|role, part| (Name::Bias(role), part.base_bias.as_deref()));
        let base_biases = base_biases.iter().map(|(_, &pair)| pair).filter(|(_, values)| values.is_some());
        for (name, values) in parameters.into_iter().chain(base_biases) {
            if values.map(<[f32]>::len) != architecture.shape(name).map(|shape| shape.iter().product()) {
                let (visible, hidden) = (self.features.layer.width(), self.hidden());
                return Err(format!("`{}` does not fit {visible} visible and {hidden} hidden units", name.tensor()));
            }
            if !values.unwrap_or_default().iter().fold(true, |finite, value| finite & value.is_finite()) {
                return Err(format!("a value of `{}` is not a finite number", name.tensor()));
            }
        }
        self.check_stack()
    }
}
