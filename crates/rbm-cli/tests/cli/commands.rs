use std::io::Cursor;
use std::process::Stdio;

use rbm::{Data, Format, Model, Split, Table};

use crate::shell::{Shell, repository};

fn trained() -> (Shell, serde_json::Value) {
    let shell = Shell::with_digits();
    let summary = shell.json("train digits -o m --hidden 40 --epochs 20 --validation 100");
    (shell, summary)
}

fn numbers(text: &str) -> Vec<Vec<f64>> {
    text.lines().map(|line| line.split(',').map(|cell| cell.parse().unwrap()).collect()).collect()
}

#[test]
fn train_predict_and_evaluate_agree() {
    let (shell, summary) = trained();
    let epochs = summary["epochs"].as_array().unwrap();
    assert_eq!(epochs.len(), 20);
    assert!(
        ["seconds", "reconstruction_error", "free_energy", "validation_error"]
            .iter()
            .all(|key| epochs[19][key].is_f64())
    );

    let truth = shell.read("digits/t10k-labels-idx1-ubyte");
    let predictions = numbers(&shell.run("predict m digits"));
    let error =
        predictions.iter().zip(&truth[8..]).filter(|(row, label)| row[0] != f64::from(**label)).count() as f64 / 200.0;
    assert!(error < 0.3);
    assert_eq!(summary["test_error"], error);
    let evaluation = shell.json("evaluate m digits/t10k-images-idx3-ubyte --labels digits/t10k-labels-idx1-ubyte");
    assert_eq!(evaluation["error"], error);
    let pairs = evaluation["confused_pairs"].as_array().unwrap();
    for pair in pairs {
        let [actual, predicted] =
            ["actual", "predicted"].map(|key| pair[key].as_str().unwrap().parse::<usize>().unwrap());
        assert_eq!(pair["rows"], evaluation["confusion"][actual][predicted]);
    }
    assert_eq!(evaluation["error"], pairs.iter().map(|pair| pair["rows"].as_f64().unwrap()).sum::<f64>() / 200.0);
    let right: f64 = (0..10).map(|class| evaluation["confusion"][class][class].as_f64().unwrap()).sum();
    assert_eq!(right, (200.0 * (1.0 - error)).round());
    assert!(shell.run("evaluate m digits").contains(&format!("error: {:.2}%", 100.0 * error)));

    let probabilities = numbers(&shell.run("predict m digits --probabilities"));
    assert_eq!(probabilities[0], (0..10).map(f64::from).collect::<Vec<_>>());
    for (row, predicted) in probabilities[1..].iter().zip(&predictions) {
        assert!(
            (row.iter().sum::<f64>() - 1.0).abs() < 1e-5
                && row.iter().all(|&other| other <= row[predicted[0] as usize])
        );
    }
}

#[test]
fn rows_are_the_same_as_text_json_and_npy() {
    let (shell, _) = trained();
    for (line, key, shape) in [
        ("transform m digits", "hidden", (200, 40)),
        ("reconstruct m digits --steps 2", "reconstructions", (200, 784)),
        ("score m digits", "free_energy", (200, 1)),
        ("sample m -n 3 --class 7 --steps 10", "samples", (3, 784)),
    ] {
        shell.run(&format!("{line} -o out.npy"));
        let table = Data::open(shell.path("out.npy"), Split::Test).unwrap().features;
        assert_eq!((table.rows(), table.columns()), shape);
        let text = numbers(&shell.run(line));
        assert_eq!(text[2][..shape.1].iter().map(|&value| value as f32).collect::<Vec<_>>(), table.row(2));
        let json = &shell.json(line)[key][2];
        assert_eq!(json.as_f64().or(json[0].as_f64()), Some(text[2][0]));
    }
}

#[test]
fn every_picture_is_a_png_with_something_in_it() {
    let (shell, _) = trained();
    for (name, rest) in [("filters", ""), ("reconstructions", "digits"), ("samples", "--steps 10"), ("curves", "")] {
        shell.run(&format!("plot {name} m {rest}"));
        let mut reader = png::Decoder::new(Cursor::new(shell.read(&format!("{name}.png")))).read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        reader.next_frame(&mut pixels).unwrap();
        assert!(pixels.iter().collect::<std::collections::HashSet<_>>().len() > 50, "{name}");
    }
    shell.run("plot curves m -o curves.svg");
    assert!(String::from_utf8(shell.read("curves.svg")).unwrap().contains("Validation error"));
}

#[test]
fn flags_override_the_recipe_and_info_gives_a_recipe_that_repeats_the_run() {
    let shell = Shell::with_digits();
    shell.write("notebook.toml", std::fs::read(repository("recipes/notebook.toml")).unwrap());
    let summary = shell.json("train digits --recipe notebook.toml --epochs 2 -o first");
    assert_eq!((summary["settings"]["hidden"].as_u64(), summary["settings"]["epochs"].as_u64()), (Some(30), Some(2)));
    assert!(summary.get("test_error").is_none() && summary["epochs"][0].get("validation_error").is_none());
    shell.run("train digits --epochs 2 --hidden 9 -o second");
    for model in ["first", "second"] {
        shell.write("again.toml", shell.run(&format!("info {model}")).split_once("\n\n").unwrap().1);
        shell.run("train digits --recipe again.toml -o again");
        assert!(shell.read("again") == shell.read(model));
    }
}

#[test]
fn every_shipped_recipe_is_valid() {
    for entry in std::fs::read_dir(repository("recipes")).unwrap() {
        let path = entry.unwrap().path();
        let settings = rbm::Settings::from_toml(&std::fs::read_to_string(&path).unwrap());
        assert!(settings.and_then(|settings| settings.check()).is_ok(), "{}", path.display());
    }
}

#[test]
fn a_default_name_never_replaces_a_model() {
    let shell = Shell::with_digits();
    shell.write("digits.safetensors", "precious");
    assert_eq!(shell.json("train digits --hidden 2 --epochs 1")["model"], "digits-2.safetensors");
    assert_eq!(shell.read("digits.safetensors"), b"precious");
}

#[test]
fn imported_weights_give_the_textbook_answers() {
    let shell = Shell::new();
    for (name, values, columns) in
        [("w.npy", &[1.0, -2.0, 0.5, 0.0, 3.0, 1.0][..], 2), ("c.npy", &[0.0, 1.0], 1), ("x.npy", &[1.0, 1.0, 0.0], 3)]
    {
        let mut bytes = Vec::new();
        Table::from_floats(values, columns).unwrap().write(Format::Npy, &mut bytes).unwrap();
        shell.write(name, bytes);
    }
    shell.run("import --weights w.npy --hidden-bias c.npy -o m");
    assert_eq!(Model::load(shell.path("m")).unwrap().parameters().features.bias, [0.0; 3]);
    let wanted = -(1.0 + 1.5_f64.exp()).ln() - (1.0 + (-1.0_f64).exp()).ln();
    assert!((numbers(&shell.run("score m x.npy"))[0][0] - wanted).abs() < 1e-6);
    shell.fails("import --weights w.npy --visible-bias c.npy", "c.npy: there are 2 biases");
}

#[cfg(feature = "gpu")]
#[test]
fn the_gpu_is_named_and_a_missing_one_is_a_one_line_error() {
    let shell = Shell::with_small_model();
    let device = &shell.json("backends")["gpu"];
    let is_software = device["is_software"] == true;
    let listing = shell.run("backends");
    assert!(listing.contains(device["name"].as_str().unwrap()) && listing.contains("software") == is_software);
    assert_eq!(shell.run_both("sample m --backend gpu").1.contains("software"), is_software);

    // Only Linux finds its drivers through this variable.
    let no_driver = cfg!(target_os = "linux").then_some(("VK_ICD_FILENAMES", "no GPU was found"));
    for (variable, cause) in [("RBM_GPU", "no GPU has `absent` in its name")].into_iter().chain(no_driver) {
        let run = |line| shell.command(line).env_remove("VK_DRIVER_FILES").env(variable, "absent").output().unwrap();
        assert!(String::from_utf8(run("backends").stdout).unwrap().contains(cause));
        assert!(run("sample m").status.success());
        let failure = run("sample m --backend gpu");
        let message = String::from_utf8(failure.stderr).unwrap();
        assert!(
            failure.status.code() == Some(1) && message.lines().count() == 1 && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn every_listed_backend_runs_or_names_its_feature() {
    let (shell, _) = trained();
    for backend in shell.json("backends")["backends"].as_array().unwrap() {
        let name = backend["name"].as_str().unwrap();
        let enabled = backend["enabled"] == true;
        match format!("predict m digits --backend {name}") {
            line if enabled => assert_eq!(shell.run(&line), shell.run("predict m digits")),
            line => shell.fails(&line, &format!("--features {}", backend["feature"].as_str().unwrap())),
        }
    }
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let (shell, _) = trained();
    let mut child =
        shell.command("reconstruct m digits").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}
