//! The conformance suite, at every vector level of this processor and at several thread counts.

use backend_simd::Simd;
use rbm_core::Cpu;
use rbm_core::kernels::Kernels;

fn backends() -> impl Iterator<Item = Simd> {
    let levels = Kernels::available().into_iter().map(|kernels| Cpu::new(2).with_kernels(kernels));
    levels.chain([Cpu::new(1), Cpu::new(7)]).map(Simd::new)
}

rbm_core::conformance_tests!(backends());
