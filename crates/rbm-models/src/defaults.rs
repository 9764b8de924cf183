//! The settings that follow from the data.

use crate::{Amount, InitialBiases, InitialWeights, Negative, Objective, Optimizer, Sampler, Schedule, Settings};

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

pub(crate) fn validation(rows: usize, wanted: bool) -> Amount {
    Amount::Count(if rows < 3000 && !wanted { 0 } else { (rows / 6).min(10_000) })
}

/// Fills in every setting that applies.
pub(crate) fn complete(mut settings: Settings, shape: &Shape) -> Settings {
    let s = &mut settings;
    let objective =
        *s.objective.get_or_insert(if shape.classes > 0 { Objective::Hybrid } else { Objective::Generative });
    if objective == Objective::Hybrid {
        s.alpha.get_or_insert(0.01);
    }
    if shape.unlabelled_rows > 0 {
        s.beta.get_or_insert(0.1);
    }
    s.hidden.get_or_insert(shape.initial_hidden.unwrap_or(1024));
    let batch_size = *s.batch_size.get_or_insert(50);
    s.epochs.get_or_insert(30);
    if *s.optimizer.get_or_insert(Optimizer::Sgd) == Optimizer::Sgd {
        s.momentum.get_or_insert(0.0);
    }
    s.learning_rate.get_or_insert(if shape.gaussian { 0.01 } else { 0.1 });
    if *s.schedule.get_or_insert(if s.anneal_time.is_some() { Schedule::Anneal } else { Schedule::Linear })
        == Schedule::Anneal
    {
        s.anneal_time.get_or_insert(10.0);
    }
    if s.is_generative() {
        s.steps.get_or_insert(1);
        s.centered.get_or_insert(false);
        match s.sampler.get_or_insert(Sampler::Cd) {
            Sampler::Cd => _ = s.negative.get_or_insert(Negative::Samples),
            Sampler::Pcd => _ = s.chains.get_or_insert(batch_size),
            Sampler::Pt => _ = (s.chains.get_or_insert(batch_size), s.temperatures.get_or_insert(10)),
        }
    }
    if shape.initial_hidden.is_none() {
        s.initial_weights.get_or_insert(InitialWeights::Normal);
        s.initial_scale.get_or_insert(0.01);
        s.initial_biases.get_or_insert(InitialBiases::Data);
    }
    s.seed.get_or_insert(0);
    settings
}
