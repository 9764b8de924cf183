use std::ops::ControlFlow;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use rbm::{Epoch, Observer, Plan, Stop};

use crate::printing::{note, percent};
use crate::signals;

/// The least time between two lines, so that short epochs do not get one each.
const LINE_INTERVAL: Duration = Duration::from_millis(250);

/// How often the bar of a job other than training moves. A job that is quicker than this has none.
const TICK: Duration = Duration::from_millis(200);
/// The length of the bar of a job other than training.
const POSITIONS: u64 = 1_000_000;

/// A bar on standard error, which is hidden unless that is a terminal.
fn bar(length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {elapsed} gone, {eta} left");
    ProgressBar::new(length).with_style(style.expect("a valid template"))
}

/// Runs one call that applies a model, under a bar with the time left. The job may finish the bar early.
pub fn follow<R>(quiet: bool, job: impl FnOnce(&ProgressBar) -> R) -> R {
    let bar = if quiet { ProgressBar::hidden() } else { bar(POSITIONS) };
    if bar.is_hidden() {
        return job(&bar);
    }
    let stop = Stop::default();
    let (running, ended) = channel::<()>();
    std::thread::scope(|scope| {
        let bar = &bar;
        let stop = &stop;
        scope.spawn(move || {
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) && !bar.is_finished() {
                bar.set_position((stop.progress() * POSITIONS as f64) as u64);
            }
            bar.finish_and_clear();
        });
        let _running = running;
        stop.run(|| job(bar))
    })
}

/// Shows training on standard error: a line for each epoch, and a bar if that is a terminal.
pub struct Progress {
    bar: ProgressBar,
    quiet: bool,
    /// The handle through which a signal stops the run.
    stop: Stop,
    epochs: usize,
    /// What the figure of the training rows is called.
    figure: &'static str,
    last_line: Option<Instant>,
}

impl Progress {
    pub fn new(quiet: bool, stop: Stop) -> Self {
        Self { quiet, stop, bar: ProgressBar::hidden(), epochs: 0, figure: "", last_line: None }
    }

    /// Starts a bar of so many updates. From here on, a signal stops the run at a checkpoint.
    fn begin(&mut self, updates: u64) {
        let stop = self.stop.clone();
        if self.quiet {
            return signals::defer(move |_| stop.request());
        }
        self.bar.finish_and_clear();
        self.bar = bar(updates);
        let bar = self.bar.clone();
        signals::defer(move |signal| {
            bar.suspend(|| note(format_args!("received {signal}: stopping at a checkpoint")));
            stop.request();
        });
    }
}

impl Observer for Progress {
    fn note(&mut self, line: &str) {
        if !self.quiet {
            self.bar.suspend(|| note(line));
        }
    }

    fn start_trial(&mut self, updates: u64) {
        self.begin(updates);
        self.note("a trial on held-out rows comes first");
    }

    fn start(&mut self, plan: &Plan) {
        self.begin(plan.updates());
        self.epochs = plan.settings().epochs.unwrap_or(0);
        self.figure = if plan.settings().is_fine_tuning() { "loss" } else { "free energy" };
        let mut settings = plan.settings().clone();
        // Each layer has had its own size and type since it was pre-trained.
        if settings.is_fine_tuning() {
            (settings.hidden, settings.hidden_units) = (None, None);
        }
        let recipe = settings.to_toml().replace(" = ", " ").replace('"', "");
        self.note(&format!("settings: {}", recipe.lines().collect::<Vec<_>>().join(", ")));
    }

    fn progress(&mut self, updates: u64) -> ControlFlow<()> {
        self.bar.set_position(updates);
        ControlFlow::Continue(())
    }

    fn epoch(&mut self, epoch: &Epoch) -> ControlFlow<()> {
        if !self.quiet
            && (epoch.epoch == self.epochs || self.last_line.is_none_or(|last| last.elapsed() >= LINE_INTERVAL))
        {
            let figures = [
                Some(format!("epoch {:>width$}/{}", epoch.epoch, self.epochs, width = self.epochs.to_string().len())),
                epoch.seconds.map(|seconds| format!("{seconds:.2} s")),
                epoch.reconstruction_error.map(|error| format!("reconstruction {error:.2}")),
                Some(format!("{} {:.2}", self.figure, epoch.free_energy)),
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
