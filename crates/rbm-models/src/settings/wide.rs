//! The defaults for a dense table that is far wider than long, such as one of gene expression.

use super::choices::{Optimizer, Sampler};
use super::fields::Settings;
use super::ladder::share_of_decay;
use super::shape::{COLUMNS_PER_ROW, Shape};
use crate::numbers::tidy;

const FEWEST_UPDATES: usize = 300;

/// Fills in those settings that differ for such a table, once the objective and the batch size are known.
pub(super) fn choose(settings: &mut Settings, shape: &Shape, batch_size: usize) {
    let rows = shape.all_rows();
    let usual = shape.usual_epochs(batch_size);
    // The more columns add up in a hidden unit's input, the sooner it has learned all that a few rows hold.
    let fewest = FEWEST_UPDATES.div_ceil(shape.rows.div_ceil(batch_size)).min(usual);
    settings.epochs.get_or_insert((usual * COLUMNS_PER_ROW * rows / shape.units).max(fewest));
    // The rows span no more dimensions than their number.
    let usual = rows.next_multiple_of(16).clamp(32, 512);
    settings.hidden.get_or_insert(shape.initial.map_or(usual, |(count, _)| count));

    if settings.is_generative() {
        // Among so many columns, no chain leaves its mode and no brief annealing can weigh one.
        if settings.temperatures.or(settings.lifetime).or(settings.chains).is_none() {
            settings.sampler.get_or_insert(Sampler::Cd);
        }
        settings.centered.get_or_insert(true);
    }
    if settings.usual_optimizer(false) == Optimizer::Adam && !shape.is_labelled_table() {
        settings.optimizer = Some(Optimizer::Adam);
        let rate = tidy(settings.adam_rate_by_inputs(shape));
        settings.learning_rate.get_or_insert(rate);
        // Many weights separate so few rows, and only a decay goes on to the smallest of them.
        if shape.classes > 0 && settings.l1.is_none() {
            settings.weight_decay.get_or_insert(tidy(1.6 / shape.rows as f32 * share_of_decay(shape.layers)));
        }
    }
}
