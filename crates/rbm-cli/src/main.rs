//! The `rbm` command: arguments and printing only.

mod apply;
mod arguments;
mod check;
mod command;
mod describe;
mod import;
mod memory;
mod output;
mod plot;
mod printing;
mod progress;
mod ranks;
mod reading;
mod sequences;
mod signals;
mod train;

use std::io;
use std::mem::ManuallyDrop;
use std::process::ExitCode;

use clap::Parser;
use clap::error::ErrorKind;

use command::{Command, run};
use ranks::Ranks;

fn fail(message: &str, code: u8) -> ExitCode {
    printing::note(format_args!("error: {}", message.split_whitespace().collect::<Vec<_>>().join(" ")));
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
    // This turns off a layer of Mesa that looks for a screen, and prints errors where there is none.
    #[cfg(feature = "gpu")]
    #[expect(unsafe_code, reason = "the Vulkan loader has no other switch, and no other thread exists yet")]
    unsafe {
        std::env::set_var("NODEVICE_SELECT", "1");
    }
    // Dropping it waits for every rank, and after a failure the others may never come.
    let ranks = match Ranks::join() {
        Ok(ranks) => ManuallyDrop::new(ranks),
        Err(error) => return fail(&error.to_string(), 1),
    };
    signals::listen(ranks.workers().is_some());
    let command = match Command::try_parse() {
        Ok(command) => command,
        Err(error) if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            let is_first = ManuallyDrop::into_inner(ranks).is_first();
            return if is_first { error.exit() } else { ExitCode::SUCCESS };
        }
        Err(error) => {
            let text = error.to_string();
            let cause: Vec<_> = text
                .split("\n\n")
                .take_while(|part| !part.starts_with("Usage") && !part.starts_with("For more"))
                .collect();
            return fail(&ranks.attribute(cause.join("; ").trim_start_matches("error: ").into()), 2);
        }
    };
    let is_closed_pipe = |error: &anyhow::Error| {
        error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    };
    match run(command, &ranks) {
        Err(error) if !is_closed_pipe(&error) => {
            fail(&ranks.attribute(format!("{error:#}")), if signals::interrupted() { 130 } else { 1 })
        }
        _ => {
            let _finished = ManuallyDrop::into_inner(ranks);
            ExitCode::SUCCESS
        }
    }
}
