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

    fn count(&self) -> usize {
        self.sequence.bytes().filter(|&letter| letter != GAP).count()
    }

    /// The numbers of its first and last residue, if its name gives a range that is as long as they are many. They fall on a
    /// reverse strand.
    fn range(&self) -> Option<[usize; 2]> {
        let (first, last) = self.name.rsplit_once('/')?.1.split_once('-')?;
        let [first, last] = [first.parse::<u32>().ok()? as usize, last.parse::<u32>().ok()? as usize];
        (first.abs_diff(last) + 1 == self.count()).then_some([first, last])
    }

    /// Its residues. They are numbered from 1, unless its name has a range that is as long as they are many.
    pub fn residues(&self) -> Vec<Residue> {
        let [first, last] = self.range().unwrap_or([1, self.count()]);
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

    /// The number of each position: that of its residue, and for its gaps the numbers after all of those. But with a gap and no
    /// range, the positions count from 1.
    pub fn numbers(&self) -> Vec<usize> {
        let count = self.aligned().count();
        if self.range().is_none() && self.sequence.as_bytes().contains(&GAP) {
            return (1..=count).collect();
        }
        let mut numbers = vec![None; count];
        let residues = self.residues();
        residues.iter().for_each(|residue| {
            residue.position.into_iter().for_each(|position| numbers[position] = Some(residue.number))
        });
        let mut spare = residues.iter().map(|residue| residue.number).max().unwrap_or(0) + 1..;
        numbers.into_iter().filter_map(|number| number.or_else(|| spare.next())).collect()
    }

    /// What the user should know if its gaps make the numbers of positions other than those of its residues.
    pub(crate) fn note(&self) -> Option<String> {
        let numbers = self.numbers();
        let gaps = numbers.iter().zip(self.aligned()).filter(|&(_, letter)| letter == GAP);
        let differs = |residue: &Residue| residue.position.is_some_and(|position| numbers[position] != residue.number);
        match self.range() {
            Some(_) => {
                Some(format!("the reference's gaps are numbered from {}", gaps.map(|(number, _)| number).min()?))
            }
            None => self.residues().iter().any(differs).then(|| {
                "the reference has gaps: mutants count its residues, but contacts and samples count all positions"
                    .into()
            }),
        }
    }
}
