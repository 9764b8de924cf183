//! Chains over a row's missing cells, where they are too many to sum over.

use rbm_core::{Backend, BackendExt, ColumnTerm, Draw, Form, Write};

use super::completion::Completion;
use super::scorer::Scorer;
use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::Role;
use crate::modes::points::Points;
use crate::modes::starts::Condition;
use crate::sampling::clamped::Clamp;
use crate::sampling::gibbs::{Chains, LabelUpdate, Sweep, Update};
use crate::sampling::population::parents;

/// A row's chains, their sweeps before any count, and their sweeps in all.
const CHAINS: usize = 16;
const BURN_IN: u64 = 24;
const SWEEPS: u64 = 64;
/// The passes of one chain that a row costs.
pub(super) const PASSES: u64 = CHAINS as u64 * SWEEPS;
/// Successive sweeps are much alike, so only some are scored.
const SWEEPS_PER_SCORE: u64 = 4;

/// Chains do not cross between far clusters, so they start in those that suit the observed cells, in their shares.
fn first_states<B: Backend>(
    network: &Network<B>,
    cells: &[f32],
    class: Option<u32>,
    draw: Draw,
) -> Result<Chains<B>, Error> {
    let condition = Condition { class, given: Some(cells.to_vec()), ..Condition::default() };
    let starts = network.starts(network.clusters.as_ref(), &condition, None)?;
    let centres = parents(&starts.log_shares, CHAINS, draw).into_iter().map(|place| starts.centres.row(place));
    Ok(network.chains_at(&Points::from_rows(centres, starts.centres.width)))
}

/// Averages over chains that hold the observed `cells`, and the row's `label` if it has one.
pub(super) fn draw_missing_cells<B: Backend>(
    network: &Network<B>,
    bias_column: &B::Weights,
    cells: &[f32],
    label: Option<u32>,
    draw: Draw,
) -> Result<Completion, Error> {
    let backend = &*network.backend;
    let clamp = Clamp::of_row(network, cells, CHAINS);
    let mut chains = first_states(network, cells, label, draw.child(SWEEPS))?;
    let burning = clamp.sweep(if label.is_some() { LabelUpdate::Clamped } else { LabelUpdate::GivenFeatures });
    (0..BURN_IN).try_for_each(|step| chains.sweep(network, &burning, draw.child(step)))?;

    let sweep = Sweep { hidden: Update::SampleAndMean, features: Update::SampleAndMean, ..burning };
    let share = 1.0 / (CHAINS as u64 * (SWEEPS - BURN_IN)) as f32;
    let mut scorer = Scorer::new(network, bias_column, CHAINS);
    let mut hidden_sums = backend.zeros(1, network.hidden());
    let mut feature_sums = backend.zeros(1, network.layer(Role::Features).width());
    let mut completion = Completion { probabilities: vec![0.0; network.classes().max(1)], ..Completion::default() };
    for step in BURN_IN..SWEEPS {
        chains.sweep(network, &sweep, draw.child(step))?;
        for (sums, means) in
            [(&mut hidden_sums, chains.hidden_means()), (&mut feature_sums, &chains.visible_means().features)]
        {
            backend.column_sums(sums, Write::Add, &[(share, ColumnTerm::Values(means.plain()))]);
        }
        if step % SWEEPS_PER_SCORE == 0 {
            let scores = scorer.scores(&mut chains.visible);
            let share = share * SWEEPS_PER_SCORE as f32;
            for of_chain in scores.probabilities().chunks(completion.probabilities.len()) {
                completion.probabilities.iter_mut().zip(of_chain).for_each(|(sum, own)| *sum += share * own);
            }
            completion.free_energy += share * scores.free_energies().iter().sum::<f64>() as f32;
        }
    }
    completion.hidden = backend.download(&hidden_sums);
    completion.means = backend.download(&feature_sums);
    Ok(completion.with_draw(network, &chains))
}
