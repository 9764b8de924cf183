//! From an alignment to mutations, contacts, logos and new sequences.

use crate::shell::Shell;

#[test]
fn mutations_and_contacts_have_the_references_numbers() {
    let shell = Shell::with_family();
    assert!(shell.run("info family.safetensors").contains("reference: wild/24-35\neffective sequences: "));
    let (all, notes) = shell.run_both("mutations family.safetensors");
    assert!(all.starts_with("mutant,effect\nH24A,NA\n") && all.lines().count() == 1 + 12 * 19, "{all}");
    assert!(notes.contains("19 of the mutants change an insertion"), "{notes}");
    shell.write("mutants.csv", "fitness,mutant\n0.1,M25A\n");
    let one = shell.run("mutations family.safetensors --mutants mutants.csv --reference wild");
    assert!(all.contains(one.strip_prefix("mutant,effect\nM25A,-").unwrap()));
    assert_eq!(shell.run("mutations family.safetensors --reference family.a3m"), all);
    assert!(shell.run("mutations family.safetensors family.a3m --reference s3").starts_with("mutant,effect\nM1A,-"));
    shell.fails("mutations family.safetensors --reference s3", "give the alignment after the model");
    shell.fails(
        "mutations family.safetensors family.a3m --reference s3 --mutants mutants.csv",
        "the mutant M25A does not fit",
    );
    shell.fails("mutations family.safetensors --mutants mutants.csv -o mutants.csv", "overwrite an input");
    let contacts = shell.run("contacts family.safetensors --apart 10");
    assert!(contacts.starts_with("i,j,score\n25,35,") && contacts.lines().count() == 2, "{contacts}");
}

#[test]
fn samples_pictures_and_the_report_are_of_sequences() {
    let shell = Shell::with_family();
    let samples = shell.run("sample family.safetensors -n 5 --keep 25-27,35 --given 30=W --temperature 0.8 --steps 20");
    let is_held = |line: &&str| line.starts_with("MKC") && line.ends_with('E') && &line[5..6] == "W";
    assert_eq!(samples.lines().filter(is_held).count(), 5, "{samples}");
    for kind in ["logos --units 2,1", "contacts", "mutations"] {
        shell.run(&format!("plot {kind} family.safetensors -o p.png"));
        assert!(shell.read("p.png").starts_with(b"\x89PNG"));
    }
    shell.fails("plot logos family.safetensors --units 9", "of the model's 4 hidden units");
    shell.run("train family.a3m --epochs 2 --hidden 4 --sampler cd -o m --report m.html");
    let page = String::from_utf8(shell.read("m.html")).unwrap();
    assert!(["Logos", "Mutations", "Contacts", "effective sequences"].iter().all(|part| page.contains(part)));
}
