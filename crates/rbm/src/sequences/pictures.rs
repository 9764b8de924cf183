//! What the pictures of an alignment's model show.

use rbm_data::{GAP, Residue, Substitution};
use rbm_report::{Figure, HeatMap, HeatMaps, Logo, Logos, Section};

use crate::{Contacts, Error, Model, MutationOptions, Mutations};

/// A logo of a longer alignment shows the stretch of so many positions that has most of its weight.
const LOGO_POSITIONS: usize = 300;
/// A picture has room for so many logos.
const MOST_LOGOS: usize = 200;
const LOGOS_IN_REPORT: usize = 8;
/// A map of mutations goes on below after about so many residues.
const BAND_RESIDUES: usize = 100;
/// Amino acids that are alike stand together in it.
const LETTER_ORDER: &[u8] = b"GAVLIMCFYWPSTNQHKRDE";
/// Nearer positions touch in any fold.
const CONTACT_APART: usize = 5;
/// Longer alignments would make a report slow and large.
const MOST_POSITIONS_IN_REPORT: usize = 1500;

impl Contacts {
    /// The contact map. Its strongest colour is that of the best pairs that are not neighbours in the chain.
    pub fn plot(&self) -> HeatMaps {
        let ranked = self.ranked(if self.numbers.len() > 2 * CONTACT_APART { CONTACT_APART } else { 1 });
        let full = ranked.get(self.numbers.len() / 10).or(ranked.first()).map_or(0.0, |contact| contact.score);
        HeatMaps(vec![HeatMap {
            title: "Contact scores".into(),
            numbers: self.numbers.clone(),
            letters: Vec::new(),
            values: self.scores.clone(),
            range: [0.0, full],
            dots: Vec::new(),
        }])
    }
}

impl Mutations {
    /// The effects of the single mutants among them, by residue and new letter. A dot marks the reference's own letter.
    pub fn plot(&self) -> HeatMaps {
        let mut letters = Vec::from_iter(self.alphabet.letters().iter().copied().filter(|&letter| letter != GAP));
        if self.alphabet.kind() == "protein" {
            letters = LETTER_ORDER.into();
        }
        let row_of = |letter: u8| letters.iter().position(|&own| self.alphabet.code(own) == self.alphabet.code(letter));
        let mut columns = vec![vec![f32::NAN; letters.len()]; self.residues.len()];
        for (mutant, effect) in self.mutants.iter().zip(&self.effects) {
            if let (&[Substitution { number, to, .. }], Some(effect), Some(first)) =
                (&mutant.0[..], effect, self.residues.first())
                && let Some(row) = row_of(to)
            {
                columns[number.abs_diff(first.number)][row] = *effect as f32;
            }
        }
        let mut sizes = Vec::from_iter(self.effects.iter().flatten().map(|effect| effect.abs() as f32));
        sizes.sort_by(f32::total_cmp);
        let full = sizes.get(sizes.len() * 98 / 100).copied().unwrap_or(1.0);
        let width = self.residues.len().div_ceil(self.residues.len().div_ceil(BAND_RESIDUES).max(1)).max(1);
        let band = |(band, (residues, columns)): (usize, (&[Residue], &mut [Vec<f32>]))| {
            let dots =
                residues.iter().enumerate().filter_map(|(column, residue)| Some([row_of(residue.letter)?, column]));
            let dots = Vec::from_iter(dots);
            dots.iter().for_each(|&[row, column]| columns[column][row] = 0.0);
            HeatMap {
                title: if band == 0 { "Effects of mutations, in nats: blue is harmful".into() } else { String::new() },
                numbers: residues.iter().map(|residue| residue.number).collect(),
                values: (0..letters.len()).flat_map(|row| columns.iter().map(move |column| column[row])).collect(),
                letters: letters.clone(),
                range: [-full, full],
                dots,
            }
        };
        HeatMaps(self.residues.chunks(width).zip(columns.chunks_mut(width)).enumerate().map(band).collect())
    }
}

impl Model {
    /// The weights of some hidden `units`, counted from 0, as logos. [`Self::strongest_units`] gives a choice.
    pub fn plot_logos(&self, units: &[usize]) -> Result<Logos, Error> {
        let letters = self.require_alignment("logos")?.alphabet.letters();
        let (hidden, numbers) = (self.parameters().hidden(), self.schema().numbers());
        if units.len() > MOST_LOGOS {
            return Err(Error::Unsupported(format!("a picture holds up to {MOST_LOGOS} logos")));
        }
        if units.iter().any(|&unit| unit >= hidden) {
            return Err(Error::Unsupported(format!("a logo must be of one of the model's {hidden} hidden units")));
        }
        let logo = |&unit: &usize| {
            let weights = Vec::from_iter(self.filter(unit));
            let sizes = Vec::from_iter(
                weights.chunks(letters.len()).map(|own| own.iter().map(|weight| weight * weight).sum::<f32>()),
            );
            let shown = numbers.len().min(LOGO_POSITIONS);
            let stretches = sizes.windows(shown).map(|own| own.iter().sum::<f32>()).enumerate();
            let first = stretches.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(first, _)| first);
            Logo {
                title: format!("Hidden unit {}", unit + 1),
                letters: letters.into(),
                numbers: numbers[first..][..shown].into(),
                weights: weights[first * letters.len()..][..shown * letters.len()].into(),
            }
        };
        Ok(Logos(units.iter().map(logo).collect()))
    }

    /// What the report shows of an alignment, in place of filters.
    pub(crate) fn sequence_sections(&self) -> Result<Vec<Section>, Error> {
        let section = |title, caption: &str, figure| Section { title, caption: caption.into(), figure };
        let logos = Figure::Logos(self.plot_logos(&self.strongest_units(LOGOS_IN_REPORT))?);
        let mut sections = vec![section(
            "Logos",
            "The weights of the strongest hidden units: a letter is as tall as its weight.",
            logos,
        )];
        if self.is_generative() && (2..=MOST_POSITIONS_IN_REPORT).contains(&self.schema().columns.len()) {
            let mutations = Figure::HeatMaps(self.mutations(MutationOptions::default())?.plot());
            sections.push(section(
                "Mutations",
                "Each single mutant of the reference, whose own letters have a dot. Insertions are grey.",
                mutations,
            ));
            sections.push(section(
                "Contacts",
                "The pairs of positions that are coupled most.",
                Figure::HeatMaps(self.contacts()?.plot()),
            ));
        }
        Ok(sections)
    }
}
