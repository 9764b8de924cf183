use std::io::Write;
use std::process::Stdio;

use crate::shell::{Shell, repository};

fn penguins() -> (Shell, String) {
    let shell = Shell::new();
    let text = std::fs::read_to_string(repository("datasets/penguins/penguins.csv")).unwrap();
    let text = format!("Penguins\r\n{}", text.replace(',', ";").replace('.', ",").replace('\n', "\r\n"));
    shell.write("p.csv", &text);
    let notes = shell.run_both("train p.csv --label species --ignore year --epochs 50 -o m --report m.html").1;
    assert!(notes.starts_with("344 rows; columns: 1 binary (sex), 1 categorical (island), 4 ordinal"), "{notes}");
    (shell, text)
}

#[test]
fn impute_changes_nothing_but_the_missing_cells() {
    let (shell, text) = penguins();
    let filled = shell.run("impute m p.csv");
    assert_eq!(filled.split(';').count(), text.split(';').count());
    assert!(text.split(';').zip(filled.split(';')).all(|(before, after)| if before == "NA" {
        !after.contains(['N', '.'])
    } else {
        before == after
    }));
    assert_ne!(shell.run("impute m p.csv --draw"), filled);
    assert!(String::from_utf8(shell.read("m.html")).unwrap().contains("island = Biscoe"));
}

#[test]
fn samples_are_in_the_training_files_format() {
    let (shell, _) = penguins();
    let samples = shell.run("sample m -n 3 --given island=Dream --class Chinstrap --steps 20");
    assert!(samples.starts_with(
        "species;island;bill_length_mm;bill_depth_mm;flipper_length_mm;body_mass_g;sex\nChinstrap;Dream;"
    ));
    shell.write("samples.csv", samples);
    assert_eq!(shell.json("evaluate m samples.csv")["rows"], 3);
    shell.fails("sample m --given island=Mars", "column `island` takes Biscoe, Dream, Torgersen, not `Mars`");
}

#[test]
fn data_may_come_from_standard_input() {
    let (shell, text) = penguins();
    let mut child = shell.command("predict m -").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    assert_eq!(String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap(), shell.run("predict m p.csv"));
}

#[test]
fn a_filled_array_keeps_its_double_precision() {
    let shell = Shell::new();
    let values = [0.1_f64, 7.000000001, f64::NAN, 2.5, 0.3, 1e-9];
    let header = format!("{:<117}\n", "{'descr': '<f8', 'fortran_order': False, 'shape': (3, 2), }");
    shell.write(
        "x.npy",
        [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), values.map(f64::to_le_bytes).as_flattened()].concat(),
    );
    shell.run("train x.npy --epochs 5 -o m");
    shell.run("impute m x.npy -o filled.npy");
    let bytes = shell.read("filled.npy");
    let filled = bytes[bytes.len() - 48..].as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes));
    assert!(filled.zip(values).all(|(after, before)| after == before || before.is_nan() && after.is_finite()));
}

#[test]
fn training_refuses_choices_that_would_have_no_effect_or_lose_the_model() {
    let (shell, _) = penguins();
    shell.run("train p.csv --init m --numeric body_mass_g --categorical island --epochs 1 -o n");
    shell.fails("train p.csv --init m --categorical body_mass_g -o n", "has no categorical column `body_mass_g`");
    shell.fails("train p.csv --init m --numeric year -o n", "has no numeric column `year`");
    shell.fails("train p.csv --no-labels --validation p.csv --validation-labels p.csv -o n", "training with labels");
    shell.fails("train p.csv -o n.html --report ./n.html", "a file of its own");
    shell.write("last.toml", "validation = 10\nholdout = 'last'");
    shell.run("train p.csv --recipe last.toml --validation p.csv --epochs 1 -o n");
    shell.run("train p.csv --label species --recipe last.toml --epochs 1 -o n --report n.html");
    assert!(String::from_utf8(shell.read("n.html")).unwrap().contains("error on the training and validation rows"));
}

#[test]
fn marks_and_an_encoding_given_to_train_hold_in_later_commands() {
    let shell = Shell::new();
    let file = |first: &str, second: &str| {
        [
            &b"town,x,label\n"[..],
            b"K\xf6ln,",
            first.as_bytes(),
            b",a\nBern,",
            second.as_bytes(),
            b",b\nBern,2,b\nK\xf6ln,3,a\nBern,1,b\n",
        ]
        .concat()
    };
    shell.write("marked.csv", file("-999", "-99.0"));
    shell.write("empty.csv", file("", ""));
    shell.fails("train marked.csv -o m", "name its --encoding");
    shell.run("train marked.csv --missing -999 -99 --encoding windows-1252 --epochs 20 -o m");
    assert_eq!(shell.run("predict m marked.csv --probabilities"), shell.run("predict m empty.csv --probabilities"));
    assert!(shell.run("impute m marked.csv --json").contains("Köln"));
}
