//! Aligned sequences: a column of letters for each position.

pub(super) mod syntax;

use std::borrow::Cow;
use std::sync::Arc;

use self::syntax::{Record, Records, is_symbol};
use super::ReadOptions;
use super::missing::Marks;
use super::source::Contents;
use crate::error::Fault;
use crate::storage::Storage;
use crate::table::whole_rows;
use crate::text::quoted;
use crate::{Alignment, Alphabet, Data, Format, GAP, Ids, Origin, Reference, Table};

/// Which symbols of a sequence are positions. The others are insertions.
#[derive(Clone, Copy)]
enum Positions<'a> {
    All,
    /// As in A2M and A3M: all but lower case and dots.
    UpperCase,
    /// Those in the columns that have a letter here.
    Marked(&'a [u8]),
}

impl Record<'_> {
    /// Each symbol, in the text that it is a part of, and whether it is a position.
    fn symbols(&self, positions: Positions) -> impl Iterator<Item = (&u8, bool)> {
        self.parts.iter().flat_map(|part| part.as_bytes()).enumerate().map(move |(column, symbol)| {
            let is_position = match positions {
                Positions::All => true,
                Positions::UpperCase => !symbol.is_ascii_lowercase() && *symbol != b'.',
                Positions::Marked(marks) => marks.get(column).is_none_or(|mark| !b".-_~".contains(mark)),
            };
            (symbol, is_position)
        })
    }

    fn aligned(&self, positions: Positions) -> impl Iterator<Item = &u8> {
        self.symbols(positions).filter_map(|(symbol, is_position)| is_position.then_some(symbol))
    }

    /// The symbols at its positions, which most files have as they are.
    fn letters(&self, positions: Positions) -> Cow<'_, [u8]> {
        match (positions, &self.parts[..]) {
            (Positions::All, [whole]) => whole.as_bytes().into(),
            (Positions::All, parts) => parts.concat().into_bytes().into(),
            _ => self.aligned(positions).copied().collect(),
        }
    }

    fn as_reference(&self, positions: Positions) -> Reference {
        let spell = |(&symbol, is_position): (&u8, bool)| match is_position {
            true => Some(letter(symbol)),
            false => symbol.is_ascii_alphabetic().then(|| symbol.to_ascii_lowercase()),
        };
        Reference {
            name: self.name.into(),
            sequence: self.symbols(positions).filter_map(spell).map(char::from).collect(),
        }
    }

    fn title(&self, row: usize) -> String {
        if self.name.is_empty() {
            format!("sequence {}", row + 1)
        } else {
            format!("the sequence {}", quoted(self.name))
        }
    }
}

fn letter(symbol: u8) -> u8 {
    if b".~".contains(&symbol) { GAP } else { symbol.to_ascii_uppercase() }
}

/// Unlike `any`, it does not stop early, and so takes a vector of bytes at a time.
fn has_any(text: &str, is_wanted: impl Fn(u8) -> bool) -> bool {
    text.bytes().fold(false, |found, byte| found | is_wanted(byte))
}

impl Records<'_> {
    fn check_symbols(&self) -> Result<(), Fault> {
        for (row, record) in self.sequences.iter().enumerate() {
            let odd_parts = record.parts.iter().filter(|part| has_any(part, |byte| !is_symbol(byte)));
            if let Some(odd) =
                odd_parts.flat_map(|part| part.chars()).find(|&odd| !odd.is_ascii() || !is_symbol(odd as u8))
            {
                return Err(
                    format!("{} holds `{}`, which is no letter or gap", record.title(row), odd.escape_debug()).into()
                );
            }
            if record.parts.is_empty() {
                return Err(format!("{} is empty", record.title(row)).into());
            }
        }
        if self.sequences.is_empty() { Err("there are no sequences".into()) } else { Ok(()) }
    }

    /// The first reading that gives all sequences one length, which is best the `wanted` one, with that length.
    fn positions(&self, wanted: Option<usize>, literal: bool) -> Result<(Positions<'_>, usize), Fault> {
        let parts = || self.sequences.iter().flat_map(|record| &record.parts);
        let has_both_cases = parts().any(|part| has_any(part, |symbol| symbol.is_ascii_lowercase()))
            && parts().any(|part| has_any(part, |symbol| symbol.is_ascii_uppercase()));
        let readings = [
            (!self.positions.is_empty()).then_some(Positions::Marked(&self.positions)),
            has_both_cases.then_some(Positions::UpperCase),
        ];
        let readings = Vec::from_iter(readings.into_iter().flatten().filter(|_| !literal).chain([Positions::All]));
        let length = |row: usize, positions| self.sequences[row].letters(positions).len();
        let odd_row = |positions| {
            let first = length(0, positions);
            (1..self.sequences.len()).find(|&row| length(row, positions) != first)
        };
        let even = readings.iter().filter(|&&own| odd_row(own).is_none()).map(|&own| (own, length(0, own)));
        let even = Vec::from_iter(even.filter(|&(_, length)| length > 0));
        if let Some(&found) = even.iter().find(|&&(_, length)| Some(length) == wanted).or(even.first()) {
            return Ok(found);
        }
        let (positions, row) =
            readings.iter().find_map(|&own| Some((own, odd_row(own)?))).ok_or("there are no positions")?;
        let [odd, first] = [row, 0].map(|row| (self.sequences[row].title(row), length(row, positions)));
        Err(format!("{} has {} positions, and {} has {}: align them first", odd.0, odd.1, first.0, first.1).into())
    }

    /// The sequence with this name, with or without its range.
    fn named(&self, name: &str) -> Result<&Record<'_>, Fault> {
        let is_stem = |record: &&Record| record.name.rsplit_once('/').is_some_and(|(stem, _)| stem == name);
        let exact = self.sequences.iter().find(|record| record.name == name);
        match (exact, &Vec::from_iter(self.sequences.iter().filter(is_stem))[..]) {
            (Some(record), _) | (None, &[record]) => Ok(record),
            (None, []) => Err(format!("there is no sequence {}", quoted(name)).into()),
            (None, [a, b, ..]) => {
                Err(format!("{} may be {} or {}", quoted(name), quoted(a.name), quoted(b.name)).into())
            }
        }
    }
}

pub(super) fn parse(text: &str, format: Format, options: &ReadOptions) -> Result<Data<'static>, Fault> {
    let records = syntax::records(text, format)?;
    records.check_symbols()?;
    let known = options.schema.and_then(|schema| schema.origin.alignment.as_ref());
    let literal = options.literal || options.schema.is_some() && known.is_none();
    let wanted = options.schema.map(|schema| schema.columns.len());
    let (positions, length) = records.positions(wanted, literal)?;
    if let Some(wanted) = wanted.filter(|&wanted| known.is_some() && wanted != length) {
        return Err(format!(
            "the sequences have {length} positions, but the model has {wanted}: align them to its own"
        )
        .into());
    }
    let sequences = &records.sequences;
    let rows = whole_rows(sequences.len() * length, length)?;

    let mut counts = [0; 256];
    let letters: [u8; 256] = std::array::from_fn(|symbol| letter(symbol as u8));
    for record in sequences {
        record.letters(positions).iter().for_each(|&symbol| counts[usize::from(letters[usize::from(symbol)])] += 1);
    }
    let marks = Marks::new(&options.missing);
    let alphabet = match known {
        Some(known) => known.alphabet.clone(),
        None if literal => Alphabet::as_seen(&counts),
        None => Alphabet::recognise(&counts),
    };
    let is_declared = |letter: char| marks.declares(&letter.to_string(), '.');
    let alphabet = if known.is_some() { alphabet } else { alphabet.without(is_declared) };
    let code = |symbol: u8| alphabet.code(letter(symbol)).filter(|_| !is_declared(letter(symbol).into()));
    let codes = Vec::from_iter((0..=u8::MAX).map(|symbol| code(symbol).map_or(f32::NAN, |code| code as f32)));
    if alphabet.letters().is_empty() {
        return Err("the sequences have no letters".into());
    }

    let mut storage = Storage::growing();
    let mut holes = Vec::new();
    for record in sequences {
        let row = Vec::from_iter(record.letters(positions).iter().map(|&symbol| codes[usize::from(symbol)]));
        if options.keep_source {
            let missing = record.aligned(positions).zip(&row).filter(|(_, code)| code.is_nan());
            holes.extend(missing.filter_map(|(symbol, _)| text.as_bytes().element_offset(symbol)));
        }
        storage.extend(&row);
    }
    let words: Arc<[String]> = alphabet.words().into();
    let table = (0..length)
        .fold(Table::new(rows, length, storage), |table, column| table.with_words(column, Arc::clone(&words)));

    let unknown =
        (b'!'..=b'~').filter(|&letter| counts[usize::from(letter)] > 0 && code(letter).is_none() && letter != b'?');
    let unknown = Vec::from_iter(unknown.map(|letter| char::from(letter).to_string())).join(", ");
    let notes = [
        (!matches!(positions, Positions::All)).then(|| format!("{length} positions; insertions are left out")),
        (!unknown.is_empty()).then(|| format!("letters outside the alphabet count as missing: {unknown}")),
    ];
    let reference = options.reference.as_deref().map_or(Ok(&sequences[0]), |name| records.named(name))?;
    let alignment = (!literal).then(|| Alignment { alphabet, reference: reference.as_reference(positions) });
    let names = Ids { name: "sequence".into(), values: sequences.iter().map(|record| record.name.into()).collect() };
    let data = Data {
        ids: Vec::from_iter((format != Format::Lines).then_some(names)),
        notes: notes
            .into_iter()
            .flatten()
            .chain(alignment.iter().filter(|_| known.is_none()).filter_map(|own| own.reference.note()))
            .collect(),
        origin: Origin { format: Some(format), alignment, ..Origin::default() },
        ..table.into()
    };
    Ok(data.with_source(options.keep_source.then(|| Contents::Alignment { text: text.into(), holes })))
}

impl Data<'_> {
    /// Takes aligned sequences, each with its name, as a FASTA, A2M or A3M file of them would be read.
    pub fn from_sequences<'a>(
        sequences: impl IntoIterator<Item = (&'a str, &'a str)>,
        options: &ReadOptions,
    ) -> Result<Data<'static>, crate::Error> {
        // Each stays one record, whatever it holds.
        let record = |(name, sequence): (&str, &str)| {
            format!(
                ">{}\n{}\n",
                name.replace(['\n', '\r'], " "),
                sequence.replace(['\n', '\r'], "").replace(['>', ';', '#'], "!")
            )
        };
        let text = String::from_iter(sequences.into_iter().map(record));
        parse(&text, Format::Fasta, &options.inheriting()).map_err(|fault| crate::Error(fault.to_string()))
    }
}
