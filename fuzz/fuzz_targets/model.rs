//! Any bytes are refused, or are a model that can be used and saved.
#![no_main]

use rbm::{Format, Model, SampleOptions};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(model) = Model::from_bytes(bytes) else { return };
    assert!(Model::from_bytes(&model.to_bytes()).is_ok());
    if let Ok(samples) = model.samples(SampleOptions { steps: Some(1), ..SampleOptions::default() }) {
        samples.write(1, model.schema().origin.format.unwrap_or(Format::CSV), &mut std::io::sink()).unwrap();
    }
});
