//! The values that a column's numbers are rounded to: its decimals, and any common step such as 5 or a day.

use serde::{Deserialize, Serialize};

const MOST_DECIMALS: u8 = 12;
/// Double precision holds every whole number up to this.
const LARGEST_WHOLE: f64 = (1_u64 << 53) as f64;

/// The values `origin` + k · `step`, to so many decimals.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Grid {
    origin: f64,
    pub step: f64,
    pub decimals: u8,
}

pub(super) fn to_decimals(value: f64, decimals: u8) -> f64 {
    let power = 10_f64.powi(decimals.into());
    if (value * power).abs() < LARGEST_WHOLE { (value * power).round() / power + 0.0 } else { value }
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

impl Grid {
    /// The coarsest one that holds some different, sorted `values`, if there is any. Those that `are_single` are known
    /// only to that precision.
    pub(super) fn of(values: impl Iterator<Item = f64> + Clone, are_single: bool) -> Option<Self> {
        let holds = |value: f64, decimals: u8| {
            let rounded = to_decimals(value, decimals);
            (value * 10_f64.powi(decimals.into())).abs() < LARGEST_WHOLE
                && if are_single { rounded as f32 == value as f32 } else { rounded == value }
        };
        let decimals = (0..=MOST_DECIMALS).find(|&decimals| values.clone().all(|value| holds(value, decimals)))?;
        let power = 10_f64.powi(decimals.into());
        let mut counts = values.map(|value| (value * power).round() as i64);
        let first = counts.next()?;
        let step = counts.fold(0, |step, count| greatest_common_divisor(count.abs_diff(first), step)).max(1);
        Some(Self { origin: first as f64 / power, step: step as f64 / power, decimals })
    }

    /// The nearest value.
    pub(super) fn round(&self, value: f64) -> f64 {
        self.at(((value - self.origin) / self.step).round())
    }

    /// The first and the last value in a range.
    pub(super) fn within(&self, range: [f64; 2]) -> [f64; 2] {
        let [low, high] = range.map(|end| (end - self.origin) / self.step);
        [self.at((low - 1e-6).ceil()), self.at((high + 1e-6).floor())]
    }

    fn at(&self, steps: f64) -> f64 {
        to_decimals(self.origin + steps * self.step, self.decimals)
    }
}
