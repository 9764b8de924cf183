//! What a model says of an alignment: mutations, contacts and designed sequences.

use std::sync::LazyLock;

use rbm::{Model, Mutant, MutationOptions, Reference, SampleOptions, Value};

use crate::fixtures::{assert_close, assert_fails, fit, parse, parse_for, random};

const LETTERS: &[u8] = b"ACDEFGHIKLMNPQRSTVWY";
const LENGTH: usize = 16;
/// Positions from 0, of which the second mostly has the letter that follows the first's.
const PAIRS: [[usize; 2]; 3] = [[1, 9], [4, 14], [6, 12]];
/// Its insertions are the residues 21 and 25. Every sequence has W at the first position.
const REFERENCE: &str = "mWAGkHCMDPQCRSETDV";

static MODEL: LazyLock<Model> = LazyLock::new(|| {
    let sequence = |chances: &[f32]| {
        let mut codes = Vec::from_iter(chances[..LENGTH].iter().map(|chance| (chance + 10.0) as usize));
        codes[0] = 18;
        for ([first, second], chance) in PAIRS.into_iter().zip(&chances[LENGTH..]) {
            codes[first] %= 4;
            codes[second] = if *chance < 8.0 { codes[first] + 1 } else { codes[second] };
        }
        format!(">s\n{}\n", String::from_iter(codes.into_iter().map(|code| char::from(LETTERS[code]))))
    };
    let others = String::from_iter(random(1500 * (LENGTH + 3), 10.0, 1).chunks(LENGTH + 3).map(sequence));
    let model =
        fit(&parse(format!(">wild/21-38\n{REFERENCE}\n{others}")).unwrap(), "epochs = 120; hidden = 24").unwrap();
    Model::from_bytes(&model.to_bytes()).unwrap()
});

fn effects(mutants: &[&str], reference: Option<&Reference>) -> Result<Vec<Option<f64>>, rbm::Error> {
    let mutants = Vec::from_iter(mutants.iter().map(|text| text.parse::<Mutant>().unwrap()));
    Ok(MODEL.mutations(MutationOptions { reference, mutants: Some(&mutants) })?.effects)
}

fn free_energy(sequence: &str) -> f64 {
    MODEL.free_energies(&parse_for(&MODEL, format!(">s\n{sequence}")).unwrap().features).unwrap()[0]
}

#[test]
fn an_effect_is_a_difference_of_free_energies_and_a_letter_never_seen_is_harmful() {
    let found = effects(&["W22A", "A23C", "A23C:C32D", "WT", "G24G", "M21A", "A23C:K25R", "A23*"], None).unwrap();
    let mutated = ["AAGHCMDPQCRSETDV", "WCGHCMDPQCRSETDV", "WCGHCMDPQDRSETDV"];
    let wanted = mutated.map(|sequence| free_energy(REFERENCE) - free_energy(sequence));
    assert_close(&Vec::from_iter(found[..3].iter().flatten().copied()), &wanted, 1e-3);
    assert_eq!(found[3..], [Some(0.0), Some(0.0), None, None, None]);
    // The second change makes up for the first.
    assert!(wanted[0] < -5.0 && wanted[1] < -1.5 && wanted[2] > wanted[1] + 1.5, "{wanted:?}");

    let all = MODEL.mutations(MutationOptions::default()).unwrap();
    assert_eq!([all.mutants.len(), all.effects.iter().flatten().count()], [18 * 19, 16 * 19]);
    assert_eq!((all.mutants[19].to_string(), all.effects[19]), ("W22A".into(), found[0]));
    let other = Reference { name: "other".into(), sequence: mutated[1].into() };
    assert_close(&[effects(&["C2A"], Some(&other)).unwrap()[0].unwrap()], &[-wanted[1]], 1e-3);
}

#[test]
fn a_mutant_that_does_not_match_is_named() {
    for (mutant, cause) in [
        ("H22A", "the mutant H22A does not fit: the reference has W at 22"),
        ("W22A:A2C", "W22A:A2C does not fit: the reference runs from 21 to 38"),
        ("W22A:W22C", "it changes 22 twice"),
        ("W22B", "the model's letters are ACDE"),
    ] {
        assert_fails(effects(&["W22A", mutant], None), cause);
    }
    let table = fit(&parse("a,b\n1,0\n0,1").unwrap(), "epochs = 1").unwrap();
    assert_fails(table.mutations(MutationOptions::default()), "not trained on an alignment");
}

#[test]
fn contacts_are_the_planted_pairs_and_the_weights_sum_to_zero() {
    let ranked = MODEL.contacts().unwrap().ranked(1);
    let mut best = Vec::from_iter(ranked[..3].iter().map(|contact| contact.positions));
    best.sort_unstable();
    assert_eq!(best, [[23, 32], [27, 37], [29, 35]]);
    assert!(ranked.len() == LENGTH * (LENGTH - 1) / 2 && ranked[2].score > 3.0 * ranked[3].score);
    for position in MODEL.parameters().features.weights.chunks(20 * 24) {
        assert_close(
            &Vec::from_iter((0..24).map(|unit| position[unit..].iter().step_by(24).sum::<f32>())),
            &[0.0; 24],
            1e-4,
        );
    }
}

#[test]
fn samples_keep_given_positions_and_are_likelier_when_cold() {
    let draw = |given, temperature| MODEL.sample(100, SampleOptions { given, temperature, ..SampleOptions::default() });
    let held = draw(&[("23", "e"), ("24-26", ""), ("33..34", "YY")], None).unwrap().features;
    let count = |place: usize, letter| (0..100).filter(|&row| held.values(row)[place] == Value::Word(letter)).count();
    assert_eq!([count(1, "E"), count(2, "G"), count(3, "H"), count(11, "Y")], [100; 4]);
    assert!(count(9, "F") > 60);
    assert_fails(draw(&[("2", "A")], None), "no position `2`: its own run from 22 to 38");
    assert_fails(draw(&[("25", "")], None), "no position `25`");
    assert_fails(draw(&[("22-24", "AA")], None), "is 3 positions");

    let energy = |temperature| {
        MODEL.free_energies(&draw(&[], temperature).unwrap().features).unwrap().iter().sum::<f64>() / 100.0
    };
    assert!(energy(Some(0.5)) < energy(None) - 1.0);
    assert_fails(draw(&[], Some(0.0)), "the temperature must be from");
}
