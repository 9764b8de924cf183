//! Cuts svmlight text into lines, labels and pairs.

/// Each line that has something before its comment, with its number.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text
        .lines()
        .flat_map(|line| line.split('\r'))
        .map(|line| line.split_once('#').map_or(line, |(kept, _)| kept).trim());
    (1..).zip(lines).filter(|(_, line)| !line.is_empty())
}

/// Splits a line into its label, if it has one, and its `index:value` pairs.
pub(crate) fn tokens(line: &str) -> (Option<&str>, impl Iterator<Item = &str>) {
    let mut tokens = line.split_ascii_whitespace().peekable();
    (tokens.next_if(|token| !token.contains(':')), tokens.filter(|token| !token.starts_with("qid:")))
}

/// The column from 0, and the text of the value, of `index:value`.
pub(crate) fn column_and_value(token: &str, first_index: u32) -> Option<(usize, &str)> {
    let (index, value) = token.split_once(':')?;
    Some((index.parse::<usize>().ok()?.checked_sub(first_index as usize)?, value))
}
