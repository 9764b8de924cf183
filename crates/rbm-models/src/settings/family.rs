//! The defaults for a family of aligned sequences, which follow from its effective number of them.

use super::choices::{HiddenUnits, Optimizer, Sampler};
use super::fields::Settings;
use super::shape::Shape;
use crate::numbers::tidy;

/// With fewer effective sequences than this share of the rows, and than this number, they are variants of one and no family.
const LEAST_SHARE: f32 = 0.05;
const FEW_SEQUENCES: f32 = 200.0;
/// Long sequences get fewer hidden units and steps, to stay near so many multiplications for a chain in an update.
const USUAL_WORK: usize = 650_000;
/// The steps between the restarts of a chain that takes one in an update. Chains that stay near the data show best what a
/// mutation of it costs, and those that can afford more steps live longer, which gives truer samples.
const LIFETIME_OF_ONE_STEP: usize = 8;

impl Shape {
    /// Its effective number of sequences, if it is a family with no labels.
    pub(super) fn family(&self) -> Option<f32> {
        self.sequences.filter(|&count| self.classes == 0 && count >= FEW_SEQUENCES.min(LEAST_SHARE * self.rows as f32))
    }
}

/// Fills in those settings that differ for a family of so many `sequences`, before any others are.
pub(super) fn choose(settings: &mut Settings, shape: &Shape, sequences: f32) {
    let usual = ((3.0 * sequences.sqrt()) as usize).min((USUAL_WORK / shape.visible).max(128)).clamp(32, 512);
    let hidden = *settings.hidden.get_or_insert(shape.initial.map_or(usual.next_multiple_of(16), |(count, _)| count));
    let affordable_steps = (USUAL_WORK / hidden.saturating_mul(shape.visible)).clamp(1, 5);
    // A small model also trains for longer, which gives the last tilt runs enough to weigh its clusters.
    let rows_seen = ((100.0 * sequences) as usize).clamp((150_000 * affordable_steps).max(250_000), 1_500_000);
    settings.epochs.get_or_insert(rows_seen.div_ceil(shape.rows.max(32)).max(3));

    let names_another = settings.temperatures.is_some() || settings.negative.is_some() || settings.has_dropout();
    if settings.sampler.unwrap_or(Sampler::Tilted) == Sampler::Tilted && !names_another {
        let steps = *settings.steps.get_or_insert(affordable_steps);
        settings.lifetime.get_or_insert(LIFETIME_OF_ONE_STEP.saturating_mul(steps).saturating_mul(steps));
    }
    if settings.usual_optimizer(false) == Optimizer::Adam {
        // Unbounded units have several times the variance of binary ones.
        let scale = if settings.hidden_units == Some(HiddenUnits::Binary) { 1.0 } else { 3.0 };
        settings.optimizer = Some(Optimizer::Adam);
        settings.learning_rate.get_or_insert(tidy(0.01 / scale));
        if settings.weight_decay.or(settings.l1).or(settings.l1_squared).is_none() {
            settings.l1_squared = Some(tidy(scale * 0.5 / sequences.sqrt()));
        }
        settings.weight_decay.get_or_insert(tidy(scale * 0.004 * shape.visible as f32 / sequences));
    }
}
