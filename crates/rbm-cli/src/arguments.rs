use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use rbm::{Data, Engine, Gibbs, LikelihoodOptions, Model, ReadOptions, SampleOptions, Settings, VisibleUnits};

use crate::output::note;
use crate::reading::{ColumnChoices, Dialect, LabelSource};

/// Fast Restricted Boltzmann Machines: generative, discriminative and hybrid
#[derive(Parser)]
#[command(name = "rbm", version)]
pub enum Command {
    /// Train a model and save it
    #[command(allow_negative_numbers = true, after_help = "Example: rbm train datasets/mnist -o mnist.safetensors")]
    Train(Box<Train>),
    /// Give each row's most probable class
    #[command(after_help = "Example: rbm predict mnist.safetensors datasets/mnist --probabilities")]
    Predict(Predict),
    /// Measure a model on data: its error, confusion matrix and likelihood
    #[command(after_help = "Example: rbm evaluate mnist.safetensors datasets/mnist")]
    Evaluate(Evaluate),
    /// Give each row's hidden probabilities, as features
    #[command(after_help = "Example: rbm transform mnist.safetensors datasets/mnist -o features.npy")]
    Transform(Pass),
    /// Pass each row up to the hidden layer and down again
    #[command(after_help = "Example: rbm reconstruct mnist.safetensors datasets/mnist --steps 5 -o cleaned.npy")]
    Reconstruct(Pass),
    /// Give each row's free energy: the higher, the more unusual
    #[command(after_help = "Example: rbm score mnist.safetensors datasets/mnist -o scores.csv")]
    Score(Rows),
    /// Fill the missing cells, and leave all others as they are
    #[command(after_help = "Example: rbm impute penguins.safetensors datasets/penguins/penguins.csv -o filled.csv")]
    Impute(Impute),
    /// Draw new rows from a model
    #[command(
        allow_negative_numbers = true,
        after_help = "Example: rbm sample mnist.safetensors -n 36 --class 7 -o sevens.png"
    )]
    Sample(Sample),
    /// Draw a picture of a model
    #[command(subcommand, after_help = "Example: rbm plot filters mnist.safetensors -o filters.png")]
    Plot(Plot),
    /// Make a model from weights that were trained elsewhere
    #[command(
        after_help = "Example: rbm import --weights W.npy --visible-bias b.npy --hidden-bias c.npy -o model.safetensors"
    )]
    Import(Import),
    /// Describe a model
    #[command(after_help = "Example: rbm info mnist.safetensors")]
    Info(Info),
    /// List the backends
    #[command(after_help = "Example: rbm backends")]
    Backends(Format),
}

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
    pub threads: Option<usize>,
    /// Print no progress or notes
    #[arg(short, long)]
    pub quiet: bool,
}

impl Compute {
    pub fn tell(&self, notes: &[String]) {
        notes.iter().filter(|_| !self.quiet).for_each(note);
    }

    pub fn engine(&self) -> Result<Engine, rbm::Error> {
        Engine::new(self.backend.as_deref(), self.threads.unwrap_or(0))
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
        Ok(Model::load(&self.model)?.on(&self.compute.engine()?))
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
pub struct Train {
    /// A data file, `-` for standard input, or a folder in MNIST's layout
    pub data: PathBuf,
    /// Where to save the model [default: a new file named after the data]
    #[arg(short, long, value_name = "MODEL")]
    pub output: Option<PathBuf>,
    /// Settings from a TOML file; flags override them
    #[arg(long, value_name = "FILE")]
    pub recipe: Option<PathBuf>,
    #[command(flatten)]
    pub labels: LabelSource,
    /// Ignore the labels, and model the features alone
    #[arg(long, conflicts_with_all = ["labels_file", "label"])]
    pub no_labels: bool,
    /// Go on from the checkpoint beside the model, with the same data and settings
    #[arg(long)]
    pub resume: bool,
    /// Also write a page with the curves, filters, samples and confusion matrix
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
    #[command(flatten)]
    pub compute: Compute,
    #[command(flatten)]
    pub format: Format,
    #[command(flatten)]
    pub settings: Settings,
    #[command(flatten)]
    pub columns: ColumnChoices,
    #[command(flatten)]
    pub dialect: Dialect,
    /// Rows to validate on: a share or a number of the training rows, or a file
    #[arg(long, value_name = "FRACTION|COUNT|FILE", help_heading = "Validation")]
    pub validation: Option<String>,
    /// The labels of a validation file
    #[arg(long, value_name = "FILE", requires = "validation", help_heading = "Validation")]
    pub validation_labels: Option<PathBuf>,
    /// Start from this model's parameters
    #[arg(long, value_name = "MODEL", help_heading = "Start")]
    pub init: Option<PathBuf>,
}

#[derive(Args)]
pub struct Rows {
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten)]
    pub destination: Destination,
}

#[derive(Args)]
pub struct Predict {
    #[command(flatten)]
    pub rows: Rows,
    /// Give the probability of every class
    #[arg(long)]
    pub probabilities: bool,
}

#[derive(Args)]
pub struct Impute {
    #[command(flatten)]
    pub rows: Rows,
    /// Give one random draw for each cell, instead of the best guess
    #[arg(long)]
    pub draw: bool,
    /// The seed of the random numbers
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

#[derive(Args)]
pub struct Evaluate {
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten)]
    pub labels: LabelSource,
    #[command(flatten)]
    pub format: Format,
    #[command(flatten)]
    pub likelihood: Measuring,
}

#[derive(Args)]
#[command(next_help_heading = "Likelihood")]
pub struct Measuring {
    /// Also measure the log-likelihood: exactly for a small model, and by annealing (AIS) otherwise
    #[arg(long)]
    likelihood: bool,
    /// Anneal even if the exact sum is possible
    #[arg(long, requires = "likelihood")]
    anneal: bool,
    /// The number of annealing runs
    #[arg(long, value_name = "N", requires = "likelihood", default_value_t = LikelihoodOptions::default().runs)]
    runs: usize,
    /// The number of temperatures in each run
    #[arg(long, value_name = "K", requires = "likelihood", default_value_t = LikelihoodOptions::default().steps)]
    steps: usize,
    /// Draw 0 or 1 for each grey value on a binary unit
    #[arg(long, requires = "likelihood")]
    binarize: bool,
    /// The seed of the random numbers
    #[arg(long, value_name = "N", requires = "likelihood", default_value_t = 0)]
    seed: u64,
}

impl Measuring {
    pub fn options(&self) -> Option<LikelihoodOptions> {
        let &Self { likelihood, anneal, runs, steps, binarize, seed } = self;
        likelihood.then_some(LikelihoodOptions { always_anneal: anneal, runs, steps, binarize, seed })
    }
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
pub struct Pass {
    #[command(flatten)]
    pub rows: Rows,
    #[command(flatten)]
    pub cleaning: Cleaning,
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
    /// Hold a column at a value; this may be repeated
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = assignment)]
    given: Vec<(String, String)>,
    /// The Gibbs steps behind each sample [default: 1000 to 4000, or a few if the model was trained with cd]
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
        let given: Vec<_> = self.given.iter().map(|(column, value)| (&**column, &**value)).collect();
        job(SampleOptions {
            class: self.class.as_deref(),
            given: &given,
            steps: self.steps,
            means: false,
            seed: self.seed,
        })
    }
}

#[derive(Args)]
pub struct Sample {
    #[command(flatten)]
    pub drawing: Drawing,
    #[command(flatten)]
    pub destination: Destination,
}

#[derive(Args)]
pub struct PictureFile {
    /// Where to write the picture [default: a new PNG file named after it]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

/// A model that is only looked at, and so needs no backend.
#[derive(Args)]
pub struct ModelAtRest {
    /// A model file
    pub model: PathBuf,
    /// Print no notes
    #[arg(short, long)]
    pub quiet: bool,
}

#[derive(Subcommand)]
pub enum Plot {
    /// The weights of the strongest hidden units: red is positive, blue negative
    #[command(after_help = "Example: rbm plot filters mnist.safetensors -n 36")]
    Filters {
        #[command(flatten)]
        model: ModelAtRest,
        /// The number of units
        #[arg(short = 'n', long, value_name = "N", default_value_t = 100)]
        count: usize,
        #[command(flatten)]
        file: PictureFile,
    },
    /// The first rows, each beside its reconstruction
    #[command(after_help = "Example: rbm plot reconstructions mnist.safetensors datasets/mnist")]
    Reconstructions {
        #[command(flatten)]
        inputs: Inputs,
        /// The number of rows
        #[arg(short = 'n', long, value_name = "N", default_value_t = 50)]
        count: usize,
        #[command(flatten)]
        cleaning: Cleaning,
        #[command(flatten)]
        file: PictureFile,
    },
    /// New rows from the model
    #[command(after_help = "Example: rbm plot samples mnist.safetensors --class 3")]
    Samples {
        #[command(flatten)]
        drawing: Drawing,
        #[command(flatten)]
        file: PictureFile,
    },
    /// The learning curves, as PNG or SVG
    #[command(after_help = "Example: rbm plot curves mnist.safetensors -o curves.svg")]
    Curves {
        #[command(flatten)]
        model: ModelAtRest,
        #[command(flatten)]
        file: PictureFile,
    },
}

#[derive(Args)]
pub struct Import {
    /// An array of shape [visible, hidden]
    #[arg(long, value_name = "FILE")]
    pub weights: PathBuf,
    /// An array with a value for each visible unit [default: zeros]
    #[arg(long, value_name = "FILE")]
    pub visible_bias: Option<PathBuf>,
    /// An array with a value for each hidden unit [default: zeros]
    #[arg(long, value_name = "FILE")]
    pub hidden_bias: Option<PathBuf>,
    /// The type of the visible units
    #[arg(long, default_value = "binary")]
    pub units: VisibleUnits,
    /// Where to save the model [default: a new file named after the weights]
    #[arg(short, long, value_name = "MODEL")]
    pub output: Option<PathBuf>,
    /// Print no notes
    #[arg(short, long)]
    pub quiet: bool,
}

#[derive(Args)]
pub struct Info {
    /// A model file
    pub model: PathBuf,
    #[command(flatten)]
    pub format: Format,
}
