//! The conformance suite for the device path: on candle's CPU device, and with the feature `cuda` on a GPU too.

use backend_candle::Tensors;
use rbm_core::{Backend, BackendExt, Combine};

fn backends() -> Vec<Tensors> {
    vec![
        Tensors::on_cpu(),
        #[cfg(feature = "cuda")]
        Tensors::on_gpu().unwrap(),
    ]
}

rbm_core::conformance_tests!(backends());

#[test]
fn after_a_failure_the_status_says_so_and_matrices_read_as_zeros() {
    for backend in backends() {
        let mut row = backend.upload_row(&[1.0, 2.0]);
        assert_eq!(backend.status(), Ok(()));
        // candle reports shapes that do not fit as it reports a lack of memory.
        backend.combine(&mut row, Combine::Add(1.0), &backend.zeros(1, 3));
        let message = backend.status().unwrap_err().to_string();
        assert!(message.starts_with("the GPU failed: ") && !message.contains('\n'), "{message}");
        backend.sigmoid(&mut row);
        assert_eq!(backend.download(&row), [0.0; 2]);
        assert_eq!(backend.download(&backend.upload_row(&[1.0])), [0.0]);
    }
}
