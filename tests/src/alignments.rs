//! Alignments as they come: their formats, alphabets, numbering and weights.

use rbm::{Cpu, Data, Format, ImputeOptions, Mutant, ReadOptions, Value};
use rbm_models::Kinship;

use crate::fixtures::{assert_close, assert_fails, fit, parse, parse_for, random};

fn spelled(data: &Data) -> Vec<String> {
    let letter = |value| if let Value::Word(letter) = value { letter } else { "?" };
    (0..data.features.rows()).map(|row| data.features.values(row).into_iter().map(letter).collect()).collect()
}

#[test]
fn every_format_gives_the_same_positions_and_is_filled_in_place() {
    let wanted = ["MKWDE", "M-W?E", "MRFDQ"];
    for (text, format) in [
        (">a/11-17 first\nsMKlWDE\n>b\n.M-.WXE\n>c\n.MRaFDQ\n", Format::Fasta),
        ("#A3M#\n>ss_pred\nCCHHC\n>a/11-17\nsMKl\nWDE\n>b\nM-WXE\n>c\nMRaaaFDQg\n", Format::Fasta),
        (">a\r\nmkwde\r\n>b\r\nm.wxe\r\n>c\r\nmrfdq", Format::Fasta),
        (">a\nMKwde\n>b\nM-WXE\n>c\nMRFDq\n", Format::Fasta),
        (
            "# STOCKHOLM 1.0\n#=GF ID x\n\na/11-17 sMKl\nb .M-.\n#=GR b SS HHHH\nc .MRa\n\na/11-17 WDE\nb WXE\nc FDQ\n//\n",
            Format::Stockholm,
        ),
        ("# STOCKHOLM 1.0\na/11-17 SMKLWDE\nb -M.-WXE\nc -MRAFDQ\n#=GC RF .xx.xxx\n//", Format::Stockholm),
        ("MKWDE\nM-WXE\n\nMRFDQ\n", Format::Lines),
        ("\u{feff}sequence\r\n\"MKWDE\"\r\n\"M-WXE\"\r\n\"MRFDQ\"\r\n", Format::Lines),
    ] {
        let data = parse(text).unwrap();
        assert_eq!((spelled(&data), data.origin.format), (wanted.map(String::from).into(), Some(format)), "{text}");
        let model = fit(&data, "epochs = 1; hidden = 2; sampler = 'cd'").unwrap();
        let numbers = if text.contains("11-17") { [12, 13, 15, 16, 17] } else { [1, 2, 3, 4, 5] };
        assert_eq!((model.schema().numbers(), model.parameters().visible()), (numbers.into(), 5 * 21), "{text}");

        let options = ReadOptions { schema: Some(model.schema()), keep_source: true, ..ReadOptions::default() };
        let filled = model.impute(&Data::parse(text.into(), &options).unwrap(), ImputeOptions::default()).unwrap();
        let written = |format| {
            let mut bytes = Vec::new();
            filled.write_filled(format, &mut bytes).unwrap();
            String::from_utf8(bytes).unwrap()
        };
        let (old, new) = (text.trim_start_matches('\u{feff}'), written(format));
        let changed =
            Vec::from_iter(old.chars().zip(new.trim_start_matches('\u{feff}').chars()).filter(|(old, new)| old != new));
        assert!(matches!(changed[..], [('X' | 'x', _)]), "{new}");
        for other in [Format::Fasta, Format::Stockholm, Format::Lines] {
            assert_eq!(spelled(&parse_for(&model, written(other)).unwrap()), spelled(&filled), "{text}");
        }
    }
}

#[test]
fn each_alphabet_is_whole_and_its_ambiguous_letters_are_missing() {
    for (rows, kind, letters, last) in [
        (["ACGTACGTAC", "ACGUACGTNR"], "DNA", "ACGT", "ACGTACGT??"),
        (["ACGUACGU-C", "ACGUACGTNA"], "RNA", "-ACGU", "ACGUACGU?A"),
        (["MKWDEHHLLNMKWDEHHLLN", "MKWDEHHLLNMKWDEHHXBZ"], "protein", "ACDEFGHIKLMNPQRSTVWY", "MKWDEHHLLNMKWDEHH???"),
        (["BOJOB", "JOBZB"], "other", "BJOZ", "JOBZB"),
    ] {
        let data = parse(rows.join("\n")).unwrap();
        let alphabet = &data.origin.alignment.as_ref().unwrap().alphabet;
        assert_eq!((alphabet.kind(), alphabet.letters(), &*spelled(&data)[1]), (kind, letters.as_bytes(), last));
    }
    // A later file has the model's alphabet, whatever it looks like.
    let model = fit(&parse("MKWDE\nMRFDQ").unwrap(), "epochs = 1; hidden = 2; sampler = 'cd'").unwrap();
    assert_eq!(spelled(&parse_for(&model, "ACGTN").unwrap()), ["ACGTN"]);
    assert_fails(parse_for(&model, ">a\nMKW"), "the sequences have 3 positions, but the model has 5");
}

#[test]
fn what_is_wrong_is_named() {
    for (text, cause) in [
        ("# STOCKHOLM 1.0\na ACD\n", "cut short"),
        ("# STOCKHOLM 1.0\na ACD\n//\n# STOCKHOLM 1.0\nb ACD\n//\n", "more than one alignment"),
        ("# STOCKHOLM 1.0\n//\n", "there are no sequences"),
        ("MKWDEHHLLNMKWDEHHLLNMKW\nMKWDE\n", "sequence 2 has 5 positions, and sequence 1 has 23: align them first"),
        (">a\nMKwDE\n>b\nMKD\n", "`b` has 3 positions, and the sequence `a` has 4"),
        (">a\nMK3\n", "`a` holds `3`"),
    ] {
        assert_fails(parse(text), cause);
    }
    assert_fails(fit(&parse("a,b\n1,0\n0,1").unwrap(), "reweight = 0.8"), "reweight needs an alignment");
    assert_fails(fit(&parse("MKWDE\nMRFDQ").unwrap(), "reweight = 80"), "reweight must be above 0 and at most 1");
}

#[test]
fn a_named_reference_numbers_the_positions() {
    let numbers = |name: &str| {
        let options = ReadOptions { reference: Some(name.into()), ..ReadOptions::default() };
        let data = Data::parse(">a/5-6\nA-C\n>b/30-27\nAaGC\n>c/1-90\nATC\n".into(), &options);
        data.map(|data| data.origin.alignment.unwrap().reference.numbers())
    };
    assert_eq!(["a", "b", "c/1-90"].map(|name| numbers(name).unwrap()), [[5, 7, 6], [30, 28, 27], [1, 2, 3]]);
    assert_fails(numbers("d"), "there is no sequence `d`");
    let notes = |text: &str| Data::parse(text.into(), &ReadOptions::default()).unwrap().notes;
    assert_eq!(notes(">a/5-6\nA-C\n"), ["the reference's gaps are numbered from 7"]);
    assert!(notes(">a\nA-C\n")[0].contains("mutants count its residues") && notes(">a\nAC-\n").is_empty());
}

#[test]
fn a_closing_stop_is_no_position() {
    let data = Data::parse(">a\nMKC*\n>b\nMRC\n*\n".into(), &ReadOptions::default()).unwrap();
    assert_eq!(data.features.columns(), 3);
}

#[test]
fn mutants_are_read_from_lists_and_tables() {
    let read = |text: &str| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        Mutant::open_all(&file).map(|mutants| Vec::from_iter(mutants.iter().map(Mutant::to_string)).join(" "))
    };
    assert_eq!(read("well,mutant\nA1C,H24A\n").unwrap(), "H24A");
    assert_fails(read("p.Val29Ala\nK32A\n"), "`p.Val29Ala` is no mutant");
    for text in [
        "H24A\nH24A:K30R\n",
        "\u{feff}h24a\r\n\r\nH24A,K30R",
        "mutant,fitness\nH24A,-0.1\n\"H24A,K30R\",2\n,\n",
        "Scan of 2024\n\nid;Mutant;fitness\n1;H24A;-0,1\n2;H24A+K30R;2\n",
        "fitness\tmutant\r0.5\tH24A\r1\tH24A:K30R\r",
    ] {
        assert_eq!(read(text).unwrap(), "H24A H24A:K30R", "{text}");
    }
    assert_fails(read("mutant\nH24A\nK30\n"), "line 3: `K30` is no mutant");
    assert_fails(read("H24\nK30R\n"), "`H24` is no mutant");
    assert_fails(read("a,b\n1,2\n"), "it has no mutants");
}

#[test]
fn weights_and_families_are_those_of_comparing_every_pair() {
    for (length, identity) in [(5, 0.8), (70, 0.8), (200, 0.75)] {
        // Each row is one of five ancestors, with a share of its letters changed that differs from row to row.
        let chances = random(300 * length, 0.5, 1);
        let letter = |at: usize| match chances[at] + 0.5 < 0.05 * (at / length % 7) as f32 {
            true => (chances[at] * 1e5).abs() as usize % 20,
            false => (at / length % 5 * (at % length + 1)) % 23,
        };
        let letters = Vec::from_iter((0..300 * length).map(|at| letter(at) as u8));
        let rows = Vec::from_iter(letters.chunks(length));
        let are_near = |a: usize, b: usize| {
            100 * rows[a].iter().zip(rows[b]).filter(|(a, b)| a == b).count() >= (100.0 * identity) as usize * length
        };
        let near = Vec::from_iter((0..300).map(|a| Vec::from_iter((0..300).filter(|&b| are_near(a, b)))));
        let mut families = Vec::from_iter(0..300_u32);
        for row in (0..20).flat_map(|_| 0..300) {
            families[row] = near[row].iter().map(|&other| families[other]).min().unwrap();
        }
        for threads in [1, 3] {
            let found = Kinship::new(&Cpu::new(threads), &letters, length, identity).unwrap();
            assert_close(&found.weights, &Vec::from_iter(near.iter().map(|own| 1.0 / own.len() as f64)), 1e-7);
            assert_eq!(found.families, families);
            assert!(found.effective() > 5.0 && found.effective() < 250.0);
        }
    }
}

/// So many random sequences of 30 amino acids.
fn unrelated(count: usize, seed: u64) -> Vec<String> {
    let letter = |chance: &f32| char::from(b"ACDEFGHIKLMNPQRSTVWY"[(chance + 10.0) as usize]);
    random(30 * count, 10.0, seed).chunks(30).map(|row| row.iter().map(letter).collect()).collect()
}

#[test]
fn copies_share_one_weight_unless_that_is_turned_off() {
    let mut rows = unrelated(50, 1);
    rows.extend(vec!["W".repeat(30); 200]);
    let data = parse(rows.join("\n")).unwrap();
    for (settings, effective, share) in [("", 51.0, 0.07), ("reweight = 'none'", 250.0, 0.8)] {
        let model = fit(&data, &format!("epochs = 1; hidden = 2; sampler = 'pcd'; {settings}")).unwrap();
        assert_close(&[model.history().effective_sequences.unwrap()], &[effective], 1e-3);
        let biases = &model.parameters().features.base_bias.as_ref().unwrap()[..20];
        assert_close(&[biases[18].exp() / biases.iter().map(|bias| bias.exp()).sum::<f32>()], &[share], 0.08);
    }
}

#[test]
fn held_out_rows_have_no_copies_among_the_training_rows() {
    // A model can only learn such sequences by heart, which would flatter it on their copies.
    let data = parse(vec![unrelated(40, 2).join("\n"); 5].join("\n")).unwrap();
    let settings = "epochs = 100; hidden = 16; hidden-units = 'binary'; sampler = 'cd'; validation = 0.25; l1-squared = 0.0; weight-decay = 0.0";
    let gap =
        |more: &str| fit(&data, &format!("{settings}; {more}")).unwrap().history().epochs[99].free_energy_gap.unwrap();
    let [whole_families, any_rows] = ["", "reweight = 'none'"].map(gap);
    assert!(whole_families > 10.0 && whole_families > 3.0 * any_rows, "{whole_families} {any_rows}");
}
