//! Times what the workloads leave out, through the library on every enabled backend, the command and Python.
//!
//! Arguments choose the cases whose names contain one of them. The `rbm` command must be built beside this one.

mod data;
mod files;
mod inference;
mod training;

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rbm::{Data, Engine, Format, Split, Table};
use tempfile::TempDir;

use data::Kind;

/// Each time is the best of this many. The contenders take turns, so that a slow spell falls on all.
const REPEATS: usize = 5;

/// The amount of work in a job, and the unit in which billions of it a second are reported.
type Work = (usize, &'static str);
type Contender<'a> = (&'a str, Box<dyn Fn() -> Result<()> + 'a>);

struct Bench {
    filters: Vec<String>,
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

    /// Writes data in a format that suits it, and returns the arguments that name it.
    fn save(&self, data: &Data, kind: Kind) -> Result<String> {
        let write =
            |name: &str, table: &Table, format| table.write(format, &mut std::fs::File::create(self.path(name))?);
        let format = match kind {
            Kind::Sparse(_) => Format::Svmlight { first_index: 1 },
            Kind::Words(_) => Format::Fasta,
            _ => Format::Npy,
        };
        write("data", &data.features, format)?;
        let Some(labels) = &data.labels else { return Ok("data".into()) };
        write("labels", &Table::from_labels(labels), Format::Npy)?;
        Ok("data --labels labels".into())
    }

    /// Some data as the command would read it: words that come from FASTA are an alignment.
    fn as_read(&self, data: Data<'static>, kind: Kind) -> Result<Data<'static>> {
        let Kind::Words(_) = kind else { return Ok(data) };
        self.save(&data, kind)?;
        Ok(Data::open(self.path("data"), Split::Train)?)
    }

    /// Times a job on each backend, and a command that does the same.
    fn compare<T>(&self, work: Work, command: &str, job: impl Fn(&Engine) -> Result<T, rbm::Error>) -> Result<()> {
        let job = &job;
        let on = |name| -> Result<Contender> {
            let engine = Engine::new(Some(name), 0)?;
            Ok((name, Box::new(move || Ok(job(&engine).map(drop)?))))
        };
        self.race(work, command, Engine::enabled().map(on).collect::<Result<_>>()?)
    }

    /// Times reading or writing `alone`, and then the whole job of a `command` through the `library` and through itself.
    fn time(
        &self,
        work: Work,
        alone: impl Fn() -> Result<()>,
        library: impl Fn() -> Result<()>,
        command: &str,
    ) -> Result<()> {
        self.race(work, command, vec![("alone", Box::new(alone)), ("library", Box::new(library))])
    }

    fn race<'a>(&'a self, (amount, unit): Work, command: &'a str, mut contenders: Vec<Contender<'a>>) -> Result<()> {
        contenders.push(("command", Box::new(|| self.command(command))));
        let mut best = vec![f64::INFINITY; contenders.len()];
        let mut order: Vec<usize> = (0..contenders.len()).collect();
        for _ in 0..REPEATS {
            for &place in &order {
                let start = Instant::now();
                contenders[place].1()?;
                best[place] = best[place].min(start.elapsed().as_secs_f64());
            }
            // The contender after the command finds the caches cold, so the order rotates.
            order[..contenders.len() - 1].rotate_left(1);
        }
        print!("   {:8.0} {unit:8}", amount as f64 / best[0] / 1e9);
        contenders.iter().zip(&best).for_each(|((name, _), seconds)| print!("  {name} {seconds:.4}"));
        let fastest = best[..best.len() - 1].iter().copied().fold(f64::INFINITY, f64::min);
        println!("{}", if best[0] > 1.1 * fastest { "  (over 10% behind)" } else { "" });
        Ok(())
    }

    /// Times a method on the model and the data that were saved last, if `PYTHON` names a Python that has the package.
    fn time_python(&self, estimator: &str, call: &str) -> Result<()> {
        let Some(python) = std::env::var_os("PYTHON") else { return Ok(()) };
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/method.py");
        let status = Command::new(python).arg(script).arg(self.folder.path()).args([estimator, call]).status()?;
        ensure!(status.success(), "{estimator}.{call}: {status}");
        Ok(())
    }

    fn command(&self, line: &str) -> Result<()> {
        let mut command = Command::new(std::env::current_exe()?.with_file_name("rbm"));
        command.args(line.split(' ')).arg("--quiet").current_dir(&self.folder).stdout(Stdio::null());
        let status = command.status().context("build the command first: cargo build --release -p rbm-cli")?;
        ensure!(status.success(), "rbm {line}: {status}");
        Ok(())
    }
}

fn main() -> Result<()> {
    let bench = &Bench { filters: std::env::args().skip(1).collect(), folder: tempfile::tempdir()? };
    training::run(bench)?;
    inference::run(bench)?;
    files::run(bench)
}
