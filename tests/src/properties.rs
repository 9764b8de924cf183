//! Seeded property tests of the readers, the writers and the model file.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use rbm::{Data, Format, Model, ReadOptions, Settings, Table};

use crate::fixtures::{fit, parse, parse_for};
use crate::readers::{gzip, idx, input, npy};
use crate::sparse::scipy;

const WORDS: [&str; 9] =
    ["red", "dark blue", "a,b", "semi;colon", "say \"hi\"", "=SUM(A1)", "two\nlines", "naïve", "'-"];

fn config() -> ProptestConfig {
    ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// A named column of numbers with gaps, one of words, and one of whole numbers. Each row comes twice, so none is an ID.
fn tables() -> impl Strategy<Value = Table<'static>> {
    let number = prop_oneof![4 => prop::num::f32::NORMAL, 4 => (-9999..9999).prop_map(|cents| cents as f32 / 100.0), 1 => Just(f32::NAN)];
    vec((number, 0..WORDS.len(), any::<i16>()), 1..20).prop_map(|rows| {
        let rows =
            [(0.5, 0, 1)].into_iter().chain(rows).flat_map(|(a, b, c)| [a, b as f32, f32::from(c)]).collect::<Vec<_>>();
        let mut table = Table::from_floats(rows.repeat(2), 3).unwrap().with_words(1, WORDS.map(String::from).to_vec());
        table.names = Some(["x", "a word", "+n"].map(String::from).into());
        table
    })
}

fn written(table: &Table, format: Format) -> Vec<u8> {
    let mut bytes = Vec::new();
    table.write(format, &mut bytes).unwrap();
    bytes
}

fn damaged(mut bytes: Vec<u8>, edits: &[(Index, u8)], cut: Option<Index>) -> Vec<u8> {
    edits.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
    bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
    bytes
}

fn sample_files() -> Vec<Vec<u8>> {
    let csv = b",a,b,label\n0,1.5,\"x\",u\n1,NA,y,v\n2,-2,x,u\n";
    let sparse = scipy("csr", [3, 4], [2., 1.5, -3., 4.], [("indices", &[3, 0, 1, 3]), ("indptr", &[0, 2, 2, 4])]);
    let texts = [&csv[..], b"1 1:2 5:0.5\n-1 2:1 # c\n", b">a\nAC-\n>b\nA?D\n"].map(Vec::from);
    [idx(0x0b, &[2, 1, 2], &[1; 8]), npy("<f4", "True", "(2, 2)", &[63; 16]), gzip(csv), sparse]
        .into_iter()
        .chain(texts)
        .chain(["trees.arff", "trees.arff.bz2", "trees.arff.xz", "trees.arff.zst"].map(input))
        .collect()
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_written_text_table_reads_back(table in tables(), dialect in select(vec![(b',', '.'), (b';', ','), (b'\t', '.'), (b',', ',')])) {
        let bytes = written(&table, Format::Delimited { separator: dialect.0, decimal: dialect.1 });
        prop_assert_eq!(parse(bytes).unwrap().features, table);
    }

    #[test]
    fn written_numbers_read_back(values in vec(prop_oneof![Just(0.0), prop::num::f32::NORMAL], 0..40), columns in 1..5_usize) {
        let values: Vec<f32> = vec![1.0; columns].into_iter().chain(values).collect();
        let table = Table::from_floats(&values[..values.len() / columns * columns], columns).unwrap();
        prop_assert_eq!(&parse(written(&table, Format::Npy)).unwrap().features, &table);
        let sparse = parse(written(&table, Format::Svmlight { first_index: 0 })).unwrap().features;
        // With no label either, a row of zeros is a blank line.
        let filled: Vec<usize> = (0..table.rows()).filter(|&row| table.row(row).iter().any(|&value| value != 0.0)).collect();
        prop_assert_eq!(sparse, table.select(&filled));
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_in_one_line(file in select(sample_files()), edits in vec(any::<(Index, u8)>(), 0..4), cut: Option<Index>) {
        let read = Data::parse(damaged(file, &edits, cut), &ReadOptions::default()).map_err(rbm::Error::from);
        match read.and_then(|data| Ok((Model::schema_for(&data, &Settings::default())?, data))) {
            Ok((schema, data)) => prop_assert_eq!(schema.encode(&data.features).unwrap().dataset().rows, data.features.rows()),
            Err(error) => prop_assert!(!error.to_string().contains('\n')),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, ..config() })]

    #[test]
    fn a_model_file_reads_back_and_damage_never_changes_its_weights(seed in 0..1000, edits in vec(any::<(Index, u8)>(), 1..3), cut: Option<Index>) {
        let text = "x,kind,label\n1.5,a,u\n2,b,v\n,c,u\n7,a,v\n";
        let model = fit(&parse(text).unwrap(), &format!("hidden = 3; epochs = 2; seed = {seed}")).unwrap();
        let bytes = model.to_bytes();
        let features = parse_for(&model, text).unwrap().features;
        let loaded = Model::from_bytes(&bytes).unwrap();
        prop_assert!(loaded.to_bytes() == bytes && loaded.free_energies(&features).unwrap() == model.free_energies(&features).unwrap());
        if let Ok(survivor) = Model::from_bytes(&damaged(bytes, &edits, cut)) {
            prop_assert_eq!(survivor.parameters(), model.parameters());
        }
    }
}
