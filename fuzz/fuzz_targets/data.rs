//! Any bytes are refused, or go through the schema and back out. The part after a form feed is a second
//! file, read for the first one's model.
#![no_main]

use rbm::{Data, Format, Model, ReadOptions, Settings};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (first, second) = bytes.split_at(bytes.iter().position(|&byte| byte == 0x0c).unwrap_or(bytes.len()));
    let read = |bytes: &[u8], schema| {
        Data::parse(bytes.to_vec(), &ReadOptions { schema, keep_source: true, ..ReadOptions::default() })
    };
    // A sparse file may be large at no cost in bytes.
    let is_small = |data: &Data| data.features.rows() * data.features.columns() < 20_000;
    let Some(training) = read(first, None).ok().filter(is_small) else { return };
    let Ok(schema) = Model::schema_for(&training, &Settings::default()) else { return };
    for data in [Some(training), read(second.get(1..).unwrap_or(first), Some(&schema)).ok().filter(is_small)]
        .into_iter()
        .flatten()
    {
        let Ok(encoded) = schema.encode(&data.features) else { continue };
        let states = (0..data.features.rows()).map(|row| (row, vec![0.0; schema.layer().width()]));
        let filled = data.refilled(schema.fill(&data.features, &encoded, states), data.labels.clone());
        for format in [data.origin.format.unwrap_or(Format::Npy), Format::CSV, Format::Json] {
            filled.write_filled(format, &mut std::io::sink()).unwrap();
        }
    }
});
