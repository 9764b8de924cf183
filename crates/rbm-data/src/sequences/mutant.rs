//! Mutants in their usual notation, such as `H24A` or `H24A:K30R`.

use std::fmt;
use std::str::FromStr;

use crate::Error;
use crate::text::quoted;

/// The change of one residue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Substitution {
    /// The reference's letter.
    pub from: u8,
    /// The residue's number.
    pub number: usize,
    /// The mutant's letter, a gap for a deletion, or `*` for a stop.
    pub to: u8,
}

/// The changes that make a mutant of a reference. `WT` has none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mutant(pub Vec<Substitution>);

impl Substitution {
    fn parse(text: &str) -> Option<Self> {
        let [from, digits @ .., to] = text.trim().as_bytes() else { return None };
        let number = str::from_utf8(digits).ok()?.parse().ok()?;
        let are_letters = from.is_ascii_alphabetic() && (to.is_ascii_alphabetic() || b"-*".contains(to));
        are_letters.then(|| Self { from: from.to_ascii_uppercase(), number, to: to.to_ascii_uppercase() })
    }
}

impl FromStr for Mutant {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.trim().eq_ignore_ascii_case("wt") {
            return Ok(Self(Vec::new()));
        }
        let substitutions = text.split([':', ';', ',', '+', '/']).map(Substitution::parse).collect::<Option<_>>();
        substitutions.map(Self).ok_or_else(|| Error(format!("{} is no mutant such as H24A or H24A:K30R", quoted(text))))
    }
}

impl fmt::Display for Mutant {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let spell = |&Substitution { from, number, to }| format!("{}{number}{}", char::from(from), char::from(to));
        let parts = Vec::from_iter(self.0.iter().map(spell));
        formatter.write_str(&if parts.is_empty() { "WT".into() } else { parts.join(":") })
    }
}
