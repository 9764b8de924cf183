use std::time::{Duration, Instant};

use super::cpu::Cpu;
use super::pool::OnDrop;

/// About how long a slice of steps runs.
const SLICE: Duration = Duration::from_millis(100);
/// How long a trial runs at least, and how many times as long the steps between trials run.
const TRIAL: Duration = Duration::from_millis(2);
const WORK_PER_TRIAL: u32 = 40;
/// How much faster more threads must be to win. Fewer win a tie.
const MARGIN: f64 = 1.05;

/// Runs many like steps on the number of threads that is fastest for them just now.
///
/// Threads that meet every few microseconds lose to fewer when a core is busy, or far from the others,
/// and neither can be known in advance. So now and then it times half or twice as many.
#[derive(Debug)]
pub struct Pacer {
    threads: usize,
    /// More threads than cores would only wait for each other.
    most: usize,
    try_fewer: bool,
    /// Unset until a step has been timed.
    next_trial: Option<Instant>,
}

impl Pacer {
    /// Starts on all of the threads that have a core.
    pub fn new(cpu: &Cpu) -> Self {
        let most = if cpu.may_vary_threads() { cpu.threads().min(Cpu::cores()) } else { cpu.threads() };
        Self { threads: most, most, try_fewer: true, next_trial: None }
    }

    /// Runs `step` for about a tenth of a second, or until it returns false.
    pub fn run(&mut self, cpu: &Cpu, mut step: impl FnMut() -> bool + Send) {
        cpu.enter(|| {
            let end = Instant::now() + SLICE;
            let _restore = OnDrop(|| cpu.limit_threads(cpu.threads()));
            // The seconds that a step takes, unless the steps run out.
            let mut time = |threads: usize, duration: Duration| {
                cpu.limit_threads(threads);
                cpu.with_threads_awake(|| {
                    let start = Instant::now();
                    let mut count = 0;
                    while step() {
                        count += 1;
                        if start.elapsed() >= duration {
                            return Some(start.elapsed().as_secs_f64() / f64::from(count));
                        }
                    }
                    None
                })
            };
            while Instant::now() < end {
                let until =
                    if cpu.may_vary_threads() { self.next_trial.map(|trial| trial.min(end)) } else { Some(end) };
                let duration = until.map_or(TRIAL, |until| until.saturating_duration_since(Instant::now()).max(TRIAL));
                let Some(usual) = time(self.threads, duration) else { break };
                // A trial takes two steps at least, which a run of a few long ones would not win back.
                let first_trial = || Instant::now() + Duration::from_secs_f64(usual) * (WORK_PER_TRIAL / 3);
                if cpu.may_vary_threads() && Instant::now() >= *self.next_trial.get_or_insert_with(first_trial) {
                    self.try_fewer = self.threads == self.most || self.threads > 1 && !self.try_fewer;
                    let other = if self.try_fewer { self.threads.div_ceil(2) } else { self.most.min(2 * self.threads) };
                    // The first step only moves the weights between caches.
                    let Some(tried) = time(other, Duration::ZERO).and_then(|_| time(other, TRIAL)) else { break };
                    let won = tried * if self.try_fewer { 1.0 } else { MARGIN } < usual;
                    self.threads = if won { other } else { self.threads };
                    // A win may have been luck, so it is checked again soon.
                    let cost = TRIAL.max(Duration::from_secs_f64(2.0 * tried));
                    self.next_trial = Some(Instant::now() + cost * if won { 2 } else { WORK_PER_TRIAL });
                }
            }
        });
    }
}
