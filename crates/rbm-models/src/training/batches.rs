//! Which rows each update takes, and their positive phases.

use rbm_core::{Backend, Dataset, Key};

use super::feed::Feed;
use super::job::Stream;
use super::negative::phase::NegativePhase;
use super::positive::{Batch, BatchKind, BatchRows, BatchShape};
use super::split::{Order, Split};
use super::team::Team;
use crate::error::Error;
use crate::model::network::Network;
use crate::model::parameters::Name;
use crate::settings::plan::Plan;

/// The batches of a run. Which rows an update takes follows from its number alone.
pub(super) struct Batches<'a, B: Backend> {
    feed: Feed<'a, B>,
    /// The root of the run's random numbers.
    key: Key,
    order: Order,
    unlabelled_order: Order,
    /// One of each kind that the run has, the unlabelled one last.
    workspaces: Vec<Batch<B>>,
    /// The kind of the labelled batch in hand.
    kind: BatchKind,
}

impl<'a, B: Backend> Batches<'a, B> {
    pub(super) fn new(
        network: &Network<B>,
        plan: &Plan,
        split: &Split,
        feed: Feed<'a, B>,
        team: Team,
        key: Key,
    ) -> Self {
        let kinds = [
            (BatchKind::Full, plan.batch_size, plan.generative_weight),
            (BatchKind::Short, split.training.rows.len() % plan.batch_size, plan.generative_weight),
            (BatchKind::Unlabelled, plan.unlabelled_batch_size, plan.unlabelled_weight),
        ];
        let workspace = |(kind, rows, generative_weight)| {
            let shape = BatchShape { kind, share: team.share(rows), generative_weight, dropout: plan.dropout };
            Batch::new(network, &feed, shape, plan.is_discriminative && kind != BatchKind::Unlabelled)
        };
        let workspaces = kinds.into_iter().filter(|&(_, rows, _)| rows > 0).map(workspace).collect();
        Self {
            feed,
            key,
            order: Order::default(),
            unlabelled_order: Order::default(),
            workspaces,
            kind: BatchKind::Full,
        }
    }

    /// Runs the positive phases of an update, and starts from them any chains of the `sampler`.
    pub(super) fn run(
        &mut self,
        network: &Network<B>,
        plan: &Plan,
        split: &Split,
        update: u64,
        mut sampler: Option<&mut (dyn NegativePhase<B> + 'a)>,
    ) -> Result<(), Error> {
        let grouped = |size: usize| plan.groups_incomplete_rows().then_some(size);
        let per_epoch = plan.updates_per_epoch as u64;
        let order = self.order.of_round(
            &split.training,
            grouped(plan.batch_size),
            update / per_epoch,
            Stream::Order.of(self.key),
        );
        let onward = &order[(update % per_epoch) as usize * plan.batch_size..];
        let labelled = onward.split_at(plan.batch_size.min(onward.len()));
        self.kind = if labelled.0.len() < plan.batch_size { BatchKind::Short } else { BatchKind::Full };

        // The unlabelled rows go round at their own pace, with a batch in each update.
        let count = split.unlabelled.rows.len() as u64;
        let size = plan.unlabelled_batch_size as u64;
        let unlabelled_key = Stream::UnlabelledOrder.of(self.key);
        let row = |seen: u64| {
            self.unlabelled_order.of_round(&split.unlabelled, grouped(size as usize), seen / count, unlabelled_key)
                [(seen % count) as usize]
        };
        let unlabelled: Vec<usize> = (update * size..(update + 1) * size).map(row).collect();

        let key = Stream::Update.of(self.key).child(update);
        let log_sigma = plan.sigma_floor.and(network.vector(Name::LogSigma));
        for batch in self.workspaces.iter_mut().filter(|batch| is_in_update(batch, self.kind)) {
            if batch.shape.kind != BatchKind::Unlabelled {
                batch.shape.generative_weight = plan.generative_weight_in(update);
            }
            let (numbers, next) =
                if batch.shape.kind == BatchKind::Unlabelled { (&unlabelled[..], &[][..]) } else { labelled };
            let sampler = sampler.as_mut().filter(|_| batch.shape.generative_weight > 0.0);
            let sample = sampler.and_then(|sampler| sampler.first_hidden_states(network, &batch.shape));
            batch.run(network, BatchRows { feed: &self.feed, numbers, next, log_sigma }, sample, key)?;
        }
        Ok(())
    }

    /// The batches of the update in hand, the labelled one first.
    pub(super) fn in_hand(&self) -> impl Iterator<Item = &Batch<B>> + Clone {
        self.workspaces.iter().filter(|batch| is_in_update(batch, self.kind))
    }

    /// The shapes of the batches in hand that have a generative term.
    pub(super) fn generative_shapes(&self) -> Vec<&BatchShape> {
        self.in_hand().map(|batch| &batch.shape).filter(|shape| shape.generative_weight > 0.0).collect()
    }

    /// The one-hot labels of the training data, in a classifier.
    pub(super) fn labels(&self) -> Option<Dataset<'_>> {
        self.feed.parts().label
    }

    /// The training rows, in this epoch's order.
    pub(super) fn order(&self) -> &[usize] {
        &self.order.rows
    }
}

/// Whether a batch takes part in an update whose labelled batch is of this `kind`.
fn is_in_update<B: Backend>(batch: &Batch<B>, kind: BatchKind) -> bool {
    batch.shape.kind == kind || batch.shape.kind == BatchKind::Unlabelled
}
