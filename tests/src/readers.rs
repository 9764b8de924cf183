use std::io::Write;

use flate2::write::GzEncoder;
use rbm::{Data, Format, Labels, Split, Table};

use crate::fixtures::assert_fails;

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
    let (table, mut bytes) = (Table::from_floats(vec![0.1, -2.0, 3e-20, 4.0], 2).unwrap(), Vec::new());
    table.write(Format::Npy, &mut bytes).unwrap();
    assert_eq!(open(&bytes).unwrap().features, table);
}

#[test]
fn a_gzip_bomb_is_refused() {
    assert_fails(open(&gzip(&vec![0; 1 << 24]).repeat(1000)), "unpacks to over 200 times its size");
}

#[test]
fn a_large_array_is_mapped_and_reads_the_same() {
    let values: Vec<u8> = (0..3_000_000).flat_map(|value| f64::from(value).to_le_bytes()).collect();
    let table = open(&npy("<f8", "False", "(1000000, 3)", &values)).unwrap().features;
    assert_eq!(table.row(999_999), [2_999_997.0, 2_999_998.0, 2_999_999.0]);
}
