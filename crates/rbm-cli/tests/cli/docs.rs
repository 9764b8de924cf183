//! The manual shows only what works.

use std::path::Path;

use crate::shell::{Shell, repository};

/// The blocks of code in one language, from every page.
fn blocks(language: &str) -> Vec<String> {
    let pages = std::fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let texts = pages
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .map(|path| std::fs::read_to_string(path).unwrap());
    let of_page = |text: String| {
        text.split("```")
            .filter_map(|block| block.strip_prefix(&format!("{language}\n")).map(String::from))
            .collect::<Vec<_>>()
    };
    texts.flat_map(of_page).collect()
}

#[test]
#[cfg(unix)]
fn the_commands_run() {
    let shell = Shell::new();
    let blocks = blocks("sh");
    for folder in ["datasets", "recipes"] {
        std::os::unix::fs::symlink(repository(folder), shell.path(folder)).unwrap();
    }
    assert!(blocks.len() >= 5);
    for line in blocks.iter().flat_map(|block| block.lines()) {
        shell.run(line.strip_prefix("rbm ").unwrap());
    }
}

#[test]
fn the_help_of_train_leads_with_the_usual_flags_and_completions_have_them_all() {
    let shell = Shell::new();
    let [short, long] = ["train -h", "train --help"].map(|line| shell.run(line));
    assert!(short.contains("--label") && short.contains("--epochs") && !short.contains("--sampler"), "{short}");
    assert!(long.find("--epochs").unwrap() < long.find("--recipe").unwrap().min(long.find("--sampler").unwrap()));
    assert!(shell.run("completions zsh").contains("--sampler"));
}

#[test]
fn the_rust_is_that_of_compiled_files() {
    let files = [
        "rbm/examples/classify.rs",
        "backend-minimal/src/lib.rs",
        "backend-minimal/tests/conformance.rs",
        "backend-minimal/tests/train.rs",
    ];
    let sources = files.map(|file| std::fs::read_to_string(repository("crates").join(Path::new(file))).unwrap());
    assert!(blocks("rust").len() >= 5);
    for block in blocks("rust") {
        assert!(sources.iter().any(|source| source.contains(&block)), "{block}");
    }
}

#[test]
#[cfg(unix)]
fn every_command_has_an_example_that_runs() {
    let shell = Shell::with_digits();
    std::fs::create_dir(shell.path("datasets")).unwrap();
    std::fs::rename(shell.path("digits"), shell.path("datasets/mnist")).unwrap();
    std::os::unix::fs::symlink(repository("datasets/penguins"), shell.path("datasets/penguins")).unwrap();
    shell.run("train datasets/penguins/penguins.csv --epochs 1 -o penguins.safetensors");
    for (name, columns, count) in [("W.npy", 2, 6), ("b.npy", 1, 3), ("c.npy", 1, 2)] {
        let mut file = std::fs::File::create(shell.path(name)).unwrap();
        rbm::Table::from_floats(vec![0.5; count], columns).unwrap().write(rbm::Format::Npy, &mut file).unwrap();
    }
    shell.add_family();
    let mut commands = vec![String::new()];
    let mut examples = 0;
    while !commands.is_empty() {
        let command = commands.remove(0);
        let help = shell.run(&format!("{command} -h"));
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        commands.extend(names.filter(|name| !["", "help"].contains(name)).map(|name| format!("{command} {name}")));
        if !command.is_empty() {
            shell.run(help.split_once("Example: rbm ").unwrap_or_else(|| panic!("{command} has no example")).1);
            examples += 1;
        }
    }
    assert!(examples >= 22);
}
