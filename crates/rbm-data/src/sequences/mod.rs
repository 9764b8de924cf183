//! What is particular to aligned sequences: their alphabet, their reference, and its mutants.

mod alphabet;
mod mutant;
mod reference;

use serde::{Deserialize, Serialize};

pub use alphabet::{Alphabet, GAP};
pub use mutant::{Mutant, Substitution};
pub use reference::{Reference, Residue};

/// What a model remembers of an alignment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alignment {
    /// The letters that every position may have.
    pub alphabet: Alphabet,
    /// The sequence that numbers the positions: the first, unless another was named.
    pub reference: Reference,
}
