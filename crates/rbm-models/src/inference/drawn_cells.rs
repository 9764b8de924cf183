//! Chains over a row's missing cells, where they are too many to sum over.

use std::ops::Range;

use rbm_core::{Backend, BackendExt, ColumnTerm, Combine, Draw, Form, Write};

use super::completion::{Completion, Purpose};
use super::remainder::Remainder;
use super::scorer::Scorer;
use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::Role;
use crate::modes::independents::Independents;
use crate::modes::points::Points;
use crate::sampling::gibbs::{Chains, First, LabelUpdate, Sweep, Update};
use crate::sampling::population::parents;

const CHAINS: usize = 16;
/// The sweeps that are averaged: those of the first window in which the chains agree, or else of the last.
const WINDOWS: [Range<u64>; 3] = [8..16, 16..32, 32..64];
/// The chains agree if their own means of the hidden units have at most this share of all the variance of those.
/// The window is then worth four independent draws from each chain.
const AGREEMENT: f32 = 0.25;
/// About the passes of one chain that a row costs.
pub(super) const PASSES: u64 = CHAINS as u64 * WINDOWS[1].end;
/// Successive sweeps are much alike, so only some are scored.
const SWEEPS_PER_SCORE: u64 = 2;

/// Averages over chains of the missing cells, which hold the row's `label` if it has one.
///
/// Chains do not cross between far clusters, so they start in those that suit the row's visible `cells`, in their shares.
pub(super) fn draw_missing_cells<B: Backend>(
    Remainder { network, columns, .. }: &Remainder<B>,
    clusters: &Independents,
    cells: &[f32],
    label: Option<u32>,
    purpose: Purpose,
    draw: Draw,
) -> Result<Completion, Error> {
    let own_columns = || columns.iter().copied().chain(cells.len() - network.classes()..cells.len());
    let starts = parents(&clusters.posterior(cells), CHAINS, draw.child(u64::MAX)).into_iter();
    let values = starts.flat_map(|cluster| own_columns().map(move |column| clusters.centres.row(cluster)[column]));
    let mut chains = network.chains_at(&Points { values: values.collect(), width: network.visible_width() });
    label.inspect(|&class| chains.visible.set_label(network, class));
    let sweep = Sweep { label: LabelUpdate::GivenFeatures.unless_held(label), ..Sweep::starting_with(First::Hidden) };
    (0..WINDOWS[0].start).try_for_each(|step| chains.sweep(network, &sweep, draw.child(step)))?;

    let sweep = Sweep { hidden: Update::SampleAndMean, features: Update::SampleAndRoughMean, ..sweep };
    let bias_column = (purpose == Purpose::Answer || network.classes() > 0).then(|| network.bias_column());
    let mut scorer = bias_column.as_ref().map(|bias_column| Scorer::new(network, bias_column, CHAINS));
    let mut completion = Completion::default();
    for window in WINDOWS {
        let disagreement;
        (completion, disagreement) = average(network, &mut chains, &mut scorer, (&sweep, window), draw)?;
        if disagreement <= AGREEMENT {
            break;
        }
    }
    Ok(completion.with_draw(network, &chains))
}

/// The means over a `window` of sweeps, and the share of the hidden means' variance that lies between the chains.
fn average<B: Backend>(
    network: &Network<B>,
    chains: &mut Chains<B>,
    scorer: &mut Option<Scorer<B>>,
    (sweep, window): (&Sweep<B>, Range<u64>),
    draw: Draw,
) -> Result<(Completion, f32), Error> {
    let backend = &*network.backend;
    let share_of_sweep = 1.0 / (window.end - window.start) as f32;
    let share = share_of_sweep / CHAINS as f32;
    let mut hidden_by_chain = backend.zeros(CHAINS, network.hidden());
    let mut hidden_squares = backend.zeros(1, network.hidden());
    let mut features = backend.zeros(1, network.layer(Role::Features).width());
    let mut completion = Completion { probabilities: vec![0.0; network.classes().max(1)], ..Completion::default() };
    for step in window {
        chains.sweep(network, sweep, draw.child(step))?;
        let hidden = chains.hidden_means().plain();
        backend.combine(&mut hidden_by_chain, Combine::Add(share_of_sweep), hidden);
        backend.column_sums(&mut hidden_squares, Write::Add, &[(share, ColumnTerm::Products(hidden, hidden))]);
        let means = ColumnTerm::Values(chains.visible_means().features.plain());
        backend.column_sums(&mut features, Write::Add, &[(share, means)]);
        if let Some(scorer) = scorer.as_mut().filter(|_| step % SWEEPS_PER_SCORE == 0) {
            let scores = scorer.scores(&mut chains.visible);
            let share = share * SWEEPS_PER_SCORE as f32;
            for of_chain in scores.probabilities().chunks(completion.probabilities.len()) {
                completion.probabilities.iter_mut().zip(of_chain).for_each(|(sum, own)| *sum += share * own);
            }
            completion.free_energy += share * scores.free_energies().iter().sum::<f64>() as f32;
        }
    }
    let by_chain = Points { values: backend.download(&hidden_by_chain), width: network.hidden() };
    completion.hidden = by_chain.mean();
    completion.means = backend.download(&features);
    let variances = backend.download(&hidden_squares).into_iter().zip(&completion.hidden);
    let variance: f32 = variances.map(|(square, mean)| square - mean * mean).sum();
    Ok((completion, by_chain.spread().powi(2) / variance.max(f32::EPSILON)))
}
