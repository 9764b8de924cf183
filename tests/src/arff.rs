//! Weka's format.

use rbm::{Column, Data, Format, LabelColumn, Labels, ReadOptions, Value};

use crate::fixtures::{assert_fails, fit, parse, parse_for};
use crate::forms::imputed;
use crate::readers::input;

const HEADER: &str = "@RELATION 'a: b'\n\
    @ATTRIBUTE 'leaf size'\tREAL % in cm\n\
    @attribute pest {None, 'it\\'s, 5%', NA, unseen}\n\
    @attribute grade{1,2,3}\n\
    @attribute \"ripe\" {0,1}\n\
    @DATA\n";

#[test]
fn the_names_and_the_class_are_read() {
    let data = parse(input("trees.arff")).unwrap();
    assert_eq!(data.features.names.as_ref().unwrap(), &["height", "girth"]);
    assert_eq!((data.features.rows(), data.features.row(39)), (40, vec![10.4, 4.7]));
    assert_eq!(data.labels.unwrap().select(&[0, 1]), Labels::new(["elm", "oak"]));
}

#[test]
fn dense_and_sparse_rows_give_the_declared_categories() {
    let dense = "1.5, 'it\\'s, 5%' ,2,1 % first\n% between\n\n0,None,1,0\r\n?,NA,?,1\n2 None 3 0";
    let sparse = "{0 1.5, 1 \"it's, 5%\", 2 2, 3 1}\n{}\n{0 ?,1 NA,2 ?,3 1}\n{0 2,2 3}\n";
    for rows in [dense, sparse] {
        let text = format!("{HEADER}{rows}");
        let data = parse(&text).unwrap();
        let model = fit(&data, "epochs = 1").unwrap();
        assert_eq!(model.schema().names.as_ref().unwrap(), &["leaf size", "pest", "grade", "ripe"]);
        let categories = |words: &[&str]| Column::Categorical(words.iter().map(|&word| word.into()).collect());
        assert_eq!(model.schema().columns[1], categories(&["NA", "None", "it's, 5%", "unseen"]));
        assert_eq!(model.schema().columns[2], categories(&["1", "2", "3"]));
        assert_eq!(data.features.values(2)[..3], [Value::Missing, Value::Word("NA"), Value::Missing]);

        let filled = String::from_utf8(imputed(&model, &text, Format::CSV).unwrap()).unwrap();
        assert!(filled.starts_with("leaf size,pest,grade,ripe\n1.5,\"it's, 5%\",2,1\n0,None,1,0\n"), "{filled}");
        let again = parse_for(&model, filled).unwrap().features;
        assert!(again.values(2)[1] == Value::Word("NA") && !again.values(2).contains(&Value::Missing));
    }
}

#[test]
fn columns_are_chosen_as_in_any_table() {
    let options =
        ReadOptions { label: LabelColumn::Named("pest".into()), ignore: vec!["3".into()], ..ReadOptions::default() };
    let data = Data::parse(format!("{HEADER}1,None,1,0\n2,NA,2,1\n").into(), &options).unwrap();
    assert_eq!(data.features.to_floats()[..], [1.0, 0.0, 2.0, 1.0]);
    let model = fit(&data, "epochs = 200").unwrap();
    assert_eq!(model.schema().classes, ["NA", "None", "it's, 5%", "unseen"]);
    assert!(model.predict(&data.features).unwrap().iter().all(|class| matches!(class, Some("None" | "NA"))));

    let strings = "@relation r\n@attribute name string\n@attribute code string\n@data\nAl,07\nBo,7\nCy,07\n";
    let data = parse(strings).unwrap();
    assert_eq!((&*data.ids[0].name, data.features.values(0)), ("name", vec![Value::Word("07")]));
}

#[test]
fn what_is_wrong_is_named_with_its_line() {
    for (row, cause) in [
        ("1,mite,1,0", "line 8, column `pest`: `mite` is not a declared category"),
        ("1,None,1,2", "line 8, column `ripe`: `2` is not a declared category"),
        ("big,None,1,0", "line 8, column `leaf size`: `big` is not a number"),
        ("1,None,1", "line 8 has 3 cells, for 4 attributes"),
        ("1,'None,1,0", "line 8: the quote"),
        ("1,None,1,0,{5}", "line 8: the row ends in a weight"),
        ("{4 1}", "line 8: `4` is no attribute's index"),
    ] {
        assert_fails(parse(format!("{HEADER}1,None,1,0\n{row}\n")), cause);
    }
    assert_fails(parse("@relation r\n@attribute bag relational\n"), "line 2: the attribute `bag` must be");
    assert_fails(parse(HEADER.replace("@DATA", "")), "no line `@data`");
    let wide: String = (0..20_000).map(|column| format!("@attribute a{column} real\n")).collect();
    assert_fails(parse(format!("{wide}@data\n{}", "{}\n".repeat(20_000))), "400000000 cells, which is past the limit");
}
