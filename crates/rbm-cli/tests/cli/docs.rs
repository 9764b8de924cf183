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
    let (shell, blocks) = (Shell::new(), blocks("sh"));
    for folder in ["datasets", "recipes"] {
        std::os::unix::fs::symlink(repository(folder), shell.path(folder)).unwrap();
    }
    assert!(blocks.len() >= 5);
    for line in blocks.iter().flat_map(|block| block.lines()) {
        shell.run(line.strip_prefix("rbm ").unwrap());
    }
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
