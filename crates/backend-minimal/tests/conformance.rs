//! The conformance suite.

rbm_core::conformance_tests!([backend_minimal::Minimal]);
