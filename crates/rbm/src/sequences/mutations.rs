//! The effects of mutations: F(reference) − F(mutant).

use std::collections::HashMap;
use std::sync::Arc;

use rbm_data::{Alphabet, Data, GAP, Mutant, Reference, Residue, Substitution, Table};

use crate::{Error, ImputeOptions, Model};

/// Mutants are scored about so many letters at a time.
const LETTERS_AT_ONCE: usize = 1 << 22;
/// The sums behind an effect have single precision, so further decimals would be noise.
const STEPS_PER_NAT: f64 = 1e4;

/// Which mutants to score.
#[derive(Clone, Copy, Debug, Default)]
pub struct MutationOptions<'a> {
    /// The sequence that they are changes of, which has the model's positions. By default it is the model's own reference.
    pub reference: Option<&'a Reference>,
    /// By default, every change of one residue to another letter.
    pub mutants: Option<&'a [Mutant]>,
}

/// What [`Model::mutations`] found.
#[derive(Clone, Debug)]
pub struct Mutations {
    /// The mutants.
    pub mutants: Vec<Mutant>,
    /// How much more likely each is than the reference, in nats: below zero is harmful. A mutant that changes an insertion, or
    /// that has a stop, has none.
    pub effects: Vec<Option<f64>>,
    pub(crate) residues: Vec<Residue>,
    pub(crate) alphabet: Alphabet,
}

impl Mutations {
    /// The columns `mutant` and `effect`.
    pub fn table(&self) -> Result<Table<'static>, Error> {
        let row = |(row, effect): (usize, &Option<f64>)| [row as f64, effect.unwrap_or(f64::NAN)];
        let rows = Vec::from_iter(self.effects.iter().enumerate().map(row));
        let names = Vec::from_iter(self.mutants.iter().map(Mutant::to_string));
        let mut table = Table::from_doubles(rows.as_flattened(), 2)?.with_words(0, names);
        table.names = Some(["mutant", "effect"].map(String::from).into());
        Ok(table)
    }
}

/// Each position that a mutant changes, with the code of its new letter.
type Changes = Vec<(usize, usize)>;

fn singles(residues: &[Residue], alphabet: &Alphabet) -> Vec<Mutant> {
    let of_residue = |&Residue { number, letter: from, .. }| {
        let others =
            alphabet.letters().iter().filter(move |&&to| to != GAP && alphabet.code(to) != alphabet.code(from));
        others.map(move |&to| Mutant(vec![Substitution { from, number, to }]))
    };
    residues.iter().filter(|residue| residue.letter.is_ascii_alphabetic()).flat_map(of_residue).collect()
}

/// `None` if the model cannot score it. The error says how it does not match the reference.
fn changes(
    mutant: &Mutant,
    residues: &HashMap<usize, Residue>,
    alphabet: &Alphabet,
) -> Result<Option<Changes>, String> {
    let mut changes = Vec::new();
    for (place, &Substitution { from, number, to }) in mutant.0.iter().enumerate() {
        let Residue { letter, position, .. } = *residues.get(&number).ok_or_else(|| {
            let [first, last] = [residues.keys().min(), residues.keys().max()].map(|end| end.copied().unwrap_or(0));
            format!("the reference runs from {first} to {last}")
        })?;
        if from != letter && alphabet.code(from).is_none_or(|code| Some(code) != alphabet.code(letter)) {
            return Err(format!("the reference has {} at {number}", char::from(letter)));
        }
        if mutant.0[..place].iter().any(|earlier| earlier.number == number) {
            return Err(format!("it changes {number} twice"));
        }
        if to != b'*' && alphabet.code(to).is_none() {
            return Err(format!("the model's letters are {}", alphabet.words().concat()));
        }
        changes.push(position.zip(alphabet.code(to)));
    }
    Ok(changes.into_iter().collect())
}

fn table_of(codes: Vec<f32>, length: usize, alphabet: &Alphabet) -> Result<Table<'static>, Error> {
    let words: Arc<[String]> = alphabet.words().into();
    Ok((0..length)
        .fold(Table::from_floats(codes, length)?, |table, column| table.with_words(column, Arc::clone(&words))))
}

impl Model {
    /// Scores mutants of a reference sequence.
    pub fn mutations(&self, options: MutationOptions) -> Result<Mutations, Error> {
        let alignment = self.require_alignment("mutations")?;
        self.require_generative("score mutations")?;
        let (alphabet, reference) = (&alignment.alphabet, options.reference.unwrap_or(&alignment.reference));
        let codes = Vec::from_iter(
            reference.aligned().map(|letter| alphabet.code(letter).map_or(f32::NAN, |code| code as f32)),
        );
        let length = self.schema().columns.len();
        if codes.len() != length {
            return Err(Error::Unsupported(format!(
                "the reference has {} positions, but the model has {length}",
                codes.len()
            )));
        }
        let residues = reference.residues();
        let by_number = HashMap::from_iter(residues.iter().map(|&residue| (residue.number, residue)));
        let mutants = options.mutants.map_or_else(|| singles(&residues, alphabet), <[_]>::to_vec);
        let refusal = |mutant, cause| Error::Unsupported(format!("the mutant {mutant} does not fit: {cause}"));
        let changes =
            mutants.iter().map(|mutant| changes(mutant, &by_number, alphabet).map_err(|cause| refusal(mutant, cause)));
        let changes = changes.collect::<Result<Vec<_>, _>>()?;

        // Any unknown letters of the reference are filled once, so that all mutants share them.
        let codes = self
            .impute(&Data::from(table_of(codes, length, alphabet)?), ImputeOptions::default())?
            .features
            .into_floats();
        let mut effects = Vec::with_capacity(changes.len());
        for changes in changes.chunks(LETTERS_AT_ONCE.div_ceil(length)) {
            let mut rows = codes.repeat(1 + changes.len());
            for (row, changes) in rows.chunks_mut(length).skip(1).zip(changes) {
                changes.iter().flatten().for_each(|&(position, code)| row[position] = code as f32);
            }
            let energies = self.free_energies(&table_of(rows, length, alphabet)?)?;
            let effect = |energy: &f64| ((energies[0] - energy) * STEPS_PER_NAT).round() / STEPS_PER_NAT + 0.0;
            effects.extend(
                changes.iter().zip(&energies[1..]).map(|(changes, energy)| changes.as_ref().map(|_| effect(energy))),
            );
        }
        Ok(Mutations { mutants, effects, residues, alphabet: alphabet.clone() })
    }
}
