use rbm_core::Layer;

/// A visible layer, the features or the label, with its parameters.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// Its units.
    pub layer: Layer,
    /// [units, hidden], row after row.
    pub weights: Vec<f32>,
    /// One for each unit.
    pub bias: Vec<f32>,
    /// The biases of independent units that match the training data: where annealing starts.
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

/// The parameters of an RBM with binary hidden units, the same on every backend.
#[derive(Clone, Debug, PartialEq)]
pub struct Rbm {
    /// W and b.
    pub features: Part,
    /// U and d, in a classifier.
    pub labels: Option<Part>,
    /// c.
    pub hidden_bias: Vec<f32>,
    /// Where samples start, if the model was trained by contrastive divergence.
    pub clusters: Option<Clusters>,
}

impl Rbm {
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
        self.labels.as_ref().map_or(0, |labels| labels.bias.len())
    }

    /// The features, then the label.
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        std::iter::once(&self.features).chain(&self.labels)
    }

    /// Says what is wrong, unless the shapes fit each other and every value is finite.
    pub fn check(&self) -> Result<(), String> {
        let finite = |values: &[f32]| values.iter().fold(true, |finite, value| finite & value.is_finite());
        for Part { layer, weights, bias, base_bias } in self.parts() {
            let (units, hidden, base_bias) = (layer.width(), self.hidden(), base_bias.as_ref().unwrap_or(bias));
            if units == 0 || hidden == 0 {
                return Err("a layer has no units".into());
            }
            if bias.len() != units || base_bias.len() != units || weights.len() != units * hidden {
                return Err(format!("the weights and biases do not fit {units} visible and {hidden} hidden units"));
            }
            if ![weights, bias, base_bias, &self.hidden_bias].iter().all(|values| finite(values)) {
                return Err("a weight or bias is not a finite number".into());
            }
        }
        Ok(())
    }
}
