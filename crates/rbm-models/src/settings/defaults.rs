//! The settings that follow from the data. The manual's page on defaults states the same rules.

use super::choices::{
    Amount, HiddenUnits, InitialBiases, InitialWeights, Negative, Objective, Optimizer, Sampler, Schedule,
};
use super::fields::Settings;
use super::ladder::{Ladder, share_of_decay};
use super::shape::{FEWEST_ROWS_FOR_TRIAL, Shape};
use super::{family, stack, wide};
use crate::numbers::tidy;

/// Fewer rows than this are all needed for training.
const ROWS_TO_SPARE_SOME: usize = 5000;
const ROWS_OF_LARGE_TABLE: usize = 20_000;
/// One of so many parts of a run is enough to show that a model of a family holds for other sequences.
const PARTS_OF_FAMILY_RUN: usize = 4;
/// Data with so many cells for each weight is not overfitted.
const SAFE_CELLS_PER_WEIGHT: usize = 100;
/// With up to so many weights, tempering costs little.
const WEIGHTS_TO_TEMPER: usize = 30_000;
/// About this many hidden units start out on. Sparse units learn cleaner features, and cost less.
const ACTIVE_UNITS: f32 = 50.0;
/// With a larger share of its states on, data is no sum of a few parts, and hidden units start half on.
const DENSE_SHARE: f32 = 0.22;

/// How many of `rows` to hold out.
pub(crate) fn validation(
    settings: &Settings,
    rows: usize,
    labelled: bool,
    has_ordinal_units: bool,
    is_alignment: bool,
) -> Amount {
    let wanted = settings.patience.is_some();
    Amount::Count(match rows {
        ..ROWS_TO_SPARE_SOME if !wanted => 0,
        // A trial gives the held-out figure of such a table.
        ..ROWS_OF_LARGE_TABLE if !wanted && has_ordinal_units && settings.epochs.is_none() => 0,
        // The family that is held out could be the very one that the user wants to mutate.
        _ if !wanted && is_alignment && !labelled => 0,
        // They only show the gap in free energy, which needs fewer than an error rate does.
        _ if !labelled && !wanted => (rows / 20).min(2000),
        _ => (rows / 6).min(10_000),
    })
}

/// The trial that comes before a run, if any, given its settings before and after [`complete`].
pub(crate) fn trial(given: &Settings, completed: &Settings, shape: &Shape) -> Option<Ladder> {
    let is_left_open = given.epochs.or(given.patience).or(given.average).or(given.momentum_from).is_none()
        && given.weight_decay.or(given.l1).or(given.l1_squared).is_none()
        && (shape.initial.is_none() || shape.is_stack)
        && shape.rows >= FEWEST_ROWS_FOR_TRIAL;
    let is_adam = completed.optimizer == Some(Optimizer::Adam);
    let weights = completed.hidden.unwrap_or(0).saturating_mul(shape.inputs);
    let may_overfit = shape.rows.saturating_mul(shape.units) < weights.saturating_mul(SAFE_CELLS_PER_WEIGHT);
    let has_usual_sampler = match completed.sampler {
        Some(Sampler::Cd) => shape.is_far_wider_than_long(),
        sampler => sampler == Some(Sampler::Tilted),
    };
    match completed.objective {
        _ if !is_left_open => None,
        None if shape.is_labelled_table() && is_adam => {
            Some(Ladder::Sharpening { chooses_alpha: false, layers: shape.layers })
        }
        Some(_) if shape.family().is_some() => {
            let is_wanted = shape.validation_rows == 0 && completed.sampler != Some(Sampler::Cd);
            is_wanted.then_some(Ladder::Rehearsal { parts: PARTS_OF_FAMILY_RUN })
        }
        Some(Objective::Generative) if has_usual_sampler && is_adam && may_overfit => {
            let pruning = Ladder::Pruning { units: shape.units, least_decay: shape.least_decay() };
            Some(if shape.ordinal_units > 0 {
                Ladder::Loosening { weights_per_unit: weights / shape.units }
            } else {
                pruning
            })
        }
        Some(objective @ (Objective::Hybrid | Objective::Discriminative)) if shape.is_labelled_table() && is_adam => {
            let chooses_alpha = objective == Objective::Hybrid && given.alpha.is_none();
            Some(Ladder::Sharpening { chooses_alpha, layers: 1 })
        }
        _ => {
            let has_no_figure = shape.classes > 0 && shape.validation_rows == 0 && shape.rows < ROWS_TO_SPARE_SOME;
            (has_no_figure && completed.schedule == Some(Schedule::Linear)).then_some(Ladder::Rehearsal { parts: 1 })
        }
    }
}

/// Fills in every setting that applies.
pub(crate) fn complete(mut settings: Settings, shape: &Shape) -> Settings {
    match shape.is_stack {
        true => stack::choose_fine_tuning(&mut settings, shape),
        false => choose_objective(&mut settings, shape),
    }
    let inherited = shape.initial.and_then(|(_, unit)| HiddenUnits::of(unit));
    let hidden_units = *settings.hidden_units.get_or_insert(inherited.unwrap_or(HiddenUnits::Binary));
    if let Some(sequences) = shape.family().filter(|_| !shape.is_stream && !shape.is_stack) {
        family::choose(&mut settings, shape, sequences);
    }
    let batch_size = *settings.batch_size.get_or_insert((shape.all_rows() / 10).clamp(32, 100));
    if shape.is_far_wider_than_long() {
        wide::choose(&mut settings, shape, batch_size);
    }
    settings.epochs.get_or_insert(shape.usual_epochs(batch_size));
    let hidden = *settings.hidden.get_or_insert(shape.initial.map_or(usual_hidden(shape), |(count, _)| count));
    if settings.is_generative() {
        choose_sampler(&mut settings, shape, hidden.saturating_mul(shape.visible));
        // Means have no noise to compare with that of the data.
        let drawn = settings.negative.is_none_or(|negative| negative == Negative::Samples);
        settings.noise_floor = settings.noise_floor.or(shape.standardized.then_some(if drawn { 0.2 } else { 1.0 }));
    }
    choose_updates(&mut settings, shape);
    if shape.initial.is_none() {
        settings.initial_weights.get_or_insert(InitialWeights::Normal);
        // Only the stored values of a sparse row reach the hidden units.
        let inputs = if shape.is_wide_and_sparse() { 9.0 * shape.nonzeros.max(1.0) } else { shape.visible as f32 };
        settings.initial_scale.get_or_insert(tidy(0.3 / inputs.sqrt()));
        // A code that is nearly a mixture suits unlabelled measurements, and many rows of few columns can afford one.
        let active = if (shape.gaussian && shape.classes == 0) || shape.rows >= 500 * shape.units {
            (shape.units as f32 / 3.0).clamp(4.0, ACTIVE_UNITS)
        } else if shape.classes == 0 && shape.nonzeros > DENSE_SHARE * shape.visible as f32 {
            hidden as f32
        } else {
            ACTIVE_UNITS
        };
        let plain = settings.initial_biases.get_or_insert(InitialBiases::Data) == &InitialBiases::Zero;
        settings.initial_hidden_bias.get_or_insert(if plain || hidden_units != HiddenUnits::Binary {
            0.0
        } else {
            tidy((active / hidden as f32).ln().clamp(-4.0, 0.0))
        });
    }
    settings.seed.get_or_insert(0);
    settings
}

fn choose_objective(settings: &mut Settings, shape: &Shape) {
    let usual = match shape.classes {
        0 => Objective::Generative,
        _ if (shape.is_wide_and_sparse() || shape.is_far_wider_than_long()) && settings.alpha.is_none() => {
            Objective::Discriminative
        }
        _ => Objective::Hybrid,
    };
    // log p(x) grows with the number of columns, and log p(y | x) does not.
    let alpha = if shape.is_labelled_table() { 0.1 } else { tidy((8.0 / shape.units as f32).min(1.0)) };
    if *settings.objective.get_or_insert(usual) == Objective::Hybrid {
        settings.alpha.get_or_insert(alpha);
    }
    if shape.unlabelled_rows > 0 {
        let wanted = settings.objective != Some(Objective::Discriminative);
        // A few rows without a label must not count as much as all the others together.
        let share = if shape.is_stream { 1.0 } else { (shape.unlabelled_rows as f32 / shape.rows as f32).min(1.0) };
        settings.beta.get_or_insert(if wanted { tidy(share * settings.alpha.unwrap_or(1.0).max(0.1)) } else { 0.0 });
    }
}

fn usual_hidden(shape: &Shape) -> usize {
    let rows = shape.all_rows();
    let widest = match shape.classes {
        _ if shape.is_wide_and_sparse() => 256,
        0 => 512,
        _ => 1024,
    };
    // Units that a penalty has made sparse each see a few columns, so few rows still need about one for each.
    let fewest = if shape.classes == 0 { shape.units.clamp(32, 192) } else { 32 };
    let hidden = match shape.ordinal_units > 0 || shape.is_regression {
        true => ((rows * shape.inputs).isqrt() / 8).clamp(64, 256),
        false => ((rows * shape.units).isqrt() / 4).max(fewest),
    };
    hidden.next_multiple_of(16).min(widest)
}

fn choose_sampler(settings: &mut Settings, shape: &Shape, weights: usize) {
    // Where the generative term only regularises a classifier, short chains from the data serve best.
    let models_the_data = settings.alpha.is_none_or(|alpha| alpha >= 0.5 && !shape.is_labelled_table())
        && settings.objective != Some(Objective::Discriminative);
    let usual = match (settings.temperatures, settings.negative, settings.chains) {
        (Some(_), ..) => Sampler::Pt,
        (_, Some(_), _) => Sampler::Cd,
        _ if settings.lifetime.is_some() => Sampler::Tilted,
        (.., None) if settings.has_dropout() => Sampler::Cd,
        (.., None) if !models_the_data => Sampler::Cd,
        // Gaussian units form many narrow modes, which tempering weighs better than a tilt does.
        _ if weights <= WEIGHTS_TO_TEMPER && (shape.gaussian || shape.is_stream) => Sampler::Pt,
        _ if shape.is_stream => Sampler::Pcd,
        _ => Sampler::Tilted,
    };
    let sampler = *settings.sampler.get_or_insert(usual);
    settings.steps.get_or_insert(match sampler {
        // Sharp dependencies between numbers take many updates to learn, so each had better be cheap.
        Sampler::Pcd | Sampler::Tilted if shape.ordinal_units > 0 => 3,
        Sampler::Pcd | Sampler::Tilted => (1_200_000 / weights).clamp(3, 10),
        Sampler::Cd if shape.is_labelled_table() => 2,
        Sampler::Cd | Sampler::Pt => 1,
    });
    settings.centered.get_or_insert(sampler != Sampler::Cd || shape.is_labelled_table());
    if sampler == Sampler::Cd {
        settings.negative.get_or_insert(Negative::Samples);
    } else {
        settings.chains = settings.chains.or(settings.batch_size.map(|size| size.min(1000)));
    }
    if sampler == Sampler::Tilted {
        settings.lifetime.get_or_insert(if shape.ordinal_units > 0 { 100 } else { 200 });
    }
    if sampler == Sampler::Pt {
        settings.temperatures.get_or_insert(10);
    }
}

impl Settings {
    pub(super) fn has_dropout(&self) -> bool {
        self.dropout > Some(0.0) || self.input_dropout > Some(0.0)
    }

    /// Unbounded units have a variance of 1, which is several times that of binary ones.
    fn share_of_rate(&self) -> f32 {
        if self.hidden_units == Some(HiddenUnits::Binary) { 1.0 } else { 0.4 }
    }

    /// Adam moves every weight alike, and so moves an input the further, the more units feed it.
    pub(super) fn adam_rate_by_inputs(&self, shape: &Shape) -> f32 {
        let feeding = (shape.nonzeros * self.hidden.unwrap_or(1) as f32).sqrt();
        // It moves the weights of a rare category as far as any, on a gradient that is mostly noise.
        self.share_of_rate() * (0.6 / feeding).clamp(0.0005, if shape.is_mostly_categorical() { 0.002 } else { 0.008 })
    }

    /// The one that is given, or else the one that suits these settings and data that may be `sparse`.
    pub(super) fn usual_optimizer(&self, sparse: bool) -> Optimizer {
        // A rate or a momentum from a paper or another tool is meant for plain gradient ascent.
        let classic = self.learning_rate.or(self.momentum).or(self.initial_momentum).is_some();
        self.optimizer.unwrap_or(if classic || sparse { Optimizer::Sgd } else { Optimizer::Adam })
    }
}

fn choose_updates(settings: &mut Settings, shape: &Shape) {
    // Unlike Adam, plain ascent leaves alone the weights of inputs that are zero.
    let sparse = shape.is_wide_and_sparse() && !settings.is_generative();
    let persistent = settings.chains.is_some();
    let batch_share = settings.batch_size.unwrap_or(100).min(100) as f32 / 100.0;
    let optimizer = *settings.optimizer.insert(settings.usual_optimizer(sparse));
    let rate = match optimizer {
        Optimizer::Adam if shape.ordinal_units > 0 || shape.is_labelled_table() => {
            settings.share_of_rate()
                * (0.55 / ((shape.units * settings.hidden.unwrap_or(1)) as f32).sqrt()).min(0.016)
                * batch_share.sqrt()
        }
        Optimizer::Adam if settings.sampler == Some(Sampler::Pcd) => 0.002 * batch_share.sqrt(),
        Optimizer::Adam if settings.sampler == Some(Sampler::Tilted) => settings.adam_rate_by_inputs(shape),
        Optimizer::Adam => 0.005 * batch_share.sqrt(),
        Optimizer::Sgd => {
            // A step moves the inputs of each layer by the rate times the other's sum of squares, and unbounded hidden
            // units pass all of that on. Each of them has a variance of 1.
            let usual = match (settings.hidden_units, settings.hidden) {
                (Some(HiddenUnits::Binary), _) if shape.gaussian => 0.01,
                (Some(HiddenUnits::Binary), _) => 0.1,
                (_, hidden) => (2.0 / shape.square_norm).min(10.0 / hidden.unwrap_or(1) as f32).min(0.02),
            };
            let sparse = sparse && settings.hidden_units == Some(HiddenUnits::Binary);
            let rate = if sparse { (25.0 * batch_share / shape.square_norm).min(10.0) } else { usual };
            rate * (1.0 - *settings.momentum.get_or_insert(0.0))
        }
    };
    settings.learning_rate.get_or_insert(tidy(rate));
    if settings.optimizer == Some(Optimizer::Adam) && settings.l1.is_none() {
        let rows = shape.rows.max(200) as f32;
        // A weak prior on the weights keeps persistent chains mixing on a small table.
        let of_chains = persistent.then(|| tidy(0.2 / rows).max(shape.least_decay()));
        let of_table = shape.is_labelled_table().then(|| tidy(1.6 / rows * share_of_decay(shape.layers)));
        settings.weight_decay = settings.weight_decay.or(of_table).or(of_chains);
    }
    let usual = if settings.anneal_time.is_some() { Schedule::Anneal } else { Schedule::Linear };
    if *settings.schedule.get_or_insert(usual) == Schedule::Anneal {
        settings.anneal_time.get_or_insert(10.0);
    }
}
