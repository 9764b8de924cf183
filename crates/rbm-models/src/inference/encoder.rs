//! Turns rows into the means of the hidden units.

use rbm_core::{Backend, ClassSums, Dataset, Form, Key, Output};

use crate::error::Error;
use crate::model::network::Network;
use crate::sampling::gibbs::{Chains, First, Sweep};

/// The workspace that turns rows into hidden means.
pub(super) struct Encoder<'a, B: Backend> {
    network: &'a Network<B>,
    pub chains: Chains<B>,
    /// In a classifier: p(y | x), and room for the sum over rows that comes with the one over classes.
    by_class: Option<[B::Matrix; 2]>,
}

impl<'a, B: Backend> Encoder<'a, B> {
    pub(super) fn new(network: &'a Network<B>, rows: usize) -> Self {
        let classes = network.classes();
        let by_class = || [network.backend.zeros(rows, classes), network.backend.zeros(classes, network.hidden())];
        Self { network, chains: Chains::new(network, rows), by_class: (classes > 0).then(by_class) }
    }

    pub(super) fn run_chains(&mut self, data: &Dataset, rows: &[usize], steps: usize, key: Key) -> Result<(), Error> {
        let draw = key.rows_from(rows[0]);
        self.chains.load(self.network, data, rows, draw.child(u64::MAX))?;
        if steps > 0 {
            self.chains.visible.draw_label(self.network, draw.child(0));
        }
        let sweep = Sweep::starting_with(First::Hidden);
        (1..=steps as u64).try_for_each(|step| self.chains.sweep(self.network, &sweep, draw.child(step)))
    }

    /// Leaves the mean of h given x in the hidden states. In a classifier that is Σ_y p(y | x) Γ′(o_y).
    pub(super) fn encode(&mut self, data: &Dataset, rows: &[usize], steps: usize, key: Key) -> Result<(), Error> {
        self.run_chains(data, rows, steps, key)?;
        self.write_hidden_means(None);
        Ok(())
    }

    /// Leaves in the hidden states their mean given the features in hand, and given any `label`.
    pub(super) fn write_hidden_means(&mut self, label: Option<u32>) {
        let network = self.network;
        label.inspect(|&class| self.chains.visible.set_label(network, class));
        let Chains { visible, hidden, .. } = &mut self.chains;
        match self.by_class.as_mut().filter(|_| label.is_none()) {
            None => visible.pass_up(network, 1.0, Output::Means(hidden)),
            Some([posterior, by_class]) => {
                let inputs = visible.sum_feature_inputs(network);
                network.posterior(inputs, posterior);
                let sums = ClassSums { by_row: hidden.plain_mut(), by_class, potential: None };
                network.backend.class_gradient(sums, network.by_class(inputs), posterior);
            }
        }
    }
}
