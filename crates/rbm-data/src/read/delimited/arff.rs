//! Weka's ARFF: declarations of the columns, and then a text table with its own quoting.

use std::borrow::Cow;
use std::collections::HashSet;

use super::row::{Row, line_number};
use crate::error::Fault;
use crate::read::compression::grows_too_much;
use crate::text::quoted;

/// The declared type of a column.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Attribute {
    Numeric,
    /// One of a list of categories. A cell that a sparse row leaves out has the `first`.
    Nominal {
        first: String,
        categories: HashSet<String>,
    },
    /// Strings and dates.
    Text,
}

impl Attribute {
    /// Its categories. `{0, 1}` has none: those are numbers, as they are in any other table.
    pub(super) fn categories(&self) -> Option<&HashSet<String>> {
        let Self::Nominal { categories, .. } = self else { return None };
        Some(categories).filter(|all| !(all.len() == 2 && all.contains("0") && all.contains("1")))
    }

    pub(super) fn holds_numbers(&self) -> bool {
        *self != Self::Text && self.categories().is_none()
    }

    fn left_out(&self) -> &str {
        match self {
            Self::Numeric => "0",
            Self::Nominal { first, .. } => first,
            Self::Text => "",
        }
    }
}

#[derive(Debug, PartialEq)]
enum Token<'a> {
    /// A word or a quoted string. It is empty for the `?` of a missing cell.
    Text(Cow<'a, str>),
    Comma,
    Open,
    Close,
}

/// The tokens of a line, up to its comment.
fn tokens(line: &str) -> Result<Vec<Token<'_>>, String> {
    let mut tokens = Vec::new();
    let mut rest = line.trim_start();
    while let Some(first) = rest.chars().next().filter(|&first| first != '%') {
        let (token, length) = match first {
            ',' => (Token::Comma, 1),
            '{' => (Token::Open, 1),
            '}' => (Token::Close, 1),
            '\'' | '"' => unquote(rest, first).ok_or_else(|| format!("the quote of {} is not closed", quoted(rest)))?,
            _ => {
                let length = rest.find(|mark: char| mark.is_whitespace() || matches!(mark, ',' | '{' | '}' | '%'));
                let word = &rest[..length.unwrap_or(rest.len())];
                (Token::Text(if word == "?" { "" } else { word }.into()), word.len())
            }
        };
        tokens.push(token);
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

/// The quoted text at the start of `text`, and its length there.
fn unquote(text: &str, quote: char) -> Option<(Token<'static>, usize)> {
    let mut word = String::new();
    let mut marks = text.char_indices().skip(1);
    loop {
        word.push(match marks.next()? {
            (at, mark) if mark == quote => return Some((Token::Text(word.trim().to_owned().into()), at + 1)),
            (_, '\\') => match marks.next()?.1 {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                mark => mark,
            },
            (_, mark) => mark,
        });
    }
}

/// The texts of a list. Commas or spaces part them, and two commas have an empty one between them.
fn texts<'a>(tokens: &'a [Token]) -> Result<Vec<&'a str>, String> {
    let mut texts = Vec::with_capacity(tokens.len() / 2 + 1);
    for group in tokens.split(|token| *token == Token::Comma) {
        texts.extend(group.is_empty().then_some(""));
        for token in group {
            let Token::Text(text) = token else { return Err("a brace is out of place".into()) };
            texts.push(text);
        }
    }
    Ok(texts)
}

/// Each line from `offset` on that is neither blank nor a comment, with where it starts.
fn lines(text: &str, offset: usize) -> impl Iterator<Item = (usize, &str)> {
    let lines = text[offset..].split_inclusive(['\n', '\r']);
    let placed = lines.scan(offset, |start, line| Some((std::mem::replace(start, *start + line.len()), line)));
    placed.filter(|(_, line)| !matches!(line.trim_start().as_bytes(), [] | [b'%', ..]))
}

pub(in crate::read) fn recognise(text: &str) -> bool {
    let keyword = lines(text, 0).next().and_then(|(_, line)| line.split_whitespace().next());
    keyword.is_some_and(|keyword| ["@relation", "@attribute"].iter().any(|known| known.eq_ignore_ascii_case(keyword)))
}

pub(super) struct Header {
    pub names: Vec<String>,
    pub attributes: Vec<Attribute>,
    /// Where the rows start.
    pub end: usize,
}

impl Header {
    pub(super) fn parse(text: &str) -> Result<Self, Fault> {
        let mut header = Self { names: Vec::new(), attributes: Vec::new(), end: 0 };
        for (start, line) in lines(text, 0) {
            let at_line = |cause| format!("line {}: {cause}", line_number(text, start));
            let keyword = line.split_whitespace().next().unwrap_or_default().to_lowercase();
            match &*keyword {
                "@relation" => {}
                "@attribute" => {
                    let (name, attribute) = declaration(line).map_err(at_line)?;
                    header.names.push(name);
                    header.attributes.push(attribute);
                }
                "@data" if !header.names.is_empty() => {
                    header.end = start + line.len();
                    header.check_size(text)?;
                    return Ok(header);
                }
                _ => return Err(at_line(format!("{} is no ARFF declaration", quoted(line.trim()))).into()),
            }
        }
        Err("the ARFF file has no line `@data`".into())
    }

    /// Refuses a small file whose sparse rows would expand to a vast table.
    fn check_size(&self, text: &str) -> Result<(), Fault> {
        let cells = (lines(text, self.end).count() as u64).saturating_mul(self.names.len() as u64);
        match grows_too_much(text.len() as u64, cells) {
            true => {
                Err(format!("its sparse rows stand for {cells} cells, which is past the limit: save it as svmlight")
                    .into())
            }
            false => Ok(()),
        }
    }
}

fn declaration(line: &str) -> Result<(String, Attribute), String> {
    let tokens = tokens(line)?;
    let [_, Token::Text(name), kind @ ..] = &tokens[..] else { return Err("the attribute has no name".into()) };
    let keyword = if let [Token::Text(keyword), ..] = kind { keyword.to_lowercase() } else { String::new() };
    let attribute = match (kind, &*keyword) {
        ([Token::Open, list @ .., Token::Close], _) => {
            let categories: Vec<String> =
                texts(list)?.into_iter().filter(|text| !text.is_empty()).map(Into::into).collect();
            let first = categories.first().cloned().unwrap_or_default();
            Attribute::Nominal { first, categories: categories.into_iter().collect() }
        }
        (_, "numeric" | "real" | "integer") => Attribute::Numeric,
        (_, "string" | "date") => Attribute::Text,
        _ => return Err(format!("the attribute {} must be numeric, string, date or {{a, list}}", quoted(name))),
    };
    Ok((name.to_string(), attribute))
}

/// Reads the next row from `offset` on. A sparse one gets all of its cells.
pub(super) fn read_row(text: &str, offset: usize, attributes: &[Attribute], row: &mut Row) -> bool {
    let Some((start, line)) = lines(text, offset).next() else { return false };
    (row.start, row.end) = (start, start + line.len());
    row.record.clear();
    let read = tokens(line).and_then(|tokens| cells(&tokens, attributes).map(|cells| row.record.extend(cells)));
    row.fault = read.err();
    true
}

fn cells<'a>(tokens: &'a [Token], attributes: &'a [Attribute]) -> Result<Vec<&'a str>, String> {
    match tokens {
        [_, .., Token::Open, _, Token::Close] => Err("the row ends in a weight in braces, which cannot be read".into()),
        [Token::Open, entries @ .., Token::Close] => {
            let mut cells: Vec<&str> = attributes.iter().map(Attribute::left_out).collect();
            for entry in entries.split(|token| *token == Token::Comma).filter(|entry| !entry.is_empty()) {
                let [Token::Text(index), Token::Text(value)] = entry else {
                    return Err("a sparse row must be {index value, index value, …}".into());
                };
                let cell = index.parse().ok().and_then(|index: usize| cells.get_mut(index));
                *cell.ok_or_else(|| format!("{} is no attribute's index, from 0", quoted(index)))? = value;
            }
            Ok(cells)
        }
        _ => texts(tokens),
    }
}
