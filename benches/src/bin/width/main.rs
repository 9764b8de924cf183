//! Times what the workloads leave out, through the library on every enabled backend, the command and Python.
//!
//! Arguments choose the cases whose names contain one of them, and `BACKEND` one backend. The `rbm` command must be built
//! beside this one.

mod data;
mod files;
mod inference;
mod jobs;
mod training;

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rbm::{Data, Engine, Format, OutputFile, Split, Table};
use tempfile::TempDir;

use data::Kind;

/// Each time is the best of this many. The contenders take turns, so that a slow spell falls on all.
const REPEATS: usize = 5;

/// The amount of work in a job, and the unit in which billions of it a second are reported.
type Work = (usize, &'static str);
type Contender<'a> = (&'a str, Box<dyn Fn() -> Result<()> + 'a>);

struct Bench {
    filters: Vec<String>,
    backends: Vec<String>,
    folder: TempDir,
}

impl Bench {
    /// Whether a case is to run. If so, its name starts a line.
    fn wants(&self, name: &str) -> bool {
        let wanted = self.filters.is_empty() || self.filters.iter().any(|filter| name.contains(filter));
        if wanted {
            println!("{name}");
        }
        wanted
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes data in a format that suits it, and returns the arguments that name its features and any labels.
    fn save(&self, data: &Data, kind: Kind) -> Result<(&str, &str)> {
        let write =
            |name: &str, table: &Table, format| table.write(format, &mut std::fs::File::create(self.path(name))?);
        let format = match kind {
            Kind::Sparse(_) => Format::Svmlight { first_index: 1 },
            Kind::Words(_) => Format::Fasta,
            _ => Format::Npy,
        };
        write("data", &data.features, format)?;
        let Some(labels) = &data.labels else { return Ok(("data", "")) };
        write("labels", &Table::from_labels(labels), Format::Npy)?;
        Ok(("data", " --labels labels"))
    }

    /// Some data as the command would read it: words that come from FASTA are an alignment.
    fn as_read(&self, data: Data<'static>, kind: Kind) -> Result<Data<'static>> {
        let Kind::Words(_) = kind else { return Ok(data) };
        self.save(&data, kind)?;
        Ok(Data::open(self.path("data"), Split::Train)?)
    }

    /// Times a job on each backend, and any command that does the same. It gives the time of the first backend.
    fn compare(&self, work: Option<Work>, command: Option<&str>, job: impl Fn(&Engine) -> Result<()>) -> Result<f64> {
        let job = &job;
        let on = |name| -> Result<Contender> {
            let engine = Engine::new(Some(name), 0)?;
            Ok((name, Box::new(move || job(&engine))))
        };
        let mut contenders: Vec<_> = self.backends.iter().map(String::as_str).map(on).collect::<Result<_>>()?;
        if let Some(command) = command {
            contenders.push(("files", self.files_of(command)?));
            contenders.push(("command", Box::new(|| self.command(command))));
        }
        let times = race(work, &contenders)?;
        if let (Some(_), [library, .., files, whole]) = (command, &times[..]) {
            print!("  ({:.1}×)", (whole - files) / library);
        }
        println!();
        Ok(times[0])
    }

    /// Times reading or writing `alone`, and then the whole job of a `command` through the `library` and through itself.
    fn time(
        &self,
        work: Work,
        alone: impl Fn() -> Result<()>,
        library: impl Fn() -> Result<()>,
        command: &str,
    ) -> Result<()> {
        let command = || self.command(command);
        race(
            Some(work),
            &[("alone", Box::new(alone)), ("library", Box::new(library)), ("command", Box::new(command))],
        )?;
        println!();
        Ok(())
    }

    /// What a command does beside its job: it starts, reads its files, and writes and syncs the bytes of its result.
    fn files_of(&self, command: &str) -> Result<Box<dyn Fn() -> Result<()> + '_>> {
        self.command(command)?;
        let (inputs, output) = command.split_once(" -o ").map_or((command, None), |(own, name)| (own, Some(name)));
        let inputs = Vec::from_iter(inputs.split(' ').map(|word| self.path(word)).filter(|path| path.is_file()));
        let output = output.map(|name| std::fs::read(self.path(name))).transpose()?;
        Ok(Box::new(move || {
            self.command("--version")?;
            for path in &inputs {
                match path.ends_with("model") || path.ends_with("recipe.toml") {
                    true => drop(std::fs::read(path)?),
                    false => drop(Data::open(path, Split::Train)?),
                }
            }
            let write = |bytes| OutputFile::new(self.path("copy"))?.write(|to| to.write_all(bytes));
            Ok(output.as_deref().map_or(Ok(()), write)?)
        }))
    }

    /// Times a method on the model and the data that were saved last, if `PYTHON` names a Python that has the package.
    fn time_python(&self, estimator: &str, call: &str, library: f64) -> Result<()> {
        let Some(python) = std::env::var_os("PYTHON") else { return Ok(()) };
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/method.py");
        let output = Command::new(python).arg(script).arg(self.folder.path()).args([estimator, call]).output()?;
        ensure!(output.status.success(), "{estimator}.{call}: {}", String::from_utf8_lossy(&output.stderr));
        let seconds: f64 = str::from_utf8(&output.stdout)?.trim().parse()?;
        println!("    Python {seconds:.4}  ({:.1}×)", seconds / library);
        Ok(())
    }

    fn command(&self, line: &str) -> Result<()> {
        let mut command = Command::new(std::env::current_exe()?.with_file_name("rbm"));
        command.args(line.split(' ')).current_dir(&self.folder).stdout(Stdio::null());
        let output = command.output().context("build the command first: cargo build --release -p rbm-cli")?;
        ensure!(output.status.success(), "rbm {line}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }
}

/// Prints and gives the best time of each contender. The rate of any `work` is that of the first.
fn race(work: Option<Work>, contenders: &[Contender]) -> Result<Vec<f64>> {
    let mut best = vec![f64::INFINITY; contenders.len()];
    let mut order = Vec::from_iter(0..contenders.len());
    for _ in 0..REPEATS {
        // A contender that follows a command finds the caches cold, so the order turns round.
        order.reverse();
        for &place in &order {
            let start = Instant::now();
            contenders[place].1()?;
            best[place] = best[place].min(start.elapsed().as_secs_f64());
        }
    }
    print!("  ");
    work.inspect(|(amount, unit)| print!("  {:.0} {unit}", *amount as f64 / best[0] / 1e9));
    contenders.iter().zip(&best).for_each(|((name, _), seconds)| print!("  {name} {seconds:.4}"));
    Ok(best)
}

fn main() -> Result<()> {
    let all = |_| Engine::enabled().map(String::from).collect();
    let backends = std::env::var("BACKEND").map_or_else(all, |name| vec![name]);
    let bench = &Bench { filters: std::env::args().skip(1).collect(), backends, folder: tempfile::tempdir()? };
    training::run(bench)?;
    inference::run(bench)?;
    files::run(bench)
}
