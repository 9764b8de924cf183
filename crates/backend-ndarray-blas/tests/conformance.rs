//! The conformance suite, on one thread and on several.

use backend_ndarray_blas::NdarrayBlas;
use rbm_core::Cpu;

rbm_core::conformance_tests!([1, 3].map(Cpu::new).map(NdarrayBlas::new));
