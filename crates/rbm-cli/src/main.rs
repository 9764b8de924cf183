//! The `rbm` command: arguments and printing only.

mod apply;
mod arguments;
mod describe;
mod output;
mod plot;
mod progress;
mod reading;
mod train;

use std::io;
use std::process::ExitCode;

use clap::Parser;
use clap::error::ErrorKind;
use rbm::Question;

use arguments::Command;

fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Train(arguments) => train::train(*arguments),
        Command::Predict(arguments) if arguments.probabilities => {
            apply::answer(&arguments.rows, Question::Probabilities)
        }
        Command::Predict(arguments) => apply::answer(&arguments.rows, Question::Class),
        Command::Evaluate(arguments) => describe::evaluate(&arguments),
        Command::Transform(arguments) => {
            apply::answer(&arguments.rows, Question::Transform(arguments.cleaning.gibbs()))
        }
        Command::Reconstruct(arguments) => {
            apply::answer(&arguments.rows, Question::Reconstruct(arguments.cleaning.gibbs()))
        }
        Command::Score(arguments) => apply::answer(&arguments, Question::FreeEnergy),
        Command::Impute(arguments) => apply::impute(&arguments),
        Command::Sample(arguments) => apply::sample(&arguments),
        Command::Plot(plot) => plot::plot(&plot),
        Command::Import(arguments) => train::import(&arguments),
        Command::Info(arguments) => describe::info(&arguments),
        Command::Backends(format) => describe::backends(&format),
    }
}

fn fail(message: &str, code: u8) -> ExitCode {
    output::note(format_args!("error: {}", message.split_whitespace().collect::<Vec<_>>().join(" ")));
    ExitCode::from(code)
}

fn main() -> ExitCode {
    #[cfg(feature = "candle")]
    if std::env::var_os("RAYON_NUM_THREADS").is_none() {
        let cores = rbm::Cpu::default().threads().to_string();
        #[expect(unsafe_code, reason = "candle is slow without it, and no other thread exists yet")]
        unsafe {
            std::env::set_var("RAYON_NUM_THREADS", cores);
        }
    }
    let command = match Command::try_parse() {
        Ok(command) => command,
        Err(error) if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            error.exit()
        }
        Err(error) => {
            let text = error.to_string();
            let cause: Vec<_> = text
                .split("\n\n")
                .take_while(|part| !part.starts_with("Usage") && !part.starts_with("For more"))
                .collect();
            return fail(cause.join("; ").trim_start_matches("error: "), 2);
        }
    };
    match run(command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => fail(&format!("{error:#}"), if progress::interrupted() { 130 } else { 1 }),
    }
}
