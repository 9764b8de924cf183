//! Dates and times as text: finds a column's spelling, reads it as seconds since 1970, and writes it again.

use jiff::civil::{Date, DateTime, date};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Span};
use serde::{Deserialize, Serialize};

/// A year of two digits comes first, since `%Y` would take it too.
const DAYS: [&str; 30] = [
    "%d/%m/%y",
    "%m/%d/%y",
    "%d.%m.%y",
    "%d-%b-%y",
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y%m%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d-%m-%y",
    "%m-%d-%y",
    "%d-%b-%Y",
    "%d%b%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%B %d %Y",
    "%a, %d %b %Y",
    "%A, %B %d, %Y",
    "%Y-%m",
    "%m/%Y",
    "%b %Y",
    "%B %Y",
    "%b-%Y",
];
const TIMES: [&str; 4] = ["%H:%M", "%H:%M:%S%.f", "%I:%M %p", "%I:%M:%S %p"];
const ZONES: [&str; 7] = ["", "Z", "%:z", "%z", " %z", " UTC", " GMT"];
/// What any column may also hold, since frames and typed files give it.
const STANDARD: [&str; 6] = [
    "%Y-%m-%d",
    "%Y-%m-%d %H:%M:%S%.f%:z",
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%dT%H:%M:%S%.fZ",
    "%Y-%m-%dT%H:%M:%S%.f%:z",
];
/// Ways to write what a pattern reads. Each is taken if more of the words then come back as they were.
const RESPELLINGS: [[&str; 2]; 9] = [
    ["%d", "%-d"],
    ["%m", "%-m"],
    ["%H", "%-H"],
    ["%I", "%-I"],
    ["%p", "%P"],
    ["%b", "%^b"],
    ["%.f", "%.3f"],
    ["%.f", "%.6f"],
    ["%.3f", "%.6f"],
];
/// The words from which a spelling is guessed.
const SAMPLE: usize = 200;
/// With so large a share of dates among its words, the rest of a column are mistakes.
const MOSTLY: f64 = 0.8;
const DAY: SignedDuration = SignedDuration::from_hours(24);
const SECONDS_PER_MONTH: f64 = 365.2425 * 86_400.0 / 12.0;
const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

/// How a column spells its dates or times.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calendar {
    /// In the notation of `strftime`.
    pattern: String,
    /// The offset from UTC that they are written with, in seconds.
    offset: i32,
    /// If they are whole months apart, which no step in seconds can say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    months: Option<Months>,
}

/// Dates that are all the first, or all the last, day of a month.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Months {
    are_ends: bool,
    /// One of the months that they start or come just before, counted from 1970, and their common step.
    origin: i32,
    step: u16,
}

impl Months {
    fn of(moments: &[DateTime]) -> Option<Self> {
        [false, true].into_iter().find_map(|are_ends| {
            let number = |moment: &DateTime| {
                let start = moment
                    .checked_add(DAY * i32::from(are_ends))
                    .ok()
                    .filter(|start| *start == start.first_of_month().start_of_day())?;
                Some(12 * i32::from(start.year() - EPOCH.year()) + i32::from(start.month() - 1))
            };
            let numbers: Vec<i32> = moments.iter().map(number).collect::<Option<_>>()?;
            let origin = *numbers.first()?;
            let step =
                (1..=12).rev().find(|&step| numbers.iter().all(|number| (number - origin) % i32::from(step) == 0))?;
            Some(Self { are_ends, origin, step })
        })
    }

    fn nearest(self, moment: DateTime) -> DateTime {
        let step = f64::from(self.step.max(1));
        let steps = (moment.duration_since(EPOCH).as_secs_f64() / SECONDS_PER_MONTH - f64::from(self.origin)) / step;
        let months = Span::new().try_months((f64::from(self.origin) + steps.round() * step) as i64).unwrap_or_default();
        EPOCH.saturating_add(months).saturating_sub(DAY * i32::from(self.are_ends))
    }
}

/// The seconds since 1970, and the offset from UTC.
fn read(pattern: &str, word: &str) -> Option<(f64, i32)> {
    let mut parts = BrokenDownTime::parse(pattern, word).ok()?;
    let day = match parts.year() {
        // Codes such as `12-3` are no dates.
        Some(..1000) => return None,
        Some(_) => parts.set_day(parts.day().or(Some(1))).and_then(|()| parts.to_date()).ok()?,
        None => EPOCH.date(),
    };
    let moment = Date::to_datetime(day, parts.to_time().ok()?);
    let offset = parts.offset().map_or(0, Offset::seconds);
    Some((moment.duration_since(EPOCH).as_micros() as f64 / 1e6 - f64::from(offset), offset))
}

fn patterns() -> impl Iterator<Item = String> {
    let times = || TIMES.into_iter().flat_map(|time| ZONES.map(|zone| [time, zone].concat()));
    let both = move |day| times().flat_map(move |time| [" ", "T", ", "].map(|gap| [day, gap, &time].concat()));
    DAYS.into_iter().map(String::from).chain(times()).chain(DAYS.into_iter().flat_map(both))
}

/// Whether a word has the marks of a date or a time, which spares most words the search.
fn may_be_date(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    word.len() <= 48 && digits >= 3 && (digits < word.len() || digits == 8)
}

/// The longest gap between some moments, as a share of their range.
fn unevenness(mut moments: Vec<f64>) -> f64 {
    moments.sort_by(f64::total_cmp);
    let longest = moments.array_windows().map(|[a, b]| b - a).fold(0.0, f64::max);
    longest / (moments[moments.len() - 1] - moments[0]).max(1.0)
}

impl Calendar {
    /// The spelling of a column's different `words`, if they are dates or times. The error is a stray word among them.
    ///
    /// Where either the day or the month may come first, it is the reading that spreads the dates more evenly.
    pub(crate) fn of<'a>(words: &[&'a str]) -> Result<Option<Self>, &'a str> {
        let sample: Vec<&str> = words.iter().copied().step_by(words.len().div_ceil(SAMPLE).max(1)).collect();
        let enough = (MOSTLY * sample.len() as f64).ceil().max(3.0) as usize;
        if sample.iter().filter(|word| may_be_date(word)).count() < enough {
            return Ok(None);
        }
        let probes = [0, sample.len() / 2, sample.len() - 1].map(|place| sample[place]);
        let fitting = patterns().filter(|pattern| probes.iter().any(|word| read(pattern, word).is_some()));
        let judged = fitting.filter_map(|pattern| {
            let offset = probes.iter().find_map(|word| read(&pattern, word))?.1;
            let calendar = Self { pattern, offset, months: None };
            let fits = sample.iter().filter(|word| calendar.seconds(word).is_some()).count() >= enough;
            let moments = fits.then(|| Vec::from_iter(words.iter().filter_map(|word| calendar.seconds(word))))?;
            Some((words.len() - moments.len(), unevenness(moments), calendar))
        });
        let Some((strays, _, calendar)) = judged.min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))) else {
            return Ok(None);
        };
        let stray = (strays > 0).then(|| words.iter().find(|word| calendar.seconds(word).is_none())).flatten();
        stray.map_or(Ok(()), |word| Err(*word))?;
        let moments = Vec::from_iter(words.iter().filter_map(|word| Some(calendar.moment(calendar.seconds(word)?))));
        Ok(Some(Self { months: Months::of(&moments), ..calendar.respelled(&sample) }))
    }

    /// Which of the day and the month it takes first, if all the `words` could be read the other way round too.
    pub(crate) fn guessed_order(&self, words: &[String]) -> Option<&'static str> {
        let plain = self.pattern.replace("%-", "%");
        let (order, swapped) = match (plain.strip_prefix("%d"), plain.strip_prefix("%m")) {
            (Some(rest), _) if rest.contains("%m") => ("day", format!("%m{}", rest.replace("%m", "%d"))),
            (_, Some(rest)) if rest.contains("%d") => ("month", format!("%d{}", rest.replace("%d", "%m"))),
            _ => return None,
        };
        words.iter().all(|word| read(&swapped, word).is_some()).then_some(order)
    }

    fn respelled(self, words: &[&str]) -> Self {
        let kept = |calendar: &Self| {
            // The length counts too, since a word may need two changes at once.
            let likeness = |word: &&str| {
                let again = self.seconds(word).map(|seconds| calendar.spell(seconds)).unwrap_or_default();
                usize::from(again != *word) + again.len().abs_diff(word.len())
            };
            words.iter().map(likeness).sum::<usize>()
        };
        RESPELLINGS.into_iter().fold(self.clone(), |best, [from, to]| {
            let other = Self { pattern: best.pattern.replace(from, to), ..best };
            if kept(&other) < kept(&best) { other } else { best }
        })
    }

    /// The seconds since 1970 of a word in this spelling, or in that of ISO 8601.
    pub(crate) fn seconds(&self, word: &str) -> Option<f64> {
        [&*self.pattern].into_iter().chain(STANDARD).find_map(|pattern| Some(read(pattern, word)?.0))
    }

    /// The date and time on its own clock.
    fn moment(&self, seconds: f64) -> DateTime {
        EPOCH.saturating_add(SignedDuration::from_micros(((seconds + f64::from(self.offset)) * 1e6).round() as i64))
    }

    /// The text of a moment.
    pub(crate) fn spell(&self, seconds: f64) -> String {
        let moment = self.moment(seconds);
        let mut parts = BrokenDownTime::from(self.months.map_or(moment, |months| months.nearest(moment)));
        parts.set_offset(Offset::from_seconds(self.offset).ok());
        parts.to_string(&self.pattern).unwrap_or_default()
    }
}
