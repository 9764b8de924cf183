//! Sparse rows as `label index:value index:value … # comment`.

pub(crate) mod syntax;

use super::missing::Marks;
use super::source::Contents;
use super::{LabelColumn, ReadOptions};
use crate::error::Fault;
use crate::storage::{Csr, Storage};
use crate::text::{category, plain_number, quoted};
use crate::{Data, Format, Labels, MAX_COLUMNS, Origin, Place, Table};
use syntax::{lines, tokens};

/// The index and the value of `index:value`, with NaN for a missing one.
fn pair(token: &str, marks: &Marks) -> Option<(u64, f32)> {
    let (index, text) = token.split_once(':')?;
    let missing = || (!text.is_empty() && marks.is_missing_number(text)).then_some(f32::NAN);
    Some((index.parse().ok()?, plain_number(text).map(|value| value as f32).or_else(missing)?))
}

pub(super) fn recognise(text: &str, options: &ReadOptions) -> bool {
    // Times of day look like pairs, but for the zero in `9:05`.
    let is_time = |token: &str| {
        token.split_once(':').is_some_and(|(_, minutes)| matches!(minutes.as_bytes(), [b'0', b'0'..=b'9']))
    };
    if lines(text).take(100).flat_map(|(_, line)| tokens(line).1.take(3)).any(is_time) {
        return false;
    }
    let marks = Marks::new(&options.missing);
    let mut firsts = lines(text).take(100).map(|(_, line)| tokens(line));
    firsts.find_map(|(label, mut pairs)| {
        Some(pair(pairs.next()?, &marks).is_some() && !label.is_some_and(|label| label.contains([';', '/'])))
    }) == Some(true)
}

pub(super) fn parse(text: &str, options: &ReadOptions) -> Result<Data<'static>, Fault> {
    let mut csr = Csr::with_capacity(0);
    let mut labels = Vec::new();
    let mut entries = Vec::new();
    let marks = Marks::new(&options.missing);
    for (number, line) in lines(text) {
        let (label, pairs) = tokens(line);
        if label.is_some_and(|label| label.contains(',')) {
            return Err(format!("line {number} has several labels, or a comma in one: a row may have only one").into());
        }
        entries.clear();
        for token in pairs {
            let (index, value) =
                pair(token, &marks).ok_or_else(|| format!("line {number}: {} is not index:value", quoted(token)))?;
            if index >= MAX_COLUMNS as u64 {
                return Err(
                    format!("line {number}: the index {index} is past the limit of {MAX_COLUMNS} columns").into()
                );
            }
            entries.push((index as u32, value));
        }
        csr.push_row(&mut entries);
        if let Some([(index, _), _]) = entries.array_windows().find(|[a, b]| a.0 == b.0) {
            return Err(format!("line {number} has the index {index} twice").into());
        }
        labels.push(label.map(category));
    }
    let (lowest, highest) =
        csr.columns.iter().fold((u32::MAX, 0), |(lowest, highest), &index| (index.min(lowest), index.max(highest)));
    let first_index = first_index(text, options, lowest, highest)?;
    let columns =
        options.schema.map_or((highest + 1).saturating_sub(first_index).max(1) as usize, |schema| schema.columns.len());
    let unknown = renumber(&mut csr, first_index, columns);
    let table = marks.blank(Table::new(labels.len(), columns, Storage::Sparse(csr.into())))?;
    let labels = marks.labels(&Labels::partial(labels));
    let labels = Some(labels).filter(|labels| !labels.classes().is_empty() && options.label != LabelColumn::Absent);
    let origin = Origin {
        format: Some(Format::Svmlight { first_index }),
        label: labels.as_ref().map(|_| Place { position: 0, name: None }),
        ..Origin::default()
    };
    let notes = Vec::from_iter(
        (unknown > 0).then(|| format!("left out {unknown} values of features that the model does not have")),
    );
    let contents = options.keep_source.then(|| Contents::Svmlight { text: text.to_owned(), first_index });
    Ok(Data { labels, origin, notes, ..table.into() }.with_source(contents))
}

/// The first index, as scikit-learn states it in the comments at the top.
fn stated_first_index(text: &str) -> Option<u32> {
    let lines = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
    lines.map_while(|line| line.strip_prefix('#')).find_map(|comment| {
        match comment.split_whitespace().collect::<Vec<_>>()[..] {
            ["Column", "indices", "are", "zero-based"] => Some(0),
            ["Column", "indices", "are", "one-based"] => Some(1),
            _ => None,
        }
    })
}

fn first_index(text: &str, options: &ReadOptions, lowest: u32, highest: u32) -> Result<u32, Fault> {
    let stated = options.first_index.or_else(|| stated_first_index(text));
    match (stated, options.schema.map(|schema| (schema.origin.format, schema.columns.len()))) {
        (Some(1), _) if lowest == 0 => Err("it has an index of 0, so its first index is not 1".into()),
        (Some(0), Some((Some(Format::Svmlight { first_index: 1 }), columns)))
            if options.first_index.is_none() && lowest > 0 && highest as usize == columns =>
        {
            Err("its comment counts from 0, but its indices fit the model's from 1: say which with --first-index"
                .into())
        }
        (Some(first_index), _) | (None, Some((Some(Format::Svmlight { first_index }), _))) => Ok(first_index),
        (None, Some((_, columns))) if lowest > 0 && (highest as usize) < columns => {
            Err("its indices may count from 0 or from 1: say which with --first-index".into())
        }
        (None, _) => Ok(lowest.min(1)),
    }
}

/// Counts the columns from 0, and drops those outside the table. Returns how many values that was.
fn renumber(csr: &mut Csr, first_index: u32, columns: usize) -> usize {
    let mut kept = 0;
    let mut start = 0;
    for end in &mut csr.starts[1..] {
        for entry in std::mem::replace(&mut start, *end)..*end {
            let column = csr.columns[entry].wrapping_sub(first_index);
            (csr.columns[kept], csr.values[kept]) = (column, csr.values[entry]);
            kept += usize::from((column as usize) < columns);
        }
        *end = kept;
    }
    csr.columns.truncate(kept);
    csr.values.truncate(kept);
    start - kept
}
