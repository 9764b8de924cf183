//! The arguments that several commands share.

use std::path::PathBuf;

use clap::Args;
use rbm::{Data, Engine, Gibbs, Model, ReadOptions, SampleOptions};

use crate::printing::note;
use crate::reading::Dialect;

#[derive(Args)]
pub struct Format {
    /// Print the results as one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Compute {
    /// The backend to run on; `rbm backends` lists them
    #[arg(long, value_name = "NAME")]
    backend: Option<String>,
    /// The number of threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// Print no progress or notes
    #[arg(short, long)]
    pub quiet: bool,
}

impl Compute {
    pub fn tell(&self, notes: &[String]) {
        notes.iter().filter(|_| !self.quiet).for_each(note);
    }

    /// Starts the chosen backend, on the `usual` number of threads unless the user chose another.
    pub fn engine(&self, usual: Option<usize>) -> Result<Engine, rbm::Error> {
        if self.threads.is_some() && self.backend.as_deref() == Some("candle-cuda") {
            return Err(rbm::Error::Unsupported("--threads needs a backend that runs on the CPU".into()));
        }
        let engine = Engine::new(self.backend.as_deref(), self.threads.or(usual).unwrap_or(0))?;
        if let Some(device) = engine.device().filter(|device| device.is_software) {
            self.tell(&[format!("{} is a software device, which is far slower than the CPU backends", device.name)]);
        }
        Ok(engine)
    }
}

#[derive(Args)]
pub struct ModelFile {
    /// A model file
    pub model: PathBuf,
    #[command(flatten)]
    pub compute: Compute,
}

impl ModelFile {
    pub fn load(&self) -> Result<Model, rbm::Error> {
        Ok(Model::load(&self.model)?.on(&self.compute.engine(None)?))
    }
}

#[derive(Args)]
pub struct Inputs {
    #[command(flatten)]
    pub model: ModelFile,
    /// A data file, `-` for standard input, or a folder in MNIST's layout for its test half
    pub data: PathBuf,
    #[command(flatten)]
    pub dialect: Dialect,
}

impl Inputs {
    pub fn load(&self, options: ReadOptions) -> Result<(Model, Data<'static>), rbm::Error> {
        let model = self.model.load()?;
        let data = model.open(&self.data, self.dialect.over(options))?;
        self.model.compute.tell(&data.notes);
        Ok((model, data))
    }

    pub fn paths(&self) -> [&PathBuf; 2] {
        [&self.model.model, &self.data]
    }
}

#[derive(Args)]
pub struct Destination {
    /// Where to write; the extension picks the format [default: text on standard output]
    #[arg(short, long, value_name = "FILE", conflicts_with = "json")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Cleaning {
    /// Gibbs steps to run first, which clean up noisy rows
    #[arg(long, value_name = "K", default_value_t = 0)]
    steps: usize,
    /// The seed of those steps
    #[arg(long, value_name = "N", requires = "steps", default_value_t = 0)]
    seed: u64,
}

impl Cleaning {
    pub fn gibbs(&self) -> Gibbs {
        Gibbs { steps: self.steps, seed: self.seed }
    }
}

#[derive(Args)]
pub struct Drawing {
    #[command(flatten)]
    pub model: ModelFile,
    /// The number of samples
    #[arg(short = 'n', long, value_name = "N", default_value_t = 100)]
    pub count: usize,
    /// Draw from this class only
    #[arg(long, value_name = "NAME")]
    class: Option<String>,
    /// Hold a column at a value, or within a range such as age=30..40; this may be repeated
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = assignment)]
    given: Vec<(String, String)>,
    /// Hold these positions of an alignment at the reference's letters, such as 70,130-132
    #[arg(long, value_name = "POSITIONS", value_delimiter = ',')]
    keep: Vec<String>,
    /// Divide the energy by this: below 1, samples are likelier and less varied
    #[arg(long, value_name = "T")]
    temperature: Option<f32>,
    /// The Gibbs steps behind each sample [default: as many as trial runs show to be needed]
    #[arg(long, value_name = "K")]
    steps: Option<usize>,
    /// The seed of the random numbers
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(column, value)| (column.trim().into(), value.trim().into())).ok_or("it needs an `=`")
}

impl Drawing {
    pub fn with_options<R>(&self, job: impl FnOnce(SampleOptions) -> R) -> R {
        let kept = self.keep.iter().map(|positions| (&**positions, ""));
        let given: Vec<_> = self.given.iter().map(|(column, value)| (&**column, &**value)).chain(kept).collect();
        job(SampleOptions {
            class: self.class.as_deref(),
            given: &given,
            temperature: self.temperature,
            steps: self.steps,
            means: false,
            seed: self.seed,
        })
    }
}
