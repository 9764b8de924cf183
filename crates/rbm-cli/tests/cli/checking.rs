//! What the command tells of a model's quality.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::shell::Shell;

/// Rows of 40 bits in two far clusters, and the same with the second cluster left out.
fn clusters() -> Shell {
    let shell = Shell::new();
    let line = |row: u64| {
        let is_flipped = |column| BuildHasherDefault::<DefaultHasher>::new().hash_one((row, column)).is_multiple_of(10);
        let bit = |column: u64| u8::from((column < 20) ^ row.is_multiple_of(3) ^ is_flipped(column));
        Vec::from_iter((0..40).map(|column| bit(column).to_string())).join(",") + "\n"
    };
    shell.write("both.csv", (0..600).map(line).collect::<String>());
    shell.write("one.csv", (0..600_u64).filter(|row| !row.is_multiple_of(3)).map(line).collect::<String>());
    shell
}

#[test]
fn check_ends_with_a_verdict_and_draws_the_embedding() {
    let shell = clusters();
    shell.run("train both.csv --hidden 8 --epochs 200 -o both");
    shell.run("train one.csv --hidden 8 --epochs 200 -o one");
    let text = shell.run("check both both.csv -n 500 -o page.html");
    assert!(text.lines().last().unwrap().starts_with("The samples are like the data"), "{text}");
    assert!(String::from_utf8(shell.read("page.html")).unwrap().contains("The samples are like the data"));

    let found = shell.json("check one both.csv -n 500");
    assert!((found["clusters"]["total_variation"].as_f64().unwrap() - 1.0 / 3.0).abs() < 0.1, "{found}");
    assert!(found["verdict"].as_str().unwrap().contains("wrong cluster"));

    shell.run("plot embedding both both.csv -n 100 -o embedding.png");
    assert!(shell.read("embedding.png").starts_with(b"\x89PNG"));
    shell.fails("check both both.csv -n 3", "from 20 to");
    shell.fails("check both both.csv -o page.png", "extension .html");
}

#[test]
fn training_gives_its_held_out_likelihood_and_warns_of_a_bad_model_even_when_quiet() {
    let shell = clusters();
    let text = shell.run("train both.csv --hidden 8 --epochs 100 --validation 100 -o m");
    assert!(text.contains("held-out log-likelihood: ") && text.contains("(independent columns: -2"), "{text}");
    let notes = shell.run_both("train both.csv --hidden 8 --epochs 100 -o m --quiet").1;
    assert_eq!(notes, "");
    let notes =
        shell.run_both("train both.csv --hidden 64 --epochs 1500 --weight-decay 0 --validation 594 -o m --quiet").1;
    assert!(notes.contains("worse than independent columns"), "{notes}");
}
