//! One sequence of an alignment, with the numbers of its residues.

use serde::{Deserialize, Serialize};

use super::GAP;

/// A sequence that numbers an alignment's positions, and that mutants are changes of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reference {
    /// Its name. One that ends in a range, as `BLAT_ECOLX/24-286` does, numbers its residues.
    pub name: String,
    /// An upper-case letter or a gap for each position, and lower-case letters for its insertions.
    pub sequence: String,
}

/// A letter of a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Residue {
    /// Its number in the whole sequence.
    pub number: usize,
    /// In upper case.
    pub letter: u8,
    /// Its position in the alignment, from 0, unless it is an insertion.
    pub position: Option<usize>,
}

impl Reference {
    /// Its letter or gap at each position.
    pub fn aligned(&self) -> impl Iterator<Item = u8> {
        self.sequence.bytes().filter(|letter| !letter.is_ascii_lowercase())
    }

    /// The numbers of its first and last residue, as its name gives them. They fall on a reverse strand.
    fn range(&self) -> Option<[usize; 2]> {
        let (first, last) = self.name.rsplit_once('/')?.1.split_once('-')?;
        Some([first.parse::<u32>().ok()? as usize, last.parse::<u32>().ok()? as usize])
    }

    /// Its residues. They are numbered from 1, unless its name has a range that is as long as they are many.
    pub fn residues(&self) -> Vec<Residue> {
        let count = self.sequence.bytes().filter(|&letter| letter != GAP).count();
        let [first, last] =
            self.range().filter(|[first, last]| first.abs_diff(*last) + 1 == count).unwrap_or([1, count]);
        let mut positions = 0..;
        let placed =
            self.sequence.bytes().map(|letter| (letter, (!letter.is_ascii_lowercase()).then(|| positions.next())));
        let residue = |(place, (letter, position)): (usize, (u8, Option<Option<usize>>))| Residue {
            number: if first <= last { first + place } else { first - place },
            letter: letter.to_ascii_uppercase(),
            position: position.flatten(),
        };
        placed.filter(|&(letter, _)| letter != GAP).enumerate().map(residue).collect()
    }

    /// The number of each position: that of its residue, or if the reference has any gap, its own from 1.
    pub fn numbers(&self) -> Vec<usize> {
        match self.sequence.as_bytes().contains(&GAP) {
            true => (1..=self.aligned().count()).collect(),
            false => self.residues().iter().filter_map(|residue| residue.position.and(Some(residue.number))).collect(),
        }
    }
}
