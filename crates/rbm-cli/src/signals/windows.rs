use std::io;

/// Ctrl-C or Ctrl-Break.
#[derive(Clone, Copy)]
pub struct Signal;

impl Signal {
    pub fn name(self) -> &'static str {
        "Ctrl-C"
    }

    pub fn can_wait(self) -> bool {
        true
    }

    pub fn end_process(self) -> ! {
        std::process::exit(130)
    }
}

/// Calls `handle` on a thread of its own for each signal.
pub fn listen(mut handle: impl FnMut(Signal) + Send + 'static) -> io::Result<()> {
    ctrlc::set_handler(move || handle(Signal)).map_err(io::Error::other)
}
