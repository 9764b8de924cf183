use rbm::{Engine, Model, Table};

use crate::fixtures::{assert_close, assert_fails, digits, fit, fit_on, penguins};

fn replace(bytes: &[u8], from: &str, to: &str) -> Vec<u8> {
    let at = bytes.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
    [&bytes[..at], to.as_bytes(), &bytes[at + to.len()..]].concat()
}

#[test]
fn a_model_from_one_backend_predicts_the_same_on_the_others() {
    let training = digits(0..300);
    let test = digits(300..600).features;
    let folder = tempfile::tempdir().unwrap();
    let engines: Vec<_> = Engine::enabled()
        .map(|name| Engine::new(Some(name), 2).unwrap())
        .chain([Engine::custom(backend_minimal::Minimal)])
        .collect();
    for engine in &engines {
        let (model, path) =
            (fit_on(engine, &training, "hidden = 21; epochs = 4").unwrap(), folder.path().join("model.safetensors"));
        model.save(&path).unwrap();
        for other in &engines {
            let loaded = Model::load(&path).unwrap().on(other);
            assert_eq!(
                (loaded.parameters(), loaded.schema(), loaded.settings()),
                (model.parameters(), model.schema(), model.settings())
            );
            assert_eq!(loaded.predict(&test).unwrap(), model.predict(&test).unwrap());
            assert_close(
                &loaded.probabilities(&test).unwrap().to_floats(),
                &model.probabilities(&test).unwrap().to_floats(),
                1e-4,
            );
        }
    }
}

#[test]
fn a_damaged_or_newer_file_is_refused() {
    let bytes = fit(&digits(0..50), "hidden = 3; epochs = 1").unwrap().to_bytes();
    assert_fails(Model::from_bytes(&bytes[..bytes.len() - 1]), "cut short");
    assert_fails(Model::from_bytes(b"label,x\n1,2\n"), "not a model file");
    assert_fails(Model::from_bytes(&replace(&bytes, r#"format_version\":2"#, r#"format_version\":9"#)), "upgrade rbm");
    assert_fails(
        Model::from_bytes(&replace(&bytes, "[784,3]", "[3,784]")),
        "`weights` is not an f32 tensor of shape [784, 3]",
    );
    assert_fails(Model::from_bytes(&replace(&bytes, "[28,28]", "[28,29]")), "damaged");
    assert_fails(
        Model::from_bytes(&[&bytes[..bytes.len() - 4], &f32::NAN.to_le_bytes()].concat()),
        "not a finite number",
    );
}

#[test]
fn no_changed_byte_goes_unnoticed() {
    let model = fit(&penguins().select(&[0, 1, 2, 200, 201, 300]), "hidden = 2; epochs = 1").unwrap();
    let bytes = model.to_bytes();
    for place in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[place] ^= 1;
        assert!(Model::from_bytes(&changed).is_err(), "byte {place} of {}", bytes.len());
    }
}

#[test]
fn a_model_whose_names_outgrow_the_header_of_safetensors_is_saved_whole() {
    let mut table = Table::from_bytes(vec![0, 1, 1, 0], 2).unwrap();
    table.names = Some(vec!["a".repeat(60_000_000), "b".repeat(60_000_000)]);
    let model = fit(&table.into(), "hidden = 2; epochs = 1").unwrap();
    let loaded = Model::from_bytes(&model.to_bytes()).unwrap();
    assert!(loaded.schema() == model.schema() && loaded.parameters() == model.parameters());
}
