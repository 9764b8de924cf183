use std::io::Write;

use flate2::write::GzEncoder;
use rbm::{Data, Format, Labels, Split, Table};

use crate::fixtures::{assert_fails, fit, parse, parse_for};
use crate::sparse::{integers, npz};

/// A file of `tests/inputs`.
pub fn input(name: &str) -> Vec<u8> {
    std::fs::read(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("inputs").join(name)).unwrap()
}

pub fn open(bytes: &[u8]) -> Result<Data<'static>, rbm::Error> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    Ok(Data::open(file.path(), Split::Train)?)
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn idx(code: u8, shape: &[u32], values: &[u8]) -> Vec<u8> {
    [0, 0, code, shape.len() as u8]
        .into_iter()
        .chain(shape.iter().flat_map(|side| side.to_be_bytes()))
        .chain(values.iter().copied())
        .collect()
}

pub fn npy(kind: &str, fortran_order: &str, shape: &str, values: &[u8]) -> Vec<u8> {
    let header =
        format!("{:<117}\n", format!("{{'descr': '{kind}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), values].concat()
}

#[test]
fn every_number_type_byte_order_and_layout_gives_the_same_images() {
    macro_rules! bytes {
        ($kind:ty, $order:ident) => {
            &(0..12_u8).flat_map(|value| (value as $kind).$order()).collect::<Vec<u8>>()
        };
    }
    let fortran = [0, 6, 3, 9, 1, 7, 4, 10, 2, 8, 5, 11];
    let files = [
        idx(0x08, &[2, 2, 3], bytes!(i8, to_be_bytes)),
        idx(0x09, &[2, 2, 3], bytes!(i8, to_be_bytes)),
        idx(0x0b, &[2, 2, 3], bytes!(i16, to_be_bytes)),
        idx(0x0c, &[2, 2, 3], bytes!(i32, to_be_bytes)),
        idx(0x0d, &[2, 2, 3], bytes!(f32, to_be_bytes)),
        idx(0x0e, &[2, 2, 3], bytes!(f64, to_be_bytes)),
        npy("<f4", "False", "(2, 2, 3)", bytes!(f32, to_le_bytes)),
        npy(">f8", "False", "(2, 2, 3, 1)", bytes!(f64, to_be_bytes)),
        npy("<i8", "False", "(2, 1, 2, 3)", bytes!(i64, to_le_bytes)),
        npy(">u2", "False", "(2, 2, 3)", bytes!(u16, to_be_bytes)),
        npy("|u1", "True", "(2, 2, 3)", &fortran),
        npy("|i1", "True", "(2, 2, 3)", &fortran),
    ];
    for file in files.iter().flat_map(|file| [file.clone(), gzip(file)]) {
        let table = open(&file).unwrap().features;
        assert_eq!((table.rows(), table.image), (2, Some([2, 3])));
        assert_eq!(table.to_floats().to_vec(), (0..12_u8).map(f32::from).collect::<Vec<_>>());
    }
    assert_eq!(open(&npy("|b1", "False", "(1, 2)", &[1, 0])).unwrap().features.row(0), [1.0, 0.0]);
    assert_eq!(open(&npy("<f2", "False", "(1, 2)", &[0x00, 0x38, 0x00, 0xc0])).unwrap().features.row(0), [0.5, -2.0]);
}

#[test]
fn a_broken_array_names_its_fault() {
    let whole = idx(0x08, &[2, 3], &[7; 6]);
    assert_fails(open(&[]), "empty");
    assert_fails(open(&whole[..7]), "cut short");
    assert_fails(open(&whole[..whole.len() - 1]), "needs 6 bytes of data, and it has 5");
    assert_fails(open(&gzip(&whole)[..20]), "gzip data is cut short");
    assert_fails(open(&idx(0x08, &[u32::MAX; 5], &[7; 6])), "cut short");
    assert_fails(open(&npy("<c8", "False", "(1,)", &[0; 8])), "not real numbers");
    assert_fails(open(&npy("<f4", "False", "(0, 3)", &[])), "no rows");
    assert_fails(open(&whole).unwrap().with_labels(Labels::new([1, 2, 3])), "2 rows, but 3 labels");
}

#[test]
fn a_folder_may_spell_its_names_either_way() {
    for (joint, ending) in [("-", ""), (".", ".gz")] {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: String, bytes: Vec<u8>| {
            std::fs::write(folder.path().join(name), if ending.is_empty() { bytes } else { gzip(&bytes) })
        };
        write(format!("train-images{joint}idx3-ubyte{ending}"), idx(0x08, &[3, 1, 1], &[4, 5, 6])).unwrap();
        assert_fails(Data::open(folder.path(), Split::Train), "the folder has no train-labels-idx1-ubyte");
        write(format!("train-labels{joint}idx1-ubyte{ending}"), idx(0x08, &[3], &[12, 5, 1])).unwrap();
        let labels = Data::open(folder.path(), Split::Train).unwrap().labels.unwrap();
        assert_eq!((labels.classes().join(" "), labels.codes()), ("1 5 12".into(), &[Some(2), Some(1), Some(0)][..]));
    }
}

#[test]
fn a_written_array_reads_back() {
    let table = Table::from_floats(vec![0.1, -2.0, 3e-20, 4.0], 2).unwrap();
    let mut bytes = Vec::new();
    table.write(Format::Npy, &mut bytes).unwrap();
    assert_eq!(open(&bytes).unwrap().features, table);
}

#[test]
fn a_bomb_is_refused_in_every_compression() {
    for zeros in [gzip(&vec![0; 1 << 24]), input("zeros.bz2"), input("zeros.xz"), input("zeros.zst")] {
        assert_fails(open(&zeros.repeat(1000)), "unpacks to over 200 times its size");
    }
}

#[test]
fn a_large_array_is_mapped_and_reads_the_same() {
    let values: Vec<u8> = (0..3_000_000).flat_map(|value| f64::from(value).to_le_bytes()).collect();
    let table = open(&npy("<f8", "False", "(1000000, 3)", &values)).unwrap().features;
    assert_eq!(table.row(999_999), [2_999_997.0, 2_999_998.0, 2_999_999.0]);
}

#[test]
fn every_compression_gives_the_plain_file_and_damage_is_named() {
    let plain = input("trees.arff");
    let wanted = open(&plain).unwrap().features;
    let packed = [("bzip2", "bz2"), ("xz", "xz"), ("zstd", "zst")]
        .map(|(codec, ending)| (codec, input(&format!("trees.arff.{ending}"))));
    for (codec, file) in packed.into_iter().chain([("gzip", gzip(&plain))]) {
        for zeros in [0, 1, 512] {
            assert_eq!(open(&[file.clone(), vec![0; zeros]].concat()).unwrap().features, wanted);
        }
        // The second stream's header is no row, which shows that it was read.
        assert_fails(open(&file.repeat(2)), "line 54 has 2 cells");
        let damaged = format!("the {codec} data is cut short or damaged");
        assert_fails(open(&file[..file.len() - 5]), &damaged);
        assert_fails(open(&[&file[..], b"and more"].concat()), &damaged);
        for at in [file.len() / 2, file.len() - 2] {
            let mut changed = file.clone();
            changed[at] ^= 4;
            assert_fails(open(&changed), &damaged);
        }
    }
    let skippable_frame = b"\x50\x2a\x4d\x18\x02\0\0\0hi";
    assert_eq!(open(&[skippable_frame, &input("trees.arff.zst")[..]].concat()).unwrap().features, wanted);
    assert_eq!(open(b"BZh9,x\n1,2\n").unwrap().features.row(0), [1.0, 2.0]);
}

#[test]
fn labels_may_be_strings_of_either_type_in_a_column() {
    let wide: Vec<u8> = "é\0no".chars().flat_map(|letter| u32::from(letter).to_le_bytes()).collect();
    let with_labels = |labels| parse(npz(&[("x", npy("|u1", "False", "(2, 1)", &[3, 4])), ("y", labels)]));
    for shape in ["(2,)", "(2, 1)", "(2L, 1L)"] {
        for (kind, bytes) in [("|S2", "éno".as_bytes()), ("<U2", &wide)] {
            assert_eq!(with_labels(npy(kind, "False", shape, bytes)).unwrap().labels, Some(Labels::new(["é", "no"])));
        }
    }
    let large = [(1 << 60) + 1, 1_i64 << 60];
    let labels = with_labels(npy("<i8", "False", "(2,)", large.map(i64::to_le_bytes).as_flattened())).unwrap().labels;
    assert_eq!(labels, Some(Labels::new(large)));
    assert_fails(with_labels(npy("|S1", "False", "(2, 2)", b"abcd")), "has the shape [2, 2]");
    assert_fails(with_labels(npy("|S1", "False", "(2,)", b"\xe9a")), "name their --encoding");
    assert_fails(with_labels(npy("|O", "False", "(2,)", b"pickle")), "`y`: it is an object array");
    assert_fails(open(&npy("|O", "False", "(2, 2)", b"pickle")), "it is an object array");
}

#[test]
fn a_header_from_python_2_is_read() {
    assert_eq!(open(&npy("|u1", "False", "(2L, 2L)", &[1, 2, 3, 4])).unwrap().features.row(1), [3.0, 4.0]);
}

#[test]
fn repeated_entries_of_a_boolean_sparse_array_are_one() {
    for (kind, sum) in [("|b1", 1.0), ("|u1", 2.0)] {
        let file = npz(&[
            ("format", npy("|S3", "False", "()", b"coo")),
            ("shape", integers(&[1, 3])),
            ("row", integers(&[0, 0, 0])),
            ("col", integers(&[1, 1, 2])),
            ("data", npy(kind, "False", "(3,)", &[1, 1, 0])),
        ]);
        assert_eq!(parse(file).unwrap().features.row(0), [0.0, sum, 0.0]);
    }
}

#[test]
fn svmlight_counts_from_where_its_comment_says() {
    let file = |base: &str| format!("# From scikit-learn\n# Column indices are {base}-based\n#\n0 1:5\n1 2:7\n");
    assert_eq!(parse(file("zero")).unwrap().features.row(0), [0.0, 5.0, 0.0]);
    assert_eq!(parse(file("zero").replace("n i", "n\u{a0}i")).unwrap().features.columns(), 3);
    assert_eq!(parse(file("one")).unwrap().features.row(0), [5.0, 0.0]);
    let from_one = fit(&parse("0 1:1 3:1\n1 2:1\n").unwrap(), "epochs = 1").unwrap();
    assert_eq!(parse_for(&from_one, file("zero")).unwrap().features.row(0), [0.0, 5.0, 0.0]);
    assert_fails(parse_for(&from_one, file("zero") + "1 3:1\n"), "say which with --first-index");
    assert_fails(parse(file("one") + "1 0:1\n"), "its first index is not 1");
}
