//! The letters of an alignment.

use serde::{Deserialize, Serialize};

/// A position at which a sequence has no residue.
pub const GAP: u8 = b'-';
const AMINO_ACIDS: &str = "ACDEFGHIKLMNPQRSTVWY";
/// Sequences are of a kind if this share of their known letters are its own.
const MOSTLY: f64 = 0.9;

/// The letters that every position has a unit for. Any other, such as X in a protein or N in DNA, is missing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Alphabet(String);

impl Alphabet {
    /// Those that occur, given how often each byte does.
    pub(crate) fn as_seen(counts: &[usize; 256]) -> Self {
        Self((0..128).filter(|&letter| letter != b'?' && counts[usize::from(letter)] > 0).map(char::from).collect())
    }

    /// That of DNA, RNA or proteins if the letters fit one, and otherwise those that occur. It has a gap if any occurs.
    pub(crate) fn recognise(counts: &[usize; 256]) -> Self {
        let count = |letters: &str| letters.bytes().map(|letter| counts[usize::from(letter)] as f64).sum::<f64>();
        let known = count("ABCDEFGHIJKLMNOPQRSTUVWYZ");
        // N is the unknown base, but also an amino acid, and a protein has many besides these.
        let is_nucleic = count("ACGTUN") > MOSTLY * known && count("ACGTU") > count("N");
        let letters = match () {
            () if is_nucleic && count("U") > count("T") => "ACGU",
            () if is_nucleic => "ACGT",
            () if count(AMINO_ACIDS) > MOSTLY * known => AMINO_ACIDS,
            () => return Self::as_seen(counts),
        };
        Self(if count("-") > 0.0 { format!("-{letters}") } else { letters.into() })
    }

    /// A copy without the letters that the user has declared to be missing.
    pub(crate) fn without(&self, is_missing: impl Fn(char) -> bool) -> Self {
        Self(self.0.replace(is_missing, ""))
    }

    /// Its letters in the order of their units, with any gap first.
    pub fn letters(&self) -> &[u8] {
        self.0.as_bytes()
    }

    /// What it is the alphabet of: `protein`, `DNA`, `RNA` or `other`.
    pub fn kind(&self) -> &'static str {
        match self.0.trim_start_matches('-') {
            AMINO_ACIDS => "protein",
            "ACGT" => "DNA",
            "ACGU" => "RNA",
            _ => "other",
        }
    }

    /// The place of a letter of either case. T and U stand for each other in nucleic acids.
    pub fn code(&self, letter: u8) -> Option<usize> {
        let letter = match (letter.to_ascii_uppercase(), self.kind()) {
            (b'U', "DNA") => b'T',
            (b'T', "RNA") => b'U',
            (letter, _) => letter,
        };
        self.letters().iter().position(|&own| own == letter)
    }

    /// Each letter as a category.
    pub fn words(&self) -> Vec<String> {
        self.0.chars().map(String::from).collect()
    }
}
