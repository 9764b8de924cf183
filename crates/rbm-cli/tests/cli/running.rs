//! A command that is still running, to send signals to.

use std::ffi::c_int;
use std::io::{BufRead, BufReader, Lines};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, Command, ExitStatus, Stdio};
use std::time::Duration;

pub const ENDING_SIGNALS: [c_int; 8] = [
    libc::SIGINT,
    libc::SIGTERM,
    libc::SIGHUP,
    libc::SIGQUIT,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGXCPU,
];

/// Longer than the time within which two signals count as one.
pub const PAST_THE_ECHO: Duration = Duration::from_millis(1200);

/// It is killed when dropped, so that a failed test leaves nothing running.
pub struct Running {
    child: Child,
    messages: Lines<BufReader<ChildStderr>>,
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        // A test runner in the background, or under `nohup`, would hand down ignored signals.
        let reset = || {
            for signal in ENDING_SIGNALS {
                #[expect(unsafe_code, reason = "std cannot reset a signal; this installs no handler")]
                unsafe {
                    libc::signal(signal, libc::SIG_DFL);
                }
            }
            Ok(())
        };
        #[expect(unsafe_code, reason = "`signal` may be called between fork and exec")]
        unsafe {
            command.pre_exec(reset);
        }
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let messages = BufReader::new(child.stderr.take().unwrap()).lines();
        Self { child, messages }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Reads standard error up to a line that begins with `start`, and returns that line.
    #[track_caller]
    pub fn wait_for(&mut self, start: &str) -> String {
        let line = self.messages.by_ref().map(Result::unwrap).find(|line| line.starts_with(start));
        line.unwrap_or_else(|| panic!("no line begins with `{start}`"))
    }

    pub fn signal(&self, signal: c_int) {
        let kill = Command::new("sh").arg("-c").arg(format!("kill -{signal} {}", self.id())).status();
        assert!(kill.unwrap().success());
    }

    /// How it ended, and the rest of standard error.
    pub fn finish(mut self) -> (ExitStatus, String) {
        let rest: Vec<_> = self.messages.by_ref().map(Result::unwrap).collect();
        (self.child.wait().unwrap(), rest.join("\n"))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
