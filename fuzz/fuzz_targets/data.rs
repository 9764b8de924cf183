//! Any bytes are refused, or go through the schema and back out. The part after a form feed is a second
//! file, read for the first one's model.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::Corpus;
use rbm::{Data, Format, Model, ReadOptions, Settings};
use rbm_data::Decoding;

/// What every input must start with: the contents of any file that `MAGIC` names. Without it, most inputs soon drift to
/// the reader of plain text.
static MAGIC: LazyLock<Vec<u8>> =
    LazyLock::new(|| std::env::var_os("MAGIC").map_or(Vec::new(), |path| std::fs::read(path).unwrap()));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| -> Corpus {
    if !bytes.starts_with(&MAGIC) {
        return Corpus::Reject;
    }
    read_and_write(bytes);
    Corpus::Keep
});

fn read_and_write(bytes: &[u8]) {
    let (first, second) = bytes.split_at(bytes.iter().position(|&byte| byte == 0x0c).unwrap_or(bytes.len()));
    // The length chooses the options, so that every byte stays a part of a file.
    let options = ReadOptions {
        missing: Vec::from_iter(
            bytes.len().is_multiple_of(3).then(|| ["-999".into(), "x".into()]).into_iter().flatten(),
        ),
        encoding: bytes.len().is_multiple_of(5).then(|| "windows-1252".into()),
        keep_source: true,
        ..ReadOptions::default()
    };
    let read = |bytes: &[u8], schema| Data::parse(bytes.to_vec(), &ReadOptions { schema, ..options.clone() });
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
        let filled = data.refilled(schema.fill(&data.features, &encoded, Decoding::Guess, states), data.labels.clone());
        for format in [data.origin.format.unwrap_or(Format::CSV), Format::CSV, Format::Json, Format::Npy] {
            let written = filled.write_filled(format, &mut std::io::sink());
            // An array cannot hold every cell, nor an encoding every letter.
            assert!(written.is_ok() || format == Format::Npy || options.encoding.is_some(), "{written:?}");
        }
    }
}
