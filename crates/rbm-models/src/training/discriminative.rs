//! The discriminative term of a batch's gradient.

use rbm_core::{Backend, BackendExt, ClassSums, Combine, Form, Rows};

use super::gradient::Gradient;
use crate::model::network::Network;
use crate::model::one_hot::OneHot;
use crate::model::parameters::{Name, Role};
use crate::sampling::dropout::Mask;
use crate::sampling::gibbs::Chains;
use crate::sampling::visible::VisibleStates;

/// The exact gradient of log p(y | x) + α · (the positive phase of log p(x, y)).
///
/// With e_y = (1 + α) [y is the true class] − p(y | x), the gradients are
/// ∇d = e, ∇U_y = e_y Γ′(o_y), ∇c = g = Σ_y e_y Γ′(o_y), ∇W = xᵀg and ∇b = α x.
/// The α-terms come free, because Γ′(o_y) at the true class is ĥ⁰.
///
/// With missing cells the gradient is E[statistics | observed, y] − E[statistics | observed], and the
/// two take different completions. This then holds only the second: e_y = −p(y | x), and ∇b = −x.
pub(super) struct Discriminative<B: Backend> {
    /// The rows, completed without their labels. Made for the first rows that have missing cells.
    pub label_free: Option<Chains<B>>,
    /// −e, and so the three sums are of the opposite sign too.
    excess: B::Matrix,
    pub by_row: B::States,
    by_class: B::States,
    potential: Option<B::Matrix>,
    /// The left factor that makes `by_class` a gradient of U.
    identity: B::States,
    /// Under dropout: x W + c, with the units that are left out switched off; and a 1 for each class.
    masked_inputs: Option<(B::States, B::Matrix)>,
}

impl<B: Backend> Discriminative<B> {
    pub(super) fn new(network: &Network<B>, rows: usize) -> Self {
        let backend = &*network.backend;
        let classes = network.classes();
        let mut identity = backend.states(classes, classes);
        let diagonal = OneHot::new((0..classes as u32).map(Some), classes);
        backend.gather(&mut identity, Rows::new(&diagonal.dataset(), &Vec::from_iter(0..classes)));
        Self {
            label_free: None,
            excess: backend.zeros(rows, classes),
            by_row: network.hidden_states(rows),
            by_class: network.hidden_states(classes),
            potential: network.hidden_units().potential.map(|potential| backend.zeros(1, backend.shape(potential).1)),
            identity,
            masked_inputs: None,
        }
    }

    /// Sums the terms of some rows, in which the true class has the weight `label_weight`.
    pub(super) fn compute(
        &mut self,
        network: &Network<B>,
        rows: &mut VisibleStates<B>,
        label_weight: f32,
        mask: Option<&Mask<B>>,
    ) {
        let backend = &*network.backend;
        let count = rows.rows;
        let inputs = rows.sum_feature_inputs(network);
        match mask {
            None => network.posterior(inputs, &mut self.excess),
            Some(mask) => {
                let room = || (network.hidden_states(count), backend.upload_row(&vec![1.0; network.classes()]));
                let (masked, ones) = self.masked_inputs.get_or_insert_with(room);
                backend.combine(masked.plain_mut(), Combine::Replace(1.0), inputs.plain());
                mask.switch_off(backend, masked.plain_mut());
                // The scores are d + Σ Γ / kept, and the bias d is not to be divided.
                network.class_scores(masked, &mut self.excess);
                backend.combine(&mut self.excess, Combine::Add(mask.kept - 1.0), network.bias(Role::Label));
                backend.combine(&mut self.excess, Combine::Times(1.0 / mask.kept), ones);
                backend.activate(&mut self.excess, network.layer(Role::Label).into());
            }
        }
        backend.combine(&mut self.excess, Combine::Add(-label_weight), rows.states()[Role::Label].plain());
        let sums = ClassSums {
            by_row: self.by_row.plain_mut(),
            by_class: self.by_class.plain_mut(),
            potential: self.potential.as_mut(),
        };
        let inputs = self.masked_inputs.as_ref().map_or(rows.sum_feature_inputs(network), |(masked, _)| masked);
        backend.class_gradient(sums, network.by_class(inputs), &self.excess);
        if let Some(mask) = mask {
            [&mut self.by_row, &mut self.by_class].into_iter().for_each(|sums| mask.enlarge(backend, sums.plain_mut()));
        }
    }

    pub(super) fn add_to<'a: 'n, 'n>(
        &'a self,
        gradient: &mut Gradient<'a, 'n, B>,
        features: &'a B::States,
        label_weight: f32,
        weight: f32,
    ) {
        gradient.add_product(Role::Features, -weight, features, &self.by_row);
        gradient.add_product(Role::Label, -weight, &self.identity, &self.by_class);
        gradient.add_rows(Name::Bias(Role::Label), -weight, &self.excess);
        gradient.add_rows(Name::HiddenBias, -weight, self.by_row.plain());
        if let Some(potential) = &self.potential {
            gradient.add_rows(Name::HiddenPotential, -weight, potential);
        }
        if label_weight != 1.0 {
            gradient.add_rows(Name::Bias(Role::Features), (label_weight - 1.0) * weight, features.plain());
        }
    }
}
