//! Chains over a row's missing cells, where they are too many to sum over.

use rbm_core::{Backend, BackendExt, ColumnTerm, Draw, Form, Write};

use super::completion::Completion;
use super::remainder::Remainder;
use super::scorer::Scorer;
use crate::error::Error;
use crate::model::parameters::Role;
use crate::modes::independents::Independents;
use crate::modes::points::Points;
use crate::sampling::gibbs::{First, LabelUpdate, Sweep, Update};
use crate::sampling::population::parents;

/// A row's chains, their sweeps before any count, and their sweeps in all.
const CHAINS: usize = 16;
const BURN_IN: u64 = 24;
const SWEEPS: u64 = 64;
/// The passes of one chain that a row costs.
pub(super) const PASSES: u64 = CHAINS as u64 * SWEEPS;
/// Successive sweeps are much alike, so only some are scored.
const SWEEPS_PER_SCORE: u64 = 4;

/// Averages over chains of the missing cells, which hold the row's `label` if it has one.
///
/// Chains do not cross between far clusters, so they start in those that suit the row's visible `cells`, in their shares.
pub(super) fn draw_missing_cells<B: Backend>(
    Remainder { network, columns, .. }: &Remainder<B>,
    clusters: &Independents,
    cells: &[f32],
    label: Option<u32>,
    draw: Draw,
) -> Result<Completion, Error> {
    let backend = &*network.backend;
    let own_columns = || columns.iter().copied().chain(cells.len() - network.classes()..cells.len());
    let starts = parents(&clusters.posterior(cells), CHAINS, draw.child(SWEEPS)).into_iter();
    let values = starts.flat_map(|cluster| own_columns().map(move |column| clusters.centres.row(cluster)[column]));
    let mut chains = network.chains_at(&Points { values: values.collect(), width: network.visible_width() });
    label.inspect(|&class| chains.visible.set_label(network, class));
    let label = if label.is_some() { LabelUpdate::Clamped } else { LabelUpdate::GivenFeatures };
    let burning = Sweep { label, ..Sweep::starting_with(First::Hidden) };
    (0..BURN_IN).try_for_each(|step| chains.sweep(network, &burning, draw.child(step)))?;

    let sweep = Sweep { hidden: Update::SampleAndMean, features: Update::SampleAndRoughMean, ..burning };
    let share = 1.0 / (CHAINS as u64 * (SWEEPS - BURN_IN)) as f32;
    let bias_column = network.bias_column();
    let mut scorer = Scorer::new(network, &bias_column, CHAINS);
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
