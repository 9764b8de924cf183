use rbm_core::Cpu;

/// The tuned CPU backend.
#[derive(Debug)]
pub struct Simd {
    pub(crate) cpu: Cpu,
}

impl Simd {
    /// A backend on these threads and vector instructions.
    pub fn new(cpu: Cpu) -> Self {
        Self { cpu: cpu.with_repeatable_results() }
    }
}
