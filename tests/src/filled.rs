//! `impute` leaves every cell that was present as it was, in every format.

use rbm::Format;
use serde_json::{Value, json};

use crate::fixtures::{assert_fails, fit, parse};
use crate::forms::imputed;
use crate::readers::{input, npy};
use crate::sparse::{integers, npz};

const TSV: Format = Format::Delimited { separator: b'\t', decimal: '.' };

fn filled(file: impl AsRef<[u8]>, format: Format) -> std::io::Result<Vec<u8>> {
    imputed(&fit(&parse(&file).unwrap(), "epochs = 1; hidden = 2").unwrap(), &file, format)
}

fn json_rows(file: impl AsRef<[u8]>) -> Value {
    serde_json::from_slice::<Value>(&filled(file, Format::Json).unwrap()).unwrap()["rows"].take()
}

fn text(file: impl AsRef<[u8]>, format: Format) -> String {
    String::from_utf8(filled(file, format).unwrap()).unwrap()
}

/// The values of an array, which must have this type of eight bytes.
#[track_caller]
fn array(file: impl AsRef<[u8]>, kind: &str) -> Vec<[u8; 8]> {
    let bytes = filled(file, Format::Npy).unwrap();
    let (header, values) = bytes.split_at(10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]])));
    assert!(String::from_utf8_lossy(header).contains(kind));
    values.as_chunks().0.to_vec()
}

#[test]
fn money_keeps_its_cents() {
    let file = String::from_utf8(input("money.csv")).unwrap();
    let numbers = |text: &str| -> Vec<Option<f64>> {
        text.lines().skip(1).flat_map(|line| line.split([',', '\t'])).map(|cell| cell.parse().ok()).collect()
    };
    let before = numbers(&file);
    let of_json = serde_json::from_value::<Vec<Vec<Option<f64>>>>(json_rows(&file)).unwrap().concat();
    let of_npy = array(&file, "<f8").into_iter().map(f64::from_le_bytes).map(Some).collect();
    for after in [of_json, of_npy, numbers(&text(&file, Format::CSV)), numbers(&text(&file, TSV))] {
        assert_eq!((after.len(), after[0]), (before.len(), Some(1000345.58)));
        for (before, after) in before.iter().zip(after) {
            assert!(before.map_or((990e3..1010e3).contains(&after.unwrap()), |before| after == Some(before)));
        }
    }
}

#[test]
fn large_integers_keep_every_digit_from_every_format() {
    const WANTED: [i64; 6] = [9_007_199_254_740_993, 16_777_217, -9_007_199_254_740_995, 3, 5, 4];
    let values = WANTED.map(i64::to_le_bytes);
    let flat = npy("<i8", "False", "(6,)", values.as_flattened());
    let sparse = npz(&[
        ("format", npy("|S3", "False", "()", b"csr")),
        ("shape", integers(&[3, 2])),
        ("indptr", integers(&[0, 2, 4, 6])),
        ("indices", integers(&[0, 1, 0, 1, 0, 1])),
        ("data", flat),
    ]);
    let files = [
        b"a,b\n9007199254740993,16777217\n-9007199254740995,3\n5,4\n".to_vec(),
        "a;b\n9.007.199.254.740.993;16777217,0\n−9007199254740995;3\n5;4\n".into(),
        b"1:9007199254740993 2:16777217\n1:-9007199254740995 2:3\n1:5 2:4\n".to_vec(),
        b"@attribute a integer\n@attribute b real\n@data\n9007199254740993,16777217\n-9007199254740995,3\n5,4\n"
            .to_vec(),
        npy(">i8", "False", "(3, 2)", WANTED.map(i64::to_be_bytes).as_flattened()),
        npz(&[("x", npy("<i8", "False", "(3, 2)", values.as_flattened()))]),
        sparse,
    ];
    for file in files {
        println!("{}", file.escape_ascii());
        assert_eq!(json_rows(&file), json!(WANTED.as_chunks::<2>().0));
        assert_eq!(array(&file, "<i8"), values);
        assert_eq!(json_rows(text(&file, TSV)), json_rows(&file));
    }
    let unsigned = [u64::MAX, 1, 7].map(u64::to_le_bytes);
    assert_eq!(array(npy("<u8", "False", "(3, 1)", unsigned.as_flattened()), "<u8"), unsigned);
    let narrow = npy("<i4", "False", "(3, 1)", [16_777_217, 1, 7].map(i32::to_le_bytes).as_flattened());
    assert_eq!(text(narrow, Format::CSV), "16777217\n1\n7\n");
    assert_fails(filled("a,b\n9007199254740993,0.5\n2,1.5\n7,2\n", Format::Npy), "use .csv or .json");
}

#[test]
fn words_and_labels_keep_their_spelling() {
    let rows = json_rows("id,x,label,ripe\n1,0.1234567891,+1,yes\n2,2,1.0,YES\n3,3,0,no\n4,,0,yes\n");
    assert_eq!((&rows[0], &rows[1]), (&json!([0.1234567891, "+1", "yes"]), &json!([2, "1.0", "YES"])));
    assert_eq!(json_rows("+1 1:0.1234567891\n-1 2:2\n")[0], json!(["+1", 0.1234567891, 0]));
    assert_fails(filled("a,b\n1,x\n2,y\n3,x\n", Format::Npy), "the results hold words");
}

#[test]
fn sparse_rows_get_their_missing_labels() {
    let filled = text("a 1:1\nb 1:2\n? 1:1\n1:2 # c\n", Format::Svmlight { first_index: 1 });
    assert_eq!(filled.replace('b', "a"), "a 1:1\na 1:2\na 1:1\na 1:2 # c\n");
}
