//! Aligned sequences: a column of letters for each position.

use std::sync::Arc;

use noodles_fasta::io::Reader;
use noodles_fasta::record::Definition;

use super::ReadOptions;
use super::missing::Marks;
use super::source::Contents;
use crate::error::Fault;
use crate::storage::Storage;
use crate::table::whole_rows;
use crate::text::quoted;
use crate::{Data, Format, Ids, Origin, Table};

/// A position whose letter is not known.
const MISSING: u8 = b'?';

fn without_comments(mut text: &str) -> &str {
    while let Some(comment) = text.trim_start().strip_prefix([';', '#']) {
        text = comment.split_once('\n').map_or("", |(_, rest)| rest);
    }
    text.trim_start()
}

pub(super) fn recognise(text: &str) -> bool {
    without_comments(text).starts_with('>')
}

pub(super) fn parse(original: &str, options: &ReadOptions) -> Result<Data<'static>, Fault> {
    let text = original.replace('\r', "\n");
    let mut reader = Reader::new(without_comments(&text).as_bytes());
    let mut definition = Definition::default();
    let mut sequence = Vec::new();
    let mut names = Vec::<String>::new();
    let mut letters = Vec::new();
    let mut length = 0;
    while reader.read_definition(&mut definition)? > 0 {
        let name = &definition.name().to_string();
        reader.read_sequence(&mut sequence)?;
        sequence.retain(|letter| !letter.is_ascii_whitespace());
        if let Some(&odd) = sequence.iter().find(|letter| !letter.is_ascii_alphabetic() && !b"-.*?".contains(letter)) {
            return Err(format!(
                "the sequence {} holds `{}`, which is no letter or gap",
                quoted(name),
                odd.escape_ascii()
            )
            .into());
        }
        length = if names.is_empty() { sequence.len() } else { length };
        if sequence.is_empty() {
            return Err(format!("the sequence {} is empty", quoted(name)).into());
        }
        if sequence.len() != length {
            let first = quoted(names.first().map_or(name, String::as_str));
            return Err(format!(
                "the sequence {} has {} positions, and {first} has {length}: align them first",
                quoted(name),
                sequence.len()
            )
            .into());
        }
        letters
            .extend(sequence.drain(..).map(|letter| if letter == b'.' { b'-' } else { letter.to_ascii_uppercase() }));
        names.push(name.to_owned());
    }
    // All positions share one alphabet, so a letter that was never seen at a position is improbable there, not unknown.
    let mut codes = [f32::NAN; 128];
    letters.iter().filter(|&&letter| letter != MISSING).for_each(|&letter| codes[usize::from(letter)] = 0.0);
    let marks = Marks::new(&options.missing);
    let is_declared = |letter: u8| marks.declares(&char::from(letter).to_string(), '.');
    let alphabet: Vec<u8> =
        (0..128).filter(|&letter| codes[usize::from(letter)] == 0.0 && !is_declared(letter)).collect();
    codes.fill(f32::NAN);
    alphabet.iter().zip(0_u8..).for_each(|(&letter, code)| codes[usize::from(letter)] = f32::from(code));
    let rows = whole_rows(letters.len(), length)?;
    let mut storage = Storage::growing();
    letters
        .chunks(length)
        .for_each(|row| storage.extend(&row.iter().map(|&letter| codes[usize::from(letter)]).collect::<Vec<_>>()));
    let words: Arc<[String]> = alphabet.into_iter().map(|letter| char::from(letter).into()).collect();
    let table = (0..length)
        .fold(Table::new(rows, length, storage), |table, column| table.with_words(column, Arc::clone(&words)));
    let origin = Origin { format: Some(Format::Fasta), ..Origin::default() };
    let data = Data { ids: vec![Ids { name: "sequence".into(), values: names }], origin, ..table.into() };
    Ok(data.with_source(options.keep_source.then(|| Contents::Fasta(original.to_owned()))))
}
