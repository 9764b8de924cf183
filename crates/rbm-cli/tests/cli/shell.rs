use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use rbm::{Data, Split};
use tempfile::TempDir;

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

#[track_caller]
fn succeed(mut command: Command) -> (String, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(status.success(), "{command:?}: {status}: {stderr}");
    (stdout, stderr)
}

/// An empty working folder to run commands in.
pub struct Shell(TempDir);

impl Shell {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With a folder `digits` in MNIST's layout, of 600 training and 200 test images.
    pub fn with_digits() -> Self {
        static ALL: LazyLock<Data> = LazyLock::new(|| Data::open(repository("datasets/mnist"), Split::Test).unwrap());
        let shell = Self::new();
        std::fs::create_dir(shell.path("digits")).unwrap();
        for (half, rows) in [("train", 0..600), ("t10k", 600..800)] {
            let data = ALL.select(&rows.collect::<Vec<_>>());
            let count = (data.features.rows() as u32).to_be_bytes();
            let pixels: Vec<u8> = data.features.to_floats().iter().map(|&value| value as u8).collect();
            let labels: Vec<u8> = data.labels.unwrap().codes().iter().map(|code| code.unwrap() as u8).collect();
            shell.write(
                &format!("digits/{half}-images-idx3-ubyte"),
                [&[0, 0, 8, 3], &count[..], &[0, 0, 0, 28, 0, 0, 0, 28], &pixels].concat(),
            );
            shell.write(&format!("digits/{half}-labels-idx1-ubyte"), [&[0, 0, 8, 1], &count[..], &labels].concat());
        }
        shell
    }

    /// With a few rows in `rows.csv`, and a model `m` of them.
    pub fn with_small_model() -> Self {
        let shell = Self::new();
        shell.write("rows.csv", "a,b\n0,1\n1,0\n1,1\n0,0\n");
        shell.run("train rows.csv --hidden 2 --epochs 2 -o m");
        shell
    }

    /// What the folder holds, hidden files too, in order.
    /// With a small model of an alignment, in which every sequence starts with M.
    pub fn with_family() -> Self {
        let shell = Self::new();
        shell.add_family();
        shell
    }

    pub fn add_family(&self) {
        let letter = |at: usize| char::from(b"ACDEFGHIKLMNPQRSTVWY"[at.pow(3) % 997 % 20]);
        let other = |row: usize| format!(">s{row}\nM{}\n", String::from_iter((10 * row..10 * row + 10).map(letter)));
        self.write("family.a3m", format!(">wild/24-35\nhMKCDLNPQRSE\n{}", String::from_iter((0..60).map(other))));
        self.run("train family.a3m --epochs 20 --hidden 4 -o family.safetensors");
    }

    pub fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rbm"));
        command.args(line.split_whitespace()).current_dir(self.0.path());
        command
    }

    /// A line for `sh`, in which `$RBM` is the command.
    pub fn script(&self, line: &str) -> Command {
        let mut command = Command::new("sh");
        command.arg("-c").arg(line.replace("$RBM", r#""$0""#)).arg(env!("CARGO_BIN_EXE_rbm"));
        command.current_dir(self.0.path());
        command
    }

    /// Standard output and standard error, of a command that must succeed.
    #[track_caller]
    pub fn run_both(&self, line: &str) -> (String, String) {
        succeed(self.command(line))
    }

    /// Standard output, of a [script](Self::script) that must succeed.
    #[track_caller]
    pub fn run_script(&self, line: &str) -> String {
        succeed(self.script(line)).0
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        self.run_both(line).0
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> serde_json::Value {
        serde_json::from_str(&self.run(&format!("{line} --json"))).unwrap()
    }

    /// Asserts that a command fails with one line that names `cause`, and no panic.
    #[track_caller]
    pub fn fails(&self, line: &str, cause: &str) {
        let output = self.command(&format!("{line} --quiet")).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            matches!(output.status.code(), Some(1 | 2)) && output.stdout.is_empty(),
            "rbm {line}: {}: {message}",
            output.status
        );
        assert!(
            message.starts_with("error: ") && message.lines().count() == 1 && message.contains(cause),
            "rbm {line}: {message}"
        );
    }
}
