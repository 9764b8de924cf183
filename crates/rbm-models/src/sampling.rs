use rbm_core::{Backend, Dataset, Form, Key, Output};

use crate::chains::Chains;
use crate::network::{FEATURES, LABEL, Network};

/// Chains that one thread takes through all their steps.
const CHAINS_PER_SHARD: usize = 50;

/// How to draw samples.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    /// The number of samples, each from a chain of its own.
    pub count: usize,
    /// The Gibbs steps of each chain. The first half anneal it from the base rates.
    pub steps: usize,
    /// The class to hold the label at.
    pub class: Option<u32>,
    /// Whether to give the features' means given the last hidden states, which look smoother than a draw.
    pub means: bool,
    /// The random numbers.
    pub key: Key,
}

impl<B: Backend> Network<B> {
    /// Draws rows from the model: the features, then in a classifier the one-hot label.
    pub fn sample(&self, sampling: &Sampling) -> Vec<f32> {
        let features = self.parts[FEATURES].layer.width();
        let width = features + self.classes();
        self.map_blocks(
            sampling.count,
            CHAINS_PER_SHARD,
            width,
            |rows| Chains::new(self, rows),
            |chains, block, results| {
                let draw = sampling.key.rows_from(block.start);
                if let Some(class) = sampling.class {
                    let one_hot: Vec<f32> = (0..self.classes() as u32).map(|other| f32::from(other == class)).collect();
                    self.backend.gather(
                        &mut chains.visible[LABEL],
                        &Dataset::floats(&one_hot, one_hot.len()),
                        &vec![0; block.len()],
                    );
                }
                let free_parts = if sampling.class.is_some() { LABEL } else { self.parts.len() };
                for step in 0..=sampling.steps {
                    let (beta, draw) =
                        ((2.0 * step as f32 / sampling.steps.max(1) as f32).min(1.0), draw.child(step as u64));
                    chains.draw_hidden(self, beta, draw);
                    (0..free_parts).for_each(|part| chains.draw_part(self, part, beta, draw));
                }
                if sampling.means {
                    self.down(FEATURES, &chains.hidden, 1.0, Output::Means(&mut chains.visible[FEATURES]));
                }
                for (states, first_column) in chains.visible.iter().zip([0, features]) {
                    self.copy_out(states.plain(), results, width, first_column);
                }
            },
        )
    }
}
