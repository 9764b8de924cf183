//! Sparse files, and sparse training.

use std::io::{Cursor, Write};

use rbm::{Data, Gibbs, Labels, Objective, Table};
use rbm_core::Key;

use crate::fixtures::{assert_close, assert_fails, fit, parse, parse_for};
use crate::readers::{gzip, npy};

const DENSE: [f32; 12] = [1.5, 0., 0., 2., 0., 0., 0., 0., 0., -3., 0., 4.];

pub fn npz(arrays: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in arrays {
        zip.start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn integers(values: &[i32]) -> Vec<u8> {
    npy(
        "<i4",
        "False",
        &format!("({},)", values.len()),
        &values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>(),
    )
}

pub fn scipy(layout: &str, shape: [i32; 2], values: [f32; 4], indices: [(&str, &[i32]); 2]) -> Vec<u8> {
    let values = npy("<f4", "False", "(4,)", values.map(f32::to_le_bytes).as_flattened());
    let [first, second] = indices.map(|(name, values)| (name, integers(values)));
    npz(&[
        first,
        second,
        ("format", npy("|S3", "False", "()", layout.as_bytes())),
        ("shape", integers(&shape)),
        ("data", values),
    ])
}

#[test]
fn every_sparse_layout_gives_the_same_table() {
    for file in [
        scipy("csr", [3, 4], [2., 1.5, -3., 4.], [("indices", &[3, 0, 1, 3]), ("indptr", &[0, 2, 2, 4])]),
        scipy("csc", [3, 4], [1.5, -3., 2., 4.], [("indices", &[0, 2, 0, 2]), ("indptr", &[0, 1, 2, 2, 4])]),
        scipy("coo", [3, 4], [4., 2., -3., 1.5], [("row", &[2, 0, 2, 0]), ("col", &[3, 3, 1, 0])]),
        b"+1 1:1.5 4:2\n-1\n1.0 2:-3 4:4\n".to_vec(),
        gzip(b"# from zero\r\n1 qid:7 3:2 0:1.5 # first\r\n\r\n-1 \r\n1\t1:-3  3:4e0"),
    ] {
        let data = parse(&file).unwrap();
        assert_eq!(data.features, Table::from_floats(&DENSE[..], 4).unwrap());
        assert!(file.starts_with(b"PK") || data.labels == Some(Labels::new([1, -1, 1])));
    }
    assert_fails(
        parse(scipy("coo", [3, 4], [1.; 4], [("row", &[2, 0, 3, 0]), ("col", &[3, 3, 1, 0])])),
        "outside the shape",
    );
    assert_fails(
        parse(scipy("coo", [i32::MAX, 4], [1.; 4], [("row", &[0; 4]), ("col", &[0; 4])])),
        "claims 2147483647 rows",
    );
    assert_fails(parse("1 1:2\n1 3:4 x\n"), "line 2: `x` is not index:value");
    assert_fails(parse("1 99999999999:2\n"), "past the limit");
}

#[test]
fn an_archive_may_hold_features_and_labels() {
    let data = parse(npz(&[("y", integers(&[5, 1])), ("X", npy("|u1", "False", "(2, 1)", &[3, 4]))])).unwrap();
    assert_eq!((data.features.row(1), data.labels), (vec![4.0], Some(Labels::new([5, 1]))));
    assert_fails(parse(npz(&[("a", integers(&[1])), ("b", integers(&[1]))])), "it holds the arrays a, b");
}

#[test]
fn a_test_file_is_read_with_the_training_files_width_and_first_index() {
    let model = fit(&parse("a 0:1 5:1\nb 2:1 9:1\n").unwrap(), "epochs = 100").unwrap();
    let test = parse_for(&model, "b 2:1\nb 2:1 12:1").unwrap();
    assert_eq!(test.features.row(0), [0., 0., 1., 0., 0., 0., 0., 0., 0., 0.]);
    assert!(test.features.row(1) == test.features.row(0) && test.notes[0].starts_with("left out 1 values"));
    let from_dense = fit(&Table::from_floats(&DENSE[..], 4).unwrap().into(), "epochs = 1").unwrap();
    assert_fails(parse_for(&from_dense, "1 2:1"), "--first-index");
}

/// Each row has 12 words of its class's own and 8 of any; the first row is empty.
fn documents(rows: usize, columns: usize) -> Data<'static> {
    let word = move |row: usize, at: usize| {
        let chance = Key::new(1).rows_from(0).row(row).uniform(at);
        if at < 12 { (chance * 100.0) as usize * 2 + row % 2 } else { (chance * columns as f32) as usize }
    };
    let entries = (1..rows).flat_map(|row| (0..20).map(move |at| (row, word(row, at) as u32, 1.0)));
    Data::from(Table::from_entries(rows, columns, entries).unwrap())
        .with_labels(Labels::new((0..rows).map(|row| row % 2)))
        .unwrap()
}

#[test]
fn sparse_and_dense_data_train_to_the_same_metrics() {
    let sparse = documents(200, 2000);
    let dense = Data::from(Table::from_floats(sparse.features.to_floats().into_owned(), 2000).unwrap())
        .with_labels(sparse.labels.clone().unwrap())
        .unwrap();
    for objective in ["discriminative", "hybrid"] {
        let [a, b] = [&sparse, &dense].map(|data| {
            fit(data, &format!("objective = '{objective}'; hidden = 20; epochs = 3; learning-rate = 0.1")).unwrap()
        });
        assert_eq!((a.schema(), a.settings()), (b.schema(), b.settings()));
        assert_close(&a.free_energies(&sparse.features).unwrap(), &b.free_energies(&dense.features).unwrap(), 1e-3);
    }
}

#[test]
#[cfg(feature = "simd")]
fn very_sparse_data_is_never_made_dense() {
    // As floats, one pass over these rows would touch 400 GB.
    let data = documents(100_000, 1_000_000);
    let model = fit(&data, "hidden = 8; epochs = 1").unwrap();
    assert_eq!(model.settings().objective, Some(Objective::Discriminative));
    assert!(model.evaluate(&data).unwrap().classification.unwrap().error < 0.01);
}

#[test]
fn the_features_of_very_sparse_rows_vary() {
    let data = documents(1000, 20_000);
    let features = fit(&data, "labels = false; hidden = 16; epochs = 10")
        .unwrap()
        .transform(&data.features, Gibbs::default())
        .unwrap();
    let apart = |row: usize| {
        features.row(row).iter().zip(features.row(row + 1)).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
    };
    assert!(features.to_floats().iter().all(|value| value.is_finite()) && (1..100).map(apart).sum::<f32>() > 1.0);
}
