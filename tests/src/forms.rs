//! Totals, marks of missing cells, spacing and encodings in text tables.

use rbm::{Data, Format, ImputeOptions, LabelColumn, Labels, Model, ReadOptions, Value};

use crate::fixtures::{assert_fails, fit, parse, parse_for};
use crate::readers::{input, npy};

const FRUIT: &str = "label,mass,count\nfig,1.5,4\nplum,2.25,7\nfig,3,2\nplum,4,9\nfig,0.5,1\nplum,1,3\n";

fn with_marks(marks: &[&str], file: impl AsRef<[u8]>) -> Result<Data<'static>, rbm::Error> {
    let missing = marks.iter().map(|&mark| mark.into()).collect();
    Ok(Data::parse(file.as_ref().to_vec(), &ReadOptions { missing, ..ReadOptions::default() })?)
}

/// The file as `impute` writes it.
pub fn imputed(model: &Model, file: impl AsRef<[u8]>, format: Format) -> std::io::Result<Vec<u8>> {
    let options = ReadOptions { schema: Some(model.schema()), keep_source: true, ..ReadOptions::default() };
    let data = Data::parse(file.as_ref().to_vec(), &options).unwrap();
    let mut written = Vec::new();
    model.impute(&data, ImputeOptions::default()).unwrap().write_filled(format, &mut written)?;
    Ok(written)
}

fn reloaded(data: &Data) -> Model {
    Model::from_bytes(&fit(data, "epochs = 1").unwrap().to_bytes()).unwrap()
}

#[test]
fn rows_of_totals_and_averages_are_skipped_with_a_note() {
    let clean = parse(FRUIT).unwrap();
    let model = reloaded(&clean);
    let footers = [
        "Total,12.25,26",
        "\nGRAND TOTAL:,12.3,",
        ",12.25,26",
        "Yhteensä,12.25,26",
        "Total,99,80",
        "Total,,",
        "Average,2.04,4.33",
        "Sum,12.25,26\nMean,2.04,4.33",
    ];
    let on_top = FRUIT.replace("count\n", "count\nTotal,12.25,26\n");
    for text in footers.map(|footer| format!("{FRUIT}{footer}\n")).into_iter().chain([on_top]) {
        for data in [parse(&text).unwrap(), parse_for(&model, &text).unwrap()] {
            assert_eq!((&data.features, &data.labels), (&clean.features, &clean.labels), "{text}");
            assert!(data.notes.iter().any(|note| note.contains("sums up the other rows")), "{text}");
        }
        assert_eq!(imputed(&model, &text, Format::CSV).unwrap(), text.as_bytes());
    }
    assert_eq!(
        parse(format!("{FRUIT}Total,12.25,26")).unwrap().notes[0],
        "skipped line 8, which sums up the other rows"
    );
    let numbered = parse("id,x,y\n1,-2.5,3\n2,4,-1\n3,-1,-1.5\nTotal,0.5,0.5\n").unwrap();
    assert_eq!((numbered.features.rows(), numbered.features.columns()), (3, 2));
}

#[test]
fn a_last_row_of_data_is_kept_and_subtotals_are_refused() {
    for last in ["Total,2,5", "average,4,1", "fig,12.25,3", "fig,50,90", "total,1,1\ntotal,13.25,27.5\nfig,1,1"] {
        let text = format!("{FRUIT}{last}\n");
        assert_eq!(parse(&text).unwrap().features.rows(), text.lines().count() - 1, "{last}");
    }
    assert_eq!(parse("a,b\n1,1\n2,2\n3,3\n").unwrap().features.rows(), 3);
    let grades = reloaded(&parse("label,x\naverage,3\ngood,5\naverage,2\npoor,1\n").unwrap());
    assert_eq!(parse_for(&grades, "label,x\ngood,5\npoor,1\naverage,3\n").unwrap().features.rows(), 3);
    let group = FRUIT.split_once('\n').unwrap().1;
    let text = format!("{FRUIT}North,12.25,26\n{group}South,12.25,26\nTotal,24.5,52\n");
    assert_fails(parse(text), "line 16 holds totals, and other rows their subtotals");
}

#[test]
fn spaces_and_tabs_may_be_mixed() {
    for delimiter in [None, Some(b' ')] {
        let options = ReadOptions { delimiter, ..ReadOptions::default() };
        let data = Data::parse(input("spaces-and-tab.data"), &options).unwrap();
        assert_eq!((data.features.rows(), data.features.row(0)), (60, vec![22.9, 5.0, 138.1, 3060.0, 1.0]));
        assert_eq!(data.ids[0].values[0], "blue truck deluxe m0");
    }
    for text in
        [FRUIT.replace(',', "\t").replace("fig\t3", "fig\t\t3"), FRUIT.replace(',', "\t").replace("fig\t", "fig ")]
    {
        assert_eq!(parse(&text).unwrap().features, parse(FRUIT).unwrap().features, "{text}");
    }
    let tabs = parse("town\tsize\tx\nNew York\t1 200\t\nSan Jose\t3 400\t2\nNew York\t5 600\t3\n").unwrap();
    assert_eq!(tabs.features.values(0), [Value::Word("New York"), Value::Number(1200.0), Value::Missing]);
}

#[test]
fn excels_separator_line_is_no_header() {
    for separator in [",", ";", "\t"] {
        let text = format!("sep=,\n{FRUIT}").replace(',', separator);
        assert_eq!(parse(text).unwrap().features, parse(FRUIT).unwrap().features);
    }
}

#[test]
fn the_usual_marks_are_missing_among_numbers_in_any_letter_case() {
    assert_eq!(parse(input("dot-missing.csv")).unwrap().features.values(3)[1..], [Value::Missing, Value::Number(4.8)]);
    let model = reloaded(&parse(FRUIT).unwrap());
    for mark in [".", "None", "NONE", "-nan", "-NaN", "#NA", "#n/a", "1.#IND", "-1.#qnan", "na", "Na", "Nan", "nULL"] {
        let text = FRUIT.replace("2.25", mark);
        assert_eq!(parse(&text).unwrap().features, parse(FRUIT.replace("2.25", "")).unwrap().features, "{mark}");
        let alone = parse_for(&model, format!("mass,count\n{mark},7\n")).unwrap();
        assert_eq!(alone.features.values(0)[0], Value::Missing);
        assert!(
            !String::from_utf8(imputed(&model, &text, Format::CSV).unwrap()).unwrap().contains(&format!(",{mark},"))
        );
        assert_eq!(parse(format!("{mark},5\n1.5,4\n2,6\n")).unwrap().features.rows(), 3);
        let labels = parse(format!("x,label\n5,1\n6,{mark}\n2,0\n")).unwrap().labels;
        assert_eq!(labels, Some(Labels::partial([Some(1), None, Some(0)])));
    }
    assert!(parse("1 1:-NaN 2:None 3:.\n").unwrap().features.row(0).iter().all(|value| value.is_nan()));
    assert_fails(parse(FRUIT.replace("2.25", ".").replace("0.5", "half")), "line 6, column `mass`: `half`");
}

#[test]
fn none_among_words_stays_a_word() {
    let data = parse("pool,salt,doors\nNone,Na,None\nbig,K,2\nNone,Na,3+\nn/A,K,3+\nbig,K,None\n").unwrap();
    assert_eq!(data.features.values(0), ["None", "Na", "None"].map(Value::Word));
    assert_eq!(data.features.values(3)[0], Value::Missing);
    let later = parse_for(&reloaded(&data), "pool,salt,doors\nNone,Na,None\nNone,Na,2\n").unwrap();
    assert_eq!(later.features.values(0), data.features.values(0));
}

#[test]
fn declared_marks_are_missing_in_every_format_and_the_model_remembers_them() {
    let array = npy("<i2", "False", "(3, 2)", [1, -999, 2, 5, 3, 7].map(i16::to_le_bytes).as_flattened());
    let files = [
        &b"a,b\n1,-999\n2,5\n3,7\n"[..],
        b"a;b\n1;-999,0\n2,5;5\n3;7\n",
        b"a,b\n1,REFUSED\n2,5\n3,7\n",
        b"1,refused\n2,5\n3,7\n",
        b"a,b\n1,refused\n2,u\n3,v\n",
        b"1:1 2:-999.0\n1:2 2:5\n1:3 2:7\n",
        b"@relation r\n@attribute a real\n@attribute b real\n@data\n1,-999\n2,5\n3,7\n",
        b">a\nAx\n>b\nAC\n>c\nDC\n",
        &array,
    ];
    for file in files {
        println!("{}", file.escape_ascii());
        let data = with_marks(&["-999", "Refused", "X"], file).unwrap();
        assert_eq!((data.features.rows(), data.features.values(0)[1]), (3, Value::Missing));
        let model = reloaded(&data);
        assert_eq!(parse_for(&model, file).unwrap().features, data.features);
        let filled = imputed(&model, file, data.origin.format.unwrap_or(Format::Npy)).unwrap();
        assert_ne!(parse_for(&model, filled).unwrap().features.values(0)[1], Value::Missing);
    }
    assert_eq!(with_marks(&["-1"], "-1 1:2\n3 1:4\n").unwrap().labels, Some(Labels::partial([None, Some(3)])));
    for first in ["id", "case"] {
        let numbered = with_marks(&["4"], format!("{first},x\n1,7\n2,4\n3,9\n4,1\n5,2\n")).unwrap();
        assert_eq!((numbered.features.columns(), &*numbered.ids[0].values[3]), (1, "4"));
    }
    assert_fails(with_marks(&["0"], "1 1:2\n1 2:4\n"), "sparse data cannot have 0");
}

#[test]
fn a_named_encoding_holds_for_labels_later_files_and_filled_files() {
    let file = input("windows-1252.csv");
    assert_fails(parse(&file), "line 2 is not UTF-8 text, and the file is not IDX, NPY or NPZ: name its --encoding");
    let read = |name: &str, file: &[u8], schema| {
        let options =
            ReadOptions { encoding: Some(name.into()), label: LabelColumn::Absent, schema, ..ReadOptions::default() };
        Data::parse(file.to_vec(), &options)
    };
    assert_fails(read("klingon", &file, None), "--encoding `klingon` is not known");
    let unmarked: Vec<u8> = FRUIT.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_fails(parse(&unmarked), "line 1 has a NUL byte");
    assert_eq!(read("utf-16le", &unmarked, None).unwrap().features, parse(FRUIT).unwrap().features);
    let data = read("cp1252", &file, None).unwrap();
    assert_eq!(data.features.values(0)[0], Value::Word("Zürich"));

    let model = reloaded(&data);
    assert_eq!(parse_for(&model, &file).unwrap().features, data.features);
    assert_eq!(imputed(&model, &file, Format::CSV).unwrap(), file);
    let utf8 = "town,temp,rain\nZürich,10.7,21.8\n";
    assert_fails(parse_for(&model, utf8), "it looks like UTF-8, but the other data was windows-1252");
    assert_eq!(
        read("utf-8", utf8.as_bytes(), Some(model.schema())).unwrap().features.values(0),
        data.features.values(0)
    );

    let labels = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&labels, b"K\xf6ln\nBern\n").unwrap();
    assert_eq!(data.select(&[0, 1]).with_labels_from(&labels).unwrap().labels, Some(Labels::new(["Köln", "Bern"])));
}

#[test]
fn a_layout_saved_without_marks_or_an_encoding_still_loads() {
    let origin: rbm::Origin = serde_json::from_str(r#"{"format":null,"label":null,"skipped":[]}"#).unwrap();
    assert_eq!(origin, rbm::Origin::default());
}
