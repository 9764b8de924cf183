//! Text tables as people save them.

use rbm::{
    Column, Data, Format, Gibbs, ImputeOptions, LabelColumn, Labels, Model, Question, ReadOptions, SampleOptions,
    Settings, Value,
};

use crate::fixtures::{assert_close, assert_fails, digits, fit, parse, parse_for};
use crate::readers::gzip;

const CLEAN: &str = "size,colour,ripe,label\n1.5,red,yes,é\n2.25,green,no,12\n-3,red,no,5\n4,blue,yes,12\n0.5,green,yes,5\n1,red,no,é\n";

fn with(options: ReadOptions, text: &str) -> Result<Data<'static>, rbm::Error> {
    Ok(Data::parse(text.into(), &options)?)
}

#[track_caller]
fn assert_same(found: &Data, wanted: &Data) {
    assert_eq!((&found.features, &found.labels), (&wanted.features, &wanted.labels));
}

fn each_line(edit: impl Fn(usize, &str) -> String) -> String {
    CLEAN.lines().enumerate().map(|(line, text)| edit(line, text) + "\n").collect()
}

fn schema(data: &Data) -> Vec<Column> {
    Model::schema_for(data, &Settings::default()).unwrap().columns
}

#[test]
fn every_dialect_gives_the_clean_table() {
    let clean = parse(CLEAN).unwrap();
    assert_eq!(clean.features.values(1), [Value::Number(2.25), Value::Word("green"), Value::Word("no")]);
    assert_eq!(clean.labels.as_ref().unwrap().classes(), ["5", "12", "é"]);
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "   "),
        CLEAN.replace(',', " , "),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace("1.5", "\"1,5\"").replace("2.25", "\"2,25\"").replace("0.5", "\"0,5\""),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\n\n,,,\n"),
        format!("Fruit, as picked\n\n{CLEAN}"),
        format!("Fruit,,,\n,,,\n{CLEAN}"),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        format!("# {CLEAN}"),
        CLEAN.replace(",12", ",12.0").replace("-3", "−3").replace("4,blue,yes", "4,blue,YES"),
        each_line(|_, text| format!("\"{}\"", text.replace(',', "\",\""))),
        each_line(|_, text| format!("{text},")),
        CLEAN.replace("-3,red", "-3,RED."),
        each_line(|line, text| format!("{text}{}", if line == 0 { "" } else { "," })),
    ];
    for text in texts.into_iter().map(String::into_bytes).chain([utf16, gzip(CLEAN.as_bytes())]) {
        println!("{}", String::from_utf8_lossy(&text));
        assert_same(&parse(text).unwrap(), &clean);
    }
}

#[test]
fn row_numbers_and_ids_are_no_features_but_reach_the_output() {
    let pandas = each_line(|line, text| if line == 0 { format!(",{text}") } else { format!("{},{text}", line - 1) });
    let r = each_line(|line, text| if line == 0 { text.into() } else { format!("\"{line}\",{text}") });
    let named = each_line(|line, text| if line == 0 { format!("{text},tag") } else { format!("{text},=fruit {line}") });
    for (text, second_id) in [(pandas, "1"), (r, "2"), (named, "'=fruit 2")] {
        let data = parse(&text).unwrap();
        assert_same(&data, &parse(CLEAN).unwrap());
        assert!(data.notes.iter().any(|note| note.contains("names the rows")));
        let model = fit(&data, "epochs = 1").unwrap();
        let mut written = Vec::new();
        let again = parse_for(&model, &text).unwrap();
        model.query(&again.features, Question::Class).unwrap().write(Format::CSV, &again.ids, &mut written).unwrap();
        assert!(String::from_utf8(written).unwrap().lines().nth(2).unwrap().starts_with(&format!("{second_id},")));
    }
}

#[test]
fn a_missing_cell_is_never_zero_and_a_missing_label_is_an_unlabelled_row() {
    for gap in ["", "NA", "NaN", "N/A", "null", "?", " "] {
        let data = parse(CLEAN.replace("2.25,green,no,12", &format!("{gap},{gap},no,{gap}"))).unwrap();
        assert_eq!(data.features.values(1), [Value::Missing, Value::Missing, Value::Word("no")]);
        assert_eq!(data.labels.as_ref().unwrap().codes()[1], None);
        assert!(fit(&data, "epochs = 1").unwrap().settings().beta > Some(0.0));
    }
}

#[test]
fn a_small_table_of_measurements_starts_with_about_four_hidden_units_on_unless_it_has_labels() {
    for (labels, bias) in [(false, -2.1), (true, 0.0)] {
        let model =
            fit(&parse(CLEAN).unwrap(), &format!("units = 'gaussian'; hidden = 32; epochs = 1; labels = {labels}"))
                .unwrap();
        assert_eq!(model.settings().initial_hidden_bias, Some(bias));
    }
}

#[test]
fn two_values_make_one_binary_column_that_is_written_back_in_their_spelling() {
    for (off, on) in [("false", "true"), ("No", "Yes"), ("FALSE", "TRUE"), ("-1", "1"), ("off", "on")] {
        let text = format!("a,b\n{}x,NA\ny,\n", format!("x, {off}\ny,{on} \n").repeat(20));
        let data = parse(&text).unwrap();
        assert!(
            matches!(&schema(&data)[1], Column::Flag([word, _]) if word == off)
                || schema(&data)[1] == Column::Pair([-1.0, 1.0])
        );
        let model = fit(&data, "epochs = 300").unwrap();
        let mut written = Vec::new();
        let kept =
            with(ReadOptions { schema: Some(model.schema()), keep_source: true, ..ReadOptions::default() }, &text)
                .unwrap();
        model.impute(&kept, ImputeOptions::default()).unwrap().write_filled(Format::CSV, &mut written).unwrap();
        assert_eq!(String::from_utf8(written).unwrap(), text.replace("x,NA\ny,\n", &format!("x,{off}\ny,{on}\n")));
    }
}

#[test]
fn at_prediction_columns_are_matched_by_name_and_new_categories_count_as_missing() {
    let model = fit(&parse(CLEAN).unwrap(), "epochs = 200").unwrap();
    let score = |text| model.free_energies(&parse_for(&model, text).unwrap().features);
    let wanted = score("size,colour,ripe\n4,blue,yes").unwrap();
    for text in ["ripe,note,label,size,colour\nTRUE,hm,5,4,blue", "4,blue,yes", "4,blue,yes,5"] {
        assert_close(&score(text).unwrap(), &wanted, 1e-4);
    }
    assert_fails(score("size,ripe\n4,yes"), "column `colour`, which is absent");
    assert_fails(parse_for(&model, "size,colour,ripe\nbig,blue,yes"), "line 2, column `size`: `big` is not a number");
    assert_eq!(score("size,colour,ripe\n4,mauve,yes").unwrap(), score("size,colour,ripe\n4,,yes").unwrap());
    let unseen = parse_for(&model, "size,colour,ripe\n4,mauve,yes\n4,pink,no").unwrap();
    assert!(
        model.query(&unseen.features, Question::Class).unwrap().notes()[0]
            .starts_with("2 of the cells, the first in column `colour`")
    );

    let one_class = parse_for(&model, "size,colour,ripe,label\n1.5,red,yes,é\n1,red,no,é").unwrap();
    assert_eq!(model.predict(&one_class.features).unwrap().iter().collect::<Vec<_>>(), [Some("é"); 2]);
    assert_eq!(model.evaluate(&one_class).unwrap().classification.unwrap().confusion[2], [0, 0, 2]);
}

#[test]
fn what_is_wrong_or_ambiguous_is_named_with_its_place_and_its_flag() {
    let many: String = (0..100).map(|row| format!("{},word {}\n", row % 7, row / 4 * 3 + row % 3)).collect();
    for (text, cause) in [
        (
            CLEAN.replace("-3", "three"),
            "line 4, column `size`: `three` is not a number: mend the cell, or use --categorical",
        ),
        (CLEAN.replace("-3,red,", "-3,"), "line 4 has 3 cells, not 4"),
        (CLEAN.replace("ripe", "size"), "two columns are named `size`"),
        ("a;b\n1,234;5\n2,500;7\n".into(), "line 2, column `a`: the mark in `1,234` may be for decimals or thousands"),
        ("a;b\n1.458;0\n951;1\n".into(), "--decimal"),
        ((10..20).fold("a,b\n".into(), |text, row| format!("{text}1,{row}.5\n2,-\n3,-\n")), "`-` is not a number"),
        ("1,oops,7,9\n4,5,6,7\n7,8,9,1\n".into(), "--header"),
        ((10..30).fold("a,b\n".into(), |text, row| format!("{text}1,{row}%\n")), "`10%` is not a number"),
        ("a,b\n".into(), "no rows of data"),
    ] {
        assert_fails(parse(text), cause);
    }
    assert!(parse(format!("a,b\n{many}")).unwrap().notes[0].starts_with("column `b` is free text"));
    assert_fails(parse(b"name,x\ncaf\xe9,1\n"), "line 2 is not UTF-8");
    assert_fails(
        with(ReadOptions { label: LabelColumn::Named("kind".into()), ..ReadOptions::default() }, CLEAN),
        "no column `kind`",
    );
    for (decimal, wanted) in [(',', 1.234), ('.', 1234.0)] {
        assert_eq!(
            with(ReadOptions { decimal: Some(decimal), ..ReadOptions::default() }, "a;b\n1,234;5")
                .unwrap()
                .features
                .row(0)[0],
            wanted
        );
    }
}

#[test]
fn a_first_row_of_numbers_is_never_dropped_in_silence() {
    let over_fractions = |first: &str| {
        let row = |row: usize| {
            let cells =
                first.split(',').map(|top| if top.is_empty() { row.to_string() } else { format!("{}.5", row % 9) });
            cells.collect::<Vec<_>>().join(",") + "\n"
        };
        parse(format!("{first}\n{}", (0..9).map(row).collect::<String>()))
    };
    for header in ["0,1,2", "400,410,420", "2019,2020", ",2019,2020"] {
        let data = over_fractions(header).unwrap();
        assert_eq!(data.features.rows(), 9, "{header}");
        assert!(data.notes.iter().any(|note| note.contains("--header false")), "{header}");
    }
    for row in ["3,7", "2", "1,2,8", "5,1,0"] {
        assert_eq!(over_fractions(row).unwrap().features.rows(), 10, "{row}");
    }
    for doubtful in ["0", "0,1", "400,410"] {
        assert_fails(over_fractions(doubtful), "--header");
    }
    assert_fails(parse("0,1,2\n2,1,0\n1,1,0\n0,2,2\n1,0,1\n2,2,1\n"), "--header");
}

#[test]
fn a_small_file_without_a_header_keeps_its_first_row_and_the_models_decimal_mark() {
    let words = fit(&parse("red,big\nblue,small\nred,small\nblue,big\ngreen,big\n").unwrap(), "epochs = 1").unwrap();
    let numbers = fit(&parse("a;b;c\n1.458;0,5;7\n951;1;3\n12;2;9\n").unwrap(), "epochs = 1").unwrap();
    for (model, text) in [(&words, "red,big\nblue,small"), (&words, "green,\nblue,small"), (&numbers, "0,1,2\n4,5,6")] {
        assert_eq!(parse_for(model, text).unwrap().features.rows(), 2, "{text}");
    }
    assert_eq!(parse_for(&numbers, "a;b;c\n1.200;3;4").unwrap().features.row(0), [1200.0, 3.0, 4.0]);
}

#[test]
fn semicolons_in_a_column_and_old_row_numbers_do_not_mislead() {
    let data =
        parse(",Unnamed: 0,x,tags,label\n0,7,1.5,c;d,1.0e+00\n1,2,2.5,c;d,0.0e+00\n2,5,0.5,e;f,1.0e+00\n").unwrap();
    assert_eq!(
        (data.features.names.unwrap(), data.labels),
        (vec!["x".to_owned(), "tags".to_owned()], Some(Labels::new([1, 0, 1])))
    );
}

#[test]
fn a_file_of_labels_is_read_as_tools_write_it_and_must_be_in_order() {
    let data = parse("id,x\n1,0.5\n2,1.5\n3,2.5\n4,0.5\n").unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    let read = |bytes: &[u8]| {
        std::fs::write(&file, bytes).unwrap();
        data.clone()
            .with_labels_from(&file)
            .map(|data| data.labels.unwrap().iter().map(|label| label.unwrap_or("-")).collect::<Vec<_>>().join(" "))
    };
    let strings = crate::readers::npy("<U1", "False", "(4,)", b"a\0\0\0b\0\0\0a\0\0\0b\0\0\0");
    for (bytes, wanted) in [
        (&b"0\n5\n7\n5\n7\n"[..], "5 7 5 7"),
        (b"owl\ncat\ndog\ncat\n", "owl cat dog cat"),
        (b"y\n5\n\"\"\n5\n7\n", "5 - 5 7"),
        (b"big cat\nsmall dog\nbig cat\nsmall dog\n", "big cat small dog big cat small dog"),
        (b"id,y\n1,a\n2,b\n3,a\n4,b\n", "a b a b"),
        (&strings, "a b a b"),
    ] {
        assert_eq!(read(bytes).unwrap(), wanted);
    }
    assert_fails(read(b"id,y\n2,b\n1,a\n3,a\n4,b\n"), "its IDs under `id` are not those");
}

#[test]
fn filling_sparse_rows_or_sequences_changes_nothing_else() {
    for (training, text, filled) in [
        ("0 0:1 1:1\n1 0:2 1:1\n", "0 qid:3 0:1.23456789012 1:nan 9:7 # c\n", "0 qid:3 0:1.23456789012 1:1 9:7 # c\n"),
        (">a\nAC-\n>b\nAC-\n", ">s human? gene\r\na\r\n?.\r\n", ">s human? gene\r\na\r\nC.\r\n"),
    ] {
        let model = fit(&parse(training).unwrap(), "epochs = 300").unwrap();
        let mut written = Vec::new();
        let data =
            with(ReadOptions { schema: Some(model.schema()), keep_source: true, ..ReadOptions::default() }, text)
                .unwrap();
        model
            .impute(&data, ImputeOptions::default())
            .unwrap()
            .write_filled(data.origin.format.unwrap(), &mut written)
            .unwrap();
        assert_eq!(String::from_utf8(written).unwrap(), filled);
    }
}

#[test]
fn the_schema_is_open_to_override() {
    let options = ReadOptions {
        categorical: vec!["size".into(), "label".into()],
        ignore: vec!["2".into()],
        label: LabelColumn::Named("ripe".into()),
        ..ReadOptions::default()
    };
    let data = with(options, CLEAN).unwrap();
    assert_eq!(data.features.names.as_ref().unwrap(), &["size", "label"]);
    assert!(matches!(&schema(&data)[0], Column::Categorical(sizes) if sizes.len() == 6));
}

#[test]
fn the_mnist_csv_trains_the_same_model_as_the_idx_files() {
    let data = digits(0..100);
    let line = |row: usize| {
        std::iter::once(data.labels.as_ref().unwrap().codes()[row].unwrap() as f32).chain(data.features.row(row))
    };
    let body: String =
        (0..100).map(|row| line(row).map(|value| value.to_string()).collect::<Vec<_>>().join(",") + "\n").collect();
    let header: String = (0..784).fold("label".into(), |header, pixel| format!("{header},pixel{pixel}"));
    let wanted = fit(&data, "epochs = 2").unwrap();
    for text in [format!("{header}\n{body}"), body] {
        let model = fit(&parse(&text).unwrap(), "epochs = 2").unwrap();
        assert_eq!((model.parameters(), model.schema().image), (wanted.parameters(), Some([28, 28])));
        for model in [&model, &wanted] {
            assert_eq!(
                model.predict(&parse_for(model, &text).unwrap().features).unwrap(),
                wanted.predict(&data.features).unwrap()
            );
        }
    }
}

#[test]
fn bytes_forced_onto_binary_units_are_scaled() {
    let data = parse("a,b\n0,200\n255,100\n30,0\n").unwrap();
    let reconstruction =
        fit(&data, "units = 'binary'; epochs = 50").unwrap().reconstruct(&data.features, Gibbs::default()).unwrap();
    assert!(reconstruction.to_floats().iter().all(|value| (1.0..255.0).contains(value)));
}

#[test]
fn a_formula_stays_text_in_a_spreadsheet_and_reads_back_unchanged() {
    let words = ["=1+1", "+a", "-", "@x", "'=quoted", "'plain", "a,\"b\"", "-1.5"];
    let mut table = rbm::Table::from_labels(&Labels::new(words.iter().chain(&words)));
    table.names = Some(vec!["=name".into()]);
    let mut written = Vec::new();
    table.write(Format::CSV, &mut written).unwrap();
    assert!(
        String::from_utf8_lossy(&written)
            .starts_with("'=name\n'=1+1\n'+a\n'-\n'@x\n''=quoted\n'plain\n\"a,\"\"b\"\"\"\n-1.5\n")
    );
    assert_eq!(parse(written).unwrap().features, table);
}

#[test]
fn a_report_shows_markup_as_text() {
    let data = parse(CLEAN.replace("red", "<script>x</script>").replace('é', "<b>").replace("size", "<i onclick=f()>"))
        .unwrap();
    let page = fit(&data, "epochs = 3").unwrap().report("<u>", &data, "rows").unwrap();
    assert!(
        ["<script", "<b>", "<i ", "<u>"].iter().all(|markup| !page.contains(markup)) && page.contains("&lt;script&gt;")
    );
    assert!(
        ["Learning curves", "Confusion matrix", "Filters", "Reconstructions", "Samples", "Settings"]
            .iter()
            .all(|title| page.contains(title))
    );
}

#[test]
fn an_alignment_has_a_categorical_unit_for_each_position() {
    let data = parse(">a one\r\nAC-\r\nD\r\n\r\n>b\nac.e\n>c\nWC\nAD").unwrap();
    assert_eq!(data.features.values(1), ["A", "C", "-", "E"].map(Value::Word));
    assert_eq!(
        schema(&data),
        vec![Column::Categorical("-ACDEFGHIKLMNPQRSTVWY".chars().map(String::from).collect()); 4]
    );
    assert_fails(parse(">a\nACD\n>short\nAC\n"), "the sequence `short` has 2 positions, and the sequence `a` has 3");

    // Most letters never occur at most positions, and every sequence has C at the second.
    for seed in 0..3 {
        let model = fit(&data, &format!("seed = {seed}")).unwrap();
        let mut written = Vec::new();
        model
            .samples(SampleOptions { seed, ..SampleOptions::default() })
            .unwrap()
            .write(400, Format::Fasta, &mut written)
            .unwrap();
        let samples = parse(written).unwrap().features;
        let count = (0..400).filter(|&row| samples.values(row)[1] == Value::Word("C")).count();
        assert!(count >= 390, "seed {seed}: {count}");
        assert!(model.free_energies(&samples).unwrap().iter().all(|energy| energy.is_finite()));
    }
}

#[test]
fn thousands_of_different_labels_keep_their_rows_whether_or_not_one_recurs() {
    for (last, classes) in [(Some(3000), 3001), (Some(5), 3000), (Some(2000), 3000), (None, 3000)] {
        let labels = Labels::partial((0..3000).map(Some).chain([last]));
        assert_eq!(labels.classes().len(), classes);
        assert!(labels.codes().iter().copied().eq((0..3000).map(Some).chain([last])));
    }
}
