//! Persistent chains can overlook a narrow mode around a few training rows. Nothing then opposes the rise of those
//! rows, until they hold nearly all of the model's probability. So now and then a chain is sent there.

use rbm_core::{Backend, BackendExt, Dataset, Form, Key};

use super::phase::Progress;
use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::Role;
use crate::sampling::gibbs::Chains;
use crate::training::team::Share;

/// The rows that one look goes through, in batches.
const BATCHES: usize = 20;
/// The updates from one look to the next. More frequent moves crowd the chains into the sharpest mode, and the
/// model then gives it too little.
const INTERVAL: u64 = 100;

/// Moves a chain to the most probable of some training rows, if that outweighs all the team's chains together.
pub(super) fn visit_overlooked_row<B: Backend>(
    network: &Network<B>,
    chains: &mut Chains<B>,
    share: &Share,
    &Progress { updates, batch_size, data, order, team }: &Progress,
) -> Result<(), Error> {
    // A density is no probability, and the noise keeps its modes wide.
    if !updates.is_multiple_of(INTERVAL) || !network.layer(Role::Features).is_discrete() {
        return Ok(());
    }
    let look = (updates / INTERVAL) as usize;
    let count = BATCHES * batch_size;
    let rows = order.iter().cycle().skip(look * count % order.len()).take(count.min(order.len()));
    let rows: Vec<usize> = rows.copied().filter(|&row| !data.is_incomplete(row)).collect();
    let energies = network.quick_scores(data, &rows)?.free_energies();
    let Some((lowest, row)) = energies.into_iter().zip(rows).min_by(|a, b| a.0.total_cmp(&b.0)) else { return Ok(()) };

    let states = network.backend.download(chains.visible.states().features.plain());
    let states = Dataset::floats(&states, data.columns);
    let energies = network.quick_scores(&states, &Vec::from_iter(0..states.rows))?.free_energies();
    let mut relative_weight = [energies.into_iter().map(|energy| (lowest - energy).exp() as f32).sum()];
    team.sum(&mut relative_weight);
    let chain = look % share.all;
    // A chain that is already there weighs 1, but for rounding.
    if relative_weight[0] < 0.99 && share.own.contains(&chain) {
        let mut nearest = network.transform(data, &[row], 0, Key::new(0))?;
        if network.architecture.hidden.is_discrete() {
            nearest.iter_mut().for_each(|mean| *mean = mean.round());
        }
        network.backend.write(chains.hidden.plain_mut(), |mut states| {
            states.row_mut(chain - share.own.start).copy_from_slice(&nearest)
        });
    }
    Ok(())
}
