use std::ffi::c_int;
use std::io;

use libc::{SIG_IGN, SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::{emulate_default_handler, signal_name};

/// What terminals, users and job schedulers end a process with.
const ENDING_SIGNALS: [c_int; 8] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU];

#[derive(Clone, Copy)]
pub struct Signal(c_int);

impl Signal {
    pub fn name(self) -> &'static str {
        signal_name(self.0).unwrap_or("a signal")
    }

    /// Whether a job may finish something first. Ctrl-\ means now.
    pub fn can_wait(self) -> bool {
        self.0 != SIGQUIT
    }

    /// Dies of the signal, which is how a shell knows to leave its own loop or script.
    pub fn end_process(self) -> ! {
        // The first process of a container cannot die of its own signal.
        if std::process::id() != 1 {
            let _ = emulate_default_handler(self.0);
        }
        std::process::exit(128 + self.0)
    }
}

/// Calls `handle` on a thread of its own for each ending signal, except those that were ignored, as under `nohup`.
pub fn listen(mut handle: impl FnMut(Signal) + Send + 'static) -> io::Result<()> {
    // A write past `ulimit -f` then fails like one to a full disk.
    ignore(SIGXFSZ);
    let mut signals = Signals::new::<_, c_int>([])?;
    let registry = signals.handle();
    std::thread::Builder::new().spawn(move || signals.forever().map(Signal).for_each(&mut handle))?;
    for signal in ENDING_SIGNALS {
        // This also drops any handler of an MPI transport, which signal-hook would call before ours.
        if ignore(signal) != SIG_IGN {
            registry.add_signal(signal)?;
        }
    }
    Ok(())
}

/// Ignores a signal, and returns what was done with it before.
#[expect(unsafe_code, reason = "signal-hook cannot tell whether a signal is ignored; this installs no handler")]
fn ignore(signal: c_int) -> libc::sighandler_t {
    unsafe { libc::signal(signal, SIG_IGN) }
}
