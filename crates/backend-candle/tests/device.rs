//! The conformance suite for the device path: on candle's CPU device, and with the feature `cuda` on a GPU too.

use backend_candle::Tensors;

fn backends() -> Vec<Tensors> {
    vec![
        Tensors::on_cpu(),
        #[cfg(feature = "cuda")]
        Tensors::on_gpu().unwrap(),
    ]
}

rbm_core::conformance_tests!(backends());
