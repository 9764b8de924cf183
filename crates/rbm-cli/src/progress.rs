use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use rbm::{Epoch, Observer, Plan};

use crate::output::{note, percent};
use crate::signals;

/// Short epochs get one line in this time, not one each.
const LINE_INTERVAL: Duration = Duration::from_millis(250);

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
        if self.quiet {
            return signals::defer(|_| ());
        }
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {elapsed} gone, {eta} left")
            .expect("a valid template");
        self.bar = ProgressBar::new(plan.updates()).with_style(style);
        self.epochs = plan.settings().epochs.unwrap_or(0);
        let bar = self.bar.clone();
        signals::defer(move |signal| bar.suspend(|| note(format_args!("received {signal}: stopping at a checkpoint"))));
        let recipe = plan.settings().to_toml().replace(" = ", " ").replace('"', "");
        note(format_args!("settings: {}", recipe.lines().collect::<Vec<_>>().join(", ")));
    }

    fn progress(&mut self, updates: u64) -> ControlFlow<()> {
        self.bar.set_position(updates);
        if signals::interrupted() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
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
