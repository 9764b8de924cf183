//! What the text of a cell means.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// Words for off and for on.
const TRUTHS: [[&str; 2]; 6] = [["false", "true"], ["no", "yes"], ["n", "y"], ["f", "t"], ["off", "on"], ["0", "1"]];
/// A spreadsheet runs a cell that starts with one of these.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// Like `str::trim`, and quicker for the usual cell, which has nothing to trim.
#[inline]
pub(crate) fn trimmed(text: &str) -> &str {
    let is_bare = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
    if is_bare(text.as_bytes().first()) && is_bare(text.as_bytes().last()) { text } else { text.trim() }
}

/// The truth value that trimmed text spells, such as `yes` or `false`.
pub(crate) fn truth(text: &str) -> Option<bool> {
    TRUTHS.iter().find_map(|pair| pair.iter().position(|word| word.eq_ignore_ascii_case(text))).map(|place| place == 1)
}

/// A finite number with a decimal point and no grouping.
pub(crate) fn plain_number(text: &str) -> Option<f64> {
    let negated = || text.strip_prefix('−')?.parse().ok().map(|number: f64| -number);
    text.parse().ok().or_else(negated).filter(|number| number.is_finite())
}

/// A number whose decimal mark is `decimal`. Its thousands may be grouped by the other mark, or by spaces.
pub(crate) fn number(text: &str, decimal: char) -> Option<f64> {
    plain_number(&ungrouped(text, decimal)?)
}

/// Rewrites a number whose decimal mark is `decimal` with a decimal point, and without marks between its thousands.
#[inline]
pub(crate) fn ungrouped(text: &str, decimal: char) -> Option<Cow<'_, str>> {
    let is_separator =
        |mark: char| mark != decimal && matches!(mark, '.' | ',' | ' ' | '\u{a0}' | '\u{202f}' | '\'' | '’');
    if decimal == '.' && !text.contains(is_separator) {
        return Some(text.into());
    }
    let (whole, fraction) = text.split_once(decimal).map_or((text, None), |(whole, fraction)| (whole, Some(fraction)));
    let mut groups = whole.trim_start_matches(['-', '+', '−']).split(is_separator);
    let first = groups.next()?;
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let leads = (1..=3).contains(&first.len()) && !first.starts_with('0') && digits(first);
    if !groups.all(|group| leads && group.len() == 3 && digits(group)) {
        return None;
    }
    let whole = whole.replace(is_separator, "");
    Some(fraction.map_or_else(|| whole.clone(), |fraction| format!("{whole}.{fraction}")).into())
}

/// A number under either decimal mark, for use before a file's own is known.
pub(crate) fn any_number(text: &str) -> Option<f64> {
    number(text, '.').or_else(|| number(text, ','))
}

pub(crate) fn is_number(text: &str) -> bool {
    any_number(text).is_some()
}

/// Whether text is digits that start with a needless zero, as codes do.
pub(crate) fn has_leading_zero(text: &str) -> bool {
    text.len() > 1 && text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a word is a number but for a unit or a currency, such as `12%` or `$3.50`.
pub(crate) fn is_decorated_number(text: &str) -> bool {
    let currency = |mark: char| "$€£¥(".contains(mark) || mark.is_whitespace();
    let bare = text.trim_start_matches(currency).trim_end_matches(|mark: char| !mark.is_ascii_digit());
    is_number(bare)
}

/// The name of a class or category: `1.0`, `+1` and `1.000e+00` are `1`, while `007` stays as it is.
pub(crate) fn category(text: &str) -> Cow<'_, str> {
    if let Some(number) = (text.contains('.') && text.contains(['e', 'E'])).then(|| plain_number(text)).flatten() {
        return (number + 0.0).to_string().into();
    }
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    let whole = whole.strip_prefix('+').unwrap_or(whole);
    let is_integer = whole.parse::<i64>().is_ok_and(|number| number.to_string() == whole)
        && fraction.len() != 3
        && fraction.bytes().all(|digit| digit == b'0');
    if is_integer { whole.into() } else { unescape(text).into() }
}

/// The key under which the spellings of one word are equal: it ignores case, Unicode form and a closing full stop.
/// A short code such as `Aa` keeps its case.
pub(crate) fn folded(word: &str) -> String {
    let word: String = word.nfkc().collect();
    if word.chars().count() > 2 { word.trim_end_matches('.').to_lowercase() } else { word }
}

fn is_formula(text: &str) -> bool {
    text.trim_start_matches('\'').starts_with(FORMULA_STARTS)
}

/// Puts an apostrophe before what a spreadsheet would run.
pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    if is_formula(text) && plain_number(text).is_none() { format!("'{text}").into() } else { text.into() }
}

/// Undoes [`escape`].
pub(crate) fn unescape(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| is_formula(rest) && plain_number(rest).is_none()).unwrap_or(text)
}

/// User's text for a message: in backticks, on one line, and not too long.
pub(crate) fn quoted(text: &str) -> String {
    let shown: String = text.chars().take(40).map(|mark| if mark.is_control() { ' ' } else { mark }).collect();
    format!("`{shown}{}`", if text.chars().nth(40).is_some() { "…" } else { "" })
}
