//! The settings that follow from the data. The manual's page on training states the same rule.

use rbm_core::Unit;

use super::choices::{
    Amount, HiddenUnits, InitialBiases, InitialWeights, Negative, Objective, Optimizer, Sampler, Schedule,
};
use super::fields::Settings;

/// Fewer rows than this are all needed for training.
const ROWS_TO_SPARE_SOME: usize = 5000;
/// Up to this many weights, parallel tempering takes only seconds.
const WEIGHTS_TO_TEMPER: usize = 30_000;
/// About this many hidden units start out on. Sparse units learn cleaner features, and cost less.
const ACTIVE_UNITS: f32 = 50.0;

/// What the defaults may know of a job.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    /// Training rows; in a classifier, those with a label.
    pub rows: usize,
    pub unlabelled_rows: usize,
    pub validation_rows: usize,
    /// Columns of states, and the units that they make up.
    pub visible: usize,
    pub units: usize,
    pub classes: usize,
    pub gaussian: bool,
    /// Whether there are Gaussian units whose noise may be learned.
    pub standardized: bool,
    /// The mean number of a row's states that are not zero.
    pub nonzeros: f32,
    /// The mean sum of their squares.
    pub square_norm: f32,
    /// The number and type of the hidden units of the model to start from.
    pub initial: Option<(usize, Unit)>,
}

impl Shape {
    /// Whether anything that touches every weight would cost far more than the data's own values.
    fn is_wide_and_sparse(&self) -> bool {
        self.visible >= 5000 && self.nonzeros < 0.02 * self.visible as f32
    }
}

/// How many of `rows` to hold out. Early stopping has `wanted` some.
pub(crate) fn validation(rows: usize, labelled: bool, wanted: bool) -> Amount {
    Amount::Count(match rows {
        ..ROWS_TO_SPARE_SOME if !wanted => 0,
        // They only show the gap in free energy, which needs fewer than an error rate does.
        _ if !labelled && !wanted => (rows / 20).min(2000),
        _ => (rows / 6).min(10_000),
    })
}

/// To two significant digits, so that a stored recipe reads well.
fn tidy(value: f32) -> f32 {
    format!("{value:.1e}").parse().unwrap_or(value)
}

/// Fills in every setting that applies.
pub(crate) fn complete(mut settings: Settings, shape: &Shape) -> Settings {
    choose_objective(&mut settings, shape);
    let inherited = shape.initial.and_then(|(_, unit)| HiddenUnits::of(unit));
    let hidden_units = *settings.hidden_units.get_or_insert(inherited.unwrap_or(HiddenUnits::Binary));
    let hidden = choose_sizes(&mut settings, shape);
    if settings.is_generative() {
        choose_sampler(&mut settings, hidden.saturating_mul(shape.visible));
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
        _ if shape.is_wide_and_sparse() && settings.alpha.is_none() => Objective::Discriminative,
        _ => Objective::Hybrid,
    };
    // log p(x) grows with the number of columns, and log p(y | x) does not.
    let alpha = tidy((8.0 / shape.units as f32).min(1.0));
    if *settings.objective.get_or_insert(usual) == Objective::Hybrid {
        settings.alpha.get_or_insert(alpha);
    }
    if shape.unlabelled_rows > 0 {
        let wanted = settings.objective != Some(Objective::Discriminative);
        settings.beta.get_or_insert(if wanted { settings.alpha.unwrap_or(1.0).max(0.1) } else { 0.0 });
    }
}

/// Returns the number of hidden units.
fn choose_sizes(settings: &mut Settings, shape: &Shape) -> usize {
    let rows = shape.rows + shape.unlabelled_rows;
    let batch_size = *settings.batch_size.get_or_insert((rows / 10).clamp(32, 100));
    let rows_seen = (100 * rows).clamp(600_000, 1_500_000);
    // A tiny table has few updates in an epoch, and needs more epochs to make up for them.
    let most_epochs = (8000 / shape.rows.div_ceil(batch_size)).max(2000);
    settings.epochs.get_or_insert(rows_seen.div_ceil(shape.rows.max(batch_size.min(32))).clamp(3, most_epochs));
    let widest = match shape.classes {
        _ if shape.is_wide_and_sparse() => 256,
        0 => 512,
        _ => 1024,
    };
    let hidden = (((rows * shape.units) as f64).sqrt() as usize / 4).next_multiple_of(16).clamp(32, widest);
    *settings.hidden.get_or_insert(shape.initial.map_or(hidden, |(count, _)| count))
}

fn choose_sampler(settings: &mut Settings, weights: usize) {
    // Where the generative term only regularises a classifier, short chains from the data serve best.
    let models_the_data =
        settings.alpha.is_none_or(|alpha| alpha >= 0.5) && settings.objective != Some(Objective::Discriminative);
    let usual = match (settings.temperatures, settings.negative, settings.chains) {
        (Some(_), ..) => Sampler::Pt,
        (_, Some(_), _) => Sampler::Cd,
        (.., None) if !models_the_data => Sampler::Cd,
        _ if weights <= WEIGHTS_TO_TEMPER => Sampler::Pt,
        _ => Sampler::Pcd,
    };
    let sampler = *settings.sampler.get_or_insert(usual);
    settings.steps.get_or_insert(if sampler == Sampler::Pcd { (1_200_000 / weights).clamp(3, 10) } else { 1 });
    settings.centered.get_or_insert(sampler != Sampler::Cd);
    if sampler == Sampler::Cd {
        settings.negative.get_or_insert(Negative::Samples);
    } else {
        settings.chains = settings.chains.or(settings.batch_size.map(|size| size.min(1000)));
    }
    if sampler == Sampler::Pt {
        settings.temperatures.get_or_insert(10);
    }
}

fn choose_updates(settings: &mut Settings, shape: &Shape) {
    // A rate or a momentum from a paper or another tool is meant for plain gradient ascent.
    let classic = settings.learning_rate.or(settings.momentum).or(settings.initial_momentum).is_some();
    // Unlike Adam, plain ascent leaves alone the weights of inputs that are zero.
    let sparse = shape.is_wide_and_sparse() && !settings.is_generative();
    let persistent = settings.chains.is_some();
    let batch_share = settings.batch_size.unwrap_or(100).min(100) as f32 / 100.0;
    let rate = match settings.optimizer.get_or_insert(if classic || sparse { Optimizer::Sgd } else { Optimizer::Adam })
    {
        Optimizer::Adam if settings.sampler == Some(Sampler::Pcd) => 0.002 * batch_share.sqrt(),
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
    // A weak prior on the weights keeps persistent chains mixing on a small table.
    if persistent && settings.optimizer == Some(Optimizer::Adam) && settings.l1.is_none() {
        // The many weights of rare categories need a stronger one.
        let least = if shape.visible > 4 * shape.units { 0.002 } else { 0.0 };
        settings.weight_decay.get_or_insert(tidy(0.2 / shape.rows.max(200) as f32).max(least));
    }
    let usual = if settings.anneal_time.is_some() { Schedule::Anneal } else { Schedule::Linear };
    if *settings.schedule.get_or_insert(usual) == Schedule::Anneal {
        settings.anneal_time.get_or_insert(10.0);
    }
}
