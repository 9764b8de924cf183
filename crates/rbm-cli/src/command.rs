//! The commands, and what runs each.

use std::io::Write;

use clap::{CommandFactory, Parser};
use clap_complete::Shell;
use rbm::Question;

use crate::apply::{self, Impute, Pass, Predict, Rows, Sample, Transform};
use crate::arguments::Format;
use crate::check::{self, Check};
use crate::describe::{self, Evaluate, Info};
use crate::import::{self, Export, Import};
use crate::plot::{self, Plot};
use crate::ranks::Ranks;
use crate::sequences::{self, ScoreContacts, ScoreMutations};
use crate::train::{self, Train};

/// Fast Restricted Boltzmann Machines: generative, discriminative and hybrid
#[derive(Parser)]
#[command(name = "rbm", version)]
pub enum Command {
    /// Train a model and save it
    #[command(allow_negative_numbers = true, mut_args = train::arrange, after_help = "Example: rbm train datasets/mnist -o mnist.safetensors")]
    Train(Box<Train>),
    /// Give each row's most probable class, or the mean of a numeric label
    #[command(after_help = "Example: rbm predict mnist.safetensors datasets/mnist --probabilities")]
    Predict(Predict),
    /// Measure a model on data: its error or RMSE, confusion matrix and likelihood
    #[command(after_help = "Example: rbm evaluate mnist.safetensors datasets/mnist")]
    Evaluate(Evaluate),
    /// Give the means of each row's hidden units, as features
    #[command(after_help = "Example: rbm transform mnist.safetensors datasets/mnist -o features.npy")]
    Transform(Transform),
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
    /// Say whether a model's samples are like the data, and no copies of it
    #[command(after_help = "Example: rbm check penguins.safetensors datasets/penguins/penguins.csv -o check.html")]
    Check(Check),
    /// Give the effects of mutations of an alignment's reference: below zero is harmful
    #[command(after_help = "Example: rbm mutations family.safetensors -o effects.csv")]
    Mutations(ScoreMutations),
    /// Give the pairs of positions that are coupled most, best first
    #[command(after_help = "Example: rbm contacts family.safetensors --apart 5")]
    Contacts(ScoreContacts),
    /// Draw a picture of a model
    #[command(subcommand, after_help = "Example: rbm plot filters mnist.safetensors -o filters.png")]
    Plot(Plot),
    /// Make a model from weights that were trained elsewhere
    #[command(
        after_help = "Example: rbm import --weights W.npy --visible-bias b.npy --hidden-bias c.npy -o model.safetensors"
    )]
    Import(Import),
    /// Write a model's weights and fields as NumPy arrays
    #[command(after_help = "Example: rbm export mnist.safetensors --spins -o spins.npz")]
    Export(Export),
    /// Describe a model
    #[command(after_help = "Example: rbm info mnist.safetensors")]
    Info(Info),
    /// List the backends
    #[command(after_help = "Example: rbm backends")]
    Backends(Format),
    /// Print a script that lets a shell complete these commands and their flags
    #[command(after_help = "Example: rbm completions bash")]
    Completions {
        /// The shell that will read the script
        shell: Shell,
    },
}

pub fn run(command: Command, ranks: &Ranks) -> anyhow::Result<()> {
    match command {
        Command::Train(arguments) => train::train(*arguments, ranks),
        // Only training is shared.
        _ if !ranks.is_first() => Ok(()),
        Command::Predict(arguments) => apply::predict(&arguments),
        Command::Evaluate(arguments) => describe::evaluate(&arguments),
        Command::Transform(arguments) => apply::transform(&arguments),
        Command::Reconstruct(arguments) => {
            apply::answer(&arguments.rows, Question::Reconstruct(arguments.cleaning.gibbs()))
        }
        Command::Score(arguments) => apply::answer(&arguments, Question::FreeEnergy),
        Command::Impute(arguments) => apply::impute(&arguments),
        Command::Sample(arguments) => apply::sample(&arguments),
        Command::Check(arguments) => check::check(&arguments),
        Command::Mutations(arguments) => sequences::mutations(&arguments),
        Command::Contacts(arguments) => sequences::contacts(&arguments),
        Command::Export(arguments) => import::export(&arguments),
        Command::Plot(plot) => plot::plot(&plot),
        Command::Import(arguments) => import::import(&arguments),
        Command::Info(arguments) => describe::info(&arguments),
        Command::Backends(format) => describe::backends(&format),
        Command::Completions { shell } => {
            // The generator would panic on a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "rbm", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
    }
}
