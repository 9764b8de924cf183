//! Finds the sequences in FASTA, Stockholm, or text with one on each line.

use std::collections::HashMap;

use crate::Format;
use crate::error::Fault;

/// Shorter lines of letters are words, unless a model of sequences reads them.
const SHORTEST_LINE: usize = 4;
/// Lines of letters that differ in length are sequences only if they are this long.
const LONGEST_WORD: usize = 20;

/// A sequence, as the parts of the text that hold it.
pub(super) struct Record<'a> {
    pub name: &'a str,
    pub parts: Vec<&'a str>,
}

#[derive(Default)]
pub(super) struct Records<'a> {
    pub sequences: Vec<Record<'a>>,
    /// Stockholm's line `#=GC RF`, which has a letter in each column that is a position.
    pub positions: Vec<u8>,
}

pub(super) fn is_symbol(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || matches!(byte, b'-' | b'.' | b'*' | b'?' | b'~')
}

fn lines(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty())
}

fn without_comments(text: &str) -> impl Iterator<Item = &str> + Clone {
    lines(text).filter(|line| !line.starts_with([';', '#']))
}

/// The lines of a list, less the header that a spreadsheet's column has.
fn listed(text: &str) -> impl Iterator<Item = &str> + Clone {
    let is_header = |line: &str| ["seq", "sequence", "sequences"].iter().any(|name| line.eq_ignore_ascii_case(name));
    without_comments(text).map(|line| line.trim_matches('"')).skip_while(move |line| is_header(line))
}

/// The format of a text, if it holds sequences. It may be a list only if `may_be_list`.
pub(in crate::read) fn recognise(text: &str, may_be_list: bool, is_expected: bool) -> Option<Format> {
    let is_list = || {
        let lengths = listed(text).map(str::len);
        let first = lengths.clone().next().unwrap_or(0);
        let are_alike = first >= SHORTEST_LINE && lengths.clone().all(|length| length == first);
        first > 0
            && listed(text).all(|line| line.bytes().all(is_symbol))
            && (is_expected || are_alike || first > LONGEST_WORD)
    };
    match () {
        () if text.trim_start().starts_with("# STOCKHOLM") => Some(Format::Stockholm),
        () if without_comments(text).next().is_some_and(|line| line.starts_with('>')) => Some(Format::Fasta),
        () => (may_be_list && listed(text).next()?.bytes().all(is_symbol) && is_list()).then_some(Format::Lines),
    }
}

fn fasta(text: &str) -> Vec<Record<'_>> {
    let mut records = Vec::new();
    for line in without_comments(text) {
        match (line.strip_prefix('>'), records.last_mut()) {
            (None, Some(Record { parts, .. })) => parts.extend(line.split_ascii_whitespace()),
            (definition, _) => {
                let name = definition.and_then(|own| own.split_whitespace().next()).unwrap_or_default();
                records.push(Record { name, parts: Vec::new() });
            }
        }
    }
    // HH-suite puts its annotations among the sequences.
    records.retain(|record| !["ss_pred", "ss_conf", "ss_dssp", "sa_dssp"].contains(&record.name));
    records
}

fn stockholm(text: &str) -> Result<Records<'_>, Fault> {
    let mut records = Records::default();
    let mut places = HashMap::new();
    let mut lines = lines(text);
    for line in lines.by_ref() {
        match Vec::from_iter(line.split_ascii_whitespace())[..] {
            ["//"] => {
                return match lines.next() {
                    Some(_) => Err("it holds more than one alignment: give each a file of its own".into()),
                    None => Ok(records),
                };
            }
            ["#=GC", "RF", marks] => records.positions.extend(marks.bytes()),
            _ if line.starts_with('#') => {}
            [name, ref parts @ ..] => {
                let place = *places.entry(name).or_insert_with(|| {
                    records.sequences.push(Record { name, parts: Vec::new() });
                    records.sequences.len() - 1
                });
                records.sequences[place].parts.extend(parts);
            }
            [] => {}
        }
    }
    Err("the file is cut short: a Stockholm alignment ends with `//`".into())
}

pub(super) fn records(text: &str, format: Format) -> Result<Records<'_>, Fault> {
    let mut sequences: Vec<Record> = match format {
        Format::Stockholm => return stockholm(text),
        Format::Fasta => fasta(text),
        _ => listed(text).map(|line| Record { name: "", parts: vec![line] }).collect(),
    };
    // A stop that ends every sequence is no position.
    if sequences.iter().all(|record| record.parts.last().is_some_and(|part| part.ends_with('*'))) {
        sequences
            .iter_mut()
            .filter_map(|record| record.parts.last_mut())
            .for_each(|part| *part = &part[..part.len() - 1]);
    }
    Ok(Records { sequences, positions: Vec::new() })
}
