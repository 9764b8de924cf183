//! Passes through the layers of a stack, and the answers that they give.

use rbm_core::{Backend, BackendExt, Cells, ComputedRows, Dataset, Direction, Draw, Form, Key, Output, stop};

use super::scores::Scores;
use crate::error::Error;
use crate::model::base_rates::visit_rows;
use crate::model::network::Network;
use crate::model::parameters::Role;
use crate::numbers::log_sum_exp;
use crate::sampling::clamped::Clamp;
use crate::sampling::gibbs::Chains;

/// Reconstructions are compared with their rows so many blocks at a time.
const BLOCKS_AT_ONCE: usize = 8;

/// The way through one RBM.
pub(crate) struct Pass<'a, B: Backend> {
    pub network: &'a Network<B>,
    pub direction: Direction,
}

impl<B: Backend> Pass<'_, B> {
    /// The number of states that it gives.
    pub(crate) fn width(&self) -> usize {
        match self.direction {
            Direction::Up => self.network.hidden(),
            Direction::Down => self.network.layer(Role::Features).width(),
        }
    }

    pub(crate) fn run(&self, states: &B::States, output: Output<B::States>) {
        match self.direction {
            Direction::Up => self.network.up(Some(states), None, self.network.hidden_bias(), 1.0, output),
            Direction::Down => self.network.down(Role::Features, states, 1.0, output),
        }
    }
}

/// What some passes give.
#[derive(Clone, Copy)]
pub(crate) enum Yield {
    Means,
    /// The inputs of the last layer, from the means of the others.
    Inputs,
    /// A draw of each layer from the one before it, or of the last its means.
    Draws {
        draw: Draw,
        ends_with_means: bool,
    },
}

/// The hidden means of so many layers of a network, for some data.
pub(crate) struct LayerMeans<'a, B: Backend> {
    pub network: &'a Network<B>,
    pub depth: usize,
    pub data: Dataset<'a>,
}

impl<B: Backend> LayerMeans<'_, B> {
    fn width(&self) -> usize {
        self.network.passes_up(self.depth).last().map_or(0, Pass::width)
    }

    /// They are computed for the rows in hand, and never held.
    pub(crate) fn dataset(&self) -> Dataset<'_> {
        Dataset::new(Cells::Computed(self), self.data.rows, self.width())
    }

    /// The states that each pass starts from, for so many rows.
    pub(crate) fn room(&self, rows: usize) -> Vec<B::States> {
        self.network.room_for(&self.network.passes_up(self.depth), rows)
    }

    /// Writes the `means` of some `rows` that are in the first states of their `room`. They never leave the backend.
    pub(crate) fn pass_up(&self, rows: &[usize], room: &mut [B::States], means: &mut B::States) -> Result<(), Error> {
        let is_incomplete = rows.iter().any(|&row| self.data.is_incomplete(row));
        self.network.pass_through(&self.network.passes_up(self.depth), (room, means), is_incomplete, Yield::Means)
    }
}

impl<B: Backend> ComputedRows for LayerMeans<'_, B> {
    fn compute(&self, numbers: &[usize]) -> Vec<f32> {
        let passes = self.network.passes_up(self.depth);
        // Only a device can fail here, and the job then finds that in its status.
        let means = stop::shield(|| self.network.run_passes(&passes, &self.data, numbers, Yield::Means));
        means.unwrap_or_else(|_| vec![0.0; numbers.len() * self.width()])
    }
}

impl<B: Backend> Network<B> {
    /// Its top layer, which is itself unless it is a stack.
    pub(crate) fn top(&self) -> &Self {
        self.stack.above.last().unwrap_or(self)
    }

    /// The number of classes that it predicts, whichever of its layers has the label.
    pub(crate) fn predicted_classes(&self) -> usize {
        self.stack.output.as_ref().map_or(self.top().classes(), |output| output.visible_width())
    }

    /// Up through so many of the lowest layers.
    fn passes_up(&self, depth: usize) -> Vec<Pass<'_, B>> {
        let layers = std::iter::once(self).chain(&self.stack.above).take(depth);
        layers.map(|network| Pass { network, direction: Direction::Up }).collect()
    }

    /// Down through so many of the lowest layers, by their own weights.
    pub(crate) fn passes_down(&self, depth: usize) -> Vec<Pass<'_, B>> {
        self.passes_up(depth).into_iter().rev().map(|pass| Pass { direction: Direction::Down, ..pass }).collect()
    }

    /// The whole way through a fine-tuned stack: a pass through itself, and then through each member.
    pub(crate) fn passes(&self) -> Vec<Pass<'_, B>> {
        let mut passes = self.passes_up(usize::MAX);
        let onward = self.stack.iter().skip(self.stack.above.len());
        passes.extend(onward.map(|network| Pass { network, direction: Direction::Down }));
        passes
    }

    /// Takes some rows through some `passes`. Only rows of this first layer's features may have missing cells.
    pub(crate) fn run_passes(
        &self,
        passes: &[Pass<B>],
        data: &Dataset,
        rows: &[usize],
        wanted: Yield,
    ) -> Result<Vec<f32>, Error> {
        let width = passes.last().map_or(data.columns, Pass::width);
        let workspace = |rows| (self.room_for(passes, rows), self.backend.states(rows, width));
        self.map_rows(rows.len(), width, workspace, |(room, last), block, results| {
            let own = &rows[block.clone()];
            self.gather(room.first_mut().unwrap_or(last), data, own);
            let wanted = match wanted {
                Yield::Draws { draw, ends_with_means } => {
                    Yield::Draws { draw: draw.below(block.start), ends_with_means }
                }
                other => other,
            };
            self.pass_through(passes, (room, last), own.iter().any(|&row| data.is_incomplete(row)), wanted)?;
            self.copy_out(B::States::plain(last), results, width, 0);
            Ok(())
        })
    }

    /// The states that each of some `passes` starts from, for so many rows.
    fn room_for(&self, passes: &[Pass<B>], rows: usize) -> Vec<B::States> {
        let start = |pass: &Pass<B>| match pass.direction {
            Direction::Up => self.backend.states(rows, pass.network.layer(Role::Features).width()),
            Direction::Down => pass.network.hidden_states(rows),
        };
        passes.iter().map(start).collect()
    }

    /// Takes the first states of the `room` through some `passes`, into the `last` states.
    fn pass_through(
        &self,
        passes: &[Pass<B>],
        (room, last): (&mut [B::States], &mut B::States),
        is_incomplete: bool,
        wanted: Yield,
    ) -> Result<(), Error> {
        if is_incomplete {
            self.fill_with_means(room.first_mut().unwrap_or(last))?;
        }
        for (place, pass) in passes.iter().enumerate() {
            let (done, rest) = room.split_at_mut(place + 1);
            let is_last = rest.is_empty();
            let to = rest.first_mut().unwrap_or(last);
            let output = match wanted {
                Yield::Inputs if is_last => Output::Inputs(to),
                Yield::Draws { draw, ends_with_means } if !(is_last && ends_with_means) => {
                    Output::Samples(to, draw.child(place as u64))
                }
                _ => Output::Means(to),
            };
            pass.run(&done[place], output);
        }
        Ok(())
    }

    /// Fills the missing cells of some `features` with their means under this layer.
    pub(crate) fn fill_with_means(&self, features: &mut B::States) -> Result<(), Error> {
        let (rows, _) = self.backend.shape(B::States::plain(features));
        let mut clamp = Clamp::new(self, rows);
        let mut chains = Chains::new(self, rows);
        std::mem::swap(&mut clamp.cells, features);
        clamp.fill_with_means(self, &mut chains)?;
        std::mem::swap(chains.visible.part_mut(Role::Features), features);
        Ok(())
    }

    /// Runs `job` on the top RBM, with the data as it sees it.
    fn at_top<R>(&self, data: &Dataset, job: impl FnOnce(&Self, &Dataset) -> R) -> R {
        job(self.top(), &LayerMeans { network: self, depth: self.stack.above.len(), data: *data }.dataset())
    }

    /// The means of the hidden layer with this number, from 1, after `steps` Gibbs steps in a single RBM.
    pub fn transform_to(
        &self,
        layer: usize,
        data: &Dataset,
        rows: &[usize],
        steps: usize,
        key: Key,
    ) -> Result<Vec<f32>, Error> {
        match () {
            () if self.stack.is_empty() => self.transform(data, rows, steps, key),
            () if layer > self.stack.above.len() && self.top().classes() > 0 => {
                self.at_top(data, |top, data| top.transform(data, rows, 0, key))
            }
            () => self.run_passes(&self.passes_up(layer), data, rows, Yield::Means),
        }
    }

    /// What a stack has in place of free energies. That of a fine-tuned classifier is −log p(y | x), and that of an
    /// autoencoder its squared error.
    pub(super) fn scores_of_stack(&self, data: &Dataset, rows: &[usize]) -> Result<Scores, Error> {
        let classes = self.predicted_classes().max(1);
        let values = if self.stack.output.is_some() {
            let inputs = self.run_passes(&self.passes(), data, rows, Yield::Inputs)?;
            let normaliser = |row: &[f32]| log_sum_exp(row.iter().copied().map(f64::from)) as f32;
            inputs.chunks(classes).flat_map(|row| [normaliser(row)].into_iter().chain(row.iter().copied())).collect()
        } else if self.stack.is_fine_tuned() {
            self.errors_of_stack(data, rows)?.into_iter().flat_map(|error| [error, 0.0]).collect()
        } else {
            return self.at_top(data, |top, data| top.quick_scores(data, rows));
        };
        Ok(Scores { classes, values })
    }

    /// The features' means after a pass up, and down by the decoder or else by the same weights.
    pub(super) fn reconstruct_by_stack(&self, data: &Dataset, rows: &[usize]) -> Result<Vec<f32>, Error> {
        if !self.stack.decoder.is_empty() {
            return self.run_passes(&self.passes(), data, rows, Yield::Means);
        }
        let depth = self.stack.above.len() + 1;
        let codes = stop::part(0.5, || self.transform_to(depth, data, rows, 0, Key::new(0)))?;
        let codes = Dataset::floats(&codes, self.top().hidden());
        stop::part(0.5, || {
            self.run_passes(&self.passes_down(depth), &codes, &Vec::from_iter(0..rows.len()), Yield::Means)
        })
    }

    /// The squared distance of each row's cells from their reconstruction, in units of any Gaussian column's spread.
    pub(super) fn errors_of_stack(&self, data: &Dataset, rows: &[usize]) -> Result<Vec<f32>, Error> {
        let sigma = self.sigma().unwrap_or_else(|| vec![1.0; data.columns]);
        let mut errors = Vec::with_capacity(rows.len());
        for piece in rows.chunks(BLOCKS_AT_ONCE * self.rows_per_block()) {
            let means = stop::part(piece.len() as f64 / rows.len() as f64, || self.reconstruct_by_stack(data, piece))?;
            let mut means = means.chunks(data.columns);
            visit_rows(data, piece, |_, states| {
                let cells = states
                    .iter()
                    .zip(means.next().unwrap_or_default())
                    .zip(&sigma)
                    .filter(|((state, _), _)| !state.is_nan());
                errors.push(cells.map(|((state, mean), sigma)| ((state - mean) * sigma).powi(2)).sum());
            });
        }
        Ok(errors)
    }
}
