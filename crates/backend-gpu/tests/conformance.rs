//! The conformance suite, on the device that the backend opens.

use std::sync::LazyLock;

use backend_gpu::Gpu;
use rbm_core::Cpu;

/// The tests share one device, so that each kernel is compiled once.
static GPU: LazyLock<Gpu> = LazyLock::new(|| Gpu::open(Cpu::new(1)).unwrap());

rbm_core::conformance_tests!([GPU.clone()]);
