//! Signals that ask the command to end. It ends at once, with no temporary file left, unless a job has deferred that.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "windows.rs")]
mod system;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rbm::OutputFile;

use system::Signal;

/// `timeout` and job schedulers may send one request as several signals, within this time.
const SAME_REQUEST_WITHIN: Duration = Duration::from_secs(1);

enum State {
    EndAtOnce,
    Deferred(Box<dyn FnOnce(&str) + Send>),
    Interrupted(Signal, Instant),
}

static STATE: Mutex<State> = Mutex::new(State::EndAtOnce);

fn state() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts to handle signals. A repeated one overrides [`defer`], except on a rank of an MPI job: a launcher passes on
/// a signal that its ranks may have had already, and kills them itself when it has waited long enough.
pub fn listen(is_rank: bool) {
    let listening = system::listen(move |signal| {
        let mut state = state();
        match std::mem::replace(&mut *state, State::Interrupted(signal, Instant::now())) {
            State::Deferred(wind_down) if signal.can_wait() => {
                drop(state);
                wind_down(signal.name());
            }
            State::Interrupted(first, time)
                if signal.can_wait() && (is_rank || time.elapsed() < SAME_REQUEST_WITHIN) =>
            {
                *state = State::Interrupted(first, time);
            }
            _ => end(signal),
        }
    });
    if let Err(cause) = listening {
        crate::printing::note(format_args!("Ctrl-C will write no checkpoint and remove no temporary file: {cause}"));
    }
}

/// From now on, the first signal does not end the command: another thread calls `wind_down` with its name.
/// If a deferred signal has come already, this thread does.
pub fn defer(wind_down: impl FnOnce(&str) + Send + 'static) {
    let mut state = state();
    if let State::Interrupted(signal, _) = *state {
        drop(state);
        wind_down(signal.name());
    } else {
        *state = State::Deferred(Box::new(wind_down));
    }
}

/// Undoes [`defer`]. If a signal has come meanwhile, it ends the command now.
pub fn stop_deferring() {
    let mut state = state();
    if let State::Interrupted(signal, _) = std::mem::replace(&mut *state, State::EndAtOnce) {
        end(signal);
    }
}

/// Whether a deferred signal has come.
pub fn interrupted() -> bool {
    matches!(*state(), State::Interrupted(..))
}

fn end(signal: Signal) -> ! {
    OutputFile::abandon_all();
    signal.end_process()
}
