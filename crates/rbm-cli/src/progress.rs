use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use rbm::{Epoch, Observer, Plan};

use crate::output::{note, percent};

/// Short epochs get one line in this time, not one each.
const LINE_INTERVAL: Duration = Duration::from_millis(250);

/// `timeout` and job schedulers may send one request as several signals, within this time.
const ECHO: Duration = Duration::from_secs(1);

static INTERRUPTED: OnceLock<Instant> = OnceLock::new();

/// Whether Ctrl-C or SIGTERM came during training.
pub fn interrupted() -> bool {
    INTERRUPTED.get().is_some()
}

/// Shows training on standard error: a line for each epoch, and a bar if that is a terminal.
pub struct Progress {
    bar: ProgressBar,
    quiet: bool,
    epochs: usize,
    last_line: Option<Instant>,
}

impl Progress {
    pub fn new(quiet: bool) -> Self {
        Self { quiet, bar: ProgressBar::hidden(), epochs: 0, last_line: None }
    }
}

impl Observer for Progress {
    fn note(&mut self, line: &str) {
        if !self.quiet {
            note(line);
        }
    }

    fn start(&mut self, plan: &Plan) {
        // The first signal asks for a checkpoint, and a later one does not wait for it.
        let handler = ctrlc::set_handler(|| {
            if INTERRUPTED.get_or_init(Instant::now).elapsed() > ECHO {
                std::process::exit(130);
            }
        });
        if let Err(cause) = handler {
            note(format_args!("Ctrl-C will not write a checkpoint: {cause}"));
        }
        if self.quiet {
            return;
        }
        let recipe = plan.settings().to_toml().replace(" = ", " ").replace('"', "");
        note(format_args!("settings: {}", recipe.lines().collect::<Vec<_>>().join(", ")));
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {elapsed} gone, {eta} left")
            .expect("a valid template");
        (self.bar, self.epochs) =
            (ProgressBar::new(plan.updates()).with_style(style), plan.settings().epochs.unwrap_or(0));
    }

    fn progress(&mut self, updates: u64) -> ControlFlow<()> {
        self.bar.set_position(updates);
        if interrupted() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn epoch(&mut self, epoch: &Epoch) -> ControlFlow<()> {
        if !self.quiet
            && (epoch.epoch == self.epochs || self.last_line.is_none_or(|last| last.elapsed() >= LINE_INTERVAL))
        {
            let figures = [
                Some(format!("epoch {:>width$}/{}", epoch.epoch, self.epochs, width = self.epochs.to_string().len())),
                epoch.seconds.map(|seconds| format!("{seconds:.2} s")),
                epoch.reconstruction_error.map(|error| format!("reconstruction {error:.2}")),
                Some(format!("free energy {:.2}", epoch.free_energy)),
                epoch.free_energy_gap.map(|gap| format!("gap {gap:+.2}")),
                epoch.validation_error.map(|error| format!("validation error {}", percent(error))),
                epoch.averaged_validation_error.map(|error| format!("averaged {}", percent(error))),
            ];
            self.bar.suspend(|| note(figures.into_iter().flatten().collect::<Vec<_>>().join("  ")));
            self.last_line = Some(Instant::now());
        }
        ControlFlow::Continue(())
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
