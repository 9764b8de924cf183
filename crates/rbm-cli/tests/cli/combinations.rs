//! Every pair of choices of objective, visible and hidden unit type, sampler, backend, input format and command either works or is
//! refused for the right reason.

use std::collections::HashSet;
use std::io::Write;

use rbm::{Engine, Format, Labels, Table};

use crate::shell::Shell;

const ROWS: usize = 40;
const COLUMNS: usize = 4;

const OBJECTIVES: &[&str] = &["unlabelled", "generative", "discriminative", "hybrid"];
const UNITS: &[&str] = &["binary", "gaussian", "ordinal", "categorical", "mixed"];
const HIDDEN_UNITS: &[&str] = &["binary", "gaussian", "relu", "drelu"];
const SAMPLERS: &[&str] = &["default", "cd", "pcd", "pt"];
const FORMATS: &[&str] = &["csv", "npy", "npz", "idx", "svmlight", "fasta"];
/// Each follows `train`.
const COMMANDS: &[&str] = &[
    "predict m DATA",
    "predict m DATA --probabilities",
    "evaluate m DATA --labels labels",
    "evaluate m DATA --likelihood",
    "transform m DATA",
    "reconstruct m DATA --steps 2",
    "score m DATA",
    "impute m DATA",
    "sample m -n 40 --steps 5",
    "plot filters m",
    "plot reconstructions m DATA",
    "plot samples m --steps 5",
    "plot curves m",
    "info m",
];

type Case = [&'static str; 7];

/// Whether a format can hold such columns at all.
fn exists([_, units, _, _, format, ..]: &Case) -> bool {
    match *format {
        "csv" => true,
        "fasta" => *units == "categorical",
        _ => *units != "categorical",
    }
}

fn training_refusal([objective, units, sampler, .., hidden_units]: &Case) -> Option<&'static str> {
    let is_idle = *objective == "discriminative" && *sampler != "default";
    let is_unbounded = *units == "gaussian" && *hidden_units != "binary";
    is_idle.then_some("sampler needs an objective that runs Gibbs").or(is_unbounded.then_some("Z may be infinite"))
}

fn refusal([objective, .., command, _]: &Case) -> Option<&'static str> {
    let generates = ["impute", "--steps", "--likelihood"].iter().any(|word| command.contains(word));
    match *objective {
        "unlabelled" if command.starts_with("predict") => Some("trained without labels"),
        "discriminative" if generates => Some("learned nothing of p(x)"),
        _ => None,
    }
}

/// A few cases that hold every pair. A pair is only left to a refused case if no other can hold it.
fn cases() -> Vec<Case> {
    let backends: Vec<_> = Engine::enabled().collect();
    let mut all = vec![[""; 7]];
    for (place, choices) in
        [OBJECTIVES, UNITS, SAMPLERS, &backends, FORMATS, COMMANDS, HIDDEN_UNITS].into_iter().enumerate()
    {
        let with = |mut case: Case, choice| {
            case[place] = choice;
            case
        };
        all = all.into_iter().flat_map(|case| choices.iter().map(move |choice| with(case, choice))).collect();
    }
    let pairs = |case: Case| (0..7).flat_map(move |a| (0..a).map(move |b| (a, case[a], b, case[b])));
    let (working, refused): (Vec<_>, Vec<_>) =
        all.into_iter().filter(exists).partition(|case| training_refusal(case).or(refusal(case)).is_none());
    let mut chosen = Vec::new();
    let mut seen = HashSet::new();
    for candidates in [working, refused] {
        for least in (1..=21).rev() {
            for &case in &candidates {
                if pairs(case).filter(|pair| !seen.contains(pair)).count() >= least {
                    seen.extend(pairs(case));
                    chosen.push(case);
                }
            }
        }
    }
    chosen
}

fn file(units: &str, format: &str) -> Vec<u8> {
    let cell = |at: usize| match (units, at / COLUMNS, at % COLUMNS) {
        ("binary", row, column) | ("mixed", row, column @ 0) => (row >> (column % 2)) as f32 % 2.0,
        ("categorical", row, column) => ((row + column) % 3) as f32,
        (_, row, column) => ((row * (column + 3)) % 7 + 10 * (row % 2)) as f32,
    };
    let mut table = Table::from_floats(Vec::from_iter((0..ROWS * COLUMNS).map(cell)), COLUMNS).unwrap();
    table.names = Some(["a", "b", "c", "d"].map(String::from).to_vec());
    if units == "categorical" {
        table = (0..COLUMNS).fold(table, |table, column| table.with_words(column, ["A", "C", "G"].map(String::from)));
    }
    let written = |format| {
        let mut bytes = Vec::new();
        table.write(format, &mut bytes).unwrap();
        bytes
    };
    match format {
        "csv" => written(Format::CSV),
        "npy" => written(Format::Npy),
        "fasta" => written(Format::Fasta),
        "svmlight" => {
            let text = String::from_utf8(written(Format::Svmlight { first_index: 1 })).unwrap();
            text.lines().flat_map(|line| format!("0{line}\n").into_bytes()).collect()
        }
        "idx" => {
            let header = [0x0802, ROWS as u32, COLUMNS as u32].into_iter().flat_map(u32::to_be_bytes);
            header.chain(table.to_floats().iter().map(|&value| value as u8)).collect()
        }
        _ => {
            let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
            archive.start_file("x.npy", zip::write::SimpleFileOptions::default()).unwrap();
            archive.write_all(&written(Format::Npy)).unwrap();
            archive.finish().unwrap().into_inner()
        }
    }
}

fn check(shell: &Shell, case: &Case) {
    let &[objective, units, sampler, backend, format, command, hidden_units] = case;
    let data = format!("{units}.{format}");
    shell.write(&data, file(units, format));
    let objective = match objective {
        "unlabelled" => "--no-labels".into(),
        other => format!("--labels labels --objective {other}"),
    };
    let sampler = if sampler == "default" { String::new() } else { format!("--sampler {sampler}") };
    let chosen = if units == "gaussian" { "--units gaussian" } else { "" };
    let train = format!(
        "train {data} {chosen} {objective} {sampler} --backend {backend} --hidden 6 --hidden-units {hidden_units} --epochs 3 -o m"
    );
    if let Some(cause) = training_refusal(case) {
        return shell.fails(&train, cause);
    }
    let described = shell.run_both(&train).1;
    let kinds = match units {
        "mixed" => "1 binary",
        "gaussian" => "4 Gaussian",
        _ => &format!("4 {units}"),
    };
    assert!(described.contains(kinds), "{train}: {described}");

    let computes = !["plot filters m", "plot curves m", "info m"].contains(&command);
    let line = command.replace("DATA", &data) + &if computes { format!(" --backend {backend}") } else { String::new() };
    match (refusal(case), command.split(' ').next().unwrap()) {
        (Some(cause), _) => shell.fails(&line, cause),
        (_, "plot") => {
            shell.run(&format!("{line} -o picture.png"));
            assert!(shell.read("picture.png").starts_with(b"\x89PNG"), "{case:?}");
        }
        (_, "evaluate") => assert!(shell.json(&line)["free_energy"].as_f64().unwrap().is_finite(), "{case:?}"),
        (_, "info") => assert_eq!(shell.json(&line)["hidden"], 6, "{case:?}"),
        _ => {
            let printed = shell.json(&line);
            let rows = printed.as_object().unwrap().values().next_back().unwrap();
            assert!(
                rows.as_array().unwrap().len() == ROWS && !rows.to_string().contains("null"),
                "{case:?}: {printed}"
            );
        }
    }
}

#[test]
fn every_pair_works_or_is_refused() {
    let shell = Shell::new();
    let mut labels = Vec::new();
    Table::from_labels(&Labels::new((0..ROWS).map(|row| row % 2))).write(Format::Npy, &mut labels).unwrap();
    shell.write("labels", labels);
    let cases = cases();
    assert!(cases.len() >= FORMATS.len() * COMMANDS.len());
    cases.iter().for_each(|case| check(&shell, case));
}

#[test]
fn a_flag_that_would_have_no_effect_is_refused() {
    let shell = Shell::new();
    for (units, format) in [("binary", "npy"), ("binary", "csv"), ("categorical", "fasta")] {
        shell.write(format, file(units, format));
    }
    shell.write("labelled.toml", "labels = true");
    shell.run("train npy --epochs 1 -o m");
    for (line, cause) in [
        ("train npy --header true", "are for CSV files"),
        ("score m npy --delimiter tab", "are for CSV files"),
        ("train csv --first-index 0", "is for svmlight files"),
        ("train fasta --units gaussian", "units needs columns of numbers"),
        ("train npy --recipe labelled.toml", "labels needs data that has labels"),
        ("train npy --epochs 2 --initial-momentum 0.5 --momentum 0.9 --momentum-from 3", "second to the last"),
        ("train npy --epochs 2 --initial-momentum 0.5 --momentum 0.9 --momentum-from 1", "second to the last"),
        ("transform m npy --seed 1", "--steps"),
        ("plot filters m --backend simd", "--backend"),
    ] {
        shell.fails(line, cause);
    }
}
