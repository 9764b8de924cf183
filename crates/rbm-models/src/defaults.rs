//! The settings that follow from the data. The manual's page on training states the same rule.

use crate::{Amount, InitialBiases, InitialWeights, Negative, Objective, Optimizer, Sampler, Schedule, Settings};

/// Fewer rows than this are all needed for training.
const ROWS_TO_SPARE_SOME: usize = 5000;

/// What the defaults may know of a job.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    /// Training rows; in a classifier, those with a label.
    pub rows: usize,
    pub unlabelled_rows: usize,
    pub validation_rows: usize,
    pub visible: usize,
    pub classes: usize,
    pub gaussian: bool,
    pub initial_hidden: Option<usize>,
}

/// How many of `rows` to hold out. Early stopping has `wanted` some.
pub(crate) fn validation(rows: usize, wanted: bool) -> Amount {
    Amount::Count(if rows < ROWS_TO_SPARE_SOME && !wanted { 0 } else { (rows / 6).min(10_000) })
}

/// To two significant digits, so that a stored recipe reads well.
fn tidy(value: f32) -> f32 {
    format!("{value:.1e}").parse().unwrap_or(value)
}

/// Fills in every setting that applies.
pub(crate) fn complete(mut settings: Settings, shape: &Shape) -> Settings {
    choose_objective(&mut settings, shape);
    choose_sizes(&mut settings, shape);
    if settings.is_generative() {
        choose_sampler(&mut settings);
    }
    choose_updates(&mut settings, shape);
    if shape.initial_hidden.is_none() {
        settings.initial_weights.get_or_insert(InitialWeights::Normal);
        settings.initial_scale.get_or_insert(tidy(0.3 / (shape.visible as f32).sqrt()));
        settings.initial_biases.get_or_insert(InitialBiases::Data);
    }
    settings.seed.get_or_insert(0);
    settings
}

fn choose_objective(settings: &mut Settings, shape: &Shape) {
    let usual = if shape.classes > 0 { Objective::Hybrid } else { Objective::Generative };
    // log p(x) grows with the number of columns, and log p(y | x) does not.
    let alpha = tidy((8.0 / shape.visible as f32).min(1.0));
    if *settings.objective.get_or_insert(usual) == Objective::Hybrid {
        settings.alpha.get_or_insert(alpha);
    }
    if shape.unlabelled_rows > 0 {
        settings.beta.get_or_insert(alpha.max(0.1));
    }
}

fn choose_sizes(settings: &mut Settings, shape: &Shape) {
    let rows = shape.rows + shape.unlabelled_rows;
    let widest = if shape.classes > 0 { 1024 } else { 512 };
    let hidden = (((rows * shape.visible) as f64).sqrt() as usize / 6).next_multiple_of(16).clamp(32, widest);
    settings.hidden.get_or_insert(shape.initial_hidden.unwrap_or(hidden));
    let batch_size = *settings.batch_size.get_or_insert((rows / 10).clamp(32, 100));
    // The same number of rows is seen whatever the batch size, with a floor on updates for tiny tables.
    let rows_seen = (100 * rows).clamp(200_000, 1_500_000);
    settings.epochs.get_or_insert(rows_seen.div_ceil(shape.rows.max(batch_size.min(32))).max(3));
}

fn choose_sampler(settings: &mut Settings) {
    let persistent =
        settings.objective == Some(Objective::Generative) && settings.negative.is_none() || settings.chains.is_some();
    let usual = if settings.temperatures.is_some() {
        Sampler::Pt
    } else if persistent {
        Sampler::Pcd
    } else {
        Sampler::Cd
    };
    let sampler = *settings.sampler.get_or_insert(usual);
    settings.steps.get_or_insert(if sampler == Sampler::Pcd { 3 } else { 1 });
    settings.centered.get_or_insert(sampler != Sampler::Cd);
    if sampler == Sampler::Cd {
        settings.negative.get_or_insert(Negative::Samples);
    } else {
        settings.chains = settings.chains.or(settings.batch_size);
    }
    if sampler == Sampler::Pt {
        settings.temperatures.get_or_insert(10);
    }
}

fn choose_updates(settings: &mut Settings, shape: &Shape) {
    // A rate or a momentum from a paper or another tool is meant for plain gradient ascent.
    let classic = settings.learning_rate.or(settings.momentum).or(settings.initial_momentum).is_some();
    let batch_share = settings.batch_size.unwrap_or(100).min(100) as f32 / 100.0;
    let rate = match settings.optimizer.get_or_insert(if classic { Optimizer::Sgd } else { Optimizer::Adam }) {
        Optimizer::Adam => 0.005 * batch_share.sqrt(),
        Optimizer::Sgd => (1.0 - *settings.momentum.get_or_insert(0.0)) * if shape.gaussian { 0.01 } else { 0.1 },
    };
    settings.learning_rate.get_or_insert(tidy(rate));
    let usual = if settings.anneal_time.is_some() { Schedule::Anneal } else { Schedule::Linear };
    if *settings.schedule.get_or_insert(usual) == Schedule::Anneal {
        settings.anneal_time.get_or_insert(10.0);
    }
}
