//! What a release saved opens, whole, in every later version. `tests/released/record.py` made the files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rbm::Model;
use safetensors::SafeTensors;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::shell::{Shell, repository};

/// What another order of summation may change, as a share of a number, or of 1 if that is more.
const ROUNDING: f64 = 2e-5;
/// The share by which a filled number may differ, since it is a mean over a few chains.
const CHAIN_ERROR: f64 = 0.04;
/// How many standard errors the means of two sets of samples may be apart.
const STANDARD_ERRORS: f64 = 5.0;

/// The figures in which a resumed run rightly differs from its release's: 0.1.0 left log p(y | x) out of the gradient of
/// a hybrid model's noise. Each has the run, its place in `info`, and its value under the whole gradient.
const CORRECTED: [(&str, &str, f64); 8] = [
    ("cd-noise-labels", "/schema/columns/0/gaussian/noise", 0.996_245),
    ("cd-noise-labels", "/schema/columns/1/gaussian/noise", 0.997_683),
    ("pt-noise-average", "/schema/columns/0/gaussian/noise", 0.996_133),
    ("pt-noise-average", "/schema/columns/1/gaussian/noise", 0.994_889),
    ("pt-noise-average", "/history/epochs/5/free_energy", -0.362_805),
    ("pt-noise-average", "/history/epochs/6/free_energy", -0.361_915),
    ("pt-noise-average", "/history/epochs/7/free_energy", -0.361_830),
    ("pt-noise-average", "/history/epochs/7/reconstruction_error", 2.792_925),
];

/// A working copy of the files of one release.
struct Release {
    folder: PathBuf,
    shell: Shell,
}

/// A run that a release left unfinished.
#[derive(Deserialize)]
struct Run {
    name: String,
    inputs: String,
    settings: String,
}

/// The recorded samples' figures for a column of numbers, or for the presence of a word in a column.
#[derive(Deserialize)]
struct Moments {
    column: usize,
    word: Option<String>,
    mean: f64,
    spread: f64,
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn releases() -> Vec<Release> {
    let folders = entries(&repository("tests/released")).filter(|path| path.is_dir());
    let releases: Vec<_> = folders.map(Release::copy).collect();
    assert!(!releases.is_empty());
    releases
}

impl Release {
    fn copy(folder: PathBuf) -> Self {
        let shell = Shell::new();
        for path in entries(&folder) {
            shell.write(path.file_name().unwrap().to_str().unwrap(), std::fs::read(&path).unwrap());
        }
        Self { folder, shell }
    }

    fn names_ending(&self, ending: &str) -> Vec<String> {
        let names = entries(&self.folder).map(|path| path.file_name().unwrap().to_str().unwrap().to_owned());
        let names: Vec<_> = names.filter(|name| name.ends_with(ending)).collect();
        assert!(!names.is_empty(), "{} has no {ending}", self.folder.display());
        names
    }

    fn parse<T: DeserializeOwned>(&self, name: &str) -> T {
        serde_json::from_slice(&self.shell.read(name)).unwrap()
    }

    /// The shape and the values of each tensor of a model file.
    fn tensors(&self, name: &str) -> Value {
        let bytes = self.shell.read(name);
        let file = SafeTensors::deserialize(&bytes).unwrap();
        let tensors = file.iter().map(|(name, tensor)| {
            let values: Vec<_> = tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
            (name, json!({ "shape": tensor.shape(), "values": values }))
        });
        tensors.collect()
    }

    /// Puts the model file into today's format.
    fn save_again(&self, name: &str) {
        let path = self.shell.path(name);
        Model::load(&path).unwrap().save(&path).unwrap();
    }

    fn check_answers(&self) {
        for name in self.names_ending(".answers.json") {
            for (line, recorded) in self.parse::<BTreeMap<String, Value>>(&name) {
                let answer = self.shell.json(&line);
                match line.split(' ').next().unwrap() {
                    "sample" => assert_like_samples(&answer, recorded, &line),
                    "info" => assert_holds(&answer, &recorded, 0.0, &line),
                    "impute" => assert_holds(&answer, &recorded, CHAIN_ERROR, &line),
                    _ => assert_holds(&answer, &recorded, ROUNDING, &line),
                }
            }
        }
    }

    /// Puts the run's checkpoint beside a model `resumed`, and gives the command that resumes it, less any settings.
    fn resume_command(&self, run: &Run) -> String {
        self.shell.write("resumed.checkpoint", self.shell.read(&format!("{}.checkpoint", run.name)));
        format!("train {} --resume -o resumed", run.inputs)
    }

    /// Compares the parameters, the learned noise, the settings and the learning curves.
    fn check_resumed(&self, run: &Run) {
        let recorded = format!("{}.safetensors", run.name);
        // The clusters are found from the data when training ends, and are no part of a checkpoint.
        let mut tensors = self.tensors(&recorded);
        tensors.as_object_mut().unwrap().retain(|name, _| !name.starts_with("cluster_"));
        assert_holds(&self.tensors("resumed"), &tensors, ROUNDING, &run.name);
        let info = |model: &str| self.shell.json(&format!("info {model}"));
        let mut wanted = info(&recorded);
        for (_, place, value) in
            CORRECTED.iter().filter(|(name, ..)| self.folder.ends_with("0.1.0") && *name == run.name)
        {
            *wanted.pointer_mut(place).unwrap() = json!(value);
        }
        assert_holds(&info("resumed"), &wanted, ROUNDING, &run.name);
    }
}

/// Asserts that `found` has all that was recorded. It may have further fields.
fn assert_holds(found: &Value, recorded: &Value, tolerance: f64, place: &str) {
    match (found, recorded) {
        (Value::Object(_), Value::Object(fields)) => {
            for (key, field) in fields {
                assert_holds(&found[key], field, tolerance, &format!("{place}: {key}"));
            }
        }
        (Value::Array(found), Value::Array(recorded)) if found.len() == recorded.len() => {
            for (at, (found, recorded)) in found.iter().zip(recorded).enumerate() {
                assert_holds(found, recorded, tolerance, &format!("{place}[{at}]"));
            }
        }
        (Value::Number(found), Value::Number(recorded)) => {
            let [found, recorded] = [found, recorded].map(|number| number.as_f64().unwrap());
            let allowed = tolerance * recorded.abs().max(1.0);
            assert!((found - recorded).abs() <= allowed, "{place} is {found}, and was {recorded}");
        }
        _ => assert_eq!(found, recorded, "{place}"),
    }
}

/// A seed need not give the same rows in every version, but the rows have the same distribution.
fn assert_like_samples(answer: &Value, recorded: Value, line: &str) {
    let rows = answer["samples"].as_array().unwrap();
    let count = rows.len() as f64;
    for Moments { column, word, mean, spread } in serde_json::from_value::<Vec<Moments>>(recorded).unwrap() {
        let values = rows.iter().map(|row| match &word {
            Some(word) => f64::from(row[column] == **word),
            None => row[column].as_f64().unwrap(),
        });
        let found = values.sum::<f64>() / count;
        // The second term allows for a value so rare that its recorded spread says little.
        let allowed = STANDARD_ERRORS * (spread * (2.0 / count).sqrt() + 1.0 / count);
        assert!((found - mean).abs() <= allowed, "{line}: column {column} {word:?} has mean {found}, and had {mean}");
    }
}

#[test]
fn models_give_the_recorded_answers() {
    releases().iter().for_each(Release::check_answers);
}

#[test]
fn models_lose_nothing_when_they_are_saved_again() {
    for release in releases() {
        for name in release.names_ending(".safetensors") {
            let recorded = release.tensors(&name);
            release.save_again(&name);
            assert_holds(&release.tensors(&name), &recorded, 0.0, &name);
        }
        release.check_answers();
    }
}

#[test]
fn checkpoints_resume_to_the_recorded_models() {
    for release in releases() {
        for run in release.parse::<Vec<Run>>("checkpoints.json") {
            release.shell.run(&format!("{} {}", release.resume_command(&run), run.settings));
            release.check_resumed(&run);
        }
    }
}

#[test]
fn checkpoints_resume_with_the_settings_that_they_store() {
    for release in releases() {
        for run in release.parse::<Vec<Run>>("checkpoints.json") {
            release.shell.run(&release.resume_command(&run));
            release.check_resumed(&run);
        }
    }
}

#[test]
fn a_flag_that_contradicts_a_checkpoint_is_refused_by_name() {
    for release in releases() {
        for run in release.parse::<Vec<Run>>("checkpoints.json") {
            let command = release.resume_command(&run);
            let checkpoint = release.shell.read("resumed.checkpoint");
            for (flag, value) in [("seed", "8"), ("learning-rate", "0.123"), ("batch-size", "7"), ("l1", "0.01")] {
                release.shell.fails(&format!("{command} --{flag} {value}"), flag);
            }
            assert!(release.shell.read("resumed.checkpoint") == checkpoint, "{}", run.name);
        }
    }
}
