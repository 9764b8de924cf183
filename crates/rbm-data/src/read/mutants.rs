//! A list of mutants: one on each line, or a column of a table.

use std::path::Path;
use std::sync::Arc;

use super::{compression, contents, packed};
use crate::error::Fault;
use crate::text::quoted;
use crate::{Error, Mutant};

/// The first row with a mutant shows their column. Any rows above it are titles or a header.
fn parse(text: &str) -> Result<Vec<Mutant>, Fault> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let first_line =
        text.lines().find(|line| line.split(['\t', ';', ',', '"', ' ']).any(is_mutant)).unwrap_or_default();
    let is_list = is_mutant(first_line) && text.trim_start().starts_with(first_line.trim());
    let separator = ['\t', ';', ',', ' '].into_iter().find(|&mark| !is_list && has_unquoted(first_line, mark));
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).trim(csv::Trim::All).delimiter(separator.unwrap_or('\t') as u8);
    let mut column = None;
    let mut above = Vec::new();
    let mut mutants = Vec::new();
    for record in reader.from_reader(text.as_bytes()).into_records() {
        let record = record?;
        let is_named = |place: usize| {
            above.last().and_then(|header: &csv::StringRecord| header.get(place)).is_some_and(is_heading)
        };
        let mut places = (0..record.len()).filter(|&place| is_mutant(&record[place]));
        column = column.or_else(|| places.clone().find(|&place| is_named(place)).or(places.next()));
        match column.map(|column| record.get(column).unwrap_or_default()) {
            None => above.push(record),
            Some(_) if record.iter().all(str::is_empty) => {}
            Some(cell) => {
                let line = record.position().map_or(0, csv::Position::line);
                mutants.push(cell.parse().map_err(|cause| format!("line {line}: {cause}"))?);
            }
        }
    }
    let column = column.ok_or("it has no mutants such as H24A or H24A:K30R")?;
    // A header has no letter straight before a digit, as a mistyped mutant has.
    let is_slip = |cell: &&str| {
        !is_heading(cell)
            && !cell.contains(' ')
            && cell.as_bytes().array_windows().any(|[a, b]| a.is_ascii_alphabetic() && b.is_ascii_digit())
    };
    match above.iter().filter_map(|record| record.get(column)).find(is_slip) {
        Some(slip) => Err(format!("{} is no mutant such as H24A or H24A:K30R", quoted(slip)).into()),
        None => Ok(mutants),
    }
}

fn is_heading(text: &str) -> bool {
    ["mut", "variant"].iter().any(|start| text.to_lowercase().starts_with(start))
}

fn is_mutant(text: &str) -> bool {
    text.parse::<Mutant>().is_ok()
}

fn has_unquoted(line: &str, mark: char) -> bool {
    line.trim().split('"').step_by(2).any(|part| part.contains(mark))
}

impl Mutant {
    /// Reads a file with a mutant on each line, or a table with a column of them. The path `-` is standard input.
    pub fn open_all(path: impl AsRef<Path>) -> Result<Vec<Self>, Error> {
        let read = || {
            let buffer = Arc::new(compression::unpack(contents::load(path.as_ref())?)?);
            match packed::recognise(&buffer) {
                Some(format) => parse(&packed::unpack(format, &buffer, None)?.text),
                None => parse(&contents::text(&buffer, contents::encoding(None)?)?),
            }
        };
        read().map_err(|fault| Error::in_file(path.as_ref(), fault))
    }
}
