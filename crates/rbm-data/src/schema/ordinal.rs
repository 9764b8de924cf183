//! A column of numbers or dates as ordered bins: a value's bin, its density there, and values from bins.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::bin::Bin;
use super::grid::{Grid, to_decimals};
use crate::calendar::Calendar;
use crate::cell::{Cell, widened};
use crate::text::number;

/// A tail's density falls as the distance to the power of one more than this.
const TAIL_INDEX: f64 = 3.0;
/// A bin's values reach so many of their mean spacings beyond those that training saw.
const SPACINGS_BEYOND: f64 = 3.0;
/// Whatever it is given, a model leaves each bin a trace of its overall share, and in a skewed column the trace in the last
/// bin can outweigh all else. So this much of each bin's overall share is left out of a mean.
const BACKGROUND: f64 = 0.15;
/// A mean has so many more decimals than its column.
const FURTHER_DECIMALS: u8 = 3;
/// A value stays this near its own bin, so that rounding its place gives that.
const MOST_LEAN: f64 = 0.499;

/// The bins of a column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ordinal {
    bins: Vec<Bin>,
    grid: Option<Grid>,
    /// The width that a single value counts as having: the grid's step, or else the least gap between two values.
    resolution: f64,
    /// If the values are moments, in seconds since 1970.
    calendar: Option<Calendar>,
    #[serde(skip)]
    edges: Edges,
}

/// Where each bin ends and the next begins, found at first use. They follow from the bins, and so never differ alone.
#[derive(Clone, Debug, Default)]
struct Edges(OnceLock<Vec<f64>>);

impl PartialEq for Edges {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// The log-density of Lomax's distribution with this median.
fn log_tail(distance: f64, median: f64) -> f64 {
    let scale = median / (2_f64.powf(1.0 / TAIL_INDEX) - 1.0);
    (TAIL_INDEX / scale).ln() - (TAIL_INDEX + 1.0) * (distance / scale).ln_1p()
}

impl Ordinal {
    /// About `most` bins of a column's `values`, unless fewer than two of them differ. NaN is missing.
    pub(crate) fn new(mut values: Vec<f64>, are_single: bool, most: usize, calendar: Option<Calendar>) -> Option<Self> {
        values.retain(|value| !value.is_nan());
        values.sort_unstable_by(f64::total_cmp);
        let grid = Grid::of(values.chunk_by(|a, b| a == b).map(|same| same[0]), are_single);
        for same in values.chunk_by_mut(|a, b| a == b).filter(|_| are_single) {
            same.fill(grid.map_or_else(|| widened(same[0] as f32), |grid| to_decimals(same[0], grid.decimals)));
        }
        let least_gap = values.array_windows().map(|[a, b]| b - a).filter(|&gap| gap > 0.0).reduce(f64::min)?;
        let resolution = grid.map_or(least_gap, |grid| grid.step);
        Some(Self { bins: Bin::divide(&values, most), grid, resolution, calendar, edges: Edges::default() })
            .filter(Self::is_whole)
    }

    /// Its bins, in order.
    pub fn bins(&self) -> &[Bin] {
        &self.bins
    }

    /// Whether its values are dates or times.
    pub fn has_dates(&self) -> bool {
        self.calendar.is_some()
    }

    /// Whether its values are whole numbers.
    pub fn has_integers(&self) -> bool {
        !self.has_dates() && self.grid.is_some_and(|grid| grid.decimals == 0)
    }

    pub(super) fn is_whole(&self) -> bool {
        let is_sound = |bin: &Bin| !bin.quantiles.is_empty() && bin.quantiles.is_sorted() && bin.rows > 0;
        self.bins.len() > 1
            && self.bins.iter().all(|bin| is_sound(bin) && (bin.low()..=bin.high()).contains(&bin.mean))
            && self.bins.array_windows().all(|[a, b]| a.high() < b.low())
            && self.resolution > 0.0
            && self.grid.is_none_or(|grid| grid.step > 0.0)
    }

    /// The value that some text spells.
    pub(crate) fn read(&self, text: &str, decimal: char) -> Option<f64> {
        self.calendar.as_ref().map_or_else(|| number(text, decimal), |calendar| calendar.seconds(text))
    }

    /// What it takes, for a message.
    pub(crate) fn wanted(&self) -> String {
        match &self.calendar {
            Some(calendar) => format!("dates such as {}", calendar.spell(self.bins[0].low())),
            None => "numbers".into(),
        }
    }

    /// A value as its column has it.
    pub(crate) fn cell(&self, value: f64) -> Cell<'static> {
        self.calendar.as_ref().map_or(Cell::Double(value), |calendar| Cell::Word(calendar.spell(value).into()))
    }

    /// A value as text.
    pub fn spell(&self, value: f64) -> String {
        self.calendar.as_ref().map_or_else(|| value.to_string(), |calendar| calendar.spell(value))
    }

    /// A name for each bin, such as `3` or `10..19`.
    pub fn names(&self) -> Vec<String> {
        let name = |bin: &Bin| match bin.low() == bin.high() {
            true => self.spell(bin.low()),
            false => format!("{}..{}", self.spell(bin.low()), self.spell(bin.high())),
        };
        self.bins.iter().map(name).collect()
    }

    fn edges(&self) -> &[f64] {
        // The midpoint of neighbouring numbers may round to the lower one.
        let edge = |[a, b]: &[Bin; 2]| a.high().midpoint(b.low()).max(a.high().next_up());
        self.edges.0.get_or_init(|| self.bins.array_windows().map(edge).collect())
    }

    /// The number of a value's bin.
    pub(crate) fn bin_of(&self, value: f64) -> usize {
        self.edges().partition_point(|&edge| edge <= value)
    }

    /// The number of a value's bin, plus how far the value is from that bin's mean towards the next one's.
    pub(crate) fn place_of(&self, value: f64) -> f64 {
        let bin = self.bin_of(value);
        let excess = value - self.bins[bin].mean;
        let other = self.bins.get(if excess < 0.0 { bin.wrapping_sub(1) } else { bin + 1 });
        let lean = other.map_or(0.0, |other| excess / (other.mean - self.bins[bin].mean).abs());
        // A value that is known only to single precision must not lean by that alone.
        let is_alone = self.bins[bin].low() as f32 == value as f32 && self.bins[bin].quantiles.len() == 1;
        bin as f64 + if is_alone { 0.0 } else { lean.clamp(-MOST_LEAN, MOST_LEAN) }
    }

    /// log p(value | its bin). It is even over the bin's values, but the first and the last bin fall away as tails.
    pub fn log_density(&self, value: f64) -> f64 {
        let place = self.bin_of(value);
        let bin = &self.bins[place];
        let below = place.checked_sub(1).map_or(f64::NEG_INFINITY, |before| self.edges()[before]);
        let above = self.edges().get(place).copied().unwrap_or(f64::INFINITY);
        // What the bin gives to values unlike those that it has seen.
        let log_broad = match [below, above].into_iter().find(|edge| edge.is_finite()) {
            Some(inner) if (above - below).is_infinite() => {
                let log_tail = log_tail((value - inner).abs(), (bin.quantile(0.5) - inner).abs());
                if bin.low() < bin.high() {
                    return log_tail;
                }
                log_tail
            }
            _ => -(above - below).ln(),
        };
        let margin = (0.5 * self.resolution).max(SPACINGS_BEYOND * (bin.high() - bin.low()) / bin.rows as f64);
        let [low, high] = [(bin.low() - margin).max(below), (bin.high() + margin).min(above)];
        let unseen = 1.0 / (bin.rows + 1) as f64;
        match (low as f32..=high as f32).contains(&(value as f32)) {
            true => ((1.0 - unseen) / (high - low).max(0.5 * self.resolution) + unseen * log_broad.exp()).ln(),
            false => unseen.ln() + log_broad,
        }
    }

    /// About the mean of [`Self::log_density`] over the training rows.
    pub(crate) fn mean_log_density(&self) -> f64 {
        let sum: f64 = self.bins.iter().map(|bin| bin.rows as f64 * self.log_density(bin.quantile(0.5))).sum();
        sum / self.bins.iter().map(|bin| bin.rows as f64).sum::<f64>()
    }

    /// The mean under some `probabilities` of the bins, less a part of the share that each has overall.
    pub fn mean(&self, probabilities: &[f32]) -> f64 {
        let [first, last] = [self.bins[0].mean, self.bins[self.bins.len() - 1].mean];
        let total: f64 = probabilities.iter().map(|&share| f64::from(share)).sum();
        let background = BACKGROUND * total / self.bins.iter().map(|bin| bin.rows as f64).sum::<f64>();
        let add = |[weight, sum]: [f64; 2], (bin, &share): (&Bin, &f32)| {
            let share = (f64::from(share) - background * bin.rows as f64).max(0.0);
            [weight + share, sum + share * (bin.mean - first)]
        };
        let [weight, sum] = self.bins.iter().zip(probabilities).fold([0.0; 2], add);
        let mean = first + (sum / weight).clamp(0.0, last - first);
        self.grid.map_or(mean, |grid| to_decimals(mean, grid.decimals.saturating_add(FURTHER_DECIMALS)))
    }

    /// The nearest value that the column could hold.
    pub fn round(&self, value: f64) -> f64 {
        let [low, high] = [self.bins[0].low(), self.bins[self.bins.len() - 1].high()];
        self.grid.map_or(value, |grid| grid.round(value)).max(low).min(high)
    }

    /// The value below which this `share` lies, under some `probabilities` of the bins. A uniform share gives a draw.
    pub fn quantile(&self, probabilities: &[f32], share: f64) -> f64 {
        let mut left = share * probabilities.iter().map(|&own| f64::from(own)).sum::<f64>();
        let last = probabilities.iter().rposition(|&own| own > 0.0).unwrap_or(0);
        let mut place = 0;
        while place < last && left >= f64::from(probabilities[place]) {
            left -= f64::from(probabilities[place]);
            place += 1;
        }
        let bin = &self.bins[place];
        let value = bin.quantile(left / f64::from(probabilities[place].max(f32::MIN_POSITIVE)));
        self.grid.map_or(value, |grid| grid.round(value)).max(bin.low()).min(bin.high())
    }

    /// A copy that gives only values in a `range`, and the share of each bin that is left. A single value is in its
    /// nearest bin, whether or not training saw any like it.
    pub(crate) fn within(&self, range: [f64; 2]) -> (Self, Vec<f32>) {
        let is_single = range[0] == range[1];
        let grid = self.grid.filter(|_| !is_single);
        let [low, high] = grid.map_or(range, |grid| grid.within(range));
        let margin = grid.map_or(0.0, |grid| 0.5 * grid.step);
        let part = |(place, bin): (usize, &Bin)| match [
            bin.share_below(low - margin, false),
            bin.share_below(high + margin, true),
        ] {
            _ if is_single && place == self.bin_of(low) => (bin.part([0.0; 2], range), 1.0),
            [from, to] if !is_single && from < to && low <= high => {
                (bin.part([from, to], [low, high]), (to - from) as f32)
            }
            _ => (bin.clone(), 0.0),
        };
        let (bins, shares) = self.bins.iter().enumerate().map(part).unzip();
        (Self { bins, grid, edges: Edges::default(), ..self.clone() }, shares)
    }
}
